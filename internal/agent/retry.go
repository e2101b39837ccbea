package agent

import (
	"context"
	"fmt"
	"time"

	"loopty/internal/agent/clis"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A request is a stage's call on its way past usage limits and outages.
type request struct {
	call    stage.Call
	allowed time.Duration // the time that the stage gave it
	left    time.Duration // the time that the next start gets
	waited  time.Duration // the pauses so far

	// begunBy is the agent that was cut off in the middle of the work, if one was.
	begunBy *Member
}

// Call runs an agent for as long as is allowed. At a usage limit or an outage it turns to the next agent, or waits.
// A failure of no known kind is left in the reply. An error ends the run.
func (a *Agent) Call(ctx context.Context, c stage.Call, allowed time.Duration) (clis.Reply, error) {
	r := &request{call: c, allowed: allowed, left: allowed}
	var reply clis.Reply

	for {
		m := a.Roster.Pick(c.Role, time.Now())
		if err := a.waitFor(ctx, m, r); err != nil {
			return reply, err
		}
		if stop := a.retryCap(c.Role); stop != nil && reply.Failure != nil {
			return reply, stop
		}
		a.announceTurn(m, c.Role)

		began := time.Now()
		var err error
		reply, err = a.start(ctx, m, r)
		if ctx.Err() != nil {
			return reply, context.Cause(ctx)
		}
		if err != nil {
			return reply, err
		}

		again, err := a.weigh(m, r, reply)
		if !again {
			return reply, err
		}
		if c.Role.Writes() {
			r.cutOff(m, reply, time.Since(began))
			r.left = min(r.left, a.Meter.Budget())
		}
	}
}

// start gives the checkout to an agent for one start. A known CLI wraps up with no tools, so whatever changes
// meanwhile is the user's doing.
func (a *Agent) start(ctx context.Context, m *Member, r *request) (reply clis.Reply, err error) {
	run := func() (err error) {
		reply, err = a.withAnyModel(ctx, m, a.callFor(m, r), r.left)
		return err
	}

	if hasNoTools := r.call.Role == stage.Wrapup && !m.CLI.IsCommand(); hasNoTools {
		err = a.Work.Lend(run)
		return reply, err
	}

	if err := a.Work.RefuseEdits(); err != nil {
		return reply, err
	}
	if !r.call.Role.Writes() {
		a.Work.Touch()
	}
	err = run()
	return reply, err
}

// weigh tells the roster how a start went, and reports whether the request needs another.
func (a *Agent) weigh(m *Member, r *request, reply clis.Reply) (again bool, err error) {
	f := reply.Failure
	patience := a.Settings.MaxWait - r.waited

	switch {
	case f == nil || f.Kind == clis.Unknown:
		m.Answered()
		if reached := reply.Plan.Reached; reached != nil {
			m.Failed(*reached, time.Now(), patience)
		}
		return false, nil
	case f.Kind != clis.Fatal:
		m.Failed(*f, time.Now(), patience)
		return true, nil
	case m == a.Roster.First(r.call.Role):
		return false, stage.Stopf(stage.AgentError, "the agent cannot run: %s", f.Message).Hintf("%s", m.CLI.Cure(*f))
	}

	// The run could go on without a fallback, so one that is broken does not end it.
	m.Disable()
	a.Progress.Warn("the fallback %s cannot run, and is left out from now on: %s; %s",
		m.Name(), text.Line(f.Message, 300), m.CLI.Cure(*f))
	return true, nil
}

// cutOff lets a worker that had begun go on with the rest of its time, or with enough to tidy up.
func (r *request) cutOff(m *Member, reply clis.Reply, used time.Duration) {
	if !hadBegun(reply) {
		return
	}

	r.left = max(r.left-used, r.allowed/4)
	r.begunBy = m
	if reply.Tokens > 0 {
		r.call.Resume = reply.Session
	}
}

func hadBegun(reply clis.Reply) bool { return reply.Tokens > 0 || reply.Transcript != "" }

// waitFor pauses until an agent may be called again, unless a cap forbids that.
func (a *Agent) waitFor(ctx context.Context, m *Member, r *request) error {
	pause, f := m.Wait(time.Now())
	if pause == 0 {
		return nil
	}

	words := text.Line(f.Message, 300)
	if a.Roster.HasSeveral() {
		words = m.Name() + ": " + words
	}

	r.waited += pause
	if r.waited > a.Settings.MaxWait {
		reason := stage.Unavailable
		if f.Kind == clis.Limit {
			reason = stage.UsageLimit
		}
		return stage.Stopf(reason, "%s; waiting %s more would pass --max-wait", words, text.Duration(pause)).
			Hintf("run the same command again later")
	}
	if stop := a.retryCap(r.call.Role); stop != nil {
		return stop
	}

	return a.Work.Lend(func() error {
		a.Progress.AnnounceWait(fmt.Sprintf("%s; trying again in %s", words, text.Duration(pause)), time.Now().Add(pause))
		return a.Meter.wait(func() error { return a.Inbox.Pause(ctx, pause) })
	})
}

// retryCap returns the cap that forbids another start for the same call, or nil.
func (a *Agent) retryCap(role stage.Role) *stage.Stop {
	if stop := a.Meter.Exhausted(); stop != nil {
		return stop
	}
	if role.Writes() {
		return a.Meter.TimeCap(0)
	}
	return nil
}
