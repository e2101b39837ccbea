package ship

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"loopty/internal/backlog"
	"loopty/internal/forge"
	"loopty/internal/git"
	"loopty/internal/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Project is a repository with its backlog and its forge. It asks for a token only when it needs one.
type Project struct {
	Place
	Backlog backlog.Backlog
	// Offline, if set, is told of a remote that cannot be fetched, and what was last fetched serves instead.
	Offline func(error)

	repo  *git.Repo
	login forge.Login
	site  *url.URL
	// upstream holds the base branch, and shared the branches and claims. They differ under --fork.
	upstream, shared git.Remote
	owner            string
	reached          bool
	connect          func() (*forge.Host, error)
}

// Open reads the settings and the remote's URL. It talks to nobody. dir is the project's folder, from the repository's root.
func Open(ctx context.Context, repo *git.Repo, dir string, place Place, login forge.Login) (*Project, error) {
	p := &Project{Place: place, repo: repo, login: login, upstream: git.Remote{Repo: repo}}
	p.Into = cmp.Or(p.Into, strings.TrimPrefix(repo.DefaultBranch(), "origin/"))
	address := repo.RemoteURL(p.Remote)
	if address != "" {
		p.upstream.Name = p.Remote
		for name, token := range login.Tokens { // For a credential helper such as gh's.
			p.upstream.Env = append(p.upstream.Env, name+"="+token)
		}
	} else if p.Remote != "origin" || (p.Forge != "" && p.Forge != "local") {
		return nil, stage.Stopf(stage.Usage, "there is no remote named %s", p.Remote).Hintf("add it with `git remote add`, or name another with --remote")
	}
	specs, err := backlog.Specs(&p.Sources)
	if err != nil {
		return nil, err
	}
	site, name := forge.Locate(address)
	p.Repo = cmp.Or(p.Repo, name)
	p.owner, _, _ = strings.Cut(p.Repo, "/")
	if err := p.chooseForge(cmp.Or(p.ForgeURL, site), specs); err != nil {
		return nil, err
	}
	p.connect, p.shared = p.connector(ctx, p.Forge, p.site, p.Repo), p.upstream
	if p.hosted() && !slices.ContainsFunc(specs, func(s backlog.Spec) bool { return s.Type == p.Forge || s.Name == p.Forge }) {
		specs = append(specs, backlog.Spec{Type: p.Forge, Name: p.Forge}) // So that #12 always means something.
	}
	for _, spec := range specs {
		spec.Path = path.Join(dir, spec.Path)
		source, err := p.source(ctx, spec)
		if err != nil {
			return nil, err
		}
		p.Backlog = append(p.Backlog, source)
	}
	return p, nil
}

// chooseForge leaves Forge empty for a host that could be either, so that no token goes there on a guess.
func (p *Project) chooseForge(site string, specs []backlog.Spec) (err error) {
	if site == "" && (p.Forge == "" || p.Forge == "local") {
		p.Forge = "local"
		return nil
	}
	if p.site, err = forge.Site(site); err != nil {
		return stage.Stopf(stage.Usage, "the forge's address is not known").Hintf("set forge-url, as in https://git.example.com, with no user or token in it")
	}
	for _, s := range specs {
		if own, _ := forge.Site(s.URL); (s.Type == "github" || s.Type == "gitea") && (s.URL+s.Repo == "" || (own != nil && own.Host == p.site.Host)) {
			p.Forge = cmp.Or(p.Forge, s.Type)
		}
	}
	if p.site.Host == "github.com" {
		p.Forge = cmp.Or(p.Forge, "github")
	}
	return nil
}

func (p *Project) hosted() bool { return p.Forge == "github" || p.Forge == "gitea" }

// forge takes the title for a local merge's commit.
func (p *Project) forge(title string) (forge.Forge, error) {
	if !p.hosted() {
		return forge.Local{Remote: p.shared, Title: title}, nil
	}
	host, err := p.connect()
	if err != nil {
		return nil, err
	}
	return host.Forge(), nil
}

func (p *Project) branch(id string) forge.Branch {
	return forge.Branch{Owner: p.owner, Name: "loop/" + key(id), Base: p.Into}
}

func (p *Project) connector(ctx context.Context, kind string, site *url.URL, repo string) func() (*forge.Host, error) {
	var host *forge.Host
	return func() (*forge.Host, error) {
		if host == nil {
			made, err := p.login.Host(ctx, kind, site, repo)
			if err != nil {
				return nil, err
			}
			host, made.Trust = made, p.Trust
		}
		return host, nil
	}
}

