package proof

import (
	"context"
	"fmt"
	"slices"

	"loopty/internal/check/testrun"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Red passes a change that adds tests which fail on an assertion. They must do so in a clean checkout,
// since GREEN is proved against this tree there.
//
// Three other things pass. New tests of code that works already give a verdict that is Done, since nothing is left
// to build. A failure that cannot be read, and for a bug a failure that was there before, give a verdict with
// a Proof and the output, and a reviewer must still say that the failure is the right one.
func (s *Suite) Red(ctx context.Context, c stage.Change) (stage.Verdict, error) {
	return s.withoutOldBuild(s.red)(ctx, c)
}

func (s *Suite) red(ctx context.Context, c stage.Change) (stage.Verdict, error) {
	tests, code, err := s.Changed(c.Base, c.Tree)
	if err != nil {
		return stage.Verdict{}, err
	}

	noTest := fail("no test was added or changed (--test-path names test files in unusual places)")
	if len(tests)+len(code) == 0 {
		all, err := s.each(ctx, c.Tree, recalled)
		if v := all.redAlready(); err != nil || (s.Bug && v.Result == stage.Pass) {
			return v, err
		}
		return noTest, nil
	}

	all, err := s.each(ctx, c.Tree, again)
	if err != nil {
		return stage.Verdict{}, err
	}

	// Where loopty does not know the runner, it may not know a test by its name either, but the reviewer does.
	// GREEN cannot then edit such a file, since the tests would pass on the code as it was before RED.
	v := s.failsRightly(all)
	if len(tests) == 0 && v.Proof != stage.ExitStatusProof {
		return noTest, nil
	}

	onlyTests := len(code) == 0 && !slices.ContainsFunc(tests, func(file string) bool { return s.hasNewCode(c, file) })
	if !all.pass() || !onlyTests || s.Bug {
		return v, nil
	}

	// The new tests pass on the code as it is, which shows something only if they ran.
	before, err := s.each(ctx, c.Base, recalled)
	if now := all.total(); err != nil || (now.Counted && now.Passed <= before.total().Passed) {
		return fail("the tests pass without the implementation, and no more of them ran than before"), err
	}
	v = pass("the code passes the new tests already")
	v.Done = true
	return v, nil
}

// Passed reports whether the suite has been seen to pass on a change.
func (s *Suite) Passed(c stage.Change) bool {
	return !slices.ContainsFunc(s.Commands, func(line string) bool { return !s.passed(c.Tree, line) })
}

// redAlready passes runs that fail with no new test, since one of those failures may be the bug's.
func (all runs) redAlready() stage.Verdict {
	var failed []string
	proof, output := stage.ExitStatusProof, ""

	for _, r := range all {
		if r.Passes() || r.trouble != "" {
			continue
		}
		output += "$ " + r.line + "\n" + r.Output + "\n"
		if len(r.Failures) == 0 {
			failed = append(failed, r.line)
			continue
		}
		failed = append(failed, testrun.Names(r.Failures)...)
		proof = stage.OldFailureProof
	}
	if len(failed) == 0 {
		return fail("the tests pass without the implementation")
	}

	v := pass("failing already: %s", text.List(failed))
	v.Proof = proof
	v.Output = output
	return v
}

// failsRightly judges the runs of new tests without their implementation.
func (s *Suite) failsRightly(all runs) stage.Verdict {
	var failed []testrun.Failure
	// unproven is the verdict if no new test is seen to fail.
	unproven := all[0].fail("the tests pass without the implementation")
	if !all.total().Known {
		unproven.Summary += ", going by the exit status. If one fails, have the command exit with a failure"
	} else if all.total().Failures != nil {
		unproven.Summary = "the suite fails as it did before, but no new test fails on an assertion"
	}

	for _, r := range all {
		fresh := testrun.Report{Failures: r.NewSince(r.before.Report)}
		broken, crashed := fresh.Of(testrun.Broken), fresh.Of(testrun.Crash)
		failed = append(failed, fresh.Of(testrun.Assertion)...)

		switch {
		case r.TimedOut:
			return r.fail("%s %s: a test of something that hangs must fail by a time limit of its own", r.line, r.trouble)
		case r.trouble != "":
			return r.fail("%s %s", r.line, r.trouble)
		case len(broken) > 0:
			const rule = "an import, compile or signature error is not a failed assertion"
			return r.fail("%s: %s: %s", rule, broken[0].Name, broken[0].Reason)
		case len(crashed) > 0 && s.Bug:
			failed = append(failed, crashed...)
		case len(crashed) > 0:
			unproven = r.fail("a crash is not a failed assertion: %s: %s", crashed[0].Name, crashed[0].Reason)
		case !r.passes():
			unproven = pass("%s fails now, with exit %d", r.line, r.Exit)
			unproven.Proof = stage.ExitStatusProof
			unproven.Output = r.Output
		}
	}

	if len(failed) == 0 {
		return unproven
	}
	return pass("failing as it should: %s", text.List(testrun.Names(failed)))
}

// Green returns the checks that prove an implementation of the tests that the entry red ended on.
//
// Tests that have changed since then go back to RED: they must fail on that entry's code, and the proofs are made
// with them. Whether the change is a fair one is for a reviewer to say.
func (s *Suite) Green(red stage.Entry) []stage.Check {
	redAgain := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		v, tests, err := s.Corrected(ctx, red, c.Tree)
		if err != nil || v.Result != stage.Fail {
			return pass(""), err
		}

		v.Summary = fmt.Sprintf("these were put back: %s. Changed tests must fail on the old code, but %s",
			text.List(tests), v.Summary)
		v.Undo = tests
		v.UndoTo = red.Tree
		return v, nil
	}
	takenOut := func(ctx context.Context, c stage.Change) (stage.Verdict, error) { return s.takenOut(ctx, c, red) }

	checks := append([]stage.Check{{Name: "frozen", Silent: true, Judge: s.withoutOldBuild(redAgain)}}, s.Passes()...)
	return append(checks, stage.Check{Name: "taken-out", Judge: s.withoutOldBuild(takenOut)})
}

