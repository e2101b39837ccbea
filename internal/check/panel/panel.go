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
	"loopty/internal/check/weakened"
	"loopty/internal/config"
	"loopty/internal/config/infer"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// GoalChecks is a run's model-free checks, in every flow. It keeps what they know beyond one change: the baseline of
// the verify commands, what a clean checkout showed, and the branch's score.
type GoalChecks struct {
	Suite

	judge   *check.Judge
	work    *workspace.Workspace
	shell   stage.Commander
	targets *config.Goal

	// made is when the run began. A file that is newer may be one that the verify commands built.
	made time.Time
	// ratchet is nil where there is no metric.
	ratchet *metric.Ratchet

	until untilState
	clean cleanState
	// cleared is the last tree on which every command passed in a clean checkout with no help.
	cleared string
	// hasWarned is set once the user knows that a clean checkout cannot tell.
	hasWarned bool
}

// untilState outlasts an invocation. Without it, an edit that made --until easier while it still failed would pass
// for the user's own in the next one.
type untilState struct {
	Line string `yaml:"command"`
	// Start is the commit from before the agents' work toward it, and Reached names the files that they have left.
	Start   string `yaml:"start"`
	Reached string `yaml:"reached"`
}

func (p *GoalChecks) untilFile() string { return p.work.Run.StateFile("until.yaml") }

// auditStart returns the commit whose files are the user's. That is the head, unless nobody but the agents has changed
// the branch since an earlier invocation worked toward the same --until.
func (p *GoalChecks) auditStart() string {
	w := p.work
	p.until, _ = run.Load[untilState](p.untilFile()) // A record that cannot be read is as good as none.

	goesOn := p.until.Line == p.targets.Until && p.until.Reached == p.judge.Identify(w.Base())
	if !goesOn || w.Repo().Resolve(p.until.Start+"^{tree}") == "" {
		p.until = untilState{Line: p.targets.Until, Start: w.BaseRev()}
	}
	return p.until.Start
}

// New puts a run's checks together. It runs nothing.
func New(j *check.Judge, shell stage.Commander, cloner *check.Shell, targets *config.Goal) *GoalChecks {
	w, s := j.Work, j.Work.Settings
	store := &results.Store{
		Shell:    shell,
		Dir:      w.Dir(),
		Identify: j.Identify,
		File:     w.Run.BaselineFile(),
		Checkout: &results.Checkout{
			Clone:      cloner.Clone,
			TempPrefix: w.Run.TempPrefix(),
			Repo:       w.Repo(),
			Within:     w.Project.Relative(w.Project.Dir),
			Setup:      &s.Setup,
		},
	}
	suite := Suite{
		Results:       store,
		trees:         j,
		progress:      j.Progress,
		settings:      &s.Checks,
		knownFailures: targets.KnownFailures,
		sharesBranch:  w.From == "",
	}
	return &GoalChecks{Suite: suite, judge: j, work: w, shell: shell, targets: targets, made: time.Now()}
}

// Start finds out how the project stands before any agent works, and so which of the inferred commands can judge.
func (p *GoalChecks) Start(ctx context.Context) error {
	w, s := p.work, p.work.Settings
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

	if err := p.judge.Tidily(func() error { return p.measureStart(ctx, start) }); err != nil {
		return err
	}
	if p.targets.CleanCheck == CleanOff {
		return nil
	}
	return p.beginClean(start)
}

// GainChecks starts again, as the next invocation would, if no command judges the work and the branch may have gained
// one: a new project gets its manifest and its first tests from the agents. It reports whether there are commands now.
func (p *GoalChecks) GainChecks(ctx context.Context) (bool, error) {
	w, s := p.work, p.work.Settings
	if !s.Infers || len(s.Verify) > 0 || w.Carrying() || w.BaseRev() == p.startTree {
		return false, nil
	}

	lines := infer.Infer(w.Dir(), "").Lines()
	if slices.Equal(lines, s.Inferred) {
		if len(p.red) == 0 {
			return false, nil
		}

		// Most runners fail for as long as they find no test.
		changed, err := w.Repo().Differing(p.startTree, w.Base())
		if err != nil || !slices.ContainsFunc(changed, weakened.IsTestPath) {
			return false, err
		}
	}

	s.Inferred, p.dropped, p.red = lines, nil, nil
	err := p.Start(ctx)
	return len(s.Verify) > 0, err
}

// StartMetric measures the branch, if the goal has a metric. Last is the journal's latest entry.
func (p *GoalChecks) StartMetric(ctx context.Context, last stage.Entry) error {
	j, w, targets := p.judge, p.work, p.targets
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
	return j.Tidily(func() error { return p.ratchet.Follow(ctx, w.Base(), p.ranAtStart) })
}

// Checked says which commands judge the work, and which inferred ones cannot.
func (p *GoalChecks) Checked() stage.Checked {
	return stage.Checked{Commands: p.settings.Verify, Dropped: p.dropped, Cleared: p.cleared}
}

