package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The types here repeat the documented keys, and share no code with loopty, so that a renamed key fails a test.

// status is what `loopty status --format json` prints.
type status struct {
	Version     string        `json:"version"`     // loopty's own version
	Iterations  int           `json:"iterations"`  // all journal entries
	Completed   int           `json:"completed"`   // entries that ran to their end
	Interrupted int           `json:"interrupted"` // entries that were cut short
	Fallback    int           `json:"fallback"`    // entries whose wrap-up failed
	Cumulative  totals        `json:"cumulative"`  // sums over all entries
	Entries     []statusEntry `json:"entries"`     // newest first
}

// totals are the sums in the status.
type totals struct {
	Cost *float64 `json:"cost_usd"` // nil if no agent reported one
}

// A statusEntry is one iteration in the status.
type statusEntry struct {
	Iteration int      `json:"iteration"` // counted from 1
	Status    string   `json:"status"`    // how the iteration ended
	Outcome   string   `json:"outcome"`   // what became of its work
	Summary   string   `json:"summary"`   // the first line of its account
	Cost      *float64 `json:"cost_usd"`  // nil if the agent reported none
	Warnings  []string `json:"warnings"`  // what the user should know
}

// An entry is the header of one journal file.
type entry struct {
	Iteration int      `yaml:"iteration"`       // counted from 1
	Status    string   `yaml:"status"`          // how the iteration ended
	Outcome   string   `yaml:"outcome"`         // what became of its work
	Commit    string   `yaml:"commit"`          // the commit that landed, if any
	Exit      *int     `yaml:"work_agent_exit"` // the exit code of the working agent
	Cost      *float64 `yaml:"cost_usd"`        // nil if the agent reported none
}

// journal reads the header of every entry, oldest first.
func (s *sandbox) journal() []entry {
	s.t.Helper()

	paths, err := filepath.Glob(filepath.Join(s.dir, ".loopty", "journal", "*.md"))
	if err != nil {
		s.t.Fatal(err)
	}

	entries := make([]entry, len(paths))
	for i, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			s.t.Fatal(err)
		}

		header, _, closed := strings.Cut(string(data), "\n---\n")
		if !closed {
			s.t.Fatalf("%s has no whole header:\n%s", path, data)
		}
		if err := yaml.Unmarshal([]byte(header), &entries[i]); err != nil {
			s.t.Fatalf("%s: %v", path, err)
		}
	}

	return entries
}

// latest reads the header of the newest entry.
func (s *sandbox) latest() entry {
	s.t.Helper()

	entries := s.journal()
	if len(entries) == 0 {
		s.t.Fatal("the journal is empty")
	}

	return entries[len(entries)-1]
}

// status runs `loopty status --format json`.
func (s *sandbox) status(args ...string) status {
	s.t.Helper()

	p := s.start(append([]string{"status", "--format", "json"}, args...)...)
	p.exits(0)

	var st status
	if err := json.Unmarshal([]byte(p.stdout.String()), &st); err != nil {
		s.t.Fatalf("reading the status: %v\n%s", err, &p.stdout)
	}

	return st
}

// mustEndAs checks the status and the outcome of the newest entry.
func (s *sandbox) mustEndAs(status, outcome string) {
	s.t.Helper()

	if e := s.latest(); e.Status != status || e.Outcome != outcome {
		s.t.Errorf("iteration %d is %s and %s, want %s and %s", e.Iteration, e.Status, e.Outcome, status, outcome)
	}
}
