package journal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"loopty/internal/stage"
)

// factsOf reads one journal for each text, which stands under its heading for facts.
func factsOf(sections ...string) *Knowledge {
	facts := new(Knowledge)
	for i, section := range sections {
		facts.Add(stage.Entry{Iteration: i + 1, Body: "## Worth remembering\n" + section + "\n\n## Next\n- no fact"})
	}
	return facts
}

func TestFactsAreStatedCorrectedAndRetired(t *testing.T) {
	const first = "- The port is 80\n- Tests need\n  the database"
	const port, tests = "- F1.1: The port is 80\n", "- F1.2: Tests need the database\n"

	for later, want := range map[string]string{
		"None recorded.":                    port + tests,
		"- the port is 80":                  port + tests,
		"CI is slow\n\nLOOPTY: DONE":        port + tests + "- F2.1: CI is slow\n",
		"- Correct F1.1: The port is 8080":  tests + "- F1.1: The port is 8080\n",
		"- **F1.1:** The port is 8080":      tests + "- F1.1: The port is 8080\n",
		"- F1.1: The port…":                 port + tests,
		"- Retire F1.2: F1.1 covers it":     port,
		"- retire f1.1, F1.2":               "",
		"- Remove the cache before a build": port + tests + "- F2.1: Remove the cache before a build\n",
	} {
		if got := factsOf(first, later).List(1000); got != want {
			t.Errorf("after %q:\n%s", later, got)
		}
	}
}

func TestFactsAreShortenedBeforeAnyIsLeftOut(t *testing.T) {
	var sections []string
	for i := range 200 {
		sections = append(sections, fmt.Sprintf("- Fact %d %s", i+1, strings.Repeat("word ", 100)))
	}

	some := factsOf(sections[:40]...).List(6000)
	if len(some) > 6000 || !strings.Contains(some, "Fact 1 ") || !strings.Contains(some, "Fact 40 ") {
		t.Errorf("40 facts took %d bytes:\n%s", len(some), some)
	}

	many := factsOf(sections...).List(6000)
	if len(many) > 6000 || !strings.Contains(many, "older facts left out") || !strings.Contains(many, "Fact 200 ") {
		t.Errorf("200 facts took %d bytes:\n%s", len(many), many)
	}
}

func TestARepeatedNoteStandsOnce(t *testing.T) {
	var notes []Note
	for i, body := range []string{
		"## For the user\n- Look at a\n- Look at b",
		"## For the user\nNothing.",
		"```\n## For the user\n- quoted\n```",
		"### For the User:\n1. Look at a",
	} {
		notes = WithNotes(notes, stage.Entry{Iteration: i + 1, Body: body})
	}

	if want := []Note{{1, "Look at b"}, {4, "Look at a"}}; !slices.Equal(notes, want) {
		t.Errorf("got %v", notes)
	}
}

func TestIsNothing(t *testing.T) {
	for section, want := range map[string]bool{
		"":                                  true,
		"_None recorded._":                  true,
		"- N/A":                             true,
		"No dead ends in this iteration.":   true,
		"None of the tests need a database": false,
		"No retries: they hide the bug":     false,
		"缓存不起作用":                            false,
	} {
		if got := IsNothing(section); got != want {
			t.Errorf("%q: got %v", section, got)
		}
	}
}
