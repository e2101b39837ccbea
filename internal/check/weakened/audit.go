// Package weakened keeps a project's checks the user's, and not the agent's.
//
// It does not try to understand an edit to a test. It runs the checks once more with the files that judge the work
// as they were, and so learns whether the edit was needed for green. A few rules on lines find what no run can show.
// Whatever is found goes to one reviewer, who says whether the goal calls for it.
package weakened

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/agent"
	"loopty/internal/check"
	"loopty/internal/check/critic"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Name is the check's name in verdicts.
const Name = "tests"

// An Audit watches over the checks of one stage.
type Audit struct {
	Repo *git.Repo
	// Within is the folder in which the commands run, from the repository's root.
	Within string
	// Trees shows the second run its files. It is nil where the checks make their own checkouts.
	Trees check.Trees
	// Red holds the project's commands that no work has to pass, since they failed unreadably before any agent ran.
	// Work that does make one pass must not owe that to an edit of the tests.
	Red []stage.Check

	// Tools calls the reviewer.
	Tools stage.Tools
	// Goal returns the goal, with the user's notes.
	Goal func() string
	// Strict rejects a finding without asking.
	Strict bool
	// Start is the commit from before the work, and Carried the files as the stage finds them, committed or not.
	Start, Carried string

	// verify, until and metric are the stage's checks of those kinds.
	verify, until, metric []stage.Check
	// request is what a flow told the agent of this try, and merge the commit that the try merges.
	request, merge string
	// untilSaid has the latest verdict of each until command, and the files that it was about.
	untilSaid map[string]stage.Verdict
	// turnedGreen has the red commands that have passed on work that the audit let through.
	turnedGreen []string
	// reviewed has the verdicts that a reviewer gave, so that unchanged work cannot try its luck with another.
	reviewed map[string]stage.Verdict
}

// Apply returns the stage with the audit among its checks. The context is the run's.
func (a *Audit) Apply(run context.Context, st stage.Stage) stage.Stage {
	a.sortChecks(slices.Concat(st.Checks, named(st.Until, check.UntilName)))
	a.untilSaid = map[string]stage.Verdict{}
	a.reviewed = map[string]stage.Verdict{}

	st.Guarded = slices.Concat(st.Guarded, a.untrackedScripts())
	st.Until = a.spareUntil(st.Until)

	next := st.Next
	st.Next = func(attempt stage.Attempt) (stage.Try, error) {
		try, err := next(attempt)
		a.merge = try.Merge

		// The plain loop's prompt adds only the agents' own notes to the goal. A flow's may hold a spec or a review.
		if !st.PromptIsWhole {
			a.request = try.Prompt
		}
		return try, err
	}

	audit := stage.Check{Name: Name, Silent: true}
	audit.Judge = func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		return a.judge(ctx, run, change)
	}
	if st.Hold {
		st.Checks = ifDone(st.Checks, audit)
		return st
	}

	// The audit asks a model only about work that passes its commands, and a full review costs more still.
	place := slices.IndexFunc(st.Checks, func(c stage.Check) bool { return c.Name == critic.Name })
	if place < 0 {
		place = len(st.Checks)
	}
	st.Checks = slices.Insert(slices.Clone(st.Checks), place, audit)
	return st
}

// Report returns a check that only says what the audit finds in a change that has been through the given checks.
func (a *Audit) Report(checks []stage.Check) stage.Check {
	a.sortChecks(checks)

	judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		found, err := a.find(ctx, change)
		if len(found.list) == 0 {
			return stage.Verdict{Result: stage.Pass}, err
		}

		verdict := found.rejection("")
		if !a.Strict {
			verdict.Result = stage.Pass
		}
		return verdict, err
	}
	return stage.Check{Name: Name, Silent: true, Judge: judge}
}

func (a *Audit) sortChecks(checks []stage.Check) {
	a.verify = named(checks, check.VerifyName, "suite")
	a.until = named(checks, check.UntilName)
	a.metric = named(checks, "metric")
}

func named(checks []stage.Check, names ...string) []stage.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c stage.Check) bool { return !slices.Contains(names, c.Name) })
}

// commands lists the shell lines that judge the stage's work.
func (a *Audit) commands() []string {
	var lines []string
	for _, c := range slices.Concat(a.verify, a.Red, a.until, a.metric) {
		lines = append(lines, c.Command)
	}
	return lines
}

// ifDone adds the audit to a stage that holds its work for a later one, whose own audit will see it.
// Such work lands at once only if a check calls it done, so only then is it audited here.
func ifDone(checks []stage.Check, audit stage.Check) []stage.Check {
	doneTree := ""

	checks = slices.Clone(checks)
	for i, c := range checks {
		checks[i].Judge = func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
			verdict, err := c.Judge(ctx, change)
			if verdict.Done {
				doneTree = change.Tree
			}
			return verdict, err
		}
	}

	judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		if change.Tree != doneTree {
			return stage.Verdict{Result: stage.Pass}, nil
		}
		return audit.Judge(ctx, change)
	}
	return append(checks, stage.Check{Name: Name, Silent: true, Judge: judge})
}

