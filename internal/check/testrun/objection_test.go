package testrun

import (
	"strings"
	"testing"
)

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
