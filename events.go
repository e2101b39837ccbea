package main

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// An event is one line of `--format json` on a run, and what --notify reads.
type event struct {
	Time  string `json:"time"`
	Event string `json:"event"`
	Run   string `json:"run"`
	// Iteration hides the entry's own key of that name.
	Iteration int `json:"iteration,omitempty"`
	*statusEntry
	PID      int          `json:"pid,omitempty"`
	Phase    string       `json:"phase,omitempty"`
	Deadline *int64       `json:"deadline,omitempty"`
	Reason   stage.Reason `json:"reason,omitempty"`
	ExitCode *int         `json:"exit_code,omitempty"`
	Message  string       `json:"message,omitempty"`
}

const notifyTimeout = 30 * time.Second

func (in *invocation) emit(e event) {
	e.Time, e.Run, e.Message = time.Now().Format(time.RFC3339), in.runName, ui.Safe(e.Message)
	if in.wantsJSON() {
		_ = in.ui.JSON(e) // An event holds nothing that JSON cannot.
	}
	if in.notify == "" || (e.Event != "end" && e.Event != "wait") {
		return
	}
	line, _ := json.Marshal(e)
	out := &text.Buffer{Limit: 2000}
	ctx := in.signalled
	if ctx.Err() != nil {
		ctx = context.Background() // The signal is the news, and timeout(1) sends two.
	}
	result, err := proc.Run(ctx, proc.Cmd{Args: proc.Shell(in.notify), Dir: in.project.dir,
		Stdin: bytes.NewReader(append(line, '\n')), Stdout: out, Stderr: out, Budget: notifyTimeout})
	if result.TimedOut {
		in.ui.Warn("--notify did not finish in %s, and was ended", text.Duration(notifyTimeout))
	} else if err != nil || result.Exit != 0 {
		in.ui.Warn("--notify failed with exit %d: %s", result.Exit, text.Line(out.String(), 300))
	}
}

// unixOrNil is a deadline as scripts see it.
func unixOrNil(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(t.Unix())
}
