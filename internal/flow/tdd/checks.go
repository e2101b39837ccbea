package tdd

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/coverage"
	"loopty/internal/stage"
	"loopty/internal/text"
)

var pass = stage.Verdict{Result: stage.Pass}

// redChecks includes those that GREEN could not satisfy once the tests are frozen.
func (f *flow) redChecks() []stage.Check {
	early := slices.DeleteFunc(f.verifyChecks(), func(c stage.Check) bool {
		return !slices.Contains([]string{"leftovers", "protect", "secrets", "tests"}, c.Name)
	})
	return append(early, f.suite.Red(), f.consent(nil))
}

// verifyChecks is the user's checks, and the plan's verify commands where the user gave none.
func (f *flow) verifyChecks() []stage.Check {
	checks := append([]stage.Check{f.leftovers()}, f.Checks()...)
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

// Tools leave these folders behind, and these first bytes mark a compiled program (ELF, Mach-O).
var (
	toolFolder = regexp.MustCompile(`^(.*?/)??(node_modules|__pycache__|\.pytest_cache|\.venv|target/(debug|release))/`)
	compiled   = []string{"\x7fELF", "\xcf\xfa\xed\xfe"}
)

// leftovers keeps what a builder's own builds and test runs wrote out of the commit. Once committed it
// would be in the clean checkouts too, where it could stand in for the source.
func (f *flow) leftovers() stage.Check {
	return stage.Check{Name: "leftovers", Silent: true, Judge: func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		var found []string
		for _, file := range c.Files {
			folder := toolFolder.FindString(file.Path)
			switch {
			case file.OldPath != "" || f.suite.IsTest(file.Path):
			case folder != "":
				found = append(found, folder)
			case file.Path == filepath.Join(f.Within, f.Coverage) || file.Insertions == 0 && f.isCompiled(file.Path):
				found = append(found, file.Path)
			}
		}
		// A project that has committed such a folder means to.
		found = slices.DeleteFunc(slices.Compact(found), func(path string) bool { return f.repo.Resolve(c.Base+":"+path) != "" })
		if len(found) == 0 {
			return pass, nil
		}
		return stage.Verdict{Result: stage.Fail, Summary: "build output would be committed; list it in .gitignore, or delete it: " + text.List(found)}, nil
	}}
}

func (f *flow) isCompiled(path string) bool {
	file, err := os.Open(filepath.Join(f.repo.Root, path))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	magic := make([]byte, 4)
	_, _ = file.Read(magic)
	return slices.Contains(compiled, string(magic))
}

// documented holds a product to having a README and a changelog.
func (f *flow) documented() stage.Check {
	return stage.Check{Name: "docs", Silent: true, Judge: func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		files, err := f.repo.Files(c.Tree)
		for _, name := range []string{"README", "CHANGELOG"} {
			start := strings.ToUpper(filepath.Join(f.Within, name))
			if !slices.ContainsFunc(files, func(file string) bool { return strings.HasPrefix(strings.ToUpper(file), start) }) {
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
