// Package progress tells the terminal, scripts and other shells what a run is doing.
package progress

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// The phases that other code looks for. The rest are named after a role or a check.
const (
	StartPhase  = "start"
	CommitPhase = "commit"
	WaitPhase   = "wait"
)

// A Reporter speaks for one run.
type Reporter struct {
	UI      *ui.Printer
	Events  *Events
	Secrets Secrets

	run run.Run
	// live is the run's state, in which the reporter notes the phase and the warnings of the iteration under way.
	live *run.Live
	// warned holds the warnings that are given once an invocation.
	warned map[string]bool
}

// NewReporter returns the reporter of a run.
func NewReporter(r run.Run, live *run.Live, out *ui.Printer, events *Events) *Reporter {
	return &Reporter{UI: out, Events: events, run: r, live: live, warned: map[string]bool{}}
}

// KeepLog copies the lines of progress to the run's log, and to another file if one is named.
// The files stay open until loopty exits.
func (r *Reporter) KeepLog(another string) error {
	paths := []string{r.run.ProgressLog()}
	if another != "" {
		paths = append(paths, another)
	}

	var copies []io.Writer
	for _, path := range paths {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return fmt.Errorf("making the log's folder: %w", err)
		}
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return fmt.Errorf("opening the log: %w", err)
		}
		copies = append(copies, f)
	}

	r.UI.CopyTo(copies...)
	return nil
}

// SetPhase says what the run is doing now. A zero deadline is none.
func (r *Reporter) SetPhase(name string, deadline time.Time) {
	_ = r.SavePhase(name, deadline) // A disk that is full is reported by the next write that matters.
}

// SavePhase is SetPhase for a step that may not begin unless it is on record.
func (r *Reporter) SavePhase(name string, deadline time.Time) error {
	err := r.enter(name, deadline)
	r.Events.Emit(Event{Kind: Phased, Iteration: r.iteration(), Phase: name, Deadline: Unix(deadline)})
	return err
}

// ShowPhase is SetPhase without the event, for a step that scripts do not expect in the stream.
func (r *Reporter) ShowPhase(name string) { _ = r.enter(name, time.Time{}) }

func (r *Reporter) enter(name string, deadline time.Time) error {
	r.live.Phase = name
	r.live.Deadline = deadline

	label := name
	if r.live.Pending != nil {
		label = fmt.Sprintf("#%d %s", r.iteration(), name)
	}
	if r.live.Tasks != nil {
		label = strings.TrimSpace(fmt.Sprintf("%s  %s %s", label, r.live.Tasks, text.Line(r.live.Task, 28)))
	}
	r.UI.Phase(label, deadline)
	return r.run.SaveLive(r.live)
}

// Committing records that the branch is about to move, since a kill can fall before the index follows it.
func (r *Reporter) Committing() error { return r.SavePhase(CommitPhase, time.Time{}) }

// ClearLine takes the live line off the terminal.
func (r *Reporter) ClearLine() { r.UI.Phase("", time.Time{}) }

// AnnounceWait says why the run is idle, and until when if that is known.
func (r *Reporter) AnnounceWait(why string, until time.Time) {
	r.Log(WaitPhase, why)

	r.live.Message = text.Line(r.Safe(why), 300)
	r.SetPhase(WaitPhase, until)
	r.live.Message = ""

	r.Events.Emit(Event{Kind: Waiting, Message: why, Deadline: Unix(until)})
}

// AnnounceOutcome says what became of an iteration.
func (r *Reporter) AnnounceOutcome(e stage.Entry) {
	parts := []string{strings.TrimSpace(text.ShortCommit(e.Commit) + " " + e.Subject)}
	if e.FilesChanged != nil && *e.FilesChanged > 0 {
		parts = append(parts, fmt.Sprintf("%s +%d -%d", text.Count(*e.FilesChanged, "file"), *e.Insertions, *e.Deletions))
	}
	if e.Cost != nil {
		parts = append(parts, text.Dollars(*e.Cost))
	}
	if e.Ref != "" && e.Outcome != stage.Kept {
		parts = append(parts, e.Ref)
	}

	// A review changes nothing, and its verdict has just been printed. Only what it cost is news.
	switch {
	case e.Role != stage.Review:
		r.UI.Step(e.Iteration, string(e.Outcome), strings.Join(parts, "  "))
	case e.Cost != nil:
		r.UI.Step(e.Iteration, "reviewed", text.Dollars(*e.Cost))
	}
	r.Events.Emit(Event{Kind: Iterated, Iteration: e.Iteration, Digest: new(journal.DigestOf(e))})
}

// iteration returns the number of the iteration under way, or 0 between two.
func (r *Reporter) iteration() int {
	if r.live.Pending == nil {
		return 0
	}
	return r.live.Iteration
}

// Log prints a line of progress under a word.
func (r *Reporter) Log(word, detail string) { r.UI.Step(r.iteration(), word, r.Safe(detail)) }

// Say prints a note.
func (r *Reporter) Say(format string, args ...any) { r.Log("note", fmt.Sprintf(format, args...)) }

// Warn prints a warning, and puts it in the journal of the iteration under way.
func (r *Reporter) Warn(format string, args ...any) {
	const mostWarnings = 50

	warning := text.Line(r.Safe(fmt.Sprintf(format, args...)), 1000)
	r.Log("warning", warning)

	event := Event{Kind: Warned, Message: warning}
	if pending := r.live.Pending; pending != nil && len(pending.Entry.Warnings) < mostWarnings {
		pending.Entry.Warnings = append(pending.Entry.Warnings, warning)
		event.Iteration = pending.Entry.Iteration
	}
	r.Events.Emit(event)
}

// WarnOnce is Warn for what would otherwise be said in every iteration.
func (r *Reporter) WarnOnce(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	if !r.warned[warning] {
		r.warned[warning] = true
		r.Warn("%s", warning)
	}
}

// Safe makes text fit to store or to send.
func (r *Reporter) Safe(s string) string { return r.Secrets.Safe(s) }
