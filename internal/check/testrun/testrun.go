// Package testrun reads what test runners print, to tell a failed assertion from a test that never ran.
package testrun

import "strings"

// A Kind says why a test failed.
type Kind int

const (
	// Assertion means that the test ran and did not get what it expected.
	Assertion Kind = iota
	// Crash is any other exception or panic.
	Crash
	// Broken is an import, compile or signature error: the code under test was never reached.
	Broken
)

// A Failure is one failed test, or a file that did not load.
type Failure struct {
	Name, Reason string
	Kind         Kind
}

// A Report is what one run of a test command showed.
type Report struct {
	// Known is false when nothing looked like a test result.
	Known bool
	// Counted is false when the runner does not say how many tests passed, as with go test without -v.
	Counted        bool
	Passed, Failed int
	// Failures holds the first maxFailures.
	Failures []Failure
}

const maxFailures = 5000

// Of returns the failures of one kind.
func (r Report) Of(kind Kind) (found []Failure) {
	for _, f := range r.Failures {
		if f.Kind == kind {
			found = append(found, f)
		}
	}
	return found
}

func (r *Report) add(name, reason string, kind Kind) {
	r.Known = true
	if len(r.Failures) < maxFailures {
		r.Failures = append(r.Failures, Failure{strings.TrimSpace(name), strings.TrimSpace(reason), kind})
	}
}
