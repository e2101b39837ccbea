package ship

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"loopty/internal/backlog"
	"loopty/internal/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const (
	forkPause    = time.Second
	forkPatience = 3 * time.Minute
)

// reach settles where branches and claims go, and how git logs in. write is for those who will push.
func (p *Project) reach(ctx context.Context, write bool) error {
	switch {
	case p.Forge == "" && (write || p.Fork):
		return stage.Stopf(stage.Usage, "cannot tell what kind of forge %s is", p.site).Hintf("set `forge:` to github, gitea or local in .loopty/config.yaml")
	case p.Fork && !p.hosted():
		return stage.Stopf(stage.Usage, "--fork needs GitHub or Gitea").Hintf("leave it out, or set --forge")
	case p.Fork && !p.forked:
		return p.reachFork(ctx, write)
	case p.hosted() && write: // Files and claims can be read with git alone.
		return p.host.API.CheckToken()
	}
	return nil
}

func (p *Project) reachFork(ctx context.Context, create bool) error {
	fork, err := p.host.Fork(ctx, create)
	if err != nil {
		return err
	}
	p.owner, _, _ = strings.Cut(fork.FullName, "/")
	p.shared.Name = fork.HTTP
	if address := p.repo.RemoteURL(p.Remote); strings.HasPrefix(address, "ssh:") || strings.HasPrefix(address, "git@") {
		p.shared.Name = fork.SSH
	}
	// A new fork's git data arrives later.
	for pause := forkPause; create; pause *= 2 {
		if err = p.shared.Fetch(ctx, claims); err == nil || pause > forkPatience {
			break
		}
		if err := p.login.Pause(ctx, pause, "the fork is not ready"); err != nil {
			return err
		}
	}
	p.forked = err == nil && fork.FullName != ""
	return err
}

// refresh fetches the claims and the base branch, and finds the Markdown items again.
func (p *Project) refresh(ctx context.Context) error {
	err := p.reach(ctx, false)
	if err != nil {
		return err
	}
	if base := "refs/heads/" + p.Into; p.shared.Name == p.upstream.Name {
		err = p.upstream.Fetch(ctx, claims, base)
	} else {
		err = cmp.Or(p.shared.Fetch(ctx, claims), p.upstream.Fetch(ctx, base))
	}
	if err != nil && p.Offline != nil && ctx.Err() == nil {
		p.Offline(err)
		err = nil
	}
	return cmp.Or(err, p.scan())
}

func (p *Project) scan() error {
	for _, source := range p.Backlog {
		if files, ok := source.(*backlog.Markdown); ok {
			if err := files.Scan(p.base()); err != nil {
				return err
			}
		}
	}
	return nil
}

// base is the base branch's commit at the last fetch.
func (p *Project) base() string { return p.upstream.Tip("refs/heads/" + p.Into) }

// baseName is the base branch as git commands here know it. With a remote, the user's own copy does not move.
func (p *Project) baseName() string { return path.Join(p.upstream.Name, p.Into) }

func (p *Project) checkBase() error {
	if p.base() == "" {
		return stage.Stopf(stage.Usage, "the base branch %q has no commit in %s", p.Into, cmp.Or(p.upstream.Name, "this repository")).Hintf("make one there, or name another branch with --into")
	}
	return nil
}

// OpenPull pushes a finished branch and returns its pull request's URL. It neither merges nor forces.
func (p *Project) OpenPull(ctx context.Context, branch, title, body string) (string, error) {
	if err := p.CanOpenPull(ctx); err != nil {
		return "", err
	}
	f := p.host.Forge()
	head, b := p.repo.Resolve("refs/heads/"+branch), forge.Branch{Owner: p.owner, Name: branch, Base: p.Into}
	var pull forge.Pull
	err := p.persist(ctx, func() error {
		if err := p.shared.Push(ctx, head, branch); err != nil {
			return err
		}
		number, err := f.Find(ctx, b, head)
		if err == nil && number == 0 {
			number, err = f.Create(ctx, b, text.Line(title, 200), text.Clip(body, maxPost), false)
		}
		if err == nil {
			pull, err = f.Poll(ctx, b, number)
		}
		return err
	})
	return pull.URL, err
}

// CanOpenPull fails unless there is a forge and a token for it.
func (p *Project) CanOpenPull(ctx context.Context) error {
	if p.Forge == "local" {
		return stage.Stopf(stage.Usage, "a pull request needs a remote on GitHub or Gitea").Hintf("add one with `git remote add origin URL`, and set `forge:` in .loopty/config.yaml")
	}
	return p.reach(ctx, true)
}
