// Package proof holds the checks that prove a change was built test-first. None of them calls a model.
package proof

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"

	"loopty/internal/check"
	"loopty/internal/check/testrun"
	"loopty/internal/check/weakened"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Suite is a project's tests.
type Suite struct {
	Tools stage.Tools
	Repo  *git.Repo
	// Command runs in the folder Within, from the root of each checkout.
	Command string
	Within  string
	// Globs adds test paths to the usual ones.
	Globs []string
	// Bug is set where the tests reproduce a bug. A crash then counts as a failure, and tests that pass show nothing.
	Bug bool

	// before is the result before any change. Its failures prove nothing at RED, and do not count against GREEN.
	before testrun.Report
	// latest is the latest run of each tree in a fresh clone.
	latest map[string]run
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
	m := script.FindStringSubmatch(s.Command)
	isCommand := m != nil && path.Join(s.Within, m[1]) == file
	isUsual := weakened.IsTestPath(file) || runnerSettings.MatchString(file)

	return isCommand || (isUsual && !byproduct.MatchString(file)) || check.Matches(s.Globs, file)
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

// A run is one run of the suite.
type run struct {
	testrun.Result
	// trouble says why there is no result, if the command never gave one.
	trouble string
}

// ran counts the tests that were neither skipped nor left out.
func (r run) ran() int { return r.Passed + r.Failed }

// fail is a failing verdict that shows the run's output.
func (r run) fail(format string, args ...any) stage.Verdict {
	v := fail(format, args...)
	v.Output = r.Output
	return v
}

func fail(format string, args ...any) stage.Verdict {
	return stage.Verdict{Result: stage.Fail, Summary: text.Line(fmt.Sprintf(format, args...), 300)}
}

func pass(format string, args ...any) stage.Verdict {
	return stage.Verdict{Result: stage.Pass, Summary: text.Line(fmt.Sprintf(format, args...), 300)}
}

// passes reports whether a run succeeded, or failed only in tests that failed before any change.
func (s *Suite) passes(r run) bool {
	onlyOldFailures := len(r.Failures) > 0 && len(r.NewSince(s.before)) == 0 && r.Failed <= s.before.Failed
	return r.trouble == "" && (r.Passes() || onlyOldFailures)
}

// runIn runs the suite in a checkout.
func (s *Suite) runIn(ctx context.Context, root string) (run, error) {
	command := stage.Command{Line: s.Command, Dir: filepath.Join(root, s.Within)}
	result, err := testrun.Run(ctx, s.Tools, command, root)

	// A command that cannot run is a result too: the builder may have broken it, and can then fix it.
	if err != nil && (ctx.Err() != nil || !stage.CannotRun(result.Exit)) {
		return run{}, err
	}

	r := run{Result: result}
	switch {
	case r.TimedOut:
		r.trouble = "ran out of time"
	case !r.Known:
		r.trouble = fmt.Sprintf("gave no test result that loopty can read, and no JUnit XML (exit %d)", r.Exit)
	}
	return r, nil
}

// runClean runs the suite on a tree in a fresh clone, where no ignored file can help it.
func (s *Suite) runClean(ctx context.Context, tree string) (run, error) {
	r, err := s.runInClone(ctx, tree)
	if errors.Is(err, stage.ErrSetup) {
		r.trouble = "could not run, since the set-up command failed"
		r.Output = err.Error()
		return r, nil
	}
	return r, err
}

func (s *Suite) runInClone(ctx context.Context, tree string) (run, error) {
	dir, remove, err := s.Tools.Checkout(ctx, tree)
	if err != nil {
		return run{}, err
	}
	defer remove()

	r, err := s.runIn(ctx, dir)
	if err != nil {
		return run{}, err
	}

	if s.latest == nil {
		s.latest = map[string]run{}
	}
	s.latest[tree] = r
	return r, nil
}

// recall is runClean for a tree or a commit whose latest result will do.
func (s *Suite) recall(ctx context.Context, rev string) (run, error) {
	tree, err := s.Repo.TreeOf(rev)
	if err != nil {
		return run{}, err
	}
	if r, known := s.latest[tree]; known {
		return r, nil
	}
	return s.runClean(ctx, tree)
}

// Lost returns how many fewer tests pass after a change than before it.
func (s *Suite) Lost(ctx context.Context, c stage.Change) (int, error) {
	before, err := s.recall(ctx, c.Base)
	if err != nil {
		return 0, err
	}
	after, err := s.recall(ctx, c.Tree)
	if err != nil {
		return 0, err
	}
	return max(before.Passed-after.Passed, 0), nil
}
