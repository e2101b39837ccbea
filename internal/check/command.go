// Package check holds the checks that call no model.
package check

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Verify passes when the command exits 0.
func Verify(tools stage.Tools, line string) stage.Check { return command("verify", tools, line) }

// Until passes when the command, which tests for the goal, exits 0.
func Until(tools stage.Tools, line string) stage.Check { return command("until", tools, line) }

func command(name string, tools stage.Tools, line string) stage.Check {
	return stage.Check{Name: name, Judge: func(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
		out, err := tools.Shell(ctx, stage.Command{Line: line})
		return Exited(line, out), err
	}}
}

// Exited is the verdict of a command's exit status.
func Exited(line string, out stage.Output) stage.Verdict {
	name, took := text.Line(line, 100), text.Duration(out.Took)
	switch {
	case out.TimedOut:
		return stage.Verdict{Result: stage.Fail, Summary: fmt.Sprintf("%s timed out after %s", name, took), Output: out.Text}
	case out.Exit != 0:
		return stage.Verdict{Result: stage.Fail, Summary: fmt.Sprintf("%s failed with exit %d (%s)", name, out.Exit, took), Output: out.Text}
	}
	return stage.Verdict{Result: stage.Pass, Summary: fmt.Sprintf("%s passed (%s)", name, took)}
}

// Review gives the diff to a command, which accepts it by exiting 0. What it prints is its findings.
func Review(tools stage.Tools, repo *git.Repo, line string) stage.Check {
	return stage.Check{Name: "review", Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		diff, w := io.Pipe()
		written := make(chan error, 1)
		go func() {
			written <- repo.Patch(w, c.Base, c.Tree)
			_ = w.Close()
		}()
		out, err := tools.Shell(ctx, stage.Command{Line: line, Stdin: diff})
		_ = diff.Close()
		if failed := <-written; err == nil {
			err = failed
		}
		v := Exited(line, out)
		v.Output = out.Text
		done, question := Signal(out.Stdout)
		if v.Done = done && v.Result == stage.Pass; question != "" {
			v.Result, v.Summary = stage.Ask, question
		}
		return v, err
	}}
}

// emphasis is the Markdown that a model puts around the marker, or around the whole line.
// A done line in backticks may be a quotation, and is no claim.
var emphasis = regexp.MustCompile("^(?:\\*\\*(LOOPTY: .*?)\\*\\*|`(LOOPTY: BLOCKED.*?)`)")

// Signal reads the last line of a reply, the only place where the done and blocked lines count.
func Signal(reply string) (done bool, question string) {
	last := strings.TrimSpace(emphasis.ReplaceAllString(text.LastLine(reply), "$1$2"))
	rest, blocked := strings.CutPrefix(last, "LOOPTY: BLOCKED")
	if !blocked || (rest != "" && !strings.ContainsRune(" :\t", rune(rest[0]))) {
		return last == "LOOPTY: DONE", ""
	}
	if question = strings.TrimLeft(rest, " :\t"); question == "" {
		question = "(no question was given)"
	}
	return false, question
}
