package proof

import (
	"context"
	"fmt"
	"slices"

	"loopty/internal/check/testrun"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Green returns the checks that prove an implementation of the tests in the tree red.
//
// Tests that have changed since then go back to RED: they must fail on that tree's code, and the proofs are made
// with them. Whether the change is a fair one is for a reviewer to say.
func (s *Suite) Green(red string) []stage.Check {
	corrected := func(ctx context.Context, c stage.Change) (stage.Verdict, error) { return s.redAgain(ctx, c, red) }
	takenOut := func(ctx context.Context, c stage.Change) (stage.Verdict, error) { return s.takenOut(ctx, c, red) }

	return []stage.Check{
		{Name: "frozen", Silent: true, Judge: corrected},
		s.Passes(),
		s.Clean(),
		{Name: "taken-out", Judge: takenOut},
	}
}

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

// Passes runs the suite in the run's own checkout.
func (s *Suite) Passes() stage.Check {
	judge := func(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
		r, err := s.runIn(ctx, s.Repo.Root)
		return s.judgeRun(r, ""), err
	}
	return stage.Check{Name: "suite", Judge: judge}
}

// Clean runs the suite in a fresh clone.
func (s *Suite) Clean() stage.Check {
	judge := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		r, err := s.runClean(ctx, c.Tree)
		return s.judgeRun(r, " in a clean checkout, which has no ignored files"), err
	}
	return stage.Check{Name: "clean", Judge: judge}
}

func (s *Suite) judgeRun(r run, where string) stage.Verdict {
	fresh := testrun.Names(r.NewSince(s.before))

	switch {
	case r.trouble != "":
		return r.fail("%s %s%s", s.Command, r.trouble, where)
	case r.Passes():
		return pass("%s passed%s", s.Command, where)
	case s.passes(r):
		return pass("%s passed%s, apart from %s that failed before", s.Command, where, text.Count(len(r.Failures), "test"))
	case len(fresh) > 0:
		return r.fail("%s failed%s: %s", s.Command, where, text.List(fresh))
	}
	return r.fail("%s failed%s", s.Command, where)
}

// redAgain puts back the changes to RED's tests, unless the tests as they are now fail on RED's code.
func (s *Suite) redAgain(ctx context.Context, c stage.Change, red string) (stage.Verdict, error) {
	corrected, tests, err := s.withTestsOf(red, c.Tree)
	if err != nil || len(tests) == 0 {
		return pass(""), err
	}

	r, err := s.runClean(ctx, corrected)
	if err != nil {
		return stage.Verdict{}, err
	}
	proof := s.failsRightly(r)
	if proof.Result == stage.Pass {
		return proof, nil
	}

	v := r.fail("these were put back: %s. Changed tests must fail on the old code, but %s",
		text.List(tests), proof.Summary)
	v.Undo = tests
	v.UndoTo = red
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

// Dropped returns how many fewer tests run on a change than ran on the tree red.
func (s *Suite) Dropped(ctx context.Context, c stage.Change, red string) (int, error) {
	before, err := s.recall(ctx, red)
	if err != nil {
		return 0, err
	}
	after, err := s.recall(ctx, c.Tree)
	if err != nil {
		return 0, err
	}
	return max(before.ran()-after.ran(), 0), nil
}

// takenOut shows that the implementation is what makes the tests pass. It goes back to RED's stubs
// first, since without them the tests might fail merely for not compiling.
func (s *Suite) takenOut(ctx context.Context, c stage.Change, red string) (stage.Verdict, error) {
	red, _, err := s.withTestsOf(red, c.Tree)
	if err != nil {
		return stage.Verdict{}, err
	}
	without, err := s.runClean(ctx, red)
	if err != nil {
		return stage.Verdict{}, err
	}
	if v := s.failsRightly(without); v.Result != stage.Pass {
		return without.fail("with the implementation taken out, in a clean checkout: %s", v.Summary), nil
	}

	with, err := s.recall(ctx, c.Tree)
	if err != nil {
		return stage.Verdict{}, err
	}
	if v := sameTestsRan(without, with); v.Result != stage.Pass {
		return v, nil
	}
	return s.failsOnOriginal(ctx, c, red)
}

// sameTestsRan compares the runs without and with the implementation.
func sameTestsRan(without, with run) stage.Verdict {
	if without.Counted && with.ran() < without.ran() {
		return fail("%s ran at RED and only %d passed now: the rest were skipped or left out",
			text.Count(without.ran(), "test"), with.Passed)
	}

	// A test that failed before the run is no longer excused once it has passed.
	allRan := !slices.ContainsFunc(without.Failures, func(f testrun.Failure) bool { return f.Unloaded })
	if again := with.NewSince(without.Report); allRan && len(again) > 0 {
		return with.fail("these passed at RED and fail now: %s", text.List(testrun.Names(again)))
	}
	return pass("")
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

	r, err := s.recall(ctx, original)
	if err != nil {
		return stage.Verdict{}, err
	}
	if s.passes(r) {
		return r.fail("the new tests pass on the code as it was before RED"), nil
	}
	return pass("the new tests fail again without the implementation"), nil
}

func (s *Suite) overlay(tree, source string, paths []string, contents map[string]string) (string, error) {
	mixed, err := s.Repo.Overlay(s.Tools.Scratch("overlay.index"), tree, source, paths, contents)
	if err != nil {
		return "", fmt.Errorf("putting the tests beside the old code: %w", err)
	}
	return mixed, nil
}
