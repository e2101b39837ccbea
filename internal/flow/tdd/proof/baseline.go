package proof

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check/results"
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
	hasTests, err := s.hasTests(commit)
	if err != nil {
		return Baseline{}, err
	}
	all, err := s.each(ctx, commit, recalled)
	if err != nil {
		return Baseline{}, err
	}
	if err := all[0].setupError; err != nil {
		return Baseline{}, err
	}

	var b Baseline
	if hasTests && slices.ContainsFunc(all, run.mayLackFiles) {
		all, err = s.findHelp(ctx, commit, all)
		if err != nil {
			return Baseline{}, err
		}
	}
	if s.help.remark != "" {
		b.Remarks = append(b.Remarks, s.help.remark)
	}

	b.Failing = testrun.Names(all.total().Failures)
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

// A help is something that a clean checkout needs, beside the set-up, before its tests load.
type help struct {
	build  []string
	extras results.Extras
	remark string
}

// mayLackFiles reports whether a run failed before it reached some of its tests.
func (r run) mayLackFiles() bool {
	if r.Passes() || r.trouble != "" {
		return false
	}
	return !r.testsAccountForFailure() || len(r.Of(testrun.Broken)) > 0
}

// findHelp runs the suite after the project's build, and then with the generated source files of the user's
// checkout, such as the one in which many Python packages keep their version.
// It keeps the first of these with which more tests pass, and returns the runs as they are then.
func (s *Suite) findHelp(ctx context.Context, commit string, bare runs) (runs, error) {
	extras, err := results.ListExtras(s.UsersRepo, "HEAD")
	if err != nil {
		return nil, err
	}
	extras.Folders = nil
	extras.Files = slices.DeleteFunc(extras.Files, func(file string) bool { return !sourceFile.MatchString(file) })

	var helps []help
	if len(s.Build) > 0 {
		remark := "the tests need a build, so loopty first runs " + strings.Join(s.Build, " and ")
		helps = append(helps, help{build: s.Build, remark: remark})
	}
	if !extras.IsEmpty() {
		const remark = "the tests need files that are not committed, so loopty adds these to each clean checkout, from %s: %s"
		helps = append(helps, help{extras: extras, remark: fmt.Sprintf(remark, extras.Root, text.List(extras.Files))})
	}

	for _, s.help = range helps {
		helped, err := s.each(ctx, commit, recalled)
		if err != nil || helped.pass() || helped.total().Passed > bare.total().Passed {
			return helped, err
		}
	}
	s.help = help{}
	return bare, nil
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
	case r.testsAccountForFailure() && r.Failed > 0:
		return fmt.Sprintf("%s fails already, in %s that loopty cannot name. No more than that may fail",
			r.line, text.Count(r.Failed, "test"))
	case r.testsAccountForFailure():
		return r.line + " fails already, in a step after the tests. The tests alone decide"
	}
	return r.line + " fails already, for no reason that loopty can read, so it may go on failing"
}

// testsAccountForFailure reports whether the output names the tests that failed, or counts them beside those that
// passed. Either is enough to tell later that one more fails.
func (r run) testsAccountForFailure() bool {
	return len(r.Failures) > 0 || r.Passed > 0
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
		return refuse(r.trouble+" in a clean checkout").Hintf("install what it needs, %s", cure)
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
	sourceFile = regexp.MustCompile(`\.(go|py|[cm]?[jt]sx?|rs|rb|java|kt|php|cs|swift|exs|sh|bats|[ch]|cc|cpp)$`)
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
		return inProject && weakened.IsTestPath(file) && sourceFile.MatchString(file) && !notATest.MatchString(file)
	}), err
}
