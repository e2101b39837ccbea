package panel

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"loopty/internal/check/results"
	"loopty/internal/config"
	"loopty/internal/stage"
)

// A project is a folder in which the tests print and exit as its present tree says.
type project struct {
	trees map[string]stage.Output
	tree  string
	runs  int
	said  strings.Builder
	// inferred lists the commands that loopty chose.
	inferred []string
}

func (p *project) Shell(_ context.Context, c stage.Command) (stage.Output, error) {
	p.runs++
	out := p.trees[p.tree]
	_, err := io.WriteString(c.Stream, out.Text)

	return out, err
}

func (p *project) Visit(_ string, work func(func(string) error) error) error {
	defer func(tree string) { p.tree = tree }(p.tree)

	return work(func(tree string) error {
		p.tree = tree

		return nil
	})
}

func (p *project) Identify(tree string) string     { return tree }
func (p *project) Log(_, detail string)            { p.said.WriteString(detail) }
func (p *project) Warn(format string, args ...any) { fmt.Fprintf(&p.said, "warning: "+format, args...) }

// start begins an invocation on the tree "start".
func (p *project) start(t *testing.T, file string, knownFailures bool) *Suite {
	t.Helper()

	store := &results.Store{Shell: p, Dir: filepath.Dir(file), Identify: p.Identify, File: file}
	settings := &config.Checks{Verify: []string{"test"}, Inferred: p.inferred}
	suite := &Suite{Results: store, trees: p, progress: p, settings: settings, knownFailures: knownFailures}
	if err := suite.measureStart(t.Context(), "start"); err != nil {
		t.Fatal(err)
	}

	return suite
}

func (p *project) judge(t *testing.T, suite *Suite, tree string) stage.Verdict {
	t.Helper()

	p.tree = tree

	verdict, err := suite.verifyChecks()[0].Judge(t.Context(), stage.Change{Tree: tree})
	if err != nil {
		t.Fatal(err)
	}

	return verdict
}

func stateFile(t *testing.T) string { return filepath.Join(t.TempDir(), "baseline.yaml") }

// goTest is a failed run of go test -v, from lines such as "FAIL: TestOld".
func goTest(results ...string) stage.Output {
	printed := "=== RUN   TestAny\n"
	for _, result := range results {
		if strings.Contains(result, "/") {
			printed += "    "
		}

		printed += "--- " + result + " (0.00s)\n"
	}

	return stage.Output{Exit: 1, Text: printed + "FAIL\nFAIL\tm/a\t0.1s\n"}
}

func TestKnownFailuresExcuseOnlyWhatFailedBefore(t *testing.T) {
	old := goTest("FAIL: TestOld", "PASS: TestGood")
	table := goTest("FAIL: TestTable", "FAIL: TestTable/old")
	unbuilt := stage.Output{Exit: 1, Text: old.Text + "FAIL\tm/b [build failed]\n"}
	unread := stage.Output{Exit: 1, Text: "something is wrong\n"}

	for name, c := range map[string]struct {
		start, now stage.Output
		passes     bool
		says       string
	}{
		"the same":        {old, old, true, "only in 1 test that failed before"},
		"all fixed":       {old, stage.Output{}, true, "passed"},
		"a new failure":   {old, goTest("FAIL: TestOld", "FAIL: TestGood"), false, "did not fail before the run: TestGood"},
		"one for another": {old, goTest("PASS: TestOld", "FAIL: TestGood"), false, "TestGood"},
		"a new subtest":   {table, goTest("FAIL: TestTable", "FAIL: TestTable/new"), false, "TestTable/new"},
		"cut short":       {old, goTest("FAIL: TestOld"), false, "did not run"},
		"no longer built": {old, unbuilt, false, "did not fail before the run: m/b"},
		"never built":     {unbuilt, unbuilt, false, "failed with exit 1"},
		"now unreadable":  {old, unread, false, "names no failed test"},
		"never readable":  {unread, unread, false, "failed with exit 1"},
		"another exit":    {old, stage.Output{Exit: 137, Text: old.Text}, false, "something else is wrong"},
		"out of time":     {old, stage.Output{Exit: 124, TimedOut: true, Text: old.Text}, false, "ran out of time"},
		"a passing start": {stage.Output{}, old, false, "failed with exit 1"},
	} {
		p := &project{trees: map[string]stage.Output{"start": c.start, "now": c.now}}

		got := p.judge(t, p.start(t, stateFile(t), true), "now")
		if (got.Result == stage.Pass) != c.passes || !strings.Contains(got.Summary, c.says) {
			t.Errorf("%s: got %s: %s", name, got.Result, got.Summary)
		}
	}
}

