package call

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"loopty/internal/config"
	"loopty/internal/proc"
	"loopty/internal/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/transcript"
	"loopty/internal/workspace"
)

// A Shell runs the user's commands for one run: its checks, and --setup.
type Shell struct {
	Settings *config.Loop
	Env      Env
	Work     *workspace.Workspace
	Progress *progress.Reporter
	Logs     *transcript.Store
}

// Check runs one of the user's commands as a check.
func (s *Shell) Check(ctx context.Context, c stage.Command) (stage.Output, error) {
	c.Dir = cmp.Or(c.Dir, s.Work.Dir())
	if c.Dir == s.Work.Dir() || c.Dir == s.Work.Repo().Root {
		s.Work.Touch()
	}

	if pending := s.Progress.State.Pending; pending != nil {
		log, err := s.Logs.Open(pending.File, transcript.CheckRole, "")
		if err != nil {
			return stage.Output{}, err
		}
		defer log.Close()

		_, _ = fmt.Fprintf(log, "$ %s\n", c.Line)
		c.Stream = io.MultiWriter(log, cmp.Or(c.Stream, io.Discard))
	}

	s.Progress.UI.Activity(c.Line)
	timeout := s.Settings.CheckTimeout
	env := s.Env.forCheck(s.Work.BaseRev(), s.Progress.State.Iteration, time.Now().Add(timeout))
	return runCheck(ctx, c, env, timeout)
}

// SetUp runs --setup in a new checkout. What it starts, such as a database, is left running.
func (s *Shell) SetUp(ctx context.Context, dir string) error {
	line := s.Settings.Setup
	if line == "" {
		return nil
	}
	s.Progress.Log("setup", text.Line(line, 100))

	out := &text.Buffer{Limit: 4 << 10}
	result, err := proc.Run(ctx, proc.Cmd{
		Args:   proc.Shell(line),
		Dir:    dir,
		Env:    s.Env.forSetup(),
		Stdout: out,
		Stderr: out,
		Budget: s.Settings.CheckTimeout,
	})

	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("starting --setup: %w", err)
	case result.Exit != 0:
		return fmt.Errorf("%w with exit %d: %s\n%s", stage.ErrSetup, result.Exit, line, strings.TrimSpace(out.String()))
	}
	return nil
}

// Checkout makes a fresh clone, prepared by --setup. It is outside the project,
// where no ignored file and no parent folder can help.
func (s *Shell) Checkout(ctx context.Context, tree string) (dir string, remove func(), err error) {
	clone, err := os.MkdirTemp("", s.Work.Run.TempPrefix())
	if err != nil {
		return "", nil, fmt.Errorf("making a folder for a clean checkout: %w", err)
	}
	remove = func() { _ = os.RemoveAll(clone) }

	if err := workspace.CloneAt(s.Work, clone, tree); err != nil {
		remove()
		return "", nil, err
	}
	if err := s.SetUp(ctx, s.Work.Project.DirIn(clone)); err != nil {
		remove()
		return "", nil, err
	}
	return clone, remove, nil
}
