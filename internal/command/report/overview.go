package report

import (
	"cmp"
	"fmt"
	"strings"

	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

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
		row.Ending, row.ExitCode = s.shortEnding()
		if neverStarted := row.Ending == nil && s.Iterations == 0; neverStarted {
			continue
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

func (s *Status) shortEnding() (word *string, exitCode *int) {
	reason, code, known := s.ending()
	switch {
	case s.Running != nil:
		return new("running"), nil
	case s.Refused != nil:
		return new("refused"), &s.Refused.Code
	case s.State.Killed():
		return new("killed"), nil
	case known:
		return new(string(reason)), &code
	}
	return nil, nil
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
		ending := cmp.Or(text.Line(value(row.Ending), 20), "-")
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

		branch, goal := cmp.Or(value(row.Branch), "-"), cmp.Or(text.Line(value(row.Goal), 50), "-")
		grid = append(grid, []string{row.Run, branch, ending, fmt.Sprint(row.Iterations), tasks, ahead, behind, goal})
	}
	return strings.Join(Aligned(grid), "")
}
