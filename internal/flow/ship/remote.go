package ship

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"loopty/internal/flow/ship/backlog"
	"loopty/internal/run"
	"loopty/internal/stage"
)

// reach settles where branches and claims go, and how git logs in. write is for those who will push.
func (p *Project) reach(ctx context.Context, write bool) error {
	switch {
	case p.Forge == "" && (write || p.Fork):
		return stage.Stopf(stage.Usage, "cannot tell what kind of forge %s is", p.site).
			Hintf("set `forge:` to github, gitea or local in .loopty/config.yaml")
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

	// The fork is reached in the same way as the upstream.
	address := p.repo.RemoteURL(p.Remote)
	p.shared.Name = fork.HTTP
	if strings.HasPrefix(address, "ssh:") || strings.HasPrefix(address, "git@") {
		p.shared.Name = fork.SSH
	}

	if create {
		if err := p.awaitFork(ctx); err != nil {
			return err
		}
	}

	p.forked = fork.FullName != ""
	return nil
}

// awaitFork waits for a new fork's git data, which arrives some time after the fork itself.
func (p *Project) awaitFork(ctx context.Context) error {
	login := p.login
	login.MaxWait = 5 * time.Minute

	return persist(ctx, login, func() error {
		err := p.shared.Fetch(ctx, run.ClaimRefs)
		if isReason(err, stage.Git) {
			return stage.Stopf(stage.Unavailable, "the fork is not ready: %v", err).Hintf("try later")
		}
		return err
	})
}

// refresh fetches the claims and the base branch, and finds the Markdown items again.
func (p *Project) refresh(ctx context.Context) error {
	if err := p.reach(ctx, false); err != nil {
		return err
	}

	if err := p.fetch(ctx); err != nil {
		if p.Offline == nil || ctx.Err() != nil {
			return err
		}
		p.Offline(err)
	}
	return p.scan()
}

func (p *Project) fetch(ctx context.Context) error {
	base := "refs/heads/" + p.Into
	if p.shared.Name == p.upstream.Name {
		return p.upstream.Fetch(ctx, run.ClaimRefs, base)
	}

	if err := p.upstream.Fetch(ctx, base); err != nil {
		return err
	}
	return p.shared.Fetch(ctx, run.ClaimRefs)
}

func (p *Project) scan() error {
	for _, source := range p.Backlog {
		files, ok := source.(*backlog.Markdown)
		if !ok {
			continue
		}

		if err := files.Scan(p.base()); err != nil {
			return err
		}
	}
	return nil
}

// base is the base branch's commit at the last fetch.
func (p *Project) base() string { return p.upstream.Tip("refs/heads/" + p.Into) }

// baseName is the base branch as git commands here know it. With a remote, the user's own copy does not move.
func (p *Project) baseName() string { return path.Join(p.upstream.Name, p.Into) }

func (p *Project) checkBase() error {
	if p.base() != "" {
		return nil
	}

	where := cmp.Or(p.upstream.Name, "this repository")
	return stage.Stopf(stage.Usage, "the base branch %q has no commit in %s", p.Into, where).
		Hintf("make one there, or name another branch with --into")
}
