package panel

// This file finds out what the verify commands say before any agent has worked, so that no agent is blamed for an old
// failure.
//
// A command that the user gave must pass, since making it pass may be the goal. One that loopty inferred must never
// block honest work: its old failures may go on failing, and if loopty cannot tell them from new ones, it is dropped.
// --known-failures asks for the first half of that for the user's own commands.

import (
	"context"
	"slices"

	"loopty/internal/check"
	"loopty/internal/check/results"
	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const baselineName = "baseline"

// A Suite is a run's verify commands.
type Suite struct {
	// Results runs every command on a tree, and owns the run's clean checkout.
	Results *results.Store

	trees    check.Trees
	progress check.Progress
	// settings holds the commands. measureStart takes the dropped ones out of them.
	settings *config.Checks
	// knownFailures lets work pass when only tests fail that failed at the start.
	knownFailures bool
	// sharesBranch is set where a person may commit to the branch during the run.
	sharesBranch bool

	// startTree is the tree from before the first agent, and start has each command's result on it.
	startTree string
	start     map[string]results.Result
	// known has each command's failures that are still on the branch. A test that was fixed may not fail again.
	known map[string]results.Result
	// dropped says of each inferred command that is left out why it is.
	dropped []string
	// red lists those of them that ran to their end and failed, which the work may yet turn green.
	red []string
	// ranAtStart is set if no command's result was on record, so that whatever they build is of the branch.
	ranAtStart bool
}

// measureStart runs each command on the tree that the work starts from, unless its result there is on record.
func (s *Suite) measureStart(ctx context.Context, tree string) error {
	s.startTree = tree
	s.start = map[string]results.Result{}
	s.known = map[string]results.Result{}
	if len(s.settings.Verify) == 0 {
		return nil
	}

	s.Results.Load()
	missing := slices.DeleteFunc(slices.Clone(s.settings.Verify), func(line string) bool {
		// A record that would drop a command is never trusted, since the user may have installed what it lacked.
		r, found := s.Results.Recorded(results.Query{Tree: tree, Line: line, ReadTests: s.excuses(line)})
		return found && (!s.isInferred(line) || cannotJudge(r) == "")
	})
	s.ranAtStart = len(missing) == len(s.settings.Verify)
	if err := s.measure(ctx, tree, missing); err != nil {
		return err
	}

	var usable []string
	for _, line := range s.settings.Verify {
		r, _ := s.Results.Recorded(results.Query{Tree: tree, Line: line})
		if why := cannotJudge(r); why != "" && s.isInferred(line) {
			note := text.Line(line, 100) + " " + why
			s.dropped = append(s.dropped, note)
			s.progress.Log(baselineName, note+", so it is left out")
			if r.NotStarted == nil && !r.Watches && !r.TimedOut {
				s.red = append(s.red, line)
			}
			continue
		}
		if r.TimedOut {
			return stage.Stopf(stage.Usage, "before any agent started, %s, so no work could pass", r.Summary).
				Hintf("raise --check-timeout, or give a command that runs the tests once and does not watch them")
		}

		usable = append(usable, line)
		s.start[line] = r
		s.known[line] = r
		s.announce(r, slices.Contains(missing, line))
	}

	s.settings.Verify = usable
	return s.Results.Save(tree)
}

func (s *Suite) isInferred(line string) bool { return slices.Contains(s.settings.Inferred, line) }

// excuses reports whether a command's old failures may go on failing.
func (s *Suite) excuses(line string) bool { return s.knownFailures || s.isInferred(line) }

// measure runs commands on a tree in the run's own folder, whatever files are there now.
func (s *Suite) measure(ctx context.Context, tree string, lines []string) error {
	if len(lines) == 0 {
		return nil
	}

	return s.trees.Visit(baselineName, func(show func(string) error) error {
		if err := show(tree); err != nil {
			return err
		}

		for _, line := range lines {
			q := results.Query{Tree: tree, Line: line, Again: true, Baseline: tree == s.startTree}
			q.ReadTests = s.excuses(line)
			q.EndWatching = s.isInferred(line)

			verdict, _, err := s.retry(ctx, q, results.Result{})
			if err != nil {
				return err
			}
			for _, flake := range verdict.Findings {
				s.progress.Warn("%s: %s", baselineName, flake.Evidence)
			}
		}
		return nil
	})
}

// NoWorseThan returns the inferred commands as checks that pass if they fare no worse than on one of some commits.
// It is for a change that no run's baseline covers.
func (s *Suite) NoWorseThan(ctx context.Context, commits ...string) ([]stage.Check, error) {
	s.Results.Load()

	var checks []stage.Check
	for _, line := range s.settings.Inferred {
		before, err := s.resultsOn(ctx, commits, line)
		if err != nil {
			return nil, err
		}
		if len(before) == 0 {
			continue
		}

		judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
			now, err := s.Results.Result(ctx, results.Query{Tree: change.Tree, Line: line, Again: true, ReadTests: true})
			isNoWorse := func(r results.Result) bool { return !isWorse(r, now) }
			return excuse(before[max(slices.IndexFunc(before, isNoWorse), 0)], now), err
		}
		checks = append(checks, stage.Check{Name: check.VerifyName, Command: line, Judge: judge})
	}
	return checks, nil
}

