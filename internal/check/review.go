package check

import (
	"context"
	"fmt"
	"io"

	"loopty/internal/git"
	"loopty/internal/stage"
)

// Review gives the diff to a command, which accepts it by exiting 0. What it prints is its findings.
func Review(tools stage.Tools, repo *git.Repo, line string) stage.Check {
	judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		out, err := runOnDiff(ctx, tools, repo, line, change)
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

// runOnDiff streams the diff to the command, since a diff may be too large to hold.
func runOnDiff(
	ctx context.Context, tools stage.Tools, repo *git.Repo, line string, change stage.Change,
) (stage.Output, error) {
	diff, writer := io.Pipe()
	written := make(chan error, 1)

	go func() {
		written <- repo.Patch(writer, change.Base, change.Tree)
		_ = writer.Close()
	}()

	out, err := tools.Shell(ctx, stage.Command{Line: line, Stdin: diff})

	// A command need not read all of its input. Closing the pipe lets git finish.
	_ = diff.Close()
	diffErr := <-written

	if err != nil {
		return out, err
	}

	if diffErr != nil {
		return out, fmt.Errorf("writing the diff for the reviewer: %w", diffErr)
	}

	return out, nil
}
