package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"loopty/internal/agent"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const (
	deniedWarning = "tool calls were denied: "
	// agentCommitter is the name on an agent's own commits and branches, which tells them from the user's.
	agentCommitter = "loopty agent"
)

// call runs an agent for the pending entry, waiting out usage limits and outages.
// A failure of no known kind is left in the reply; an error ends the run.
func (l *loop) call(ctx context.Context, c stage.Call, allowed time.Duration) (agent.Reply, error) {
	var waited time.Duration
	for failures, left := 0, allowed; ; failures++ {
		began := time.Now()
		reply, err := l.callOnce(ctx, c, left)
		f := reply.Failure
		switch {
		case ctx.Err() != nil:
			return reply, context.Cause(ctx)
		case err != nil || f == nil || f.Kind == agent.Unknown:
			return reply, err
		case f.Kind == agent.Fatal:
			return reply, stage.Stopf(stage.AgentError, "the agent cannot run: %s", f.Message).Hintf("%s", l.agent.Cure(*f))
		}
		elapsed := time.Duration(0)
		if c.Role.Writes() {
			// A worker that had begun goes on with what was left of its time, or with enough to tidy up.
			if elapsed = time.Since(l.began); reply.Tokens > 0 || reply.Transcript != "" {
				left = max(left-time.Since(began), allowed/4)
			}
			left = min(left, budget(l.tally, l.settings, elapsed))
		}
		pause, reason := backoff(*f, failures, time.Now()), stage.Unavailable
		if f.Kind == agent.Limit {
			reason = stage.UsageLimit
		}
		words := text.Line(f.Message, 300)
		if waited += pause; waited > l.settings.MaxWait {
			return reply, stage.Stopf(reason, "%s; waiting %s more would pass --max-wait", words, text.Duration(pause)).Hintf("run the same command again later")
		}
		if stop := capReached(tally{spent: l.tally.spent, waited: l.tally.waited}, l.settings, elapsed); stop != nil {
			return reply, stop
		}
		l.announceWait(fmt.Sprintf("%s; trying again in %s", words, text.Duration(pause)), time.Now().Add(pause))
		began = time.Now()
		err = l.pause(ctx, pause)
		if l.tally.waited += time.Since(began); err != nil {
			return reply, err
		}
		if c.Role.Writes() && reply.Tokens > 0 {
			c.Resume = reply.Session
		}
	}
}

// backoff returns how long to wait after a failure that will pass.
func backoff(f agent.Failure, failures int, now time.Time) time.Duration {
	first, longest := 2*time.Second, 5*time.Minute
	if f.ResetAt.After(now) {
		return f.ResetAt.Sub(now) + time.Second
	}
	if f.Kind == agent.Limit && f.ResetAt.IsZero() {
		first, longest = time.Minute, 30*time.Minute
	}
	pause := min(first<<min(failures, 10), longest)
	return pause + rand.N(pause/4) // So that many loops do not come back at once.
}

