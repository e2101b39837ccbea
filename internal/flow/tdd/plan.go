package tdd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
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
	Criteria []string
	Slices   []Slice
	Commands Commands
}

// Commands is how to set up, test, verify and start the project.
type Commands struct {
	Setup, Test, Start string
	Verify             []string
}

// A Slice is one commit's worth of behaviour. The zero Slice stands for the whole branch.
type Slice struct {
	Number int `json:"-"`
	Title  string
	// Criteria counts from 1.
	Criteria []int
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

// prepare settles the plan and the commands, and readies the checkout.
func (f *flow) prepare(ctx context.Context) (err error) {
	f.plan.Commands = Commands{Setup: f.Setup, Test: f.Test, Verify: f.Verify}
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
	begun := slices.ContainsFunc(f.earlier, func(e stage.Entry) bool { return e.Role == stage.Red && e.Result == stage.Pass })
	if begun || f.Kind == Product { // A product has nothing to set up or test yet.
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
	failing, err := f.suite.Baseline(ctx, tree)
	if len(failing) > 0 {
		f.Warn("the suite fails already (%s). That proves nothing at RED, and must pass at GREEN", text.List(failing))
	}
	return err
}

func (f *flow) makePlan(ctx context.Context) error {
	sound := stage.Check{Name: "plan", Silent: true, Judge: func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		if err := f.adopt(c.Reply); err != nil {
			return stage.Verdict{Result: stage.Fail, Summary: text.Line(err.Error(), 1000)}, nil
		}
		return stage.Verdict{Result: stage.Pass}, nil
	}}
	review := f.critic("plan", Slice{}, critic.Options{Model: "haiku", NoCode: true, Throwaway: true})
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

// adopt makes a reply the plan, under the user's own commands. Its error is addressed to the planner.
func (f *flow) adopt(reply string) error {
	var p Plan
	if err := critic.JSON(reply, &p); err != nil {
		return err
	}
	c := &p.Commands
	if c.Setup, c.Test = cmp.Or(f.Setup, c.Setup), strings.TrimSpace(cmp.Or(f.Test, c.Test)); len(f.Verify) > 0 {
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
			covered[n] = true
			need(n >= 1 && n <= len(p.Criteria), "slice %d names criterion %d, which does not exist", s.Number, n)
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
