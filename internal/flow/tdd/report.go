package tdd

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"loopty/internal/check/critic"
	"loopty/internal/check/secret"
	"loopty/internal/report"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A spend is the model of each fresh agent.
type spend []string

// String counts spawns and units. A model of no known size is one unit.
func (s spend) String() string {
	tenths := 0
	for _, model := range s {
		switch {
		case strings.Contains(model, "haiku"):
			tenths += 2
		case strings.Contains(model, "opus"):
			tenths += 50
		default:
			tenths += 10
		}
	}
	return fmt.Sprintf("%s, %g units", text.Count(len(s), "spawn"), float64(tenths)/10)
}

func (o Options) lastReviewer() string {
	if o.Kind == Bugfix {
		return "haiku"
	}
	return "sonnet"
}

// Estimate says what a run without rejections takes. Before the plan, slices is 0.
func (o Options) Estimate(slices int) string {
	var s spend
	spawn := func(role stage.Role, model string) {
		if o.Model != nil {
			model = cmp.Or(o.Model(role), model)
		}
		s = append(s, model)
	}
	switch {
	case o.Kind == Bugfix:
		spawn(stage.Red, "sonnet")
	case slices == 0:
		usual := map[Kind]int{Feature: 3, Product: 10}[o.Kind]
		return fmt.Sprintf("%s if the plan has %d slices", o.Estimate(usual), usual)
	default:
		spawn(stage.Plan, "sonnet")
		spawn(stage.Review, "haiku")
		for i := range slices {
			if spawn(stage.Review, "haiku"); i > 0 || o.Kind != Product {
				spawn(stage.Red, "sonnet")
			}
		}
	}
	spawn(stage.Docs, "haiku")
	spawn(stage.Review, o.lastReviewer())
	return s.String()
}

// Description names the file that describes the finished work. A product's is its report.
func (o Options) Description() string {
	return o.file(map[Kind]string{Feature: "pr.md", Bugfix: "postmortem.md", Product: "report.md"}[o.Kind])
}

func (o Options) file(name string) string { return filepath.Join(o.Dir, name) }

func (f *flow) write(path, page string) error {
	if err := os.MkdirAll(f.Dir, 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(secret.Redact(text.Clean(page))), 0o666, renameio.WithTempDir(f.Dir))
}

// describe saves the writer's reply, with the commits that meet each criterion.
func (f *flow) describe(reply string) error {
	if f.Kind == Product {
		return nil
	}
	page := fmt.Sprintf("# %s\n\n%s\n", text.Cell(f.title()), strings.TrimSuffix(strings.TrimSpace(reply), "LOOPTY: DONE"))
	if len(f.plan.Criteria) > 0 {
		page += "\n## Criteria\n\n| Criterion | Commit |\n| --- | --- |\n"
	}
	for n, criterion := range f.plan.Criteria {
		var commits []string
		for i, s := range f.plan.Slices {
			if slices.Contains(s.Criteria, critic.Number(n+1)) {
				commits = append(commits, fmt.Sprintf("%.7s %s", f.commits[i], text.Cell(s.Title)))
			}
		}
		page += fmt.Sprintf("| %s | %s |\n", text.Cell(criterion), strings.Join(commits, "; "))
	}
	return f.write(f.Description(), page)
}

// report writes report.md: open findings, commits, checks, reviews and spend.
func (f *flow) report(ending error) error {
	entries, result, why := f.Entries(), "Done", ""
	if len(entries) == 0 {
		return nil
	}
	if ending != nil {
		result, why = "Not done", ending.Error()
		if key := entries[len(entries)-1].Stage; !slices.ContainsFunc(entries, func(e stage.Entry) bool { return e.Stage == key && settled(e) }) {
			f.open = append(f.open, findings(key, f.rejection(key))...)
		}
	}
	_, branch := f.repo.Head()
	r := report.New(branch, f.title(), why, entries)
	for _, finding := range f.open {
		r.Problems = append(r.Problems, report.Problem{Text: text.Line(finding, 1000)})
	}
	var spawns spend
	reviews := "\n## Reviews\n\n| Iteration | Step | Verdict |\n| --- | --- | --- |\n"
	for _, e := range entries {
		spawns = append(spawns, e.Spawns...)
		for _, v := range e.Verdicts {
			if v.Check == critic.Name || v.Check == "consent" && v.Summary != "" {
				reviews += fmt.Sprintf("| %d | %s | %s |\n", e.Iteration, text.Cell(e.Stage), text.Cell(v.Summary))
			}
		}
	}
	sections, _, _ := strings.Cut(r.Sections(), "\n## Spend\n")
	return f.write(f.file("report.md"), fmt.Sprintf("# %s\n\n%s. The branch is %s.\n\n%s%s\n## Spend\n\n- Estimate: %s\n- Measured: %s; %s\n",
		text.Cell(f.title()), result, text.Cell(branch), sections, reviews, f.Estimate(len(f.plan.Slices)), spawns, r.Spend()))
}
