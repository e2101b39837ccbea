package panel

// This file tells old failures from new ones, and tells the user and the agents what failed before the run.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check"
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

// isWorse reports whether a result is known to fail in a way in which an earlier one did not.
func isWorse(before, now results.Result) bool {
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
		return strings.TrimSuffix("fails already ("+text.Line(whatFailed(r), 100)+")", " ()")
	}
	return ""
}

// outputRoom is how many bytes of old failures a prompt holds.
const outputRoom = 3 << 10

func (s *Suite) announce(r results.Result, ranNow bool) {
	summary := r.Summary
	if !ranNow {
		summary += ", when it last ran on these files"
	}
	if !r.Failed() {
		s.progress.Log(baselineName, summary)
		return
	}

	advice := "No work is kept until it passes"
	switch why := hidesTests(r); {
	case s.excused(r.Line).Failed():
		advice = "Work is kept if no other test fails"
	case s.knownFailures:
		advice = "--known-failures cannot help, since " + why + ", so no work is kept until it passes"
	case len(testrun.ReadOutput(r.Output).Failures) > 0:
		advice += "; --known-failures keeps work that breaks no other test"
	}
	s.progress.Warn("before any agent started, %s%s. %s", summary, afterColon(whatFailed(r)), advice)
}

// whatFailed names a result's failures.
func whatFailed(r results.Result) string {
	if r.Tests != nil && len(r.Tests.Failures) > 0 {
		return text.Line(text.List(testrun.Names(r.Tests.Failures)), 300)
	}
	return check.WhatFailed(r.Output)
}

func afterColon(words string) string {
	if words == "" {
		return ""
	}
	return ": " + words
}

// failedAtStart returns the results that failed before the first agent, in the order of their commands.
func (s *Suite) failedAtStart() []results.Result {
	var failed []results.Result
	for _, line := range s.settings.Verify {
		if s.start[line].Failed() {
			failed = append(failed, s.start[line])
		}
	}
	return failed
}

// StillFails reports whether a command fails on the branch, as far as is known.
func (s *Suite) StillFails() bool {
	return slices.ContainsFunc(s.settings.Verify, func(line string) bool { return s.known[line].Failed() })
}

// Excused lists the commands that fail on the branch, and whose failures do not keep work off it.
func (s *Suite) Excused() []string {
	return slices.DeleteFunc(slices.Clone(s.settings.Verify), func(line string) bool { return !s.excused(line).Failed() })
}

// OldFailures is what every prompt says of the old failures. It is empty if there were none.
func (s *Suite) OldFailures() string {
	failed := s.failedAtStart()
	if len(failed) == 0 {
		return ""
	}

	var b strings.Builder
	b.WriteString("\n# What failed before this run began\n\nThe work of this run did not cause these failures.\n")

	for _, r := range failed {
		now := s.known[r.Line]
		if !now.Failed() {
			fmt.Fprintf(&b, "\n%s%s. That has been fixed since.\n", r.Summary, afterColon(whatFailed(r)))
			continue
		}

		rule := "No work is kept until it passes."
		if s.excused(r.Line).Failed() {
			rule = "Work is kept as long as no other test fails."
		}
		fmt.Fprintf(&b, "\n%s%s. %s\n", now.Summary, afterColon(whatFailed(now)), rule)

		if strings.TrimSpace(now.Output) != "" {
			b.WriteString(text.Fence(text.Clip(now.Output, outputRoom/len(failed))) + "\n")
		}
	}
	return b.String()
}

// Closing is what the last screen says of the old failures.
func (s *Suite) Closing() []string {
	failed := s.failedAtStart()
	if len(failed) == 0 {
		return nil
	}

	lines := []string{""}
	for _, r := range failed {
		ending := afterColon(whatFailed(s.known[r.Line]))
		if !s.known[r.Line].Failed() {
			ending = ", and passes now"
		}
		lines = append(lines, "  "+text.Line(r.Line, 60)+" failed before the run"+ending)
	}
	return lines
}
