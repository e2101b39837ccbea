// Package proof holds the checks that prove a change was built test-first. None of them calls a model.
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
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Suite is a project's tests.
type Suite struct {
	Results *results.Store
	Repo    *git.Repo
	// Commands run in the folder Within, from the root of each checkout. Each is judged by itself, so that an
	// old failure in one language hides no new one in another.
	Commands []string
	Within   string
	// Build is the project's build commands, and UsersRepo is the user's own checkout.
	// Tests that do not load in a clean checkout may need something from either.
	Build     []string
	UsersRepo *git.Repo
	// Globs adds test paths to the usual ones.
	Globs []string
	// Bug is set where the tests reproduce a bug. A crash then counts as a failure, and tests that pass show nothing.
	Bug bool

	// before has each command's result before any change. Its failures do not count against GREEN.
	before map[string]testrun.Result
	// help is what the tests were found to need.
	help help
	// setupBuilds is set once --setup is known to build the project, so that it must run again for each tree.
	// Until then, sawOldBuild says whether a verdict rests on a checkout that was set up for another tree.
	setupBuilds bool
	sawOldBuild bool
}

var (
	// A runner's own settings decide which tests run.
	runnerSettings = regexp.MustCompile(
		`(^|/)(pytest\.(ini|toml)|(jest|vitest|ava)\.(config|setup|workspace)\.\w+|\.mocharc\.\w+)$`)
	byproduct = regexp.MustCompile(`(^|/)(__pycache__|\.pytest_cache|node_modules)/`)
	script    = regexp.MustCompile(`^(?:(?:ba)?sh +)?(\S+)`)
)

// IsTest reports whether a path holds tests, or what they are run with.
func (s *Suite) IsTest(file string) bool {
	isCommand := slices.ContainsFunc(s.Commands, func(line string) bool {
		m := script.FindStringSubmatch(line)
		return m != nil && path.Join(s.Within, m[1]) == file
	})
	isUsual := weakened.IsTestPath(file) || runnerSettings.MatchString(file)

	return isCommand || (isUsual && !byproduct.MatchString(file)) || text.MatchesAny(s.Globs, file)
}

// Changed lists the paths that differ between two trees: those whose tests differ, and the rest.
func (s *Suite) Changed(from, to string) (tests, code []string, err error) {
	change, err := s.Repo.Change(from, to)
	if err != nil {
		return nil, nil, fmt.Errorf("finding the changed tests: %w", err)
	}

	for _, file := range git.Paths(change.Files) {
		_, before := s.rust(from, file)
		_, after := s.rust(to, file)
		if s.IsTest(file) || before != after {
			tests = append(tests, file)
		} else {
			code = append(code, file)
		}
	}
	return tests, code, nil
}

func fail(format string, args ...any) stage.Verdict {
	return stage.Verdict{Result: stage.Fail, Summary: text.Line(fmt.Sprintf(format, args...), 300)}
}

func pass(format string, args ...any) stage.Verdict {
	return stage.Verdict{Result: stage.Pass, Summary: text.Line(fmt.Sprintf(format, args...), 300)}
}

// rust returns the two parts of a Rust file in a tree. Any other file, or none, has neither.
func (s *Suite) rust(tree, file string) (code, tests string) {
	if !strings.HasSuffix(file, ".rs") {
		return "", ""
	}
	source, _ := s.Repo.Show(tree + ":" + file)
	return weakened.SplitRust(string(source))
}

// spliceRust returns a Rust file with the code that it has in one tree and the tests that it has in another.
func (s *Suite) spliceRust(codeTree, testTree, file string) string {
	code, _ := s.rust(codeTree, file)
	_, tests := s.rust(testTree, file)
	return code + "\n" + tests
}

// hasNewCode reports whether a change touches the code of a Rust file that holds both code and tests.
func (s *Suite) hasNewCode(c stage.Change, file string) bool {
	before, _ := s.rust(c.Base, file)
	after, _ := s.rust(c.Tree, file)
	return !s.IsTest(file) && !slices.Equal(strings.Fields(before), strings.Fields(after))
}

// A run is what one test command made of a tree in a clean checkout, where no ignored file can help it.
type run struct {
	testrun.Result
	line string
	// before is the same command's result before any change. Where there were no tests, it is an empty pass.
	before testrun.Result
	// trouble says why the command could not judge the tree.
	trouble string
	// setupError is the trouble in full, where --setup failed.
	setupError error
}

