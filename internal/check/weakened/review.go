package weakened

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/agent"
	"loopty/internal/check/critic"
	"loopty/internal/stage"
	"loopty/internal/text"
)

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

	// With no command to pass, interrupted work is still judged, so that it can land. No model is called for it.
	review, err := stage.Verdict{}, run.Err()
	if err == nil {
		review, err = a.reviewer(goal, found).Judge(run, change)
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

func (a *Audit) reviewer(goal string, found findings) stage.Check {
	b := brief{Goal: text.Fence(goal), Findings: found.lines()}
	if a.request != "" {
		b.Request = text.Fence(text.Clip(a.request, 32<<10))
	}
	if found.output != "" {
		b.Output = text.Fence(text.Clip(found.output, 12<<10))
	}

	return critic.New(critic.Options{
		Tools:      a.Tools,
		Repo:       a.Repo,
		Base:       found.base,
		Model:      agent.CheapModel,
		Criteria:   1,
		Unattended: true,
		Brief:      func(stage.Change) (string, error) { return a.Tools.Template("changed-tests", briefTemplate, b) },
	})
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
	if why != "" {
		verdict.Summary = why + ": " + f.headline()
		verdict.Findings[0].Fix = "put the checks back as they were, and make the code pass them; " +
			"if one of them is wrong, stop and ask"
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
