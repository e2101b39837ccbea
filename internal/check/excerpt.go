package check

import (
	"bytes"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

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
