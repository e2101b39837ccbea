package ship

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/flow/ship/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// gateToken names exactly what is approved.
func gateToken(name, commit, step string) string {
	return strings.TrimSpace(fmt.Sprintf("%s at %.12s %s", name, commit, step))
}

const gateNote = `loopty is waiting at the %s gate, on commit %.7s: %s.

Anyone with write access can comment ` + "`/loopty approve`" + `, or run %s.`

// gate passes once a person has approved this commit for this step, by `loopty approve` or by a comment.
func (l *landing) gate(ctx context.Context, name, step, why string) (stage.Verdict, error) {
	head := l.branch.head()
	token := gateToken(name, head, step)

	if err := l.claim.reload(ctx); err != nil || l.claim.get().Approved == token {
		return passed, err
	}
	if l.claim.get().Gate != token {
		if err := l.claim.note(ctx, func(r *record) { r.Gate = token }); err != nil {
			return passed, err
		}
	}

	onTicket, err := ticketConversation(ctx, l.project, l.ticket.item, l.claim.get())
	if err != nil {
		return passed, err
	}

	talk := l.pull.conversation()
	var ticketComments []forge.Comment
	if onTicket != nil {
		talk = *onTicket
		ticketComments = onTicket.comments
	}

	mark := marker("gate", token)
	if slices.ContainsFunc(talk.below(mark), approves) {
		return passed, l.claim.note(ctx, func(r *record) { r.Approved = token })
	}

	command := "`loopty approve " + text.Quote(l.claim.id) + "`"
	if onTicket != nil || (l.project.hosted() && l.pull.state.Number != 0) {
		err := talk.sayOnce(ctx, mark, fmt.Sprintf(gateNote, name, head, text.Cell(why), command))
		if err := l.optional.excuse("the gate's note was not posted", err); err != nil {
			return passed, err
		}
	}
	return l.wait.forPerson("waiting at the "+name+" gate: "+why, "approve it with "+command, ticketComments)
}

func approves(c forge.Comment) bool { return c.Writer && markerOf(c) == "" && isApproval(c) }

// carryApproval extends an approval to merge over a clean merge of the base, which adds no work of the agent's.
// Without it, each item that merged would void the approvals of all the others.
func carryApproval(ctx context.Context, c *claim, from, to string) error {
	was := gateToken(beforeMerge, from, "")
	if r := c.get(); r.Gate != was && r.Approved != was {
		return nil
	}

	return c.noteThroughOutage(ctx, func(r *record) {
		if r.Approved == was {
			r.Approved = gateToken(beforeMerge, to, "")
		}
	})
}

// Approve opens the gate at which an item waits, for the commit that waits there, and names the gate.
func (p *Project) Approve(ctx context.Context, ref string) (job *Job, gate string, err error) {
	job, err = p.Prepare(ctx, ref, Options{})
	if err != nil {
		return nil, "", err
	}

	claim, err := openClaim(p, job.ID())
	if err != nil {
		return nil, "", err
	}

	gate = claim.get().Gate
	err = claim.update(ctx, func(r *record) error {
		if gate == "" || r.Gate != gate {
			return stage.Stopf(stage.Usage, "%s is not waiting at a gate", job.ID()).
				Hintf("`loopty list` shows what each item waits for")
		}

		r.Approved = gate
		if !r.live() {
			r.Waiting = "approved, and no worker has it"
			r.Seen = ""
		}
		return nil
	})
	return job, gate, err
}
