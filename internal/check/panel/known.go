package panel

// This file tells old failures from new ones.

import (
	"fmt"
	"regexp"

	"loopty/internal/check/results"
	"loopty/internal/check/testrun"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// excuse returns a result's verdict. A failure passes if all of it was there before, and otherwise says what is new.
func excuse(before, now results.Result) stage.Verdict {
	verdict := now.Verdict()
	if !now.Failed() || !before.Failed() {
		return verdict
	}
	if why := objection(before, now); why != "" {
		verdict.Summary += "; " + why
		return verdict
	}

	known := text.Count(len(now.Tests.Failures), "test")
	excused := stage.Verdict{
		Result:  stage.Pass,
		Summary: fmt.Sprintf("%s, but only in %s that failed before the run", verdict.Summary, known),
	}

	// Tests that were deleted or merged are no failure, but the exit status can no longer vouch for the rest.
	if now.Tests.Passed < before.Tests.Passed {
		evidence := fmt.Sprintf("%s passed, where %d did before the run",
			text.Count(now.Tests.Passed, "test"), before.Tests.Passed)
		excused.Findings = []stage.Finding{{Severity: stage.Minor, Evidence: evidence}}
	}
	return excused
}

// IsWorse reports whether a result is known to fail in a way in which an earlier one did not.
func IsWorse(before, now results.Result) bool {
	switch {
	case !now.Failed():
		return false
	case !before.Failed():
		return true
	}
	return unreadable(before) == "" && objection(before, now) != ""
}

// objection says why a failed result is not just the old failures again, or returns "".
func objection(before, now results.Result) string {
	if why := unreadable(now); why != "" {
		return why
	}
	return now.TestRun().Objection(before.TestRun())
}

// unreadable says why a failed result does not show which tests are at fault, or returns "".
func unreadable(r results.Result) string {
	switch {
	case r.TimedOut:
		return "the tests ran out of time"
	case r.Tests == nil || len(r.Tests.Failures) == 0:
		return "its output names no failed test that loopty can read"
	}
	return ""
}

// hidesTests says why a failed result cannot vouch for all of the tests that it does not name, or returns "".
func hidesTests(r results.Result) string {
	if why := unreadable(r); why != "" {
		return why
	}

	for _, failure := range r.Tests.Of(testrun.Broken) {
		inOneTest := r.Tests.Passed > 0 && missingName.MatchString(failure.Reason)
		if !inOneTest {
			return text.Line(failure.Name, 100) + " does not load"
		}
	}
	return ""
}

// missingName matches the error of a test that loads, and calls something that has not been written yet.
var missingName = regexp.MustCompile(`^(Type|Attribute|Name|Reference|NoMethod|Argument)Error\b`)

// cannotJudge says why an inferred command with this result at the start could block honest work, or returns "".
//
// A file that does not load is no reason, as long as other tests pass. Projects often have one that needs an optional
// dependency, and the rest of their tests are better than none.
func cannotJudge(r results.Result) string {
	switch {
	case !r.Failed():
		return ""
	case r.NotStarted != nil:
		return "cannot run (" + text.Line(text.LastLine(r.Output), 100) + ")"
	case r.Watches:
		return "watches for changes and never ends"
	case r.TimedOut:
		return "takes longer than --check-timeout allows"
	case unreadable(r) != "" || (r.Tests.Passed == 0 && hidesTests(r) != ""):
		return "fails already" + inBrackets(whatFailed(r))
	}
	return ""
}

func inBrackets(words string) string {
	if words == "" {
		return ""
	}
	return " (" + text.Line(words, 100) + ")"
}
