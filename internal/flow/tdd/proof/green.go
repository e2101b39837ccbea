package proof

import (
	"context"
	"fmt"
	"slices"

	"loopty/internal/check/testrun"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Green returns the checks that prove an implementation of the tests that the entry red ended on.
//
// Tests that have changed since then go back to RED: they must fail on that entry's code, and the proofs are made
// with them. Whether the change is a fair one is for a reviewer to say.
func (s *Suite) Green(red stage.Entry) []stage.Check {
	corrected := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		return s.withoutOldBuild(func() (stage.Verdict, error) { return s.redAgain(ctx, c, red) })
	}
	takenOut := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		return s.withoutOldBuild(func() (stage.Verdict, error) { return s.takenOut(ctx, c, red) })
	}

	checks := append([]stage.Check{{Name: "frozen", Silent: true, Judge: corrected}}, s.Passes()...)
	return append(checks, stage.Check{Name: "taken-out", Judge: takenOut})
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
			return s.withoutOldBuild(func() (stage.Verdict, error) {
				r, err := s.run(ctx, c.Tree, line, rerun(!s.passed(c.Tree, line)))
				return r.verdict(), err
			})
		}
		checks = append(checks, stage.Check{Name: "suite", Command: line, Judge: judge})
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

// redAgain puts back the changes to RED's tests, unless the tests as they are now fail on RED's code.
func (s *Suite) redAgain(ctx context.Context, c stage.Change, red stage.Entry) (stage.Verdict, error) {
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
