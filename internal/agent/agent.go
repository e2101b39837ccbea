package agent

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"loopty/internal/agent/clis"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// An Agent makes the calls of one run. Each call belongs to the iteration that is pending.
type Agent struct {
	Roster   *Roster
	Settings *config.Loop
	// Work is the checkout, which is lent to the user whenever no agent can touch it.
	Work     *workspace.Workspace
	Env      Env
	Meter    *Meter
	Progress *progress.Reporter
	Inbox    *run.Inbox
	Logs     *Transcripts
	Sandbox  *Sandbox

	// turns holds the agent that last took each role.
	turns map[stage.Role]*Member
	// lastWork is the latest conversation that a flow could ask to resume.
	lastWork       conversation
	toldExtraUsage bool
}

// once starts an agent one time, with the call's model.
func (a *Agent) once(ctx context.Context, m *Member, c stage.Call, budget time.Duration) (clis.Reply, error) {
	isFresh := c.Role != stage.Wrapup && c.Resume == ""
	if stop := a.Meter.spawnCap(); stop != nil && isFresh {
		return clis.Reply{}, stop
	}

	redirected, err := a.Env.Checkouts.Env(cmp.Or(c.Dir, a.Work.Dir()))
	if err != nil {
		return clis.Reply{}, err
	}

	noPush, err := git.NoPushEnv(cmp.Or(c.Dir, a.Work.Dir()))
	if err != nil {
		return clis.Reply{}, err
	}

	pending := a.Work.Live.Pending
	log, err := a.Logs.Open(pending.File, c.Role, c.Prompt)
	if err != nil {
		return clis.Reply{}, err
	}
	defer log.Close()

	if a.Roster.HasSeveral() {
		m.CLI.MarkLog(log)
	}
	if c.Role == pending.Entry.Role {
		pending.Entry.Agent = m.CLI.Name()
		pending.Entry.StandIn = text.Line(a.Progress.Safe(m.Spec), 100)
	}

	deadline := time.Now().Add(budget)
	if err := a.Progress.SavePhase(string(c.Role), deadline); err != nil {
		return clis.Reply{}, err
	}
	a.Progress.Log(string(c.Role), text.Duration(budget)+" budget")

	call := a.describe(c, budget, deadline)
	call.Log = log
	call.Env = slices.Concat(call.Env, redirected, noPush, a.Work.Repo().AgentEnv())
	if c.Role.Writes() {
		notes, hangUp := a.Inbox.Listen(budget)
		defer hangUp()
		call.Notes = notes
	}

	a.Sandbox.isSettled = true
	reply, err := m.CLI.Run(ctx, call)
	if reply.Cost != nil {
		call.OnState(reply.Session, reply.Cost)
	}
	pending.Unbilled = ""

	if c.Role.Writes() {
		a.lastWork = conversation{session: reply.Session, cli: m.CLI.Name()}
	}

	a.count(m, call, reply)
	a.remark(m, call, reply)
	a.watchPlan(m, reply)
	return reply, err
}

// describe turns a stage's call into the agent's.
func (a *Agent) describe(c stage.Call, budget time.Duration, deadline time.Time) clis.Call {
	s := a.Settings
	call := clis.Call{
		Role:     c.Role,
		Prompt:   c.Prompt,
		Dir:      cmp.Or(c.Dir, a.Work.Dir()),
		Model:    c.Model,
		Resume:   c.Resume,
		MayRun:   c.Dir != "",
		MaxTurns: s.WorkTurns,
		MaxUsage: s.MaxUsage / 100,
		Budget:   budget,
		Idle:     s.IdleTimeout,
		Env:      a.Env.forAgent(c.Role, a.Work.Live.Iteration, deadline),
		OnState:  a.biller(c.Role),
		OnTool:   a.showTool,
	}

	if s.MaxCost > 0 {
		call.MaxCost = s.MaxCost - a.Meter.spent
	}
	if c.Role == stage.Wrapup {
		call.MaxTurns = s.MaxTurns
	}
	return call
}

// biller returns a function that saves a call's session and cost as soon as they are known,
// so that a kill does not lose them. The cost that it gets is that of the whole call so far.
func (a *Agent) biller(role stage.Role) func(session string, cost *float64) {
	pending := a.Work.Live.Pending
	e := &pending.Entry
	entryBefore, meterBefore := e.Cost, a.Meter.spent

	var mu sync.Mutex
	return func(session string, cost *float64) {
		mu.Lock()
		defer mu.Unlock()

		pending.Unbilled = session
		if role == e.Role {
			e.Session = session
		}
		if cost != nil {
			pending.Unbilled = ""
			e.Cost = journal.AddCost(entryBefore, cost)
			a.Meter.spent = meterBefore + *cost
			a.Progress.UI.Spend(a.Meter.spent)
		}
		_ = a.Work.Run.SaveLive(a.Work.Live) // A disk that is full is reported by the next write that matters.
	}
}

func (a *Agent) showTool(line string) {
	a.Progress.UI.Activity(line)
	a.Progress.Log("", text.Line(a.Progress.Safe(line), 160))
}

// count adds a finished call to the entry and the meter.
func (a *Agent) count(m *Member, call clis.Call, reply clis.Reply) {
	e := &a.Work.Live.Pending.Entry
	e.Tokens += reply.Tokens
	a.Meter.countTokens(reply.Tokens)
	if call.Role == stage.Wrapup {
		return
	}

	ran := reply.Failure == nil || reply.Failure.Kind == clis.Unknown
	if ran {
		a.Meter.countUnreported(m.CLI, reply)
	}
	if !reply.Resumed && (ran || reply.Tokens > 0) {
		a.Meter.spawns++
		e.Spawns = append(e.Spawns, cmp.Or(call.Model, "default"))
	}
}

// remark says what was unusual about a call.
func (a *Agent) remark(m *Member, call clis.Call, reply clis.Reply) {
	for _, warning := range reply.Warnings {
		a.Progress.WarnOnce("%s", warning)
	}
	if len(reply.Denied) > 0 {
		a.Progress.Warn("%s; %s", denied(reply.Refusals), m.CLI.DenialCure(reply.Denied))
	}

	wasEnded := reply.TimedOut || reply.Idle
	if wasEnded && reply.Cost == nil && m.CLI.LosesCost() {
		a.Progress.Warn("the %s agent was ended before it said what it cost, so the spend shown is too low", call.Role)
	}

	if reply.Idle {
		a.Progress.Warn("the agent printed nothing for %s, and was ended", text.Duration(call.Idle))
	} else if reply.TimedOut {
		a.Progress.Log(string(call.Role), "time is up")
	}
}

// BlameDenials adds to a stall that the tools which the last worker was denied are its likely cause.
func (a *Agent) BlameDenials(stall *stage.Stop, role stage.Role, tools []string) {
	stall.Message += ", probably because " + denied(tools)
	stall.Hint = a.holder(role).CLI.DenialCure(tools)
}

func denied(calls []string) string {
	return "tool calls were denied: " + text.List(slices.Sorted(slices.Values(calls)))
}
