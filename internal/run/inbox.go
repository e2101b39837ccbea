package run

// This file carries orders and notes from other shells to a run, through a folder of files.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// The files in the folder are steering notes, named *.md, and these two.
const (
	stopFile    = "stop"
	stopNowFile = "stop-now"
)

// An Inbox is the run's end of the folder.
type Inbox struct {
	dir string
	// stopping is closed when the run has been told to stop.
	stopping chan struct{}

	mu sync.Mutex
	// listener reaches the agent that is at work.
	listener chan string
	// told holds the notes that this agent has had.
	told []Note
}

// A Note is one use of `loopty steer`. It stays in the inbox until a journal holds it.
type Note struct {
	Text  string
	Given time.Time
	// Iteration is the first that had the note, or 0 while it is in the inbox.
	Iteration int
	// File holds the note: its own in the inbox, or else that iteration's journal.
	File string
}

// When says when the note was given.
func (n Note) When() string {
	when := "given"
	if !n.Given.IsZero() {
		when += " " + n.Given.Format("2006-01-02 15:04")
	}
	if n.Iteration == 0 {
		return when + ", and new"
	}
	return fmt.Sprintf("%s, for iteration %d on", when, n.Iteration)
}

// RecordNotes puts notes into an entry.
func RecordNotes(e *stage.Entry, notes []Note) {
	e.Steering = NoteTexts(notes)
	e.SteeredAt = nil
	for _, n := range notes {
		e.SteeredAt = append(e.SteeredAt, n.Given.Format(TimeLayout))
	}
}

// RecordedNotes returns the notes that an entry holds. Where it lacks their times, or the user has added or deleted a
// note since, they get the entry's time.
func RecordedNotes(e stage.Entry) []Note {
	var notes []Note
	for i, words := range e.Steering {
		stamp := e.Timestamp
		if len(e.SteeredAt) == len(e.Steering) {
			stamp = e.SteeredAt[i]
		}

		given, _ := time.ParseInLocation(TimeLayout, stamp, time.Local) // A note does without a bad time.
		notes = append(notes, Note{Text: words, Given: given, Iteration: e.Iteration, File: e.File})
	}
	return notes
}

// NewInbox returns a run's inbox.
func NewInbox(r Run) *Inbox { return &Inbox{dir: r.InboxDir(), stopping: make(chan struct{})} }

// StoppedByUser is the ending that `loopty stop` gives.
func StoppedByUser() *stage.Stop { return stage.Stopf(stage.Stopped, "stopped, as asked") }

// Start drops orders that were meant for an earlier invocation, and acts on new ones until ctx ends.
func (in *Inbox) Start(ctx context.Context, cancel context.CancelCauseFunc) {
	_ = os.MkdirAll(in.dir, 0o700)
	_ = os.Remove(filepath.Join(in.dir, stopFile))
	_ = os.Remove(filepath.Join(in.dir, stopNowFile))

	stop := sync.OnceFunc(func() { close(in.stopping) })
	go func() {
		for range changes(ctx, in.dir) {
			if in.has(stopNowFile) {
				cancel(StoppedByUser())
			}
			if in.StopRequested() {
				stop()
			}
			in.forward()
		}
	}()
}

func (in *Inbox) has(name string) bool { return text.Exists(filepath.Join(in.dir, name)) }

// StopRequested reports whether the user has asked the run to stop.
func (in *Inbox) StopRequested() bool { return in.has(stopFile) || in.has(stopNowFile) }

// Stopping is closed when the user has asked the run to stop.
func (in *Inbox) Stopping() <-chan struct{} { return in.stopping }

// Pause waits, unless the run is interrupted or told to stop.
func (in *Inbox) Pause(ctx context.Context, d time.Duration) error {
	// Rounding makes this the wall clock, which goes on while a laptop sleeps.
	end := time.Now().Add(d).Round(0)
	for time.Now().Before(end) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-in.stopping:
			return StoppedByUser()
		case <-time.After(min(time.Until(end), 10*time.Second)):
		}
	}
	return nil
}

// Notes returns the notes that no journal holds yet, oldest first.
func (in *Inbox) Notes() []Note {
	var notes []Note
	for _, path := range MarkdownIn(in.dir) {
		words, unreadable := text.ReadFile(path, text.MaxFile)
		if info, err := os.Stat(path); err == nil && unreadable == nil {
			notes = append(notes, Note{Text: strings.TrimSpace(ui.Safe(words)), Given: info.ModTime(), File: path})
		}
	}
	return notes
}