func (l *loop) callOnce(ctx context.Context, c stage.Call, budget time.Duration) (agent.Reply, error) {
	s, p := l.settings, l.state.Pending
	e, deadline := &p.Entry, time.Now().Add(budget)
	call := agent.Call{Role: c.Role, Prompt: c.Prompt, Dir: cmp.Or(c.Dir, l.dir), Model: l.modelFor(c), Resume: c.Resume, MayRun: c.Dir != "",
		MaxTurns: s.WorkTurns, Budget: budget, Idle: s.IdleTimeout, Env: append(l.environment(deadline), "LOOPTY_ROLE="+string(c.Role), "GIT_COMMITTER_NAME="+agentCommitter)}
	if s.MaxCost > 0 {
		call.MaxCost = s.MaxCost - l.tally.spent
	}
	if c.Role == stage.Wrapup {
		call.MaxTurns = s.MaxTurns
	} else if c.Resume == "" && l.maxSpawns > 0 && l.tally.spawns >= l.maxSpawns {
		return agent.Reply{}, stage.Stopf(stage.Partial, "started %s, which reaches --max-spawns", text.Count(l.tally.spawns, "agent")).Hintf("run the same command again to go on")
	}
	log, err := l.logs.open(p.File, c.Role, c.Prompt)
	if err != nil {
		return agent.Reply{}, err
	}
	defer log.close()
	if err := l.enter(string(c.Role), deadline); err != nil {
		return agent.Reply{}, err
	}
	l.step(string(c.Role), text.Duration(budget)+" budget")
	if c.Role.Writes() {
		notes, hangUp := l.control.listen(budget)
		defer hangUp()
		call.Notes = notes
	}

	// The cost is saved as soon as it is known, so that a kill does not lose it.
	var billing sync.Mutex
	earlier, spent := e.Cost, l.tally.spent
	call.OnState = func(session string, cost *float64) {
		billing.Lock()
		defer billing.Unlock()
		if p.Unbilled = session; c.Role == e.Role {
			e.Session = session
		}
		if cost != nil {
			e.Cost, l.tally.spent, p.Unbilled = addCost(earlier, cost), spent+*cost, ""
			l.ui.Spend(l.tally.spent)
		}
		_ = l.saveLive()
	}
	call.Log, call.OnTool = log, func(line string) {
		l.ui.Activity(line)
		l.step("", text.Line(l.safe(line), 160))
	}
	reply, err := l.agent.Run(ctx, call)
	if reply.Cost != nil {
		call.OnState(reply.Session, reply.Cost)
	}
	p.Unbilled = ""
	l.account(e, call, reply)
	return reply, err
}

func (l *loop) account(e *stage.Entry, call agent.Call, reply agent.Reply) {
	e.Tokens += reply.Tokens
	ran := reply.Failure == nil || reply.Failure.Kind == agent.Unknown
	l.tally.unpriced = l.tally.unpriced || (reply.Cost == nil && ran && call.Role != stage.Wrapup)
	if !reply.Resumed && call.Role != stage.Wrapup && (ran || reply.Tokens > 0) {
		l.tally.spawns++
		e.Spawns = append(e.Spawns, cmp.Or(call.Model, "default"))
	}
	if len(reply.Denied) > 0 {
		l.Warn(deniedWarning+"%s", text.List(slices.Compact(slices.Sorted(slices.Values(reply.Denied)))))
	}
	if reply.Cost == nil && l.agent.Name() == "claude" && (reply.TimedOut || reply.Idle) {
		l.Warn("the %s agent was ended before it said what it cost, so the spend shown is too low", call.Role)
	}
	if reply.Idle {
		l.Warn("the agent printed nothing for %s, and was ended", text.Duration(call.Idle))
	} else if reply.TimedOut {
		l.step(string(call.Role), "time is up")
	}
}

// addCost adds two costs, of which either may be unknown, to the billionth of a dollar.
func addCost(a, b *float64) *float64 {
	if a == nil && b == nil {
		return nil
	}
	sum := *cmp.Or(a, new(0.0)) + *cmp.Or(b, new(0.0))
	return new(float64(int64(sum*1e9+0.5)) / 1e9)
}

// modelFor prefers the user's choice to the flow's, which names one of Claude's models.
func (l *loop) modelFor(c stage.Call) string {
	if model := l.settings.ModelFor(c.Role); model != "" {
		return model
	}
	if l.agent.Name() == "claude" && c.Model != "" {
		return c.Model
	}
	if c.Role == stage.Wrapup {
		return l.settings.ModelFor(stage.Work)
	}
	return ""
}

// environment is what every agent and check gets, and what is kept from them.
func (l *loop) environment(deadline time.Time) []string {
	return slices.Concat(git.Unset, l.hide, l.ownVariables(), []string{l.lock.mark(),
		fmt.Sprint("LOOPTY_ITERATION=", l.state.Iteration), fmt.Sprint("LOOPTY_DEADLINE=", deadline.Unix())})
}
