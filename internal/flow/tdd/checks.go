package tdd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/coverage"
	"loopty/internal/check/critic"
	"loopty/internal/stage"
	"loopty/internal/text"
)

var pass = stage.Verdict{Result: stage.Pass}

// redChecks includes those that GREEN could not satisfy once the tests are frozen.
func (f *flow) redChecks() []stage.Check {
	early := slices.DeleteFunc(slices.Clone(f.Checks()), func(c stage.Check) bool {
		return !slices.Contains([]string{"protect", "secrets", "tests"}, c.Name)
	})
	return append(early, f.suite.Red(), f.consent(false))
}

// verifyChecks is the user's checks, and the plan's verify commands where the user gave none.
func (f *flow) verifyChecks() []stage.Check {
	checks := slices.Clone(f.Checks())
	for _, line := range f.plan.Commands.Verify[len(f.Verify):] {
		checks = append(checks, check.Verify(f, line))
	}
	return checks
}

// commitChecks is what code must pass, beyond its tests, to be committed.
func (f *flow) commitChecks() []stage.Check {
	if f.Coverage == "" {
		return f.verifyChecks()
	}
	return append(f.verifyChecks(), stage.Check{Name: "coverage", Judge: f.covered})
}

// covered has the commands write the report afresh, since one that is lying there may be stale or made up.
func (f *flow) covered(ctx context.Context, c stage.Change) (stage.Verdict, error) {
	report := filepath.Join(f.repo.Root, f.Within, f.Coverage)
	if err := os.Remove(report); err != nil && !os.IsNotExist(err) {
		return stage.Verdict{}, stage.Stopf(stage.Usage, "--coverage: %v", err).Hintf("name the report file")
	}
	for _, line := range append([]string{f.plan.Commands.Test}, f.plan.Commands.Verify...) {
		if _, err := f.Shell(ctx, stage.Command{Line: line}); err != nil {
			return stage.Verdict{}, err
		}
		if _, err := os.Stat(report); err == nil {
			return coverage.Options{Root: f.repo.Root, Files: os.DirFS(f.repo.Root), Report: filepath.Join(f.Within, f.Coverage),
				Minimum: f.MinCoverage, IsTest: f.suite.IsTest}.Judge(c)
		}
	}
	return stage.Verdict{}, stage.Stopf(stage.Usage, "neither the test command nor a verify command wrote %s", f.Coverage).
		Hintf("run the same command again with a --test CMD that writes it")
}

// verifyClean runs the verify commands in a fresh clone.
func (f *flow) verifyClean() stage.Check {
	return stage.Check{Name: "verify", Silent: len(f.plan.Commands.Verify) == 0, Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		if len(f.plan.Commands.Verify) == 0 {
			return pass, nil
		}
		dir, remove, err := f.Checkout(ctx, c.Tree)
		if err != nil {
			return stage.Verdict{}, err
		}
		defer remove()
		for _, line := range f.plan.Commands.Verify {
			if out, err := f.Shell(ctx, stage.Command{Line: line, Dir: filepath.Join(dir, f.Within)}); err != nil || out.Exit != 0 {
				return stage.Verdict{Result: stage.Fail, Summary: line + " failed in a fresh clone", Output: out.Text}, err
			}
		}
		return stage.Verdict{Result: stage.Pass, Summary: strings.Join(f.plan.Commands.Verify, "; ") + " passed in a fresh clone"}, nil
	}}
}

// consent asks a reviewer about each weakened test, and only if there is one. With anyEdit it asks about
// every rewritten line of a test as well, so that a round of fixes cannot undo what RED proved.
func (f *flow) consent(anyEdit bool) stage.Check {
	return stage.Check{Name: "consent", Silent: true, Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		found, err := check.Weakened(f.repo, false).Judge(ctx, c)
		var changes []string
		for _, w := range found.Findings {
			changes = append(changes, "- "+check.Locate(w))
		}
		for _, file := range c.Files {
			named := slices.ContainsFunc(found.Findings, func(w stage.Finding) bool { return w.File == file.OldPath })
			if anyEdit && file.Deletions > 0 && f.suite.IsTest(file.OldPath) && !named {
				changes = append(changes, fmt.Sprintf("- %s: %s changed or removed", file.OldPath, text.Count(file.Deletions, "line")))
			}
		}
		if err != nil || len(changes) == 0 {
			return pass, err
		}
		list := strings.Join(changes, "\n")
		v, err := critic.New(critic.Options{Tools: f, Repo: f.repo, Model: "haiku", Throwaway: true, Brief: func(stage.Change) (string, error) {
			return f.render("gate", prompt{Gate: "consent", Open: list})
		}}).Judge(ctx, c)
		refused := len(v.Criteria) == 0 || slices.ContainsFunc(v.Criteria, func(c stage.Criterion) bool { return c.Verdict != "pass" })
		if v.Result == stage.Fail || v.Result == stage.Pass && refused {
			v.Result, v.Summary, v.Output = stage.Fail, "the reviewer did not consent to changing existing tests", list+"\n"+v.Output
		}
		return v, err
	}}
}

// critic returns the reviewer at one of the gates in gate.md.
func (f *flow) critic(gate string, s Slice, o critic.Options) stage.Check {
	o.Tools, o.Repo = f, f.repo
	o.Brief = func(stage.Change) (string, error) {
		return f.render("gate", prompt{Gate: gate, Slice: s, Open: text.Clip(strings.Join(f.open, "\n"), 16<<10)})
	}
	return critic.New(o)
}

// documented holds a product to having a README and a changelog.
func (f *flow) documented() stage.Check {
	return stage.Check{Name: "docs", Silent: true, Judge: func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		files, err := f.repo.Files(c.Tree)
		for _, name := range []string{"README", "CHANGELOG"} {
			if !slices.ContainsFunc(files, func(file string) bool { return strings.HasPrefix(strings.ToUpper(file), name) }) {
				return stage.Verdict{Result: stage.Fail, Summary: "there is no " + name + ".md"}, err
			}
		}
		return pass, err
	}}
}

// ifChanged spares a try that changed nothing the checks that its commit has passed already.
// They are silent, so that one which was spared is not reported as passed.
func ifChanged(checks []stage.Check) []stage.Check {
	for i, c := range checks {
		checks[i].Silent = true
		checks[i].Judge = func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
			if len(change.Files) == 0 {
				return pass, nil
			}
			return c.Judge(ctx, change)
		}
	}
	return checks
}
