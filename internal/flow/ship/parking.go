package ship

import (
	"context"
	"fmt"
	"strings"

	"loopty/internal/flow/ship/backlog"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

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
