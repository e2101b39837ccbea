package report

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Status is the JSON that scripts depend on. A value that is unknown is null.
type Status struct {
	Version     string           `json:"version"`
	Goal        *string          `json:"goal"`
	Iterations  int              `json:"iterations"`
	Completed   int              `json:"completed"`
	Interrupted int              `json:"interrupted"`
	Fallback    int              `json:"fallback"`
	Running     *Running         `json:"running"`
	Cumulative  journal.Totals   `json:"cumulative"`
	LastRun     *journal.Summary `json:"last_run,omitempty"`
	// Entries is newest first.
	Entries []journal.Digest `json:"entries"`

	// Tasks, Task and ForTheUser are those of the run's latest goal.
	Tasks      *stage.TaskCount `json:"tasks"`
	Task       *string          `json:"current_task"`
	ForTheUser []journal.Note   `json:"for_the_user"`
	// Refused is the latest start, if that was refused.
	Refused *run.Refusal `json:"refused"`

	// State is the reading that Running came from, so that the table and the report agree with it.
	State run.Live `json:"-"`
	run   run.Run
	// journal is oldest first.
	journal []stage.Entry
	// latest is the goal that the run last worked on.
	latest journal.Goal
}

// Running is what a live run is doing.
type Running struct {
	PID       int    `json:"pid"`
	Iteration int    `json:"iteration"`
	Phase     string `json:"phase"`
	Deadline  *int64 `json:"deadline"`
}

// ReadStatus reads all that a run has stored. The caller adds the version and the goal.
func ReadStatus(r run.Run, warn func(format string, args ...any)) (Status, error) {
	log, err := journal.Read(r.JournalDir(), warn)
	if err != nil {
		return Status{}, err
	}

	s := Status{State: r.ReadLive(), run: r}
	for _, e := range log.Entries {
		s.add(e)
	}
	slices.Reverse(s.Entries)
	s.addLatestGoal()
	s.Refused = r.ReadRefusal()

	if state := s.State; state.Running() {
		s.Running = &Running{
			PID:       state.Process.PID,
			Iteration: state.Iteration,
			Phase:     state.Phase,
			Deadline:  progress.Unix(state.Deadline),
		}
	} else if state.Killed() {
		warn("the run was killed (pid %d); the same command picks up its work", state.Process.PID)
	}

	s.LastRun, err = journal.ReadSummary(r.SummaryFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		warn("skipping %s: %v", text.Relative(r.SummaryFile()), err)
	}
	return s, nil
}

func (s *Status) add(e stage.Entry) {
	e.Metric = Finite(e.Metric)
	e.Baseline = Finite(e.Baseline)
	e.Cost = Finite(e.Cost)

	s.journal = append(s.journal, e)
	s.Entries = append(s.Entries, journal.DigestOf(e))
	s.Cumulative.Add(e)

	s.Iterations++
	switch e.Status {
	case stage.Completed:
		s.Completed++
	case stage.Interrupted:
		s.Interrupted++
	case stage.Fallback:
		s.Fallback++
	}
}

// addLatestGoal takes the plan from the run's state, or from the journal in a clone that has only that.
func (s *Status) addLatestGoal() {
	s.latest = journal.LatestGoal(s.State, s.journal)
	s.State.Goal = s.latest.Title
	own, _ := splitByGoal(s.latest, s.journal)
	s.ForTheUser = notesFor(own)

	s.Tasks = s.State.Tasks
	s.Task = journal.Known(s.State.Task)
	if neverStartedHere := s.State.Process.PID == 0; neverStartedHere && len(own) > 0 {
		s.Tasks = own[len(own)-1].Tasks
	}
}

// Report tells the story of the run's latest goal.
func (s *Status) Report() Report {
	entries, earlier := splitByGoal(s.latest, s.journal)
	for i, e := range entries {
		entries[i].Subject = cmp.Or(e.Subject, text.FirstLine(journal.SummaryOf(e)))
	}

	r := New(s.run.Name, cmp.Or(s.latest.Title, s.goal()), s.shortfall(), entries)
	r.Tasks = s.Tasks
	r.Task = s.Task
	r.EarlierGoals = earlier
	r.add(readAccount(s.run))
	if s.State.Until != "" {
		r.Unchecked = ""
	}

	if reason, _, _ := s.ending(); s.shortfall() != "" {
		r.verdict = "Not done."
	} else if reason == stage.Done {
		r.verdict = "Done."
	}
	return r
}

func (s *Status) goal() string {
	if s.Goal == nil {
		return ""
	}
	return *s.Goal
}

// ending returns how the last invocation ended, if its summary says so.
func (s *Status) ending() (reason stage.Reason, code int, known bool) {
	last := s.LastRun
	if last == nil || last.Reason == nil || last.ExitCode == nil {
		return "", 0, false
	}
	return *last.Reason, *last.ExitCode, true
}

// shortfall says why a run is not simply finished, or returns "" if it is.
func (s *Status) shortfall() string {
	reason, code, _ := s.ending()
	switch {
	case s.Running != nil:
		return fmt.Sprintf("The run is still going, at iteration %d.", s.Running.Iteration)
	case s.State.Killed():
		return "The run was killed; the same command picks up its work."
	case code != stage.ExitOK:
		return fmt.Sprintf("The run ended with exit %d: %s", code, cmp.Or(s.State.Message, string(reason)))
	case reason == stage.Done && s.Tasks != nil && s.Tasks.Done < s.Tasks.Total:
		return "A task is open again; loopty --resume goes on with it."
	}
	return ""
}
