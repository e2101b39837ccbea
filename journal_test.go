package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"loopty/internal/config"
	"loopty/internal/stage"
)

// property checks a property from a fixed seed, so that a failure always comes back.
func property(t *testing.T, prop func(*rapid.T)) {
	t.Helper()
	random := rand.NewChaCha8([32]byte{})
	for range 150 {
		seed := make([]byte, 16<<10)
		_, _ = random.Read(seed)
		t.Run("", func(t *testing.T) { rapid.MakeFuzz(prop)(t, seed) })
	}
}

// awkward is text of the kinds that break YAML and headers.
var awkward = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"---", "\n", "\n---\n", " ", "\t", "#", ": ", "- ", "\"", "'", "\\", "é", "\u2028", "\x1b[31m", "\xff", "\r", "a", "null", "1", "|", "{", "timestamp: 2", "...", "\ufeff", "\u0085"}
	return (&loop{}).safe(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12).Draw(t, "pieces"), ""))
})

func TestJournalKeepsAnyText(t *testing.T) {
	j := &journal{dir: t.TempDir()}
	property(t, func(t *rapid.T) {
		e := j.next(time.Unix(rapid.Int64Range(1e9, 4e9).Draw(t, "clock"), 0))
		e.Status, e.Subject, e.Body = stage.Completed, awkward.Draw(t, "subject"), awkward.Draw(t, "body")
		e.Steering = []string{awkward.Draw(t, "note")}
		e.Verdicts = []stage.Verdict{{Check: "verify", Result: stage.Fail, Output: awkward.Draw(t, "output"),
			Findings: []stage.Finding{{Evidence: awkward.Draw(t, "evidence")}}}}
		if _, err := j.write(e); err != nil {
			t.Fatal(err)
		}
		if got, err := j.whole(e); err != nil || !reflect.DeepEqual(got, e) {
			t.Fatalf("%v\n got %#v\nwant %#v", err, got, e)
		}
	})
	again, err := readJournal(j.dir, t.Errorf)
	if err != nil || len(again.entries) < 100 || !reflect.DeepEqual(again.entries, j.entries) {
		t.Errorf("the order on disk is not the order of writing: %v", err)
	}
}

func TestRecallIsBounded(t *testing.T) {
	long := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat("wörd\n", rapid.SampledFrom([]int{1, 300, 9000}).Draw(t, "length"))
	})
	property(t, func(t *rapid.T) {
		m, entries := newMemory("goal", nil), []stage.Entry{}
		for i := range rapid.IntRange(1, 30).Draw(t, "entries") {
			words := fmt.Sprint(i, long.Draw(t, "words"))
			e := stage.Entry{Iteration: i + 1, Goal: m.goal, Subject: words, Body: "## Dead ends\n" + words, Steering: []string{words}, UndoneBecause: words,
				Warnings: []string{words}, Outcome: rapid.SampledFrom([]stage.Outcome{stage.Kept, stage.Reverted, stage.Undone}).Draw(t, "outcome")}
			m.add(e)
			entries = append(entries, e)
		}
		huge := stage.Verdict{Check: "verify", Result: stage.Fail, Output: long.Draw(t, "output")}
		checks := describeChecks(&config.Loop{Checks: config.Checks{Verify: []string{huge.Output}}}, &config.Goal{}, nil)
		recall := m.recall(entries, nil, stage.Attempt{Last: entries[len(entries)-1], Failed: huge}, true)
		if size := len(workTemplate + checks + recall); size > 48000 {
			t.Fatalf("%d bytes beyond the goal", size)
		}
	})
}

func FuzzJournal(f *testing.F) {
	samples, _ := filepath.Glob("e2e/testdata/formats/*/journal/*.md")
	for _, path := range samples {
		data, _ := os.ReadFile(path)
		f.Add(string(data))
	}
	f.Fuzz(func(t *testing.T, source string) {
		e, err := parseEntry(source)
		if err != nil {
			return
		}
		entries := []stage.Entry{e}
		if e.Iteration <= 0 || !strings.Contains(newMemory("", entries).recall(entries, nil, stage.Attempt{}, false), "1 iteration") {
			t.Errorf("accepted %+v", e)
		}
	})
}

func TestEveryKeyOfFormat1(t *testing.T) {
	const path = "e2e/testdata/formats/entry-1.md"
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	e, err := readEntry(path)
	if again, _ := withHeader(e, e.Body); err != nil || string(again) != string(stored) {
		t.Errorf("%v; it reads back as\n%s", err, again)
	}
}

// A run that was killed under format 1 must be recoverable by every later version.
func TestLiveStateOfFormat1(t *testing.T) {
	stored, err := os.ReadFile("e2e/testdata/formats/live-1.yaml")
	var state live
	if err == nil {
		err = yaml.Unmarshal(stored, &state)
	}
	if again, _ := yaml.Marshal(state); err != nil || string(again) != string(stored) {
		t.Errorf("%v; it reads back as\n%s", err, again)
	}
}

func TestLogsArePrunedOldestFirst(t *testing.T) {
	dir := t.TempDir()
	for i := range 5 {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".md")), make([]byte, 100), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if size := prune(dir, 500); size != 500 {
		t.Errorf("pruned to %d within the limit", size)
	}
	if size, left := prune(dir, 400), filesIn(dir); size != 300 || filepath.Base(left[0]) != "2.md" {
		t.Errorf("pruned to %d, leaving %q", size, left)
	}
}
