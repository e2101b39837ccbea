// Package report tells a run's story from its journal, as data, Markdown or a web page.
package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"loopty/internal/check/secret"
	"loopty/internal/journal"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Report is what a run did. All of its text but Description is plain, and a number that is unknown is nil.
type Report struct {
	// Run is the run's name.
	Run string `json:"run"`
	// Goal is the goal's first line.
	Goal string `json:"goal"`
	// Opening is what the reviewer of the whole goal had to tell the user, or "" if no such review stands.
	Opening string `json:"opening"`
	// Summary is a few sentences from the journals of the work that landed.
	Summary string `json:"summary"`
	// Description is a flow's own Markdown on the finished work, or "".
	Description string `json:"description"`
	// PullRequest is the address of the one that loopty opened.
	PullRequest *string `json:"pull_request"`
	// ForTheUser is what the agents want a person to look at.
	ForTheUser []journal.Note `json:"for_the_user"`
	// Tasks is nil for a goal with no plan, and Task is the one that is under way or comes next.
	Tasks *stage.TaskCount `json:"tasks"`
	Task  *string          `json:"current_task"`
	// Problems is what still needs a person.
	Problems []Problem `json:"problems"`
	// Tests says which tests were changed with a reviewer's consent, which checks were left out, and
	// where a proof was not the usual one.
	Tests []string `json:"tests"`
	// MinorFindings is what reviewers remarked on as they accepted the work.
	MinorFindings []string `json:"minor_findings"`
	// Landed is the iterations whose work is on the branch.
	Landed []Row `json:"landed"`
	// Rejected is the iterations whose work was kept off it.
	Rejected []Row `json:"rejected"`
	// Checks counts each check's verdicts.
	Checks []Tally `json:"checks"`
	// Unchecked says so if work landed that no command tested, and is otherwise "".
	Unchecked string `json:"unchecked"`
	// Metric is nil for a run without one.
	Metric *Metric `json:"metric"`

	// Iterations counts the journal's entries.
	Iterations int `json:"iterations"`
	// Seconds is how long the agents worked.
	Seconds int `json:"duration_seconds"`
	// Cost adds up the costs that the agents reported.
	Cost *float64 `json:"cost_usd"`
	// Tokens adds up the tokens that they reported.
	Tokens *int `json:"tokens"`

	// EarlierGoals is what the run did for other goals. Nothing else here counts that.
	EarlierGoals []EarlierGoal `json:"earlier_goals"`

	account Account
	// verdict is "Done." or "Not done.", or "" for a run that ended as it was told to.
	verdict string
	// rows has every iteration.
	rows []Row
	// unpriced counts the iterations of unknown cost.
	unpriced int
}

// New reads a journal, oldest entry first. ending says why the run fell short, if it did.
func New(run, goal, ending string, entries []stage.Entry) Report {
	r := Report{
		Run:           run,
		Goal:          line(goal),
		Opening:       opening(entries),
		Summary:       summary(entries),
		ForTheUser:    notesFor(entries),
		Problems:      problems(ending, entries),
		Tests:         testRemarks(entries),
		MinorFindings: minorFindings(entries),
		Checks:        tallies(entries),
		Iterations:    len(entries),
		Unchecked:     unchecked(entries),
	}

	lastLanded := lastIndex(entries, stage.Entry.Landed)
	repairedBy := repairs(entries)

	for i, e := range entries {
		row := r.count(e)
		if e.Landed() {
			r.Landed = append(r.Landed, row)
			continue
		}

		row.Why, row.Recover = rejection(e, repairedBy[i], i > lastLanded)
		if row.Why != "" {
			r.Rejected = append(r.Rejected, row)
		}
	}
	return r
}

// count adds an entry to the totals, and returns its row.
func (r *Report) count(e stage.Entry) Row {
	row := newRow(e)
	r.Seconds += value(e.Seconds)

	if row.Cost != nil {
		r.Cost = new(value(r.Cost) + *row.Cost)
	} else {
		r.unpriced++
	}
	if e.Tokens > 0 {
		r.Tokens = new(value(r.Tokens) + e.Tokens)
	}

	r.Metric = r.Metric.after(e)
	if r.Metric != nil {
		row.best = new(r.Metric.Current)
	}

	r.rows = append(r.rows, row)
	return row
}

// Title is the goal, or else names the run.
func (r Report) Title() string {
	return cmp.Or(strings.TrimLeft(r.Goal, "# "), "loopty run "+r.Run)
}

// Progress says how far the plan has come, or is "" if there is none.
func (r Report) Progress() string {
	switch {
	case r.Tasks == nil:
		return ""
	case r.Task == nil:
		return fmt.Sprintf("%s tasks done.", r.Tasks)
	}
	return fmt.Sprintf("%s tasks done; the current one is: %s", r.Tasks, line(*r.Task))
}

// Time is how long the iterations took.
func (r Report) Time() string {
	return text.Duration(time.Duration(r.Seconds) * time.Second)
}

// Spend says what the run cost, and how much of that is not known.
func (r Report) Spend() string {
	spend := fmt.Sprintf("%s in %s", text.Count(r.Iterations, "iteration"), r.Time())
	if r.Tokens != nil {
		spend += ", " + text.Count(*r.Tokens, "token")
	}

	switch {
	case r.Cost == nil:
		return spend + ". The agent reported no cost."
	case r.unpriced > 0:
		unpriced := text.Count(r.unpriced, "iteration")
		return fmt.Sprintf("%s, at least %s: %s reported no cost.", spend, text.Dollars(*r.Cost), unpriced)
	}
	return spend + ", " + text.Dollars(*r.Cost) + "."
}

// line makes a journal's text fit for one line of a report.
func line(s string) string {
	return text.Line(redacted(s), 300)
}

func redacted(s string) string {
	return secret.Redact(text.Clean(s))
}

// value returns what p points to, or zero.
func value[T any](p *T) T {
	if p == nil {
		var zero T
		return zero
	}
	return *p
}

// lastIndex returns the index of the last entry that matches, or -1.
func lastIndex(entries []stage.Entry, matches func(stage.Entry) bool) int {
	i := len(entries) - 1
	for i >= 0 && !matches(entries[i]) {
		i--
	}
	return i
}
