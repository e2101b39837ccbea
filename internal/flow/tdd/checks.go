package tdd

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/flow/tdd/coverage"
	"loopty/internal/stage"
	"loopty/internal/text"
)

var pass = stage.Verdict{Result: stage.Pass}

// redChecks includes those that GREEN could not satisfy once the tests are frozen.
// Tests that pass already are committed as they are, so they get all the checks.
func (f *flow) redChecks(s Slice) []stage.Check {
	var early, late []stage.Check
	for _, c := range f.verifyChecks() {
		if slices.Contains([]string{"leftovers", "protect", "bulk", "secrets"}, c.Name) {
			early = append(early, c)
		} else {
			late = append(late, c)
		}
	}

	ifPassing := onlyIf(f.suite.Passed, append(late, f.worksAlready(s)))
	return slices.Concat(early, []stage.Check{f.fails(s)}, ifPassing)
}

// verifyChecks is the run's checks, which include the plan's verify commands.
func (f *flow) verifyChecks() []stage.Check {
	return append(f.runner.Checks(), stage.Check{Name: "leftovers", Silent: true, Judge: f.leftovers})
}

// commitChecks is what code must pass, beyond its tests, to be committed.
func (f *flow) commitChecks() []stage.Check {
	if f.options.Coverage == "" {
		return f.verifyChecks()
	}
	return append(f.verifyChecks(), stage.Check{Name: "coverage", Judge: f.covered})
}

// docsChecks spares a writer who changed nothing the checks that the branch has passed already.
func (f *flow) docsChecks() []stage.Check {
	changed := func(c stage.Change) bool { return len(c.Files) > 0 }
	checks := onlyIf(changed, slices.Concat([]stage.Check{f.suite.Frozen()}, f.suite.Passes(), f.verifyChecks()))

	if f.options.Kind == Product {
		return append([]stage.Check{{Name: "docs", Silent: true, Judge: f.documented}}, checks...)
	}
	return checks
}

// onlyIf has checks pass any change that they do not apply to. They are silent, so that it is not reported as a pass.
func onlyIf(applies func(stage.Change) bool, checks []stage.Check) []stage.Check {
	for i, c := range checks {
		checks[i].Silent = true
		checks[i].Judge = func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
			if !applies(change) {
				return pass, nil
			}
			return c.Judge(ctx, change)
		}
	}
	return checks
}

// coverageFile is the report's path from the repository's root.
func (f *flow) coverageFile() string { return filepath.Join(f.options.Within, f.options.Coverage) }

// covered has the commands write the report afresh, since one that is lying there may be stale or made up.
func (f *flow) covered(ctx context.Context, c stage.Change) (stage.Verdict, error) {
	report := filepath.Join(f.repo.Root, f.coverageFile())
	if err := os.Remove(report); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return stage.Verdict{}, stage.Stopf(stage.Usage, "--coverage: %v", err).Hintf("name the report file")
	}

	measure := coverage.Options{
		Root:    f.repo.Root,
		Files:   os.DirFS(f.repo.Root),
		Report:  f.coverageFile(),
		Minimum: f.options.MinCoverage,
		IsTest:  f.suite.IsTest,
	}
	for _, line := range slices.Concat(Lines(f.suite.Commands), f.plan.Commands.Verify) {
		if _, err := f.runner.Shell(ctx, stage.Command{Line: line}); err != nil {
			return stage.Verdict{}, err
		}
		if text.Exists(report) {
			return measure.Judge(c)
		}
	}

	stop := stage.Stopf(stage.Usage, "neither the test command nor a verify command wrote %s", f.options.Coverage)
	return stage.Verdict{}, stop.Hintf("run the same command again with a --test CMD that writes it")
}

// A compiled program starts with these bytes, in ELF and in Mach-O.
var compiled = []string{"\x7fELF", "\xcf\xfa\xed\xfe"}

// leftovers keeps what a builder's own builds and test runs wrote out of the commit. Once committed it
// would be in the clean checkouts too, where it could stand in for the source.
func (f *flow) leftovers(_ context.Context, c stage.Change) (stage.Verdict, error) {
	var found []string
	for _, file := range c.Files {
		if isNew := file.OldPath == ""; !isNew || f.suite.IsTest(file.Path) {
			continue
		}

		isProgram := file.Insertions == 0 && isCompiled(filepath.Join(f.repo.Root, file.Path))
		if isProgram || file.Path == f.coverageFile() {
			found = append(found, file.Path)
		}
	}
	if len(found) == 0 {
		return pass, nil
	}

	summary := "build output would be committed; list it in .gitignore, or delete it: " + text.List(found)
	return stage.Verdict{Result: stage.Fail, Summary: summary}, nil
}

func isCompiled(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()

	magic := make([]byte, 4)
	_, _ = file.Read(magic) // A shorter file matches nothing.
	return slices.Contains(compiled, string(magic))
}

// documented holds a product to having a README and a changelog.
func (f *flow) documented(_ context.Context, c stage.Change) (stage.Verdict, error) {
	files, err := f.repo.Files(c.Tree)
	if err != nil {
		return stage.Verdict{}, err
	}

	for _, name := range []string{"README", "CHANGELOG"} {
		start := strings.ToUpper(filepath.Join(f.options.Within, name))
		if !slices.ContainsFunc(files, func(file string) bool { return strings.HasPrefix(strings.ToUpper(file), start) }) {
			return stage.Verdict{Result: stage.Fail, Summary: "there is no " + name + ".md"}, nil
		}
	}
	return pass, nil
}
