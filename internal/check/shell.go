package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"loopty/internal/agent"
	"loopty/internal/check/secret"
	"loopty/internal/config"
	"loopty/internal/config/infer"
	"loopty/internal/proc"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// A Shell runs the user's commands for one run: its checks, and --setup.
type Shell struct {
	Settings *config.Loop
	Env      agent.Env
	Work     *workspace.Workspace
	Progress *progress.Reporter
	Logs     *agent.Transcripts
	Sandbox  *agent.Sandbox
	// Subproject is the subfolder whose set-up is inferred, if that is not the project's own.
	Subproject string
}

// Check runs one of the user's commands as a check.
func (s *Shell) Check(ctx context.Context, c stage.Command) (stage.Output, error) {
	c.Dir = cmp.Or(c.Dir, s.Work.Dir())
	if c.Dir == s.Work.Dir() || c.Dir == s.Work.Repo().Root {
		if err := s.Work.RefuseEdits(); err != nil {
			return stage.Output{}, err
		}
		s.Work.Touch()
	}

	// A check between two iterations belongs to no journal, so its log has a name that none has.
	owner := time.Now().Format(run.TimeLayout) + "_between.md"
	if pending := s.Work.Live.Pending; pending != nil {
		owner = pending.File
	}
	log, err := s.Logs.Open(owner, agent.CheckRole, "")
	if err != nil {
		return stage.Output{}, err
	}
	defer log.Close()

	redirected, err := s.Env.Checkouts.Env(c.Dir)
	if err != nil {
		return stage.Output{}, err
	}

	s.Progress.UI.Activity(c.Line)
	timeout := s.Settings.CheckTimeout
	env := s.Env.ForCheck(s.Work.BaseRev(), s.Work.Live.Iteration, time.Now().Add(timeout))

	// The name tells a commit that the check makes from one that a person makes meanwhile.
	committer, err := s.Work.Repo().CommitterEnv(workspace.AgentCommitter)
	if err != nil {
		return stage.Output{}, err
	}

	run := func(again bool) (stage.Output, error) {
		_, _ = fmt.Fprintf(log, "$ %s\n", c.Line)
		logged := c
		logged.Stream = log
		if c.Stream != nil && !again {
			logged.Stream = io.MultiWriter(log, c.Stream)
		}
		return runCheck(ctx, logged, slices.Concat(committer, env, redirected), timeout)
	}

	isUntouched := c.Baseline || !s.Work.Carrying()
	out, err := s.Sandbox.Try(ctx, s.Work, agent.Trial{
		Line:        c.Line,
		IsUntouched: isUntouched && c.Stdin == nil, // Input can be read only once.
		ShouldPass:  c.Baseline,
		Run:         run,
	})
	out.Log = log.Path()
	return out, err
}

// SetUp prepares a new checkout: with --setup, or else as its lock files suggest.
func (s *Shell) SetUp(ctx context.Context, dir string) error {
	line := cmp.Or(s.Settings.Setup, infer.Infer(dir, s.Subproject).Setup)
	err := s.runSetup(ctx, line, dir)

	// Nobody asked for that command, and the checks may not need it.
	if s.Settings.Setup == "" && errors.Is(err, stage.ErrSetup) {
		s.Progress.Warn("%v\nloopty inferred that command from the project's files; --setup CMD replaces it", err)
		err = nil
	}
	if err != nil {
		return err
	}
	return s.Env.Checkouts.Check(dir)
}

// runSetup leaves running what the command starts, such as a database.
func (s *Shell) runSetup(ctx context.Context, line, dir string) error {
	if line == "" {
		return nil
	}
	s.Progress.Log("setup", text.Line(line, 100))

	run := func(bool) (stage.Output, error) {
		printed := &text.Buffer{Limit: 4 << 10}
		result, err := proc.Run(ctx, proc.Cmd{
			Args:   proc.Shell(line),
			Dir:    dir,
			Env:    s.Env.ForSetup(),
			Stdout: printed,
			Stderr: printed,
			Budget: s.Settings.CheckTimeout,

			Untrusted: true,
		})
		if err != nil {
			return stage.Output{}, fmt.Errorf("starting --setup: %w", err)
		}
		return stage.Output{Exit: result.Exit, TimedOut: result.TimedOut, Text: printed.String()}, nil
	}
	out, err := s.Sandbox.Try(ctx, s.Work, agent.Trial{Line: line, IsUntouched: true, ShouldPass: true, Run: run})

	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	case out.Exit != 0:
		return fmt.Errorf("%w with exit %d: %s\n%s", stage.ErrSetup, out.Exit, line, strings.TrimSpace(out.Text))
	}
	return nil
}

