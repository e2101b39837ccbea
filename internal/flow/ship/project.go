package ship

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"loopty/internal/backlog"
	"loopty/internal/forge"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Project is a repository with its backlog and its forge. A missing token is an error only when one is needed.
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
	forked           bool
	// host is nil unless the forge is GitHub or Gitea.
	host *forge.Host
}

// Open reads the settings and the remote's URL. It sends no request. dir is the project's folder, from the repository's root.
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
	if p.Forge == "github" || p.Forge == "gitea" {
		if p.host, err = login.Host(ctx, p.Forge, p.site, p.Repo); err != nil {
			return nil, err
		}
		p.host.Trust = p.Trust
		if token := p.host.API.Secret; token != "" {
			p.upstream.LendToken(p.site.Scheme+"://"+p.site.Host, token)
		}
	}
	p.shared = p.upstream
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

func (p *Project) hosted() bool { return p.host != nil }

// MergesHere reports whether items are merged into this very checkout.
func (p *Project) MergesHere() bool { return p.upstream.Name == "" }

// forge takes the title for a local merge's commit.
func (p *Project) forge(title string) forge.Forge {
	if p.hosted() {
		return p.host.Forge()
	}
	return forge.Local{Remote: p.shared, Title: title}
}

func (p *Project) branch(id string) forge.Branch {
	return forge.Branch{Owner: p.owner, Name: "loop/" + key(id), Base: p.Into}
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
		return &backlog.Jira{Title: s.Name, Site: site.String(), JQL: s.JQL, Done: s.Done, Cloud: email != "", Comments: s.Comments, API: p.login.Jira(site, email)}, nil
	}
	issues := &backlog.Issues{Title: s.Name, Site: site.String(), Filter: s.Label, Comments: s.Comments, Host: p.host}
	if repo := cmp.Or(s.Repo, p.Repo); s.Type != p.Forge || issues.Site != p.site.String() || repo != p.Repo {
		issues.Host, err = p.login.Host(ctx, s.Type, site, repo)
	}
	return issues, err
}

// Find reads one item as it is now.
func (p *Project) Find(ctx context.Context, ref string) (*backlog.Item, error) {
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

// BranchOf names an item's branch, and so its run.
func (p *Project) BranchOf(id string) string { return p.branch(id).Name }