// WasRedAlready reports whether a RED that passed wrote no test, since the suite showed the bug as it was.
func WasRedAlready(red stage.Entry) bool { return red.Outcome == stage.Unchanged }

// Frozen rejects any change to the tests, and has the loop put them back.
func (s *Suite) Frozen() stage.Check {
	judge := func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		tests, _, err := s.Changed(c.Base, c.Tree)
		if err != nil || len(tests) == 0 {
			return pass(""), err
		}

		v := fail("the tests are frozen, so these were put back: %s", text.List(tests))
		v.Undo = tests
		return v, nil
	}
	return stage.Check{Name: "frozen", Silent: true, Judge: judge}
}

// Passes returns a check for each command. A tree that has passed is not run again.
func (s *Suite) Passes() []stage.Check {
	var checks []stage.Check
	for _, line := range s.Commands {
		judge := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
			r, err := s.run(ctx, c.Tree, line, !s.passed(c.Tree, line))
			return r.verdict(), err
		}
		checks = append(checks, stage.Check{Name: "suite", Command: line, Judge: s.withoutOldBuild(judge)})
	}
	return checks
}

// verdict judges a run that ought to pass.
func (r run) verdict() stage.Verdict {
	const where = "in a clean checkout"
	fresh := testrun.Names(r.NewSince(r.before.Report))

	switch {
	case r.trouble != "":
		return r.fail("%s %s %s", r.line, r.trouble, where)
	case r.Passes():
		return pass("%s passed %s", r.line, where)
	case r.passes() && len(r.Failures) > 0:
		return pass("%s passed %s, apart from %s that failed before", r.line, where, text.Count(len(r.Failures), "test"))
	case r.passes():
		return pass("%s exits %d as it did before, and no test is seen to fail", r.line, r.Exit)
	case len(fresh) > 0:
		return r.fail("%s failed %s: %s", r.line, where, text.List(fresh))
	}
	return r.fail("%s failed %s: %s", r.line, where, r.Objection(r.before))
}

// Corrected judges the tests of a later tree on the code as RED left it, and lists those that differ from RED's.
// If none does, there is no verdict.
func (s *Suite) Corrected(ctx context.Context, red stage.Entry, later string) (stage.Verdict, []string, error) {
	corrected, tests, err := s.withTestsOf(red.Tree, later)
	if err != nil || len(tests) == 0 {
		return stage.Verdict{}, nil, err
	}

	all, err := s.each(ctx, corrected, recalled)
	if err != nil {
		return stage.Verdict{}, nil, err
	}
	if WasRedAlready(red) && all.pass() {
		return all.redAlready(), tests, nil
	}
	return s.failsRightly(all), tests, nil
}

