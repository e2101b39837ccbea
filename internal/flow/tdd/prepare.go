package tdd

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/check/proof"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// dir is the project's folder in the run's checkout.
func (f *flow) dir() string { return filepath.Join(f.repo.Root, f.options.Within) }

// prepare settles the plan and the commands, readies the checkout, and sees how the suite stands.
func (f *flow) prepare(ctx context.Context) error {
	if err := f.settlePlan(ctx); err != nil || f.options.PlanOnly {
		return err
	}
	f.runner.SetSetup(f.plan.Commands.Setup)

	// A product has nothing to set up or test yet.
	if f.options.Kind == Product {
		f.suite = f.newSuite()
		return nil
	}

	if first := f.plan.Slices[0]; f.earlier.built(first) {
		return f.recallBaseline(ctx, f.earlier.lastOf(first.step("red")).Base)
	}
	if err := f.setUp(ctx); err != nil {
		return err
	}

	// The user's own command has been tried before the plan, unless the plan adds a set-up.
	if f.suite != nil && f.plan.Commands.Setup == f.options.Setup {
		return nil
	}
	baseline, err := f.takeBaseline(ctx, "HEAD")
	if err != nil {
		return err
	}
	return f.adopt(baseline)
}

func (f *flow) newSuite() *proof.Suite {
	return &proof.Suite{
		Tools:    f.runner,
		Repo:     f.repo,
		Commands: f.plan.Commands.Test,
		Within:   f.options.Within,
		Globs:    f.options.TestPaths,
		Bug:      f.options.Kind == Bugfix,
	}
}

// takeBaseline runs the suite on the commit that the first slice starts from.
func (f *flow) takeBaseline(ctx context.Context, start string) (proof.Baseline, error) {
	f.runner.Say("running %s in a clean checkout, to see how the suite stands", f.plan.Commands.Test)
	f.suite = f.newSuite()
	return f.suite.Baseline(ctx, f.repo.Resolve(start))
}

// recallBaseline takes the baseline again for a run that has built a slice. That shows its commands to work by now,
// so it does not matter if they cannot run on the commit that it began with.
func (f *flow) recallBaseline(ctx context.Context, start string) error {
	baseline, err := f.takeBaseline(ctx, start)
	if errors.Is(err, stage.ErrSetup) {
		return nil
	}
	f.failedBefore = baseline.Failing
	f.remarks = baseline.Remarks
	return err
}

// adopt refuses a suite with which nothing could be proved, and otherwise notes what fails already.
func (f *flow) adopt(b proof.Baseline) error {
	switch {
	case b.Refusal != nil && b.Unread && f.options.Kind == Bugfix:
		f.unread = b.Refusal
		return nil
	case b.Refusal != nil:
		return b.Refusal
	}

	f.failedBefore = b.Failing
	f.remarks = b.Remarks
	for _, remark := range b.Remarks {
		f.runner.Warn("%s", remark)
	}
	return nil
}

// tryUsersTest refuses the user's test command before a planner is paid, unless a set-up in the plan could help it.
func (f *flow) tryUsersTest(ctx context.Context) error {
	if f.options.Kind == Product || f.options.Test == "" || settled(f.earlier.lastOf("plan")) {
		return nil
	}

	baseline, err := f.takeBaseline(ctx, "HEAD")
	if err != nil {
		return err
	}

	hasSetup := f.options.Setup != "" || f.options.Usual.Setup != ""
	if baseline.Refusal != nil && !hasSetup {
		f.suite = nil
		return nil
	}
	return f.adopt(baseline)
}

// setUp runs the plan's set-up command in the run's checkout, which has had the user's already.
func (f *flow) setUp(ctx context.Context) error {
	line := f.plan.Commands.Setup
	if line == f.options.Setup {
		return nil
	}

	out, err := f.runner.Shell(ctx, stage.Command{Line: line})
	if err != nil {
		return err
	}
	if out.Exit != 0 {
		return stage.Stopf(stage.Usage, "the plan's set-up command, %s, failed:\n%s", line, text.Tail(out.Text, 2000)).
			Hintf("run the same command again with --setup CMD")
	}
	return nil
}

// settlePlan has a plan made, or recalls it. A bug needs none: it is one slice.
func (f *flow) settlePlan(ctx context.Context) error {
	f.plan = Plan{Commands: f.options.commands()}
	if f.options.Kind != Bugfix {
		return f.makePlan(ctx)
	}

	var err error
	f.plan.Commands.Test, err = f.options.BugsTests()
	f.plan.Slices = []Slice{{Number: 1, Title: "Fix: " + Title(f.request)}}
	return err
}

