package proof

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"loopty/internal/check/testrun"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// changed lists the paths that differ between two trees: those whose tests differ, and the rest.
func (s *Suite) changed(from, to string) (tests, code []string, err error) {
	change, err := s.Repo.Change(from, to)
	for _, file := range git.Paths(change.Files) {
		_, before := s.rust(from, file)
		if _, after := s.rust(to, file); s.IsTest(file) || before != after {
			tests = append(tests, file)
		} else {
			code = append(code, file)
		}
	}
	return tests, code, err
}

// Red passes a change that adds tests which fail on an assertion. They must do so in a fresh clone,
// since GREEN is proved against this tree there, and by then it is too late to mend.
func (s *Suite) Red() stage.Check {
	return stage.Check{Name: "red", Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		if tests, _, err := s.changed(c.Base, c.Tree); err != nil || len(tests) == 0 {
			return run{}.fail("no test was added or changed (--test-path names test files in unusual places)"), err
		}
		r, err := s.runClean(ctx, c.Tree)
		return s.red(r), err
	}}
}

func (s *Suite) red(r run) stage.Verdict {
	fresh := func(kind testrun.Kind) []testrun.Failure {
		return slices.DeleteFunc(r.Of(kind), func(f testrun.Failure) bool { return s.failedBefore[f.Name] })
	}
	failed, crashed, broken := fresh(testrun.Assertion), fresh(testrun.Crash), r.Of(testrun.Broken)
	if s.Crashes {
		failed = append(failed, crashed...)
	}
	switch {
	case r.trouble != "":
		return r.fail("%s %s", s.Command, r.trouble)
	case len(broken) > 0:
		return r.fail("an import, compile or signature error is not a failed assertion: %s: %s", broken[0].Name, broken[0].Reason)
	case r.passed():
		return r.fail("the tests pass without the implementation")
	case len(failed) == 0 && len(crashed) > 0:
		return r.fail("a crash is not a failed assertion: %s: %s", crashed[0].Name, crashed[0].Reason)
	case len(failed) == 0:
		return r.fail("the suite fails, but no new test fails on an assertion")
	}
	var names []string
	for _, f := range failed {
		names = append(names, f.Name)
	}
	return stage.Verdict{Result: stage.Pass, Summary: text.Line("failing as it should: "+text.List(names), 300)}
}

// Frozen rejects any change to the tests since a tree, and has the loop put them back.
// The empty tree name stands for the change's own base.
func (s *Suite) Frozen(since string) stage.Check {
	return stage.Check{Name: "frozen", Silent: true, Judge: func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		tests, _, err := s.changed(cmp.Or(since, c.Base), c.Tree)
		if len(tests) == 0 {
			return stage.Verdict{Result: stage.Pass}, err
		}
		v := run{}.fail("the tests are frozen, so these were put back: %s", text.List(tests))
		v.Undo, v.UndoTo = tests, since
		return v, err
	}}
}

// Passes runs the suite in the run's own checkout.
func (s *Suite) Passes() stage.Check {
	return stage.Check{Name: "suite", Judge: func(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
		r, err := s.runIn(ctx, s.Repo.Root)
		return s.green(r, ""), err
	}}
}

func (s *Suite) green(r run, where string) stage.Verdict {
	switch {
	case r.passed():
		return stage.Verdict{Result: stage.Pass, Summary: s.Command + " passed" + where}
	case r.trouble != "":
		return r.fail("%s %s%s", s.Command, r.trouble, where)
	}
	return r.fail("%s failed%s", s.Command, where)
}

const inClean = " in a clean checkout, which has no ignored files"

// Clean runs the suite in a fresh clone.
func (s *Suite) Clean() stage.Check {
	return stage.Check{Name: "clean", Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		r, err := s.runClean(ctx, c.Tree)
		return s.green(r, inClean), err
	}}
}

// Lost returns how many fewer tests pass after a change than before it.
func (s *Suite) Lost(ctx context.Context, c stage.Change) (int, error) {
	before, err := s.passing(ctx, c.Base)
	if err != nil {
		return 0, err
	}
	after, err := s.passing(ctx, c.Tree)
	return max(before-after, 0), err
}

// Green returns the checks that prove an implementation of the tests in the tree red.
func (s *Suite) Green(red string) []stage.Check {
	return []stage.Check{s.Frozen(red), s.Passes(), s.Clean(), {Name: "taken-out",
		Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
			return s.takenOut(ctx, c, red)
		}}}
}

// takenOut shows that the implementation is what makes the tests pass. It goes back to RED's stubs
// first, since without them the tests might fail merely for not compiling.
func (s *Suite) takenOut(ctx context.Context, c stage.Change, red string) (stage.Verdict, error) {
	r, err := s.runClean(ctx, red)
	if v := s.red(r); err != nil || v.Result != stage.Pass {
		return r.fail("with the implementation taken out, in a clean checkout: %s", v.Summary), err
	}
	passing, err := s.passing(ctx, c.Tree)
	if ran := r.Passed + r.Failed; err != nil || r.Counted && passing < ran {
		return run{}.fail("%s ran at RED and only %d passed now: the rest were skipped or left out", text.Count(ran, "test"), passing), err
	}
	// The "stubs" may have broken code that worked, for GREEN to mend. Then the original code passes too.
	original, err := s.original(c, red)
	if err == nil && original != red {
		r, err = s.runClean(ctx, original)
	}
	if r.passed() {
		return r.fail("the new tests pass on the code as it was before RED"), err
	}
	return stage.Verdict{Result: stage.Pass, Summary: "the new tests fail again without the implementation"}, err
}

// original returns the tree red, with each file that GREEN changed as it was before RED. Files that
// only RED changed stay, since they may be what makes the new tests run.
func (s *Suite) original(c stage.Change, red string) (string, error) {
	_, code, err := s.changed(red, c.Tree)
	if err != nil {
		return "", err
	}
	spliced := map[string]string{}
	for _, file := range code {
		if _, tests := s.rust(red, file); tests != "" {
			before, _ := s.rust(c.Base, file)
			spliced[file] = fmt.Sprintf("%s\n%s", before, tests)
		}
	}
	return s.Repo.Overlay(s.Tools.Scratch("overlay.index"), red, c.Base, code, spliced)
}
