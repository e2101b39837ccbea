package panel

// This file runs a run's commands in a clean checkout, where no ignored file, untracked file, empty folder or old build
// can help them.
//
// A failure there proves little by itself, since many projects need files that git ignores. So the commands get a
// second try, with the files that were there before the run. If they still fail, the work is at fault. It is also at
// fault if a clean checkout passed before it, and it is not if no checkout but the user's own ever passed.

import (
	"context"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/results"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// CleanName is the check's name.
const CleanName = "clean"

// The values of --clean-check, beside the default.
const (
	CleanEachCommit = "each"
	CleanOff        = "off"
)

// A CleanChecker judges trees in clean checkouts.
type CleanChecker struct {
	Repo     *git.Repo
	Progress check.Progress
	// Suite has the verify commands, and Until is the goal's command, or "".
	Suite *Suite
	Until string
	// File keeps the state for the next invocation.
	File string

	state cleanState
	// cleared is the last tree on which every command passed with no help.
	cleared string
	// hasWarned is set once the user knows that a clean checkout cannot tell.
	hasWarned bool
}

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

// Begin notes how things stand at the start, unless an earlier invocation left work that is not cleared.
// Present is the tree of the files in the run's folder, and carrying says that it holds such work.
func (c *CleanChecker) Begin(start, present string, carrying bool) (err error) {
	c.state, err = run.Load[cleanState](c.File)
	if err == nil && (c.state.Landed || carrying) && c.leadsTo(start) {
		return nil
	}

	extras, err := results.ListExtras(c.Repo, present)
	if err != nil {
		return err
	}
	c.state = cleanState{Start: start, AtStart: c.Suite.AtStart(), Extras: extras}
	return run.Save(c.File, c.state)
}

// leadsTo reports whether the work on record is still on the way to the given start.
func (c *CleanChecker) leadsTo(start string) bool {
	switch {
	case c.state.Start == "":
		return false
	case c.Repo.Resolve(c.state.Start+"^{commit}") == "":
		return c.Repo.Resolve(c.state.Start+"^{tree}") != ""
	}
	return c.Repo.IsAncestor(c.state.Start, start)
}

// Landed records that work has reached the branch.
func (c *CleanChecker) Landed() error {
	if c.state.Landed {
		return nil
	}

	c.state.Landed = true
	return run.Save(c.File, c.state)
}

// IsDue reports whether there is work on the branch that has not been cleared.
func (c *CleanChecker) IsDue() bool { return c.state.Landed }

// Passed reports whether every command was seen to pass on the tree in a clean checkout.
func (c *CleanChecker) Passed(tree string) bool { return c.cleared == tree }

// Section is what a work prompt says of a fault that is not known to be fixed. It is empty if there is none.
func (c *CleanChecker) Section() string {
	if c.state.Fault == "" {
		return ""
	}
	return "\n# What a clean checkout last showed\n\nThe run cannot end well until this is fixed. " +
		"It is checked again at the end.\n\n" + text.Fence(c.state.Fault) + "\n"
}

// Verify is the check that holds a tree to the verify commands.
func (c *CleanChecker) Verify() stage.Check {
	judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		return c.judge(ctx, change.Tree, c.Suite.Settings.Verify)
	}
	return stage.Check{Name: CleanName, Judge: judge}
}

// End is the check that judges the branch's tree by all of the commands, before the run ends well.
func (c *CleanChecker) End() stage.Check { return stage.Check{Name: CleanName, Judge: c.judgeEnd} }

func (c *CleanChecker) judgeEnd(ctx context.Context, change stage.Change) (stage.Verdict, error) {
	lines := c.Suite.Settings.Verify
	if c.Until != "" && !slices.Contains(lines, c.Until) {
		lines = append(slices.Clone(lines), c.Until)
	}

	verdict, err := c.judge(ctx, change.Tree, lines)
	if err != nil {
		return verdict, err
	}

	c.state.Landed = verdict.Result != stage.Pass
	c.state.Fault = ""
	if c.state.Landed {
		c.state.Fault = text.Clip(ui.Safe(verdict.Summary+"\n"+verdict.Output), 3<<10)
	}
	return verdict, run.Save(c.File, c.state)
}