// spareUntil saves the loop a run of --until on files that the audit has just run it on.
func (a *Audit) spareUntil(checks []stage.Check) []stage.Check {
	checks = slices.Clone(checks)
	for i, c := range checks {
		if c.Name != check.UntilName {
			continue
		}

		checks[i].Judge = func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
			if said, found := a.untilSaid[c.Command]; found && said.Tree == a.Trees.Identify(change.Tree) {
				return said, nil
			}
			return c.Judge(ctx, change)
		}
	}
	return checks
}

//go:embed changed-tests.md
var briefTemplate string

// A brief is what changed-tests.md sees.
type brief struct {
	Goal string
	// Request is what a flow told the agent, and Output what the old checks printed. Each is fenced, or empty.
	Request, Output string
	Findings        []string
}

// judge passes a change against which nothing is found, or whose findings the goal calls for.
func (a *Audit) judge(ctx, run context.Context, change stage.Change) (stage.Verdict, error) {
	goal := a.Goal()
	question := text.Hash(goal) + a.Trees.Identify(change.Base) + a.Trees.Identify(change.Tree)
	if verdict, asked := a.reviewed[question]; asked {
		return verdict, nil
	}

	found, err := a.find(ctx, change)
	switch {
	case err != nil:
		return stage.Verdict{}, err
	case len(found.list) == 0:
		a.turnedGreen = append(a.turnedGreen, found.green...)
		return stage.Verdict{Result: stage.Pass}, nil
	case a.Strict:
		return found.rejection("--strict-tests rejects this"), nil
	}

	b := brief{Goal: text.Fence(goal), Findings: found.lines()}
	if a.request != "" {
		b.Request = text.Fence(text.Clip(a.request, 32<<10))
	}
	if found.output != "" {
		b.Output = text.Fence(text.Clip(found.output, 12<<10))
	}
	reviewer := critic.New(critic.Options{
		Tools:      a.Tools,
		Repo:       a.Repo,
		Base:       found.base,
		Model:      agent.CheapModel,
		Criteria:   1,
		Unattended: true,
		Brief:      func(stage.Change) (string, error) { return a.Tools.Template("changed-tests", briefTemplate, b) },
	})

	// With no command to pass, interrupted work is still judged, so that it can land. No model is called for it.
	review, err := stage.Verdict{}, run.Err()
	if err == nil {
		review, err = reviewer.Judge(run, change)
	}
	switch {
	case run.Err() != nil || errors.Is(err, critic.ErrUnusable):
		return found.rejection("no reviewer said that the goal calls for this"), nil
	case err != nil:
		return stage.Verdict{}, err
	}

	verdict := found.verdictAfter(review)
	if verdict.Result == stage.Pass {
		a.turnedGreen = append(a.turnedGreen, found.green...)
	}
	a.reviewed[question] = verdict
	return verdict, nil
}

// verdictAfter lets the work land only if the reviewer passed all that it was asked, with no serious finding.
func (f findings) verdictAfter(review stage.Verdict) stage.Verdict {
	withheld := slices.ContainsFunc(review.Criteria, func(c stage.Criterion) bool { return c.Verdict != critic.Met })
	if review.Result == stage.Pass && !withheld && !slices.ContainsFunc(review.Findings, critic.Serious) {
		return stage.Verdict{
			Result:      stage.Pass,
			Summary:     "a reviewer found that the goal calls for this: " + f.headline(),
			Criteria:    review.Criteria,
			TestChanges: f.lines(),
		}
	}

	verdict := f.rejection("a reviewer found that the goal does not call for this")
	verdict.Criteria = review.Criteria
	verdict.Output = strings.TrimSpace(review.Output + "\n\n" + verdict.Output)
	return verdict
}

// rejection keeps the work off the branch, and tells the next agent what to do. Why may be empty.
func (f findings) rejection(why string) stage.Verdict {
	verdict := stage.Verdict{
		Result:   stage.Fail,
		Veto:     true,
		Summary:  "the checks were changed",
		Findings: slices.Clone(f.list),
		Output:   f.output,
	}
	verdict.Findings[0].Fix = "put the checks back as they were, and make the code pass them"
	if why != "" {
		verdict.Summary = why + ": " + f.headline()
		verdict.Findings[0].Fix += "; if one of them is wrong, stop and ask"
	}
	return verdict
}

// headline is the first finding, and how many follow.
func (f findings) headline() string {
	first := text.Line(stage.Locate(f.list[0]), 300)
	if len(f.list) == 1 {
		return first
	}
	return fmt.Sprintf("%s (and %d more)", first, len(f.list)-1)
}

func (f findings) lines() []string {
	var lines []string
	for _, finding := range f.list {
		lines = append(lines, text.Line(stage.Locate(finding), 500))
	}
	return lines
}
