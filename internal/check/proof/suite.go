// Package proof holds the checks that prove a change was built test-first. None of them calls a model.
package proof

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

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
	Command, Within string
	// Globs adds test paths to the usual ones.
	Globs []string
	// Crashes lets a test that crashes stand for a failed assertion, since that is how some bugs show.
	Crashes bool

	// failedBefore names the tests that failed before any change, which prove nothing.
	failedBefore map[string]bool
	// passed is how many tests passed in a fresh clone of each tree, so that counting needs no run of its own.
	passed map[string]int
}

var (
	// A runner's own settings decide which tests run.
	runnerSettings = regexp.MustCompile(`(^|/)(pytest\.(ini|toml)|(jest|vitest)\.(config|setup|workspace)\.\w+)$`)
	byproduct      = regexp.MustCompile(`(^|/)(__pycache__|\.pytest_cache|node_modules)/`)
	script         = regexp.MustCompile(`^(?:(?:ba)?sh +)?(\S+)`)
	goTest         = regexp.MustCompile(`\b(go test(?: +-C[ =]\S+)?)( |$)`)
	goChatter      = regexp.MustCompile(`^\s*(=== (RUN|PAUSE|CONT|NAME) |--- PASS: )`)
)

// IsTest reports whether a path holds tests, or what they are run with.
func (s *Suite) IsTest(file string) bool {
	if m := script.FindStringSubmatch(s.Command); m != nil && path.Join(s.Within, m[1]) == file {
		return true
	}
	return !byproduct.MatchString(file) && (weakened.IsTestPath(file) || runnerSettings.MatchString(file)) || check.Matches(s.Globs, file)
}

// A run is one run of the suite.
type run struct {
	testrun.Report
	exit   int
	output string
	// trouble says why there is no result, if the command never gave one.
	trouble string
}

// passed does not trust the exit status alone, which a pipe or `|| true` hides.
func (r run) passed() bool { return r.exit == 0 && r.trouble == "" && len(r.Failures) == 0 }

func (r run) fail(format string, args ...any) stage.Verdict {
	return stage.Verdict{Result: stage.Fail, Summary: text.Line(fmt.Sprintf(format, args...), 300), Output: r.output}
}

// runIn runs the suite in a checkout. go test gets -v, without which it does not say what passed.
func (s *Suite) runIn(ctx context.Context, dir string) (run, error) {
	var console testrun.Console
	shown := &text.Buffer{Limit: 12 << 10}
	lines := &text.Lines{Limit: 64 << 10, Each: func(line []byte) {
		if console.Line(string(line)); !goChatter.Match(line) {
			_, _ = fmt.Fprintf(shown, "%s\n", line)
		}
	}}
	before := xmlFiles(dir)
	out, err := s.Tools.Shell(ctx, stage.Command{Line: goTest.ReplaceAllString(s.Command, "$1 -v$2"), Dir: filepath.Join(dir, s.Within), Stream: lines})
	// Past the baseline, a command that cannot run is the builder's doing, and the builder's to mend.
	if err != nil && (ctx.Err() != nil || !stage.CannotRun(out.Exit)) {
		return run{}, err
	}
	lines.Flush()
	r := run{Report: console.Report, exit: out.Exit, output: text.Clean(shown.String())}
	if !r.Known {
		for file, stamp := range xmlFiles(dir) {
			if stamp == before[file] {
				continue
			}
			if f, err := os.Open(file); err == nil {
				r.ReadJUnit(f)
				_ = f.Close()
			}
		}
	}
	if _, xml, found := strings.Cut(out.Stdout, "<testsuite"); found && !r.Known {
		r.ReadJUnit(strings.NewReader("<testsuite" + xml))
	}
	if out.TimedOut {
		r.trouble = "ran out of time"
	} else if !r.Known {
		r.trouble = fmt.Sprintf("gave no test result that loopty can read, and no JUnit XML (exit %d)", out.Exit)
	}
	return r, nil
}

// xmlFiles maps each file that may be a JUnit report to when it was written, so that a stale one is not read.
func xmlFiles(dir string) map[string]int64 {
	stamps := map[string]int64{}
	_ = filepath.WalkDir(dir, func(file string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && slices.Contains([]string{".git", ".loopty", ".venv", "node_modules"}, d.Name()) {
			return fs.SkipDir
		}
		if err == nil && d.Type().IsRegular() && strings.HasSuffix(file, ".xml") {
			if info, err := d.Info(); err == nil {
				stamps[file] = info.ModTime().UnixNano()
			}
		}
		return nil
	})
	return stamps
}

// runClean runs the suite on a tree in a fresh clone, where no ignored file can help it.
func (s *Suite) runClean(ctx context.Context, tree string) (run, error) {
	dir, remove, err := s.Tools.Checkout(ctx, tree)
	if errors.Is(err, stage.ErrSetup) {
		return run{trouble: "could not run, since the set-up command failed", output: err.Error()}, nil
	} else if err != nil {
		return run{}, err
	}
	defer remove()
	r, err := s.runIn(ctx, dir)
	if s.passed == nil {
		s.passed = map[string]int{}
	}
	s.passed[tree] = r.Passed
	return r, err
}

// passing returns how many tests pass in a tree or a commit.
func (s *Suite) passing(ctx context.Context, rev string) (int, error) {
	tree, err := s.Repo.TreeOf(rev)
	if _, known := s.passed[tree]; err == nil && !known {
		_, err = s.runClean(ctx, tree)
	}
	return s.passed[tree], err
}

// Baseline runs the suite before any builder is paid for, notes the tests that already fail, and says what is amiss.
func (s *Suite) Baseline(ctx context.Context, tree string) (warning string, err error) {
	r, err := s.runClean(ctx, tree)
	if err == nil && stage.CannotRun(r.exit) {
		err = stage.Stopf(stage.Usage, "%s cannot run in a clean checkout: %s", s.Command, text.LastLine(r.output)).
			Hintf("install what it needs, prepare each checkout with --setup CMD, or pass another --test CMD")
	}
	var failing []string
	s.failedBefore = map[string]bool{}
	for _, f := range r.Failures {
		failing, s.failedBefore[f.Name] = append(failing, f.Name), true
	}
	switch {
	case err != nil:
	case len(failing) > 0:
		warning = fmt.Sprintf("the suite fails already (%s). That proves nothing at RED, and must pass at GREEN", text.List(failing))
	case r.trouble != "":
		warning = fmt.Sprintf("%s %s. That is fine if there are no tests yet; otherwise stop, and give another --test CMD", s.Command, r.trouble)
	}
	return warning, err
}
