package tasks

import (
	"fmt"
	"strings"

	"loopty/internal/plan"
)

// Ticked returns the goal's wording with the ticks that the plan has now.
func (l *List) Ticked(wording string) string {
	if l.file.isApart {
		return wording
	}
	return plan.Parse(wording).TickedAs(l.plan)
}

// Instructions tells the agent which task is its own, and how to tick it.
func (l *List) Instructions() string {
	count, current := l.Count(), l.Current()
	switch {
	case count.Total == 0:
		return fmt.Sprintf("The plan in %s has no task yet. Write the tasks there, each as a line `- [ ] ...`.\n",
			l.file.shown)
	case current == "":
		return fmt.Sprintf("Every task in %s is ticked. All that is left is to make the checks pass.\n", l.file.shown)
	}

	var b strings.Builder
	fmt.Fprintf(&b, "%s tasks are done. Do this one, and no other:\n\n> %s\n\n", count, current)

	mark := "change its `[ ]` to `[x]`"
	if l.plan.IsJSON {
		mark = "set its \"passes\" to true"
	}
	fmt.Fprintf(&b, "When it is finished, %s in %s. ", mark, l.file.shown)
	if l.file.mayBeReadOnly {
		fmt.Fprintf(&b, "If you cannot write that file, put the line `%s` in your reply instead. ", tickLine)
	}
	b.WriteString("The tick stays only if your work is kept. ")

	if l.file.isApart {
		b.WriteString("You may add tasks to that file, but may not delete or reword an open one.\n")
	} else {
		b.WriteString("Change nothing else in that file.\n")
	}
	return b.String()
}

// HangsOnClaim reports whether the done line would do what the ticks have not.
func (l *List) HangsOnClaim() bool { return l.AllowsEnd(true) && !l.AllowsEnd(false) }
