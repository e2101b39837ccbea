package prompt

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"loopty/e2e/seeded"

	"loopty/internal/config"
	"loopty/internal/journal"
	"loopty/internal/stage"
)

func TestWorkPromptIsBounded(t *testing.T) {
	long := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat("wörd\n", rapid.SampledFrom([]int{1, 200, 2000}).Draw(t, "length"))
	})
	outcome := rapid.SampledFrom([]stage.Outcome{stage.Kept, stage.Reverted, stage.Undone})
	templates := Templates{dir: t.TempDir()}

	seeded.Check(t, func(t *rapid.T) {
		memory := NewMemory(journal.Goal{Hash: "goal"})
		var entries []stage.Entry
		for i := range rapid.IntRange(1, 30).Draw(t, "entries") {
			words := fmt.Sprint(i, long.Draw(t, "words"))
			e := stage.Entry{
				Iteration:     i + 1,
				Goal:          "goal",
				Outcome:       outcome.Draw(t, "outcome"),
				Subject:       words,
				Body:          "## Dead ends\n" + words + "\n## Worth remembering\n" + words,
				Steering:      []string{words},
				Warnings:      []string{words},
				UndoneBecause: words,
				NearClaim:     words,
			}
			memory.Add(e)
			entries = append(entries, e)
		}

		huge := stage.Verdict{Check: "verify", Result: stage.Fail, Output: long.Draw(t, "output")}
		words, err := templates.Work(Brief{
			Settings:      &config.Loop{Checks: config.Checks{Verify: []string{huge.Output}}},
			Task:          strings.Repeat("ö", 600),
			Standing:      strings.Repeat("x", 8<<10),
			ClaimCounts:   true,
			WritesJournal: true,
			Memory:        memory,
			Now: Situation{
				Attempt:  stage.Attempt{Last: entries[len(entries)-1], Failed: huge},
				Recent:   entries[max(len(entries)-Recalled, 0):],
				Carrying: true,
				Carried:  []string{huge.Output},
			},
		})
		if err != nil || len(words) > 48000 {
			t.Fatalf("%d bytes beyond the goal: %v", len(words), err)
		}
	})
}
