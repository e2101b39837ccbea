package forge

import (
	"strings"
	"testing"

	"loopty/internal/stage"
)

// These only build addresses. Nothing is sent.
func TestAddresses(t *testing.T) {
	login := Login{Tokens: map[string]string{"GH_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "b", "GITEA_TOKEN": "c"}}
	for _, c := range []struct{ remote, kind, want string }{
		{"git@github.com:o/r.git", "github", "https://api.github.com/repos/o/r a"},
		{"ssh://git@ssh.github.com:443/o/r", "github", "https://api.github.com/repos/o/r a"},
		{"https://user:password@github.com/o/r.git/", "github", "https://api.github.com/repos/o/r a"},
		{"https://git.example.com/o/r", "github", "https://git.example.com/api/v3/repos/o/r b"},
		{"http://localhost:3000/gitea/o/r.git", "gitea", "http://localhost:3000/gitea/api/v1/repos/o/r c"},
		{"ssh://git@example.com:2222/o/r.git", "gitea", "https://example.com/api/v1/repos/o/r c"},
		{"https://example.com/r.git", "gitea", ""},
		{"../o:x/r.git", "gitea", ""},
		{"file:///o/r.git", "gitea", ""},
	} {
		got := ""
		address, repo := Locate(c.remote)
		login.Named = []string{address}
		if site, err := Site(address); err == nil {
			if host, err := login.Host(t.Context(), c.kind, site, repo); err == nil {
				got = host.API.Base + host.Path(" ") + host.API.Secret
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.remote, got, c.want)
		}
	}
}

func TestATokenGoesOnlyWhereTheUserSaid(t *testing.T) {
	t.Setenv("GH_HOST", "")
	t.Setenv("GITEA_HOST", "")
	t.Setenv("JIRA_HOST", "one.example.com, https://Two.example.com:8443/jira")
	login := Login{Named: []string{"https://git.example.com", "http://127.0.0.1:3000", "http://[::1]:3000", ""}}

	for _, c := range []struct {
		service    service
		site, cure string
	}{
		{gitHubService, "https://github.com", ""},
		{gitHubService, "https://acme.ghe.com", ""},
		{gitHubService, "https://GIT.example.com:8443", ""},
		{giteaService, "http://127.0.0.1:3000", ""},
		{giteaService, "http://[::1]:3000", ""},
		{jiraService, "https://acme.atlassian.net", ""},
		{jiraService, "https://two.example.com", ""},

		{gitHubService, "https://notgithub.com", "export GH_HOST=notgithub.com"},
		{gitHubService, "https://github.com.example.com", "export GH_HOST=github.com.example.com"},
		{gitHubService, "https://two.example.com", "export GH_HOST=two.example.com"},
		{gitHubService, "https://acme.atlassian.net", "export GH_HOST=acme.atlassian.net"},
		{giteaService, "https://github.com", "export GITEA_HOST=github.com"},
		{giteaService, "http://localhost:3000", "export GITEA_HOST=localhost"},
		{giteaService, "http://git.example.com", "forge-url: https://git.example.com"},
		{gitHubService, "http://github.com", "forge-url: https://github.com"},
	} {
		site, err := Site(c.site)
		if err != nil {
			t.Fatal(err)
		}

		api := login.client(c.service, site, "Bearer", "token")
		carriesToken := api.Secret != "" || api.Header.Get("Authorization") != ""
		hint := stage.AsStop(api.CheckToken()).Hint
		if carriesToken != (c.cure == "") || !strings.Contains(hint, c.cure) {
			t.Errorf("%s at %s: carries the token: %v, hint %q", c.service.name, c.site, carriesToken, hint)
		}
	}
}
