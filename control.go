package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// tell prints a command's result as a line, or as JSON.
func (in *invocation) tell(r run, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if in.wantsJSON() {
		return in.ui.JSON(struct {
			Run     string `json:"run"`
			Message string `json:"message"`
		}{r.name, message})
	}
	in.ui.Result(message)
	return nil
}

// post puts a file in a run's inbox, whole or not at all.
func (r run) post(name, content string) error {
	if r.state == "" {
		return stage.Stopf(stage.Usage, "there is no run here: this is not a git repository").Hintf("start one with loopty -n 5")
	}
	if err := os.MkdirAll(r.inbox(), 0o700); err != nil {
		return err
	}
	return text.WriteFile(filepath.Join(r.inbox(), name), []byte(content))
}

func stopCommand() command {
	var s struct {
		Now bool `flag:"now" file:"no" help:"end the agent at once, keeping its work, and wait for that"`
	}
	return viewCommand("stop", "", "stop after this iteration, or --now", func(ctx context.Context, in *invocation, r run) error {
		if err := in.onlyLive(); err != nil {
			return err
		}
		state := r.readLive()
		if state.killed() {
			if n := endOrphans(state.Dir); n > 0 {
				return in.tell(r, "The run was killed, and left processes running; ended %d. The same command picks up its work.", n)
			}
		}
		if !state.running() {
			return in.tell(r, "No run is live.")
		}
		if !s.Now {
			if err := r.post(stopFile, ""); err != nil {
				return err
			}
			return in.tell(r, "The run stops after this iteration. `loopty stop --now%s` does not wait for it.", r.flag())
		}
		if err := r.post(stopNowFile, ""); err != nil {
			return err
		}
		if _, err := r.await(ctx, state.Process, nil); err != nil {
			return err
		}
		return in.tell(r, "The run has stopped.")
	}, &s)
}

func steerCommand() command {
	return viewCommand("steer", "TEXT...", "give the agent a note, now and in later prompts", func(_ context.Context, in *invocation, r run) error {
		const longest = 6 << 10
		note := strings.TrimSpace(text.Clean(strings.Join(in.operands, " ")))
		if note == "" || len(note) > longest {
			return stage.Stopf(stage.Usage, "a note must be between 1 and %d bytes long", longest).Hintf("put anything longer in a file, and name that")
		}
		if err := in.onlyLive(); err != nil {
			return err
		}
		if err := r.post(fmt.Sprintf("%d.md", time.Now().UnixNano()), note); err != nil {
			return err
		}
		if r.readLive().running() {
			return in.tell(r, "The run has your note.")
		}
		return in.tell(r, "No run is live; the run %s gets your note when it goes on.", r.name)
	})
}

// await returns the run's state once the invocation is over. Each, if set, is called whenever the state
// may have changed, and says whether to go on.
func (r run) await(ctx context.Context, process proc.ID, each func(live) bool) (live, error) {
	// After its end a run has a last screen to print, but `loopty watch` lives on for its next item.
	const linger = 5 * time.Second
	var ended live
	var since time.Time
	for range changes(ctx, r.state) {
		alive := process.Alive()
		state := r.readLive()
		if state.Process == process && state.Reason != "" && since.IsZero() {
			ended, since = state, time.Now()
		}
		if (each != nil && !each(state)) || !alive || (!since.IsZero() && time.Since(since) > linger) {
			return ended, nil
		}
	}
	return live{}, context.Cause(ctx)
}

// onlyLive refuses to guess which of several live runs an order is for.
func (in *invocation) onlyLive() error {
	var names []string
	for _, r := range in.project.runs() {
		if r.readLive().running() {
			names = append(names, r.name)
		}
	}
	if len(names) < 2 || in.settings.Given("run") {
		return nil
	}
	return stage.Stopf(stage.Usage, "%d runs are live: %s", len(names), text.List(names)).Hintf("say which with --run NAME")
}

// flag is what selects the run in a command that is shown to the user.
func (r run) flag() string {
	if r.name == defaultRun {
		return ""
	}
	return " --run " + text.Quote(r.name)
}

func notStarted() error {
	return stage.Stopf(stage.Usage, "no run has been started here").Hintf("start one with loopty -n 5")
}

func waitCommand() command {
	return viewCommand("wait", "", "wait for the run to end, and exit with its code", func(ctx context.Context, in *invocation, r run) error {
		process := r.readLive().Process
		if process.PID == 0 {
			return notStarted()
		}
		state, err := r.await(ctx, process, nil)
		if err != nil {
			return err
		}
		if state.Reason == "" {
			return stage.Stopf(stage.Internal, "the run was killed (pid %d)", process.PID).Hintf("the same command picks up its work")
		}
		in.runName = r.name
		return &stage.Stop{Reason: state.Reason, Code: state.Code, Message: "the run ended: " + cmp.Or(state.Message, string(state.Reason)), Hint: "see loopty logs" + r.flag()}
	})
}
