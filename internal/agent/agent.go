// Package agent calls an agent for a run: it chooses which, confines it, logs what it prints, waits out its limits
// and counts its cost.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"loopty/internal/agent/clis"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/proc"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
	"loopty/internal/workspace/redirect"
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

	// lastSession is the latest worker's conversation, which a flow may ask to resume. Only lastCLI can do that.
	lastSession, lastCLI string
	toldExtraUsage       bool
}

// once starts an agent one time, with the call's model.
func (a *Agent) once(ctx context.Context, m *Member, c stage.Call, budget time.Duration) (clis.Reply, error) {
	isFresh := c.Role != stage.Wrapup && c.Resume == ""
	if meter := a.Meter; isFresh && meter.maxSpawns > 0 && meter.spawns >= meter.maxSpawns {
		started := text.Count(meter.spawns, "agent")
		return clis.Reply{}, stage.Stopf(stage.Partial, "started %s, which reaches --max-spawns", started).Again()
	}

	dir := cmp.Or(c.Dir, a.Work.Dir())
	redirected, err := a.Env.Checkouts.Env(dir)
	if err != nil {
		return clis.Reply{}, err
	}

	noPush, err := git.NoPushEnv(dir)
	if err != nil {
		return clis.Reply{}, err
	}

	pending := a.Work.Live.Pending
	log, err := a.Logs.Open(pending.File, c.Role, c.Prompt)
	if err != nil {
		return clis.Reply{}, err
	}
	defer log.Close()

	if len(a.Roster.others) > 0 {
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

	s := a.Settings
	env := a.Env.forAgent(c.Role, a.Work.Live.Iteration, deadline)
	call := clis.Call{
		Role:     c.Role,
		Prompt:   c.Prompt,
		Dir:      dir,
		Env:      slices.Concat(env, redirected, noPush, a.Work.Repo().AgentEnv()),
		Model:    c.Model,
		Resume:   c.Resume,
		MayRun:   c.Dir != "",
		MaxTurns: s.WorkTurns,
		MaxUsage: s.MaxUsage / 100,
		Budget:   budget,
		Idle:     s.IdleTimeout,
		Log:      log,
		OnState:  a.biller(c.Role),
		OnTool: func(line string) {
			a.Progress.UI.Activity(line)
			a.Progress.Log("", text.Line(a.Progress.Safe(line), 160))
		},
	}
	if s.MaxCost > 0 {
		call.MaxCost = s.MaxCost - a.Meter.spent
	}
	if c.Role == stage.Wrapup {
		call.MaxTurns = s.MaxTurns
	}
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
		a.lastSession = reply.Session
		a.lastCLI = m.CLI.Name()
	}

	pending.Entry.Tokens += reply.Tokens
	if isNewAgent := a.Meter.count(m.CLI, c.Role, reply); isNewAgent {
		pending.Entry.Spawns = append(pending.Entry.Spawns, cmp.Or(c.Model, "default"))
	}
	a.remark(m, call, reply)
	a.watchPlan(m, reply)
	return reply, err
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

		if earlier := a.Roster.holder(c.Role); m != earlier {
			why := ""
			if earlier.failure.Message != "" {
				why = ": " + text.Line(earlier.failure.Message, 200)
			}
			a.Progress.Say("%s takes over the %s role from %s%s", m.Name(), c.Role, earlier.Name(), why)
		}
		a.Roster.turns[c.Role] = m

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
	c := r.call
	if c.Resume == a.lastSession && m.CLI.Name() != a.lastCLI {
		c.Resume = ""
	}
	if proc.Confining() && c.Role.Writes() {
		c.Prompt = strings.TrimSpace(c.Prompt) + sandboxNote
	}
	if r.begunBy != nil && r.begunBy != m {
		c.Prompt = strings.TrimSpace(c.Prompt) + takeOverNote
	}

	run := func() (err error) {
		reply, err = a.withAnyModel(ctx, m, c, r.left)
		return err
	}

	if hasNoTools := c.Role == stage.Wrapup && !m.CLI.IsCommand(); hasNoTools {
		err = a.Work.Lend(run)
		return reply, err
	}

	if err := a.Work.RefuseEdits(); err != nil {
		return reply, err
	}
	if !c.Role.Writes() {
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
		m.outage = outage{}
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
	m.disabled = true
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
	pause, f := time.Until(m.retryAt), m.failure
	if pause <= 0 {
		return nil
	}

	words := text.Line(f.Message, 300)
	if len(a.Roster.others) > 0 {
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
		defer a.Meter.waitedSince(time.Now())
		return a.Inbox.Pause(ctx, pause)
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

const takeOverNote = "\n\nAnother agent began this task and was cut off. What it did is in the working tree, " +
	"so look at that first.\n"

const sandboxNote = "\n\nYou are in a sandbox. Outside the working tree, only TMPDIR and build caches are sure to be " +
	"writable. git can show, restore and move files, but cannot commit or stash.\n"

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

	a.Roster.turns[role] = next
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
	workModel := a.Roster.workModel(m)
	mayBeMissing := cheapByDefault && missed != nil && missed.Kind != clis.Limit && !hadBegun(reply)
	if !mayBeMissing || workModel == model || ctx.Err() != nil {
		return reply, err
	}

	c.Model = workModel
	reply, err = a.once(ctx, m, c, budget)
	answered := err == nil && reply.Failure == nil && !reply.Canceled
	if answered && m.missedCheapModel(*missed) {
		a.Progress.Warn("%s is not available (%s), so the roles that default to it use the work model; "+
			"--role-model chooses another", model, text.Line(missed.Message, 200))
	}
	return reply, err
}

// An Env builds the environment of every command that loopty runs for the user. As in proc.Cmd,
// NAME=value sets a variable and a bare NAME removes one.
type Env struct {
	// Hide holds the changes that every command gets.
	Hide []string
	// Mark is in the environment of agents and checks, so that they can be found later.
	Mark     string
	GoalFile string
	// Checkouts points a command in a worktree or a clone at the code that is there.
	Checkouts redirect.Checkouts
}

// ForSetup has no mark, since what --setup starts, such as a database, is left running.
func (e Env) ForSetup() []string { return slices.Concat(git.Unset, e.Hide) }

func (e Env) forAgent(role stage.Role, iteration int, deadline time.Time) []string {
	return append(e.marked(iteration, deadline),
		"LOOPTY_ROLE="+string(role),
		"GIT_COMMITTER_NAME="+workspace.AgentCommitter)
}

func (e Env) ForCheck(base string, iteration int, deadline time.Time) []string {
	return append(e.marked(iteration, deadline),
		"LOOPTY_BASE="+base,
		"LOOPTY_GOAL_FILE="+e.GoalFile)
}

func (e Env) marked(iteration int, deadline time.Time) []string {
	return append(e.ForSetup(),
		e.Mark,
		fmt.Sprint("LOOPTY_ITERATION=", iteration),
		fmt.Sprint("LOOPTY_DEADLINE=", deadline.Unix()))
}
