package agent

import (
	"cmp"
	"context"
	"strings"
	"time"

	"loopty/internal/agent/clis"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// This file is for the moments at which a call goes to another agent, or to another model.

// A conversation is a session, and the CLI that can resume it.
type conversation struct {
	session string
	cli     string
}

const takeOverNote = "\n\nAnother agent began this task and was cut off. What it did is in the working tree, " +
	"so look at that first.\n"

const sandboxNote = "\n\nYou are in a sandbox. Outside the working tree, only TMPDIR and build caches are sure to be " +
	"writable. git can show, restore and move files, but cannot commit or stash.\n"

// callFor fits a request to the agent that takes it.
func (a *Agent) callFor(m *Member, r *request) stage.Call {
	c := r.call
	if c.Resume == a.lastWork.session && m.CLI.Name() != a.lastWork.cli {
		c.Resume = ""
	}
	if proc.Confining() && c.Role.Writes() {
		c.Prompt = strings.TrimSpace(c.Prompt) + sandboxNote
	}
	if r.begunBy != nil && r.begunBy != m {
		c.Prompt = strings.TrimSpace(c.Prompt) + takeOverNote
	}
	return c
}

// announceTurn says so when a role passes from one agent to another.
func (a *Agent) announceTurn(m *Member, role stage.Role) {
	earlier := a.holder(role)
	a.setTurn(m, role)
	if m == earlier {
		return
	}

	why := ""
	if _, f := earlier.Wait(time.Now()); f.Message != "" {
		why = ": " + text.Line(f.Message, 200)
	}
	a.Progress.Say("%s takes over the %s role from %s%s", m.Name(), role, earlier.Name(), why)
}

// holder returns the agent that last took a role, or else the first choice for it.
func (a *Agent) holder(role stage.Role) *Member {
	return cmp.Or(a.turns[role], a.Roster.First(role))
}

func (a *Agent) setTurn(m *Member, role stage.Role) {
	if a.turns == nil {
		a.turns = map[stage.Role]*Member{}
	}
	a.turns[role] = m
}

// HandOver gives the next try to a fallback, in place of an ending that the worker is to blame for.
// It takes the number of tries so far, and reports whether the run may go on.
func (a *Agent) HandOver(ending *stage.Stop, role stage.Role, tries int) bool {
	isTheWorkers := ending.Reason == stage.Stalled || ending.Reason == stage.AgentError
	if !isTheWorkers || a.Meter.Cap(tries) != nil {
		return false
	}

	next := a.Roster.HandOver(role, time.Now())
	if next == nil {
		return false
	}

	a.setTurn(next, role)
	a.Progress.Say("the run is getting nowhere, so %s takes over the %s role", next.Name(), role)
	return true
}

// withAnyModel starts an agent. If the cheap model that only a flow asked for fails, it tries the work model.
// Only that can tell a missing model from a missing login or an outage, since their errors look alike.
func (a *Agent) withAnyModel(ctx context.Context, m *Member, c stage.Call, budget time.Duration) (
	clis.Reply, error,
) {
	model, cheapByDefault := a.Roster.Model(m, c)
	c.Model = model
	reply, err := a.once(ctx, m, c, budget)

	missed := reply.Failure
	workModel := a.Roster.WorkModel(m)
	mayBeMissing := cheapByDefault && missed != nil && missed.Kind != clis.Limit && !hadBegun(reply)
	if !mayBeMissing || workModel == model || ctx.Err() != nil {
		return reply, err
	}

	c.Model = workModel
	reply, err = a.once(ctx, m, c, budget)
	answered := err == nil && reply.Failure == nil && !reply.Canceled
	if answered && m.MissedCheapModel(*missed) {
		a.Progress.Warn("%s is not available (%s), so the roles that default to it use the work model; "+
			"--role-model chooses another", model, text.Line(missed.Message, 200))
	}
	return reply, err
}
