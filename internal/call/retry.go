package call

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"loopty/internal/agent"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Call runs the agent for as long as is allowed, waiting out usage limits and outages.
// A failure of no known kind is left in the reply. An error ends the run.
func (a *Agent) Call(ctx context.Context, c stage.Call, allowed time.Duration) (agent.Reply, error) {
	left := allowed
	var waited time.Duration

	for failures := 0; ; failures++ {
		began := time.Now()
		reply, err := a.once(ctx, c, left)
		failure := reply.Failure
		switch {
		case ctx.Err() != nil:
			return reply, context.Cause(ctx)
		case err != nil || failure == nil || failure.Kind == agent.Unknown:
			return reply, err
		case failure.Kind == agent.Fatal:
			return reply, stage.Stopf(stage.AgentError, "the agent cannot run: %s", failure.Message).
				Hintf("%s", a.CLI.Cure(*failure))
		}

		if c.Role.Writes() {
			left = a.timeLeft(reply, left, time.Since(began), allowed)
			if reply.Tokens > 0 {
				c.Resume = reply.Session
			}
		}

		pause := backoff(*failure, failures, time.Now())
		waited += pause
		if err := a.waitOut(ctx, c.Role, *failure, pause, waited); err != nil {
			return reply, err
		}
	}
}

// timeLeft lets a worker that had begun go on with the rest of its time, or with enough to tidy up.
func (a *Agent) timeLeft(reply agent.Reply, had, used, allowed time.Duration) time.Duration {
	if hadBegun := reply.Tokens > 0 || reply.Transcript != ""; hadBegun {
		had = max(had-used, allowed/4)
	}
	return min(had, a.Meter.Budget())
}

// waitOut pauses after a temporary failure, unless a cap forbids another call. Total includes this pause.
func (a *Agent) waitOut(ctx context.Context, role stage.Role, f agent.Failure, pause, total time.Duration) error {
	words := text.Line(f.Message, 300)
	if total > a.Settings.MaxWait {
		reason := stage.Unavailable
		if f.Kind == agent.Limit {
			reason = stage.UsageLimit
		}
		return stage.Stopf(reason, "%s; waiting %s more would pass --max-wait", words, text.Duration(pause)).
			Hintf("run the same command again later")
	}

	if a.Meter.OutOfMoney() {
		return a.Meter.costStop()
	}
	if stop := a.Meter.TimeCap(0); stop != nil && role.Writes() {
		return stop
	}

	a.Progress.AnnounceWait(fmt.Sprintf("%s; trying again in %s", words, text.Duration(pause)), time.Now().Add(pause))
	return a.Meter.wait(func() error { return a.Inbox.Pause(ctx, pause) })
}

// backoff returns how long to wait after a temporary failure.
func backoff(f agent.Failure, failures int, now time.Time) time.Duration {
	if f.ResetAt.After(now) {
		return f.ResetAt.Sub(now) + time.Second
	}

	first, longest := 2*time.Second, 5*time.Minute
	if f.Kind == agent.Limit && f.ResetAt.IsZero() {
		first, longest = time.Minute, 30*time.Minute
	}

	// The random part keeps many loops from coming back at once.
	pause := min(first<<min(failures, 10), longest)
	return pause + rand.N(pause/4)
}
