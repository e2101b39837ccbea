package main

import (
	"strings"
	"testing"
	"time"

	"loopty/internal/config"
	"loopty/internal/stage"
)

func try(outcome stage.Outcome, tree string) stage.Entry {
	return stage.Entry{Goal: "goal", Stage: goalKey, Role: stage.Work, Outcome: outcome, Tree: tree}
}

func with(e stage.Entry, change func(*stage.Entry)) stage.Entry {
	change(&e)
	return e
}

func cutShort(e *stage.Entry)  { e.Uncounted = true }
func steered(e *stage.Entry)   { e.Steering = []string{"try this"} }
func reviewing(e *stage.Entry) { e.Role = stage.Review }
func otherGoal(e *stage.Entry) { e.Goal = "another" }
func refused(e *stage.Entry) {
	e.Verdicts = []stage.Verdict{{Check: stage.HookCheck, Result: stage.Fail}}
}

func TestCountingStalls(t *testing.T) {
	idle := try(stage.Unchanged, "start")
	a, b := try(stage.Kept, "a"), try(stage.Kept, "b")

	for _, c := range []struct {
		name    string
		entries []stage.Entry
		want    int
	}{
		{"new trees are progress", []stage.Entry{a, b}, 0},
		{"doing nothing is a stall", []stage.Entry{idle, idle}, 2},
		{"going back and forth is a stall", []stage.Entry{a, b, a, b}, 2},
		{"returning to the start is a stall", []stage.Entry{a, try(stage.Kept, "start")}, 1},
		{"a new tree ends the streak", []stage.Entry{idle, idle, a}, 0},
		{"new work that is carried is progress", []stage.Entry{idle, try(stage.Carried, "a")}, 0},
		{"new work that is reverted is not", []stage.Entry{try(stage.Reverted, "a"), try(stage.Reverted, "b")}, 2},
		{"a try that was cut short does not count", []stage.Entry{idle, with(idle, cutShort)}, 1},
		{"nor does its tree count as seen", []stage.Entry{idle, with(a, cutShort), a}, 0},
		{"a review does not count", []stage.Entry{idle, with(idle, reviewing)}, 1},
		{"a note starts the count again", []stage.Entry{idle, idle, with(idle, steered)}, 1},
		{"another goal ends the streak", []stage.Entry{idle, idle, with(idle, otherGoal), idle}, 1},
		{"another goal's trees are new", []stage.Entry{with(a, otherGoal), a}, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSpin("goal")
			s.see("start")
			for _, e := range c.entries {
				e.Stalls = s.stallsAfter(e)
				s.recall(e)
			}

			if s.stalls != c.want {
				t.Errorf("%d stalls, want %d", s.stalls, c.want)
			}
		})
	}
}

func tallyOf(entries ...stage.Entry) *tally {
	t := new(tally)
	for _, e := range entries {
		t.add(e)
	}
	return t
}

func reasonOf(stop *stage.Stop) stage.Reason {
	if stop == nil {
		return ""
	}
	return stop.Reason
}

func TestRunsThatAreBroken(t *testing.T) {
	failed, kept := try(stage.Errored, "a"), try(stage.Kept, "b")
	hooked := with(try(stage.Carried, "a"), refused)

	for name, c := range map[string]struct {
		tally *tally
		want  stage.Reason
	}{
		"two failures":            {tallyOf(failed, failed), ""},
		"three failures":          {tallyOf(failed, failed, failed), stage.AgentError},
		"three, but not in a row": {tallyOf(failed, failed, kept, failed), ""},
		"an outage among them":    {tallyOf(failed, failed, with(failed, cutShort)), ""},
		"three refusals":          {tallyOf(hooked, hooked, hooked), stage.Git},
		"a commit among them":     {tallyOf(hooked, kept, hooked, hooked), ""},
	} {
		if got := reasonOf(c.tally.broken(failed, "boom")); got != c.want {
			t.Errorf("%s: ended as %q, want %q", name, got, c.want)
		}
	}
}

func TestRunsThatHaveStalled(t *testing.T) {
	for name, c := range map[string]struct {
		stalls   int
		unlanded int
		change   func(*config.Loop)
		want     string
	}{
		"below the limit":           {4, 9, func(*config.Loop) {}, ""},
		"at the limit":              {5, 5, func(*config.Loop) {}, "no progress in 5"},
		"nothing lands, and no cap": {0, 10, func(*config.Loop) {}, "nothing landed in 10"},
		"nothing lands, under -n":   {0, 10, func(s *config.Loop) { s.MaxIters = 50 }, ""},
		"under --max-cost":          {0, 10, func(s *config.Loop) { s.MaxCost = 5 }, ""},
		"under --max-time":          {0, 10, func(s *config.Loop) { s.MaxTime = time.Hour }, ""},
		"under --no-spin-check":     {50, 50, func(s *config.Loop) { s.NoSpinCheck = true }, ""},
	} {
		s := new(config.Loop)
		s.StallLimit = 5
		c.change(s)

		stop := (&tally{unlanded: c.unlanded}).stalled(c.stalls, s)
		if stops := stop != nil; stops != (c.want != "") || (stops && !strings.Contains(stop.Message, c.want)) {
			t.Errorf("%s: ended with %v, want %q", name, stop, c.want)
		}
	}
}

func TestFallingShort(t *testing.T) {
	kept, reverted, idle := try(stage.Kept, "a"), try(stage.Reverted, "b"), try(stage.Unchanged, "a")

	for name, c := range map[string]struct {
		tally   *tally
		failing bool
		unmet   bool
		want    string
	}{
		"no try":           {tally: tallyOf()},
		"nothing to do":    {tally: tallyOf(idle)},
		"one was kept":     {tally: tallyOf(reverted, kept, reverted)},
		"none was kept":    {tally: tallyOf(reverted, reverted), want: "no attempt was kept"},
		"work still fails": {tally: tallyOf(kept), failing: true, want: "the last work has not passed its checks"},
		"--until fails":    {tally: tallyOf(kept), unmet: true, want: "the goal is not met"},
	} {
		if got := c.tally.shortfall(c.failing, c.unmet); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
