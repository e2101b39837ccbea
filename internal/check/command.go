// Package check judges a tree. It runs the user's commands, scans a change for what must never land, and undoes what
// the checks themselves do to the checkout. The packages below it hold the checks that need more than that.
package check

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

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

// The sizes, in bytes, that keep a failure within what a prompt has room for.
const (
	shortOutput = 5 << 10
	roomToName  = 1 << 10
	roomAround  = 3 << 10
	roomForEnd  = 2 << 10
	longestLine = 300
)

// How many lines are kept on each side of one that reports a failure. go test -v explains a failure before naming it.
const (
	linesBefore = 6
	linesAfter  = 14
)

// signs is how lines of one kind are known. They are plain strings, since every line of a flood is tested.
type signs struct {
	// starts begin the line, after any indent.
	starts []string
	// holds stand anywhere in it.
	holds []string
}

var (
	failedTest = signs{
		starts: []string{"FAIL", "not ok ", "✖", "✗", "✕", "✘", "×", "● ", "panic: ", "E   ", "Failed ", "1) "},
		holds:  []string{"--- FAIL", " FAILED", "[FAIL", "FAILURE", "... FAIL", "... ERROR", " panicked at "},
	}
	// Tests that pass log errors too, so these count only where no test is named, as after a failed build.
	anyError = signs{holds: []string{"error:", "error[", "error TS", "Error:", "ERROR", "Traceback", "fatal:"}}
	goodNews = signs{starts: []string{"--- PASS", "=== RUN", "ok ", "PASS", "✓", "✔"}}
)

func (s signs) match(line []byte) bool {
	trimmed := bytes.TrimLeft(line, " \t")
	isStart := func(sign string) bool { return bytes.HasPrefix(trimmed, []byte(sign)) }
	isHeld := func(sign string) bool { return bytes.Contains(line, []byte(sign)) }

	return slices.ContainsFunc(s.starts, isStart) || slices.ContainsFunc(s.holds, isHeld)
}

// An Excerpt is written a command's output, and keeps the failures in it wherever they are.
// It only chooses what to show. Nothing passes or fails by it.
type Excerpt struct {
	lines text.Lines
	// tests gathers the failed tests, and errors anything else that looks wrong.
	tests  passages
	errors passages
	// recent holds the last few lines in a ring, whose oldest is at seen%linesBefore.
	recent [linesBefore][]byte
	seen   int
}

// passages gathers the lines of one kind.
type passages struct {
	// names has those lines alone.
	names strings.Builder
	// around has the first of them with their surroundings.
	around strings.Builder
	// until is the number of the first line that around no longer wants.
	until int
}

// NewExcerpt returns an empty Excerpt.
func NewExcerpt() *Excerpt {
	e := &Excerpt{}
	e.lines = text.Lines{Limit: longestLine, Each: e.read}

	return e
}

func (e *Excerpt) Write(p []byte) (int, error) { return e.lines.Write(p) }

func (e *Excerpt) read(line []byte) {
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = []byte(text.Clean(string(line)))
	}

	if goodNews.match(line) {
		return
	}

	e.gather(&e.tests, failedTest, line)
	e.gather(&e.errors, anyError, line)

	slot := &e.recent[e.seen%linesBefore]
	*slot = append((*slot)[:0], line...)
	e.seen++
}

func (e *Excerpt) gather(into *passages, kind signs, line []byte) {
	if into.names.Len() >= roomToName && into.around.Len() >= roomAround {
		return
	}

	if kind.match(line) {
		addLine(&into.names, line, roomToName)

		for n := max(e.seen-linesBefore, into.until); n < e.seen; n++ {
			addLine(&into.around, e.recent[n%linesBefore], roomAround)
		}

		into.until = e.seen + 1 + linesAfter
	}

	if e.seen < into.until {
		addLine(&into.around, line, roomAround)
	}
}

func addLine(to *strings.Builder, line []byte, room int) {
	if to.Len() < room {
		to.WriteString(strings.ToValidUTF8(string(line), "") + "\n")
	}
}

// failures returns the failed tests, or if there are none the errors.
func (e *Excerpt) failures() *passages {
	e.lines.Flush()

	if e.tests.names.Len() > 0 {
		return &e.tests
	}

	return &e.errors
}

// Shorten replaces a long output with its failures and its end, and says where the whole of it is.
func (e *Excerpt) Shorten(out stage.Output) stage.Output {
	if len(out.Text) <= shortOutput {
		return out
	}

	var b strings.Builder

	if out.Log != "" {
		b.WriteString("[The whole log is in " + out.Log + "]\n")
	}

	if found := e.failures(); found.names.Len() == 0 {
		b.WriteString(out.Text)
	} else {
		b.WriteString("[The lines that report a failure]\n" + found.names.String())
		b.WriteString("[The first of them, with the lines around them]\n" + found.around.String())
		b.WriteString("[The end of the output]\n" + text.Tail(out.Text, roomForEnd))
	}

	out.Text = b.String()

	return out
}

// WhatFailed sums a failed command's output up in a line: its first failures, or else its last words.
func WhatFailed(output string) string {
	const mostNames = 3

	excerpt := NewExcerpt()
	_, _ = excerpt.Write([]byte(output))

	var names []string

	for line := range strings.Lines(excerpt.failures().names.String()) {
		if name := text.Line(line, 80); len(names) < mostNames && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}

	if len(names) == 0 {
		return text.Line(text.LastLine(output), 160)
	}

	return strings.Join(names, "; ")
}
