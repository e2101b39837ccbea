package testrun

import (
	"os"
	"path/filepath"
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
	r.ReadJUnit(strings.NewReader(output))
	return r
}

// checkCase holds the output of a project with two tests to what the case's name says of the second.
func checkCase(t *testing.T, runner, name, output string) {
	t.Helper()
	r := console(output)
	if strings.HasPrefix(runner, "junit") {
		r = junit(output)
	}
	want := map[string]Kind{"assertion": Assertion, "quoting": Assertion, "crash": Crash, "import": Broken, "syntax": Broken, "signature": Broken}[name]
	ok := len(r.Failures) > 0 && len(r.Of(want)) == len(r.Failures)
	switch {
	case name == "pass":
		ok = r.Counted && r.Passed == 2 && r.Failed == 0 && len(r.Failures) == 0
	case want == Assertion:
		ok = ok && len(r.Failures) == 1 && r.Counted && r.Passed == 1 && r.Failed == 1 && strings.Contains(strings.ToLower(r.Failures[0].Name), "fresh")
	}
	if !ok || !r.Known {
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

func TestOtherShapes(t *testing.T) {
	for name, c := range map[string]struct {
		report Report
		want   Kind
	}{
		"go without -v":    {console("--- FAIL: TestA (0.00s)\n    a_test.go:3: no\nFAIL\nFAIL\ta\t0.1s"), Assertion},
		"pytest --tb=no":   {console("FAILED t.py::test_a[x y] - assert 1 == 2"), Assertion},
		"pytest, chained":  {console("___ test_a ___\nE   NameError: x\nDuring handling\nE   assert 0\n--- Captured stdout ---\nE   KeyError"), Assertion},
		"pytest, None":     {console("___ test_a ___\nE   AttributeError: 'NoneType' object has no attribute 'x'"), Crash},
		"should_panic":     {console("---- a stdout ----\nnote: test did not panic as expected"), Assertion},
		"node, in a suite": {console("    not ok 1 - a\n  name: 'AssertionError'\n  ...\nnot ok 1 - s\n  failureType: 'subtestsFailed'\n  ..."), Assertion},
		"node, with names": {console("not ok 1 - a\n  ---\n  error: |-\n    ...\n  name: 'AssertionError'\n  actual:\n    name: 'Bob'\n  ..."), Assertion},
		"go, after output": {console("=== RUN   TestA\nhi--- FAIL: TestA (0.00s)\n    a_test.go:3: --- FAIL: TestB (0.00s)"), Assertion},
		"Jest, undefined":  {console("  ● a\n\n    TypeError: expect(received).toHaveLength(expected)"), Assertion},
		"bare failure":     {junit(`<testsuite><testcase name="a"><failure>1 is not 2</failure></testcase></testsuite>`), Assertion},
		"Java assertion":   {junit(`<testsuite><testcase><failure type="org.opentest4j.AssertionFailedError"/></testcase></testsuite>`), Assertion},
		"Java signature":   {junit(`<testsuite><testcase><error type="java.lang.NoSuchMethodError"/></testcase></testsuite>`), Broken},
		"Java exception":   {junit(`<testsuite><testcase><error type="java.lang.NullPointerException"/></testcase></testsuite>`), Crash},
	} {
		if f := c.report.Failures; len(f) != 1 || f[0].Kind != c.want {
			t.Errorf("%s: got %+v, want one of kind %d", name, f, c.want)
		}
	}
}

func TestOnePassed(t *testing.T) {
	for _, s := range []string{"=== RUN   TestA\nhi--- PASS: TestA (0.00s)", "1 passed, 4 deselected, 2 subtests passed in 0.01s"} {
		if r := console(s); !r.Known || r.Passed != 1 {
			t.Errorf("%q: got %+v", s, r)
		}
	}
}

func TestNoResult(t *testing.T) {
	for _, s := range []string{"", "all tests passed", "sh: 1: pytest: not found", "<project><testcase/></project>", "?   \ta\t[no test files]"} {
		if console(s).Known || junit(s).Known {
			t.Errorf("%q was taken for a result", s)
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
