// Package check holds the checks that call no model.
package check

import (
	"context"
	"errors"
	"fmt"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// The names of the checks that run one of the user's commands.
const (
	VerifyName = "verify"
	UntilName  = "until"
)

// Verify passes when the command exits 0.
func Verify(tools stage.Commander, line string) stage.Check {
	return Shell(VerifyName, tools, line).Check()
}

// Until passes when the command, which tests for the goal, exits 0.
func Until(tools stage.Commander, line string) stage.Check {
	return Shell(UntilName, tools, line).Check()
}

// A Command is a check that sees only files, and so can judge any checkout.
type Command struct {
	// Name is the check's name.
	Name string
	// Line is what the user typed.
	Line string
	// Run judges the files in a folder. "" is the run's own.
	Run func(ctx context.Context, dir string) (stage.Verdict, error)
}

// Shell returns a command that is judged by its exit status.
func Shell(name string, tools stage.Commander, line string) Command {
	run := func(ctx context.Context, dir string) (stage.Verdict, error) {
		excerpt := NewExcerpt()
		out, err := tools.Shell(ctx, stage.Command{Line: line, Dir: dir, Stream: excerpt})

		return Ended(ctx, line, excerpt.Shorten(out), err)
	}

	return Command{Name: name, Line: line, Run: run}
}

// Check judges the run's own folder. A program that cannot be started there is an error, which ends the run.
func (c Command) Check() stage.Check {
	judge := func(ctx context.Context, _ stage.Change) (stage.Verdict, error) { return c.Run(ctx, "") }

	return stage.Check{Name: c.Name, Judge: judge}
}

// Try is Run for a tree that may lack the command's program, as one does before an agent has written it.
// That is a failure like any other.
func (c Command) Try(ctx context.Context, dir string) (stage.Verdict, error) {
	verdict, err := c.Run(ctx, dir)
	if _, missing := errors.AsType[notStarted](err); missing {
		return verdict, nil
	}

	return verdict, err
}

// Retried runs a command that fails again, up to so many times. A later pass comes with a warning.
func (c Command) Retried(retries int) Command {
	run := func(ctx context.Context, dir string) (stage.Verdict, error) {
		verdict, err := c.Run(ctx, dir)
		first := verdict

		failures := 0
		for err == nil && verdict.Result == stage.Fail && failures < retries {
			failures++
			verdict, err = c.Run(ctx, dir)
		}

		if failures > 0 && verdict.Result == stage.Pass {
			evidence := fmt.Sprintf("flaky: %s failed %s and then passed on the same files",
				text.Line(c.Line, 100), text.Count(failures, "time"))
			if what := WhatFailed(first.Output); what != "" {
				evidence += "; it first said: " + what
			}

			verdict.Findings = append(verdict.Findings, stage.Finding{Severity: stage.Minor, Evidence: evidence})
		}

		return verdict, err
	}

	return Command{Name: c.Name, Line: c.Line, Run: run}
}

// notStarted marks the error of a command whose program is missing or not executable.
type notStarted struct{ cause error }

func (e notStarted) Error() string { return e.cause.Error() }
func (e notStarted) Unwrap() error { return e.cause }

// Ended turns what Tools.Shell returned into what Command.Run returns.
func Ended(ctx context.Context, line string, out stage.Output, err error) (stage.Verdict, error) {
	if err != nil && ctx.Err() == nil && stage.CannotRun(out.Exit) {
		err = notStarted{cause: err}
	}

	return Exited(line, out), err
}

// Exited is the verdict of a command's exit status.
func Exited(line string, out stage.Output) stage.Verdict {
	name := text.Line(line, 100)
	took := text.Duration(out.Took)

	if !out.TimedOut && out.Exit == 0 {
		return stage.Verdict{Result: stage.Pass, Summary: fmt.Sprintf("%s passed (%s)", name, took)}
	}

	summary := fmt.Sprintf("%s failed with exit %d (%s)", name, out.Exit, took)
	if out.TimedOut {
		summary = fmt.Sprintf("%s timed out after %s", name, took)
	}

	return stage.Verdict{Result: stage.Fail, Summary: summary, Output: out.Text}
}
