package report

import (
	"fmt"
	"strings"
	"time"

	"loopty/internal/memory"
	"loopty/internal/project"
	"loopty/internal/record"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A LastScreen says what an invocation did, and what to type next.
type LastScreen struct {
	Run     project.Run
	Totals  record.Totals
	Elapsed time.Duration
	// From and To are the branch's head before and after.
	From string
	To   string
	// Latest is the last entry.
	Latest stage.Entry
	// Notes is what the invocation's journals have for the user.
	Notes []memory.Note
	// Tasks is how the plan stands, or nil.
	Tasks *stage.TaskCount
	// ToMerge is the branch, if the user has yet to bring it into their checkout.
	ToMerge string
	// Finished is set if there is nothing to go on with.
	Finished bool
}

// Lines returns no lines for an invocation that ran no iteration.
func (s LastScreen) Lines() []string {
	if s.Totals.Iterations == 0 {
		return nil
	}

	status := "loopty status" + s.Run.Flag()
	totals := fmt.Sprintf("  %s in %s", s.Totals, text.Duration(s.Elapsed))
	if s.Tasks != nil {
		totals += fmt.Sprintf("; %s tasks done", s.Tasks)
	}

	lines := []string{"", totals, ""}
	if len(s.Notes) > 0 {
		lines = append(lines, "  For you:", "    "+strings.Join(memory.Lines(s.Notes), "\n    "), "")
	}

	suggest := func(command, why string) {
		lines = append(lines, fmt.Sprintf("  %-*s # %s", max(34, len(status)), command, why))
	}

	suggest(status, "every iteration")
	if s.From != "" && s.From != s.To {
		suggest(fmt.Sprintf("git log -p %s..%s", text.ShortCommit(s.From), text.ShortCommit(s.To)), "what landed")
	}
	if s.Latest.Ref != "" && s.Latest.Outcome != stage.Kept {
		suggest("git show "+text.Quote(s.Latest.Ref), "the last attempt, which did not land")
	}
	if s.ToMerge != "" && s.Totals.Kept > 0 {
		suggest("git merge "+text.Quote(s.ToMerge), "bring it into your checkout")
	}
	suggest("loopty report"+s.Run.Flag(), "a summary for a pull request")

	if !s.Finished {
		lines = append(lines, "  The same command goes on from here.")
	}
	return lines
}
