package ship

import (
	"context"
	"time"

	"loopty/internal/flow/ship/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// maxPost is under GitHub's limit on a comment or a description.
const maxPost = 60 << 10

// A pullRequest is a job's on its forge. Its number is kept in the claim.
type pullRequest struct {
	project *Project
	claim   *claim
	forge   forge.Forge
	// state is what the last poll said. Its Number is 0 while there is no pull request.
	state forge.Pull
}

func (p *pullRequest) merged() bool { return p.state.State == forge.Merged }

// hosted is for the calls that answer what no local poll reports: a draft, a thread, a job or the forge's own rules.
func (p *pullRequest) hosted() forge.Hosted { return p.project.host.Forge() }

// poll reads the pull request, if there is one.
func (p *pullRequest) poll(ctx context.Context) error {
	number, err := p.number(ctx)
	if err != nil || number == 0 {
		return err
	}

	state, err := p.forge.Poll(ctx, p.project.proposal(p.claim.id), number)
	if err != nil {
		return err
	}

	p.state = state
	return nil
}

// number finds even a pull request that a worker opened as it died.
func (p *pullRequest) number(ctx context.Context) (int, error) {
	r := p.claim.get()
	if r.Pull != 0 || r.Head == "" {
		return r.Pull, nil
	}

	number, err := p.forge.Find(ctx, p.project.proposal(p.claim.id), r.Head)
	if err != nil || number == 0 {
		return 0, err
	}
	return number, p.claim.note(ctx, func(r *record) { r.Pull = number })
}

// open makes a draft.
func (p *pullRequest) open(ctx context.Context, title, body string) error {
	number, err := p.hosted().Create(ctx, p.project.proposal(p.claim.id), title, body, true)
	if err != nil {
		return err
	}

	err = p.claim.note(ctx, func(r *record) {
		r.Pull = number
		r.Since = time.Now()
	})
	if err != nil {
		return err
	}
	return p.poll(ctx)
}

// markReady ends the draft, which gives CI cause to start more jobs.
func (p *pullRequest) markReady(ctx context.Context) error {
	if err := p.claim.note(ctx, func(r *record) { r.Since = time.Now() }); err != nil {
		return err
	}
	return p.hosted().Ready(ctx, p.state)
}

// disarm turns auto-merge off, or the forge would merge the next commit with nobody having seen it green.
func (p *pullRequest) disarm(ctx context.Context) error {
	if !p.state.AutoMerge {
		return nil
	}
	return p.hosted().AutoMerge(ctx, p.state, "")
}

// conversation is the comments on the pull request as a whole, as of the last poll.
func (p *pullRequest) conversation() conversation {
	return conversationOn(p.project, p.state.Number, p.state.Comments)
}

// thread is the comments on one line, as of the last poll.
func (p *pullRequest) thread(t forge.Thread) conversation {
	return conversation{
		comments: t.Comments,
		login:    p.project.login,
		post:     func(ctx context.Context, body string) error { return p.hosted().Reply(ctx, p.state, t, body) },
	}
}

// optionalCalls keep people informed. The work can merge without them, so a refusal is only a warning.
type optionalCalls struct {
	host *forge.Host
	warn func(format string, args ...any)
	// refused has what has been warned of.
	refused map[string]bool
}

func newOptionalCalls(p *Project, warn func(format string, args ...any)) optionalCalls {
	return optionalCalls{host: p.host, warn: warn, refused: map[string]bool{}}
}

// excuse turns a refusal into a warning. It returns any other error, such as an outage.
func (c optionalCalls) excuse(what string, err error) error {
	if !isReason(err, stage.Usage) {
		return err
	}

	if !c.refused[what] {
		c.refused[what] = true
		c.warn("%s: %v", what, err)
	}
	return nil
}

// present gives an open pull request its labels and reviewers.
// If loopty's part of the description is about an older commit, describe writes it anew.
func (c optionalCalls) present(
	ctx context.Context, pull forge.Pull, describe func() (string, error), s PullSettings,
) error {
	const outdated = "the description was not brought up to date"
	if isOutdated(pull.Body, pull.Head) && !c.refused[outdated] {
		part, err := describe()
		if err != nil {
			return err
		}

		err = c.host.Describe(ctx, pull.Number, ownPart.ReplaceAllLiteralString(pull.Body, part))
		if err := c.excuse(outdated, err); err != nil {
			return err
		}
	}

	for _, label := range s.Labels {
		if err := c.excuse("--pr-label "+label, c.host.AddLabel(ctx, pull.Number, label)); err != nil {
			return err
		}
	}

	// One at a time, since the forge refuses them all for one that it does not accept.
	for _, reviewer := range s.Reviewers {
		if err := c.excuse("--pr-reviewer "+reviewer, c.host.RequestReview(ctx, pull.Number, reviewer)); err != nil {
			return err
		}
	}
	return nil
}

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
