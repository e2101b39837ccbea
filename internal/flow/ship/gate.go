package ship

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/backlog"
	"loopty/internal/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// gateToken names exactly what is approved.
func gateToken(name, commit, step string) string {
	return strings.TrimSpace(fmt.Sprintf("%s at %.12s %s", name, commit, step))
}

// gate passes once a person has approved this commit for this step, by `loopty approve` or by a comment.
func (j *Job) gate(ctx context.Context, name, step, why string) (stage.Verdict, error) {
	token := gateToken(name, j.head(), step)
	if err := j.claim.reload(ctx); err != nil || j.claim.get().Approved == token {
		return passed, err
	}
	if j.claim.get().Gate != token {
		if err := j.note(ctx, func(r *record) { r.Gate = token }); err != nil {
			return passed, err
		}
	}
	comments, post := j.pull.Comments, j.postOnPull
	host, number := ticketOf(j.Item, j.claim.get())
	var ticket []forge.Comment
	if host != nil {
		var err error
		if ticket, err = host.Comments(ctx, number); err != nil {
			return passed, err
		}
		comments, post = ticket, func(ctx context.Context, body string) error { return host.Comment(ctx, number, body) }
	}
	// Only a command below the note can be about what the note describes.
	mark, command := marker("gate", token), "`loopty approve "+text.Quote(j.ID())+"`"
	if i := slices.IndexFunc(comments, func(c forge.Comment) bool { return markerOf(c) == mark }); i >= 0 && slices.ContainsFunc(comments[i+1:], approves) {
		return passed, j.note(ctx, func(r *record) { r.Approved = token })
	}
	if host != nil || j.pull.Number != 0 {
		note := fmt.Sprintf("loopty is waiting at the %s gate, on commit %.7s: %s.\n\nAnyone with write access can comment `/loopty approve`, or run %s.", name, j.head(), text.Cell(why), command)
		if err := j.sayOnce(ctx, comments, mark, post, note); err != nil {
			return passed, err
		}
	}
	return j.person(fmt.Sprintf("waiting at the %s gate: %s", name, why), "approve it with "+command, ticket)
}

// carryApproval extends an approval to merge over a clean merge of the base, which adds no work of the agent's.
// Without it, each item that merged would void the approvals of all the others.
func (j *Job) carryApproval(ctx context.Context, from string) error {
	was := gateToken(beforeMerge, from, "")
	if r := j.claim.get(); r.Gate != was && r.Approved != was {
		return nil
	}
	return j.project.persist(ctx, func() error {
		return j.note(ctx, func(r *record) {
			if r.Approved == was {
				r.Approved = gateToken(beforeMerge, j.head(), "")
			}
		})
	})
}

// ticketOf returns the issue on which a gate is answered while there is no pull request, if the item is one.
func ticketOf(item *backlog.Item, r record) (host *forge.Host, number int) {
	issues, ok := item.Source.(*backlog.Issues)
	if !ok || r.Pull != 0 {
		return nil, 0
	}
	number, _ = strconv.Atoi(item.Name)
	return issues.Host, number
}

func approves(c forge.Comment) bool { return c.Writer && markerOf(c) == "" && isCommand(c) }

func isCommand(c forge.Comment) bool {
	return strings.EqualFold(strings.Join(strings.Fields(text.FirstLine(c.Body)), " "), "/loopty approve")
}

// Approve opens the gate at which an item waits, for the commit that waits there, and names the gate.
func (p *Project) Approve(ctx context.Context, ref string) (j *Job, gate string, err error) {
	if j, err = p.Prepare(ctx, ref, Options{}); err != nil {
		return nil, "", err
	}
	c, err := p.claim(j.ID())
	if err != nil {
		return nil, "", err
	}
	gate = c.record.Gate
	return j, gate, c.update(ctx, func(r *record) error {
		if gate == "" || r.Gate != gate {
			return stage.Stopf(stage.Usage, "%s is not waiting at a gate", j.ID()).Hintf("`loopty list` shows what each item waits for")
		}
		if r.Approved = gate; !r.live() {
			r.Waiting, r.Seen = "approved, and no worker has it", ""
		}
		return nil
	})
}