func (c *CleanChecker) judge(ctx context.Context, tree string, lines []string) (stage.Verdict, error) {
	bare, err := c.try(ctx, tree, results.Clean, lines)
	if err != nil {
		return stage.Verdict{}, err
	}
	if bare.failed == "" {
		c.cleared = tree
		return stage.Verdict{Result: stage.Pass, Summary: "in a clean checkout, " + bare.verdict.Summary}, nil
	}

	// If a fresh clone passed before the work, then whatever it lacks now, a teammate's clone will lack too.
	before, err := c.atStart(ctx, results.Clean, lines, bare.failed)
	if err != nil {
		return stage.Verdict{}, err
	}
	if !before.Failed() {
		return c.blame(tree, bare.verdict, "; it passed there before this work")
	}

	helped := bare
	if !c.state.Extras.IsEmpty() {
		helped, err = c.try(ctx, tree, results.CleanWithExtras, lines)
		if err != nil {
			return stage.Verdict{}, err
		}
		if helped.failed == "" {
			summary := "in a clean checkout with the files that git leaves out, " + helped.verdict.Summary
			return stage.Verdict{Result: stage.Pass, Summary: summary}, nil
		}

		before, err = c.atStart(ctx, results.CleanWithExtras, lines, helped.failed)
		if err != nil {
			return stage.Verdict{}, err
		}
	}

	// A command that a plan added to the run has no past to excuse it.
	if _, wasThere := c.Suite.AtStart()[helped.failed]; !wasThere && helped.failed != c.Until {
		return c.blame(tree, helped.verdict, "")
	}

	// A command that fared worse in a clone before any work needs something else, such as the folder's own path.
	here, isVerify := c.state.AtStart[helped.failed]
	wasUnmet := !isVerify && helped.failed == c.Until
	if before.SetupError == nil && (wasUnmet || !IsWorse(here, before)) {
		return c.blame(tree, helped.verdict, "")
	}

	if !c.hasWarned {
		c.hasWarned = true
		c.Progress.Warn("in a clean checkout, %s. It fails there on the starting commit too, so loopty cannot tell "+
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

// try runs the commands on a tree. A failure beside what --setup built from another tree gets a new checkout.
func (c *CleanChecker) try(ctx context.Context, tree string, place results.Place, lines []string) (attempt, error) {
	q := results.Query{Tree: tree, Place: place, Extras: c.state.Extras}
	store := c.Suite.Results

	// A command may need what the one before it built, so either all of them run or none does.
	for _, q.Line = range lines {
		r, found := store.Recorded(q)
		q.Again = !found
		if !found || r.Failed() {
			break
		}
	}

	tried, err := c.runInOrder(ctx, q, lines)
	if err != nil || tried.failed == "" || !q.Again || !store.Checkout.MayBeStale(tree) {
		return tried, err
	}
	store.Checkout.Close()
	return c.runInOrder(ctx, q, lines)
}

func (c *CleanChecker) runInOrder(ctx context.Context, q results.Query, lines []string) (attempt, error) {
	var passed []string
	for _, q.Line = range lines {
		verdict, err := c.Suite.Judge(ctx, q)
		if err != nil {
			return attempt{}, err
		}

		// Old failures may be excused as a check of the work, but never as proof that the goal is met.
		if r, _ := c.Suite.Results.Recorded(q); q.Line == c.Until {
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
func (c *CleanChecker) atStart(
	ctx context.Context, place results.Place, lines []string, wanted string,
) (r results.Result, err error) {
	q := results.Query{Tree: c.state.Start, Place: place, Extras: c.state.Extras}
	for _, q.Line = range lines[:slices.Index(lines, wanted)+1] {
		here := c.state.AtStart[q.Line]
		q.ReadTests = here.Failed() && here.Tests != nil
		r, err = c.Suite.Results.Result(ctx, q)
		if err != nil {
			break
		}
	}
	return r, err
}

// blame is the verdict on work that passes only in the run's own folder.
func (c *CleanChecker) blame(tree string, failed stage.Verdict, because string) (stage.Verdict, error) {
	extras, err := results.ListExtras(c.Repo, tree)
	if err != nil {
		return stage.Verdict{}, err
	}
	likely := slices.DeleteFunc(extras.NewSince(c.state.Extras), git.IsOurs)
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
