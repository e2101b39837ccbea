package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

type size struct {
	FilesChanged int `json:"files_changed"`
	Insertions   int `json:"insertions"`
	Deletions    int `json:"deletions"`
}

func (s *size) grow(by size, times int) {
	*s = size{s.FilesChanged + times*by.FilesChanged, s.Insertions + times*by.Insertions, s.Deletions + times*by.Deletions}
}

// totals adds entries up. Its JSON is the `cumulative` of status.
type totals struct {
	Iterations int `json:"-"`
	Kept       int `json:"-"`
	size
	Seconds int      `json:"duration_seconds"`
	Cost    *float64 `json:"cost_usd"`

	// carried is the part of size that is still waiting for a commit.
	carried size
}

// add takes entries oldest first.
func (t *totals) add(e stage.Entry) {
	t.Iterations++
	if e.Landed() {
		t.Kept++
	}
	if !e.CarriedIn {
		t.carried = size{}
	}
	own := size{*cmp.Or(e.FilesChanged, new(0)), *cmp.Or(e.Insertions, new(0)), *cmp.Or(e.Deletions, new(0))}
	switch t.grow(own, 1); e.Outcome {
	case stage.Carried:
		t.carried.grow(own, 1)
	case stage.Kept, stage.Undone:
		t.grow(t.carried, -1) // The commit's size includes it.
		t.carried = size{}
	}
	t.Seconds += *cmp.Or(e.Seconds, new(0))
	t.Cost = addCost(t.Cost, e.Cost)
}

func (t totals) String() string {
	s := fmt.Sprintf("%s, %d kept, %s +%d -%d", text.Count(t.Iterations, "iteration"), t.Kept, text.Count(t.FilesChanged, "file"), t.Insertions, t.Deletions)
	if t.Cost != nil {
		s += ", " + text.Dollars(*t.Cost)
	}
	return s
}

// A summary is the header of last-run-summary.md, which covers the latest invocation.
// Its JSON is the `last_run` of status.
type summary struct {
	Format         int           `yaml:"format" json:"-"`
	Status         *string       `yaml:"status" json:"status"`
	Iterations     *int          `yaml:"iterations" json:"iterations"`
	ElapsedMinutes *int          `yaml:"elapsed_minutes" json:"elapsed_minutes"`
	AgentDuration  *string       `yaml:"agent_duration" json:"agent_duration"`
	FilesChanged   *int          `yaml:"files_changed" json:"files_changed"`
	Insertions     *int          `yaml:"insertions" json:"insertions"`
	Deletions      *int          `yaml:"deletions" json:"deletions"`
	Timestamp      string        `yaml:"timestamp" json:"-"`
	Reason         *stage.Reason `yaml:"reason" json:"reason"`
	ExitCode       *int          `yaml:"exit_code" json:"exit_code"`
	Cost           *float64      `yaml:"cost_usd,omitempty" json:"-"`
}

func (l *loop) writeSummary(stop *stage.Stop) error {
	t, status := l.totals, string(stop.Reason)
	if stop.Code == stage.ExitOK {
		status = string(stage.Completed)
	}
	var body strings.Builder
	fmt.Fprintf(&body, "# Run summary\n\n%s\n\n%s.\n\n", text.Cell(l.safe(stop.Message)), t)
	for _, e := range l.journal.entries[len(l.journal.entries)-min(t.Iterations, recalled):] {
		fmt.Fprintf(&body, "- %s\n", text.Cell(headline(e)))
	}
	data, err := withHeader(summary{journalFormat, &status, &t.Iterations, new(int(time.Since(l.began) / time.Minute)),
		new(fmt.Sprintf("%dm%ds", t.Seconds/60, t.Seconds%60)), &t.FilesChanged, &t.Insertions, &t.Deletions,
		time.Now().Format(timeLayout), &stop.Reason, &stop.Code, t.Cost}, body.String())
	if err != nil {
		return err
	}
	return text.WriteFile(l.run.summaryFile(), data)
}

// lastScreen says what the invocation did, and what to type next.
func (l *loop) lastScreen(stop *stage.Stop) []string {
	if l.totals.Iterations == 0 {
		return nil
	}
	lines := []string{"", fmt.Sprintf("  %s in %s", l.totals, text.Duration(time.Since(l.began))), ""}
	which := l.run.flag()
	suggest := func(command, why string) {
		lines = append(lines, fmt.Sprintf("  %-*s # %s", max(34, len("loopty status"+which)), command, why))
	}
	suggest("loopty status"+which, "every iteration")
	if first := l.firstHead; first != "" && first != l.work.head {
		suggest(fmt.Sprintf("git log -p %s..%s", text.ShortCommit(first), text.ShortCommit(l.work.head)), "what landed")
	}
	if last := l.journal.last(anyEntry); last.Ref != "" && last.Outcome != stage.Kept {
		suggest("git show "+text.Quote(last.Ref), "the last attempt, which did not land")
	}
	if l.settings.Worktree && l.totals.Kept > 0 && l.command.name != "ship" && l.command.name != "watch" {
		suggest("git merge "+text.Quote(l.work.branch), "bring it into your checkout")
	}
	suggest("loopty report"+which, "a summary for a pull request")
	if stop.Reason != stage.Done {
		lines = append(lines, "  The same command goes on from here.")
	}
	return lines
}
