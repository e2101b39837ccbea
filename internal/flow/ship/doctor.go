package ship

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"loopty/internal/backlog"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Probe is one line of `loopty doctor`.
type Probe struct {
	Name, Detail string
	Err          error
}

// Doctor tests the token, the repository and each source, and changes nothing.
func (p *Project) Doctor(ctx context.Context) []Probe {
	probes := []Probe{p.probeForge(ctx)}
	if p.upstream.Name != "" {
		probes = append(probes, Probe{"remote", p.Remote + " can be fetched", p.refresh(ctx)})
	}
	probes = append(probes, Probe{"base branch", p.Into, cmp.Or(p.scan(), p.checkBase())})
	for _, source := range p.Backlog {
		if issues, ok := source.(*backlog.Issues); ok && issues.Filter == "" {
			continue
		}
		var items []*backlog.Item
		err := probeJira(ctx, source)
		if err == nil {
			items, err = source.List(ctx, false)
		}
		if err == nil {
			err = p.Backlog.Link(ctx, items)
		}
		items = slices.DeleteFunc(items, func(i *backlog.Item) bool { return i.Closed })
		if i := slices.IndexFunc(items, func(i *backlog.Item) bool { return len(i.Problems) > 0 }); i >= 0 && err == nil {
			err = stage.Stopf(stage.Usage, "%s: %s", items[i].ID(), items[i].Problems[0]).Hintf("`loopty list` shows all that is blocked")
		}
		probes = append(probes, Probe{"source", source.Name() + " has " + text.Count(len(items), "open item"), err})
	}
	return probes
}

// probeJira asks who the token is, since a search with a dead one may simply find nothing.
func probeJira(ctx context.Context, source backlog.Source) error {
	if jira, ok := source.(*backlog.Jira); ok {
		return jira.API.Get(ctx, "/myself", nil)
	}
	return nil
}

func (p *Project) probeForge(ctx context.Context) Probe {
	if !p.hosted() {
		return Probe{"forge", p.Forge, p.reach(ctx, true)}
	}
	self, err := p.host.Self(ctx)
	if err != nil {
		return Probe{"forge", "", err}
	}
	repo, err := p.host.Repository(ctx)
	if err == nil && repo.Permissions != nil && !repo.Permissions.Push && !p.Fork {
		err = stage.Stopf(stage.Usage, "%s may not push to %s", self, p.Repo).Hintf("ask for write access, or set `fork: yes`")
	}
	return Probe{"forge", fmt.Sprintf("%s on %s, as %s", p.Repo, p.site, self), err}
}
