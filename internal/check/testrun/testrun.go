// Package testrun reads what test runners print, to tell a failed assertion from a test that never ran.
package testrun

import (
	"regexp"
	"strings"
)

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

// Both patterns hold to the start of an error's first line, since an assertion may quote anything.
var (
	assertion = regexp.MustCompile(`^([\w.]*(Assertion|Comparison|Expectation|TestingLibrary)\w*|assert\b|(TypeError: )?expect[(.]|(Error: )?[Ee]xpect(ed |\()|Error: (Snapshot|promise (resolved|rejected))|Failed: )`)
	broken    = regexp.MustCompile(`^([\w.]*\.)?((Import|ModuleNotFound|Syntax|Indentation|Name|Reference|NoSuchMethod|NoSuchField|NoClassDefFound|NoMethod|Load)Error|(ClassNotFound|NoSuchMethod|MissingMethod)Exception` +
		`|AttributeError: (module|type object|'\w+' object)|ArgumentError: wrong number` +
		`|TypeError\b.*(is not a (function|constructor)|positional argument|keyword(-only)? argument|takes no arguments|multiple values for argument|is not callable)` +
		`|(Error.*: )?(Cannot find (module|package)|Failed to (load|resolve|parse)|Unresolved compilation|Call to undefined)` +
		`|'?test failed'?$|collection failure|failed on setup)`)
	// These names are as often the program's own faults: a nil value, or input that is not JSON.
	notBroken = regexp.MustCompile(`^(AttributeError: 'NoneType'|SyntaxError\b.*JSON)`)
)

// classify judges the first line of an exception, in any language that has them.
func classify(reason string) Kind {
	switch reason = strings.TrimSpace(reason); {
	case assertion.MatchString(reason):
		return Assertion
	case broken.MatchString(reason) && !notBroken.MatchString(reason):
		return Broken
	}
	return Crash
}
