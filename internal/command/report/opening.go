package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/critic"
	"loopty/internal/check/panel"
	"loopty/internal/journal"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// opening returns what the latest review of the whole goal has to tell the user.
//
// Those words are about the work as it was then, so they are dropped once more has landed. The journal does not say
// when an iteration was undone, so any undo drops them too.
func opening(entries []stage.Entry) string {
	if slices.ContainsFunc(entries, func(e stage.Entry) bool { return e.Outcome == stage.Undone }) {
		return ""
	}

	for _, e := range slices.Backward(entries) {
		if e.Landed() {
			break
		}
		if words := critic.VerdictIn(e).Opening; words != "" && e.Role == stage.Review {
			return text.Line(redacted(words), 2000)
		}
	}
	return ""
}

// The checks that run one of the project's commands, and those in which the work is only read.
var (
	commandChecks = []string{check.VerifyName, panel.CleanName, "metric", "suite"}
	reviewChecks  = []string{critic.Name, "review"}
)

// unchecked warns of landed work that no command has judged. A report that lists no failure would pass for a good one.
func unchecked(entries []stage.Entry) string {
	judgedBy := func(checks []string) bool {
		return slices.ContainsFunc(entries, func(e stage.Entry) bool {
			return slices.ContainsFunc(e.Verdicts, func(v stage.Verdict) bool { return slices.Contains(checks, v.Check) })
		})
	}

	switch {
	case !slices.ContainsFunc(entries, stage.Entry.Landed), judgedBy(commandChecks):
		return ""
	case judgedBy(reviewChecks):
		return "loopty ran no command on this work before it was kept: only a reviewer judged it."
	}
	return "Nothing checked this work before it was kept: no command tested it, and no reviewer read it."
}

// summary tells of the largest changes that landed, in their order, as their own journals do.
func summary(entries []stage.Entry) string {
	const mostTold, room = 5, 900

	landed := slices.DeleteFunc(slices.Clone(entries), func(e stage.Entry) bool { return !e.Landed() })
	size := func(e stage.Entry) int { return value(e.Insertions) + value(e.Deletions) }
	slices.SortStableFunc(landed, func(a, b stage.Entry) int { return size(b) - size(a) })

	told := landed[:min(len(landed), mostTold)]
	slices.SortFunc(told, func(a, b stage.Entry) int { return a.Iteration - b.Iteration })

	var sentences []string
	for _, e := range told {
		subject := strings.TrimSuffix(e.Subject, ".") + "."
		said := cmp.Or(journal.Prose(e, room/len(told)), subject)
		if said != "." && !slices.Contains(sentences, said) {
			sentences = append(sentences, said)
		}
	}
	if more := len(landed) - len(told); more > 0 {
		sentences = append(sentences, fmt.Sprintf("%s landed as well.", text.Count(more, "more change")))
	}
	return text.Line(redacted(strings.Join(sentences, " ")), 2*room)
}

func notesFor(entries []stage.Entry) (notes []journal.Note) {
	for _, e := range entries {
		notes = journal.WithNotes(notes, e)
	}
	for i := range notes {
		notes[i].Text = redacted(notes[i].Text)
	}
	return notes
}

// An EarlierGoal is one that the run had before its current one.
type EarlierGoal struct {
	// Goal is its first line, with a number if an earlier goal had the same.
	Goal string `json:"goal"`
	// First and Last are the numbers of its first and last iterations.
	First int `json:"first_iteration"`
	Last  int `json:"last_iteration"`
	// Landed counts those whose work is on the branch.
	Landed int `json:"landed"`
	// Cost is what its agents reported.
	Cost *float64 `json:"cost_usd"`
}

// splitByGoal divides a journal into one goal's entries and what the others add up to.
func splitByGoal(goal journal.Goal, entries []stage.Entry) (own []stage.Entry, earlier []EarlierGoal) {
	for _, e := range entries {
		if goal.Owns(e) {
			own = append(own, e)
			continue
		}

		title := line(goal.IDFor(e))
		i := slices.IndexFunc(earlier, func(g EarlierGoal) bool { return g.Goal == title })
		if i < 0 {
			i = len(earlier)
			earlier = append(earlier, EarlierGoal{Goal: title, First: e.Iteration})
		}

		g := &earlier[i]
		g.Last = e.Iteration
		g.Cost = journal.AddCost(g.Cost, e.Cost)
		if e.Landed() {
			g.Landed++
		}
	}
	return own, earlier
}

// Span writes the goal's iterations, such as "3 to 9".
func (g EarlierGoal) Span() string {
	if g.First == g.Last {
		return fmt.Sprint(g.First)
	}
	return fmt.Sprintf("%d to %d", g.First, g.Last)
}
