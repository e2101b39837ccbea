package ship

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"loopty/internal/flow/ship/backlog"
	"loopty/internal/flow/ship/forge"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
)

// A Project is a repository with its backlog and its forge. A missing token is an error only when one is needed.
type Project struct {
	Place
	Backlog backlog.Backlog
	// Offline, if set, is told of a remote that cannot be fetched, and what was last fetched serves instead.
	Offline func(error)

	repo  *git.Repo
	login forge.Login
	// site is the forge's address, or nil for the local forge.
	site *url.URL
	// host is nil unless the forge is GitHub or Gitea.
	host *forge.Host
	// upstream holds the base branch.
	upstream git.Remote
	// shared holds the items' branches and claims. It is upstream, except under --fork.
	shared git.Remote
	// owner is the login that shared belongs to.
	owner string
	// forked says that the fork has been found.
	forked bool
}

// Open reads the settings and the remote's URL, and sends no request.
// dir is the project's folder, from the repository's root.
func Open(ctx context.Context, repo *git.Repo, dir string, place Place, login forge.Login) (*Project, error) {
	p := &Project{Place: place, repo: repo, login: login, upstream: git.Remote{Repo: repo}}
	p.Into = cmp.Or(p.Into, strings.TrimPrefix(repo.DefaultBranch(), "origin/"))

	address := repo.RemoteURL(p.Remote)
	if err := p.chooseRemote(address); err != nil {
		return nil, err
	}

	specs, err := backlog.Specs(&p.Sources)
	if err != nil {
		return nil, err
	}

	site, name := forge.Locate(address)
	p.login.Named = append(p.login.Named, site)
	p.Repo = cmp.Or(p.Repo, name)
	p.owner, _, _ = strings.Cut(p.Repo, "/")

	if err := p.chooseForge(cmp.Or(p.ForgeURL, site), specs); err != nil {
		return nil, err
	}
	if err := p.connect(ctx); err != nil {
		return nil, err
	}
	p.shared = p.upstream

	if err := p.openSources(ctx, dir, specs); err != nil {
		return nil, err
	}
	return p, nil
}

// chooseRemote accepts a repository with no remote, unless the settings ask for one.
func (p *Project) chooseRemote(address string) error {
	if address == "" {
		if p.Remote == "origin" && p.mayBeLocal() {
			return nil
		}
		return stage.Stopf(stage.Usage, "there is no remote named %s", p.Remote).
			Hintf("add it with `git remote add`, or name another with --remote")
	}

	// A credential helper such as gh's needs the tokens, which leave loopty's own environment.
	p.upstream.Name = p.Remote
	for name, token := range p.login.Tokens {
		p.upstream.Env = append(p.upstream.Env, name+"="+token)
	}
	return nil
}

func (p *Project) mayBeLocal() bool { return p.Forge == "" || p.Forge == "local" }

func isHostKind(kind string) bool { return kind == "github" || kind == "gitea" }

// chooseForge leaves Forge empty for a host that could be either, so that no token goes there on a guess.
func (p *Project) chooseForge(address string, specs []backlog.Spec) error {
	if address == "" && p.mayBeLocal() {
		p.Forge = "local"
		return nil
	}

	site, err := forge.Site(address)
	if err != nil {
		return stage.Stopf(stage.Usage, "the forge's address is not known").
			Hintf("set forge-url, as in https://git.example.com, with no user or token in it")
	}
	p.site = site

	for _, spec := range specs {
		own, err := forge.Site(spec.URL)
		onThisHost := spec.URL+spec.Repo == "" || (err == nil && own.Host == site.Host)
		if isHostKind(spec.Type) && onThisHost {
			p.Forge = cmp.Or(p.Forge, spec.Type)
		}
	}

	if site.Host == "github.com" {
		p.Forge = cmp.Or(p.Forge, "github")
	}
	return nil
}

// connect makes the client of a hosted forge, and lends its token to git.
func (p *Project) connect(ctx context.Context) error {
	if !isHostKind(p.Forge) {
		return nil
	}

	host, err := p.login.Host(ctx, p.Forge, p.site, p.Repo)
	if err != nil {
		return err
	}
	host.Trust = p.Trust
	p.host = host

	if token := host.API.Secret; token != "" {
		p.upstream.LendToken(p.site.Scheme+"://"+p.site.Host, token)
	}
	return nil
}

func (p *Project) openSources(ctx context.Context, dir string, specs []backlog.Spec) error {
	// The forge's own issues are always a source, so that #12 means something.
	isForge := func(s backlog.Spec) bool { return s.Type == p.Forge || s.Name == p.Forge }
	if p.hosted() && !slices.ContainsFunc(specs, isForge) {
		specs = append(specs, backlog.Spec{Type: p.Forge, Name: p.Forge})
	}

	for _, spec := range specs {
		spec.Path = path.Join(dir, spec.Path)

		source, err := p.source(ctx, spec)
		if err != nil {
			return err
		}
		p.Backlog = append(p.Backlog, source)
	}
	return nil
}

