package proof

import (
	"context"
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
	return s.withoutOldBuild(func() (stage.Verdict, error) { return s.red(ctx, c) })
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
	if all.pass() && onlyTests && !s.Bug {
		return s.worksAlready(ctx, c, all.total())
	}
	return v, nil
}

// worksAlready judges new tests that pass on the code as it is.
func (s *Suite) worksAlready(ctx context.Context, c stage.Change, now testrun.Report) (stage.Verdict, error) {
	before, err := s.each(ctx, c.Base, recalled)
	if err != nil {
		return stage.Verdict{}, err
	}
	if now.Counted && now.Passed <= before.total().Passed {
		return fail("the tests pass without the implementation, and no more of them ran than before"), nil
	}

	v := pass("the code passes the new tests already")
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
