package report

import (
	"iter"
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/stage"
	"loopty/internal/text"
)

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
	return slices.Concat(list, passedOver(entries), reservations(entries))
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

// acceptances yields the critic's acceptances that still stand: of work that landed, and at the end of each stage.
func acceptances(entries []stage.Entry) iter.Seq2[stage.Entry, stage.Verdict] {
	lastReview := map[string]int{}
	latest := -1
	for i, e := range entries {
		if critic.VerdictIn(e).Result != "" {
			lastReview[e.Stage] = i
			latest = i
		}
	}

	return func(yield func(stage.Entry, stage.Verdict) bool) {
		for i, e := range entries {
			// The latest review covers every criterion. The critic of a plan or of one try cannot run anything.
			v := critic.VerdictIn(e)
			if i != latest || e.Role != stage.Review {
				v.Criteria = nil
			}

			stands := e.Landed() || (i == lastReview[e.Stage] && !wasTakenOut(e))
			if v.Result == stage.Pass && stands && !yield(e, v) {
				return
			}
		}
	}
}

// reservations lists what the acceptances left open.
func reservations(entries []stage.Entry) (list []Problem) {
	for e, v := range acceptances(entries) {
		for _, reservation := range critic.Reservations(v) {
			list = append(list, newProblem(e, "accepted, but "+reservation, ""))
		}
	}
	return list
}

// minorFindings lists what the acceptances only remarked on. Those on a plan are not about the work.
func minorFindings(entries []stage.Entry) (list []string) {
	for e, v := range acceptances(entries) {
		for _, f := range v.Findings {
			said := stage.Locate(f)
			if f.Fix != "" {
				said += " (" + f.Fix + ")"
			}

			if !critic.Serious(f) && e.Role != stage.Plan {
				list = withNew(list, line(said))
			}
		}
	}
	return list
}

const uncommitted = "the work was kept under --no-commit, so it is in the working tree and not on the branch"

func wasTakenOut(e stage.Entry) bool {
	return e.Outcome == stage.Reverted || e.Outcome == stage.Undone
}

func newProblem(e stage.Entry, what, output string) Problem {
	return Problem{
		Iteration: &e.Iteration,
		Text:      line(what),
		Output:    strings.TrimSpace(text.Tail(redacted(output), 1500)),
	}
}