func (p *GoalChecks) checksAtEnd() bool {
	hasCommands := len(p.settings.Verify) > 0 || p.targets.Until != ""
	return hasCommands && p.targets.CleanCheck != CleanOff
}

// Checks returns the checks of each try. The cheap ones come first, since the first failure ends the judging.
func (p *GoalChecks) Checks() []stage.Check {
	w := p.work

	checks := append(check.Scans(w.Repo(), w.Settings.Checks), p.verifyChecks()...)
	if p.targets.CleanCheck == CleanEachCommit && len(w.Settings.Verify) > 0 {
		checks = append(checks, p.CleanCheck())
	}
	if p.ratchet != nil {
		checks = append(checks, p.ratchet.Check(w.Base))
	}
	return checks
}

// Until returns --until as a check, if it is set.
func (p *GoalChecks) Until() []stage.Check {
	if p.targets.Until == "" {
		return nil
	}
	return []stage.Check{check.Command(check.UntilName, p.shell, p.targets.Until, 0)}
}

// A Standing is what the checks have to tell the next agent.
type Standing struct {
	// Best is the score to beat, where there is one.
	Best *float64
	// Sections holds what failed before the run, and what a clean checkout last showed.
	Sections string
}

// Prepare is called before each try of the plain loop. It measures the branch again if a person has committed.
func (p *GoalChecks) Prepare(ctx context.Context, a stage.Attempt) (Standing, error) {
	standing := Standing{Sections: p.OldFailures()}
	if isToldAlready := a.Unmet.Check == CleanName; p.clean.Fault != "" && !isToldAlready {
		standing.Sections += "\n# What a clean checkout last showed\n\nThe run cannot end well until this is fixed. " +
			"It is checked again at the end.\n\n" + text.Fence(p.clean.Fault) + "\n"
	}
	if p.ratchet == nil {
		return standing, nil
	}

	err := p.judge.Tidily(func() error { return p.ratchet.Follow(ctx, p.work.Base(), false) })
	standing.Best = new(p.ratchet.Best())
	return standing, err
}

// Stamp writes into a new entry what its try will be judged by.
func (p *GoalChecks) Stamp(e *stage.Entry) {
	e.DroppedChecks = p.dropped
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
	if err := p.follow(judged, p.work.Base()); err != nil {
		p.judge.Progress.WarnOnce("the results of --verify could not be put on record: %v", err)
	}
	if p.until.Line != "" {
		p.until.Reached = p.judge.Identify(p.work.Base())
		if err := run.Save(p.untilFile(), p.until); err != nil {
			p.judge.Progress.WarnOnce("the commit that --until started from could not be put on record: %v", err)
		}
	}
	if p.checksAtEnd() && !p.clean.Landed {
		p.clean.Landed = true
		if err := run.Save(p.work.Run.CleanCheckFile(), p.clean); err != nil {
			p.judge.Progress.WarnOnce("the commit that the run started from could not be put on record: %v", err)
		}
	}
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

// Proof says what shows that the goal is met. Claim is the reason to think so where there is no --until.
func (p *GoalChecks) Proof(claim string) string {
	passedClean := p.cleared == p.work.Base()

	switch {
	case p.targets.Until != "" && passedClean:
		return "the goal is met: --until passed in a clean checkout"
	case p.targets.Until != "":
		return "the goal is met: --until passed in the working folder"
	case p.StillFails():
		return claim + ", though tests that failed before the run still fail"
	case passedClean && len(p.settings.Inferred) > 0:
		return claim + ", and the project's checks passed in a clean checkout"
	case passedClean:
		return claim + ", and --verify passed in a clean checkout"
	}
	return claim
}

// Close deletes the clean checkout, if there is one.
func (p *GoalChecks) Close() { p.Results.Checkout.Close() }

// Audit returns what keeps the checks of a stage that is about to begin the user's.
// Wanted returns the goal, with the user's notes and the task at hand.
func (p *GoalChecks) Audit(tools stage.Tools, wanted func() string) *weakened.Audit {
	j, w := p.judge, p.work

	var red []stage.Check
	for _, line := range p.red {
		red = append(red, check.Command(check.VerifyName, p.shell, line, 0))
	}

	return &weakened.Audit{
		Repo:    w.Repo(),
		Within:  w.Project.Relative(w.Project.Dir),
		Trees:   j,
		Red:     red,
		Tools:   tools,
		Goal:    wanted,
		Strict:  w.Settings.StrictTests,
		Start:   p.auditStart(),
		Carried: w.Tree(),
	}
}

// Unchecked returns the last screen's lines for a run whose work no command and no reviewer judged.
func (p *GoalChecks) Unchecked() []string {
	s, targets := p.work.Settings, p.targets
	hasCommand := len(s.Verify) > 0 || len(s.Review) > 0 || targets.Until+targets.Minimize+targets.Maximize != ""
	if hasCommand || s.Critic {
		return nil
	}
	return []string{"", "No check ran on this work. To have it tested, name a command with --verify."}
}
