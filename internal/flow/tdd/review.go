package tdd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/critic"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// critic returns the reviewer at one of the gates in gate.md. It is shown the user's notes, or it would
// reject the work for following them.
func (f *flow) critic(p prompt, o critic.Options) stage.Check {
	o.Tools, o.Repo, o.Throwaway, o.Unattended = f, f.repo, true, true
	o.Brief = func(stage.Change) (string, error) {
		brief, err := f.render("gate", p)
		return brief + f.Notes(), err
	}
	return critic.New(o)
}

// A doubt lists changes to the tests that need a reviewer's consent.
type doubt func(context.Context, stage.Change) ([]string, error)

// consent asks a reviewer about each weakened test and whatever more finds, and only if there is any.
func (f *flow) consent(more doubt) stage.Check {
	return stage.Check{Name: "consent", Silent: true, Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		var changes []string
		weakened, err := check.Weakened(f.repo, false).Judge(ctx, c)
		if err == nil && more != nil {
			changes, err = more(ctx, c)
		}
		for _, w := range weakened.Findings {
			changes = append(changes, check.Locate(w))
		}
		if err != nil || len(changes) == 0 {
			return pass, err
		}
		list := "- " + strings.Join(changes, "\n- ")
		v, err := f.critic(prompt{Gate: "consent", Open: list}, critic.Options{Model: "haiku"}).Judge(ctx, c)
		refused := len(v.Criteria) == 0 || slices.ContainsFunc(v.Criteria, func(c stage.Criterion) bool { return c.Verdict != "pass" })
		if v.Result == stage.Fail || v.Result == stage.Pass && refused {
			v.Result, v.Summary, v.Output = stage.Fail, "the reviewer did not consent to changing existing tests", list+"\n"+v.Output
		}
		return v, err
	}}
}

// undone finds the ways in which a round of fixes could undo what RED proved: rewritten tests, and fewer passing.
func (f *flow) undone(ctx context.Context, c stage.Change) (changes []string, err error) {
	for _, file := range c.Files {
		if file.Deletions > 0 && f.suite.IsTest(file.OldPath) {
			changes = append(changes, fmt.Sprintf("%s: %s changed or removed", file.OldPath, text.Count(file.Deletions, "line")))
		}
	}
	lost, err := f.suite.Lost(ctx, c)
	if lost > 0 {
		changes = append(changes, fmt.Sprintf("the suite passes %s fewer than before: removed, skipped or no longer run", text.Count(lost, "test")))
	}
	return changes, err
}

// rejection returns the critic's latest verdict in a stage, if it was a rejection.
func (f *flow) rejection(key string) stage.Verdict {
	for _, e := range slices.Backward(f.Entries()) {
		if v := e.Failed(); e.Stage == key && v.Check == critic.Name {
			return v
		}
	}
	return stage.Verdict{}
}

// findings lists what a review held against the work.
func findings(title string, v stage.Verdict) (list []string) {
	for _, c := range v.Criteria {
		if c.Verdict != "pass" {
			list = append(list, fmt.Sprintf("%s: criterion (%s) %s: %s", title, c.Verdict, c.Criterion, c.Evidence))
		}
	}
	for _, finding := range v.Findings {
		list = append(list, fmt.Sprintf("%s: %s: %s", title, finding.Severity, check.Locate(finding)))
	}
	return list
}

func (f *flow) leaveOpen(key, title string) {
	f.open = append(f.open, findings(title, f.rejection(key))...)
	f.Warn("%s: still rejected; the findings go into the report, and the run goes on", title)
}
