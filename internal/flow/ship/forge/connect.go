package forge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"loopty/internal/check/secret"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/proc"
	"loopty/internal/stage"
)

// A Login makes clients that carry the user's tokens.
type Login struct {
	// Tokens has the forges' and Jira's tokens, by the names of their variables.
	Tokens map[string]string
	// Named holds the addresses that the user chose, and no tracked file. A token may go to their hosts.
	Named []string
	// MaxWait bounds the wait for a rate limit or an outage.
	MaxWait time.Duration
	// Pause announces a wait and sits it out.
	Pause func(ctx context.Context, d time.Duration, why string) error
}

// Tokens reads the tokens from the environment.
func Tokens() map[string]string {
	tokens := map[string]string{}
	for _, name := range secret.ForgeTokens {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			tokens[name] = value
		}
	}
	return tokens
}

// Locate splits a remote's URL into its web site and its owner/name. Both are empty for a folder.
func Locate(remote string) (site, repo string) {
	host, path, hasColon := strings.Cut(remote, ":")
	isSCPStyle := hasColon && !strings.Contains(host, "/") && !strings.HasPrefix(path, "//")
	if isSCPStyle {
		remote = "ssh://" + host + "/" + path
	}

	u, err := url.Parse(remote)
	if err != nil || u.Hostname() == "" {
		return "", ""
	}

	// A forge may be served below a path, which is all that comes before the last two parts.
	parts := strings.Split(strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git"), "/")
	cut := max(len(parts)-2, 0)
	repo = strings.Join(parts[cut:], "/")

	if !strings.HasPrefix(u.Scheme, "http") {
		return "https://" + strings.Replace(u.Hostname(), "ssh.github.com", "github.com", 1), repo
	}
	return strings.Join(append([]string{u.Scheme + "://" + u.Host}, parts[:cut]...), "/"), repo
}

// Site checks the address of a service, and reduces that of its API to that of its pages.
func Site(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" || u.User != nil || (u.Scheme != "https" && u.Scheme != "http") {
		// The address is not repeated, since it may hold a password.
		return nil, stage.Stopf(stage.Usage, "a forge or source has no usable url").
			Hintf("give one like https://git.example.com, with no user or token in it")
	}

	u.Path = strings.TrimRight(u.Path, "/")
	u.Path = strings.TrimSuffix(u.Path, "/api/v3")
	u.Path = strings.TrimSuffix(u.Path, "/api/v1")
	if dotCom(u.Host) {
		u.Host = strings.TrimPrefix(u.Host, "api.")
	}
	return u, nil
}

// dotCom reports whether GitHub itself runs the host, and so serves the API from a name of its own.
func dotCom(host string) bool {
	return strings.HasSuffix("."+host, ".github.com") || strings.HasSuffix(host, ".ghe.com")
}

// Host returns a repository on a site, "github" or "gitea" by kind.
func (l Login) Host(ctx context.Context, kind string, site *url.URL, repo string) (*Host, error) {
	owner, name, _ := strings.Cut(repo, "/")
	if owner == "" || name == "" || url.PathEscape(owner+name) != owner+name {
		return nil, stage.Stopf(stage.Usage, "%q is not a repository on %s", repo, site).Hintf("set `repo: owner/name`")
	}

	if kind == "gitea" {
		api := l.client(giteaService, site, "token", l.Tokens["GITEA_TOKEN"])
		api.Base = site.String() + "/api/v1"
		api.LoginHint = "set GITEA_TOKEN to a token that may write issues and repositories and read its user"
		return &Host{API: api, Repo: repo, Gitea: true}, nil
	}
	return &Host{API: l.github(ctx, site), Repo: repo}, nil
}

func (l Login) github(ctx context.Context, site *url.URL) *rest.Client {
	base := site.Scheme + "://api." + site.Host
	token := cmp.Or(l.Tokens["GH_TOKEN"], l.Tokens["GITHUB_TOKEN"])
	if !dotCom(site.Host) {
		base = site.String() + "/api/v3"
		token = cmp.Or(l.Tokens["GH_ENTERPRISE_TOKEN"], l.Tokens["GITHUB_ENTERPRISE_TOKEN"], token)
	}
	if token == "" {
		token = tokenOfGH(ctx, site.Host)
	}

	api := l.client(gitHubService, site, "Bearer", token)
	api.Base = base
	api.LoginHint = "set GH_TOKEN, or run `gh auth login`"
	api.Header.Set("Accept", "application/vnd.github+json")
	api.Header.Set("X-GitHub-Api-Version", "2022-11-28")
	return api
}

