package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Table is the status as a person reads it. Unless it is verbose, its rows are those of the latest goal.
func (s *Status) Table(verbose bool) string {
	table, goal := "", text.OrZero(s.Goal)
	if s.run.Name != run.DefaultRun {
		table += fact("Run", s.run.Name)
	}
	table += fact("Goal", text.Line(cmp.Or(text.Title(goal), "none yet; write one in .loopty/prompt.md"), 100))
	if isNotRunYet := s.latest.Title != "" && journal.TitleOf(goal) != s.latest.Title; isNotRunYet {
		table += fact("Last run", text.Line(text.Title(s.latest.Title), 100))
	}
	if r := s.Refused; r != nil {
		when := r.Time.Format(time.DateTime)
		table += fact("Refused", fmt.Sprintf("%s (exit %d): %s", when, r.Code, text.Line(r.Message, 300)))
		if r.Hint != "" {
			table += fact("", "hint: "+text.Line(r.Hint, 300))
		}
	}
	table += s.standing()
	if s.Tasks != nil {
		table += fact("Tasks", strings.TrimSpace(s.Tasks.String()+"  "+text.Line(text.OrZero(s.Task), 100)))
	}
	table += fact("For you", journal.NoteLines(s.ForTheUser)...)

	rows, otherGoals := s.journal, ""
	if !verbose && len(s.own) < len(rows) {
		otherGoals = fmt.Sprintf("\nNot shown: %s for other goals. --verbose shows all.\n",
			text.Count(len(rows)-len(s.own), "iteration"))
		rows = s.own
	}
	if len(rows) == 0 {
		return table + "No iterations yet.\n" + otherGoals
	}

	// The scores are the first baseline, and then every entry's.
	var totals journal.Totals
	var scores []float64
	for _, e := range rows {
		totals.Add(e)
		if len(scores) == 0 && e.Baseline != nil {
			scores = append(scores, *e.Baseline)
		}
		if e.Metric != nil {
			scores = append(scores, *e.Metric)
		}
	}

	table += fact("Total", fmt.Sprintf("%s, %s of agent time", totals, text.Seconds(totals.Seconds)))
	if len(scores) > 0 {
		line := sparkline(scores)
		if metric := metricOf(rows); metric != nil {
			line += "  " + metric.String()
		}
		table += fact("Metric", line)
	}
	return table + "\n" + iterationRows(rows, len(scores) > 0, verbose) + otherGoals
}

// fact writes a line for each value, and gives the name to the first.
func fact(name string, values ...string) (lines string) {
	for _, value := range values {
		lines += fmt.Sprintf("%-9s%s\n", name, value)
		name = ""
	}
	return lines
}

// standing says what the run is doing or how it ended, and why where that is not plain.
func (s *Status) standing() string {
	why := ""
	if s.State.Message != "" {
		why = fact("", s.State.Message)
	}

	if now := s.Running; now != nil {
		if now.Phase != progress.WaitPhase {
			why = ""
		}
		left := ""
		if now.Deadline != nil {
			left = ", " + text.Duration(max(time.Until(time.Unix(*now.Deadline, 0)), 0).Round(time.Second)) + " left"
		}
		return fact("Running", fmt.Sprintf("#%d %s%s (pid %d)", now.Iteration, now.Phase, left, now.PID)) + why
	}

	if reason, code, known := s.ending(); known {
		if code == stage.ExitOK || reason != s.State.Reason {
			why = ""
		}
		return fact("Ended", fmt.Sprintf("%s (exit %d)", reason, code)) + why
	}

	if last := s.LastRun; last != nil && last.Status != nil {
		return fact("Ended", text.Line(*last.Status, 40))
	}
	return ""
}

func iterationRows(entries []stage.Entry, scored, verbose bool) string {
	const metricColumn = 6

	grid := [][]string{{"#", "OUTCOME", "COMMIT", "CHANGE", "TIME", "COST", "METRIC", "SUBJECT"}}
	for _, e := range entries {
		grid = append(grid, cellsOf(e))
	}
	if !scored {
		for i, cells := range grid {
			grid[i] = slices.Delete(cells, metricColumn, metricColumn+1)
		}
	}

	lines := Aligned(grid)
	for i, e := range entries {
		for _, note := range notesOn(e, verbose) {
			lines[i+1] += "     " + strings.ReplaceAll(note, "\n", "\n     ") + "\n"
		}
	}
	return strings.Join(lines, "")
}

func cellsOf(e stage.Entry) []string {
	outcome := cmp.Or(string(e.Outcome), string(e.Status))
	if e.Outcome != "" && e.Status == stage.Interrupted {
		outcome += ", interrupted"
	}

	size, took, cost, metric := "-", "-", "-", "-"
	if e.FilesChanged != nil && e.Insertions != nil && e.Deletions != nil {
		size = journal.SizeOf(e).String()
	}
	if e.Seconds != nil {
		took = text.Seconds(*e.Seconds)
	}
	if e.Cost != nil {
		cost = text.Dollars(*e.Cost)
	}
	if e.Metric != nil {
		metric = text.Number(*e.Metric)
	}
	if e.Metric != nil && e.Baseline != nil {
		metric += fmt.Sprintf(" (%+.6g)", *e.Metric-*e.Baseline)
	}

	commit := cmp.Or(text.Line(text.ShortCommit(e.Commit), 7), "-")
	subject := text.Line(cmp.Or(e.Subject, journal.SummaryOf(e)), 60)
	return []string{fmt.Sprint(e.Iteration), text.Line(outcome, 30), commit, size, took, cost, metric, subject}
}

// Aligned returns a line for each row, so that notes can go between them without breaking the columns.
func Aligned(grid [][]string) []string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, cells := range grid {
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
	return slices.Collect(strings.Lines(out.String()))
}

