package ship

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"loopty/internal/flow/ship/forge"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// quickTries is how often a forge is asked again at once, before it counts as slow or as meaning its refusal.
const quickTries = 5

// A waiter decides how a landing waits: by polling, or by leaving the item for a later worker.
type waiter struct {
	settings Settings
	// queued says that other items want this worker's place.
	queued bool
	// pace is the time between polls while a person is awaited.
	pace  time.Duration
	claim *claim
	pull  *pullRequest
	// tries counts the quick tries spent on each thing.
	tries map[string]int
	// left is set once the run has been ended during a wait.
	left *departure
}

// again polls once more within d, with no word to anyone.
func (w *waiter) again(d time.Duration) stage.Verdict {
	return stage.Verdict{Result: stage.Wait, Retry: min(d, w.settings.Poll)}
}

// forMachine waits for CI or the forge.
func (w *waiter) forMachine(what string) (stage.Verdict, error) {
	if !w.settings.NoWatch {
		return stage.Verdict{Result: stage.Wait, Summary: what, Retry: w.settings.Poll}, nil
	}

	stop := stage.Stopf(stage.Unavailable, "%s: %s", w.claim.id, what).Hintf("run the same command later")
	return passed, w.depart(stop, what, "")
}

// hasQuickTry spends one of the quick tries that each matter gets, and reports false once they are used up.
func (w *waiter) hasQuickTry(matter string) bool {
	w.tries[matter]++
	return w.tries[matter] <= quickTries
}

// briefly waits for what takes a forge a moment, even under --no-watch, and after that as for any machine.
func (w *waiter) briefly(what, head string) (stage.Verdict, error) {
	if w.hasQuickTry(what + head) {
		return w.again(time.Second), nil
	}
	return w.forMachine(what)
}

// forPerson waits for one. ticket has the comments of a ticket on which the answer may come.
func (w *waiter) forPerson(what, hint string, ticket []forge.Comment) (stage.Verdict, error) {
	if !w.settings.NoWatch && !w.queued {
		return stage.Verdict{Result: stage.Wait, Summary: what + "; " + hint, Retry: w.pace}, nil
	}

	stop := stage.Stopf(stage.Blocked, "%s: %s", w.claim.id, what).Hintf("%s", hint)
	return passed, w.depart(stop, what, w.fingerprint(ticket))
}

func (w *waiter) depart(stop *stage.Stop, waiting, seen string) error {
	w.left = &departure{stop: stop, waiting: waiting, seen: seen}
	return w.left
}

func (w *waiter) fingerprint(ticket []forge.Comment) string {
	return fingerprint(w.settings, w.claim.get(), w.pull.state, ticket)
}

// A departure ends the run during a wait. It neither parks the item nor is an outage, whatever its exit code.
type departure struct {
	stop *stage.Stop
	// waiting and seen go into the claim.
	waiting string
	seen    string
}

func (d *departure) Error() string { return d.stop.Message }

func (d *departure) Unwrap() error { return d.stop }

// fingerprint changes when something has happened that a waiting run would act on.
func fingerprint(s Settings, r record, pull forge.Pull, ticket []forge.Comment) string {
	ignored := func(c forge.Comment) bool { return !c.Trusted || markerOf(c) != "" }
	pull.Comments = slices.DeleteFunc(slices.Concat(pull.Comments, ticket), ignored)

	return text.Hash(fmt.Sprint(s.Merge, r.gatesWith(s), s.NoCI, s.IgnoreChecks, r.Approved, pull))
}

// isOutage reports whether err is that of a service which may answer later.
func isOutage(err error) bool {
	_, leaving := errors.AsType[*departure](err)
	return !leaving && isReason(err, stage.Unavailable)
}

// persist repeats f through an outage, so f must look before it acts.
func persist(ctx context.Context, login forge.Login, f func() error) error {
	var outage rest.Outage
	for {
		failure := f()
		pause, again := outage.Pause(login.MaxWait)
		if !isOutage(failure) || !again {
			return failure
		}

		if err := login.Pause(ctx, pause, failure.Error()); err != nil {
			return err
		}
	}
}

func isReason(err error, reasons ...stage.Reason) bool {
	stop, ok := errors.AsType[*stage.Stop](err)
	return ok && slices.Contains(reasons, stop.Reason)
}
