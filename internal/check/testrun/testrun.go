// Package testrun runs a project's tests and reads their result, to tell a failed assertion from a test that
// never ran, and an old failure from a new one.
package testrun

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"loopty/internal/text"
)

// A Kind says why a test failed.
type Kind int

const (
	// Assertion means that the test ran and did not get what it expected.
	Assertion Kind = iota
	// Crash is any other exception or panic, or the runner's own time limit.
	Crash
	// Broken is an import, compile or signature error: the code under test was never reached.
	Broken
)

// A Failure is one failed test, or a file that did not load.
type Failure struct {
	Name   string // As the runner gives it.
	Where  string // The package that it is in, where the name does not say.
	Reason string // The first line of the error, if that is known.
	Kind   Kind
	// Unloaded is set where other tests could not run either: a file did not load, or a panic ended a Go package.
	Unloaded bool
}

// A Report is what one run of a test command showed.
type Report struct {
	// Known is false when nothing looked like a test result.
	Known bool
	// Counted is false when the runner does not say how many tests passed, as with go test without -v.
	Counted bool
	Passed  int
	Failed  int
	// Failures holds the first maxFailures.
	Failures []Failure
}

const maxFailures = 5000

// Ran counts the tests that were neither skipped nor left out.
func (r Report) Ran() int { return r.Passed + r.Failed }

// Of returns the failures of one kind.
func (r Report) Of(kind Kind) []Failure {
	var found []Failure
	for _, f := range r.Failures {
		if f.Kind == kind {
			found = append(found, f)
		}
	}
	return found
}

// NewSince returns the failures that an earlier run did not have. Each old failure excuses one new one, since two
// tests may share a name. A test that ran before and cannot be loaded now is a new failure.
func (r Report) NewSince(before Report) []Failure {
	type identity struct {
		name   string
		where  string
		broken bool
	}
	identify := func(f Failure) identity { return identity{f.Name, f.Where, f.Kind == Broken} }

	old := map[identity]int{}
	for _, f := range before.Failures {
		old[identify(f)]++
	}

	var fresh []Failure
	for _, f := range r.Failures {
		if old[identify(f)] == 0 {
			fresh = append(fresh, f)
			continue
		}
		old[identify(f)]--
	}
	return fresh
}

// Names lists the failures' names.
func Names(failures []Failure) []string {
	var names []string
	for _, f := range failures {
		names = append(names, f.Name)
	}
	return names
}

// A noted is a failure in a Report, about which later lines may say more. The zero value stands for none.
type noted struct {
	report *Report
	index  int
}

// add notes a failure. Runners name a test before they explain it, and the output may end in between.
func (r *Report) add(name, reason string, kind Kind) noted {
	r.Known = true
	if len(r.Failures) >= maxFailures {
		return noted{}
	}

	r.Failures = append(r.Failures, Failure{Name: strings.TrimSpace(name)})
	n := noted{r, len(r.Failures) - 1}
	n.explain(reason, kind)
	return n
}

// addUnloaded notes a file or a package that did not load.
func (r *Report) addUnloaded(name, reason string) {
	r.add(name, "", Broken).explainUnloaded(reason, Broken)
}

func (n noted) exists() bool { return n.report != nil }

// failure returns the failure to edit. Edits to one that does not exist are lost.
func (n noted) failure() *Failure {
	if !n.exists() {
		return &Failure{}
	}
	return &n.report.Failures[n.index]
}

func (n noted) explain(reason string, kind Kind) {
	f := n.failure()
	f.Reason = strings.TrimSpace(reason)
	f.Kind = kind
	f.Unloaded = f.Unloaded || wholeFile.MatchString(f.Reason)
}

func (n noted) explainUnloaded(reason string, kind Kind) {
	n.explain(reason, kind)
	n.failure().Unloaded = true
}

// count adds to the totals.
func (r *Report) count(passed, failed int) {
	r.Known = true
	r.Counted = true
	r.Passed += passed
	r.Failed += failed
}

var total = regexp.MustCompile(`(\d+) (passed|failed)`)

// countTotals reads a line such as "2 passed, 1 failed", with which most runners end.
func (r *Report) countTotals(line string) {
	for _, m := range total.FindAllStringSubmatch(line, -1) {
		if m[2] == "passed" {
			r.count(number(m[1]), 0)
		} else {
			r.count(0, number(m[1]))
		}
	}
}

// number reads digits. It keeps them small, so that no sum overflows.
func number(digits string) int {
	n, _ := strconv.ParseUint(digits, 10, 24)
	return int(n)
}

// Merge adds the result of another runner.
func (r *Report) Merge(other Report) {
	r.Known = r.Known || other.Known
	r.Counted = r.Counted || other.Counted
	r.Passed += other.Passed
	r.Failed += other.Failed
	r.Failures = append(r.Failures, other.Failures...)
}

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

// These patterns hold to the start of an error's first line, since an assertion may quote anything.
var (
	exception = regexp.MustCompile(`^[\w.]*(Error|Exception)\b`)

	assertion = startsWith(
		`[\w.]*(Assertion|Comparison|Expectation|TestingLibrary)\w*`,
		`assert\b`,
		`(TypeError: )?expect[(.]`,
		`(Error: )?[Ee]xpect(ed |\()`,
		`Error: (Snapshot|promise (resolved|rejected))`,
		`Failed: `,
	)

	broken = startsWith(
		`([\w.]*\.)?(Import|ModuleNotFound|Syntax|Indentation|Name|Reference)Error`,
		`([\w.]*\.)?(NoSuchMethod|NoSuchField|NoClassDefFound|NoMethod|Load)Error`,
		`([\w.]*\.)?(ClassNotFound|NoSuchMethod|MissingMethod)Exception`,
		`AttributeError: (module|type object|'\w+' object)`,
		`ArgumentError: wrong number`,
		`TypeError\b.*(is not a (function|constructor)|is not callable)`,
		`TypeError\b.*(positional argument|keyword(-only)? argument|takes no arguments|multiple values for argument)`,
		`(Error.*: )?(Cannot find (module|package)|Failed to (load|resolve|parse))`,
		`(Error.*: )?(Unresolved compilation|Call to undefined)`,
		`'?test failed'?$`,
		`collection failure`,
		`failed on setup`,
	)

	// node:test and pytest give these reasons for a whole file.
	wholeFile = startsWith(`'?test failed'?$`, `collection failure`)

	// These are as often the program's own faults: a nil value, or input that is not JSON.
	notBroken = startsWith(`AttributeError: 'NoneType'`, `SyntaxError\b.*JSON`)
)

func startsWith(alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(alternatives, "|") + `)`)
}

// classify judges the first line of an exception, in any language that has them.
func classify(reason string) Kind {
	reason = strings.TrimSpace(reason)

	switch {
	case assertion.MatchString(reason):
		return Assertion
	case broken.MatchString(reason) && !notBroken.MatchString(reason):
		return Broken
	}
	return Crash
}
