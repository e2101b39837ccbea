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
