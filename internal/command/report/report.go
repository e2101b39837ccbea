// Package report tells a run's story from its journal, as data, Markdown or a web page.
package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"loopty/internal/journal"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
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
	// totals counts the iterations and the reviews apart, as a run's last screen does.
	totals journal.Totals
	// checkSeconds is how long the checks of their work took.
	checkSeconds int
	// unpriced counts the iterations of unknown cost.
	unpriced int
}

// New reads a journal, oldest entry first. ending says why the run fell short, if it did.
func New(run, goal, ending string, entries []stage.Entry) Report {
	r := Report{
		Run:        run,
		Goal:       line(goal),
		Opening:    opening(entries),
		Summary:    summary(entries),
		ForTheUser: notesFor(entries),
		Problems:   problems(ending, entries),
		Tests:      testRemarks(entries),
		Checks:     tallies(entries),
		Iterations: len(entries),
		Unchecked:  unchecked(entries),
	}
	r.addRemarks(entries)

	lastLanded := lastIndex(entries, stage.Entry.Landed)
	repairedBy := repairs(entries)

	for i, e := range entries {
		row := newRow(e)
		r.totals.Add(e)
		r.Seconds += text.OrZero(e.Seconds)
		r.checkSeconds += text.OrZero(e.CheckSeconds)
		r.Cost = journal.AddCost(r.Cost, row.Cost)
		if row.Cost == nil {
			r.unpriced++
		}
		if e.Tokens > 0 {
			r.Tokens = new(text.OrZero(r.Tokens) + e.Tokens)
		}
		if r.Metric = r.Metric.after(e); r.Metric != nil {
			row.best = new(r.Metric.Current)
		}
		r.rows = append(r.rows, row)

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

// Title is the goal, or else names the run.
func (r Report) Title() string {
	return cmp.Or(text.Title(r.Goal), "loopty run "+r.Run)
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

// Time says what was timed, since the journal has no times for set-ups or waits.
func (r Report) Time() string {
	spent := text.Seconds(r.Seconds) + " of agent time"
	if r.checkSeconds > 0 {
		spent += " and " + text.Seconds(r.checkSeconds) + " of checks"
	}
	return spent
}

// Spend says what the run cost, and how much of that is not known.
func (r Report) Spend() string {
	spend := fmt.Sprintf("%s, %s", r.totals.Rounds(), r.Time())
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
	return text.Line(ui.Safe(s), 300)
}

// lastIndex returns the index of the last entry that matches, or -1.
func lastIndex(entries []stage.Entry, matches func(stage.Entry) bool) int {
	i := len(entries) - 1
	for i >= 0 && !matches(entries[i]) {
		i--
	}
	return i
}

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

	// Size is the three counts in words, such as "5 files +42 -10", or "" if they are unknown.
	Size string `json:"-"`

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
		Metric:       finite(e.Metric),
		Cost:         finite(e.Cost),
	}

	if e.FilesChanged != nil {
		row.Size = journal.SizeOf(e).String()
	}

	// loopty.sh's journals have no outcome.
	if e.Landed() {
		row.Outcome = stage.Kept
	}
	return row
}

// Score writes a row's metric, if it has one.
func (r Row) Score() string {
	if r.Metric == nil {
		return ""
	}
	return text.Number(*r.Metric)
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
		// Its agent may have made several commits.
		commits := text.ShortCommit(e.Commit)
		if e.Base != "" {
			commits = text.ShortCommit(e.Base) + ".." + commits
		}
		because := cmp.Or(e.UndoneBecause, "no reason given")
		return line("undone: " + because), "git cherry-pick -n " + text.Quote(line(commits))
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

// A Metric is the branch's score.
type Metric struct {
	// Baseline is the score at the start.
	Baseline float64 `json:"baseline"`
	// Current is the score now.
	Current float64 `json:"current"`

	// undone is the score of an iteration that was later undone, which the entries after it still name.
	undone *float64
}

// metricOf returns nil for a journal with no metric.
func metricOf(entries []stage.Entry) *Metric {
	var m *Metric
	for _, e := range entries {
		m = m.after(e)
	}
	return m
}

// after moves the score on by one entry. m is nil until an entry has a score.
func (m *Metric) after(e stage.Entry) *Metric {
	before, score := finite(e.Baseline), finite(e.Metric)
	if before == nil {
		return m
	}
	if m == nil {
		m = &Metric{Baseline: *before}
	}

	namesUndoneScore := m.undone != nil && *m.undone == *before
	if !namesUndoneScore {
		m.Current = *before
	}

	if score != nil && e.Landed() {
		m.Current = *score
		m.undone = nil
	} else if e.Outcome == stage.Undone {
		m.undone = score
	}
	return m
}

// String writes the change in a score, such as "1000 → 800 (-20%)".
func (m Metric) String() string {
	change := text.Number(m.Baseline) + " → " + text.Number(m.Current)
	if m.Baseline == 0 || m.Baseline == m.Current {
		return change
	}

	percent := 100 * (m.Current - m.Baseline) / math.Abs(m.Baseline)
	return fmt.Sprintf("%s (%+g%%)", change, significant(percent, 3))
}

// finite guards against a journal that was edited by hand.
func finite(x *float64) *float64 {
	if x == nil || math.IsNaN(*x) || math.IsInf(*x, 0) {
		return nil
	}
	return x
}

// significant rounds x to so many digits.
func significant(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	return rounded
}
