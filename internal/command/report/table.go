package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Table is the status as a person reads it. Unless it is verbose, its rows are those of the latest goal.
func (s *Status) Table(verbose bool) string {
	table := ""
	if s.run.Name != run.DefaultRun {
		table += fact("Run", s.run.Name)
	}
	table += fact("Goal", text.Line(cmp.Or(text.Title(s.goal()), "none yet; write one in .loopty/prompt.md"), 100))
	if isNotRunYet := s.latest.Title != "" && journal.TitleOf(s.goal()) != s.latest.Title; isNotRunYet {
		table += fact("Last run", text.Line(text.Title(s.latest.Title), 100))
	}
	table += s.refusal() + s.standing() + s.plan()
	table += facts("For you", journal.NoteLines(s.ForTheUser))

	rows, otherGoals := s.journal, ""
	if own, _ := splitByGoal(s.latest, s.journal); !verbose && len(own) < len(rows) {
		otherGoals = fmt.Sprintf("\nNot shown: %s for other goals. --verbose shows all.\n",
			text.Count(len(rows)-len(own), "iteration"))
		rows = own
	}
	if len(rows) == 0 {
		return table + "No iterations yet.\n" + otherGoals
	}

	var totals journal.Totals
	for _, e := range rows {
		totals.Add(e)
	}
	agentTime := text.Duration(time.Duration(totals.Seconds) * time.Second)
	table += fact("Total", fmt.Sprintf("%s, %s of agent time", totals, agentTime))

	scores := scoresOf(rows)
	if len(scores) > 0 {
		line := sparkline(scores)
		if metric := MetricOf(rows); metric != nil {
			line += "  " + metric.String()
		}
		table += fact("Metric", line)
	}
	return table + "\n" + iterationRows(rows, len(scores) > 0, verbose) + otherGoals
}

func fact(name, value string) string { return fmt.Sprintf("%-9s%s\n", name, value) }

// facts gives the name to the first of several lines.
func facts(name string, values []string) string {
	lines := ""
	for _, value := range values {
		lines += fact(name, value)
		name = ""
	}
	return lines
}

func (s *Status) refusal() string {
	r := s.Refused
	if r == nil {
		return ""
	}

	lines := []string{fmt.Sprintf("%s (exit %d): %s", r.Time.Format(time.DateTime), r.Code, text.Line(r.Message, 300))}
	if r.Hint != "" {
		lines = append(lines, "hint: "+text.Line(r.Hint, 300))
	}
	return facts("Refused", lines)
}

func (s *Status) plan() string {
	if s.Tasks == nil {
		return ""
	}
	return fact("Tasks", strings.TrimSpace(s.Tasks.String()+"  "+text.Line(value(s.Task), 100)))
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
		return fact("Running", fmt.Sprintf("#%d %s%s (pid %d)", now.Iteration, now.Phase, timeLeft(now), now.PID)) + why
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

func timeLeft(now *Running) string {
	if now.Deadline == nil {
		return ""
	}
	left := max(time.Until(time.Unix(*now.Deadline, 0)), 0)
	return ", " + text.Duration(left.Round(time.Second)) + " left"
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
		size = fmt.Sprintf("%s +%d -%d", text.Count(*e.FilesChanged, "file"), *e.Insertions, *e.Deletions)
	}
	if e.Seconds != nil {
		took = text.Duration(time.Duration(*e.Seconds) * time.Second)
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

// scoresOf returns the first baseline and then every score.
func scoresOf(entries []stage.Entry) []float64 {
	var scores []float64
	for _, e := range entries {
		if len(scores) == 0 && e.Baseline != nil {
			scores = append(scores, *e.Baseline)
		}
		if e.Metric != nil {
			scores = append(scores, *e.Metric)
		}
	}
	return scores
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
