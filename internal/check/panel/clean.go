package panel

// This file runs a run's commands in a clean checkout, where no ignored file, untracked file, empty folder or old build
// can help them.
//
// A failure there proves little by itself, since many projects need files that git ignores. So the commands get a
// second try, with the files that were there before the run. If they still fail, the work is at fault. It is also at
// fault if a clean checkout passed before it, and it is not if no checkout but the user's own ever passed.

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/results"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// CleanName is the check's name.
const CleanName = "clean"

// The values of --clean-check, beside the default.
const (
	CleanEachCommit = "each"
	CleanOff        = "off"
)

// cleanState outlasts an invocation until its work has been cleared. Without it, running the same command again would
// take the faulty commit for the start, and the agent's ignored files for the user's.
type cleanState struct {
	// Start is the commit, or under --no-commit the tree, from before the work.
	Start string `yaml:"start"`
	// AtStart is what each verify command said of it in the run's own folder, which also held the Extras.
	AtStart map[string]results.Result `yaml:"at_start,omitempty"`
	Extras  results.Extras            `yaml:"extras,omitempty"`
	// Landed is set while there is work on the branch that has not been cleared.
	Landed bool `yaml:"landed"`
	// Fault is what the last check at an ending found, if it blamed the work.
	Fault string `yaml:"fault,omitempty"`
}

// beginClean notes how things stand at the start, unless an earlier invocation left work that is not cleared.
func (p *GoalChecks) beginClean(start string) (err error) {
	p.clean, err = run.Load[cleanState](p.work.Run.CleanCheckFile())
	if err == nil && (p.clean.Landed || p.work.Carrying()) && p.clean.Start != "" {
		// Under --no-commit the record names a tree. A commit counts only while the branch still descends from it.
		repo, recorded := p.work.Repo(), p.clean.Start
		isTree := repo.Resolve(recorded+"^{commit}") == "" && repo.Resolve(recorded+"^{tree}") != ""
		if isTree || repo.IsAncestor(recorded, start) {
			return nil
		}
	}

	extras, err := results.ListExtras(p.work.Repo(), p.work.Tree())
	if err != nil {
		return err
	}
	p.clean = cleanState{Start: start, AtStart: p.start, Extras: extras}
	return run.Save(p.work.Run.CleanCheckFile(), p.clean)
}

// CleanCheck holds a tree to the verify commands in a clean checkout. It passes in silence if there are none.
func (p *GoalChecks) CleanCheck() stage.Check {
	isOff := !p.checksAtEnd()
	judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		if isOff {
			return stage.Verdict{Result: stage.Pass}, nil
		}
		return p.inCleanCheckout(ctx, change.Tree, p.settings.Verify)
	}
	return stage.Check{Name: CleanName, Silent: isOff, Judge: judge}
}

// Confirm judges the branch by all of the commands in a clean checkout, if it holds work that has not been cleared
// there. It returns the verdict that failed, or the zero Verdict.
func (p *GoalChecks) Confirm(ctx context.Context) (stage.Verdict, error) {
	if !p.checksAtEnd() || !p.clean.Landed {
		return stage.Verdict{}, nil
	}

	lines := p.settings.Verify
	if until := p.targets.Until; until != "" && !slices.Contains(lines, until) {
		lines = append(slices.Clone(lines), until)
	}

	p.judge.Progress.ShowPhase(CleanName)
	v, err := p.inCleanCheckout(ctx, p.work.Base(), lines)
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return stage.Verdict{}, err
	}
	v.Check = CleanName
	v.Tree = p.work.Base()
	v = check.Bound(v, p.judge.Progress.Safe)
	p.judge.Announce(v)

	var failed stage.Verdict
	p.clean.Landed = v.Result != stage.Pass
	p.clean.Fault = ""
	if p.clean.Landed {
		failed = v
		p.clean.Fault = text.Clip(v.Summary+"\n"+v.Output, 3<<10)
	}
	return failed, run.Save(p.work.Run.CleanCheckFile(), p.clean)
}

