// Package tdd is the flow that takes a feature, a bug or a product to a branch, test-first.
package tdd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/check/proof"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Kind is one of the flow's presets, and the name of its command.
type Kind string

// The presets.
const (
	Feature Kind = "feature"
	Bugfix  Kind = "bugfix"
	Product Kind = "product"
)

// Settings is the flow's own settings.
type Settings struct {
	Test        string   `flag:"test" basic:"yes" group:"Test-first" arg:"CMD" help:"runs the whole suite; by default the plan's, or the project's usual one"`
	TestPaths   []string `flag:"test-path" group:"Test-first" arg:"GLOB" adds:"yes" help:"more paths to freeze with the tests"`
	Coverage    string   `flag:"coverage" basic:"yes" group:"Test-first" arg:"FILE" help:"the Go, LCOV or Cobertura report that the tests write"`
	MinCoverage float64  `flag:"min-coverage" group:"Test-first" arg:"PERCENT" default:"80" help:"how many of the changed lines the tests must run"`
	MaxSpawns   int      `flag:"max-spawns" group:"Limits" help:"stop before starting more fresh agents than this; 0 is no limit"`
}

// Options is how to build one request.
type Options struct {
	Kind Kind
	Settings
	// Verify and Setup are the user's commands. The plan supplies those that are missing.
	Verify []string
	Setup  string
	// Within is the project's folder, from the repository's root, where those commands run.
	Within string
	// Dir is the folder for report.md, pr.md and postmortem.md.
	Dir string
	// Model, if set, returns the model that the user chose for a role, or "". It is for the estimate.
	Model func(stage.Role) string
	// Notes returns the user's steering notes, as a section of a prompt.
	Notes func() string
	// Carrying reports whether the checkout holds uncommitted work.
	Carrying func() bool
}

// tries is a first try, two rounds of fixes by the same builder, and one fresh builder.
const tries = 4

type flow struct {
	stage.Runner
	Options
	repo    *git.Repo
	request string
	// template renders a prompt.
	template stage.Render
	plan     Plan
	suite    *proof.Suite
	// earlier is what earlier invocations recorded.
	earlier []stage.Entry
	// base is the tree that the branch began with, and commits has the commit of each slice built.
	base    string
	commits []string
	// account is what the builder said of its latest slice.
	account string
	// open holds the findings that the run went on from.
	open []string
}

// Run builds the request in repo, the run's own checkout. Nil means done; the report is written in any case.
func Run(ctx context.Context, r stage.Runner, repo *git.Repo, request string, o Options) error {
	f := &flow{Runner: r, template: r.Template, Options: o, repo: repo, request: request, earlier: r.Entries()}
	if err := o.Check(); err != nil {
		return err
	}
	err := f.build(ctx)
	if stop, ok := errors.AsType[*stage.Stop](err); ok && stop.Reason == stage.MaxCost {
		stop.Reason, stop.Code, stop.Hint = stage.Partial, stage.ExitShort, "run the same command again to go on"
	}
	if failed := f.report(err); err == nil {
		return failed
	}
	return err
}

func (f *flow) build(ctx context.Context) error {
	f.Say("estimate: %s", f.Estimate(0))
	if err := f.prepare(ctx); err != nil {
		return err
	}
	for _, s := range f.plan.Slices {
		if err := f.slice(ctx, s); err != nil {
			return err
		}
	}
	return f.finish(ctx)
}

// slice builds one slice test-first. A bug is a single slice, which the last review judges.
func (f *flow) slice(ctx context.Context, s Slice) error {
	var inherit []stage.Role
	if f.skeleton(s) {
		inherit = append(inherit, stage.Plan)
	}
	red, err := f.must(ctx, stage.Stage{Key: s.key("red"), Next: f.next(stage.Red, s, inherit...),
		Checks: f.redChecks(), OnFail: stage.Carry, Hold: true})
	if err != nil {
		return err
	}
	green, err := f.must(ctx, stage.Stage{Key: s.key("green"), Next: f.next(stage.Green, s, stage.Red),
		Checks: append(f.suite.Green(red.Tree), f.commitChecks()...), OnFail: stage.Carry})
	if err != nil {
		return err
	}
	f.commits, f.account = append(f.commits, green.Commit), green.Body
	if f.Kind == Bugfix {
		return nil
	}
	base, err := f.repo.TreeOf(green.Base)
	if err != nil {
		return err
	}
	gate := f.gate(s, f.critic(prompt{Gate: "slice", Slice: s}, critic.Options{Base: base, Criteria: len(s.Criteria), Model: "haiku"}))
	reviewed, err := f.Run(ctx, gate)
	if err == nil && reviewed.Result != stage.Pass {
		f.leaveOpen(gate.Key, s.Title)
	}
	if err == nil && f.skeleton(s) {
		start := cmp.Or(f.plan.Commands.Start, f.account)
		f.Say("the walking skeleton is built. To start it, in %s: %s", f.repo.Root, text.Line(start, 400))
	}
	return err
}