// passes reports whether the command succeeded, or failed only as it did before any change.
func (r run) passes() bool { return r.trouble == "" && (r.Passes() || r.Objection(r.before) == "") }

// fail is a failing verdict that shows the run's output.
func (r run) fail(format string, args ...any) stage.Verdict {
	v := fail(format, args...)
	v.Output = r.Output
	return v
}

// runs has a run of each of the suite's commands on one tree, in their order.
type runs []run

func (all runs) pass() bool {
	return !slices.ContainsFunc(all, func(r run) bool { return !r.passes() })
}

// total adds up the runs' results.
func (all runs) total() testrun.Report {
	var total testrun.Report
	for _, r := range all {
		total.Merge(r.Report)
	}
	return total
}

// These say whether a command runs even if its result on a tree is on record.
const (
	again    = true
	recalled = false
)

// each gives the runs of all commands on a tree or a commit.
func (s *Suite) each(ctx context.Context, rev string, rerun bool) (runs, error) {
	tree, err := s.Repo.TreeOf(rev)
	if err != nil {
		return nil, err
	}

	var all runs
	for _, line := range s.Commands {
		r, err := s.run(ctx, tree, line, rerun)
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

func (s *Suite) run(ctx context.Context, tree, line string, rerun bool) (run, error) {
	q := s.query(tree, line)
	q.Again = rerun

	result, err := s.Results.Result(ctx, q)
	s.sawOldBuild = s.sawOldBuild || result.MayBeStale
	return s.read(line, result), err
}

// passed reports whether a command has been seen to pass on a tree.
func (s *Suite) passed(tree, line string) bool {
	result, found := s.Results.Recorded(s.query(tree, line))
	return found && s.read(line, result).passes()
}

func (s *Suite) query(tree, line string) results.Query {
	q := results.Query{
		Tree:        tree,
		Line:        strings.Join(append(slices.Clone(s.help.build), line), " && "),
		Place:       results.Clean,
		Extras:      s.help.extras,
		ReadTests:   true,
		Fresh:       s.setupBuilds,
		EndWatching: true,
		Baseline:    s.before == nil,
	}
	if !q.Extras.IsEmpty() {
		q.Place = results.CleanWithExtras
	}
	return q
}

// read makes a run of a result. A command or a set-up that cannot run is no error, since the builder may have
// broken it, and can then mend it.
func (s *Suite) read(line string, result results.Result) run {
	r := run{Result: result.TestRun(), line: line, before: s.before[line], setupError: result.SetupError}

	ranTests := r.before.Passed > 0 || (r.before.Known && r.before.Passes())
	switch {
	case r.setupError != nil:
		r.trouble = "could not run, since the set-up command failed"
	case result.Watches:
		r.trouble = "watches for changes and never ends"
	case r.TimedOut:
		r.trouble = "ran out of time"
	case stage.CannotRun(r.Exit) && !r.Known:
		r.trouble = "cannot run"
	case r.Exit == 0 && ranTests && !r.Known:
		r.trouble = "no longer runs any test"
	}
	return r
}

// withoutOldBuild keeps a check from failing work because of what --setup built from an earlier tree.
//
// The checkout is not set up again for each tree, since most set-ups only install. So a failure beside something
// that may be a build is judged once more with a new set-up. If that helps, each tree gets its own from then on.
func (s *Suite) withoutOldBuild(judge judgment) judgment {
	return func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		s.sawOldBuild = false
		v, err := judge(ctx, c)
		if err != nil || v.Result != stage.Fail || !s.sawOldBuild {
			return v, err
		}

		s.setupBuilds = true
		v, err = judge(ctx, c)
		s.setupBuilds = v.Result != stage.Fail
		return v, err
	}
}

// A judgment is the body of a check.
type judgment = func(context.Context, stage.Change) (stage.Verdict, error)

// Failing names the tests that fail on a tree or a commit.
func (s *Suite) Failing(ctx context.Context, rev string) ([]string, error) {
	all, err := s.each(ctx, rev, recalled)
	return testrun.Names(all.total().Failures), err
}

// Fewer returns how many fewer tests run, and how many fewer pass, on one tree or commit than on an earlier one.
func (s *Suite) Fewer(ctx context.Context, earlier, later string) (ran, passed int, err error) {
	before, err := s.each(ctx, earlier, recalled)
	if err != nil {
		return 0, 0, err
	}
	after, err := s.each(ctx, later, recalled)

	was, now := before.total(), after.total()
	return max(was.Ran()-now.Ran(), 0), max(was.Passed-now.Passed, 0), err
}
