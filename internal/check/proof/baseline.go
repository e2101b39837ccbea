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
	// Remarks says, a sentence each, what is wrong already and how the run goes on in spite of it.
	Remarks []string
	// Refusal says why no command could prove anything, or is nil.
	Refusal *stage.Stop
	// Unread is set if a command ran and failed, and loopty cannot tell why. The cause may be the very bug.
	Unread bool
}

// Baseline runs the suite on a commit, and notes what fails. A command that gives no result is left out from then on.
func (s *Suite) Baseline(ctx context.Context, commit string) (Baseline, error) {
	all, err := s.each(ctx, commit, s.runInClone)
	if err != nil {
		return Baseline{}, err
	}
	hasTests, err := s.hasTests(commit)
	if err != nil {
		return Baseline{}, err
	}

	b := Baseline{Failing: testrun.Names(all.total().Failures)}
	s.before = map[string]testrun.Result{}
	var refusals []*stage.Stop

	for _, r := range all {
		if hasTests || r.Known {
			s.before[r.line] = r.Result
		}
		if refusal := r.refusal(hasTests); refusal != nil {
			refusals = append(refusals, refusal)
			b.Unread = b.Unread || (r.trouble == "" && !r.testsAccountForFailure())
		}

		if r.trouble != "" && len(s.Commands) > 1 {
			s.Commands = slices.DeleteFunc(slices.Clone(s.Commands), func(line string) bool { return line == r.line })
			b.Remarks = append(b.Remarks, fmt.Sprintf("%s %s before any change, so it is left out", r.line, r.trouble))
		} else if !s.before[r.line].Passes() {
			b.Remarks = append(b.Remarks, r.oldFailure())
		}
	}

	if len(refusals) == len(all) {
		b.Refusal = refusals[0]
	}
	return b, nil
}

// Try runs one command in a ready clone of HEAD. It returns why nothing could be proved with it, or nil.
func (s *Suite) Try(ctx context.Context, line, clone string) (*stage.Stop, error) {
	r, err := s.runIn(ctx, clone, line)
	if err != nil {
		return nil, err
	}
	hasTests, err := s.hasTests("HEAD")
	return r.refusal(hasTests), err
}

// oldFailure says what a command that fails before any change is still good for.
func (r run) oldFailure() string {
	unloaded := slices.DeleteFunc(slices.Clone(r.Failures), func(f testrun.Failure) bool { return !f.Unloaded })

	switch {
	case len(unloaded) > 0:
		return fmt.Sprintf("%s fails already, and cannot run some tests because of %s",
			r.line, text.List(testrun.Names(unloaded)))
	case len(r.Failures) > 0:
		return fmt.Sprintf("%s fails already, in %s. No other test may fail", r.line, text.List(testrun.Names(r.Failures)))
	case r.testsAccountForFailure():
		return r.line + " fails already, in a step after the tests. The tests alone decide"
	}
	return r.line + " fails already, for no reason that loopty can read, so it may go on failing"
}

// testsAccountForFailure reports whether the output names the tests that failed, or shows that none did.
func (r run) testsAccountForFailure() bool {
	return len(r.Failures) > 0 || (r.Passed > 0 && r.Failed == 0)
}

// refusal says why nothing could be proved with a command that ran so before any change, or is nil.
func (r run) refusal(hasTests bool) *stage.Stop {
	refuse := func(what string) *stage.Stop {
		message := fmt.Sprintf("%s %s\n%s", r.line, what, text.Tail(r.Output, 1500))
		return stage.Stopf(stage.Usage, "%s", strings.TrimSpace(message))
	}
	const cure = "prepare each checkout with --setup CMD, or pass another --test CMD"
	nothingLoads := r.Passed == 0 && len(r.Failures) > 0 && len(r.Of(testrun.Broken)) == len(r.Failures) &&
		r.Failures[0].Unloaded

	switch {
	case r.TimedOut:
		return refuse("ran out of time before any change").
			Hintf("raise --check-timeout, or pass a --test CMD that runs the tests once and does not watch them")
	case r.trouble != "":
		return refuse("cannot run in a clean checkout").Hintf("install what it needs, %s", cure)
	case r.Passes() || !hasTests: // Most runners fail where there are no tests yet.
		return nil
	case nothingLoads:
		return refuse("loads no test in a clean checkout").
			Hintf(`%s. If that is itself what you want fixed, run loopty -g "..." --until %s`, cure, text.Quote(r.line))
	case !r.testsAccountForFailure():
		return refuse("fails in a clean checkout before any change, and loopty cannot read which tests failed").
			Hintf("%s that passes", cure)
	}
	return nil
}

var (
	testSource = regexp.MustCompile(`\.(go|py|[cm]?[jt]sx?|rs|rb|java|kt|php|cs|swift|exs|sh|bats|c|cc|cpp)$`)
	notATest   = regexp.MustCompile(`(^|/)((__init__|conftest)\.py$|(testdata|(__)?fixtures(__)?|vendor|node_modules)/)`)
)

// hasTests reports whether the project has tests in a commit, and not merely fixtures.
func (s *Suite) hasTests(commit string) (bool, error) {
	tree, err := s.Repo.TreeOf(commit)
	if err != nil {
		return false, err
	}
	files, err := s.Repo.Files(tree)

	within := path.Clean(s.Within)
	return slices.ContainsFunc(files, func(file string) bool {
		inProject := within == "." || strings.HasPrefix(file, within+"/")
		return inProject && weakened.IsTestPath(file) && testSource.MatchString(file) && !notATest.MatchString(file)
	}), err
}
