// Package report tells a run's story from its journal, as data, Markdown or a web page.
package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"loopty/internal/check/secret"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Report is what a run did. All of its text is plain, and a number that is unknown is nil.
type Report struct {
	Run      string    `json:"run"`
	Goal     string    `json:"goal"`
	Problems []Problem `json:"problems"`
	Landed   []Row     `json:"landed"`
	Rejected []Row     `json:"rejected"`
	Checks   []Tally   `json:"checks"`
	Metric   *Metric   `json:"metric"`

	Iterations int      `json:"iterations"`
	Seconds    int      `json:"duration_seconds"`
	Cost       *float64 `json:"cost_usd"`
	Tokens     *int     `json:"tokens"`

	// rows has every iteration, and unpriced counts those of unknown cost.
	rows     []Row
	unpriced int
}

// A Problem still needs a person. Its Iteration is nil if it belongs to the run as a whole.
type Problem struct {
	Iteration *int   `json:"iteration"`
	Text      string `json:"text"`
	Output    string `json:"output,omitempty"`
}

// A Row is one iteration.
type Row struct {
	Iteration    int           `json:"iteration"`
	Outcome      stage.Outcome `json:"outcome"`
	Subject      string        `json:"subject"`
	Commit       string        `json:"commit,omitempty"`
	Ref          string        `json:"ref,omitempty"`
	FilesChanged *int          `json:"files_changed"`
	Insertions   *int          `json:"insertions"`
	Deletions    *int          `json:"deletions"`
	Metric       *float64      `json:"metric"`
	Cost         *float64      `json:"cost_usd"`
	// Why says what kept the work off the branch, and Recover is the command that brings it back.
	Why     string `json:"why,omitempty"`
	Recover string `json:"recover,omitempty"`

	// best is the branch's score after the iteration.
	best *float64
}

// A Tally counts one check's verdicts.
type Tally struct {
	Check  string `json:"check"`
	Passed int    `json:"passed"`
	Failed int    `json:"failed"`
	Last   string `json:"last"`
}

// A Metric is the branch's score at the start and now.
type Metric struct {
	Baseline float64 `json:"baseline"`
	Current  float64 `json:"current"`

	// undone is the score of an iteration that was later undone, which the entries after it still name.
	undone *float64
}

// MetricOf returns nil for a journal with no metric.
func MetricOf(entries []stage.Entry) (m *Metric) {
	for _, e := range entries {
		m = m.after(e)
	}
	return m
}

func (m *Metric) after(e stage.Entry) *Metric {
	before, score := Finite(e.Baseline), Finite(e.Metric)
	if before == nil {
		return m
	}
	if m = cmp.Or(m, &Metric{Baseline: *before}); m.undone == nil || *m.undone != *before {
		m.Current = *before
	}
	if score != nil && e.Landed() {
		m.Current, m.undone = *score, nil
	} else if e.Outcome == stage.Undone {
		m.undone = score
	}
	return m
}

func line(s string) string { return text.Line(secret.Redact(text.Clean(s)), 300) }

// New reads a journal, oldest entry first. ending says why the run fell short, if it did.
func New(run, goal, ending string, entries []stage.Entry) Report {
	r := Report{Run: run, Goal: line(goal), Iterations: len(entries), Problems: []Problem{}, Landed: []Row{}, Rejected: []Row{}, Checks: []Tally{}}
	if ending != "" {
		r.Problems = append(r.Problems, Problem{Text: line(ending)})
	}
	lastLanded, lastJudged := -1, -1
	for i, e := range entries {
		if e.Landed() {
			lastLanded = i
		}
		if e.Landed() || e.Outcome == stage.Carried || e.Outcome == stage.Reverted || e.Outcome == stage.Undone {
			lastJudged = i
		}
	}
	repaired := repairs(entries)
	for i, e := range entries {
		row := r.add(e)
		switch lander := repaired[i]; {
		case lander != nil && e.Failed().Result == "": // It was only held, or cut short.
		case lander != nil:
			row.Why, row.Recover = fmt.Sprintf("%s; iteration %d went on from it, and landed", why(e), lander.Iteration), "git show "+text.Quote(row.Ref)
			r.Rejected = append(r.Rejected, row)
		case e.Landed():
			r.Landed = append(r.Landed, row)
		case e.Outcome == stage.Undone:
			row.Why, row.Recover = line("undone: "+cmp.Or(e.UndoneBecause, "no reason given")), "git cherry-pick -n "+text.Quote(commits(e))
			r.Rejected = append(r.Rejected, row)
		case e.Ref != "" && (e.Failed().Result != "" || e.Outcome != stage.Carried || i > lastLanded):
			row.Why, row.Recover = why(e), "git merge --squash "+text.Quote(row.Ref)
			r.Rejected = append(r.Rejected, row)
		}
		r.notice(e, i == lastLanded, i == lastJudged, i == len(entries)-1)
	}
	return r
}

// repairs maps each carried entry to the later one that went on from its work and landed.
func repairs(entries []stage.Entry) map[int]*stage.Entry {
	by := map[int]*stage.Entry{}
	var lander *stage.Entry
	for i, e := range slices.Backward(entries) {
		if e.Landed() {
			lander = &entries[i]
		} else if e.Outcome == stage.Carried && lander != nil {
			by[i] = lander
		}
		if !e.CarriedIn {
			lander = nil
		}
	}
	return by
}

