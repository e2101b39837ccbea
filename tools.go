package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"loopty/internal/config"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Shell runs one of the user's commands as a check.
func (l *loop) Shell(ctx context.Context, c stage.Command) (stage.Output, error) {
	l.touched = l.touched || c.Dir == "" || c.Dir == l.dir || c.Dir == l.work.Root
	c.Dir = cmp.Or(c.Dir, l.dir)
	timeout := l.settings.CheckTimeout
	env := append(l.environment(time.Now().Add(timeout)), "LOOPTY_BASE="+l.work.baseRev(), "LOOPTY_GOAL_FILE="+l.goalFile)
	if p := l.state.Pending; p != nil {
		log, err := l.logs.open(p.File, "check", "")
		if err != nil {
			return stage.Output{}, err
		}
		defer log.close()
		_, _ = fmt.Fprintf(log, "$ %s\n", c.Line)
		c.Stream = io.MultiWriter(log, cmp.Or(c.Stream, io.Discard))
	}
	l.ui.Activity(c.Line)
	return runCheck(ctx, c, env, timeout)
}

// runCheck runs a command and ends whatever it leaves running.
func runCheck(ctx context.Context, c stage.Command, env []string, timeout time.Duration) (stage.Output, error) {
	both, stdout := &text.Buffer{Limit: 64 << 10}, &text.Buffer{Limit: 64 << 10}
	all := &lockedWriter{w: io.MultiWriter(both, cmp.Or(c.Stream, io.Discard))}
	began := time.Now()
	result, err := proc.Run(ctx, proc.Cmd{Args: proc.Shell(c.Line), Dir: c.Dir, Env: env, Stdin: c.Stdin,
		Stdout: io.MultiWriter(stdout, all), Stderr: all, Budget: timeout, Sweep: true})
	out := stage.Output{Exit: result.Exit, TimedOut: result.TimedOut, Text: both.String(), Stdout: stdout.String(), Took: time.Since(began)}
	if err == nil && stage.CannotRun(out.Exit) {
		err = cannotRun(c.Line, text.LastLine(out.Text))
	}
	return out, cmp.Or(context.Cause(ctx), err)
}

// findChecks refuses a check whose program is missing, as under cron, before an agent is paid. --setup may install it.
func findChecks(s *config.Loop) error {
	for _, line := range slices.Concat(s.Verify, s.Review) {
		if s.Setup == "" && proc.OffPath(line) {
			return cannotRun(line, proc.Program(line)+": not found")
		}
	}
	return nil
}

func cannotRun(line, why string) error {
	return stage.Stopf(stage.Usage, "the check `%s` could not run: %s", text.Line(line, 100), text.Line(why, 300)).
		Hintf("mend the command, or put its program on PATH (%s)", os.Getenv("PATH"))
}

// A lockedWriter takes a command's two streams.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

// Ask calls an agent that may not change the run's tree.
func (l *loop) Ask(ctx context.Context, c stage.Call) (answer string, err error) {
	if stop := capReached(tally{spent: l.tally.spent, unpriced: l.tally.unpriced}, l.settings, 0); stop != nil {
		stop.Code = cmp.Or(stop.Code, stage.ExitShort)
		return "", stop
	}
	if l.state.Pending == nil && l.reviewing == nil {
		_, err = l.review(ctx, "", func() (_ []stage.Verdict, err error) {
			answer, err = l.Ask(ctx, c)
			return nil, cmp.Or(l.undoSideEffects("a reviewer", l.work.head, false), err)
		})
		return answer, err
	}
	if l.state.Pending == nil {
		l.begin(*l.reviewing, stage.Review)
	}
	l.touched = true
	reply, err := l.call(ctx, c, l.settings.Interval)
	if e := &l.state.Pending.Entry; e.Role == stage.Review {
		e.Exit = &reply.Exit
	}
	if reply.Failure != nil && err == nil {
		l.Warn("the %s agent failed with exit %d: %s", c.Role, reply.Exit, text.Tail(reply.Failure.Message, 300))
		return "", nil
	}
	return reply.Text, err
}

// Checkout makes a fresh clone outside the project, where no ignored file and no parent folder can help.
func (l *loop) Checkout(ctx context.Context, tree string) (string, func(), error) {
	commit := l.work.Resolve(tree + "^{commit}")
	if commit == "" && tree == l.work.headTree {
		commit = l.work.head
	}
	dir, err := os.MkdirTemp("", l.scratchPrefix())
	if err == nil && commit == "" {
		commit, err = l.work.Snapshot(tree, "Work under review", l.work.head)
	}
	remove := func() { _ = os.RemoveAll(dir) }
	if err == nil {
		err = l.work.Clone(dir, commit)
	}
	if err == nil {
		err = l.setUp(ctx, filepath.Join(dir, l.project.relative(l.project.dir)))
	}
	if err != nil {
		remove()
		return "", nil, err
	}
	return dir, remove, nil
}

// scratchPrefix starts the names of the run's temporary folders, so that those of a killed run can be found.
func (l *loop) scratchPrefix() string { return "loopty-" + text.Hash(l.run.state) + "-" }

// SetSetup supplies --setup where the user gave none.
func (l *loop) SetSetup(line string) { l.settings.Setup = cmp.Or(l.settings.Setup, line) }

// setUp runs --setup in a new checkout. What it starts, such as a database, is left running.
func (l *loop) setUp(ctx context.Context, dir string) error {
	line := l.settings.Setup
	if line == "" {
		return nil
	}
	l.step("setup", text.Line(line, 100))
	out := &text.Buffer{Limit: 4 << 10}
	result, err := proc.Run(ctx, proc.Cmd{Args: proc.Shell(line), Dir: dir, Env: l.hide, Stdout: out, Stderr: out, Budget: l.settings.CheckTimeout})
	if err == nil && result.Exit != 0 {
		err = fmt.Errorf("%w with exit %d: %s\n%s", stage.ErrSetup, result.Exit, line, strings.TrimSpace(out.String()))
	}
	return cmp.Or(context.Cause(ctx), err)
}

// Scratch names a private file outside the tree.
func (l *loop) Scratch(name string) string { return l.run.private("scratch", name) }
