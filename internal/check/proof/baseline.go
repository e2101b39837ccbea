package proof

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check/testrun"
	"loopty/internal/check/weakened"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Baseline is how the suite stands before any change.
type Baseline struct {
	// Failing names the tests that fail.
	Failing []string
	// Unloaded names those failures that keep other tests from running.
	Unloaded []string
	// Refusal says why nothing could be proved with this command, or is nil.
	Refusal *stage.Stop
	// Succeeded is whether the command exited 0.
	Succeeded bool
	// Passed counts the tests that pass.
	Passed int
}

// Baseline runs the suite on a commit, and notes which tests fail.
func (s *Suite) Baseline(ctx context.Context, commit string) (Baseline, error) {
	tree, err := s.Repo.TreeOf(commit)
	if err != nil {
		return Baseline{}, err
	}
	r, err := s.runInClone(ctx, tree)
	if err != nil {
		return Baseline{}, err
	}
	files, err := s.Repo.Files(tree)
	if err != nil {
		return Baseline{}, err
	}
	s.before = r.Report

	loaded := func(f testrun.Failure) bool { return !f.Unloaded }
	return Baseline{
		Failing:   testrun.Names(r.Failures),
		Unloaded:  testrun.Names(slices.DeleteFunc(slices.Clone(r.Failures), loaded)),
		Refusal:   s.refusal(r, slices.ContainsFunc(files, s.holdsTests)),
		Succeeded: r.Exit == 0,
		Passed:    r.Passed,
	}, nil
}

// Try runs the suite in a ready clone of HEAD. It returns why nothing could be proved with this command, or nil.
func (s *Suite) Try(ctx context.Context, clone string) (*stage.Stop, error) {
	r, err := s.runIn(ctx, clone)
	if err != nil {
		return nil, err
	}

	head, _ := s.Repo.Head()
	tree, err := s.Repo.TreeOf(head)
	if err != nil {
		return nil, err
	}
	files, err := s.Repo.Files(tree)
	if err != nil {
		return nil, err
	}
	return s.refusal(r, slices.ContainsFunc(files, s.holdsTests)), nil
}

// refusal lets a project without tests through, since most runners then give no result.
func (s *Suite) refusal(r run, hasTests bool) *stage.Stop {
	refuse := func(what string) *stage.Stop {
		message := fmt.Sprintf("%s %s\n%s", s.Command, what, text.Tail(r.Output, 1500))
		return stage.Stopf(stage.Usage, "%s", strings.TrimSpace(message))
	}
	const elsewise = "prepare each checkout with --setup CMD, or pass another --test CMD"

	switch {
	case stage.CannotRun(r.Exit):
		return refuse("cannot run in a clean checkout").Hintf("install what it needs, %s", elsewise)
	case r.TimedOut:
		return refuse("ran out of time before any change").
			Hintf("raise --check-timeout, or pass a --test CMD that runs the tests once and does not watch them")
	case !hasTests:
		return nil
	case !r.Known && r.Exit == 0:
		return refuse("gave no test result that loopty can read").Hintf("pass a --test CMD that uses %s", testrun.Readable)
	case !r.Known:
		return refuse("failed in a clean checkout, and gave no test result that loopty can read").
			Hintf("%s. loopty reads %s", elsewise, testrun.Readable)
	}
	return nil
}

var (
	testSource = regexp.MustCompile(`\.(go|py|[cm]?[jt]sx?|rs|rb|java|kt|php|cs|swift|exs|sh|bats)$`)
	notATest   = regexp.MustCompile(`(^|/)((__init__|conftest)\.py$|(testdata|(__)?fixtures(__)?|vendor|node_modules)/)`)
)

// holdsTests reports whether a file is one of the project's tests, and not merely a fixture.
func (s *Suite) holdsTests(file string) bool {
	within := path.Clean(s.Within)
	inProject := within == "." || strings.HasPrefix(file, within+"/")
	return inProject && weakened.IsTestPath(file) && testSource.MatchString(file) && !notATest.MatchString(file)
}
