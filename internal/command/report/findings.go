package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/critic"
	"loopty/internal/check/panel"
	"loopty/internal/journal"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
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
			return text.Line(ui.Safe(words), 2000)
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
	size := func(e stage.Entry) int { return text.OrZero(e.Insertions) + text.OrZero(e.Deletions) }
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
	return text.Line(ui.Safe(strings.Join(sentences, " ")), 2*room)
}

func notesFor(entries []stage.Entry) (notes []journal.Note) {
	for _, e := range entries {
		notes = journal.WithNotes(notes, e)
	}
	for i := range notes {
		notes[i].Text = ui.Safe(notes[i].Text)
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

// A Problem still needs a person.
type Problem struct {
	// Iteration is nil for a problem of the run as a whole.
	Iteration *int `json:"iteration"`
	// Text says in one line what is wrong.
	Text string `json:"text"`
	// Output is the end of what the failing check printed.
	Output string `json:"output,omitempty"`
}

// problems lists what is still open. A later entry may have fixed a failure or answered a question.
func problems(ending string, entries []stage.Entry) []Problem {
	var list []Problem
	if ending != "" {
		list = append(list, Problem{Text: line(ending)})
	}

	lastLanded := lastIndex(entries, stage.Entry.Landed)
	lastWithWork := lastIndex(entries, func(e stage.Entry) bool {
		return e.Landed() || e.Outcome == stage.Carried || wasTakenOut(e)
	})

	for i, e := range entries {
		isLast := i == len(entries)-1
		failed := e.Failed()

		switch {
		case isLast && e.Question != "":
			list = append(list, newProblem(e, "a question waits for an answer: "+e.Question, ""))
		case i == lastWithWork && e.Outcome == stage.Carried:
			list = append(list, newProblem(e, "its work is in the working tree, not on the branch: "+why(e), failed.Output))
		case i == lastLanded && failed.Result == stage.Fail:
			list = append(list, newProblem(e, "it landed, but "+why(e), failed.Output))
		case i == lastLanded && e.Outcome == stage.Kept && e.Commit == "":
			list = append(list, newProblem(e, uncommitted, ""))
		}

		if e.Landed() || (isLast && !wasTakenOut(e)) {
			for _, warning := range e.Warnings {
				list = append(list, newProblem(e, warning, ""))
			}
		}
	}
	return append(list, passedOver(entries)...)
}

// passedOver lists the tasks that the run gave up on, and that were not done later.
func passedOver(entries []stage.Entry) []Problem {
	var list []Problem
	dealtWith := map[string]bool{}

	for _, e := range slices.Backward(entries) {
		for _, task := range e.Ticked {
			dealtWith[task] = dealtWith[task] || e.TicksStay()
		}
		if e.PassedOver && !dealtWith[e.Task] {
			list = append(list, newProblem(e, "this task made no progress and was passed over: "+e.Task, ""))
		}
		if e.Tasks != nil && e.Tasks.Done == e.Tasks.Total {
			break
		}
		dealtWith[e.Task] = true
	}

	slices.Reverse(list)
	return list
}

// addRemarks takes in what the critic said with the acceptances that still stand: those of work that landed, and the
// last of each stage. What it left open is a problem, and what it only remarked on is a minor finding.
// A rejection that no later review has lifted is a problem too.
func (r *Report) addRemarks(entries []stage.Entry) {
	lastReview := map[string]int{}
	latest := -1
	for i, e := range entries {
		if critic.VerdictIn(e).Result != "" {
			lastReview[e.Stage] = i
			latest = i
		}
	}

	for i, e := range entries {
		v := critic.VerdictIn(e)
		stands := e.Landed() || (i == lastReview[e.Stage] && !wasTakenOut(e))
		if v.Result == stage.Fail && i == latest && e.Role == stage.Review {
			r.Problems = append(r.Problems, newProblem(e, "the last review says: "+v.Summary, v.Output))
		}
		if v.Result != stage.Pass || !stands {
			continue
		}

		// The latest review covers every criterion. The critic of a plan or of one try cannot run anything.
		if i != latest || e.Role != stage.Review {
			v.Criteria = nil
		}
		for _, reservation := range critic.Reservations(v) {
			r.Problems = append(r.Problems, newProblem(e, "accepted, but "+reservation, ""))
		}

		// Remarks on a plan are not about the work.
		for _, f := range v.Findings {
			said := stage.Locate(f)
			if f.Fix != "" {
				said += " (" + f.Fix + ")"
			}
			if !critic.Serious(f) && e.Role != stage.Plan {
				r.MinorFindings = withNew(r.MinorFindings, line(said))
			}
		}
	}
}

const uncommitted = "the work was kept under --no-commit, so it is in the working tree and not on the branch"

func wasTakenOut(e stage.Entry) bool {
	return e.Outcome == stage.Reverted || e.Outcome == stage.Undone
}

func newProblem(e stage.Entry, what, output string) Problem {
	return Problem{
		Iteration: &e.Iteration,
		Text:      line(what),
		Output:    strings.TrimSpace(text.Tail(ui.Safe(output), 1500)),
	}
}

// A Tally counts one check's verdicts.
type Tally struct {
	// Check is the check's name, and its command if it has one.
	Check string `json:"check"`
	// Passed counts its passes.
	Passed int `json:"passed"`
	// Failed counts its failures.
	Failed int `json:"failed"`
	// Last is its latest result.
	Last string `json:"last"`
}

func tallies(entries []stage.Entry) (list []Tally) {
	for _, e := range entries {
		for _, v := range e.Verdicts {
			// Warnings of weakened tests are among the problems already.
			if v.Check == "tests" && v.Result == stage.Pass {
				continue
			}

			// Each command gets a row of its own.
			name, result := line(v.Check), line(cmp.Or(v.Summary, string(v.Result)))
			if parts := commandSummary.FindStringSubmatch(result); parts != nil && name != "metric" {
				name, result = name+": "+parts[1], parts[2]
			}

			i := slices.IndexFunc(list, func(t Tally) bool { return t.Check == name })
			if i < 0 {
				i = len(list)
				list = append(list, Tally{Check: name})
			}

			list[i].Last = result
			switch v.Result {
			case stage.Pass:
				list[i].Passed++
			case stage.Fail:
				list[i].Failed++
			}
		}
	}
	return list
}

// commandSummary matches the summary of a command's verdict, which is the command and then how it ended.
var commandSummary = regexp.MustCompile(`^(.+) ((?:passed \(|failed with exit |timed out after ).*)$`)
