package journal

import (
	"strings"
	"testing"

	"loopty/internal/stage"
)

func TestCommitBody(t *testing.T) {
	const heading = "## What was attempted\n"
	filler := strings.Repeat("word ", 13)

	for body, want := range map[string]string{
		heading + "Fixed the parser.\n## Decisions\nNone.":   "Fixed the parser.",
		heading + "- Read it\n- Fixed it\n```\n## code\n```": "Read it. Fixed it.",
		heading + filler + "wrapping here.":                  strings.TrimSpace(filler) + "\nwrapping here.",
		heading + filler + "Loopty-Iteration: 1":             filler + "Loopty-Iteration:\n1.",
		heading + "Short. Then " + strings.Repeat(filler, 6): "Short.",
		"Fix it\n\nThe cache was stale.\nLOOPTY: DONE":       "The cache was stale.",
		"**Fix it**\nLOOPTY: DONE":                           "",
	} {
		e := stage.Entry{Format: Format, Status: stage.Completed, Exit: new(0), Subject: "Fix it", Body: body}
		if got := CommitBody(e); got != want {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
	}
}

func TestAJournalWrittenFromTheFactsIsNoProse(t *testing.T) {
	e := stage.Entry{Format: Format, Status: stage.Completed, Exit: new(0)}
	e.Body = FactualBody(e, "Some last words.")

	if got := Prose(e, 100); got != "" {
		t.Errorf("got %q", got)
	}
}
