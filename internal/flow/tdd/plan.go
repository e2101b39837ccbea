package tdd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/critic"
	"loopty/internal/check/proof"
	"loopty/internal/setup"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Plan is the planner's reply.
type Plan struct {
	Spec     string
	Criteria critic.List
	Slices   []Slice
	Commands Commands
}

// Commands is how to set up, test, verify and start the project.
type Commands struct {
	Setup, Test, Start string
	Verify             critic.List
}

// A Slice is one commit's worth of behaviour. The zero Slice stands for the whole branch.
type Slice struct {
	Number int `json:"-"`
	Title  string
	// Criteria counts from 1.
	Criteria []critic.Number
}

func (s Slice) key(step string) string {
	if s.Number == 0 {
		return "last-" + step
	}
	return fmt.Sprintf("slice-%d-%s", s.Number, step)
}

// Check refuses settings that no run could meet.
func (s Settings) Check() error {
	if s.MinCoverage > 100 {
		return stage.Stopf(stage.Usage, "--min-coverage %g is over 100", s.MinCoverage).Hintf("give a percentage")
	}
	if s.Coverage != "" && !filepath.IsLocal(s.Coverage) {
		return stage.Stopf(stage.Usage, "--coverage %s is not inside the checkout", s.Coverage).
			Hintf("give a path from the project's folder, since the tests run in a worktree")
	}
	return check.ValidGlobs("test-path", s.TestPaths)
}

// TestCommand returns a bug's test command, which no plan supplies, for the project in dir.
func (s Settings) TestCommand(dir string) (string, error) {
	if line := cmp.Or(s.Test, strings.Join(setup.Propose(dir), " && ")); line != "" {
		return line, nil
	}
	return "", stage.Stopf(stage.Usage, "cannot tell how this project's tests are run").Hintf("pass --test CMD")
}

// unplanned is what stands before any plan: the user's own commands.
func (o Options) unplanned() Plan {
	return Plan{Commands: Commands{Setup: o.Setup, Test: o.Test, Verify: o.Verify}}
}

// Gates returns the commands that a finished run's commits passed, given its plan, if it is known, and its folder.
func (o Options) Gates(plan, dir string) []string {
	f := &flow{Options: o, plan: Plan{Commands: Commands{Test: o.Test}}}
	switch o.Kind {
	case Bugfix:
		f.plan.Commands.Test, _ = o.TestCommand(dir)
	case Feature, Product:
		_ = f.adopt(plan) // Without a plan, the user's own command is all there is.
	default:
		return nil
	}
	return slices.DeleteFunc(append([]string{f.plan.Commands.Test}, f.plan.Commands.Verify...), func(line string) bool { return line == "" })
}

// prepare settles the plan and the commands, and readies the checkout.
func (f *flow) prepare(ctx context.Context) (err error) {
	f.plan = f.unplanned()
	if f.Kind == Bugfix {
		f.plan.Slices = []Slice{{Number: 1, Title: "Fix: " + f.title()}}
		f.plan.Commands.Test, err = f.TestCommand(filepath.Join(f.repo.Root, f.Within))
	} else {
		err = f.makePlan(ctx)
	}
	if err != nil {
		return err
	}
	c := f.plan.Commands
	f.suite = &proof.Suite{Tools: f, Repo: f.repo, Command: c.Test, Within: f.Within, Globs: f.TestPaths, Crashes: f.Kind == Bugfix}
	f.SetSetup(c.Setup)
	// A product has nothing to set up or test yet, and after the first slice the suite is known to pass.
	if f.Kind == Product || settled(f.lastOf(f.plan.Slices[0].key("green"))) {
		return nil
	}
	if f.Setup == "" && c.Setup != "" {
		out, err := f.Shell(ctx, stage.Command{Line: c.Setup})
		if err != nil {
			return err
		} else if out.Exit != 0 {
			return stage.Stopf(stage.Usage, "the plan's set-up command, %s, failed:\n%s", c.Setup, text.Tail(out.Text, 2000)).
				Hintf("run the same command again with --setup CMD")
		}
	}
	head, _ := f.repo.Head()
	tree, err := f.repo.TreeOf(head)
	if err != nil {
		return err
	}
	f.Say("running %s in a clean checkout, to see how the suite stands", c.Test)
	warning, err := f.suite.Baseline(ctx, tree)
	if warning != "" {
		f.Warn("%s", warning)
	}
	return err
}