func (p *Project) source(ctx context.Context, s backlog.Spec) (backlog.Source, error) {
	if s.Type == "markdown" {
		return &backlog.Markdown{Title: s.Name, Pattern: s.Path, Repo: p.repo}, nil
	}

	besideTheCode := p.Forge == s.Type || (p.Forge == "local" && s.Repo == "")
	if s.URL == "" && p.site != nil && besideTheCode {
		s.URL = p.site.String()
	}

	site, err := forge.Site(s.URL)
	if err != nil {
		return nil, stage.Stopf(stage.Usage, "source %s has no usable url", s.Name).
			Hintf("give it a `url:` like https://example.com, with no user or token in it")
	}
	s.URL = site.String()

	if s.Type == "jira" {
		s.Email = cmp.Or(s.Email, os.Getenv("JIRA_EMAIL"))
		return &backlog.Jira{Spec: s, API: p.login.Jira(site, s.Email)}, nil
	}

	issues := &backlog.Issues{Spec: s, Host: p.host}
	repo := cmp.Or(s.Repo, p.Repo)
	if s.Type == p.Forge && s.URL == p.site.String() && repo == p.Repo {
		return issues, nil
	}

	issues.Host, err = p.login.Host(ctx, s.Type, site, repo)
	return issues, err
}

// Find reads one item as it is now.
func (p *Project) Find(ctx context.Context, ref string) (*backlog.Item, error) {
	if err := p.refresh(ctx); err != nil {
		return nil, err
	}
	return p.Backlog.Find(ctx, ref)
}

// Prepare reads an item and names its branch. It changes nothing.
func (p *Project) Prepare(ctx context.Context, ref string, o Options) (*Job, error) {
	item, err := p.Find(ctx, ref)
	if err != nil {
		return nil, err
	}

	request, err := Text(ctx, item)
	if err != nil {
		return nil, err
	}

	if err := p.checkBase(); err != nil {
		return nil, err
	}

	// A flag for one item outranks the item's own choice. A flag for a whole queue does not.
	flow := o.Settings.Flow
	if item.Flow != "" && (o.Queued || !o.NewFlow) {
		flow = item.Flow
	}

	return &Job{
		Item:     item,
		Request:  request,
		Branch:   BranchOf(item.ID()),
		Flow:     flow,
		options:  o,
		project:  p,
		settings: o.Settings,
		latest:   item,
		branch:   &branch{name: BranchOf(item.ID()), project: p},
	}, nil
}

// MergesHere reports whether items are merged into this very checkout.
func (p *Project) MergesHere() bool { return p.upstream.Name == "" }

func (p *Project) hosted() bool { return p.host != nil }

// forge takes the title for a local merge's commit.
func (p *Project) forge(title string) forge.Forge {
	if p.hosted() {
		return p.host.Forge()
	}
	return forge.Local{Remote: p.shared, Title: title}
}

// proposal is an item's branch as the forge knows it.
func (p *Project) proposal(id string) forge.Branch {
	return forge.Branch{Owner: p.owner, Name: BranchOf(id), Base: p.Into}
}

// pace is the time between polls. With no remote and no tracker a poll costs nobody anything.
func (p *Project) pace(s Settings) time.Duration {
	isTracker := func(source backlog.Source) bool {
		_, isFiles := source.(*backlog.Markdown)
		return !isFiles
	}

	if p.MergesHere() && !slices.ContainsFunc(p.Backlog, isTracker) {
		return min(s.Poll, time.Second)
	}
	return s.Poll
}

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
		// A new fork's git data arrives some time after the fork itself.
		login := p.login
		login.MaxWait = 5 * time.Minute
		err = persist(ctx, login, func() error {
			err := p.shared.Fetch(ctx, run.ClaimRefs)
			if isReason(err, stage.Git) {
				return stage.Stopf(stage.Unavailable, "the fork is not ready: %v", err).Hintf("try later")
			}
			return err
		})
	}

	p.forked = fork.FullName != "" && err == nil
	return err
}

// refresh fetches the claims and the base branch, and finds the Markdown items again.
func (p *Project) refresh(ctx context.Context) error {
	if err := p.reach(ctx, false); err != nil {
		return err
	}

	var err error
	if base := "refs/heads/" + p.Into; p.shared.Name == p.upstream.Name {
		err = p.upstream.Fetch(ctx, run.ClaimRefs, base)
	} else if err = p.upstream.Fetch(ctx, base); err == nil {
		err = p.shared.Fetch(ctx, run.ClaimRefs)
	}

	if err != nil {
		if p.Offline == nil || ctx.Err() != nil {
			return err
		}
		p.Offline(err)
	}
	return p.scan()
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