func (f *flow) skeleton(s Slice) bool { return f.Kind == Product && s.Number == 1 }

// gate is a review of committed work. The work itself was the first of the tries.
func (f *flow) gate(s Slice, until ...stage.Check) stage.Stage {
	checks := slices.Concat([]stage.Check{f.suite.Passes(), f.suite.Clean()}, f.commitChecks(), []stage.Check{f.consent(f.undone)})
	return stage.Stage{Key: s.key("review"), Next: f.next(stage.Fix, s, stage.Red, stage.Green, stage.Fix), Until: until, Tries: tries - 1,
		Checks: checks, OnFail: stage.Revert}
}

func (f *flow) finish(ctx context.Context) error {
	checks := ifChanged(append([]stage.Check{f.suite.Frozen(""), f.suite.Clean()}, f.verifyChecks()...))
	if f.Kind == Product {
		checks = append([]stage.Check{f.documented()}, checks...)
	}
	docs, err := f.must(ctx, stage.Stage{Key: "docs", Next: f.next(stage.Docs, Slice{}), Checks: checks, OnFail: stage.Carry})
	if err == nil {
		err = f.describe(docs.Body)
	}
	if err != nil {
		return err
	}
	last := f.critic(prompt{Gate: "last", Open: text.Clip(strings.Join(f.open, "\n"), 16<<10)},
		critic.Options{Base: f.base, Criteria: len(f.plan.Criteria), Model: f.lastReviewer()})
	_, err = f.must(ctx, f.gate(Slice{}, f.suite.Clean(), f.verifyClean(), last))
	return err
}

// must runs a stage that the run cannot go on without.
func (f *flow) must(ctx context.Context, s stage.Stage) (stage.Entry, error) {
	name := s.Key
	s.Key, s.Tries = f.keyOf(name), cmp.Or(s.Tries, tries)
	e, err := f.Run(ctx, s)
	if err == nil && !settled(e) {
		retreat := "--branch NAME starts over"
		if e.Role == stage.Green {
			retreat = fmt.Sprintf("if the tests are wrong, git -C %s stash -u first has them written again", text.Quote(text.Relative(f.repo.Root)))
		}
		err = stage.Stopf(stage.Partial, "%s did not pass in %d tries: %s", name, s.Tries, cmp.Or(e.Failed().Summary, "see loopty logs")).
			Hintf("read %s, then run the same command again for more tries (loopty steer adds advice); %s", text.Relative(f.file("report.md")), retreat)
	}
	if err == nil && f.base == "" {
		f.base, err = f.repo.TreeOf(e.Base)
	}
	return e, err
}

// settled reports whether the run can go on from a stage's last entry. It can from a plan that is sound but rejected.
func settled(e stage.Entry) bool {
	return e.Result == stage.Pass || e.Result == stage.Fail && e.Role == stage.Plan && e.Failed().Check == critic.Name
}

// keyOf gives a new key, and so new tries, to a step that ended an earlier invocation or whose result is stale.
func (f *flow) keyOf(step string) string {
	last := f.lastOf(step)
	if last.Result == "" || settled(last) && !f.stale(step, last) {
		return cmp.Or(last.Stage, step)
	}
	return fmt.Sprintf("%s.%d", step, last.Iteration)
}

// lastOf returns the newest entry that earlier invocations wrote for a step, under any of its keys.
func (f *flow) lastOf(step string) stage.Entry {
	for _, e := range slices.Backward(f.earlier) {
		if name, _, _ := strings.Cut(e.Stage, "."); name == step {
			return e
		}
	}
	return stage.Entry{}
}

// stale reports whether what a step passed is gone: RED's tests from the tree before GREEN could
// commit them, or the head that the last review saw.
func (f *flow) stale(step string, e stage.Entry) bool {
	if slice, isRed := strings.CutSuffix(step, "red"); isRed {
		return !f.Carrying() && !settled(f.lastOf(slice+"green"))
	}
	if step != (Slice{}).key("review") {
		return false
	}
	change, err := f.repo.Change(e.Tree, "HEAD")
	return err != nil || len(change.Files) > 0
}
