package spec

import (
	"math"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/stage"
	"loopty/internal/text"
)

func isActor(e stage.Entry) bool { return strings.HasPrefix(e.Stage, "build/") && e.Role == stage.Work }

func cutShort(e stage.Entry) bool { return e.Uncounted || e.Question != "" }

// isRound leaves out the tries that a signal, a failing agent or a question cut short.
func isRound(e stage.Entry) bool { return isActor(e) && !cutShort(e) && e.Outcome != stage.Errored }

// concluded reports whether an entry leaves no review or answer to wait for.
func concluded(e stage.Entry) bool {
	failed := e.Failed().Result == stage.Fail
	changedNothing := isRound(e) && e.Outcome == stage.Unchanged
	return !cutShort(e) && (failed || changedNothing)
}

// A tally counts the rounds of building.
type tally struct {
	// total counts all of the run's rounds.
	total int
	// stalled says, of each round since a limit or an acceptance last ended the run, whether it made no headway.
	stalled []bool
}

func (t tally) rounds() int { return len(t.stalled) }

// stalls counts the latest rounds in a row that stalled.
func (t tally) stalls() int {
	n := 0
	for n < len(t.stalled) && t.stalled[len(t.stalled)-1-n] {
		n++
	}
	return n
}

// limitReached returns the ending that the counts call for, or nil.
func (t tally) limitReached(limits Settings, whereToLook string) *stage.Stop {
	switch {
	case t.stalls() >= limits.StallLimit:
		rounds := text.Count(t.stalls(), "round")
		return stage.Stopf(stage.Stalled, "stalled: the failing criteria did not get fewer in %s in a row", rounds).
			Hintf("see %s; fix and commit the spec or the code", whereToLook).Again()
	case t.rounds() >= limits.Max:
		return stage.Stopf(stage.MaxIters, "not accepted after %s", text.Count(t.rounds(), "round")).
			Hintf("see %s; the same command goes on for up to %d more", whereToLook, limits.Max).
			FellShort("")
	}
	return nil
}

// restartAt starts the counts afresh if they have reached a limit.
func (t *tally) restartAt(limits Settings) {
	if t.rounds() >= limits.Max || t.stalls() >= limits.StallLimit {
		t.stalled = nil
	}
}

// count replays the journal, of which earlier invocations wrote the first so many entries. A run
// that was interrupted goes on counting; one that a limit ended starts afresh.
func count(entries []stage.Entry, earlier int, limits Settings) tally {
	var t tally
	const unknown = math.MaxInt
	// These count the criteria that fail now, and that failed before the latest round.
	failing, before := unknown, unknown

	for i, e := range entries {
		if isRound(e) {
			t.restartAt(limits)
			// Any round but the first has stalled, until a review shows otherwise.
			t.stalled = append(t.stalled, t.total > 0)
			t.total++
			before = failing
		}

		v := critic.VerdictIn(e)
		switch v.Result {
		case stage.Pass:
			t.stalled = nil
			failing = unknown
		case stage.Fail:
			failing = critic.Failing(v)
			if t.rounds() > 0 {
				t.stalled[t.rounds()-1] = failing >= before
			}
		}

		if i == earlier-1 && concluded(e) {
			t.restartAt(limits)
		}
	}
	return t
}
