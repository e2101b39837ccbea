package baseline

import (
	"fmt"
	"regexp"

	"loopty/internal/check/testrun"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// excuse passes a failed verdict if all of its failures were there before. Otherwise it says what is new.
func excuse(verdict stage.Verdict, before, now result) stage.Verdict {
	if unusable(before) != "" {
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

// objection says why a failed result is not just the old failures again, or returns "".
func objection(before, now result) string {
	if why := unusable(now); why != "" {
		return why
	}

	fresh := now.Tests.NewSince(*before.Tests)

	switch {
	case len(fresh) > 0:
		return "these did not fail before the run: " + text.Line(text.List(testrun.Names(fresh)), 300)
	case now.Tests.Failed > before.Tests.Failed:
		return fmt.Sprintf("%s failed, where %d did before the run",
			text.Count(now.Tests.Failed, "test"), before.Tests.Failed)
	case now.Tests.Passed == 0 && before.Tests.Passed > 0:
		return "the tests that passed before the run did not run"
	case now.Exit != before.Exit:
		return fmt.Sprintf("before the run it exited %d, so something else is wrong", before.Exit)
	}

	return ""
}

// unusable says why a failed result does not show which tests are at fault, or returns "".
func unusable(r result) string {
	switch {
	case r.TimedOut:
		return "the tests ran out of time"
	case r.Tests == nil || len(r.Tests.Failures) == 0:
		return "its output names no failed test that loopty can read"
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
