package testrun

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func console(output string) Report {
	var c Console
	for line := range strings.SplitSeq(output, "\n") {
		c.Line(line)
	}
	return c.Report
}

func junit(output string) (r Report) {
	r.readJUnit(strings.NewReader(output))
	return r
}

// shows reports whether the result of a project with two tests is what a case's name says of the second.
func shows(r Report, name string) bool {
	allAre := func(kind Kind) bool { return r.Known && len(r.Failures) > 0 && len(r.Of(kind)) == len(r.Failures) }

	switch name {
	case "pass":
		return r.Counted && r.Passed == 2 && r.Failed == 0 && len(r.Failures) == 0
	case "assertion", "quoting":
		oneOfEach := r.Counted && r.Passed == 1 && r.Failed == 1 && len(r.Failures) == 1
		return oneOfEach && allAre(Assertion) && strings.Contains(strings.ToLower(r.Failures[0].Name), "fresh")
	case "crash":
		return allAre(Crash)
	case "syntax":
		return allAre(Broken) && slices.ContainsFunc(r.Failures, func(f Failure) bool { return f.Unloaded })
	}
	return allAre(Broken)
}

func checkCase(t *testing.T, runner, name, output string) {
	t.Helper()
	r := console(output)
	if strings.HasPrefix(runner, "junit") {
		r = junit(output)
	}

	if !shows(r, name) {
		t.Errorf("got %+v from:\n%s", r, output)
	}
}

// fixtures returns what TestRealRunners recorded with -record, by name.
func fixtures(t testing.TB) map[string]string {
	paths, _ := filepath.Glob("testdata/*.txt")
	all := map[string]string{}
	for _, path := range paths {
		b, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all[strings.TrimSuffix(filepath.Base(path), ".txt")] = string(b)
	}
	if len(all) == 0 {
		t.Fatal("no fixtures")
	}
	return all
}

func TestRecorded(t *testing.T) {
	for fixture, output := range fixtures(t) {
		runner, name, _ := strings.Cut(fixture, "-")
		t.Run(fixture, func(t *testing.T) {
			checkCase(t, runner, name, output)
			checkCase(t, runner, name, strings.ReplaceAll(output, "\n", "\r\n"))
		})
	}
}

func TestAWorkspacesPrefixesAreTakenOff(t *testing.T) {
	recorded := fixtures(t)
	for _, prefix := range []string{"@app/web:test: ", "[web]: ", "[0] "} {
		var mixed []string
		for line := range strings.SplitSeq(recorded["jest-assertion"], "\n") {
			mixed = append(mixed, prefix+line, "[other] TypeError: x is not a function")
		}
		checkCase(t, "jest", "assertion", strings.Join(mixed, "\n"))
	}
}

func TestOtherShapes(t *testing.T) {
	inSuite := func(testCase string) Report {
		return junit("<testsuite><testcase>" + testCase + "</testcase></testsuite>")
	}
	tsJest := func(diagnostic string) Report {
		return console("FAIL a.test.ts\n  ● Test suite failed to run\n\n    " + diagnostic)
	}

	for name, c := range map[string]struct {
		want   Kind
		report Report
	}{
		"go without -v": {Assertion, console("--- FAIL: TestA (0.00s)\n    a_test.go:3: no\nFAIL\nFAIL\ta\t0.1s")},
		"go, after output": {Assertion,
			console("=== RUN   TestA\nhi--- FAIL: TestA (0.00s)\n    a_test.go:3: --- FAIL: TestB (0.00s)")},
		"go, a printed panic": {Assertion,
			console("panic: no\n--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)\nFAIL\nFAIL\ta\t0.1s")},
		"go, out of time": {Crash, console("=== RUN   TestA\npanic: test timed out after 1s\nFAIL\ta\t1s")},
		"pytest --tb=no":  {Assertion, console("FAILED t.py::test_a[x y] - assert 1 == 2")},
		"pytest, chained": {Assertion,
			console("___ test_a ___\nE   NameError: x\nDuring handling\nE   assert 0\n--- Captured stdout ---\nE   KeyError")},
		"pytest, None": {Crash, console("___ test_a ___\nE   AttributeError: 'NoneType' object has no attribute 'x'")},
		"should_panic": {Assertion, console("---- a stdout ----\nnote: test did not panic as expected")},
		"node, in a suite": {Assertion, console("    not ok 1 - a\n      ---\n      name: 'AssertionError'\n      ...\n" +
			"not ok 1 - s\n  ---\n  failureType: 'subtestsFailed'\n  error: '1 subtest failed'\n  ...")},
		"node, with names": {Assertion,
			console("not ok 1 - a\n  ---\n  error: |-\n    ...\n  name: 'AssertionError'\n  actual:\n    name: 'Bob'\n  ...")},
		"bare TAP":        {Assertion, console("1..3\nok 1 a\nnot ok 2 b\n# (in test file a.bats)\nnot ok 3 c # TODO")},
		"Jest, undefined": {Assertion, console("  ● a\n\n    TypeError: expect(received).toHaveLength(expected)")},
		"Jest, repeated": {Assertion,
			console("  ● a\n    expect(1)\nSummary of all failing tests\n  ● a\n    expect(1)\n  ●  TCPSERVERWRAP\n  x")},
		"a type's test":    {Assertion, tsJest("a.test.ts:9:1 - error TS2578: Unused '@ts-expect-error' directive.")},
		"a missing name":   {Broken, tsJest("a.test.ts:9:1 - error TS2304: Cannot find name 'b'.")},
		"the code's types": {Broken, tsJest("a.ts:9:1 - error TS2344: Type 'B' does not satisfy the constraint 'C'.")},
		"AVA, out of time": {Crash, console("  ✘ Timed out while running tests")},
		"bare failure":     {Assertion, inSuite(`<failure>1 is not 2</failure>`)},
		"Java assertion":   {Assertion, inSuite(`<failure type="org.opentest4j.AssertionFailedError"/>`)},
		"Java signature":   {Broken, inSuite(`<error type="java.lang.NoSuchMethodError"/>`)},
		"Java exception":   {Crash, inSuite(`<error type="java.lang.NullPointerException"/>`)},
	} {
		if f := c.report.Failures; len(f) != 1 || f[0].Kind != c.want {
			t.Errorf("%s: got %+v, want one of kind %d", name, f, c.want)
		}
	}
}

