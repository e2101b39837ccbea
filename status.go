package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"loopty/internal/check"
	"loopty/internal/config"
	"loopty/internal/report"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// status is the JSON that scripts depend on. A value that is unknown is null.
type status struct {
	Version     string        `json:"version"`
	Goal        *string       `json:"goal"`
	Iterations  int           `json:"iterations"`
	Completed   int           `json:"completed"`
	Interrupted int           `json:"interrupted"`
	Fallback    int           `json:"fallback"`
	Running     *running      `json:"running"`
	Cumulative  totals        `json:"cumulative"`
	LastRun     *summary      `json:"last_run,omitempty"`
	Entries     []statusEntry `json:"entries"`
}

type running struct {
	PID       int    `json:"pid"`
	Iteration int    `json:"iteration"`
	Phase     string `json:"phase"`
	Deadline  *int64 `json:"deadline"`
}

type statusEntry struct {
	Iteration    int            `json:"iteration"`
	Timestamp    string         `json:"timestamp"`
	Status       stage.Status   `json:"status"`
	FilesChanged *int           `json:"files_changed"`
	Insertions   *int           `json:"insertions"`
	Deletions    *int           `json:"deletions"`
	Seconds      *int           `json:"duration_seconds"`
	Summary      string         `json:"summary"`
	Subject      *string        `json:"subject"`
	Outcome      *stage.Outcome `json:"outcome"`
	Commit       *string        `json:"commit"`
	Ref          *string        `json:"ref"`
	Cost         *float64       `json:"cost_usd"`
	Metric       *float64       `json:"metric"`
	Warnings     []string       `json:"warnings"`
}

func newStatusEntry(e stage.Entry) statusEntry {
	return statusEntry{e.Iteration, e.Timestamp, e.Status, e.FilesChanged, e.Insertions, e.Deletions, e.Seconds, summaryOf(e),
		known(e.Subject), known(e.Outcome), known(e.Commit), known(e.Ref), e.Cost, e.Metric, append([]string{}, e.Warnings...)}
}

func known[S ~string](s S) *S {
	if s == "" {
		return nil
	}
	return &s
}

// viewCommand is a command that looks at a run, or controls one.
func viewCommand(name, operands, summary string, view func(context.Context, *invocation, run) error, settings ...any) command {
	selection := new(config.Selection)
	return command{name: name, operands: operands, summary: summary, group: groupControl, settings: append(settings, selection),
		run: func(ctx context.Context, in *invocation) error {
			r, err := in.project.pickRun(selection.Run)
			if err != nil {
				return err
			}
			return view(ctx, in, r)
		}}
}

func statusCommand() command {
	return viewCommand("status", "", "show a run, live or finished; -V adds each summary", func(_ context.Context, in *invocation, r run) error {
		s, entries, err := in.readStatus(r)
		if err != nil {
			return err
		}
		if in.wantsJSON() {
			return in.ui.JSON(s)
		}
		in.ui.Result(s.table(r, entries, in.Verbose))
		return nil
	})
}

func (in *invocation) readStatus(r run) (status, []stage.Entry, error) {
	j, err := readJournal(r.journalDir(), in.ui.Warn)
	if err != nil {
		return status{}, nil, err
	}
	state := r.readLive()
	s := status{Version: version, Goal: known(in.goalTitle(r, state)), Iterations: len(j.entries), Entries: make([]statusEntry, 0, len(j.entries))}
	for i, e := range slices.Backward(j.entries) {
		e.Metric, e.Baseline, e.Cost = report.Finite(e.Metric), report.Finite(e.Baseline), report.Finite(e.Cost)
		j.entries[i] = e
		s.Entries = append(s.Entries, newStatusEntry(e))
		s.Cumulative.add(e)
		switch e.Status {
		case stage.Completed:
			s.Completed++
		case stage.Interrupted:
			s.Interrupted++
		case stage.Fallback:
			s.Fallback++
		}
	}
	if state.running() {
		s.Running = &running{state.Process.PID, state.Iteration, state.Phase, unixOrNil(state.Deadline)}
	} else if state.killed() {
		in.ui.Warn("the run was killed (pid %d); the same command picks up its work", state.Process.PID)
	}
	source, err := text.ReadFile(r.summaryFile(), text.MaxFile)
	if err == nil {
		s.LastRun = &summary{}
		_, err = decodeHeader(source, s.LastRun)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.LastRun = nil
		in.ui.Warn("skipping %s: %v", text.Relative(r.summaryFile()), err)
	}
	return s, j.entries, nil
}

// goalTitle is the first line of the prompt file, unless the run was given its goal some other way.
func (in *invocation) goalTitle(r run, state live) string {
	if state.Goal != "" && (r.name != defaultRun || state.running()) {
		return state.Goal
	}
	for _, path := range []string{filepath.Join(r.record, "prompt.md"), in.promptPath()} {
		if prompt, err := config.ReadPrompt(path, knownSettings()); err == nil && !prompt.Missing && (r.name != defaultRun || path == in.promptPath()) {
			return prompt.Title()
		}
	}
	return state.Goal
}

func (s status) table(r run, entries []stage.Entry, verbose bool) string {
	var b strings.Builder
	fact := func(name, value string) { fmt.Fprintf(&b, "%-9s%s\n", name, value) }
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
	} else if last := s.LastRun; last != nil && last.Reason != nil && last.ExitCode != nil {
		fact("Ended", fmt.Sprintf("%s (exit %d)", *last.Reason, *last.ExitCode))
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
	var grid strings.Builder
	w := tabwriter.NewWriter(&grid, 0, 0, 2, ' ', 0)
	row := func(metric string, cells ...string) {
		if scored {
			cells = slices.Insert(cells, len(cells)-1, metric)
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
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
		row(metric, fmt.Sprint(e.Iteration), text.Line(outcome, 30), cmp.Or(text.Line(shortCommit(e.Commit), 7), "-"), size, took, cost, text.Line(cmp.Or(e.Subject, summaryOf(e)), 60))
	}
	_ = w.Flush()
	// Notes go between the rows afterwards, so that they do not break the columns.
	lines := strings.SplitAfter(grid.String(), "\n")
	for i, e := range entries {
		for _, note := range notesOn(e, verbose) {
			lines[i+1] += "     " + strings.ReplaceAll(note, "\n", "\n     ") + "\n"
		}
	}
	return strings.Join(lines, "")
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
