// Package panel puts a goal's checks together: what failed before the run, what judges each try, and what must pass
// in a clean checkout before the run ends well.
package panel

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"loopty/internal/check"
	"loopty/internal/check/metric"
	"loopty/internal/check/results"
	"loopty/internal/config"
	"loopty/internal/stage"
)

// A GoalChecks is a run's model-free checks, in every flow. It keeps what they know beyond one change: the baseline of
// the verify commands, what a clean checkout showed, and the branch's score.
type GoalChecks struct {
	// Results runs every command on a tree, and owns the run's clean checkout.
	Results *results.Store

	judge   *check.Judge
	shell   stage.Commander
	targets *config.Goal

	suite *Suite
	clean *CleanChecker
	// made is when the run began. A file that is newer may be one that the verify commands built.
	made time.Time
	// ratchet is nil where there is no metric.
	ratchet *metric.Ratchet
}

// A Cloner makes a fresh clone of a tree, prepared by --setup.
type Cloner func(ctx context.Context, tree string) (dir string, remove func(), err error)

// New puts a run's checks together. It runs nothing.
func New(j *check.Judge, shell stage.Commander, clone Cloner, targets *config.Goal) *GoalChecks {
	w, s := j.Work, j.Work.Settings
	store := &results.Store{
		Shell:    shell,
		Dir:      w.Dir(),
		Identify: j.Identify,
		File:     w.Run.BaselineFile(),
		Checkout: &results.Checkout{
			Make:   clone,
			Repo:   w.Repo(),
			Within: w.Project.Relative(w.Project.Dir),
			Setup:  &s.Setup,
		},
	}
	suite := &Suite{
		Results:       store,
		Trees:         j,
		Progress:      j.Progress,
		Settings:      &s.Checks,
		KnownFailures: targets.KnownFailures,
		SharesBranch:  w.From == "",
	}
	checker := &CleanChecker{
		Repo:     w.Repo(),
		Progress: j.Progress,
		Suite:    suite,
		Until:    targets.Until,
		File:     w.Run.CleanCheckFile(),
	}
	return &GoalChecks{
		Results: store,
		judge:   j,
		shell:   shell,
		targets: targets,
		suite:   suite,
		clean:   checker,
		made:    time.Now(),
	}
}

// Start finds out how the project stands before any agent works, and so which of the inferred commands can judge.
func (p *GoalChecks) Start(ctx context.Context) error {
	w, s := p.judge.Work, p.judge.Work.Settings
	if len(s.Inferred) > 0 {
		s.Verify = slices.Concat(s.Verify, s.Inferred)
		p.judge.Progress.Log("checks", "found in the project: "+strings.Join(s.Inferred, "; "))
	}

	// A flow that goes on with its own branch is still measured against where that began.
	start := w.BaseRev()
	if w.From != "" {
		fork, _ := w.Repo().MergeBase(w.From, start) // Without one, the branch as it is has to serve.
		start = cmp.Or(fork, start)
	}

	if err := p.judge.Tidily(func() error { return p.suite.Start(ctx, start) }); err != nil {
		return err
	}
	if p.targets.CleanCheck == CleanOff {
		return nil
	}
	return p.clean.Begin(start, w.Tree(), w.Carrying())
}

// StartMetric measures the branch, if the goal has a metric. Last is the journal's latest entry.
func (p *GoalChecks) StartMetric(ctx context.Context, last stage.Entry) error {
	j, w, targets := p.judge, p.judge.Work, p.targets
	line := targets.Minimize + targets.Maximize
	if line == "" {
		return nil
	}

	p.ratchet = &metric.Ratchet{
		Metric:   &metric.Metric{Tools: p.shell, Line: line, Maximize: targets.Maximize != "", MinGain: targets.MinGain},
		Trees:    j,
		Progress: j.Progress,
		Builds:   metric.Builds{Shell: p.shell, Repo: w.Repo(), Dir: w.Dir(), Commands: w.Settings.Verify, Since: p.made},
		Samples:  targets.Samples,
		Budget:   w.Settings.Interval,
	}

	j.Progress.SetPhase("baseline", time.Time{})
	p.ratchet.Recall(last)
	return j.Tidily(func() error { return p.ratchet.Follow(ctx, w.Base(), p.suite.RanAtStart()) })
}

// Checked says which commands judge the work, and which inferred ones cannot.
func (p *GoalChecks) Checked() stage.Checked {
	return stage.Checked{Commands: p.judge.Work.Settings.Verify, Dropped: p.suite.Dropped()}
}

// StillFails reports whether a verify command fails on the branch.
func (p *GoalChecks) StillFails() bool { return p.suite.StillFails() }

func (p *GoalChecks) checksAtEnd() bool {
	hasCommands := len(p.judge.Work.Settings.Verify) > 0 || p.targets.Until != ""
	return hasCommands && p.targets.CleanCheck != CleanOff
}

// Checks returns the checks of each try. The cheap ones come first, since the first failure ends the judging.
func (p *GoalChecks) Checks() []stage.Check {
	w := p.judge.Work

	checks := append(check.Scans(w.Repo(), w.Settings.Checks), p.suite.Checks()...)
	if p.targets.CleanCheck == CleanEachCommit && len(w.Settings.Verify) > 0 {
		checks = append(checks, p.clean.Verify())
	}
	if p.ratchet != nil {
		checks = append(checks, p.ratchet.Check(w.Base))
	}
	return checks
}

