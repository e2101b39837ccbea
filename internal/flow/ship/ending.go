package ship

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"loopty/internal/flow/ship/backlog"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// finish closes the item and tidies up. Each step finds its work done if an earlier worker did it.
func (j *Job) finish(ctx context.Context) error {
	if err := j.closeItem(ctx); err != nil {
		return err
	}
	j.label(ctx, "")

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
		j.label(ctx, "")
		r = record{}
	case j.left != nil:
		r.Waiting = j.left.waiting
		r.Seen = j.left.seen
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

	// The forge must not merge a pull request that is parked.
	if r.Pull != 0 && !j.pull.merged() {
		if err := j.pull.poll(ctx); err != nil {
			return err
		}
		if err := j.pull.disarm(ctx); err != nil {
			return err
		}
	}

	talk, err := j.sayParked(ctx, r, note)
	if isReason(err, stage.Usage) {
		j.options.Warn("the note that %s is parked was not posted: %v", j.ID(), err)
	} else if err != nil {
		return err
	}
	j.label(ctx, parkedLabel)

	stop.Message = j.ID() + " is parked: " + stop.Message
	stop.Resume = "`loopty ship " + text.Quote(j.ID()) + "`" // The same `ship --all` or `watch` would leave it parked.
	if talk != nil && err == nil {
		stop.Resume += "; or, under `loopty watch`, " + note.remedy() + " below loopty's note on the forge"
	}
	return nil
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

	talk, err := conversationOf(ctx, p, j.latest, *r)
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

// reread reads the item as it is now. One that is gone counts as closed.
func (j *Job) reread(ctx context.Context) error {
	if err := j.project.refresh(ctx); err != nil {
		return err
	}

	item, err := j.latest.Source.Get(ctx, j.latest.Name)
	switch {
	case err != nil:
		return err
	case item == nil:
		j.latest.Closed = true
	default:
		j.latest = item
	}
	return nil
}

// label leaves at most one of loopty's labels on the ticket. The ref is the claim, so a failure is only a warning.
func (j *Job) label(ctx context.Context, want string) {
	item := j.latest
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
			j.options.Warn("label %s: %v", label, err)
			continue
		}

		item.Labels = slices.DeleteFunc(item.Labels, func(l string) bool { return l == label })
		if wanted {
			item.Labels = append(item.Labels, label)
		}
	}
}

// closeItem parks an item that will not close, which would otherwise be built again or hold up the queue.
func (j *Job) closeItem(ctx context.Context) error {
	const hint = "close it yourself"

	if err := j.reread(ctx); err != nil || j.latest.Closed {
		return err
	}

	err := j.latest.Source.Close(ctx, j.latest)
	refused := isReason(err, stage.Usage) && rest.Status(err) != http.StatusUnauthorized
	if refused {
		return stage.Stopf(stage.Blocked, "it is merged, but could not be closed: %v", err).Hintf(hint)
	}
	if err != nil {
		return err
	}

	if err := j.reread(ctx); err != nil || j.latest.Closed {
		return err
	}
	return stage.Stopf(stage.Blocked, "it is merged, but its source still has it open").Hintf(hint)
}

// A run that needs a person parks, and says so in a note where the team already is. What a writer says below that
// note resumes it, on whichever worker looks next.

// A parkingNote is that note.
type parkingNote struct {
	id string
	// why is the message that the run stopped with, and hint its advice.
	why  string
	hint string
	// question says that the agent asked something.
	question bool
	// answerable says that any answer resumes the run. Otherwise it takes the command, since talk among people
	// should not restart a run that one of them has stopped or taken over.
	answerable bool
	// diagnosis is the agent's last report, if it bears on the matter.
	diagnosis string
}

// newParkingNote explains a stop, given the entries that led up to it.
func newParkingNote(id string, stop *stage.Stop, entries []stage.Entry) parkingNote {
	note := parkingNote{id: id, why: stop.Message, hint: stop.Hint}

	var last stage.Entry
	if len(entries) > 0 {
		last = entries[len(entries)-1]
	}

	asked := last.Question != "" || last.Failed().Result == stage.Ask
	note.question = stop.Reason == stage.Blocked && asked
	note.answerable = note.question || stop.Reason == stage.Partial || stop.Reason == stage.Stalled
	if note.answerable {
		note.diagnosis = agentsWords(last)
	}
	return note
}

func (n parkingNote) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "loopty has parked `%s`.\n\n%s\n\n", n.id, text.Fence(n.why))

	// The hint to a question is for the worker's shell.
	if n.hint != "" && !n.question {
		fmt.Fprintf(&b, "Hint: %s.\n\n", text.Line(n.hint, 500))
	}
	if n.diagnosis != "" {
		fmt.Fprintf(&b, "The agent reported:\n\n%s\n\n", text.Fence(n.diagnosis))
	}

	fmt.Fprintf(&b, "Anyone with write access can %s here. `loopty watch` then carries on, "+
		"with whatever has been pushed to the branch. So does `loopty ship %s`.", n.remedy(), text.Quote(n.id))
	return b.String()
}

// remedy says what a writer can do to resume the run.
func (n parkingNote) remedy() string {
	if n.answerable {
		return "answer or comment `" + retryCommand + "`"
	}
	return "comment `" + retryCommand + "`"
}

// A reply is what a writer said to a parked run. It is stored in the claim.
type reply struct {
	// To is the question, or the failure.
	To     string `json:"to,omitempty"`
	Author string `json:"author"`
	Text   string `json:"text"`
}

// note is the reply as an agent is given it.
func (r reply) note() string {
	if r.To == "" {
		return r.Author + " says: " + r.Text
	}
	return fmt.Sprintf("%s says: %s\n(That answers: %s)", r.Author, r.Text, r.To)
}

// A response is all that writers have said below one parking's note.
type response struct {
	// mark is the note's marker, if something below it resumes the run.
	mark    string
	replies []reply
}

// resumes reports whether it resumes the record's present parking.
func (r response) resumes(parked record) bool { return r.mark == parkedMarker(parked) }

// responseTo reads what has been said to a parked run. A conversation that may not be read holds nothing.
func responseTo(ctx context.Context, p *Project, item *backlog.Item, r record) (found response, err error) {
	talk, err := conversationOf(ctx, p, item, r)
	if talk == nil || isReason(err, stage.Usage) {
		return found, nil
	}
	if err != nil {
		return found, err
	}

	for _, c := range talk.below(parkedMarker(r)) {
		isAnswer := speaks(c) && r.Asked != ""
		if !c.Writer || isByBot(c) || (!isAnswer && !isRetry(c)) {
			continue
		}
		found.mark = parkedMarker(r)

		words := strings.TrimSpace(retryPattern.ReplaceAllString(c.Body, ""))
		words = text.Clip(ui.Safe(words), 4000)
		if words != "" {
			found.replies = append(found.replies, reply{To: r.Asked, Author: c.Author, Text: words})
		}
	}
	return found, nil
}

// passOnReplies gives the run's agents the replies that this clone has not had yet.
func passOnReplies(ctx context.Context, c *claim, place run.Run) error {
	r := c.get()
	if r.Heard >= len(r.Replies) {
		return nil
	}

	for _, said := range r.Replies[r.Heard:] {
		if err := place.PostNote(said.note()); err != nil {
			return fmt.Errorf("passing on %s's answer: %w", said.Author, err)
		}
	}
	return c.noteThroughOutage(ctx, func(r *record) { r.Heard = len(r.Replies) })
}
