package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"loopty/internal/proc"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
)

// A child is the same command, running in the background. Its events come through a pipe.
type child struct {
	pid    int
	events <-chan progress.Event
	exited <-chan int
	// stderr is a file, which the child can go on writing to when this process has gone.
	stderr *os.File
}

// Detach runs the same command in the background. It returns once that has started, or with its refusal.
// The goal goes along on stdin, since -g - has used up the real one.
func (in *Invocation) Detach(ctx context.Context, goal string) error {
	c, err := startChild(in.line.sorted("--detach=false", "--format=json"), goal)
	if err != nil {
		return fmt.Errorf("starting the run in the background: %w", err)
	}
	in.Events.Notify = "" // The child gives the notices.
	defer in.Events.Mute()

	last, underWay := c.awaitStart(ctx)
	if ctx.Err() != nil {
		_ = syscall.Kill(c.pid, syscall.SIGTERM) // Whoever gives up on a slow start wants no run.
		return context.Cause(ctx)
	}
	if last.Run != "" {
		in.Events.Begin(last.Run)
	}

	// What the child has said is passed on. If it did not start, that is all that it says before it exits.
	code := stage.ExitOK
	if !underWay {
		code = <-c.exited
	}
	_, _ = io.Copy(os.Stderr, io.NewSectionReader(c.stderr, 0, 1<<20))

	if !underWay {
		if last.Kind != progress.Ended {
			last = progress.Event{Reason: stage.Internal, Message: "the run ended without saying why"}
		}
		in.Events.End(&stage.Stop{Reason: last.Reason, Code: code, Message: last.Message})
		return &stage.Stop{Code: code}
	}

	if in.WantsJSON() {
		in.Events.Emit(progress.Event{Kind: progress.Started, PID: c.pid})
		return nil
	}
	return in.Tell(last.Run, "Started run %s in the background (pid %d). "+
		"Follow it with loopty logs -f%s; loopty stop%[3]s ends it.", last.Run, c.pid, in.Project.Run(last.Run).Flag())
}

func startChild(args []string, goal string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	stdin, err := unnamedFile(goal)
	if err != nil {
		return nil, err
	}
	stderr, err := unnamedFile("")
	if err != nil {
		return nil, err
	}

	pipe, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = stdout.Close() }() // With the child as its only writer, the pipe ends when the child does.

	pid, exited, err := proc.Detach(proc.Cmd{Args: append([]string{self}, args...)}, stdin, stdout, stderr)
	if err != nil {
		return nil, err
	}
	events := make(chan progress.Event)
	go func() {
		defer close(events)
		for decoder := json.NewDecoder(pipe); ; {
			var e progress.Event
			if decoder.Decode(&e) != nil {
				return
			}
			events <- e
		}
	}()
	return &child{pid: pid, events: events, exited: exited, stderr: stderr}, nil
}

// startingPhases are those in which a start can still be refused.
var startingPhases = []string{progress.StartPhase, "baseline", "until"}

// awaitStart returns the child's latest event once the run is under way, has ended, or is slow to start.
func (c *child) awaitStart(ctx context.Context) (last progress.Event, underWay bool) {
	var slow <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return last, false
		case <-slow:
			return last, true
		case e, open := <-c.events:
			if !open {
				return last, false
			}
			last = e
		}

		hasStarted := slow != nil
		switch last.Kind {
		case progress.Started:
			slow = time.After(10 * time.Second)
		case progress.Phased:
			if !slices.Contains(startingPhases, last.Phase) {
				return last, true
			}
		case progress.Ended:
			return last, hasStarted && *last.ExitCode == stage.ExitOK
		}
	}
}

// unnamedFile returns a temporary file that goes when its last user closes it.
func unnamedFile(content string) (*os.File, error) {
	f, err := os.CreateTemp("", "loopty-")
	if err != nil {
		return nil, err
	}
	if _, err := f.WriteAt([]byte(content), 0); err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}
