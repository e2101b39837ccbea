// Package check holds the checks that call no model.
package check

import (
	"context"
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
	return Command(VerifyName, tools, line, 0)
}

// Command is the check that runs a shell line in the run's own folder, and goes by its exit status.
// A program that cannot be started there is an error, which ends the run.
func Command(name string, tools stage.Commander, line string, retries int) stage.Check {
	judge := func(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
		return Retry(line, retries, func() (stage.Verdict, error) {
			excerpt := NewExcerpt()
			out, err := tools.Shell(ctx, stage.Command{Line: line, Stream: excerpt})
			return Exited(line, excerpt.Shorten(out)), err
		})
	}
	return stage.Check{Name: name, Command: line, Judge: judge}
}

// Retry runs a command, and if it fails, again up to so many times. A later pass comes with a warning.
func Retry(line string, retries int, run func() (stage.Verdict, error)) (stage.Verdict, error) {
	verdict, err := run()
	first := verdict

	failures := 0
	for err == nil && verdict.Result == stage.Fail && failures < retries {
		failures++
		verdict, err = run()
	}

	if failures > 0 && verdict.Result == stage.Pass {
		evidence := fmt.Sprintf("flaky: %s failed %s and then passed on the same files",
			text.Line(line, 100), text.Count(failures, "time"))
		if what := WhatFailed(first.Output); what != "" {
			evidence += "; it first said: " + what
		}
		verdict.Findings = append(verdict.Findings, stage.Finding{Severity: stage.Minor, Evidence: evidence})
	}
	return verdict, err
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
