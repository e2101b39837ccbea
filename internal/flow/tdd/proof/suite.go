// Package proof holds the checks that prove a change was built test-first. None of them calls a model.
package proof

import (
	"fmt"
	"path"
	"regexp"
	"slices"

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