// withTestsOf returns the tree red with the tests of a later tree, and the paths in which they differ.
func (s *Suite) withTestsOf(red, later string) (tree string, tests []string, err error) {
	tests, _, err = s.Changed(red, later)
	if err != nil || len(tests) == 0 {
		return red, nil, err
	}

	spliced := map[string]string{}
	for _, file := range tests {
		if !s.IsTest(file) {
			spliced[file] = s.spliceRust(red, later, file)
		}
	}
	tree, err = s.overlay(red, later, tests, spliced)
	return tree, tests, err
}

// takenOut shows that the implementation is what makes the tests pass. It goes back to RED's stubs
// first, since without them the tests might fail merely for not compiling.
func (s *Suite) takenOut(ctx context.Context, c stage.Change, red stage.Entry) (stage.Verdict, error) {
	redTree, _, err := s.withTestsOf(red.Tree, c.Tree)
	if err != nil {
		return stage.Verdict{}, err
	}
	without, err := s.each(ctx, redTree, again)
	if err != nil {
		return stage.Verdict{}, err
	}
	with, err := s.each(ctx, c.Tree, recalled)
	if err != nil {
		return stage.Verdict{}, err
	}

	for i := range with {
		if v := sameTestsRan(without[i], with[i]); v.Result != stage.Pass {
			return v, nil
		}
	}
	if WasRedAlready(red) {
		return mendsOldFailure(without, with), nil
	}

	if v := s.failsRightly(without); v.Result != stage.Pass {
		v.Summary = "with the implementation taken out, in a clean checkout: " + v.Summary
		return v, nil
	}
	return s.failsOnOriginal(ctx, c, redTree)
}

// sameTestsRan compares the runs without and with the implementation.
func sameTestsRan(without, with run) stage.Verdict {
	if without.Counted && with.Ran() < without.Ran() {
		return fail("%s ran at RED and only %d passed now: the rest were skipped or left out",
			text.Count(without.Ran(), "test"), with.Passed)
	}

	// A test that failed before the run is no longer excused once it has passed.
	allRan := !slices.ContainsFunc(without.Failures, func(f testrun.Failure) bool { return f.Unloaded })
	if again := with.NewSince(without.Report); allRan && len(again) > 0 {
		return with.fail("these passed at RED and fail now: %s", text.List(testrun.Names(again)))
	}
	return pass("")
}

// mendsOldFailure wants something that failed before the run to fail again without the fix, and to pass with it.
// Which of the old failures the bug report means is for the last reviewer to say.
func mendsOldFailure(without, with runs) stage.Verdict {
	for i, fixed := range with {
		mends := func(failed testrun.Result) bool {
			return !failed.Passes() && (fixed.Passes() || len(failed.NewSince(fixed.Report)) > 0)
		}
		if mends(fixed.before) && mends(without[i].Result) {
			return pass("what failed before passes now, and fails again without the fix")
		}
	}

	v := fail("nothing that failed before the run has been made to pass by this fix")
	v.Output = with.redAlready().Output
	return v
}

// failsOnOriginal catches "stubs" that broke working code, for GREEN to restore. It runs RED's tree with each file that
// GREEN changed as it was before RED. Files that only RED changed stay, since they may be what makes the new tests run.
func (s *Suite) failsOnOriginal(ctx context.Context, c stage.Change, red string) (stage.Verdict, error) {
	_, code, err := s.Changed(red, c.Tree)
	if err != nil {
		return stage.Verdict{}, err
	}

	spliced := map[string]string{}
	for _, file := range code {
		if _, tests := s.rust(red, file); tests != "" {
			spliced[file] = s.spliceRust(c.Base, red, file)
		}
	}
	original, err := s.overlay(red, c.Base, code, spliced)
	if err != nil {
		return stage.Verdict{}, err
	}

	all, err := s.each(ctx, original, recalled)
	if err != nil {
		return stage.Verdict{}, err
	}
	if all.pass() {
		return fail("the new tests pass on the code as it was before RED"), nil
	}
	return pass("the new tests fail again without the implementation"), nil
}

func (s *Suite) overlay(tree, source string, paths []string, contents map[string]string) (string, error) {
	mixed, err := s.Repo.Overlay(tree, source, paths, contents)
	if err != nil {
		return "", fmt.Errorf("putting the tests beside the old code: %w", err)
	}
	return mixed, nil
}