func TestOnePassed(t *testing.T) {
	for _, s := range []string{
		"=== RUN   TestA\nhi--- PASS: TestA (0.00s)",
		"1 passed, 4 deselected, 2 subtests passed in 0.01s",
		"1..2\nok 1 a\nok 2 b # skip",
		"Ran 3 tests in 0.001s\n\nOK (skipped=1, expected failures=1)",
		"  ✔ a\n  ✔ [expected fail] b\n\n  1 test passed\n  1 known failure",
		"  ✔ a\n  ✔ [expected fail] b\n  ✘ [fail]: c\n  c\n\n  1 test failed\n  1 known failure",
	} {
		if r := console(s); !r.Known || r.Passed != 1 {
			t.Errorf("%q: got %+v", s, r)
		}
	}
}

func TestNoResult(t *testing.T) {
	for _, s := range []string{
		"",
		"all tests passed",
		"sh: 1: pytest: not found",
		"<project><testcase/></project>",
		"?   \ta\t[no test files]",
		"Ran 0 tests in 0.000s\n\nOK",
	} {
		if console(s).Known || junit(s).Known {
			t.Errorf("%q was taken for a result", s)
		}
	}
}

func TestAnOldFailureExcusesOnlyItself(t *testing.T) {
	const table = "--- FAIL: TestTable (0.00s)\n    --- FAIL: TestTable/old (0.00s)\n"
	for name, c := range map[string]struct {
		before string
		after  string
		want   string
	}{
		"the same":           {table + "FAIL\ta\t1s", table + "FAIL\ta\t2s", ""},
		"another subtest":    {table, table + "    --- FAIL: TestTable/new (0.00s)", "TestTable/new"},
		"another package":    {table + "FAIL\ta\t1s", table + "FAIL\tb\t1s", "TestTable/old"},
		"a second of a name": {"not ok 1 works", "not ok 1 works\nnot ok 2 works", "works"},
		"no longer loads":    {"not ok 1 a", "not ok 1 a\n  SyntaxError: no", "a"},
		"AVA gains a file":   {"  ✘ [fail]: db\n  db", "  ✘ [fail]: old › db\n  old › db", ""},
	} {
		fresh := console(c.after).NewSince(console(c.before))
		if got := strings.Join(Names(fresh), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, output := range fixtures(f) {
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		for _, r := range []Report{console(output), junit(output)} {
			if r.Passed < 0 || r.Failed < 0 || !r.Known && len(r.Failures)+r.Passed+r.Failed > 0 {
				t.Errorf("impossible report %+v", r)
			}
		}
	})
}

func TestOnlyOldFailuresAreExcused(t *testing.T) {
	ran := func(exit, passed int, failing ...string) Result {
		r := Result{Exit: exit, Report: Report{Known: true, Passed: passed, Failed: len(failing)}}
		for _, name := range failing {
			r.Failures = append(r.Failures, Failure{Name: name})
		}
		return r
	}
	unnamed := ran(1, 5)
	unnamed.Failed = 1

	for name, c := range map[string]struct {
		before, now Result
		want        string
	}{
		"the same failure":                 {ran(1, 5, "a"), ran(1, 6, "a"), ""},
		"one of mocha's two is mended":     {ran(2, 5, "a", "b"), ran(1, 6, "a"), ""},
		"a later step that failed already": {ran(1, 5), ran(1, 6), ""},
		"another test":                     {ran(1, 5, "a"), ran(1, 5, "b"), "did not fail before the run: b"},
		"a later step that is new":         {ran(0, 5), ran(1, 6), "it passed before"},
		"a later step that was hidden":     {ran(1, 5, "a"), ran(1, 6), "names no failed test"},
		"a failure without a name":         {ran(1, 5), unnamed, "1 test failed, where 0 did"},
		"the runner dies half-way":         {ran(1, 5), ran(1, 2), "did not run"},
		"nothing passes any more":          {ran(1, 5, "a"), ran(1, 0, "a"), "did not run"},
		"a crash after the old failure":    {ran(1, 5, "a", "b"), ran(139, 5, "a"), "it exited 1"},
		"a hang":                           {ran(1, 5, "a"), Result{Exit: 1, TimedOut: true}, "out of time"},
	} {
		got := c.now.Objection(c.before)
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
