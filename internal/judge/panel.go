package judge

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"loopty/internal/check"
	"loopty/internal/check/baseline"
	"loopty/internal/check/clean"
	"loopty/internal/check/gain"
	"loopty/internal/check/results"
	"loopty/internal/config"
	"loopty/internal/stage"
)

// A Panel is a run's model-free checks, in every flow. It keeps what they know beyond one change: the baseline of
// the verify commands, what a clean checkout showed, and the branch's score.
type Panel struct {
	// Results runs every command on a tree, and owns the run's clean checkout.
	Results *results.Store

	judge   *Judge
	shell   stage.Commander
	targets *config.Goal

	suite *baseline.Suite
	clean *clean.Checker
	// made is when the run began. A file that is newer may be one that the verify commands built.
	made time.Time
	// ratchet is nil where there is no metric.
	ratchet *gain.Ratchet
}

// A Cloner makes a fresh clone of a tree, prepared by --setup.
type Cloner func(ctx context.Context, tree string) (dir string, remove func(), err error)

// NewPanel puts a run's checks together. It runs nothing.
func NewPanel(j *Judge, shell stage.Commander, clone Cloner, targets *config.Goal) *Panel {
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
	suite := &baseline.Suite{
		Results:       store,
		Trees:         j,
		Progress:      j.Progress,
		Settings:      &s.Checks,
		KnownFailures: targets.KnownFailures,
		SharesBranch:  w.From == "",
	}
	checker := &clean.Checker{
		Repo:     w.Repo(),
		Progress: j.Progress,
		Suite:    suite,
		Until:    targets.Until,
		File:     w.Run.CleanCheckFile(),
	}
	return &Panel{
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
func (p *Panel) Start(ctx context.Context) error {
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

	if err := p.judge.tidily(func() error { return p.suite.Start(ctx, start) }); err != nil {
		return err
	}
	if p.targets.CleanCheck == clean.Off {
		return nil
	}
	return p.clean.Begin(start, w.Tree(), w.Carrying())
}

// StartMetric measures the branch, if the goal has a metric. Last is the journal's latest entry.
func (p *Panel) StartMetric(ctx context.Context, last stage.Entry) error {
	j, w, targets := p.judge, p.judge.Work, p.targets
	line := targets.Minimize + targets.Maximize
	if line == "" {
		return nil
	}

	p.ratchet = &gain.Ratchet{
		Metric:   &check.Metric{Tools: p.shell, Line: line, Maximize: targets.Maximize != "", MinGain: targets.MinGain},
		Trees:    j,
		Progress: j.Progress,
		Builds:   gain.Builds{Shell: p.shell, Repo: w.Repo(), Dir: w.Dir(), Commands: w.Settings.Verify, Since: p.made},
		Samples:  targets.Samples,
		Budget:   w.Settings.Interval,
	}

	j.Progress.SetPhase("baseline", time.Time{})
	p.ratchet.Recall(last)
	return j.tidily(func() error { return p.ratchet.Follow(ctx, w.Base(), p.suite.RanAtStart()) })
}

// Checked says which commands judge the work, and which inferred ones cannot.
func (p *Panel) Checked() stage.Checked {
	return stage.Checked{Commands: p.judge.Work.Settings.Verify, Dropped: p.suite.Dropped()}
}

// StillFails reports whether a verify command fails on the branch.
func (p *Panel) StillFails() bool { return p.suite.StillFails() }

func (p *Panel) checksAtEnd() bool {
	hasCommands := len(p.judge.Work.Settings.Verify) > 0 || p.targets.Until != ""
	return hasCommands && p.targets.CleanCheck != clean.Off
}

// Checks returns the checks of each try. The cheap ones come first, since the first failure ends the judging.
func (p *Panel) Checks() []stage.Check {
	w := p.judge.Work

	checks := append(check.Scans(w.Repo(), w.Settings.Checks), p.suite.Checks()...)
	if p.targets.CleanCheck == clean.EachCommit && len(w.Settings.Verify) > 0 {
		checks = append(checks, p.clean.Verify())
	}
	if p.ratchet != nil {
		checks = append(checks, p.ratchet.Check(w.Base))
	}
	return checks
}

// CleanCheck holds a tree to the verify commands in a clean checkout. It passes in silence if there are none.
func (p *Panel) CleanCheck() stage.Check {
	if !p.checksAtEnd() {
		pass := func(context.Context, stage.Change) (stage.Verdict, error) {
			return stage.Verdict{Result: stage.Pass}, nil
		}
		return stage.Check{Name: clean.Name, Silent: true, Judge: pass}
	}
	return p.clean.Verify()
}

// Until returns --until as a check, if it is set.
func (p *Panel) Until() []stage.Check {
	if p.targets.Until == "" {
		return nil
	}
	return []stage.Check{check.Command(check.UntilName, p.shell, p.targets.Until, 0)}
}

// OldFailures is the section of a prompt that says what failed before the run. It is empty if nothing did.
func (p *Panel) OldFailures() string { return p.suite.Section() }

// A Standing is what the panel has to tell the next agent.
type Standing struct {
	// Best is the score to beat, where there is one.
	Best *float64
	// Sections holds what failed before the run, and what a clean checkout last showed.
	Sections string
}

// Prepare is called before each try of the plain loop. It measures the branch again if a person has committed.
func (p *Panel) Prepare(ctx context.Context, a stage.Attempt) (Standing, error) {
	standing := Standing{Sections: p.OldFailures()}
	if isToldAlready := a.Unmet.Check == clean.Name; !isToldAlready {
		standing.Sections += p.clean.Section()
	}
	if p.ratchet == nil {
		return standing, nil
	}

	err := p.judge.tidily(func() error { return p.ratchet.Follow(ctx, p.judge.Work.Base(), false) })
	standing.Best = new(p.ratchet.Best())
	return standing, err
}

// Stamp writes into a new entry what its try will be judged by.
func (p *Panel) Stamp(e *stage.Entry) {
	e.DroppedChecks = p.suite.Dropped()
	if p.ratchet != nil {
		p.ratchet.Stamp(e)
	}
}

// Settle learns from a finished try.
func (p *Panel) Settle(e stage.Entry) {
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
func (p *Panel) Confirm(ctx context.Context) (stage.Verdict, error) {
	if !p.checksAtEnd() || !p.clean.IsDue() {
		return stage.Verdict{}, nil
	}

	j := p.judge
	j.Progress.ShowPhase(clean.Name)
	v, err := One(ctx, p.clean.End(), stage.Standing(j.Work.BaseRev(), j.Work.Base(), ""), j.Progress.Safe)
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
func (p *Panel) Conclude(ctx context.Context, ending error) error {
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
func (p *Panel) Closing() []string {
	closing := p.suite.Closing()
	if len(closing) > 0 {
		closing = append([]string{""}, closing...)
	}
	return closing
}

// Proof says what shows that the goal is met. Claim is the reason to think so where there is no --until.
func (p *Panel) Proof(claim string) string {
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
func (p *Panel) Close() { p.Results.Checkout.Close() }
