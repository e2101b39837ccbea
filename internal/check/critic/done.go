package critic

// This file is the review that comes before a run may end on an agent's word.

import (
	"context"
	_ "embed"
	"slices"

	"loopty/internal/git"
	"loopty/internal/stage"
)

//go:embed done.md
var doneTemplate string

// A Claim is an agent's word, or a finished plan's, that a goal is met.
type Claim struct {
	Goal string
	// Criteria holds what the goal's plan asks of the whole, beside its tasks.
	Criteria []string
	// Notes is the section of a prompt that holds the user's notes, or "".
	Notes string
}

// Done returns the check that holds a whole change against the whole goal.
//
// The work is on the branch by then, and each rejection costs another iteration. So only an unmet criterion or a
// blocker fails it, whatever else the reviewer would like.
func Done(tools stage.Tools, repo *git.Repo, claim Claim) stage.Check {
	brief := func(stage.Change) (string, error) { return tools.Template("done", doneTemplate, claim) }
	reviewer := Options{Tools: tools, Repo: repo, Brief: brief, Unattended: true}

	judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		v, err := reviewer.judge(ctx, change)
		if err != nil || v.Result == stage.Pass || standsInTheWay(v) {
			return v, err
		}

		v.Result = stage.Pass
		v.Summary = "accepted, with no unmet criterion and no blocker: " + tally(v)
		v.Output = ""
		return v, nil
	}
	return stage.Check{Name: Name, Judge: judge}
}

func standsInTheWay(v stage.Verdict) bool {
	isBlocker := func(f stage.Finding) bool { return f.Severity == stage.Blocker }
	return Failing(v) > 0 || slices.ContainsFunc(v.Findings, isBlocker)
}
