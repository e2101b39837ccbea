package check

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"loopty/internal/agent"
	"loopty/internal/check/secret"
	"loopty/internal/config"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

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
