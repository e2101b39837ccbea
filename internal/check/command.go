// Package check judges a tree. It runs the user's commands, scans a change for what must never land, and undoes what
// the checks themselves do to the checkout. The packages below it hold the checks that need more than that.
package check

import (
	"context"
	"fmt"
	"io"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// The names of the checks that run one of the user's commands.
const (
	VerifyName = "verify"
	UntilName  = "until"
)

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

// Review gives the diff to a command, which accepts it by exiting 0. What it prints is its findings.
func Review(tools stage.Tools, repo *git.Repo, line string) stage.Check {
	judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		// A diff may be too large to hold, so it is streamed.
		diff, writer := io.Pipe()
		written := make(chan error, 1)
		go func() {
			written <- repo.Patch(writer, change.Base, change.Tree)
			_ = writer.Close()
		}()

		out, err := tools.Shell(ctx, stage.Command{Line: line, Stdin: diff})

		// A command need not read all of its input. Closing the pipe lets git finish.
		_ = diff.Close()
		if diffErr := <-written; err == nil && diffErr != nil {
			err = fmt.Errorf("writing the diff for the reviewer: %w", diffErr)
		}
		if err != nil {
			return stage.Verdict{}, err
		}

		verdict := Exited(line, out)
		verdict.Output = out.Text

		done, question := stage.Signal(out.Stdout)
		verdict.Done = done && verdict.Result == stage.Pass

		if question != "" {
			verdict.Result = stage.Ask
			verdict.Summary = question
		}

		return verdict, nil
	}

	return stage.Check{Name: "review", Judge: judge}
}
