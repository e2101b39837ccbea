package main

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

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

	// state is the reading that Running came from, so that the table and the report agree with it.
	state live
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
	s := status{Version: version, Goal: known(in.goalTitle(r, state)), Iterations: len(j.entries), Entries: make([]statusEntry, 0, len(j.entries)), state: state}
	for i, e := range slices.Backward(j.entries) {
		e.Metric, e.Baseline, e.Cost = report.Finite(e.Metric), report.Finite(e.Baseline), report.Finite(e.Cost)
		j.entries[i] = e
		s.Entries = append(s.Entries, newStatusEntry(e))
		switch e.Status {
		case stage.Completed:
			s.Completed++
		case stage.Interrupted:
			s.Interrupted++
		case stage.Fallback:
			s.Fallback++
		}
	}
	for _, e := range j.entries {
		s.Cumulative.add(e)
	}
	if state.running() {
		s.Running = &running{state.Process.PID, state.Iteration, state.Phase, unixOrNil(state.Deadline)}
	} else if state.killed() {
		in.ui.Warn("the run was killed (pid %d); the same command picks up its work", state.Process.PID)
	}
	source, err := text.ReadFile(r.summaryFile(), text.MaxFile)
	if err == nil {
		s.LastRun = &summary{}
		if _, err = decodeHeader(source, s.LastRun); err == nil && *s.LastRun == (summary{}) {
			err = errors.New("it has no header")
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.LastRun = nil
		in.ui.Warn("skipping %s: %v", text.Relative(r.summaryFile()), err)
	}
	return s, j.entries, nil
}

// goalTitle is the first line of the prompt file, unless the run was given its goal some other way.
func (in *invocation) goalTitle(r run, state live) string {
	if state.Goal != "" && (r.name != defaultRun || state.running() || state.GoalFile != "") {
		return state.Goal
	}
	for _, path := range []string{filepath.Join(r.record, "prompt.md"), in.promptPath()} {
		if prompt, err := config.ReadPrompt(path, knownSettings()); err == nil && !prompt.Missing && (r.name != defaultRun || path == in.promptPath()) {
			return prompt.Title()
		}
	}
	return state.Goal
}