func (p *Project) source(ctx context.Context, s backlog.Spec) (backlog.Source, error) {
	if s.Type == "markdown" {
		return &backlog.Markdown{Title: s.Name, Pattern: s.Path, Repo: p.repo}, nil
	}
	if s.URL == "" && p.site != nil && (p.Forge == s.Type || (p.Forge == "local" && s.Repo == "")) {
		s.URL = p.site.String()
	}
	site, err := forge.Site(s.URL)
	if err != nil {
		return nil, stage.Stopf(stage.Usage, "source %s has no usable url", s.Name).Hintf("give it a `url:` like https://example.com, with no user or token in it")
	}
	if s.Type == "jira" {
		email := cmp.Or(s.Email, os.Getenv("JIRA_EMAIL"))
		return &backlog.Jira{Title: s.Name, Site: site.String(), JQL: s.JQL, Done: s.Done, Cloud: email != "", Comments: s.Comments,
			Connect: func() (*rest.Client, error) { return p.login.Jira(site, email) }}, nil
	}
	s.Repo = cmp.Or(s.Repo, p.Repo)
	return &backlog.Issues{Title: s.Name, Site: site.String(), Repo: s.Repo, Filter: s.Label, Comments: s.Comments, Connect: p.connector(ctx, s.Type, site, s.Repo)}, nil
}

// reach settles where branches and claims go, and how git logs in. write is for those who will push.
func (p *Project) reach(ctx context.Context, write bool) error {
	switch {
	case p.Forge == "" && (write || p.Fork):
		return stage.Stopf(stage.Usage, "cannot tell what kind of forge %s is", p.site).Hintf("set `forge:` to github, gitea or local in .loopty/config.yaml")
	case p.Fork && !p.hosted():
		return stage.Stopf(stage.Usage, "--fork needs GitHub or Gitea").Hintf("leave it out, or set --forge")
	case !p.hosted() || p.reached:
		return nil
	}
	host, err := p.connect()
	if err != nil && !write && !p.Fork {
		return nil // Files and claims can be read with git alone.
	} else if err != nil {
		return err
	}
	p.upstream.LendToken(p.site.Scheme+"://"+p.site.Host, host.API.Secret)
	if p.shared, p.reached = p.upstream, !p.Fork; p.reached {
		return nil
	}
	fork, err := host.Fork(ctx, write)
	if err != nil {
		return err
	}
	p.owner, _, _ = strings.Cut(fork.FullName, "/")
	if p.shared.Name = fork.HTTP; strings.HasPrefix(p.repo.RemoteURL(p.Remote), "ssh:") || strings.HasPrefix(p.repo.RemoteURL(p.Remote), "git@") {
		p.shared.Name = fork.SSH
	}
	// A new fork's git data arrives later.
	for pause := forkPause; write; pause *= 2 {
		if err = p.shared.Fetch(ctx, claims); err == nil || pause > forkPatience {
			break
		}
		if err := p.login.Pause(ctx, pause, "the fork is not ready"); err != nil {
			return err
		}
	}
	p.reached = err == nil && fork.FullName != ""
	return err
}

// refresh fetches the claims and the base branch, and finds the Markdown items again.
func (p *Project) refresh(ctx context.Context) error {
	var err error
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

// Find reads one item as it is now.
func (p *Project) Find(ctx context.Context, ref string) (*backlog.Item, error) {
	if err := p.reach(ctx, false); err != nil {
		return nil, err
	}
	if err := p.refresh(ctx); err != nil {
		return nil, err
	}
	return p.Backlog.Find(ctx, ref)
}

// Text is an item as an agent is given it. Comments are in it only where the source asks for them.
func Text(ctx context.Context, item *backlog.Item) (string, error) {
	said, err := item.Source.Discussion(ctx, item)
	body := strings.TrimPrefix(strings.TrimSpace(item.Body), "# "+item.Title)
	if len(said) > 0 {
		body += "\n\n## Comments on the ticket\n\n" + text.Fence(text.Tail(strings.Join(said, "\n\n"), 32<<10))
	}
	return text.Line(item.Title, 200) + "\n\n" + strings.TrimSpace(body) + "\n", err
}

// OpenPull pushes a finished branch and returns its pull request's URL. It neither merges nor forces.
func (p *Project) OpenPull(ctx context.Context, branch, title, body string) (string, error) {
	if err := p.CanOpenPull(ctx); err != nil {
		return "", err
	}
	host, _ := p.connect()
	head, b := p.repo.Resolve("refs/heads/"+branch), forge.Branch{Owner: p.owner, Name: branch, Base: p.Into}
	var pull forge.Pull
	err := p.persist(ctx, func() error {
		if err := p.shared.Push(ctx, head, branch); err != nil {
			return err
		}
		number, err := host.Forge().Find(ctx, b, head)
		if err == nil && number == 0 {
			number, err = host.Forge().Create(ctx, b, text.Line(title, 200), text.Clip(body, maxPost), false)
		}
		if err == nil {
			pull, err = host.Forge().Poll(ctx, b, number)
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

func (p *Project) checkBase() error {
	if p.base() == "" {
		return stage.Stopf(stage.Usage, "the base branch %q has no commit in %s", p.Into, cmp.Or(p.upstream.Name, "this repository")).Hintf("make one there, or name another branch with --into")
	}
	return nil
}

func isReason(err error, reasons ...stage.Reason) bool {
	stop, ok := errors.AsType[*stage.Stop](err)
	return ok && slices.Contains(reasons, stop.Reason)
}