func (f *flow) makePlan(ctx context.Context) error {
	if err := f.tryUsersTest(ctx); err != nil {
		return err
	}

	sound := stage.Check{Name: "plan", Silent: true, Judge: f.judgePlan}
	review := f.critic(prompt{Gate: "plan", step: "plan"}, critic.Options{Model: cheapModel, NoCode: true})
	checks := []stage.Check{sound, review}
	e, err := f.must(ctx, stage.Stage{Key: "plan", Next: f.next(stage.Plan, Slice{}), Checks: checks})
	if err != nil {
		return err
	}

	plan, err := planOf(e, f.options.commands())
	if err != nil {
		return stage.Stopf(stage.Usage, "the plan in journal %s cannot be used: %v", e.File, err).
			Hintf("give the flags that the run began with, or start again with --branch NAME")
	}
	f.plan = plan

	if e.Result != stage.Pass {
		f.leaveOpen(e.Stage, "the plan")
	}
	f.runner.Say("planned %s, tested by %s; estimate: %s",
		text.Count(len(plan.Slices), "slice"), plan.Commands.Test, f.options.Estimate(len(plan.Slices)))
	return save(f.options.PlanFile(), f.planPage())
}

// judgePlan adopts a plan that is well formed, so that the reviewer is shown it.
func (f *flow) judgePlan(ctx context.Context, c stage.Change) (stage.Verdict, error) {
	plan, err := readPlan(c.Reply, f.options.commands())
	if err != nil {
		return stage.Verdict{Result: stage.Fail, Summary: text.Line(err.Error(), 1000)}, nil
	}

	f.plan = plan
	return f.tryCommands(ctx, c.Tree)
}

// tryCommands sends back a plan whose own commands cannot run, while they can still be changed.
// The planner may have no shell with which to find that out.
//
// A linter or a build that runs and fails is dropped instead. No slice is planned to mend it, so it would fail them all.
func (f *flow) tryCommands(ctx context.Context, tree string) (stage.Verdict, error) {
	planned, users := f.plan.Commands, f.options.commands()
	given := slices.Concat([]string{"", users.Setup}, users.Test, users.Verify)
	lines := slices.DeleteFunc(slices.Concat([]string{planned.Setup}, planned.Test, planned.Verify),
		func(line string) bool { return slices.Contains(given, line) })
	if len(lines) == 0 {
		return pass, nil
	}

	dir, remove, err := f.runner.Checkout(ctx, tree)
	if err != nil {
		return stage.Verdict{}, err
	}
	defer remove()

	verdict := pass
	for _, line := range lines {
		try := f.tryCommand
		if slices.Contains(planned.Test, line) && f.options.Kind != Product {
			try = f.tryTest
		}

		v, err := try(ctx, line, dir)
		if err != nil || v.Result != stage.Pass {
			return v, err
		}
		verdict.Dropped = append(verdict.Dropped, v.Dropped...)
		verdict.Findings = append(verdict.Findings, v.Findings...)
	}

	f.plan.drop(verdict.Dropped)
	return verdict, nil
}

// tryTest also sends back a test command with which nothing could be proved.
func (f *flow) tryTest(ctx context.Context, line, clone string) (stage.Verdict, error) {
	refusal, err := f.newSuite().Try(ctx, line, clone)
	if err != nil || refusal == nil {
		return pass, err
	}

	summary, output, _ := strings.Cut(refusal.Message, "\n")
	return stage.Verdict{Result: stage.Fail, Summary: summary + ": " + chooseAnother, Output: output}, nil
}

const chooseAnother = "choose another command, or have the set-up provide what it needs"

func (f *flow) tryCommand(ctx context.Context, line, clone string) (stage.Verdict, error) {
	dir := filepath.Join(clone, f.options.Within)
	out, err := f.runner.Shell(ctx, stage.Command{Line: f.trial(line), Dir: dir})
	if err != nil && !stage.CannotRun(out.Exit) {
		return stage.Verdict{}, err
	}

	setupFailed := line == f.plan.Commands.Setup && out.Exit != 0
	if stage.CannotRun(out.Exit) || setupFailed {
		summary := fmt.Sprintf("`%s` cannot run in a fresh clone on this machine: %s", line, chooseAnother)
		return stage.Verdict{Result: stage.Fail, Summary: summary, Output: out.Text}, nil
	}
	if out.Exit != 0 {
		warning := stage.Finding{Severity: stage.Minor, Evidence: line + " fails before any change, so it is dropped"}
		return stage.Verdict{Result: stage.Pass, Dropped: []string{line}, Findings: []stage.Finding{warning}}, nil
	}
	return pass, nil
}

var program = regexp.MustCompile(`^([\w-]+)(\s|$)`)

// trial returns the line that shows whether a command can run. A product has no files yet, so all that can
// be asked is whether the program is installed, and not even that if the set-up might install it.
func (f *flow) trial(line string) string {
	if f.options.Kind != Product {
		return line
	}

	m := program.FindStringSubmatch(line)
	setup := f.plan.Commands.Setup
	if m == nil || (setup != "" && line != setup) {
		return "true"
	}
	return fmt.Sprintf("command -v %s || { echo %[1]s is not installed; exit 127; }", m[1])
}
