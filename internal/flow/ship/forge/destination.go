package forge

import (
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// This file decides where a token may go. The settings that git tracks come with every clone, so an address in them
// is anybody's word, and `loopty list` must not hand the user's token to it.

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