// NoteTexts returns what the notes say.
func NoteTexts(notes []Note) []string {
	var texts []string
	for _, n := range notes {
		texts = append(texts, n.Text)
	}
	return texts
}

// Forget removes notes that a journal now holds.
func (in *Inbox) Forget(notes []Note) {
	for _, n := range notes {
		_ = os.Remove(n.File)
	}
}

const softLanding = "loopty: about %s of your time is left. Start nothing new. " +
	"Leave the files in working order, and end with your summary."

// Listen returns messages for an agent that is about to start: the notes that its prompt came too early
// for, and shortly before its budget ends a request to finish.
func (in *Inbox) Listen(budget time.Duration) (messages <-chan string, hangUp func()) {
	in.mu.Lock()
	defer in.mu.Unlock()

	listener := make(chan string, 16)
	in.listener = listener
	in.told = in.Notes()

	left := min(budget/5, 2*time.Minute)
	landing := time.AfterFunc(budget-left, func() {
		offer(listener, fmt.Sprintf(softLanding, text.Duration(left)))
	})

	return listener, func() {
		landing.Stop()
		in.mu.Lock()
		defer in.mu.Unlock()
		in.listener = nil
	}
}

// forward passes new notes to the agent at work.
func (in *Inbox) forward() {
	in.mu.Lock()
	defer in.mu.Unlock()

	for _, n := range in.Notes() {
		if in.listener != nil && !slices.Contains(in.told, n) {
			in.told = append(in.told, n)
			offer(in.listener, "A note from the user, which outranks your earlier instructions: "+n.Text)
		}
	}
}

// offer does not wait for an agent that takes no messages.
func offer(to chan<- string, message string) {
	select {
	case to <- message:
	default:
	}
}

// Blocked is the ending of a run that waits for the answer to a question.
func (r Run) Blocked(question string) *stage.Stop {
	return stage.Stopf(stage.Blocked, "a question needs you: %s", question).
		Hintf(`answer with loopty steer%s "..."`, r.Flag()).Again()
}

// PostStop asks a run to stop after its iteration, or to end its agent and stop now.
func (r Run) PostStop(now bool) error {
	if now {
		return r.post(stopNowFile, "")
	}
	return r.post(stopFile, "")
}

// PostNote leaves a note for the run's agents.
func (r Run) PostNote(note string) error {
	return r.post(fmt.Sprintf("%d.md", time.Now().UnixNano()), note)
}

// post puts a file in a run's inbox, whole or not at all.
func (r Run) post(name, content string) error {
	if r.StateDir == "" {
		return stage.Stopf(stage.Usage, "there is no run here: this is not a git repository").
			Hintf("start one with loopty -n 5")
	}

	if err := os.MkdirAll(r.InboxDir(), 0o700); err != nil {
		return fmt.Errorf("making the run's inbox: %w", err)
	}
	return text.WriteFile(filepath.Join(r.InboxDir(), name), []byte(content))
}

// Await waits until an invocation is over, and returns the state that it ended with, which is zero if it was killed.
// Each, if set, is called whenever the state may have changed, and says whether to go on.
func (r Run) Await(ctx context.Context, process proc.ID, each func(Live) bool) (Live, error) {
	// After its end a run has a last screen to print, but `loopty watch` lives on for its next item.
	const linger = 5 * time.Second

	var ended Live
	var endedAt time.Time
	for range changes(ctx, r.StateDir) {
		alive := process.Alive()
		state := r.ReadLive()
		if state.Process == process && state.Reason != "" && endedAt.IsZero() {
			ended = state
			endedAt = time.Now()
		}

		wanted := each == nil || each(state)
		lingered := !endedAt.IsZero() && time.Since(endedAt) > linger
		if !wanted || !alive || lingered {
			return ended, nil
		}
	}
	return Live{}, context.Cause(ctx)
}

// changes yields at once, then whenever a folder may have changed, until ctx ends.
// A notification is only a wake-up; a slow timer stands behind it.
func changes(ctx context.Context, dir string) func(yield func() bool) {
	return func(yield func() bool) {
		var events <-chan fsnotify.Event
		var faults <-chan error
		watcher, err := fsnotify.NewWatcher()
		if err == nil {
			defer func() { _ = watcher.Close() }()
			events, faults = watcher.Events, watcher.Errors
		}

		for {
			if watcher != nil {
				_ = watcher.Add(dir) // Again each time, in case the folder was made anew.
			}
			if !yield() {
				return
			}

			select {
			case <-ctx.Done():
				return
			case <-events:
			case <-faults: //nolint:errcheck // A lost event is a wake-up like any other.
			case <-time.After(250 * time.Millisecond):
			}
		}
	}
}
