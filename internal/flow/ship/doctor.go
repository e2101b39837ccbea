package ship

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/flow/ship/backlog"
	"loopty/internal/flow/ship/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Doctor tests the token, the repository and each source, and changes nothing.
// It tells found what was tested, and either what was found or what is wrong.
func (p *Project) Doctor(ctx context.Context, found func(name, detail string, err error)) {
	detail, err := p.probeForge(ctx)
	found("forge", detail, err)

	if p.hosted() && err == nil {
		detail, err := p.probeToken(ctx)
		found("token", detail, err)
	}
	if !p.MergesHere() {
		found("remote", p.Remote+" can be fetched", p.refresh(ctx))
	}
	found("base branch", p.Into, cmp.Or(p.scan(), p.checkBase()))

	for _, source := range p.Backlog {
		issues, isIssues := source.(*backlog.Issues)
		if isIssues && issues.Spec.Label == "" {
			continue // It is only there for issues that are named.
		}

		open, err := p.countOpen(ctx, source)
		found("source", source.Name()+" has "+text.Count(open, "open item"), err)
	}
}

func (p *Project) probeForge(ctx context.Context) (string, error) {
	if !p.hosted() {
		return p.Forge, p.reach(ctx, true)
	}

	self, err := p.host.Self(ctx)
	if err != nil {
		return "", err
	}

	repo, err := p.host.Repository(ctx)
	readOnly := repo.Permissions != nil && !repo.Permissions.Push
	if err == nil && readOnly && !p.Fork {
		err = stage.Stopf(stage.Usage, "%s may not push to %s", self, p.Repo).
			Hintf("ask for write access, or set `fork: yes`")
	}
	return fmt.Sprintf("%s on %s, as %s", p.Repo, p.site, self), err
}

// probeToken tests the permissions that shipping needs.
func (p *Project) probeToken(ctx context.Context) (string, error) {
	lacking, err := p.host.Lacks(ctx, p.Into)
	detail := "it has the permissions that ship needs"

	// Statuses and Actions stand in for check runs, which no fine-grained token may read.
	checksHidden := slices.Contains(lacking, forge.ReadChecks)
	switch {
	case checksHidden:
		detail = "it cannot read other apps' check runs, so ship merges only what GitHub itself calls clean"
	case slices.Contains(lacking, forge.ReadActions):
		detail = "it cannot read Actions, so an agent gets no log of a failed job"
	}

	hasIssues := slices.ContainsFunc(p.Backlog, func(source backlog.Source) bool {
		issues, isIssues := source.(*backlog.Issues)
		return isIssues && issues.Spec.Label != "" && issues.Host == p.host
	})
	if !hasIssues && slices.Contains(lacking, forge.WriteIssues) {
		detail += "; it cannot open an issue to ask a question in"
	}

	needed := slices.DeleteFunc(lacking, func(permission string) bool {
		switch permission {
		case forge.ReadStatuses, forge.ReadActions:
			return !checksHidden
		case forge.WriteContents:
			return p.Fork
		case forge.WriteIssues:
			return !hasIssues
		}
		return permission == forge.ReadChecks
	})
	if len(needed) > 0 {
		err = stage.Stopf(stage.Usage, "the token lacks %s", strings.Join(needed, ", ")).
			Hintf("grant that on %s in the token's settings", p.Repo)
	}
	return detail, err
}

// countOpen counts a source's open items, and fails at the first that has a problem.
func (p *Project) countOpen(ctx context.Context, source backlog.Source) (int, error) {
	// A search with a dead token may simply find nothing, so Jira is first asked who the token is.
	if jira, ok := source.(*backlog.Jira); ok {
		if err := jira.API.Get(ctx, "/myself", nil); err != nil {
			return 0, err
		}
	}

	items, err := source.List(ctx, false)
	if err != nil {
		return 0, err
	}
	if err := p.Backlog.Link(ctx, items); err != nil {
		return 0, err
	}

	items = slices.DeleteFunc(items, func(item *backlog.Item) bool { return item.Closed })
	for _, item := range items {
		if len(item.Problems) > 0 {
			return len(items), stage.Stopf(stage.Usage, "%s: %s", item.ID(), item.Problems[0]).
				Hintf("`loopty list` shows all that is blocked")
		}
	}
	return len(items), nil
}