func notesOn(e stage.Entry, verbose bool) []string {
	var notes []string
	if e.StandIn != "" {
		notes = append(notes, "by "+text.Line(e.StandIn, 100))
	}
	if failed := e.Failed(); failed.Result != "" && (failed.Metric == nil || verbose) {
		notes = append(notes, failed.Check+": "+text.Line(failed.Summary, 200))
	}
	for _, warning := range e.Warnings {
		notes = append(notes, "warning: "+text.Line(warning, 400))
	}
	if e.Question != "" {
		notes = append(notes, "question: "+text.Line(e.Question, 400))
	}
	if e.UndoneBecause != "" {
		notes = append(notes, "undone: "+text.Line(e.UndoneBecause, 400))
	}
	if verbose && e.Ref != "" {
		notes = append(notes, "pinned at "+e.Ref)
	}
	if verbose {
		notes = append(notes, e.Timestamp+", "+string(e.Status)+"\n"+journal.SummaryOf(e))
	}
	return notes
}

func sparkline(scores []float64) string {
	const mostShown = 60
	bars := []rune("▁▂▃▄▅▆▇█")
	shown := scores[max(len(scores)-mostShown, 0):]
	low, high := slices.Min(shown), slices.Max(shown)

	line := make([]rune, len(shown))
	for i, score := range shown {
		// Halved, so that the span of two huge scores does not overflow.
		line[i] = bars[int((score/2-low/2)/cmp.Or(high/2-low/2, 1)*float64(len(bars)-1)+0.5)]
	}
	return string(line)
}

// An Overview lists a project's runs.
type Overview struct {
	Runs []RunRow `json:"runs"`
}

// A RunRow is one run in an Overview. A value that is unknown is null.
type RunRow struct {
	Run  string  `json:"run"`
	Goal *string `json:"goal"`
	// Ending is running, killed, refused or the reason for the last ending.
	Ending     *string          `json:"ending"`
	ExitCode   *int             `json:"exit_code"`
	Iterations int              `json:"iterations"`
	Tasks      *stage.TaskCount `json:"tasks"`
	Cost       *float64         `json:"cost_usd"`

	// Branch is null if it is gone. Ahead and Behind count the commits that only it has, and that only Base has.
	Branch *string `json:"branch"`
	Base   *string `json:"base"`
	Ahead  *int    `json:"ahead"`
	Behind *int    `json:"behind"`
}

// ReadOverview reads every run that has been started, or was refused.
func ReadOverview(p run.Project, warn func(format string, args ...any)) (Overview, error) {
	var overview Overview

	for _, r := range p.Runs() {
		s, err := ReadStatus(r, func(format string, args ...any) { warn("%s: %s", r.Name, fmt.Sprintf(format, args...)) })
		if err != nil {
			return Overview{}, err
		}

		row := RunRow{Run: r.Name, Goal: journal.Known(s.latest.Title), Iterations: s.Iterations, Tasks: s.Tasks}
		row.Cost = s.Cumulative.Cost
		switch reason, code, hasEnded := s.ending(); {
		case s.Running != nil:
			row.Ending = new("running")
		case s.Refused != nil:
			row.Ending, row.ExitCode = new("refused"), &s.Refused.Code
		case s.State.Killed():
			row.Ending = new("killed")
		case hasEnded:
			row.Ending, row.ExitCode = new(string(reason)), &code
		case s.Iterations == 0:
			continue // It has never been started.
		}

		branch := r.Name
		if r.Name == run.DefaultRun {
			branch = s.State.Branch
		}
		if p.Repo != nil && p.Repo.HasBranch(branch) {
			row.compare(p.Repo, branch, p.BaseOf(r))
		}
		overview.Runs = append(overview.Runs, row)
	}
	return overview, nil
}

func (row *RunRow) compare(repo *git.Repo, branch, base string) {
	row.Branch = &branch
	tip, baseTip := repo.Resolve("refs/heads/"+branch), repo.Resolve(base+"^{commit}")
	if base == branch || baseTip == "" {
		return
	}

	ahead, aheadErr := repo.Log("%h", git.Range(baseTip, tip))
	behind, behindErr := repo.Log("%h", git.Range(tip, baseTip))
	if aheadErr == nil && behindErr == nil {
		row.Base = &base
		row.Ahead = new(len(ahead))
		row.Behind = new(len(behind))
	}
}

// Table is the overview as a person reads it.
func (o Overview) Table() string {
	if len(o.Runs) == 0 {
		return "No run has been started here.\n"
	}

	grid := [][]string{{"RUN", "BRANCH", "ENDING", "ITERATIONS", "TASKS", "AHEAD", "BEHIND", "GOAL"}}
	for _, row := range o.Runs {
		ending := cmp.Or(text.Line(text.OrZero(row.Ending), 20), "-")
		if row.ExitCode != nil {
			ending += fmt.Sprintf(" (exit %d)", *row.ExitCode)
		}

		tasks, ahead, behind := "-", "-", "-"
		if row.Tasks != nil {
			tasks = row.Tasks.String()
		}
		if row.Base != nil {
			ahead = fmt.Sprint(*row.Ahead)
			behind = fmt.Sprintf("%d on %s", *row.Behind, *row.Base)
		}

		branch, goal := cmp.Or(text.OrZero(row.Branch), "-"), cmp.Or(text.Line(text.OrZero(row.Goal), 50), "-")
		grid = append(grid, []string{row.Run, branch, ending, fmt.Sprint(row.Iterations), tasks, ahead, behind, goal})
	}
	return strings.Join(Aligned(grid), "")
}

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
		parts = append(parts, journal.SizeOf(whole).String())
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
