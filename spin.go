package main

import (
	"slices"
	"time"

	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const (
	stallWarning = 3
	// patience is how many unknown failures, or refusals by a hook, in a row end a run.
	patience  = 3
	hookCheck = "commit hook"
)

// A tally counts what one invocation has done, for the stop rules.
type tally struct {
	iterations, landed, rejected, spawns int
	// These count iterations in a row.
	unlanded, errors, refusals int
	spent                      float64
	// unpriced is set once an agent has finished without saying what it cost.
	unpriced bool
	// waited is the time spent on usage limits and outages, which counts toward no cap.
	waited time.Duration
}

// add counts a try.
func (t tally) add(e stage.Entry) tally {
	if e.Void {
		return t
	}
	t.iterations++
	t.unlanded = streak(t.unlanded, e.Outcome != stage.Kept)
	t.errors = streak(t.errors, e.Outcome == stage.Errored)
	t.refusals = streak(t.refusals, slices.ContainsFunc(e.Verdicts, func(v stage.Verdict) bool { return v.Check == hookCheck }))
	if e.Outcome == stage.Kept {
		t.landed++
	} else if e.Outcome != stage.Unchanged {
		t.rejected++
	}
	return t
}

func streak(n int, goesOn bool) int {
	if goesOn {
		return n + 1
	}
	return 0
}

// progressed reports whether a try left a tree that its goal has not had before.
func progressed(e stage.Entry, seen map[string]bool) bool {
	return e.Outcome != stage.Reverted && !seen[workOf(e)]
}

// workOf identifies the files that a try made.
func workOf(e stage.Entry) string {
	if e.Work != "" {
		return e.Work
	}
	return e.Tree
}

// budget is the time that the next worker gets.
func budget(t tally, s *config.Loop, elapsed time.Duration) time.Duration {
	if s.MaxTime == 0 {
		return s.Interval
	}
	return min(s.Interval, max(s.MaxTime-elapsed+t.waited, time.Second).Round(time.Second))
}

// capReached returns the cap that ends the invocation before another try, or nil.
func capReached(t tally, s *config.Loop, elapsed time.Duration) *stage.Stop {
	// An agent with only a moment left would be paid to leave things half done.
	if t.iterations > 0 {
		elapsed += min(s.Interval, s.MaxTime) / 10
	}
	switch {
	case s.MaxCost > 0 && t.unpriced:
		return stage.Stopf(stage.Usage, "the agent reports no cost, so --max-cost cannot be kept").Hintf("cap the run with -n or --max-time instead")
	case s.MaxCost > 0 && t.spent >= s.MaxCost:
		return stage.Stopf(stage.MaxCost, "spent %s, which reaches --max-cost", text.Dollars(t.spent))
	case s.MaxTime > 0 && elapsed-t.waited >= s.MaxTime:
		return stage.Stopf(stage.MaxTime, "used up --max-time (%s)", text.Duration(s.MaxTime))
	case s.MaxIters > 0 && t.iterations >= s.MaxIters:
		return stage.Stopf(stage.MaxIters, "ran %s, as asked", text.Count(t.iterations, "iteration"))
	}
	return nil
}

// stalled returns the stall that ends a run after a try, or nil.
func stalled(t tally, s *config.Loop, stalls int) *stage.Stop {
	const hint = `read the last journals, then sharpen the goal or give a nudge with loopty steer "..."`
	switch uncapped := s.MaxIters == 0 && s.MaxCost == 0 && s.MaxTime == 0; {
	case s.NoSpinCheck:
	case stalls >= s.StallLimit:
		return stage.Stopf(stage.Stalled, "stalled: no progress in %s", text.Count(stalls, "iteration")).Hintf(hint)
	case uncapped && t.unlanded >= 2*s.StallLimit:
		return stage.Stopf(stage.Stalled, "stalled: nothing landed in %s", text.Count(t.unlanded, "iteration")).Hintf(hint)
	}
	return nil
}

// shortfall says how a run that reached a cap fell short, or returns "".
func shortfall(t tally, failing, unmet bool) string {
	switch {
	case failing:
		return "the last work has not passed its checks"
	case unmet:
		return "the goal is not met"
	case t.iterations > 0 && t.rejected == t.iterations:
		return "no attempt was kept"
	}
	return ""
}
