package tdd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

var saysFix = regexp.MustCompile(`^(?i)fix:? +`)

// prepare settles the plan and the commands, and makes the suite. A bug needs no plan: it is one slice.
func (f *flow) prepare(ctx context.Context) (err error) {
	f.plan = Plan{Commands: f.options.commands()}
	commands := &f.plan.Commands
	if f.options.Kind == Bugfix {
		f.plan.Slices = []Slice{{Number: 1, Title: "Fix: " + saysFix.ReplaceAllString(Title(f.options.Request), "")}}
		commands.Test, err = f.options.BugsTests()
	} else {
		err = f.makePlan(ctx)
	}
	if err != nil || f.options.PlanOnly {
		return err
	}

	// The plan's verify commands join the run's own, which are the user's or the inferred ones.
	// One that only repeats the tests is left out.
	var verify Lines
	for _, line := range slices.Concat(f.runner.Checked().Commands, commands.Verify) {
		if !slices.Contains(verify, line) && !slices.Contains(commands.Test, line) {
			verify = append(verify, line)
		}
	}
	commands.Verify = verify
	f.use(commands.Setup, verify)

	// A product has nothing to set up or test yet.
	f.suite = f.newSuite(commands.Test)
	if f.options.Kind == Product {
		return nil
	}
	return f.survey(ctx)
}

// use sets the run's set-up and verify commands.
func (f *flow) use(setup string, verify []string) {
	settings := f.runner.Workspace().Settings
	settings.Setup = setup
	settings.Verify = verify
}

// survey readies the checkout and notes what fails already. It refuses a suite with which nothing could be proved.
func (f *flow) survey(ctx context.Context) error {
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

	// The checkout has had the user's set-up already, but not a plan's.
	if line := f.plan.Commands.Setup; line != f.options.Setup {
		out, err := f.runner.Shell(ctx, stage.Command{Line: line})
		if err != nil {
			return err
		}
		if out.Exit != 0 {
			return stage.Stopf(stage.Usage, "the plan's set-up command, %s, failed:\n%s", line, text.Tail(out.Text, 2000)).
				Hintf("run the same command again with --setup CMD")
		}
	}

	baseline, err := f.takeBaseline(ctx, f.suite, "HEAD")
	switch {
	case err != nil:
		return err
	case baseline.Refusal != nil && baseline.Unread && f.options.Kind == Bugfix:
		f.unread = baseline.Refusal
		return nil
	case baseline.Refusal != nil:
		return baseline.Refusal
	}

	f.failedBefore = baseline.Failing
	f.remarks = baseline.Remarks
	for _, remark := range f.remarks {
		f.runner.Warn("%s", remark)
	}
	return nil
}

func (f *flow) newSuite(commands Lines) *proof.Suite {
	return &proof.Suite{
		Results:   f.runner.Panel().Results,
		Repo:      f.repo,
		Commands:  commands,
		Within:    f.options.Within,
		Build:     f.options.UsualBuild,
		UsersRepo: f.runner.Workspace().Project.Repo,
		Globs:     f.options.TestPaths,
		Bug:       f.options.Kind == Bugfix,
	}
}

// takeBaseline runs a suite on the commit that the first slice starts from. Asking again runs nothing.
func (f *flow) takeBaseline(ctx context.Context, suite *proof.Suite, start string) (proof.Baseline, error) {
	f.runner.Say("finding how %s stands in a clean checkout", Lines(suite.Commands))
	return suite.Baseline(ctx, f.repo.Resolve(start))
}

// tryTests runs the tests that the plan is likely to choose before a planner is paid, where that can decide something.
//
// The user's own command is refused now, unless a set-up in the plan could help it. And a sandbox can give way to the
// tests only before the first agent. What they say is on record if the plan does choose them.
func (f *flow) tryTests(ctx context.Context) error {
	o := f.options
	likely, _ := o.BugsTests() // Where none is known, the planner finds one.
	isFinal := o.Test != "" && cmp.Or(o.Setup, o.Usual.Setup) != ""
	decides := isFinal || (proc.Confining() && len(likely) > 0)
	if !decides || o.Kind == Product || settled(f.earlier.lastOf("plan")) {
		return nil
	}

	baseline, err := f.takeBaseline(ctx, f.newSuite(likely), "HEAD")
	if isFinal && baseline.Refusal != nil {
		return baseline.Refusal
	}
	return err
}

// makePlan has a plan made, or recalls it.
func (f *flow) makePlan(ctx context.Context) error {
	if err := f.tryTests(ctx); err != nil {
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
	return save(f.options.PlanFile(), f.plan.page(f.options.Request))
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
// A linter or a build that runs and fails is dropped instead. No slice is planned to mend it, and all would fail.
func (f *flow) tryCommands(ctx context.Context, tree string) (stage.Verdict, error) {
	planned, known := f.plan.Commands, f.runner.Checked().Commands
	f.use(planned.Setup, known)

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

		r, err := f.runner.Panel().Results.Result(ctx, results.Query{Tree: tree, Line: line, Place: results.Clean})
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
