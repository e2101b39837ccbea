// Package tdd is the flow that takes a feature, a bug or a product to a branch, test-first.
//
// A run is a list of steps, each one a stage of the loop: the plan; RED, GREEN and a review for each slice; the docs;
// and the last review. The journal says which steps have passed, so every invocation simply walks the list again.
package tdd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/command"
	"loopty/internal/command/report"
	"loopty/internal/flow/tdd/proof"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// tries is a first try, two rounds of fixes by the same builder, and one fresh builder.
const tries = 4

// A flow is one invocation's work on a request.
type flow struct {
	options Options
	runner  command.Session
	// repo is the run's own checkout.
	repo  *git.Repo
	plan  Plan
	suite *proof.Suite
	// earlier is what earlier invocations recorded.
	earlier history
	// base is the tree that the branch began with.
	base string
	// commits has the commit of each slice built.
	commits []string
	// account is what the builder said of its latest slice.
	account string
	// open holds the findings of rejections that the run went on from.
	open []string
	// failedBefore names the tests that failed before the run, less those that a bug's fix was to mend.
	failedBefore []string
	// remarks is what else the builders are told of how the suite stood.
	remarks []string
	// unread, if set, is why the run must end unless the suite's failure, which cannot be read, is the bug itself.
	unread *stage.Stop
	// red is the entry on which the latest slice's RED passed.
	red stage.Entry
	// exceptions says which slices did not go straight from RED to GREEN.
	exceptions []string
}

// Run builds the request in the run's own checkout. Nil means done, or under PlanOnly that the plan is written.
// The report is written in any case, beside the journal.
func Run(ctx context.Context, r command.Session, o Options) error {
	w := r.Workspace()
	o.Run = w.Run
	o.Within = w.Project.Relative(w.Project.Dir)
	f := &flow{options: o, runner: r, repo: w.Repo(), earlier: r.Entries()}

	ending := f.build(ctx)
	if stop := stage.AsStop(ending); stop.Reason == stage.MaxCost || stop.Reason == stage.MaxTokens {
		short := stop.FellShort("the work is not finished")
		short.Reason = stage.Partial // Scripts know a flow that ran out of money by this reason.
		ending = short
	}

	return cmp.Or(ending, f.report(ending))
}

func (f *flow) build(ctx context.Context) error {
	f.runner.Say("estimate: %s", f.options.Estimate(0))
	if err := f.prepare(ctx); err != nil || f.options.PlanOnly {
		return err
	}

	for _, s := range f.plan.Slices {
		if err := f.slice(ctx, s); err != nil {
			return err
		}
	}
	return f.finish(ctx)
}

// slice builds one slice test-first.
func (f *flow) slice(ctx context.Context, s Slice) error {
	red, err := f.reproduce(ctx, s)
	if err != nil {
		return err
	}
	f.red = red

	// RED is committed by itself only if the code passed its tests, and the reviewer has then seen them.
	if red.Landed() {
		f.commits = append(f.commits, red.Commit)
		f.noteException(red, s.Title+": it worked already, so only its tests were committed, with the reviewer's consent")
		return nil
	}

	green, err := f.implement(ctx, s)
	if err != nil {
		return err
	}

	// A bug is a single slice, which the last review judges.
	if f.options.Kind == Bugfix {
		if proof.WasRedAlready(red) {
			f.failedBefore, err = f.suite.Failing(ctx, green.Tree)
		}
		return err
	}

	// The slice is judged and fixed. The run goes on even if it stays rejected.
	reviewer := f.critic(prompt{Gate: "slice", Slice: s, step: s.step("review")},
		critic.Options{Base: green.Base, Criteria: len(s.Criteria), Model: cheapModel})
	reviewed, err := f.runner.Run(ctx, f.gate(s, reviewer))
	if err != nil {
		return err
	}
	if reviewed.Result != stage.Pass {
		f.leaveOpen(s.step("review"), s.Title)
	}

	if s.isSkeleton(f.options.Kind) {
		start := text.Line(cmp.Or(f.plan.Commands.Start, f.account), 400)
		f.runner.Say("the walking skeleton is built. To start it, in %s: %s", f.repo.Root, start)
	}
	return nil
}

