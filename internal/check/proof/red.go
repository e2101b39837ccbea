package proof

import (
	"context"
	"slices"

	"loopty/internal/check/testrun"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Red passes a change that adds tests which fail on an assertion. They must do so in a fresh clone,
// since GREEN is proved against this tree there.
//
// It also passes new tests of code that works already. That verdict is Done, since there is nothing left to build.
func (s *Suite) Red() stage.Check { return stage.Check{Name: "red", Judge: s.judgeRed} }

func (s *Suite) judgeRed(ctx context.Context, c stage.Change) (stage.Verdict, error) {
	tests, code, err := s.Changed(c.Base, c.Tree)
	if err != nil {
		return stage.Verdict{}, err
	}
	if len(tests) == 0 {
		return fail("no test was added or changed (--test-path names test files in unusual places)"), nil
	}

	r, err := s.runClean(ctx, c.Tree)
	if err != nil {
		return stage.Verdict{}, err
	}

	onlyTests := len(code) == 0 && !slices.ContainsFunc(tests, func(file string) bool { return s.hasNewCode(c, file) })
	if s.passes(r) && onlyTests && !s.Bug {
		return s.worksAlready(ctx, c, r)
	}
	return s.failsRightly(r), nil
}

// worksAlready judges new tests that pass on the code as it is.
func (s *Suite) worksAlready(ctx context.Context, c stage.Change, r run) (stage.Verdict, error) {
	before, err := s.recall(ctx, c.Base)
	if err != nil {
		return stage.Verdict{}, err
	}
	if r.Passed <= before.Passed {
		return r.fail("the tests pass without the implementation, and no more of them ran than before"), nil
	}

	v := pass("the code passes %s already", text.Count(r.Passed-before.Passed, "new test"))
	v.Done = true
	return v, nil
}

// Passed reports whether the suite has been seen to pass on a change, in a fresh clone.
func (s *Suite) Passed(c stage.Change) bool {
	r, known := s.latest[c.Tree]
	return known && s.passes(r)
}

// failsRightly judges a run of the new tests without their implementation.
func (s *Suite) failsRightly(r run) stage.Verdict {
	fresh := testrun.Report{Failures: r.NewSince(s.before)}
	failed := fresh.Of(testrun.Assertion)
	crashed := fresh.Of(testrun.Crash)
	broken := fresh.Of(testrun.Broken)
	if s.Bug {
		failed = append(failed, crashed...)
	}

	switch {
	case r.TimedOut:
		return r.fail("%s %s: a test of something that hangs must fail by a time limit of its own", s.Command, r.trouble)
	case r.trouble != "":
		return r.fail("%s %s", s.Command, r.trouble)
	case len(broken) > 0:
		const rule = "an import, compile or signature error is not a failed assertion"
		return r.fail("%s: %s: %s", rule, broken[0].Name, broken[0].Reason)
	case r.Passes():
		return r.fail("the tests pass without the implementation")
	case len(failed) == 0 && len(crashed) > 0:
		return r.fail("a crash is not a failed assertion: %s: %s", crashed[0].Name, crashed[0].Reason)
	case len(failed) == 0:
		return r.fail("the suite fails, but no new test fails on an assertion")
	}
	return pass("failing as it should: %s", text.List(testrun.Names(failed)))
}