// CleanCheck holds a tree to the verify commands in a clean checkout. It passes in silence if there are none.
func (p *GoalChecks) CleanCheck() stage.Check {
	if !p.checksAtEnd() {
		pass := func(context.Context, stage.Change) (stage.Verdict, error) {
			return stage.Verdict{Result: stage.Pass}, nil
		}
		return stage.Check{Name: CleanName, Silent: true, Judge: pass}
	}
	return p.clean.Verify()
}

// Until returns --until as a check, if it is set.
func (p *GoalChecks) Until() []stage.Check {
	if p.targets.Until == "" {
		return nil
	}
	return []stage.Check{check.Command(check.UntilName, p.shell, p.targets.Until, 0)}
}

// OldFailures is the section of a prompt that says what failed before the run. It is empty if nothing did.
func (p *GoalChecks) OldFailures() string { return p.suite.Section() }

// A Standing is what the panel has to tell the next agent.
type Standing struct {
	// Best is the score to beat, where there is one.
	Best *float64
	// Sections holds what failed before the run, and what a clean checkout last showed.
	Sections string
}

// Prepare is called before each try of the plain loop. It measures the branch again if a person has committed.
func (p *GoalChecks) Prepare(ctx context.Context, a stage.Attempt) (Standing, error) {
	standing := Standing{Sections: p.OldFailures()}
	if isToldAlready := a.Unmet.Check == CleanName; !isToldAlready {
		standing.Sections += p.clean.Section()
	}
	if p.ratchet == nil {
		return standing, nil
	}

	err := p.judge.Tidily(func() error { return p.ratchet.Follow(ctx, p.judge.Work.Base(), false) })
	standing.Best = new(p.ratchet.Best())
	return standing, err
}

// Stamp writes into a new entry what its try will be judged by.
func (p *GoalChecks) Stamp(e *stage.Entry) {
	e.DroppedChecks = p.suite.Dropped()
	if p.ratchet != nil {
		p.ratchet.Stamp(e)
	}
}

// Settle learns from a finished try.
func (p *GoalChecks) Settle(e stage.Entry) {
	if p.ratchet != nil {
		p.ratchet.Settle(e)
	}
	if e.Outcome != stage.Kept {
		return
	}

	// The ticks of a plan are added after the checks, so the tree that they judged may not be the commit's.
	judged := e.Tree
	for _, v := range e.Verdicts {
		if v.Check == check.VerifyName {
			judged = v.Tree
		}
	}

	// These records only serve a later invocation, so this one can go on without them.
	if err := p.suite.Follow(judged, p.judge.Work.Base()); err != nil {
		p.judge.Progress.WarnOnce("the results of --verify could not be put on record: %v", err)
	}
	if p.checksAtEnd() {
		if err := p.clean.Landed(); err != nil {
			p.judge.Progress.WarnOnce("the commit that the run started from could not be put on record: %v", err)
		}
	}
}

// Confirm judges the branch in a clean checkout, if it holds work that has not been cleared there.
// It returns the verdict that failed, or the zero Verdict.
func (p *GoalChecks) Confirm(ctx context.Context) (stage.Verdict, error) {
	if !p.checksAtEnd() || !p.clean.IsDue() {
		return stage.Verdict{}, nil
	}

	j := p.judge
	j.Progress.ShowPhase(CleanName)
	v, err := check.One(ctx, p.clean.End(), stage.Standing(j.Work.BaseRev(), j.Work.Base(), ""), j.Progress.Safe)
	if err != nil {
		return stage.Verdict{}, err
	}

	j.Announce(v)
	if v.Result == stage.Pass {
		return stage.Verdict{}, nil
	}
	return v, nil
}

// Conclude holds a run that a cap or `loopty stop` would end with exit 0 to the clean checkout too.
// Any other ending is returned as it is.
func (p *GoalChecks) Conclude(ctx context.Context, ending error) error {
	stop := stage.AsStop(ending)
	if ending == nil || stop.Code != stage.ExitOK || ctx.Err() != nil {
		return ending
	}

	defer p.judge.Progress.ClearLine()
	failed, err := p.Confirm(ctx)
	if err != nil {
		return err
	}
	if failed.Result != "" {
		return stop.FellShort("the work fails in a clean checkout")
	}
	return stop
}

// Closing returns the last screen's lines on what failed before the run.
func (p *GoalChecks) Closing() []string {
	closing := p.suite.Closing()
	if len(closing) > 0 {
		closing = append([]string{""}, closing...)
	}
	return closing
}

// Proof says what shows that the goal is met. Claim is the reason to think so where there is no --until.
func (p *GoalChecks) Proof(claim string) string {
	passedClean := p.clean.Passed(p.judge.Work.Base())

	switch {
	case p.targets.Until != "" && passedClean:
		return "the goal is met: --until passed in a clean checkout"
	case p.targets.Until != "":
		return "the goal is met: --until passed in the working folder"
	case p.suite.StillFails():
		return claim + ", though tests that failed before the run still fail"
	case passedClean && len(p.judge.Work.Settings.Inferred) > 0:
		return claim + ", and the project's checks passed in a clean checkout"
	case passedClean:
		return claim + ", and --verify passed in a clean checkout"
	}
	return claim
}

// Close deletes the clean checkout, if there is one.
func (p *GoalChecks) Close() { p.Results.Checkout.Close() }
