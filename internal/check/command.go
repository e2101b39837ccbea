// Package check holds the checks that call no model.
package check

import (
	"context"
	"fmt"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Verify passes when the command exits 0.
func Verify(tools stage.Commander, line string) stage.Check { return command("verify", tools, line) }

// Until passes when the command, which tests for the goal, exits 0.
func Until(tools stage.Commander, line string) stage.Check { return command("until", tools, line) }

func command(name string, tools stage.Commander, line string) stage.Check {
	judge := func(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
		out, err := tools.Shell(ctx, stage.Command{Line: line})

		return Exited(line, out), err
	}

	return stage.Check{Name: name, Judge: judge}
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
