// Package baseline finds out what the verify commands say before any agent has worked, so that no agent is
// blamed for an old failure.
//
// A failing start is no refusal, since making the tests pass may be the goal. The user and every agent are told
// of it. Under --known-failures, work also passes when only those old failures are left.
package baseline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/testrun"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

const name = "baseline"

// A Suite is a run's verify commands.
type Suite struct {
	Tools    stage.Commander
	Trees    check.Trees
	Progress check.Progress
	// Dir is the run's own folder.
	Dir string
	// Lines are the commands.
	Lines []string
	// Retries is how often a command that fails is run again.
	Retries int
	// KnownFailures lets work pass when only tests fail that failed at the start.
	KnownFailures bool
	// File keeps the branch's results for the next invocation.
	File string

	// start has each command's result from before the first agent.
	start map[string]result
	// seen has the latest results for any tree, oldest first, since any of those trees may become the branch's.
	seen []result
	// last is the result of the command that ran last.
	last result
	// branch identifies the branch's files.
	branch string
	// ranAtStart is set if no command's result was on record.
	ranAtStart bool
}

// A result is what one command said of one tree.
type result struct {
	Line string `yaml:"command"`
	Tree string `yaml:"tree"`
	Exit int    `yaml:"exit"`
	// TimedOut results are never put on record, since the limit or the machine may be at fault.
	TimedOut bool `yaml:"-"`
	// Summary and Output are those of the verdict.
	Summary string `yaml:"summary,omitempty"`
	Output  string `yaml:"output,omitempty"`
	// Tests is what the output said of each test. It is read only under --known-failures.
	Tests *testrun.Report `yaml:"tests,omitempty"`
}

func (r result) failed() bool { return r.Exit != 0 || r.TimedOut }

// Start runs each command on the branch's tree, unless its result there is on record.
func (s *Suite) Start(ctx context.Context, tree string) error {
	s.start = map[string]result{}
	s.branch = s.Trees.Identify(tree)

	// A record that cannot be read costs only a run of the commands.
	if err := check.LoadState(s.File, &s.seen); err != nil {
		s.seen = nil
	}

	missing := slices.DeleteFunc(slices.Clone(s.Lines), s.isOnRecord)
	if err := s.measure(ctx, tree, missing); err != nil {
		return err
	}

	s.ranAtStart = len(missing) == len(s.Lines)

	for _, line := range s.Lines {
		s.start[line], _ = s.onBranch(line)
		s.announce(s.start[line], slices.Contains(missing, line))
	}

	return s.Follow(tree)
}

// RanAtStart reports whether Start ran every command, so that whatever they build is of the branch.
func (s *Suite) RanAtStart() bool { return s.ranAtStart }

func (s *Suite) isOnRecord(line string) bool {
	recorded, found := s.onBranch(line)
	lacksTests := s.KnownFailures && recorded.failed() && recorded.Tests == nil

	return found && !lacksTests
}

// onBranch returns a command's latest result for the branch's files.
func (s *Suite) onBranch(line string) (result, bool) {
	for _, r := range slices.Backward(s.seen) {
		if r.Line == line && r.Tree == s.branch {
			return r, true
		}
	}

	return result{}, false
}

func (s *Suite) measure(ctx context.Context, tree string, lines []string) error {
	if len(lines) == 0 {
		return nil
	}

	return s.Trees.Visit(name, func(show func(string) error) error {
		if err := show(tree); err != nil {
			return err
		}

		for _, line := range lines {
			verdict, err := s.command(line).Try(ctx, "")
			if err != nil {
				return err
			}

			for _, flake := range verdict.Findings {
				s.Progress.Warn("%s: %s", name, flake.Evidence)
			}

			s.note(tree)
		}

		return nil
	})
}

// note files the last result under the tree that it was about.
func (s *Suite) note(tree string) {
	s.last.Tree = s.Trees.Identify(tree)
	s.seen = append(s.seen, s.last)
}

// Follow is told the branch's tree between iterations. It puts that tree's results on record, and forgets the rest.
func (s *Suite) Follow(tree string) error {
	if len(s.Lines) == 0 {
		return nil
	}

	s.branch = s.Trees.Identify(tree)

	var current []result

	for _, line := range s.Lines {
		if r, found := s.onBranch(line); found && !r.TimedOut {
			current = append(current, r)
		}
	}

	s.seen = current

	return check.SaveState(s.File, current)
}

// Commands returns the commands, with their retries and their known failures.
func (s *Suite) Commands() []check.Command {
	var commands []check.Command
	for _, line := range s.Lines {
		commands = append(commands, s.command(line))
	}

	return commands
}

// Checks returns the commands as checks whose results are remembered.
func (s *Suite) Checks() []stage.Check {
	var checks []stage.Check

	for _, command := range s.Commands() {
		judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
			verdict, err := command.Run(ctx, "")
			if err == nil {
				s.note(change.Tree)
			}

			return verdict, err
		}

		checks = append(checks, stage.Check{Name: command.Name, Judge: judge})
	}

	return checks
}

