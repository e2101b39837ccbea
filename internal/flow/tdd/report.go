package tdd

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/check/secret"
	"loopty/internal/report"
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

// describe saves the writer's reply, with the commits that meet each criterion.
func (f *flow) describe(reply string) error {
	if f.options.Kind == Product {
		return nil
	}

	reply = strings.TrimSuffix(strings.TrimSpace(reply), "LOOPTY: DONE")
	page := fmt.Sprintf("# %s\n\n%s\n", text.Cell(Title(f.request)), reply)
	return save(f.options.Description(), page+criteriaTable(f.plan, f.commits)+f.testsSection())
}

// testsSection tells a reader where the tests did not simply go from failing to passing.
func (f *flow) testsSection() string {
	var list strings.Builder
	for _, remark := range f.exceptions {
		fmt.Fprintf(&list, "- %s.\n", text.Cell(remark))
	}

	const most = 100
	for i, name := range f.failedBefore {
		if i == most {
			fmt.Fprintf(&list, "- So did %d more.\n", len(f.failedBefore)-most)
			break
		}
		fmt.Fprintf(&list, "- %s failed before the run.\n", text.Cell(text.Line(name, 200)))
	}

	if list.Len() == 0 {
		return ""
	}
	return "\n## Tests\n\n" + list.String()
}

// productSpec is where a product keeps its spec, in the project's folder.
const productSpec = "docs/product-spec.md"

// addSpec puts a product's spec into the tree before its first slice is begun, so that the first commit has it.
func (f *flow) addSpec(s Slice) error {
	if !s.isSkeleton(f.options.Kind) {
		return nil
	}

	path := filepath.Join(f.dir(), productSpec)
	if text.Exists(path) {
		return nil
	}
	return save(path, f.planPage()+"\n## The request\n\n"+text.Fence(f.request)+"\n")
}

func (f *flow) planPage() string {
	return fmt.Sprintf("# %s\n\n%s", text.Cell(Title(f.request)), f.plan.markdown())
}

// criteriaTable names, for each criterion, the commits of the slices that cover it.
func criteriaTable(plan Plan, commits []string) string {
	if len(plan.Criteria) == 0 {
		return ""
	}

	table := "\n## Criteria\n\n| Criterion | Commit |\n| --- | --- |\n"
	for n, criterion := range plan.Criteria {
		var covering []string
		for i, s := range plan.Slices {
			if slices.Contains(s.Criteria, critic.Number(n+1)) {
				covering = append(covering, text.ShortCommit(commits[i])+" "+text.Cell(s.Title))
			}
		}
		table += fmt.Sprintf("| %s | %s |\n", text.Cell(criterion), strings.Join(covering, "; "))
	}
	return table
}

// report writes report.md: open findings, commits, checks, reviews and spend.
func (f *flow) report(ending error) error {
	entries := history(f.runner.Entries())
	if onlyPlanned := f.options.PlanOnly && ending == nil; onlyPlanned || len(entries) == 0 {
		return nil
	}

	result, why := "Done", ""
	if ending != nil {
		result = "Not done"
		why = ending.Error()
		f.open = append(f.open, unanswered(entries)...)
	}
	if len(f.failedBefore) > 0 {
		f.open = append(f.open, "these tests failed before the run, and did not have to pass: "+text.List(f.failedBefore))
	}

	_, branch := f.repo.Head()
	r := report.New(branch, Title(f.request), why, entries)
	for _, finding := range f.open {
		r.Problems = append(r.Problems, report.Problem{Text: text.Line(finding, 1000)})
	}

	var spawns spend
	for _, e := range entries {
		spawns = append(spawns, e.Spawns...)
	}

	var page strings.Builder
	fmt.Fprintf(&page, "# %s\n\n%s. The branch is %s.\n\n", text.Cell(Title(f.request)), result, text.Cell(branch))
	page.WriteString(r.Outcome())
	page.WriteString(f.testsSection() + reviewsTable(entries))
	fmt.Fprintf(&page, "\n## Spend\n\n- Estimate: %s\n", f.options.Estimate(len(f.plan.Slices)))
	fmt.Fprintf(&page, "- Measured: %s; %s\n", spawns, r.Spend())
	return save(f.options.ReportFile(), page.String())
}

// unanswered lists the findings against the step at which a run ended.
func unanswered(entries history) []string {
	key := entries[len(entries)-1].Stage
	if slices.ContainsFunc(entries, func(e stage.Entry) bool { return e.Stage == key && settled(e) }) {
		return nil
	}
	return findings(key+": ", entries.rejection(stepOf(key)))
}

func reviewsTable(entries history) string {
	table := "\n## Reviews\n\n| Iteration | Step | Verdict |\n| --- | --- | --- |\n"
	for _, e := range entries {
		for _, v := range e.Verdicts {
			if v.Check == critic.Name || (v.Check == consentCheck && v.Summary != "") {
				table += fmt.Sprintf("| %d | %s | %s |\n", e.Iteration, text.Cell(e.Stage), text.Cell(v.Summary))
			}
		}
	}
	return table
}
