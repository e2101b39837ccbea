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
	"loopty/internal/check/results"
	"loopty/internal/flow/tdd/proof"
	"loopty/internal/proc"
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
	f.adoptCommands()

	// A product has nothing to set up or test yet.
	f.suite = f.newSuite(f.plan.Commands.Test)
	if f.options.Kind == Product {
		return nil
	}

	// A slice that is built shows the commands to work by now, so it does not matter if they cannot run on the
	// commit that the run began with.
	if first := f.plan.Slices[0]; f.earlier.built(first) {
		baseline, err := f.takeBaseline(ctx, f.suite, f.earlier.lastOf(first.step("red")).Base)
		if errors.Is(err, stage.ErrSetup) {
			return nil
		}
		f.failedBefore = baseline.Failing
		f.remarks = baseline.Remarks
		return err
	}

	if err := f.setUp(ctx); err != nil {
		return err
	}
	baseline, err := f.takeBaseline(ctx, f.suite, "HEAD")
	if err != nil {
		return err
	}
	return f.adopt(baseline)
}

// adoptCommands adds the plan's verify commands to the run's own, which are the user's or the inferred ones.
// One that only repeats the tests is left out.
func (f *flow) adoptCommands() {
	commands := &f.plan.Commands

	var verify Lines
	for _, line := range slices.Concat(f.runner.Checked().Commands, commands.Verify) {
		if !slices.Contains(verify, line) && !slices.Contains(commands.Test, line) {
			verify = append(verify, line)
		}
	}
	commands.Verify = verify
	f.options.Use(commands.Setup, verify)
}

func (f *flow) newSuite(commands Lines) *proof.Suite {
	return &proof.Suite{
		Results:   f.options.Results,
		Repo:      f.repo,
		Commands:  commands,
		Within:    f.options.Within,
		Build:     f.options.UsualBuild,
		UsersRepo: f.options.UsersRepo,
		Globs:     f.options.TestPaths,
		Bug:       f.options.Kind == Bugfix,
	}
}

// takeBaseline runs a suite on the commit that the first slice starts from. Asking again runs nothing.
func (f *flow) takeBaseline(ctx context.Context, suite *proof.Suite, start string) (proof.Baseline, error) {
	f.runner.Say("finding how %s stands in a clean checkout", Lines(suite.Commands))
	return suite.Baseline(ctx, f.repo.Resolve(start))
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
	hasSetup := f.options.Setup != "" || f.options.Usual.Setup != ""
	if f.options.Kind == Product || f.options.Test == "" || !hasSetup || settled(f.earlier.lastOf("plan")) {
		return nil
	}

	baseline, err := f.takeBaseline(ctx, f.newSuite(Lines{f.options.Test}), "HEAD")
	if baseline.Refusal != nil {
		return baseline.Refusal
	}
	return err
}

// trySandbox runs the tests that the plan is likely to choose, since a sandbox can give way to them only before
// the first agent. What they say does not matter yet, and is on record if the plan does choose them.
func (f *flow) trySandbox(ctx context.Context) error {
	likely := f.options.Usual.Test
	if f.options.Test != "" {
		likely = Lines{f.options.Test}
	}
	if !proc.Confining() || len(likely) == 0 || f.options.Kind == Product || settled(f.earlier.lastOf("plan")) {
		return nil
	}

	_, err := f.newSuite(likely).Baseline(ctx, f.repo.Resolve("HEAD"))
	return err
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

var saysFix = regexp.MustCompile(`^(?i)fix:? +`)

// settlePlan has a plan made, or recalls it. A bug needs none: it is one slice.
func (f *flow) settlePlan(ctx context.Context) error {
	f.plan = Plan{Commands: f.options.commands()}
	if f.options.Kind != Bugfix {
		return f.makePlan(ctx)
	}

	var err error
	f.plan.Commands.Test, err = f.options.BugsTests()
	f.plan.Slices = []Slice{{Number: 1, Title: "Fix: " + saysFix.ReplaceAllString(Title(f.request), "")}}
	return err
}

func (f *flow) makePlan(ctx context.Context) error {
	if err := f.tryUsersTest(ctx); err != nil {
		return err
	}
	if err := f.trySandbox(ctx); err != nil {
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
	if f.options.Kind == Product {
		return f.findPrograms(ctx)
	}
	return f.tryCommands(ctx, c.Tree)
}

// tryCommands sends back a plan whose own commands cannot run, while they can still be changed.
// The planner may have no shell with which to find that out.
//
// A linter or a build that runs and fails is dropped instead. No slice is planned to mend it, so it would fail them all.
func (f *flow) tryCommands(ctx context.Context, tree string) (stage.Verdict, error) {
	planned, known := f.plan.Commands, f.runner.Checked().Commands
	f.options.Use(planned.Setup, known)

	for _, line := range planned.Test {
		baseline, err := f.newSuite(Lines{line}).Baseline(ctx, tree)
		switch {
		case errors.Is(err, stage.ErrSetup) && f.options.Setup == "":
			return cannotRun(planned.Setup, err.Error()), nil
		case err != nil:
			return stage.Verdict{}, err
		case baseline.Refusal != nil && line != f.options.Test:
			summary, output, _ := strings.Cut(baseline.Refusal.Message, "\n")
			return stage.Verdict{Result: stage.Fail, Summary: summary + ": " + chooseAnother, Output: output}, nil
		}
	}

	verdict := pass
	for _, line := range planned.Verify {
		if slices.Contains(known, line) || slices.Contains(planned.Test, line) {
			continue
		}

		r, err := f.options.Results.Result(ctx, results.Query{Tree: tree, Line: line, Place: results.Clean})
		switch {
		case err != nil:
			return stage.Verdict{}, err
		case r.NotStarted != nil:
			return cannotRun(line, r.Output), nil
		case r.Failed():
			warning := stage.Finding{Severity: stage.Minor, Evidence: line + " fails before any change, so it is dropped"}
			verdict.Dropped = append(verdict.Dropped, line)
			verdict.Findings = append(verdict.Findings, warning)
		}
	}

	f.plan.drop(verdict.Dropped)
	return verdict, nil
}

const chooseAnother = "choose another command, or have the set-up provide what it needs"

func cannotRun(line, output string) stage.Verdict {
	summary := fmt.Sprintf("`%s` cannot run in a fresh clone on this machine: %s", line, chooseAnother)
	return stage.Verdict{Result: stage.Fail, Summary: summary, Output: output}
}

var program = regexp.MustCompile(`^([\w-]+)(\s|$)`)

// findPrograms is tryCommands for a product. It has no files yet, so all that can be asked is whether a command's
// program is installed, and not even that if the set-up might install it.
func (f *flow) findPrograms(ctx context.Context) (stage.Verdict, error) {
	planned, users := f.plan.Commands, f.options.commands()
	lines := slices.Concat(planned.Test, planned.Verify)
	if planned.Setup != "" {
		lines = Lines{planned.Setup}
	}

	for _, line := range lines {
		m := program.FindStringSubmatch(line)
		if m == nil || line == users.Setup || slices.Contains(slices.Concat(users.Test, users.Verify), line) {
			continue
		}
		out, err := f.runner.Shell(ctx, stage.Command{Line: "command -v " + m[1] + " || exit 1"})
		if err != nil || out.Exit != 0 {
			return cannotRun(line, m[1]+" is not installed"), err
		}
	}
	return pass, nil
}