// reproduce is a slice's RED.
func (f *flow) reproduce(ctx context.Context, s Slice) (stage.Entry, error) {
	var inherit []stage.Role
	if s.isSkeleton(f.options.Kind) {
		inherit = append(inherit, stage.Plan)
	}
	red := stage.Stage{
		Key:    s.step("red"),
		Next:   f.next(stage.Red, s, inherit...),
		Checks: f.redChecks(s),
		OnFail: stage.Carry,
		Hold:   true,
	}

	// A suite that fails unreadably can show no new failure, so there is no work for a builder here.
	// Either a reviewer finds that it shows the bug as it is, or the run cannot go on.
	if f.unread != nil {
		red.Until = []stage.Check{f.fails(s)}
		red.Next = func(stage.Attempt) (stage.Try, error) { return stage.Try{}, f.unread }
	}
	return f.must(ctx, red)
}

// implement is a slice's GREEN.
func (f *flow) implement(ctx context.Context, s Slice) (stage.Entry, error) {
	green, err := f.must(ctx, stage.Stage{
		Key:    s.step("green"),
		Next:   f.next(stage.Green, s, stage.Red),
		Checks: slices.Concat(f.suite.Green(f.red), f.commitChecks(), []stage.Check{f.correction(s, f.red)}),
		OnFail: stage.Carry,
	})
	if err != nil {
		return green, err
	}
	f.commits = append(f.commits, green.Commit)
	f.account = green.Body

	// The tree of an old RED may have been cleaned away, and then there is nothing to say.
	if corrected, _, _ := f.suite.Changed(f.red.Tree, green.Tree); len(corrected) > 0 {
		const how = "%s: it went back to RED, where the reviewer consented to a correction of %s"
		f.noteException(green, fmt.Sprintf(how, s.Title, text.List(corrected)))
	}
	return green, nil
}

// noteException keeps a remark on an entry for the report, and says it if the entry is new.
func (f *flow) noteException(e stage.Entry, remark string) {
	f.exceptions = append(f.exceptions, remark)
	if f.earlier.lastOf(stepOf(e.Stage)).Iteration < e.Iteration {
		f.runner.Say("%s", remark)
	}
}

// gate is a review of committed work, with rounds of fixes. The work itself was the first of the tries.
func (f *flow) gate(s Slice, until ...stage.Check) stage.Stage {
	return stage.Stage{
		Key:    s.step("review"),
		Next:   f.next(stage.Fix, s, stage.Red, stage.Green, stage.Fix),
		Until:  until,
		Tries:  tries - 1,
		Checks: slices.Concat(f.suite.Passes(), f.commitChecks(), []stage.Check{f.consent()}),
		OnFail: stage.Revert,
	}
}

// finish has the work described, and then judged as a whole.
func (f *flow) finish(ctx context.Context) error {
	// A bug's builder has written the postmortem already.
	description := f.account
	if f.options.Kind != Bugfix {
		docs, err := f.must(ctx, stage.Stage{
			Key:    "docs",
			Next:   f.next(stage.Docs, Slice{}),
			Checks: f.docsChecks(),
			OnFail: stage.Carry,
		})
		if err != nil {
			return err
		}
		description = docs.Body
	}
	if err := f.describe(description); err != nil {
		return err
	}

	reviewer := f.critic(prompt{Gate: "last", Open: bounded(f.open), step: Slice{}.step("review")},
		critic.Options{Base: f.base, Criteria: len(f.plan.Criteria), Model: f.options.lastReviewer()})
	_, err := f.must(ctx, f.gate(Slice{}, append(f.suite.Passes(), f.runner.CleanCheck(), reviewer)...))
	return err
}

// must runs a step that the run cannot go on without.
func (f *flow) must(ctx context.Context, s stage.Stage) (stage.Entry, error) {
	step := s.Key
	s.Key = f.keyOf(step)
	s.Tries = cmp.Or(s.Tries, tries)

	e, err := f.runner.Run(ctx, s)
	if err != nil {
		return e, err
	}
	if !settled(e) {
		return e, f.gaveUp(step, s.Tries, e)
	}

	if f.base == "" {
		f.base, err = f.repo.TreeOf(e.Base)
	}
	return e, err
}

