package forge

import "testing"

// These only build addresses. Nothing is sent.
func TestAddresses(t *testing.T) {
	login := Login{Tokens: map[string]string{"GH_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "b", "GITEA_TOKEN": "c"}}
	for _, c := range []struct{ remote, kind, want string }{
		{"git@github.com:o/r.git", "github", "https://api.github.com/repos/o/r a"},
		{"ssh://git@ssh.github.com:443/o/r", "github", "https://api.github.com/repos/o/r a"},
		{"https://user:password@github.com/o/r.git/", "github", "https://api.github.com/repos/o/r a"},
		{"https://git.example.com/o/r", "github", "https://git.example.com/api/v3/repos/o/r b"},
		{"http://example.com:3000/gitea/o/r.git", "gitea", "http://example.com:3000/gitea/api/v1/repos/o/r c"},
		{"ssh://git@example.com:2222/o/r.git", "gitea", "https://example.com/api/v1/repos/o/r c"},
		{"https://example.com/r.git", "gitea", ""},
		{"../o:x/r.git", "gitea", ""},
		{"file:///o/r.git", "gitea", ""},
	} {
		got := ""
		address, repo := Locate(c.remote)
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
