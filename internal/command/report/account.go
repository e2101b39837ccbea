package report

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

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

// add works an account into the report.
func (r *Report) add(a Account) {
	r.account = a
	r.Description = redacted(withoutNotes(a.Description))
	r.PullRequest = journal.Known(a.PullRequest)

	for _, remark := range a.Tests {
		r.Tests = append(r.Tests, line(remark))
	}
	for _, finding := range a.Open {
		r.Problems = append(r.Problems, Problem{Text: text.Line(redacted(finding), 1000)})
	}
}

// withoutNotes drops what a reply has for the loop and for the list of notes, which has a section of its own.
func withoutNotes(reply string) string {
	var kept strings.Builder
	skipping := false
	for line := range text.Markdown(reply) {
		if line.Level > 0 {
			skipping = slices.Contains([]string{"for the user", "worth remembering"}, strings.ToLower(line.Title))
		}
		if !skipping && !strings.HasPrefix(line.Text, "LOOPTY: ") {
			kept.WriteString(line.Text)
		}
	}
	return strings.TrimSpace(kept.String())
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
