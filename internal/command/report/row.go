package report

import (
	"cmp"
	"fmt"
	"slices"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Row is one iteration.
type Row struct {
	// Iteration is its number.
	Iteration int `json:"iteration"`
	// Outcome says what became of its work.
	Outcome stage.Outcome `json:"outcome"`
	// Subject is its commit's subject, or would have been.
	Subject string `json:"subject"`
	// Commit is set for work that landed.
	Commit string `json:"commit,omitempty"`
	// Ref is set for work that was pinned.
	Ref string `json:"ref,omitempty"`
	// FilesChanged counts the files that it changed.
	FilesChanged *int `json:"files_changed"`
	// Insertions counts the lines that it added.
	Insertions *int `json:"insertions"`
	// Deletions counts the lines that it removed.
	Deletions *int `json:"deletions"`
	// Metric is the score of its work.
	Metric *float64 `json:"metric"`
	// Cost is what its agents reported.
	Cost *float64 `json:"cost_usd"`
	// Why says what kept the work off the branch.
	Why string `json:"why,omitempty"`
	// Recover is the command that brings the work back.
	Recover string `json:"recover,omitempty"`

	// best is the branch's score after the iteration.
	best *float64
}

func newRow(e stage.Entry) Row {
	row := Row{
		Iteration:    e.Iteration,
		Outcome:      e.Outcome,
		Subject:      cmp.Or(line(e.Subject), "(no subject)"),
		Commit:       line(e.Commit),
		Ref:          line(e.Ref),
		FilesChanged: e.FilesChanged,
		Insertions:   e.Insertions,
		Deletions:    e.Deletions,
		Metric:       Finite(e.Metric),
		Cost:         Finite(e.Cost),
	}

	// loopty.sh's journals have no outcome.
	if e.Landed() {
		row.Outcome = stage.Kept
	}
	return row
}

// Size writes a row's size, such as "5 files +42 -10".
func (r Row) Size() string {
	if r.FilesChanged == nil {
		return ""
	}
	return fmt.Sprintf("%s +%d -%d", text.Count(*r.FilesChanged, "file"), value(r.Insertions), value(r.Deletions))
}

// Score writes a row's metric, if it has one.
func (r Row) Score() string {
	if r.Metric == nil {
		return ""
	}
	return number(*r.Metric)
}

// rejection says why an entry's work did not land, and how to get it back. Both are "" for an entry that
// had no work, or whose work was only held or cut short and landed later.
func rejection(e stage.Entry, repair *stage.Entry, nothingLandedSince bool) (reason, command string) {
	failed := e.Failed().Result != ""
	ref := text.Quote(line(e.Ref))

	switch {
	case repair != nil && !failed:
		return "", ""
	case repair != nil:
		return fmt.Sprintf("%s; iteration %d went on from it, and landed", why(e), repair.Iteration), "git show " + ref
	case e.Outcome == stage.Undone:
		return line("undone: " + cmp.Or(e.UndoneBecause, "no reason given")), "git cherry-pick -n " + text.Quote(commits(e))
	case e.Ref != "" && (failed || e.Outcome != stage.Carried || nothingLandedSince):
		return why(e), "git merge --squash " + ref
	}
	return "", ""
}

// repairs maps each carried entry's index to the later entry that went on from its work and landed.
func repairs(entries []stage.Entry) map[int]*stage.Entry {
	repairedBy := map[int]*stage.Entry{}
	var repair *stage.Entry

	for i, e := range slices.Backward(entries) {
		if e.Landed() {
			repair = &entries[i]
		} else if e.Outcome == stage.Carried && repair != nil {
			repairedBy[i] = repair
		}

		if !e.CarriedIn {
			repair = nil
		}
	}
	return repairedBy
}

func why(e stage.Entry) string {
	if failed := e.Failed(); failed.Result != "" {
		return line(failed.Check + ": " + failed.Summary)
	}
	if e.Status == stage.Interrupted {
		return "interrupted before its checks"
	}
	return "not committed (" + line(string(e.Outcome)) + ")"
}

// commits names all that an iteration put on the branch, since its agent may have made several.
func commits(e stage.Entry) string {
	if e.Base == "" {
		return line(text.ShortCommit(e.Commit))
	}
	return line(text.ShortCommit(e.Base) + ".." + text.ShortCommit(e.Commit))
}
