package tdd

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/check/secret"
	"loopty/internal/command/report"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// save writes one of the run's pages, without secrets or control codes.
func save(path, page string) error {
	if err := text.WriteFile(path, []byte(secret.Redact(text.Clean(page)))); err != nil {
		return fmt.Errorf("writing %s: %w", text.Relative(path), err)
	}
	return nil
}

// describe keeps the writer's reply for the reports, with the commits that meet each criterion.
func (f *flow) describe(reply string) error {
	var criteria []report.Criterion
	for n, criterion := range f.plan.Criteria {
		var covering []string
		for i, s := range f.plan.Slices {
			if slices.Contains(s.Criteria, critic.Number(n+1)) {
				covering = append(covering, text.ShortCommit(f.commits[i])+" "+s.Title)
			}
		}
		criteria = append(criteria, report.Criterion{Text: criterion, Commits: strings.Join(covering, "; ")})
	}

	return report.Amend(f.options.Run, func(a *report.Account) {
		a.Description = reply
		a.Criteria = criteria
	})
}

// addSpec puts a product's spec into the tree before its first slice is begun, so that the first commit has it.
func (f *flow) addSpec(s Slice) error {
	if !s.isSkeleton(f.options.Kind) {
		return nil
	}

	path := filepath.Join(f.repo.Root, f.options.Within, "docs", "product-spec.md")
	if text.Exists(path) {
		return nil
	}
	return save(path, f.plan.page(f.options.Request)+"\n## The request\n\n"+text.Fence(f.options.Request)+"\n")
}

// report writes report.md, and the same for reviewers once the work has been described.
func (f *flow) report(ending error) error {
	entries := history(f.runner.Entries())
	if onlyPlanned := f.options.PlanOnly && ending == nil; onlyPlanned || len(entries) == 0 {
		return nil
	}

	// The findings against the step at which the run ended are still open.
	key := entries[len(entries)-1].Stage
	if ending != nil && !slices.ContainsFunc(entries, func(e stage.Entry) bool { return e.Stage == key && settled(e) }) {
		f.open = append(f.open, findings(key+": ", entries.rejection(stepOf(key)))...)
	}
	if len(f.failedBefore) > 0 {
		f.open = append(f.open, "these tests failed before the run, and did not have to pass: "+text.List(f.failedBefore))
	}

	var spawns spend
	for _, e := range entries {
		spawns = append(spawns, e.Spawns...)
	}

	err := report.Amend(f.options.Run, func(a *report.Account) {
		a.Tests = f.exceptions
		a.Open = f.open
		a.Estimated = f.options.Estimate(len(f.plan.Slices))
		a.Measured = spawns.String()
	})
	if err != nil {
		return err
	}

	story, err := report.Save(f.options.Run, ending)
	wasDescribed := story.Description != "" || ending == nil
	if err != nil || !wasDescribed || f.options.Kind == Product {
		return err
	}
	return save(f.options.Description(), story.ForReviewers())
}
