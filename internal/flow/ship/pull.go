package ship

import (
	"context"
	"time"

	"loopty/internal/forge"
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
	return conversation{
		comments: p.state.Comments,
		login:    p.project.login,
		post: func(ctx context.Context, body string) error {
			return p.project.host.Comment(ctx, p.state.Number, body)
		},
	}
}

// thread is the comments on one line, as of the last poll.
func (p *pullRequest) thread(t forge.Thread) conversation {
	return conversation{
		comments: t.Comments,
		login:    p.project.login,
		post:     func(ctx context.Context, body string) error { return p.hosted().Reply(ctx, p.state, t, body) },
	}
}
