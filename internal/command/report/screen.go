package report

import (
	"fmt"
	"strings"
	"time"

	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A LastScreen says what an invocation did, and what to type next.
type LastScreen struct {
	Run     run.Run
	Totals  journal.Totals
	Elapsed time.Duration
	// From and To are the branch's head before and after.
	From string
	To   string
	// Changed is the files in which what is kept now differs from what the invocation began with.
	Changed []stage.File
	// Latest is the last entry.
	Latest stage.Entry
	// Notes is what the invocation's journals have for the user.
	Notes []journal.Note
	// Tasks is how the plan stands, or nil.
	Tasks *stage.TaskCount
	// ToMerge is the branch, if the user has yet to bring it into their checkout.
	ToMerge string
	// Ending is why the invocation ended. It is printed first, so the lines leave out what it says.
	Ending stage.Stop
}

// Lines returns no lines for an invocation that ran no iteration.
func (s LastScreen) Lines() []string {
	if s.Totals.Iterations == 0 {
		return nil
	}

	status := "loopty status" + s.Run.Flag()
	lines := []string{"", "  " + s.totals(), ""}
	if len(s.Notes) > 0 {
		lines = append(lines, "  For you:", "    "+strings.Join(journal.NoteLines(s.Notes), "\n    "), "")
	}

	suggest := func(command, why string) {
		lines = append(lines, fmt.Sprintf("  %-*s # %s", max(34, len(status)), command, why))
	}

	suggest(status, "every iteration")
	if s.From != "" && s.From != s.To {
		suggest(fmt.Sprintf("git log -p %s..%s", text.ShortCommit(s.From), text.ShortCommit(s.To)), "what was committed")
	}
	if s.Latest.Ref != "" && s.Latest.Outcome != stage.Kept {
		suggest("git show "+text.Quote(s.Latest.Ref), "the last attempt, which was not kept")
	}
	if s.ToMerge != "" && s.Totals.Kept > 0 {
		suggest("git merge "+text.Quote(s.ToMerge), "bring it into your checkout")
	}
	suggest("loopty report"+s.Run.Flag(), "a summary for a pull request")

	if s.Ending.Reason != stage.Done && s.Ending.Advice() == "" {
		lines = append(lines, "  The same command goes on from here.")
	}
	return lines
}

// totals counts files and lines as `git diff --stat` does, so a file that three iterations changed is one file.
func (s LastScreen) totals() string {
	var parts []string
	if s.Ending.Reason != stage.MaxIters {
		parts = append(parts, s.Totals.Rounds())
	}
	parts = append(parts, fmt.Sprintf("%d kept", s.Totals.Kept))

	if len(s.Changed) > 0 {
		var whole stage.Entry
		journal.Measure(&whole, s.Changed)
		parts = append(parts, newRow(whole).Size())
	}
	if s.Totals.Cost != nil {
		parts = append(parts, text.Dollars(*s.Totals.Cost))
	}

	totals := strings.Join(parts, ", ") + " in " + text.Duration(s.Elapsed)
	if s.Tasks != nil && s.Ending.Reason != stage.Done {
		totals += fmt.Sprintf("; %s tasks done", s.Tasks)
	}
	return totals
}
