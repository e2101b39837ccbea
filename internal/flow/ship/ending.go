package ship

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"loopty/internal/flow/ship/backlog"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// finish closes the item and tidies up. Each step finds its work done if an earlier worker did it.
func (j *Job) finish(ctx context.Context) error {
	if err := j.ticket.close(ctx); err != nil {
		return err
	}
	j.ticket.label(ctx, "")

	if issue := j.claim.get().Issue; issue != 0 && j.project.hosted() {
		if err := j.project.host.CloseIssue(ctx, issue); err != nil {
			j.options.Warn("issue %d was not closed: %v", issue, err)
		}
	}

	if !j.pull.merged() {
		return j.done("%s was closed elsewhere", j.ID())
	}

	if err := j.branch.deleteRemote(ctx, j.pull.state.Head); err != nil {
		j.options.Warn("%s was not deleted on the remote: %v", j.Branch, err)
	}
	return j.done("%s is merged into %s and closed", j.ID(), j.project.baseName())
}

// done removes what this clone still has of a closed item.
func (j *Job) done(format string, args ...any) error {
	if j.project.repo.HasBranch(j.Branch) {
		if err := j.options.Discard(j.Branch); err != nil {
			return err
		}
	}
	return stage.Stopf(stage.Done, format, args...)
}

// leave hands the claim back as the ending demands: deleted, parked, or open for any worker to carry on.
func (j *Job) leave(ctx context.Context, ending error) error {
	if err := j.claim.renew(ctx); err != nil {
		return err
	}

	r := j.claim.get()
	neverBegan := j.branch.runner == nil || isReason(ending, stage.Usage, stage.AgentError)

	switch {
	case isReason(ending, stage.Done), neverBegan && !r.holdsWork() && !r.holdsTalk():
		j.ticket.label(ctx, "")
		r = record{}
	case j.wait != nil && j.wait.left != nil:
		r.Waiting = j.wait.left.waiting
		r.Seen = j.wait.left.seen
	case isReason(ending, stage.Blocked, stage.Partial, stage.Stalled, stage.Stopped):
		stop, _ := errors.AsType[*stage.Stop](ending)
		if err := j.park(ctx, &r, stop); err != nil {
			return err
		}
	}

	return j.claim.note(ctx, func(now *record) {
		r.Approved = now.Approved // Another shell may have written it meanwhile.
		r.Expires = time.Time{}
		*now = r
	})
}

// park marks the record and the ticket as needing a person, says so on the forge, and makes the stop say so.
func (j *Job) park(ctx context.Context, r *record, stop *stage.Stop) error {
	note := newParkingNote(j.ID(), stop, j.branch.leadUp())

	// The note is read on other machines, where this one's paths mean nothing.
	note.why = strings.ReplaceAll(note.why, j.project.repo.Root+string(os.PathSeparator), "")
	note.why = text.Clip(ui.Safe(note.why), 4000)

	r.Parked = text.Line(note.why, 300)
	r.Gate = ""
	if note.answerable {
		r.Asked = text.Line(note.why, 1000)
	}

	if err := j.disarm(ctx); err != nil {
		return err
	}

	talk, err := j.sayParked(ctx, r, note)
	if isReason(err, stage.Usage) {
		j.options.Warn("the note that %s is parked was not posted: %v", j.ID(), err)
	} else if err != nil {
		return err
	}
	j.ticket.label(ctx, parkedLabel)

	stop.Message = j.ID() + " is parked: " + stop.Message
	stop.Resume = "`loopty ship " + text.Quote(j.ID()) + "`" // The same `ship --all` or `watch` would leave it parked.
	if talk != nil && err == nil {
		stop.Resume += "; or, under `loopty watch`, " + note.remedy() + " below loopty's note on the forge"
	}
	return nil
}

// disarm keeps the forge from merging a pull request that is parked.
func (j *Job) disarm(ctx context.Context) error {
	if j.claim.get().Pull == 0 || j.pull.merged() {
		return nil
	}

	if err := j.pull.poll(ctx); err != nil {
		return err
	}
	return j.pull.disarm(ctx)
}

// sayParked returns where it has posted the note, or nil if there is no such place.
// It opens an issue for an item that is a file and has no pull request yet.
func (j *Job) sayParked(ctx context.Context, r *record, note parkingNote) (*conversation, error) {
	p := j.project
	if j.Item.Path != "" && p.hosted() && !p.Fork && r.Pull == 0 && r.Issue == 0 {
		about := "This issue is for loopty's questions on " + text.Cell(j.Item.Path) + ". It closes with that item."
		number, err := p.host.OpenIssue(ctx, "loopty needs help: "+titleOf(j.Item), about)
		if err != nil {
			return nil, err
		}

		r.Issue = number
		if err := j.claim.note(ctx, func(r *record) { r.Issue = number }); err != nil {
			return nil, err
		}
	}

	talk, err := conversationOf(ctx, p, j.ticket.item, *r)
	if err != nil || talk == nil {
		return nil, err
	}
	return talk, talk.sayOnce(ctx, parkedMarker(*r), note.String())
}

// The labels that show a claim on a ticket.
const (
	claimedLabel = "loopty:claimed"
	parkedLabel  = "loopty:parked"
)

// A ticket is a job's item at its source, where people may change it at any time.
type ticket struct {
	// item is as it was last read.
	item    *backlog.Item
	project *Project
	warn    func(format string, args ...any)
}

// reread reads the item as it is now. One that is gone counts as closed.
func (t *ticket) reread(ctx context.Context) error {
	if err := t.project.refresh(ctx); err != nil {
		return err
	}

	item, err := t.item.Source.Get(ctx, t.item.Name)
	switch {
	case err != nil:
		return err
	case item == nil:
		t.item.Closed = true
	default:
		t.item = item
	}
	return nil
}

// label leaves at most one of loopty's labels on the ticket. The ref is the claim, so a failure is only a warning.
func (t *ticket) label(ctx context.Context, want string) {
	item := t.item
	tracker, isTicket := item.Source.(backlog.Tracker)
	if !isTicket {
		return // A file's claim shows in `loopty list`.
	}

	for _, label := range []string{claimedLabel, parkedLabel} {
		wanted := label == want
		if wanted == slices.Contains(item.Labels, label) {
			continue
		}

		if err := tracker.Label(ctx, item, label, wanted); err != nil {
			t.warn("label %s: %v", label, err)
			continue
		}

		item.Labels = slices.DeleteFunc(item.Labels, func(l string) bool { return l == label })
		if wanted {
			item.Labels = append(item.Labels, label)
		}
	}
}

// close parks an item that will not close, which would otherwise be built again or hold up the queue.
func (t *ticket) close(ctx context.Context) error {
	const hint = "close it yourself"

	if err := t.reread(ctx); err != nil || t.item.Closed {
		return err
	}

	err := t.item.Source.Close(ctx, t.item)
	refused := isReason(err, stage.Usage) && rest.Status(err) != http.StatusUnauthorized
	if refused {
		return stage.Stopf(stage.Blocked, "it is merged, but could not be closed: %v", err).Hintf(hint)
	}
	if err != nil {
		return err
	}

	if err := t.reread(ctx); err != nil || t.item.Closed {
		return err
	}
	return stage.Stopf(stage.Blocked, "it is merged, but its source still has it open").Hintf(hint)
}
