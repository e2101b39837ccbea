package judge

import (
	"cmp"
	"context"
	"time"

	"loopty/internal/check"
	"loopty/internal/check/baseline"
	"loopty/internal/check/clean"
	"loopty/internal/check/gain"
	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/workspace"
)

// A Panel is the plain loop's model-free checks. It keeps what they know beyond one change: the baseline of the
// verify commands, what a clean checkout showed, and the branch's score.
type Panel struct {
	// Claim is the reason to think that the goal is met, where there is no --until. "" is the agent's word.
	Claim string

	judge   *Judge
	targets *config.Goal

	suite *baseline.Suite
	clean *clean.Checker
	// ratchet is nil where there is no metric.
	ratchet *gain.Ratchet
}

// NewPanel puts a goal's checks together. It runs nothing.
func NewPanel(j *Judge, tools stage.Tools, targets *config.Goal) *Panel {
	w, s := j.Work, j.Work.Settings
	p := &Panel{judge: j, targets: targets}

	p.suite = &baseline.Suite{
		Tools:         tools,
		Trees:         j,
		Progress:      j.Progress,
		Lines:         s.Verify,
		Retries:       s.Retries,
		KnownFailures: targets.KnownFailures,
		File:          w.Run.BaselineFile(),
	}

	p.clean = &clean.Checker{
		Repo:     w.Repo(),
		Progress: j.Progress,
		Verify:   p.suite.Commands(),
		File:     w.Run.CleanCheckFile(),
		Checkouts: &clean.Checkouts{
			Tools:  tools,
			Repo:   w.Repo(),
			Within: w.Project.Relative(w.Project.Dir),
			Setup:  s.Setup,
			Reuse:  targets.CleanCheck == clean.EachCommit,
		},
	}
	if targets.Until != "" {
		p.clean.Until = []check.Command{check.Shell(check.UntilName, tools, targets.Until)}
	}

	if line := targets.Minimize + targets.Maximize; line != "" {
		p.ratchet = &gain.Ratchet{
			Metric:   &check.Metric{Tools: tools, Line: line, Maximize: targets.Maximize != "", MinGain: targets.MinGain},
			Trees:    j,
			Progress: j.Progress,
			Builds:   gain.Builds{Repo: w.Repo(), Dir: w.Dir(), Commands: p.suite.Commands(), Since: time.Now()},
			Samples:  targets.Samples,
			Budget:   s.Interval,
		}
	}
	return p
}

// Start finds out how the branch stands before any agent works. Last is the journal's latest entry.
func (p *Panel) Start(ctx context.Context, last stage.Entry) error {
	w := p.judge.Work
	if err := workspace.NoticeKilledVisit(w); err != nil {
		return err
	}
	if p.checksAtEnd() {
		p.clean.Begin(w.BaseRev())
	}

	return p.judge.tidily(func() error {
		if err := p.suite.Start(ctx, w.Base()); err != nil || p.ratchet == nil {
			return err
		}

		p.judge.Progress.SetPhase("baseline", time.Time{})
		p.ratchet.Recall(last)
		return p.ratchet.Follow(ctx, w.Base(), p.suite.RanAtStart())
	})
}

func (p *Panel) checksAtEnd() bool {
	isOn := p.targets.CleanCheck == clean.AtEnd || p.targets.CleanCheck == clean.EachCommit
	return isOn && len(p.clean.Verify)+len(p.clean.Until) > 0
}

// Checks returns the checks of each try. The cheap ones come first, since the first failure ends the judging.
func (p *Panel) Checks() []stage.Check {
	w := p.judge.Work
	commands := []string{p.targets.Until, p.targets.Minimize, p.targets.Maximize}
	watched := check.Watched{Dir: w.Project.Relative(w.Project.Dir), Lines: commands}

	checks := append(check.Scans(w.Repo(), w.Settings.Checks, watched), p.suite.Checks()...)
	if p.targets.CleanCheck == clean.EachCommit && len(p.clean.Verify) > 0 {
		checks = append(checks, p.clean.Each())
	}
	if p.ratchet != nil {
		checks = append(checks, p.ratchet.Check(w.Base))
	}
	return checks
}

// Until returns --until as a check, if it is set.
func (p *Panel) Until() []stage.Check {
	var checks []stage.Check
	for _, command := range p.clean.Until {
		checks = append(checks, command.Check())
	}
	return checks
}

// A Standing is what the panel has to tell the next agent.
type Standing struct {
	// Best is the score to beat, where there is one.
	Best *float64
	// Sections holds what failed before the run, and what a clean checkout last showed.
	Sections string
}

// Prepare is called before each try. It measures the branch again if a person has committed.
func (p *Panel) Prepare(ctx context.Context, a stage.Attempt) (Standing, error) {
	standing := Standing{Sections: p.suite.Section()}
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

// Stamp writes into a new entry the score that its attempt has to beat.
func (p *Panel) Stamp(e *stage.Entry) {
	if p.ratchet != nil {
		p.ratchet.Stamp(e)
	}
}

// Settle learns from a finished try.
func (p *Panel) Settle(e stage.Entry) {
	if p.ratchet != nil {
		p.ratchet.Settle(e)
	}

	// These records only serve a later invocation, so this one can go on without them.
	if err := p.suite.Follow(p.judge.Work.Base()); err != nil {
		p.judge.Progress.WarnOnce("the results of --verify could not be put on record: %v", err)
	}
	if e.Outcome == stage.Kept && p.checksAtEnd() {
		if err := p.clean.Landed(); err != nil {
			p.judge.Progress.WarnOnce("the commit that the run started from could not be put on record: %v", err)
		}
	}
}

// Confirm judges the branch in a clean checkout, if it holds work that has not been cleared there.
// It returns the verdict that failed, or the zero Verdict.
func (p *Panel) Confirm(ctx context.Context) (stage.Verdict, error) {
	if !p.clean.IsDue() {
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

// Findings is what the panel has to say once the run is over.
type Findings struct {
	// Proof says who found the goal to be met, if it was: the agent, or a command that loopty saw pass.
	Proof string
	// Closing holds lines for the last screen.
	Closing []string
}

// Findings sums the run up.
func (p *Panel) Findings() Findings {
	closing := p.suite.Closing()
	if len(closing) > 0 {
		closing = append([]string{""}, closing...)
	}
	return Findings{Proof: p.proof(), Closing: closing}
}

func (p *Panel) proof() string {
	tree := p.judge.Work.Base()
	claim := cmp.Or(p.Claim, "the agent says the goal is met")

	switch {
	case p.clean.Passed(check.UntilName, tree):
		return "the goal is met: --until passed in a clean checkout"
	case p.targets.Until != "":
		return "the goal is met: --until passed in the working folder"
	case p.suite.KnownFailures && p.suite.StillFails():
		return "the agent says the goal is met, though tests that failed before the run still fail"
	case p.clean.Passed(check.VerifyName, tree):
		return claim + ", and --verify passed in a clean checkout"
	}
	return claim
}

// Close deletes the clean checkout, if one was kept.
func (p *Panel) Close() { p.clean.Checkouts.Close() }