func short(commit string) string { return commit[:min(len(commit), 7)] }

// commits names all that an iteration put on the branch, since its agent may have made several.
func commits(e stage.Entry) string {
	if e.Base == "" {
		return line(short(e.Commit))
	}
	return line(short(e.Base) + ".." + short(e.Commit))
}

func why(e stage.Entry) string {
	if v := e.Failed(); v.Result != "" {
		return line(v.Check + ": " + v.Summary)
	}
	if e.Status == stage.Interrupted {
		return "interrupted before its checks"
	}
	return "not committed (" + line(string(e.Outcome)) + ")"
}

// add counts an entry in the totals.
func (r *Report) add(e stage.Entry) Row {
	row := Row{Iteration: e.Iteration, Outcome: e.Outcome, Subject: cmp.Or(line(e.Subject), "(no subject)"), Commit: line(e.Commit), Ref: line(e.Ref),
		FilesChanged: e.FilesChanged, Insertions: e.Insertions, Deletions: e.Deletions, Metric: Finite(e.Metric), Cost: Finite(e.Cost)}
	if e.Landed() {
		row.Outcome = stage.Kept
	}
	if r.Seconds += value(e.Seconds); row.Cost != nil {
		r.Cost = new(value(r.Cost) + *row.Cost)
	} else {
		r.unpriced++
	}
	if e.Tokens > 0 {
		r.Tokens = new(value(r.Tokens) + e.Tokens)
	}
	if r.Metric = r.Metric.after(e); r.Metric != nil {
		row.best = new(r.Metric.Current)
	}
	for _, v := range e.Verdicts {
		if v.Check != "tests" || v.Result != stage.Pass { // Its warnings are problems already.
			r.tally(v)
		}
	}
	r.rows = append(r.rows, row)
	return row
}

func (r *Report) tally(v stage.Verdict) {
	name, last := line(v.Check), line(cmp.Or(v.Summary, string(v.Result)))
	// A command's summary is the command, then how it ended. Each command has a row of its own.
	if cut := max(strings.LastIndex(last, " passed ("), strings.LastIndex(last, " failed with exit "), strings.LastIndex(last, " timed out after ")); cut > 0 && name != "metric" {
		name, last = name+": "+last[:cut], last[cut+1:]
	}
	i := slices.IndexFunc(r.Checks, func(t Tally) bool { return t.Check == name })
	if i < 0 {
		i, r.Checks = len(r.Checks), append(r.Checks, Tally{Check: name})
	}
	switch r.Checks[i].Last = last; v.Result {
	case stage.Pass:
		r.Checks[i].Passed++
	case stage.Fail:
		r.Checks[i].Failed++
	}
}

// notice adds what is still open of an entry: a later one may have mended its failure or answered its question.
func (r *Report) notice(e stage.Entry, lastLanded, lastJudged, last bool) {
	add := func(what, output string) {
		output = strings.TrimSpace(text.Tail(secret.Redact(text.Clean(output)), 1500))
		r.Problems = append(r.Problems, Problem{&e.Iteration, line(what), output})
	}
	switch failed := e.Failed(); {
	case last && e.Question != "":
		add("a question waits for an answer: "+e.Question, "")
	case lastJudged && e.Outcome == stage.Carried:
		add("its work is in the working tree, not on the branch: "+why(e), failed.Output)
	case lastLanded && failed.Result == stage.Fail:
		add("it landed, but "+why(e), failed.Output)
	case lastLanded && e.Outcome == stage.Kept && e.Commit == "":
		add("the work was kept under --no-commit, so it is in the working tree and not on the branch", "")
	}
	if e.Landed() || last && e.Outcome != stage.Reverted && e.Outcome != stage.Undone {
		for _, warning := range e.Warnings {
			add(warning, "")
		}
	}
}

func value[T any](p *T) (v T) {
	if p != nil {
		return *p
	}
	return v
}

// Finite guards against a journal that was edited by hand.
func Finite(x *float64) *float64 {
	if x == nil || math.IsNaN(*x) || math.IsInf(*x, 0) {
		return nil
	}
	return x
}

func number(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// String writes the change in a score, such as "1000 → 800 (-20%)".
func (m Metric) String() string {
	if m.Baseline == 0 || m.Baseline == m.Current {
		return number(m.Baseline) + " → " + number(m.Current)
	}
	percent, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", 100*(m.Current-m.Baseline)/math.Abs(m.Baseline)), 64)
	return fmt.Sprintf("%s → %s (%+g%%)", number(m.Baseline), number(m.Current), percent)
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

// Title is the goal, or else names the run.
func (r Report) Title() string { return cmp.Or(strings.TrimLeft(r.Goal, "# "), "loopty run "+r.Run) }

// Time is how long the iterations took.
func (r Report) Time() string { return text.Duration(time.Duration(r.Seconds) * time.Second) }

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
		return fmt.Sprintf("%s, at least %s: %s reported no cost.", spend, text.Dollars(*r.Cost), text.Count(r.unpriced, "iteration"))
	}
	return spend + ", " + text.Dollars(*r.Cost) + "."
}
