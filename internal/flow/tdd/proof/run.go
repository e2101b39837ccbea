package proof

import (
	"context"
	"slices"
	"strings"

	"loopty/internal/check/results"
	"loopty/internal/check/testrun"
	"loopty/internal/stage"
)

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

// A rerun says whether a command runs even if its result on a tree is on record.
type rerun bool

const (
	again    rerun = true
	recalled rerun = false
)

// each gives the runs of all commands on a tree or a commit.
func (s *Suite) each(ctx context.Context, rev string, how rerun) (runs, error) {
	tree, err := s.Repo.TreeOf(rev)
	if err != nil {
		return nil, err
	}

	var all runs
	for _, line := range s.Commands {
		r, err := s.run(ctx, tree, line, how)
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

func (s *Suite) run(ctx context.Context, tree, line string, how rerun) (run, error) {
	q := s.query(tree, line)
	q.Again = how == again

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
func (s *Suite) withoutOldBuild(judge func() (stage.Verdict, error)) (stage.Verdict, error) {
	s.sawOldBuild = false
	v, err := judge()
	if err != nil || v.Result != stage.Fail || !s.sawOldBuild {
		return v, err
	}

	s.setupBuilds = true
	v, err = judge()
	s.setupBuilds = v.Result != stage.Fail
	return v, err
}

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
