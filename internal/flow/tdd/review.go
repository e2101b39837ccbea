package tdd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const (
	// redCheck names the check that the tests fail without the implementation.
	redCheck = "red"
	// consentCheck names the check in which a reviewer agrees to a change to the tests.
	consentCheck = "consent"
)

// critic returns the reviewer at one of the gates in gate.md. It is shown the user's notes, or it would
// reject the work for following them.
func (f *flow) critic(p prompt, o critic.Options) stage.Check {
	o.Tools = f.runner
	o.Repo = f.repo
	o.Throwaway = !o.NoCode
	o.Unattended = true
	o.Brief = func(stage.Change) (string, error) {
		if p.step != "" {
			rejection := history(f.runner.Entries()).rejection(p.step)
			p.FollowUp = bounded(findings("- ", rejection))
		}

		brief, err := f.render("gate", p)
		return brief + f.options.Notes(), err
	}
	return critic.New(o)
}

// fails is RED's proof. Where loopty cannot see for itself that the failure is the right one, a reviewer must.
func (f *flow) fails(s Slice) stage.Check {
	judge := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		shown, err := f.suite.Red(ctx, c)
		if err != nil || shown.Proof == "" {
			return shown, err
		}

		p := prompt{Gate: "failure", Slice: s, Earlier: c.Reply, Shown: shown.Output, RedAlready: len(c.Files) == 0}
		refusal := "the suite fails, but the reviewer does not find that it fails for want of this work"
		review, err := f.askConsent(ctx, c, p, 1, refusal)
		if err != nil || review.Result != stage.Pass {
			return review, err
		}

		shown.Summary += "; the reviewer confirms that it is the right failure"
		return shown, nil
	}
	return stage.Check{Name: redCheck, Judge: judge}
}

// consent asks a reviewer about what a round of fixes has undone of RED's proof, and only if there is any.
func (f *flow) consent() stage.Check {
	judge := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		changes, err := f.undone(ctx, c)
		if err != nil || len(changes) == 0 {
			return pass, err
		}
		p := prompt{Gate: "consent", Open: "- " + strings.Join(changes, "\n- ")}
		return f.askConsent(ctx, c, p, 1, "the reviewer did not consent to changing existing tests")
	}
	return stage.Check{Name: consentCheck, Silent: true, Judge: judge}
}

// correction asks a reviewer about the changes to the tests since RED, and has them put back if it refuses.
// It is GREEN's last check, so that no reviewer is paid for work that fails anyway.
func (f *flow) correction(s Slice, red stage.Entry) stage.Check {
	judge := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		shown, tests, err := f.suite.Corrected(ctx, red, c.Tree)
		if err != nil || len(tests) == 0 {
			return pass, err
		}

		p := prompt{Gate: "correction", Slice: s, Open: "- " + strings.Join(tests, "\n- "), Earlier: c.Reply}
		p.Shown = shown.Output
		dropped, _, err := f.suite.Fewer(ctx, red.Tree, c.Tree)
		if err != nil {
			return stage.Verdict{}, err
		}
		if dropped > 0 {
			p.Open += fmt.Sprintf("\n- the suite runs %s fewer than at RED", text.Count(dropped, "test"))
		}

		c.Base = red.Tree
		refusal := "the reviewer did not consent to changing the tests, so these were put back: " + text.List(tests)
		v, err := f.askConsent(ctx, c, p, 1, refusal)
		if v.Result == stage.Fail {
			v.Undo = tests
			v.UndoTo = red.Tree
		}
		return v, err
	}
	return stage.Check{Name: consentCheck, Silent: true, Judge: judge}
}

// worksAlready asks a reviewer whether tests that pass at RED show that a slice has nothing left to build.
func (f *flow) worksAlready(s Slice) stage.Check {
	judge := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		const refusal = "the tests pass without the implementation, and the reviewer does not agree that the slice works"
		return f.askConsent(ctx, c, prompt{Gate: "works", Slice: s, Earlier: c.Reply}, len(s.Criteria), refusal)
	}
	return stage.Check{Name: consentCheck, Silent: true, Judge: judge}
}

// askConsent passes only if the reviewer passes each thing that it was asked, and at least so many.
// A bare "accept" is no consent, nor is one beside a serious finding.
func (f *flow) askConsent(
	ctx context.Context, c stage.Change, p prompt, things int, refusal string,
) (stage.Verdict, error) {
	v, err := f.critic(p, critic.Options{Model: cheapModel}).Judge(ctx, c)
	if err != nil {
		return v, err
	}

	withheld := slices.ContainsFunc(v.Criteria, func(c stage.Criterion) bool { return c.Verdict != critic.Met })
	objects := slices.ContainsFunc(v.Findings, critic.Serious)
	if v.Result != stage.Pass || withheld || objects || len(v.Criteria) < max(things, 1) {
		v.Result = stage.Fail
		v.Summary = refusal
		v.Output = strings.TrimSpace(p.Open + "\n" + v.Output)
	}
	return v, nil
}

// undone finds the ways in which a round of fixes could undo what RED proved: rewritten tests, and fewer passing.
func (f *flow) undone(ctx context.Context, c stage.Change) ([]string, error) {
	var changes []string
	for _, file := range c.Files {
		if file.Deletions > 0 && f.suite.IsTest(file.OldPath) {
			changes = append(changes, fmt.Sprintf("%s: %s changed or removed", file.OldPath, text.Count(file.Deletions, "line")))
		}
	}

	_, lost, err := f.suite.Fewer(ctx, c.Base, c.Tree)
	if err != nil {
		return nil, err
	}
	if lost > 0 {
		fewer := fmt.Sprintf("the suite passes %s fewer than before", text.Count(lost, "test"))
		changes = append(changes, fewer+": removed, skipped or no longer run")
	}
	return changes, nil
}

// findings lists what a review held against the work, with a prefix before each.
func findings(prefix string, v stage.Verdict) []string {
	var list []string
	for _, c := range v.Criteria {
		if c.Verdict != critic.Met {
			list = append(list, fmt.Sprintf("%scriterion (%s) %s: %s", prefix, c.Verdict, c.Criterion, c.Evidence))
		}
	}

	for _, finding := range v.Findings {
		list = append(list, fmt.Sprintf("%s%s: %s", prefix, finding.Severity, stage.Locate(finding)))
	}
	return list
}

// bounded joins findings for a prompt.
func bounded(findings []string) string { return text.Clip(strings.Join(findings, "\n"), 16<<10) }

// leaveOpen lets the run go on from a stage that its reviewer still rejects.
func (f *flow) leaveOpen(key, title string) {
	rejection := history(f.runner.Entries()).rejection(stepOf(key))
	f.open = append(f.open, findings(title+": ", rejection)...)
	f.runner.Warn("%s: still rejected; the findings go into the report, and the run goes on", title)
}
