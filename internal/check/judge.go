package check

// This file runs checks, bounds their verdicts, and undoes what the checks themselves do to the checkout.

import (
	"context"
	"slices"
	"time"

	"loopty/internal/check/critic"
	"loopty/internal/git"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/workspace"
	"loopty/internal/workspace/keep"
)

// A Judge runs the checks of one run.
type Judge struct {
	Work      *workspace.Workspace
	Guard     *keep.Ledger
	RepoWatch *workspace.RepoWatch
	Progress  *progress.Reporter
	// Verbose prints all that a failing check said.
	Verbose bool
}

// Run runs checks up to the first that does not pass. An error means that one of them could not judge.
func (j *Judge) Run(ctx context.Context, checks []stage.Check, change stage.Change) ([]stage.Verdict, error) {
	var verdicts []stage.Verdict
	err := j.Tidily(func() (err error) {
		verdicts, err = j.runInOrder(ctx, checks, change)
		return err
	})
	return verdicts, err
}

// Tidily calls a function that runs commands, and then undoes what they did to the checkout.
func (j *Judge) Tidily(run func() error) error {
	failure := run()
	if err := j.UndoSideEffects("a check"); err != nil {
		return err
	}
	return failure
}

func (j *Judge) runInOrder(ctx context.Context, checks []stage.Check, change stage.Change) ([]stage.Verdict, error) {
	var verdicts []stage.Verdict
	for i, c := range checks {
		// New files stay for now, since this check may need what an earlier one built.
		if i > 0 {
			if err := j.undo("a check", true); err != nil {
				return verdicts, err
			}
		}
		if !c.Silent {
			j.Progress.SetPhase(c.Name, time.Time{})
		}

		v, err := One(ctx, c, change, j.Progress.Safe)
		if err != nil {
			return verdicts, err
		}

		hasNews := v.Result != stage.Pass || len(v.Findings)+len(v.Undo)+len(v.TestChanges) > 0
		if hasNews || !c.Silent {
			verdicts = append(verdicts, v)
			j.Announce(v)
		}
		if v.Result != stage.Pass {
			break
		}
	}
	return verdicts, nil
}

// NoteRefusal makes a commit hook's complaint the verdict that the next agent reads.
func (j *Judge) NoteRefusal(e *stage.Entry, refusal *git.Refusal) {
	v := Bound(stage.Verdict{
		Check:   stage.HookCheck,
		Result:  stage.Fail,
		Veto:    true,
		Summary: "the commit was refused",
		Output:  refusal.Output,
	}, j.Progress.Safe)
	j.Announce(v)
	e.Verdicts = slices.Insert(e.Verdicts, 0, v)
}

// Announce prints a verdict.
func (j *Judge) Announce(v stage.Verdict) {
	passed := v.Result == stage.Pass
	switch {
	case v.Result == stage.Wait:
	case passed && len(v.Findings) > 0 && v.Check != critic.Name:
		for _, f := range v.Findings {
			j.Progress.Warn("%s: %s", v.Check, stage.Locate(f))
		}
	case !passed && j.Verbose:
		j.Progress.Log(v.Check, stage.Detail(v))
	case v.Summary != "":
		j.Progress.Log(v.Check, v.Summary)
	}
}

// Visit lets a check run commands on other trees in the run's own folder, as check.Trees describes.
func (j *Judge) Visit(phase string, use func(show func(tree string) error) error) error {
	j.Progress.ShowPhase(phase)

	failure := j.Work.Visit(use)
	if err := j.undo("a check", true); err != nil {
		return err
	}
	return failure
}

// Identify names the files of a tree or a commit, outside .loopty/.
func (j *Judge) Identify(rev string) string {
	tree, err := j.Work.Repo().TreeOf(rev)
	if err != nil {
		return rev
	}
	return j.Work.Identify(tree)
}

// UndoSideEffects takes out what a check, or an agent that may not write, has done to the checkout.
func (j *Judge) UndoSideEffects(culprit string) error { return j.undo(culprit, false) }

func (j *Judge) undo(culprit string, spareNew bool) error {
	if !j.Work.Touched() {
		return nil
	}
	if err := j.Guard.Check(); err != nil {
		return err
	}
	return j.Work.UndoSideEffects(culprit, spareNew)
}
