package prompt

import (
	"fmt"
	"strings"
	"testing"

	"loopty/internal/journal"
	"loopty/internal/stage"
)

func TestWrapupReadsTheClosingMessageAndStaysSmall(t *testing.T) {
	memory := NewMemory(journal.Goal{})
	for i := range 100 {
		memory.Add(stage.Entry{Iteration: i + 1, Body: fmt.Sprint("## Worth remembering\n- ", i, strings.Repeat(" so", 50))})
	}

	for _, size := range []int{100, 3000, closingRoom} {
		closing := "TOP" + strings.Repeat("x", size-6) + "END"
		words, err := Templates{dir: t.TempDir()}.Wrapup(Account{
			Goal:       strings.Repeat("goal ", 5000),
			Entry:      stage.Entry{Warnings: []string{"restored plan.md"}},
			Transcript: strings.Repeat("step\n", 5000) + closing,
			Closing:    closing,
			Memory:     memory,
			Safe:       strings.TrimSpace,
		})
		if err != nil {
			t.Fatal(err)
		}

		hasItAll := strings.Count(words, closing) == 1 && strings.Contains(words, "F100.1")
		if len(words) > 7700 || !hasItAll || !strings.Contains(words, "restored plan.md") {
			t.Errorf("a closing message of %d bytes gives %d:\n%s", size, len(words), words)
		}
	}
}

func TestSplitWrapup(t *testing.T) {
	const body = "## What was attempted\nx"
	for reply, want := range map[string]string{
		"Fix parser\n\n" + body:                          "Fix parser",
		"# `Fix parser`\n" + body:                        "Fix parser",
		"SUBJECT: Fix parser\n" + body:                   "Fix parser",
		"**Commit subject:** Fix parser\n" + body:        "Fix parser",
		"SUBJECT\nFix parser\n" + body:                   "Fix parser",
		"Here is the journal:\n---\nFix parser\n" + body: "Fix parser",
		"```markdown\nFix parser\n" + body + "\n```":     "Fix parser",
		"```\nFix parser\n```\n" + body:                  "Fix parser",
		"#123 fix parser\n" + body:                       "#123 fix parser",
		"Support ## headings\n" + body:                   "Support ## headings",
		"Subject lines are cut\n" + body:                 "Subject lines are cut",
		body:                                             "",
	} {
		if subject, rest := SplitWrapup(reply); subject != want || rest != body {
			t.Errorf("%q: got %q and %q", reply, subject, rest)
		}
	}
}
