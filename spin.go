package main

import (
	"slices"

	"loopty/internal/config"
	"loopty/internal/journal"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// This file decides when a run is going nowhere. It reads no file and prints nothing.

const (
	// stallWarning is the number of stalls at which the user is warned.
	stallWarning = 3
	// patience is how many unknown failures, or refusals by a hook, in a row end a run.
	patience = 3
)

// A spin knows whether a goal is making progress. It spans all invocations, since the journal rebuilds it.
type spin struct {
	// goal is the hash of the goal. Another goal's trees and stalls do not count.
	goal string
	// seen holds the trees that the goal has had.
	seen map[string]bool
	// stalls counts the latest iterations in a row that made no progress.
	stalls int
}

func newSpin(goal string) *spin { return &spin{goal: goal, seen: map[string]bool{}} }

// recall takes in a journal entry. Entries come oldest first.
func (s *spin) recall(e stage.Entry) {
	if e.Goal != s.goal {
		s.stalls = 0
		return
	}

	s.stalls = e.Stalls
	s.seen[e.Start] = true
	if !e.Uncounted {
		s.seen[journal.WorkOf(e)] = true
	}
}

// see notes the tree that a try starts from, and reports whether it is new.
func (s *spin) see(tree string) (isNew bool) {
	isNew = !s.seen[tree]
	s.seen[tree] = true
	return isNew
}

// stallsAfter returns the number of stalls once an entry is counted. A note from the user is a fresh start.
func (s *spin) stallsAfter(e stage.Entry) int {
	if e.Role == stage.Review {
		return s.stalls
	}

	stalls := s.stalls
	if len(e.Steering) > 0 {
		stalls = 0
	}
	if e.Uncounted {
		return stalls
	}

	progressed := e.TicksStay() || (e.Outcome != stage.Reverted && !s.seen[journal.WorkOf(e)])
	return streak(stalls, !progressed)
}

// forgive is for a person's commit, which gives the next agent something new to work on.
func (s *spin) forgive() { s.stalls = 0 }

// worthTelling returns the number of stalls if the next agent should hear of them, and otherwise 0.
func (s *spin) worthTelling() int {
	if s.stalls < stallWarning-1 {
		return 0
	}
	return s.stalls
}

// nearsStall reports whether this entry is the one at which the user is warned.
func nearsStall(e stage.Entry, s *config.Loop) bool {
	isWatched := e.Stage == goalKey && e.Role != stage.Review && !e.Uncounted && !s.NoSpinCheck
	return isWatched && e.Stalls == stallWarning && e.Stalls < s.StallLimit
}

// A tally counts the tries of one invocation.
type tally struct {
	tries int
	kept  int
	// rejected counts the tries whose work did not land, and errored those in which the agent only failed.
	rejected int
	errored  int
	// timedOut counts the tries whose agent was stopped when its time ran out.
	timedOut int
	// switches counts the tries in which the agent went to another branch.
	switches int

	// These count the latest tries in a row.
	unlanded int
	errors   int
	refusals int
}

// add counts a try. One that was cut short counts toward no limit.
func (t *tally) add(e stage.Entry) {
	if e.Uncounted || e.Role == stage.Review {
		return
	}

	t.tries++
	wasKept := e.Outcome == stage.Kept || e.TicksStay()
	switch {
	case wasKept:
		t.kept++
	case e.Outcome == stage.Carried, e.Outcome == stage.Reverted:
		t.rejected++
	case e.Outcome == stage.Errored:
		t.errored++
	}

	if e.Exit != nil && *e.Exit == proc.ExitTimeout {
		t.timedOut++
	}
	if e.SwitchedTo != "" {
		t.switches++
	}

	refused := slices.ContainsFunc(e.Verdicts, func(v stage.Verdict) bool { return v.Check == stage.HookCheck })
	t.unlanded = streak(t.unlanded, !wasKept)
	t.errors = streak(t.errors, e.Outcome == stage.Errored)
	t.refusals = streak(t.refusals, refused)
}

func streak(length int, goesOn bool) int {
	if goesOn {
		return length + 1
	}
	return 0
}

// broken returns the ending of a run whose agent or commit hook keeps failing, or whose agent keeps losing its work
// on another branch. Otherwise it returns nil.
func (t *tally) broken(last stage.Entry, lastWords string) *stage.Stop {
	switch {
	case t.errors >= patience:
		return stage.Stopf(stage.AgentError, "the agent failed %d times in a row and changed nothing:\n%s",
			patience, text.Tail(journal.Quote(lastWords), 2000)).
			Hintf("see loopty logs %d, and try loopty doctor", last.Iteration)
	case t.refusals >= patience:
		return stage.Stopf(stage.Git, "a commit hook refused %d commits in a row:\n%s",
			patience, text.Tail(last.Failed().Output, 2000)).
			Hintf("fix what the hook asks for, or the hook; the work is pinned at %s", last.Ref)
	case t.switches >= 2 && last.SwitchedTo != "" && last.Outcome == stage.Reverted:
		return stage.Stopf(stage.Git, "the agent left for the branch %s again, where its work is not kept", last.SwitchedTo).
			Hintf("if the goal asks for that branch, run with --branch %s", text.Quote(last.SwitchedTo))
	}
	return nil
}

// stalled returns the ending of a run that makes no progress, or nil.
func (t *tally) stalled(stalls int, s *config.Loop) *stage.Stop {
	const hint = `read the last journals, then sharpen the goal or give a nudge with loopty steer "..."`

	// New trees that never land are no stall, but without a cap they would be paid for without end.
	uncapped := !s.Capped()
	switch {
	case s.NoSpinCheck:
		return nil
	case stalls >= s.StallLimit:
		return stage.Stopf(stage.Stalled, "stalled: no progress in %s", text.Count(stalls, "iteration")).Hintf(hint)
	case uncapped && t.unlanded >= 2*s.StallLimit:
		return stage.Stopf(stage.Stalled, "stalled: nothing landed in %s", text.Count(t.unlanded, "iteration")).Hintf(hint)
	}
	return nil
}

// shortfall says how a run that reached a cap fell short, or returns "".
func (t *tally) shortfall(failing, unmet bool) string {
	switch {
	case failing:
		return "the last work has not passed its checks"
	case unmet:
		return "the goal is not met"
	case t.keptNothing():
		return "no attempt was kept"
	}
	return ""
}

// keptNothing reports whether attempts were rejected and none was kept, or the agent failed every time.
func (t *tally) keptNothing() bool {
	alwaysFailed := t.tries > 0 && t.errored == t.tries
	return alwaysFailed || (t.rejected > 0 && t.kept == 0)
}