func (f *flow) makePlan(ctx context.Context) error {
	sound := stage.Check{Name: "plan", Silent: true, Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		if err := f.adopt(c.Reply); err != nil {
			return stage.Verdict{Result: stage.Fail, Summary: text.Line(err.Error(), 1000)}, nil
		}
		return f.tryCommands(ctx, c.Tree)
	}}
	review := f.critic(prompt{Gate: "plan"}, critic.Options{Model: "haiku", NoCode: true})
	e, err := f.must(ctx, stage.Stage{Key: "plan", Next: f.next(stage.Plan, Slice{}), Checks: []stage.Check{sound, review}})
	if err != nil {
		return err
	}
	if err := f.adopt(e.Body); err != nil {
		return stage.Stopf(stage.Usage, "the plan in journal %s cannot be used: %v", e.File, err).
			Hintf("give the flags that the run began with, or start again with --branch NAME")
	}
	if e.Result != stage.Pass {
		f.leaveOpen(e.Stage, "the plan")
	}
	f.Say("planned %s, tested by %s; estimate: %s", text.Count(len(f.plan.Slices), "slice"), f.plan.Commands.Test, f.Estimate(len(f.plan.Slices)))
	return nil
}

// tryCommands sends back a plan whose own commands cannot run, while they can still be changed.
// The planner may have no shell with which to find that out.
func (f *flow) tryCommands(ctx context.Context, tree string) (stage.Verdict, error) {
	c := f.plan.Commands
	lines := slices.DeleteFunc(append([]string{c.Setup, c.Test}, c.Verify...), func(line string) bool {
		return line == "" || line == f.Setup || line == f.Test || slices.Contains(f.Verify, line)
	})
	if len(lines) == 0 {
		return pass, nil
	}
	dir, remove, err := f.Checkout(ctx, tree)
	if err != nil {
		return stage.Verdict{}, err
	}
	defer remove()
	for _, line := range lines {
		out, err := f.Shell(ctx, stage.Command{Line: f.trial(line), Dir: filepath.Join(dir, f.Within)})
		if err != nil && !stage.CannotRun(out.Exit) {
			return stage.Verdict{}, err
		}
		if stage.CannotRun(out.Exit) || line == c.Setup && out.Exit != 0 {
			return stage.Verdict{Result: stage.Fail, Output: out.Text,
				Summary: fmt.Sprintf("`%s` cannot run in a fresh clone on this machine: choose another command, or have the set-up provide what it needs", line)}, nil
		}
	}
	return pass, nil
}

var program = regexp.MustCompile(`^([\w-]+)(\s|$)`)

// trial returns the line that shows whether a command can run. A product has no files yet, so all that can
// be asked is whether the program is installed, and not even that if the set-up might install it.
func (f *flow) trial(line string) string {
	m, setup := program.FindStringSubmatch(line), f.plan.Commands.Setup
	switch {
	case f.Kind != Product:
		return line
	case m == nil || setup != "" && line != setup:
		return "true"
	}
	return fmt.Sprintf("command -v %s || { echo %[1]s is not installed; exit 127; }", m[1])
}

// adopt makes a reply the plan, under the user's own commands. Its error is addressed to the planner.
func (f *flow) adopt(reply string) error {
	var p Plan
	if err := critic.JSON(reply, &p); err != nil {
		return err
	}
	c := &p.Commands
	c.Setup, c.Test = cmp.Or(f.Setup, strings.TrimSpace(c.Setup)), cmp.Or(f.Test, strings.TrimSpace(c.Test))
	c.Verify = slices.DeleteFunc(c.Verify, func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(f.Verify) > 0 {
		c.Verify = f.Verify
	}
	var problems []error
	need := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format+".", args...))
		}
	}
	need(strings.TrimSpace(p.Spec) != "" && len(p.Criteria) > 0, "it needs a spec and criteria")
	need(c.Test != "", "it needs a test command")
	covered := map[int]bool{}
	for i := range p.Slices {
		s := &p.Slices[i]
		s.Number, s.Title = i+1, text.Line(s.Title, 72)
		need(s.Title != "", "slice %d needs a title", s.Number)
		for _, n := range s.Criteria {
			covered[int(n)] = true
			need(n >= 1 && int(n) <= len(p.Criteria), "slice %d names criterion %d, which does not exist", s.Number, n)
		}
	}
	for i := range p.Criteria {
		need(covered[i+1], "no slice covers criterion %d", i+1)
	}
	if len(problems) == 0 {
		f.plan = p
	}
	return errors.Join(problems...)
}
