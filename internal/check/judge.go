package check

// This file runs checks, bounds their verdicts, and undoes what the checks themselves do to the checkout.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"loopty/internal/check/critic"
	"loopty/internal/git"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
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
	err := j.Tidily(func() error {
		for i, c := range checks {
			// New files stay for now, since this check may need what an earlier one built.
			if i > 0 {
				if err := j.undo("a check", true); err != nil {
					return err
				}
			}
			if !c.Silent {
				j.Progress.SetPhase(c.Name, time.Time{})
			}

			v, err := One(ctx, c, change, j.Progress.Safe)
			if err != nil {
				return err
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
		return nil
	})
	return verdicts, err
}

// Tidily calls a function that runs commands, and then undoes what they did to the checkout.
func (j *Judge) Tidily(run func() error) error {
	failure := run()
	return cmp.Or(j.UndoSideEffects("a check"), failure)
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

// Visit lets a check run commands on other trees in the run's own folder, as Trees describes.
func (j *Judge) Visit(phase string, use func(show func(tree string) error) error) error {
	j.Progress.ShowPhase(phase)

	failure := j.Work.Visit(use)
	return cmp.Or(j.undo("a check", true), failure)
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

// One is how every check is run. The verdict names its check and its tree, and is bounded.
func One(ctx context.Context, c stage.Check, change stage.Change, safe func(string) string) (stage.Verdict, error) {
	v, err := c.Judge(ctx, change)
	if ctx.Err() != nil {
		return stage.Verdict{}, context.Cause(ctx)
	}
	if err != nil {
		return stage.Verdict{}, err
	}

	v.Check = c.Name
	v.Tree = change.Tree
	return Bound(v, safe), nil
}

// Bound cuts a verdict so that it fits in a journal and a prompt. Safe takes the secrets out of its text.
func Bound(v stage.Verdict, safe func(string) string) stage.Verdict {
	brief := func(s string) string { return text.Clip(safe(s), 1000) }
	v.Summary = brief(v.Summary)
	v.Output = text.Clip(safe(v.Output), 12<<10)
	v.Opening = text.Clip(safe(v.Opening), 2<<10)

	v.Findings = firstFew(v.Findings)
	for i := range v.Findings {
		f := &v.Findings[i]
		f.File = brief(f.File)
		f.Evidence = brief(f.Evidence)
		f.Fix = brief(f.Fix)
	}

	v.Criteria = firstFew(v.Criteria)
	for i := range v.Criteria {
		c := &v.Criteria[i]
		c.Criterion = brief(c.Criterion)
		c.Evidence = brief(c.Evidence)
		c.Test = brief(c.Test)
	}

	v.Questions = firstFew(v.Questions)
	for i, question := range v.Questions {
		v.Questions[i] = brief(question)
	}
	return v
}

// firstFew returns a copy, so that the check's own list stays as it was.
func firstFew[T any](items []T) []T {
	const most = 100
	return slices.Clone(items[:min(len(items), most)])
}

// Progress is where a check that lasts for a whole run tells the user what it found.
type Progress interface {
	// Log writes a line of progress under a word, such as the check's name.
	Log(word, detail string)
	// Warn writes a warning.
	Warn(format string, args ...any)
}

// Trees lets a check run commands on other files than the present ones, in the run's own folder.
// That is the one place where the project's dependencies are sure to be.
type Trees interface {
	// Visit calls work, which may call show to put the files of any tree or commit in place.
	// Afterwards the present files are back. New files that the commands made stay, since a later one may need them.
	Visit(phase string, work func(show func(tree string) error) error) error
	// Identify names a tree's files outside .loopty/, so that committing the journal changes nothing.
	Identify(tree string) string
}