// tokenOfGH returns "" where GitHub's CLI is missing or not logged in.
func tokenOfGH(ctx context.Context, host string) string {
	var out bytes.Buffer
	args := []string{"gh", "auth", "token", "--hostname", host}

	result, err := proc.Run(ctx, proc.Cmd{Args: args, Stdout: &out, Budget: time.Minute})
	if err != nil || result.Exit != 0 {
		return ""
	}
	return strings.TrimSpace(out.String())
}

// Jira returns a client for Jira Cloud if there is an email, else for Data Center.
func (l Login) Jira(site *url.URL, email string) *rest.Client {
	scheme, token := "Bearer", cmp.Or(l.Tokens["JIRA_TOKEN"], l.Tokens["JIRA_API_TOKEN"])
	if email != "" && token != "" {
		scheme, token = "Basic", base64.StdEncoding.EncodeToString([]byte(email+":"+token))
	}

	api := l.client(jiraService, site, scheme, token)
	api.Base = site.String() + "/rest/api/2"
	api.LoginHint = "set JIRA_TOKEN, and for Jira Cloud JIRA_EMAIL; tokens expire"
	return api
}

// client returns a client that carries the token only if that may go to the site.
func (l Login) client(s service, site *url.URL, scheme, token string) *rest.Client {
	api := &rest.Client{Header: http.Header{"Accept": {"application/json"}}, MaxWait: l.MaxWait, Pause: l.Pause}
	if token == "" {
		return api
	}
	secret.LearnToken("your "+s.name+" token", token)

	api.Refusal = l.refusal(s, site)
	if api.Refusal == nil {
		api.Secret = token
		api.Header.Set("Authorization", scheme+" "+token)
	}
	return api
}

// What follows decides where a token may go. The settings that git tracks come with every clone, so an address in
// them is anybody's word, and `loopty list` must not hand the user's token to it.

// A service is a kind of server that takes a token.
type service struct {
	name string
	// ownDomains are those that the service's maker runs.
	ownDomains []string
	// hostVariable is where the user can name more hosts, with commas between them.
	hostVariable string
}

var (
	gitHubService = service{name: "GitHub", ownDomains: []string{"github.com", "ghe.com"}, hostVariable: "GH_HOST"}
	giteaService  = service{name: "Gitea", hostVariable: "GITEA_HOST"}
	jiraService   = service{name: "Jira", ownDomains: []string{"atlassian.net", "api.atlassian.com"},
		hostVariable: "JIRA_HOST"}
)

// refusal says why a service's token may not go to a site, or returns nil if it may.
func (l Login) refusal(s service, site *url.URL) error {
	host := strings.ToLower(site.Hostname())

	if site.Scheme != "https" && !isLoopback(host) {
		return stage.Stopf(stage.Usage, "your %s token is not sent to %s, since plain http would expose it", s.name, site).
			Hintf("give its https address, as `forge-url: https://%s` or as the source's `url:`", host)
	}

	isOwn := func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) }
	namesIt := func(address string) bool { return hostOf(address) == host }
	named := slices.Concat(l.Named, strings.Split(os.Getenv(s.hostVariable), ","))
	if slices.ContainsFunc(s.ownDomains, isOwn) || slices.ContainsFunc(named, namesIt) {
		return nil
	}
	return stage.Stopf(stage.Usage, "your %s token is not sent to %s, which only a tracked file names", s.name, host).
		Hintf("if you trust that host: export %s=%s", s.hostVariable, host)
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && address.IsLoopback())
}

// hostOf takes a URL, or a host with or without its port.
func hostOf(address string) string {
	address = strings.ToLower(strings.TrimSpace(address))
	if !strings.Contains(address, "://") {
		address = "//" + address
	}

	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Hostname()
}
