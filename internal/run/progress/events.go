package progress

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"loopty/internal/check/secret"
	"loopty/internal/journal"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// A Kind says what an event is about.
type Kind string

// The kinds of event.
const (
	Started  Kind = "start"
	Phased   Kind = "phase"
	Iterated Kind = "iteration"
	Warned   Kind = "warning"
	Waiting  Kind = "wait"
	Ended    Kind = "end"

	ExtraUsage Kind = "extra-usage"
)

// An Event is one line of `--format json` on a run, and what --notify reads.
type Event struct {
	Time string `json:"time"`
	Kind Kind   `json:"event"`
	Run  string `json:"run"`
	// Iteration hides the digest's own key of that name.
	Iteration int `json:"iteration,omitempty"`
	// The digest's keys stand beside the event's own.
	*journal.Digest
	PID      int          `json:"pid,omitempty"`
	Phase    string       `json:"phase,omitempty"`
	Deadline *int64       `json:"deadline,omitempty"`
	Reason   stage.Reason `json:"reason,omitempty"`
	ExitCode *int         `json:"exit_code,omitempty"`
	Message  string       `json:"message,omitempty"`
}

const notifyTimeout = 30 * time.Second

// Events tells scripts what a run does. It is silent until the command has become a run.
type Events struct {
	// JSON prints every event on stdout.
	JSON bool
	// Notify is the user's command, which gets the events that need a person. It runs in Dir.
	Notify string
	Dir    string

	ui *ui.Printer
	// signalled ends at the first signal.
	signalled context.Context
	// run is the name of the run.
	run string
	// started is set once the run has begun.
	started bool
	// stepsOnly is set for a command that is no run, but tells of its steps.
	stepsOnly bool
}

// NewEvents returns Events that are silent.
func NewEvents(signalled context.Context, out *ui.Printer) *Events {
	return &Events{ui: out, signalled: signalled}
}

// Begin makes the command a run, which owes its listeners an end event.
func (ev *Events) Begin(run string) { ev.run = run }

// TellSteps is for a command such as undo, which is no run. Its events name none, and it owes no end event.
func (ev *Events) TellSteps() { ev.stepsOnly = true }

// Mute is for a command that turns out to start no run.
func (ev *Events) Mute() { ev.run = "" }

// Run returns the name of the run, or "" if the command is none.
func (ev *Events) Run() string { return ev.run }

// Started reports whether the run has begun, so that its ending is on record.
func (ev *Events) Started() bool { return ev.started }

// End says how the run ended.
func (ev *Events) End(stop *stage.Stop) {
	if ev.run == "" {
		return
	}
	ev.Emit(Event{Kind: Ended, Reason: stop.Reason, ExitCode: &stop.Code, Message: stop.Message})
}

// Emit sends an event to those who asked for it.
func (ev *Events) Emit(e Event) {
	if ev.run == "" && !ev.stepsOnly {
		return
	}
	e.Time = time.Now().Format(time.RFC3339)
	e.Run = ev.run
	ev.started = ev.started || e.Kind == Started
	e.Message = ui.Safe(e.Message)

	if ev.JSON {
		_ = ev.ui.JSON(e) // An event holds nothing that JSON cannot.
	}
	needsPerson := e.Kind == Ended || e.Kind == Waiting || e.Kind == ExtraUsage
	if needsPerson && ev.Notify != "" {
		ev.notify(e)
	}
}

func (ev *Events) notify(e Event) {
	// After a signal, the signal is the news. It must get out, though timeout(1) sends a second one.
	ctx := ev.signalled
	if ctx.Err() != nil {
		ctx = context.Background()
	}

	line, _ := json.Marshal(e)
	out := &text.Buffer{Limit: 2000}
	result, err := proc.Run(ctx, proc.Cmd{
		Args:   proc.Shell(ev.Notify),
		Dir:    ev.Dir,
		Stdin:  strings.NewReader(secret.Hide(string(line)) + "\n"),
		Stdout: out,
		Stderr: out,
		Budget: notifyTimeout,
	})

	if result.TimedOut {
		ev.ui.Warn("--notify did not finish in %s, and was ended", text.Duration(notifyTimeout))
	} else if err != nil || result.Exit != 0 {
		ev.ui.Warn("--notify failed with exit %d: %s", result.Exit, text.Line(out.String(), 300))
	}
}

// Unix returns a deadline as scripts see it, which is null where there is none.
func Unix(deadline time.Time) *int64 {
	if deadline.IsZero() {
		return nil
	}
	return new(deadline.Unix())
}
