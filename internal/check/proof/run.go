package proof

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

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

// A runner gives a command's run on a tree. It is Suite.run or Suite.recall.
type runner func(ctx context.Context, tree, line string) (run, error)

// each gives the runs of all commands on a tree or a commit.
func (s *Suite) each(ctx context.Context, rev string, one runner) (runs, error) {
	tree, err := s.Repo.TreeOf(rev)
	if err != nil {
		return nil, err
	}

	var all runs
	for _, line := range s.Commands {
		r, err := one(ctx, tree, line)
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

// run runs a command on a tree, even if it has run there before.
func (s *Suite) run(ctx context.Context, tree, line string) (run, error) {
	r, err := s.runInClone(ctx, tree, line)

	// The builder may have broken the set-up, and can then mend it.
	if errors.Is(err, stage.ErrSetup) {
		r = run{line: line, trouble: "could not run, since the set-up command failed"}
		r.Output = err.Error()
		return r, nil
	}
	return r, err
}

// recall is run where the latest result will do.
func (s *Suite) recall(ctx context.Context, tree, line string) (run, error) {
	if r, known := s.latest[[2]string{tree, line}]; known {
		r.before = s.before[line]
		return r, nil
	}
	return s.run(ctx, tree, line)
}

func (s *Suite) runInClone(ctx context.Context, tree, line string) (run, error) {
	dir, remove, err := s.Tools.Checkout(ctx, tree)
	if err != nil {
		return run{}, err
	}
	defer remove()

	r, err := s.runIn(ctx, dir, line)
	if err != nil {
		return run{}, err
	}

	if s.latest == nil {
		s.latest = map[[2]string]run{}
	}
	s.latest[[2]string{tree, line}] = r
	return r, nil
}

func (s *Suite) runIn(ctx context.Context, root, line string) (run, error) {
	command := stage.Command{Line: line, Dir: filepath.Join(root, s.Within)}
	result, err := testrun.Run(ctx, s.Tools, command, root)

	// A command that cannot run is a result too: the builder may have broken it, and can then fix it.
	if err != nil && (ctx.Err() != nil || !stage.CannotRun(result.Exit)) {
		return run{}, err
	}

	r := run{Result: result, line: line, before: s.before[line]}
	ranTests := r.before.Passed > 0 || (r.before.Known && r.before.Passes())
	switch {
	case r.TimedOut:
		r.trouble = "ran out of time"
	case stage.CannotRun(r.Exit) && !r.Known:
		r.trouble = "cannot run"
	case r.Exit == 0 && ranTests && !r.Known:
		r.trouble = "no longer runs any test"
	}
	return r, nil
}

// Lost returns how many fewer tests pass on one tree or commit than on an earlier one.
func (s *Suite) Lost(ctx context.Context, earlier, later string) (int, error) {
	before, err := s.each(ctx, earlier, s.recall)
	if err != nil {
		return 0, err
	}
	after, err := s.each(ctx, later, s.recall)
	return max(before.total().Passed-after.total().Passed, 0), err
}

// Failing names the tests that fail on a tree or a commit.
func (s *Suite) Failing(ctx context.Context, rev string) ([]string, error) {
	all, err := s.each(ctx, rev, s.recall)
	return testrun.Names(all.total().Failures), err
}
