package ship

import (
	"context"

	"loopty/internal/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// A Proposal is a branch that another flow has finished, and wants a pull request for.
type Proposal struct {
	Branch      string
	Title       string
	Description string
	// Item refers to the backlog item that the branch was built for, or is "".
	Item     string
	Settings PullSettings
	// Warn writes a warning for the user.
	Warn func(format string, args ...any)
}

// CanOpenPull fails unless there is a forge and a token for it.
func (p *Project) CanOpenPull(ctx context.Context) error {
	if p.Forge == "local" {
		return stage.Stopf(stage.Usage, "a pull request needs a remote on GitHub or Gitea").
			Hintf("add one with `git remote add origin URL`, and set `forge:` in .loopty/config.yaml")
	}
	return p.reach(ctx, true)
}

// OpenPull pushes a finished branch and returns its pull request's URL. It neither merges nor forces.
func (p *Project) OpenPull(ctx context.Context, proposal Proposal) (string, error) {
	if err := p.CanOpenPull(ctx); err != nil {
		return "", err
	}

	var pull forge.Pull
	err := persist(ctx, p.login, func() (err error) {
		pull, err = p.propose(ctx, proposal)
		return err
	})
	return pull.URL, err
}

func (p *Project) propose(ctx context.Context, proposal Proposal) (forge.Pull, error) {
	description := defuse(ui.Safe(proposal.Description))
	if proposal.Item != "" {
		item, err := p.Find(ctx, proposal.Item)
		if err != nil {
			return forge.Pull{}, err
		}
		description = closingLine(p, item) + "\n\n" + description
	}

	head := p.repo.Resolve("refs/heads/" + proposal.Branch)
	if err := p.shared.Push(ctx, head, proposal.Branch); err != nil {
		return forge.Pull{}, err
	}

	pulls := p.host.Forge()
	branch := forge.Branch{Owner: p.owner, Name: proposal.Branch, Base: p.Into}
	part := markOwnPart(head, description)

	number, err := pulls.Find(ctx, branch, head)
	if err == nil && number == 0 {
		number, err = pulls.Create(ctx, branch, text.Line(proposal.Title, 200), part, false)
	}
	if err != nil {
		return forge.Pull{}, err
	}

	pull, err := pulls.Poll(ctx, branch, number)
	if err != nil {
		return pull, err
	}
	pull.Head = head // The forge may not have seen the push yet.

	describe := func() (string, error) { return part, nil }
	return pull, newOptionalCalls(p, proposal.Warn).present(ctx, pull, describe, proposal.Settings)
}
