package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"loopty/internal/check"
	"loopty/internal/report"
	"loopty/internal/stage"
	"loopty/internal/text"
)

func (s status) table(r run, entries []stage.Entry, verbose bool) string {
	var b strings.Builder
	fact := func(name, value string) { fmt.Fprintf(&b, "%-9s%s\n", name, value) }
	explain := func(wanted bool) {
		if wanted && s.state.Message != "" {
			fact("", s.state.Message)
		}
	}
	if r.name != defaultRun {
		fact("Run", r.name)
	}
	fact("Goal", text.Line(*cmp.Or(s.Goal, new("none yet; write one in .loopty/prompt.md")), 100))
	if now := s.Running; now != nil {
		left := ""
		if now.Deadline != nil {
			left = ", " + text.Duration(max(time.Until(time.Unix(*now.Deadline, 0)), 0).Round(time.Second)) + " left"
		}
		fact("Running", fmt.Sprintf("#%d %s%s (pid %d)", now.Iteration, now.Phase, left, now.PID))
		explain(now.Phase == "wait")
	} else if last := s.LastRun; last != nil && last.Reason != nil && last.ExitCode != nil {
		fact("Ended", fmt.Sprintf("%s (exit %d)", *last.Reason, *last.ExitCode))
		explain(*last.ExitCode != stage.ExitOK && *last.Reason == s.state.Reason)
	} else if last != nil && last.Status != nil {
		fact("Ended", text.Line(*last.Status, 40))
	}
	if len(entries) == 0 {
		return b.String() + "No iterations yet.\n"
	}
	fact("Total", fmt.Sprintf("%s, %s of agent time", s.Cumulative, text.Duration(time.Duration(s.Cumulative.Seconds)*time.Second)))
	scores := scoresOf(entries)
	if len(scores) > 0 {
		line := sparkline(scores)
		if metric := report.MetricOf(entries); metric != nil {
			line += "  " + metric.String()
		}
		fact("Metric", line)
	}
	return b.String() + "\n" + rows(entries, len(scores) > 0, verbose)
}

func rows(entries []stage.Entry, scored, verbose bool) string {
	var grid [][]string
	row := func(metric string, cells ...string) {
		if scored {
			cells = slices.Insert(cells, len(cells)-1, metric)
		}
		grid = append(grid, cells)
	}
	row("METRIC", "#", "OUTCOME", "COMMIT", "CHANGE", "TIME", "COST", "SUBJECT")
	for _, e := range entries {
		outcome, size, took, cost, metric := cmp.Or(string(e.Outcome), string(e.Status)), "-", "-", "-", "-"
		if e.Outcome != "" && e.Status == stage.Interrupted {
			outcome += ", interrupted"
		}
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
			if metric = check.Number(*e.Metric); e.Baseline != nil {
				metric += fmt.Sprintf(" (%+.6g)", *e.Metric-*e.Baseline)
			}
		}
		row(metric, fmt.Sprint(e.Iteration), text.Line(outcome, 30), cmp.Or(text.Line(text.ShortCommit(e.Commit), 7), "-"), size, took, cost, text.Line(cmp.Or(e.Subject, summaryOf(e)), 60))
	}
	lines := aligned(grid)
	for i, e := range entries {
		for _, note := range notesOn(e, verbose) {
			lines[i+1] += "     " + strings.ReplaceAll(note, "\n", "\n     ") + "\n"
		}
	}
	return strings.Join(lines, "")
}

// aligned returns a line for each row, so that notes can go between them without breaking the columns.
func aligned(grid [][]string) []string {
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
		notes = append(notes, e.Timestamp+", "+string(e.Status)+"\n"+summaryOf(e))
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
	bars, shown := []rune("▁▂▃▄▅▆▇█"), scores[max(len(scores)-mostShown, 0):]
	low, high := slices.Min(shown), slices.Max(shown)
	line := make([]rune, len(shown))
	for i, score := range shown {
		// Halved, so that the span of two huge scores does not overflow.
		line[i] = bars[int((score/2-low/2)/cmp.Or(high/2-low/2, 1)*float64(len(bars)-1)+0.5)]
	}
	return string(line)
}
