package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"loopty/internal/check"
	"loopty/internal/check/critic"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Checks returns the checks that the settings ask for, less the critic.
func (l *loop) Checks() []stage.Check {
	return append(check.Configured(l, l.work.Repo, l.settings.Checks), l.reviews()...)
}

func (l *loop) reviews() []stage.Check {
	var checks []stage.Check
	for _, line := range l.settings.Review {
		checks = append(checks, check.Review(l, l.work.Repo, line))
	}
	return checks
}

// judge runs checks up to the first that does not pass, with HEAD at head, and undoes what they change.
func (l *loop) judge(ctx context.Context, checks []stage.Check, change stage.Change, head string) (verdicts []stage.Verdict, err error) {
	var failed error
	for i, c := range checks {
		if !c.Silent {
			l.phase(c.Name, time.Time{})
		}
		v, err := c.Judge(ctx, change)
		if failed = cmp.Or(context.Cause(ctx), err); failed != nil {
			break
		}
		v.Check, v.Tree = c.Name, change.Tree
		if v = l.tidy(v); !c.Silent || v.Result != stage.Pass || len(v.Findings)+len(v.Undo) > 0 {
			verdicts = append(verdicts, v)
			l.report(v)
		}
		if v.Result != stage.Pass || i == len(checks)-1 {
			break
		}
		if failed = l.undoSideEffects("a check", head, true); failed != nil {
			break
		}
	}
	return verdicts, cmp.Or(l.undoSideEffects("a check", head, false), failed)
}

// tidy bounds a verdict, so that it fits in a journal and a prompt, and takes secrets out of it.
func (l *loop) tidy(v stage.Verdict) stage.Verdict {
	const mostItems = 100
	brief := func(s string) string { return text.Clip(l.safe(s), 1000) }
	v.Summary, v.Output = brief(v.Summary), text.Clip(l.safe(v.Output), 12<<10)
	v.Findings, v.Criteria = slices.Clone(v.Findings[:min(len(v.Findings), mostItems)]), slices.Clone(v.Criteria[:min(len(v.Criteria), mostItems)])
	for i, f := range v.Findings {
		v.Findings[i] = stage.Finding{Severity: f.Severity, File: brief(f.File), Line: f.Line, Evidence: brief(f.Evidence), Fix: brief(f.Fix)}
	}
	for i, c := range v.Criteria {
		v.Criteria[i] = stage.Criterion{Criterion: brief(c.Criterion), Verdict: c.Verdict, Evidence: brief(c.Evidence), Test: brief(c.Test)}
	}
	v.Questions = slices.Clone(v.Questions[:min(len(v.Questions), mostItems)])
	for i, q := range v.Questions {
		v.Questions[i] = brief(q)
	}
	return v
}

func (l *loop) report(v stage.Verdict) {
	switch {
	case v.Result == stage.Wait:
	case v.Result == stage.Pass && len(v.Findings) > 0 && v.Check != critic.Name:
		for _, f := range v.Findings {
			l.Warn("%s: %s", v.Check, check.Locate(f))
		}
	case v.Result != stage.Pass && l.Verbose:
		l.step(v.Check, check.Detail(v))
	case v.Summary != "":
		l.step(v.Check, v.Summary)
	}
}

// review runs checks outside any try. If they call a model, that has an entry of its own, since it
// costs money and its verdict is worth keeping; otherwise the entry returned is in no journal.
func (l *loop) review(ctx context.Context, key string, judge func() ([]stage.Verdict, error)) (stage.Entry, error) {
	l.reviewing = &key
	verdicts, err := judge()
	l.reviewing = nil
	e := &stage.Entry{}
	if l.state.Pending != nil {
		e = &l.state.Pending.Entry
	}
	e.Verdicts, e.Tree, e.Void, e.Outcome = verdicts, l.work.tree, err != nil, stage.Unchanged
	if failed := e.Failed(); failed.Result == stage.Ask {
		e.Question = failed.Summary
	}
	if l.state.Pending == nil {
		return *e, err
	}
	measure(e, nil)
	e.Seconds, e.Subject, e.Body = new(int(time.Since(l.state.Pending.Began)/time.Second)), "Review", factualBody(*e, "")
	if len(verdicts) > 0 {
		e.Subject = text.Line(fmt.Sprintf("Review: %s", verdicts[len(verdicts)-1].Summary), 100)
	}
	if ctx.Err() != nil {
		e.Status = stage.Interrupted
	}
	err = cmp.Or(l.end(ctx), err)
	return *e, err
}
