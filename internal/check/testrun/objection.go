package testrun

import (
	"fmt"

	"loopty/internal/text"
)

// Objection says why a run that failed is not just an earlier run's failure again, or returns "" if it is.
// It is the one rule for "only old failures are left".
//
// The old failure need not be a test's. A script may go on to an audit or a linter that was red already, and
// then the tests before that step decide.
func (r Result) Objection(before Result) string {
	fresh := r.NewSince(before.Report)
	namesNoTest := len(r.Failures) == 0

	// Mocha's exit status is its number of failures, so a lower one is no news when fewer tests fail.
	exitIsExplained := r.Exit == before.Exit || (r.Failed < before.Failed && r.Exit < before.Exit)

	switch {
	case r.TimedOut:
		return "the tests ran out of time"
	case len(fresh) > 0:
		return "these did not fail before the run: " + text.Line(text.List(Names(fresh)), 300)
	case before.Passes():
		return "it passed before the run"
	case r.Failed > before.Failed:
		return fmt.Sprintf("%s failed, where %d did before the run", text.Count(r.Failed, "test"), before.Failed)
	case namesNoTest && len(before.Failures) > 0:
		return "its output names no failed test that loopty can read"
	case r.Passed < before.Passed && (r.Passed == 0 || namesNoTest):
		return "the tests that passed before the run did not run"
	case !exitIsExplained:
		return fmt.Sprintf("before the run it exited %d, so something else is wrong", before.Exit)
	}
	return ""
}