func (s *Suite) command(line string) check.Command {
	run := func(ctx context.Context, dir string) (stage.Verdict, error) {
		out, tests, err := s.execute(ctx, line, dir)
		verdict, err := check.Ended(ctx, line, out, err)

		s.last = result{
			Line:     line,
			Exit:     out.Exit,
			TimedOut: out.TimedOut,
			Summary:  ui.Safe(verdict.Summary),
			Output:   text.Clip(ui.Safe(verdict.Output), outputRoom),
			Tests:    tests,
		}

		if before := s.start[line]; err == nil && s.KnownFailures && before.failed() && s.last.failed() {
			verdict = excuse(verdict, before, s.last)
		}

		return verdict, err
	}

	return check.Command{Name: check.VerifyName, Line: line, Run: run}.Retried(s.Retries)
}

// execute runs a command once. Its tests are read only where that matters, since asking for a report changes it.
func (s *Suite) execute(ctx context.Context, line, dir string) (stage.Output, *testrun.Report, error) {
	excerpt := check.NewExcerpt()
	command := stage.Command{Line: line, Dir: dir, Stream: excerpt}

	if !s.KnownFailures {
		out, err := s.Tools.Shell(ctx, command)

		return excerpt.Shorten(out), nil, err
	}

	// The reader needs the folder's name, to look for JUnit files there.
	command.Dir = cmp.Or(dir, s.Dir)

	ran, err := testrun.Run(ctx, s.Tools, command)
	out := stage.Output{Exit: ran.Exit, TimedOut: ran.TimedOut, Text: ran.Output, Took: ran.Took, Log: ran.Log}

	return excerpt.Shorten(out), &ran.Report, err
}

// outputRoom is how many bytes of old failures a prompt holds.
const outputRoom = 3 << 10

func (s *Suite) announce(r result, ranNow bool) {
	summary := r.Summary
	if !ranNow {
		summary += ", when it last ran on these files"
	}

	if !r.failed() {
		s.Progress.Log(name, summary)

		return
	}

	advice := "No work is kept until it passes; --known-failures keeps work that breaks no other test"
	if why := unusable(r); s.KnownFailures && why != "" {
		advice = "--known-failures cannot help, since " + why + ", so no work is kept until it passes"
	} else if s.KnownFailures {
		advice = "Work is kept if no other test fails"
	}

	s.Progress.Warn("before any agent started, %s%s. %s", summary, whatFailed(r), advice)
}

// whatFailed names a result's failures, after a colon.
func whatFailed(r result) string {
	what := check.WhatFailed(r.Output)
	if r.Tests != nil && len(r.Tests.Failures) > 0 {
		what = text.Line(text.List(testrun.Names(r.Tests.Failures)), 300)
	}

	if what == "" {
		return ""
	}

	return ": " + what
}

// failedAtStart returns the results that failed before the first agent, in the order of their commands.
func (s *Suite) failedAtStart() []result {
	var failed []result

	for _, line := range s.Lines {
		if s.start[line].failed() {
			failed = append(failed, s.start[line])
		}
	}

	return failed
}

func (s *Suite) isFixed(line string) bool {
	now, found := s.onBranch(line)

	return found && !now.failed()
}

// StillFails reports whether a command that failed at the start has not been seen to pass on the branch since.
func (s *Suite) StillFails() bool {
	return slices.ContainsFunc(s.failedAtStart(), func(r result) bool { return !s.isFixed(r.Line) })
}

// Section is what every work prompt says of the old failures. It is empty if there were none.
func (s *Suite) Section() string {
	failed := s.failedAtStart()
	if len(failed) == 0 {
		return ""
	}

	var b strings.Builder

	b.WriteString("\n# What failed before this run began\n\nThe work of this run did not cause these failures.\n")

	for _, r := range failed {
		if s.isFixed(r.Line) {
			fmt.Fprintf(&b, "\n%s%s. That has been fixed since.\n", r.Summary, whatFailed(r))

			continue
		}

		rule := "No work is kept until it passes."
		if s.KnownFailures && unusable(r) == "" {
			rule = "Work is kept as long as no other test fails."
		}

		fmt.Fprintf(&b, "\n%s%s. %s\n", r.Summary, whatFailed(r), rule)

		if strings.TrimSpace(r.Output) != "" {
			b.WriteString(text.Fence(text.Clip(r.Output, outputRoom/len(failed))) + "\n")
		}
	}

	return b.String()
}

// Closing is what the last screen says of the old failures.
func (s *Suite) Closing() []string {
	var lines []string

	for _, r := range s.failedAtStart() {
		line := fmt.Sprintf("%s failed before the run%s", text.Line(r.Line, 60), whatFailed(r))
		if s.isFixed(r.Line) {
			line = text.Line(r.Line, 60) + " failed before the run, and passes now"
		}

		lines = append(lines, "  "+line)
	}

	return lines
}