// resultsOn returns a command's result on each commit, or none if it cannot judge one of them.
func (s *Suite) resultsOn(ctx context.Context, commits []string, line string) ([]results.Result, error) {
	var found []results.Result
	for _, commit := range commits {
		q := results.Query{Tree: commit, Line: line, ReadTests: true}
		if _, isKnown := s.Results.Recorded(q); !isKnown {
			if err := s.measure(ctx, commit, []string{line}); err != nil {
				return nil, err
			}
		}

		r, _ := s.Results.Recorded(q)
		if cannotJudge(r) != "" {
			return nil, nil
		}
		found = append(found, r)
	}
	return found, nil
}

// follow is told of work that has reached the branch: the tree that was judged, and the tree of its commit.
func (s *Suite) follow(judged, branch string) error {
	if len(s.settings.Verify) == 0 {
		return nil
	}

	// Work may land failing under --on-fail commit, and what it breaks is no old failure.
	for line, known := range s.known {
		now, found := s.Results.Recorded(results.Query{Tree: judged, Line: line})
		if found && !isWorse(known, now) {
			s.known[line] = now
		}
	}
	return s.Results.Save(s.startTree, branch)
}

// verifyChecks returns the commands as checks of the files in the run's own folder.
func (s *Suite) verifyChecks() []stage.Check {
	var checks []stage.Check
	for _, line := range s.settings.Verify {
		judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
			return s.judgeHere(ctx, line, change)
		}
		checks = append(checks, stage.Check{Name: check.VerifyName, Command: line, Judge: judge})
	}
	return checks
}

func (s *Suite) judgeHere(ctx context.Context, line string, change stage.Change) (stage.Verdict, error) {
	known := s.excused(line)
	isSecondRun := change.Excused != ""
	if isSecondRun && known.Failed() {
		known, _ = s.Results.Recorded(results.Query{Tree: change.Excused, Line: line})
	}

	q := results.Query{Tree: change.Tree, Line: line, Again: true, ReadTests: known.Failed()}
	verdict, r, err := s.retry(ctx, q, known)
	switch {
	case err != nil || verdict.Result == stage.Pass || isSecondRun:
		return verdict, err
	case !s.isInferred(line):
		return verdict, r.NotStarted // No agent can install the user's program, so that ends the run.
	case !s.sharesBranch || change.Base == "":
		return verdict, nil
	}

	// A person may have committed or pulled a failure since the baseline, which is no more the agent's than the rest.
	if _, isMeasured := s.Results.Recorded(results.Query{Tree: change.Base, Line: line}); isMeasured {
		return verdict, nil
	}
	if err := s.measure(ctx, change.Base, []string{line}); err != nil {
		return verdict, err
	}

	base, _ := s.Results.Recorded(results.Query{Tree: change.Base, Line: line})
	if !isWorse(known, base) || cannotJudge(base) != "" {
		return verdict, nil
	}
	s.known[line] = base
	q.ReadTests = true
	q.Again = false
	verdict, _, err = s.retry(ctx, q, base)
	return verdict, err
}

// judgeClean returns a command's verdict in a clean checkout, excusing the same failures as in the run's folder.
func (s *Suite) judgeClean(ctx context.Context, q results.Query) (stage.Verdict, error) {
	known := s.excused(q.Line)
	q.ReadTests = known.Failed()
	verdict, _, err := s.retry(ctx, q, known)
	return verdict, err
}

// excused returns the result whose failures a command may repeat. It is a pass if there are none.
func (s *Suite) excused(line string) results.Result {
	known := s.known[line]
	if !s.excuses(line) || (!s.isInferred(line) && hidesTests(known) != "") {
		return results.Result{}
	}
	return known
}

// retry answers a query, and runs a command that fails again as often as --retries allows.
func (s *Suite) retry(
	ctx context.Context, q results.Query, known results.Result,
) (verdict stage.Verdict, last results.Result, err error) {
	verdict, err = check.Retry(q.Line, s.settings.Retries, func() (stage.Verdict, error) {
		last, err = s.Results.Result(ctx, q)
		q.Again = true
		return excuse(known, last), err
	})
	return verdict, last, err
}