// inCleanCheckout judges a tree by some commands, and by the rules at the head of this file.
func (p *GoalChecks) inCleanCheckout(ctx context.Context, tree string, lines []string) (stage.Verdict, error) {
	bare, err := p.tryClean(ctx, tree, results.Clean, lines)
	if err != nil {
		return stage.Verdict{}, err
	}
	if bare.failed == "" {
		p.cleared = tree
		return stage.Verdict{Result: stage.Pass, Summary: "in a clean checkout, " + bare.verdict.Summary}, nil
	}

	// If a fresh clone passed before the work, then whatever it lacks now, a teammate's clone will lack too.
	before, err := p.atStart(ctx, results.Clean, lines, bare.failed)
	if err != nil {
		return stage.Verdict{}, err
	}
	if !before.Failed() {
		return p.blame(tree, bare.verdict, "; it passed there before this work")
	}

	helped := bare
	if !p.clean.Extras.IsEmpty() {
		helped, err = p.tryClean(ctx, tree, results.CleanWithExtras, lines)
		if err != nil {
			return stage.Verdict{}, err
		}
		if helped.failed == "" {
			summary := "in a clean checkout with the files that git leaves out, " + helped.verdict.Summary
			return stage.Verdict{Result: stage.Pass, Summary: summary}, nil
		}

		before, err = p.atStart(ctx, results.CleanWithExtras, lines, helped.failed)
		if err != nil {
			return stage.Verdict{}, err
		}
	}

	// A command that a plan added to the run has no past to excuse it.
	if _, wasThere := p.start[helped.failed]; !wasThere && helped.failed != p.targets.Until {
		return p.blame(tree, helped.verdict, "")
	}

	// A command that fared worse in a clone before any work needs something else, such as the folder's own path.
	here, isVerify := p.clean.AtStart[helped.failed]
	wasUnmet := !isVerify && helped.failed == p.targets.Until
	if before.SetupError == nil && (wasUnmet || !isWorse(here, before)) {
		return p.blame(tree, helped.verdict, "")
	}

	if !p.hasWarned {
		p.hasWarned = true
		p.progress.Warn("in a clean checkout, %s. It fails there on the starting commit too, so loopty cannot tell "+
			"whether the work is complete. If a fresh clone needs preparing, pass --setup CMD", helped.verdict.Summary)
	}
	return stage.Verdict{Result: stage.Pass, Summary: "a clean checkout could not confirm the work"}, nil
}

// An attempt is a run of some commands in order, up to the first that fails.
type attempt struct {
	// failed is that command, or "". The verdict is its own, or else sums up the passes.
	failed  string
	verdict stage.Verdict
}

// tryClean runs the commands on a tree. A failure beside what --setup built from another tree gets a new checkout.
func (p *GoalChecks) tryClean(ctx context.Context, tree string, place results.Place, lines []string) (attempt, error) {
	q := results.Query{Tree: tree, Place: place, Extras: p.clean.Extras}
	store := p.Results

	// A command may need what the one before it built, so either all of them run or none does.
	for _, q.Line = range lines {
		r, found := store.Recorded(q)
		q.Again = !found
		if !found || r.Failed() {
			break
		}
	}

	tried, err := p.runInOrder(ctx, q, lines)
	if err != nil || tried.failed == "" || !q.Again || !store.Checkout.MayBeStale(tree) {
		return tried, err
	}
	store.Checkout.Close()
	return p.runInOrder(ctx, q, lines)
}

func (p *GoalChecks) runInOrder(ctx context.Context, q results.Query, lines []string) (attempt, error) {
	var passed []string
	for _, q.Line = range lines {
		verdict, err := p.judgeClean(ctx, q)
		if err != nil {
			return attempt{}, err
		}

		// Old failures may be excused as a check of the work, but never as proof that the goal is met.
		if r, _ := p.Results.Recorded(q); q.Line == p.targets.Until {
			verdict = r.Verdict()
		}
		if verdict.Result != stage.Pass {
			return attempt{failed: q.Line, verdict: verdict}, nil
		}
		passed = append(passed, verdict.Summary)
	}
	return attempt{verdict: stage.Verdict{Result: stage.Pass, Summary: strings.Join(passed, "; ")}}, nil
}

// atStart returns what one of the commands makes of the starting commit, once those before it have run.
func (p *GoalChecks) atStart(
	ctx context.Context, place results.Place, lines []string, wanted string,
) (r results.Result, err error) {
	q := results.Query{Tree: p.clean.Start, Place: place, Extras: p.clean.Extras}
	for _, q.Line = range lines[:slices.Index(lines, wanted)+1] {
		here := p.clean.AtStart[q.Line]
		q.ReadTests = here.Failed() && here.Tests != nil
		r, err = p.Results.Result(ctx, q)
		if err != nil {
			break
		}
	}
	return r, err
}

// blame is the verdict on work that passes only in the run's own folder.
func (p *GoalChecks) blame(tree string, failed stage.Verdict, because string) (stage.Verdict, error) {
	extras, err := results.ListExtras(p.work.Repo(), tree)
	if err != nil {
		return stage.Verdict{}, err
	}
	likely := slices.DeleteFunc(extras.NewSince(p.clean.Extras), git.IsOurs)
	if len(likely) == 0 {
		likely = slices.DeleteFunc(extras.NewSince(results.Extras{}), git.IsOurs)
	}

	summary := "in a clean checkout, " + failed.Summary + because
	explanation := "The work leans on something that is not in the commit, such as an ignored or untracked file, " +
		"an empty folder or an old build. Change the work or .gitignore so that a fresh clone has all that it needs.\n"
	if len(likely) > 0 {
		summary += ", so it may need " + text.List(likely[:min(len(likely), 3)])
		explanation += "These are in the working folder and not in the commit, newest first:\n  " +
			strings.Join(likely[:min(len(likely), 20)], "\n  ") + "\n"
	}
	return stage.Verdict{Result: stage.Fail, Summary: summary, Output: explanation + "\n" + failed.Output}, nil
}