// Clone makes an empty folder a fresh clone of a tree, prepared by --setup.
func (s *Shell) Clone(ctx context.Context, root, tree string) error {
	if err := s.Work.CloneAt(root, tree); err != nil {
		return err
	}
	return s.SetUp(ctx, s.Work.Project.DirIn(root))
}

// runCheck runs a command and ends whatever it leaves running.
func runCheck(ctx context.Context, c stage.Command, env []string, timeout time.Duration) (stage.Output, error) {
	both := &text.Buffer{Limit: 64 << 10}
	stdout := &text.Buffer{Limit: 64 << 10}
	all := &lockedWriter{to: io.MultiWriter(both, cmp.Or(c.Stream, io.Discard))}

	began := time.Now()
	result, err := secret.Run(ctx, proc.Cmd{
		Args:   proc.Shell(c.Line),
		Dir:    c.Dir,
		Env:    slices.Concat(env, c.Env),
		Stdin:  c.Stdin,
		Stdout: io.MultiWriter(stdout, all),
		Stderr: all,
		Budget: timeout,
		Sweep:  true,

		Untrusted: true,
	})
	out := stage.Output{
		Exit:     result.Exit,
		TimedOut: result.TimedOut,
		Text:     both.String(),
		Stdout:   stdout.String(),
		Took:     time.Since(began),
	}

	switch {
	case ctx.Err() != nil:
		return out, context.Cause(ctx)
	case err != nil:
		return out, err
	case stage.CannotRun(out.Exit):
		return out, cannotRun(c.Line, text.LastLine(out.Text))
	}
	return out, nil
}

// A lockedWriter takes a command's two streams.
type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}

// FindChecks refuses a check whose program is missing, as under cron, before an agent is paid.
func FindChecks(s *config.Loop) error {
	if s.Setup != "" {
		return nil // It may install the program.
	}

	for _, line := range slices.Concat(s.Verify, s.Review) {
		if err := FindProgram(line); err != nil {
			return err
		}
	}
	return nil
}

// FindProgram refuses a check that starts with a program which is not on PATH.
func FindProgram(line string) error {
	if proc.OffPath(line) {
		return cannotRun(line, proc.Program(line)+": not found")
	}
	return nil
}

func cannotRun(line, why string) error {
	return stage.Stopf(stage.Usage, "the check `%s` could not run: %s", text.Line(line, 100), text.Line(why, 300)).
		Hintf("fix the command, or put its program on PATH (%s)", os.Getenv("PATH"))
}

// A Standalone runs checks that belong to no run, for `loopty check` and `loopty doctor`.
type Standalone struct {
	Dir string
	Env agent.Env
	// Base is what the change is measured from.
	Base    string
	Timeout time.Duration
}

// Shell runs one of the user's commands as a check.
func (s Standalone) Shell(ctx context.Context, c stage.Command) (stage.Output, error) {
	s.Dir = cmp.Or(c.Dir, s.Dir)
	c.Dir = s.Dir
	s.Env.Mark = s.mark(c.Line) + "=1"
	return runCheck(ctx, c, s.Env.ForCheck(s.Base, 0, time.Now().Add(s.Timeout)), s.Timeout)
}

// StartedUs reports whether this process descends from that check, as when `make ci` reaches `loopty check`.
func (s Standalone) StartedUs(line string) bool { return os.Getenv(s.mark(line)) != "" }

func (s Standalone) mark(line string) string { return "LOOPTY_CHECK_" + text.Hash(s.Dir+"\n"+line) }