func TestAFailingStartIsToldToEveryoneAndExcusesNothingByDefault(t *testing.T) {
	p := &project{trees: map[string]stage.Output{"start": goTest("FAIL: TestOld"), "fixed": {}}}
	suite := p.start(t, stateFile(t), false)

	for _, told := range []string{p.said.String(), suite.OldFailures(), suite.Closing()[1]} {
		if !strings.Contains(told, "TestOld") {
			t.Errorf("%q does not name the failure", told)
		}
	}

	if got := p.judge(t, suite, "start"); got.Result != stage.Fail {
		t.Errorf("got %+v", got)
	}

	p.judge(t, suite, "fixed")

	if err := suite.follow("fixed", "fixed"); err != nil || !strings.Contains(suite.Closing()[1], "passes now") {
		t.Errorf("got %q, %v", suite.Closing(), err)
	}
}

func TestAResultOnRecordIsNotRunAgain(t *testing.T) {
	old := goTest("FAIL: TestOld")

	for name, c := range map[string]struct {
		start                 stage.Output
		knownFirst, knownThen bool
		runs                  int
	}{
		"a pass":                   {stage.Output{}, false, true, 1},
		"a failure":                {old, false, false, 1},
		"a failure with its tests": {old, true, true, 1},
		"a failure without them":   {old, false, true, 2},
	} {
		p := &project{trees: map[string]stage.Output{"start": c.start}}
		file := stateFile(t)

		p.start(t, file, c.knownFirst)
		suite := p.start(t, file, c.knownThen)

		if p.runs != c.runs {
			t.Errorf("%s: %d runs", name, p.runs)
		}

		if got := p.judge(t, suite, "start"); c.knownThen && got.Result != stage.Pass {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnInferredCommandNeverBlocksHonestWork(t *testing.T) {
	old := goTest("FAIL: TestOld", "PASS: TestGood")

	for name, c := range map[string]struct {
		start     stage.Output
		isDropped bool
	}{
		"a pass":                    {stage.Output{}, false},
		"a failed test":             {old, false},
		"one package of two broken": {stage.Output{Exit: 1, Text: old.Text + "FAIL\tm/b [build failed]\n"}, false},
		"nothing loads":             {stage.Output{Exit: 1, Text: "FAIL\tm/b [build failed]\n"}, true},
		"unreadable":                {stage.Output{Exit: 1, Text: "3 problems\n"}, true},
		"out of time":               {stage.Output{Exit: 124, TimedOut: true}, true},
	} {
		p := &project{trees: map[string]stage.Output{"start": c.start, "now": c.start}, inferred: []string{"test"}}
		suite := p.start(t, stateFile(t), false)

		if (len(suite.dropped) == 1) != c.isDropped || (len(suite.verifyChecks()) == 0) != c.isDropped {
			t.Errorf("%s: dropped %q", name, suite.dropped)
		}
		if !c.isDropped && p.judge(t, suite, "now").Result != stage.Pass {
			t.Errorf("%s: the same result fails", name)
		}
	}
}

func TestATestThatWasFixedMayNotFailAgain(t *testing.T) {
	both, one := goTest("FAIL: TestA", "FAIL: TestB"), goTest("PASS: TestA", "FAIL: TestB")
	p := &project{trees: map[string]stage.Output{"start": both, "better": one, "back": both}, inferred: []string{"test"}}
	suite := p.start(t, stateFile(t), false)

	if got := p.judge(t, suite, "better"); got.Result != stage.Pass {
		t.Fatalf("got %+v", got)
	}

	// With the tests as they were, only what fails with the new ones is excused.
	p.tree = "back"
	second, err := suite.verifyChecks()[0].Judge(t.Context(), stage.Change{Tree: "back", Excused: "better"})
	if err != nil || second.Result != stage.Fail {
		t.Errorf("the second run gave %+v, %v", second, err)
	}

	if err := suite.follow("better", "better"); err != nil {
		t.Fatal(err)
	}
	if got := p.judge(t, suite, "back"); got.Result != stage.Fail || !strings.Contains(got.Summary, "TestA") {
		t.Errorf("got %+v", got)
	}
}
