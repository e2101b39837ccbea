package report

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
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
	// latest is the goal that the run last worked on. Own has its entries, and earlier sums up the others.
	latest  journal.Goal
	own     []stage.Entry
	earlier []EarlierGoal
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

	s := Status{State: r.ReadLive(), Refused: r.ReadRefusal(), run: r}
	byStatus := map[stage.Status]int{}
	for _, e := range log.Entries {
		e.Metric, e.Baseline, e.Cost = finite(e.Metric), finite(e.Baseline), finite(e.Cost)
		s.journal = append(s.journal, e)
		s.Entries = append(s.Entries, journal.DigestOf(e))
		s.Cumulative.Add(e)
		byStatus[e.Status]++
	}
	slices.Reverse(s.Entries)
	s.Iterations = len(s.journal)
	s.Completed = byStatus[stage.Completed]
	s.Interrupted = byStatus[stage.Interrupted]
	s.Fallback = byStatus[stage.Fallback]

	s.latest = journal.LatestGoal(s.State, s.journal)
	s.State.Goal = s.latest.Title
	s.own, s.earlier = splitByGoal(s.latest, s.journal)
	s.ForTheUser = notesFor(s.own)

	// The plan comes from the run's state, or from the journal in a clone that has only that.
	s.Tasks = s.State.Tasks
	s.Task = journal.Known(s.State.Task)
	if neverStartedHere := s.State.Process.PID == 0; neverStartedHere && len(s.own) > 0 {
		s.Tasks = s.own[len(s.own)-1].Tasks
	}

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

// Report tells the story of the run's latest goal.
func (s *Status) Report() Report {
	entries := slices.Clone(s.own)
	for i, e := range entries {
		entries[i].Subject = cmp.Or(e.Subject, text.FirstLine(journal.SummaryOf(e)))
	}

	r := New(s.run.Name, cmp.Or(s.latest.Title, text.OrZero(s.Goal)), s.shortfall(), entries)
	r.Tasks = s.Tasks
	r.Task = s.Task
	r.EarlierGoals = s.earlier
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

// An Account is what a flow knows of its run beyond the journal. It is stored, so that every report has it.
type Account struct {
	// Description is an agent's Markdown on the finished work.
	Description string `json:"description,omitempty"`
	// Criteria is what the work had to meet.
	Criteria []Criterion `json:"criteria,omitempty"`
	// Tests says where the tests did not simply go from failing to passing.
	Tests []string `json:"tests,omitempty"`
	// Open has the findings that the run went on from, or ended on.
	Open []string `json:"open,omitempty"`
	// Estimated and Measured count the agents that the flow meant to start, and did.
	Estimated string `json:"estimated,omitempty"`
	Measured  string `json:"measured,omitempty"`
	// PullRequest is its address, once there is one.
	PullRequest string `json:"pull_request,omitempty"`
}

// A Criterion is one of a plan's, with the commits that meet it.
type Criterion struct {
	Text    string `json:"text"`
	Commits string `json:"commits"`
}

func accountFile(r run.Run) string { return r.StateFile("account.json") }

// readAccount returns the zero Account for a run that has none, as the plain loop has not.
func readAccount(r run.Run) Account {
	a, _ := run.Load[Account](accountFile(r))
	return a
}

// Amend changes a run's account. Only the holder of the run's lock may call it.
func Amend(r run.Run, change func(*Account)) error {
	a := readAccount(r)
	change(&a)

	if err := run.Save(accountFile(r), a); err != nil {
		return fmt.Errorf("saving the run's account: %w", err)
	}
	return nil
}

// Current is the report of the run that this process holds, as it will read if the run ends so. Nil is done.
func Current(r run.Run, ending error) (Report, error) {
	s, err := ReadStatus(r, journal.Quietly)
	if err != nil {
		return Report{}, err
	}

	stop := stage.AsStop(ending)
	s.Running = nil
	s.LastRun = &journal.Summary{Reason: &stop.Reason, ExitCode: &stop.Code}
	s.State.Message = stop.Message
	return s.Report(), nil
}

// File is where Save puts a run's report.
func File(r run.Run) string { return filepath.Join(r.RecordDir, "report.md") }

// Save writes Current to the run's report.md, and returns it.
func Save(r run.Run, ending error) (Report, error) {
	story, err := Current(r, ending)
	if err != nil {
		return story, err
	}

	if err := text.WriteFile(File(r), []byte(story.Markdown())); err != nil {
		return story, fmt.Errorf("writing the report: %w", err)
	}
	return story, nil
}

// NotePullRequest puts the address of a finished run's pull request into its reports.
func NotePullRequest(r run.Run, url string) error {
	if readAccount(r).PullRequest == url {
		return nil
	}
	if err := Amend(r, func(a *Account) { a.PullRequest = url }); err != nil {
		return err
	}

	_, err := Save(r, nil)
	return err
}

// add works an account into the report.
func (r *Report) add(a Account) {
	r.account = a
	r.PullRequest = journal.Known(a.PullRequest)

	// The description is an agent's reply. What it has for the loop goes, and the notes have a section of their own.
	var kept strings.Builder
	skipping := false
	for line := range text.Markdown(a.Description) {
		if line.Level > 0 {
			skipping = slices.Contains([]string{"for the user", "worth remembering"}, strings.ToLower(line.Title))
		}
		if !skipping && !strings.HasPrefix(line.Text, "LOOPTY: ") {
			kept.WriteString(line.Text)
		}
	}
	r.Description = ui.Safe(strings.TrimSpace(kept.String()))

	for _, remark := range a.Tests {
		r.Tests = append(r.Tests, line(remark))
	}
	for _, finding := range a.Open {
		r.Problems = append(r.Problems, Problem{Text: text.Line(ui.Safe(finding), 1000)})
	}
}