// gaveUp is the ending of a run whose step has used up its tries, of which e was the last.
func (f *flow) gaveUp(step string, tries int, e stage.Entry) error {
	retreat := "--branch NAME starts over"
	if e.Role == stage.Green {
		worktree := text.Quote(text.Relative(f.repo.Root))
		retreat = fmt.Sprintf("to begin the slice again at RED, first run git -C %s stash -u", worktree)
	}

	failed := e.Failed()
	why := cmp.Or(failed.Summary, "see loopty logs")
	switch {
	case failed.Check == redCheck:
		retreat = "if the test command leaves the new tests out, pass --test CMD; " + retreat
	case failed.Check != critic.Name && len(failed.Findings) > 0 && failed.Findings[0].Fix != "":
		why += fmt.Sprintf(" (%s: %s)", failed.Findings[0].Evidence, failed.Findings[0].Fix)
	}

	return stage.Stopf(stage.Partial, "%s did not pass in %d tries: %s", step, tries, why).
		Hintf("read %s (loopty steer adds advice); %s", text.Relative(report.File(f.options.Run)), retreat).Again()
}

// keyOf gives a new key, and so new tries, to a step that ended an earlier invocation or whose result is stale.
func (f *flow) keyOf(step string) string {
	last := f.earlier.lastOf(step)
	unfinished := last.Result == ""

	// The reviewer's word on an unreadable failure was about a command and a set-up that may have changed since.
	if f.unread != nil && last.Role == stage.Review && last.Failed().Check == redCheck {
		unfinished = false
	}
	if unfinished || (settled(last) && !f.stale(step, last)) {
		return cmp.Or(last.Stage, step)
	}
	return fmt.Sprintf("%s.%d", step, last.Iteration)
}

// stale reports whether what a step passed is gone: RED's tests from the tree before GREEN could
// commit them, or the head that the last review saw.
func (f *flow) stale(step string, e stage.Entry) bool {
	for _, s := range f.plan.Slices {
		if step == s.step("red") {
			wasTakenOut := !f.runner.Workspace().Carrying() && !proof.WasRedAlready(e)
			return wasTakenOut && !f.earlier.built(s)
		}
	}
	if step != (Slice{}).step("review") {
		return false
	}

	change, err := f.repo.Change(e.Tree, "HEAD")
	return err != nil || len(change.Files) > 0
}

// A history is journal entries, oldest first.
type history []stage.Entry

// stepOf returns the step that a stage's key stands for. A step that is given new tries has a key such as "plan.4".
func stepOf(key string) string {
	step, _, _ := strings.Cut(key, ".")
	return step
}

// lastOf returns the newest entry of a step, under any of its keys.
func (h history) lastOf(step string) stage.Entry {
	for _, e := range slices.Backward(h) {
		if stepOf(e.Stage) == step {
			return e
		}
	}
	return stage.Entry{}
}

// built reports whether a slice has its commit.
func (h history) built(s Slice) bool {
	return h.lastOf(s.step("red")).Landed() || settled(h.lastOf(s.step("green")))
}

// rejection returns the critic's latest rejection in a step, if there was one.
func (h history) rejection(step string) stage.Verdict {
	for _, e := range slices.Backward(h) {
		if v := e.Failed(); stepOf(e.Stage) == step && v.Check == critic.Name {
			return v
		}
	}
	return stage.Verdict{}
}

// session returns the newest session of one of the inherited roles, or of a role's own tries in a stage.
func (h history) session(role stage.Role, key string, inherit []stage.Role) string {
	for _, e := range slices.Backward(h) {
		isOwn := e.Role == role && e.Stage == key
		if e.Session != "" && (isOwn || slices.Contains(inherit, e.Role)) {
			return e.Session
		}
	}
	return ""
}

// settled reports whether the run can go on from a stage's last entry. It can from a plan that is sound but rejected.
func settled(e stage.Entry) bool {
	rejectedPlan := e.Result == stage.Fail && e.Role == stage.Plan && e.Failed().Check == critic.Name
	return e.Result == stage.Pass || rejectedPlan
}
