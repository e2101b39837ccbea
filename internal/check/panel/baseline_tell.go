package panel

// This file tells the user and the agents what failed before the run.

import (
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/results"
	"loopty/internal/check/testrun"
	"loopty/internal/text"
)

// outputRoom is how many bytes of old failures a prompt holds.
const outputRoom = 3 << 10

func (s *Suite) announce(r results.Result, ranNow bool) {
	summary := r.Summary
	if !ranNow {
		summary += ", when it last ran on these files"
	}
	if !r.Failed() {
		s.Progress.Log(baselineName, summary)
		return
	}

	advice := "No work is kept until it passes"
	switch why := hidesTests(r); {
	case s.excused(r.Line).Failed():
		advice = "Work is kept if no other test fails"
	case s.KnownFailures:
		advice = "--known-failures cannot help, since " + why + ", so no work is kept until it passes"
	case namesFailedTests(r.Output):
		advice += "; --known-failures keeps work that breaks no other test"
	}
	s.Progress.Warn("before any agent started, %s%s. %s", summary, afterColon(whatFailed(r)), advice)
}

// namesFailedTests reports whether --known-failures would find anything to excuse in a command's output.
func namesFailedTests(output string) bool {
	var console testrun.Console
	for line := range strings.SplitSeq(output, "\n") {
		console.Line(line)
	}
	return len(console.Failures) > 0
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
	for _, line := range s.Settings.Verify {
		if s.start[line].Failed() {
			failed = append(failed, s.start[line])
		}
	}
	return failed
}

// StillFails reports whether a command fails on the branch, as far as is known.
func (s *Suite) StillFails() bool {
	return slices.ContainsFunc(s.Settings.Verify, func(line string) bool { return s.known[line].Failed() })
}

// Excused lists the commands that fail on the branch, and whose failures do not keep work off it.
func (s *Suite) Excused() []string {
	return slices.DeleteFunc(slices.Clone(s.Settings.Verify), func(line string) bool { return !s.excused(line).Failed() })
}

// Section is what every prompt says of the old failures. It is empty if there were none.
func (s *Suite) Section() string {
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
	var lines []string
	for _, r := range s.failedAtStart() {
		ending := afterColon(whatFailed(s.known[r.Line]))
		if !s.known[r.Line].Failed() {
			ending = ", and passes now"
		}
		lines = append(lines, "  "+text.Line(r.Line, 60)+" failed before the run"+ending)
	}
	return lines
}
