package agent

// This file decides which of a run's agents takes a call.
//
// Each role has a first choice: the agent of --role-agent, or else that of --agent. Behind it stand the agents of
// --fallback, in order. A call goes to the first of them that is not away. An agent is away at a usage limit until its
// reset, and in a lasting outage until an iteration is kept. When the run would stall, the work moves one place down
// the line, also until an iteration is kept.

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"loopty/internal/agent/clis"
	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Roster is the agents of one invocation.
type Roster struct {
	settings *config.Loop
	main     *Member
	// others holds every agent of fallbacks and byRole once.
	others    []*Member
	fallbacks []*Member
	byRole    map[stage.Role]*Member
	// turns holds the agent that last took each role.
	turns map[stage.Role]*Member
	// stalls counts the places that the work has moved down the line since an iteration was kept.
	stalls int
}

// NewRoster returns the agents that the settings name.
func NewRoster(s *config.Loop) *Roster {
	r := &Roster{settings: s, byRole: map[stage.Role]*Member{}, turns: map[stage.Role]*Member{}}
	for _, spec := range s.Fallback {
		// An empty value lets a flag turn off the fallbacks of a file.
		if strings.TrimSpace(spec) != "" {
			r.fallbacks = append(r.fallbacks, r.add(spec))
		}
	}

	// A later --role-agent for the same role wins, and the earlier one need not even be installed.
	specs := map[stage.Role]string{}
	for _, pair := range s.RoleAgent {
		role, spec, _ := strings.Cut(pair, "=")
		specs[stage.Role(role)] = spec
	}
	for _, role := range stage.Roles {
		if spec, isGiven := specs[role]; isGiven {
			r.byRole[role] = r.add(spec)
		}
	}

	// An agent that would ignore --allow refuses it, unless the rules are meant for another.
	options := clis.Options{Name: s.Name, Path: s.Path, Args: s.Args, Allow: s.Allow, Sandboxed: s.Sandbox}
	isClaude := func(m *Member) bool { return m.CLI.IsClaude() }
	if !clis.New(options).IsClaude() && slices.ContainsFunc(r.others, isClaude) {
		options.Allow = nil
	}
	r.main = &Member{CLI: clis.New(options)}
	return r
}

// add returns the member for an AGENT[:MODEL]. Two flags that name the same one share it, and so its limits.
func (r *Roster) add(spec string) *Member {
	spec = strings.TrimSpace(spec)
	for _, m := range r.others {
		if m.Spec == spec {
			return m
		}
	}

	// A command of several words has no model, since its colons are its own.
	name, model, _ := strings.Cut(spec, ":")
	if name == "" || strings.ContainsAny(spec, " \t\n;|&") {
		name, model = spec, ""
	}

	s := r.settings
	options := clis.Options{Name: name, Sandboxed: s.Sandbox}
	if name == strings.TrimSpace(s.Name) {
		options.Path = s.Path
		options.Args = s.Args
	}
	if clis.New(options).IsClaude() {
		options.Allow = s.Allow
	}

	m := &Member{CLI: clis.New(options), Spec: spec, model: model}
	r.others = append(r.others, m)
	return m
}

// All lists every agent once, the main one first.
func (r *Roster) All() []*Member { return append([]*Member{r.main}, r.others...) }

// Find returns a *stage.Stop if any agent could not be started in dir.
func (r *Roster) Find(dir string) error {
	if err := r.main.CLI.Find(dir); err != nil {
		return err
	}

	for _, m := range r.others {
		if err := m.CLI.Find(dir); err != nil {
			return stage.Stopf(stage.Usage, "%v", err).
				Hintf("install it, or correct %q in --fallback or --role-agent", m.Spec)
		}
	}
	return nil
}

// First returns the first choice for a role.
func (r *Roster) First(role stage.Role) *Member { return cmp.Or(r.byRole[role], r.main) }

// line lists the agents that may take a role, in order.
func (r *Roster) line(role stage.Role) []*Member {
	line := []*Member{r.First(role)}
	for _, m := range r.fallbacks {
		if !m.disabled && !slices.Contains(line, m) {
			line = append(line, m)
		}
	}
	return line
}

// Pick returns the first agent that is not away. If all are, it returns the one that can be tried soonest.
func (r *Roster) Pick(role stage.Role, now time.Time) *Member {
	line := r.line(role)
	if role.Writes() {
		skipped := min(r.stalls, len(line)-1)
		line = slices.Concat(line[skipped:], line[:skipped])
	}

	for _, m := range line {
		if !m.awayUntil.After(now) {
			return m
		}
	}
	return slices.MinFunc(line, func(a, b *Member) int { return a.retryAt.Compare(b.retryAt) })
}

// HandOver moves a role's work, which would stall, to the next agent that can take it now. It returns nil
// if there is none.
func (r *Roster) HandOver(role stage.Role, now time.Time) *Member {
	line := r.line(role)
	current := slices.Index(line, r.Pick(role, now))

	for i := max(current, r.stalls) + 1; i < len(line); i++ {
		if !line[i].awayUntil.After(now) {
			r.stalls = i
			return line[i]
		}
	}
	return nil
}

// Kept brings back the agents that gave way at a stall or an outage. A usage limit still holds.
func (r *Roster) Kept() {
	r.stalls = 0
	for _, m := range r.All() {
		if m.failure.Kind == clis.Transient && m.awayUntil.After(m.retryAt) {
			m.awayUntil = m.retryAt
		}
	}
}

// holder returns the agent that last took a role, or else the first choice for it.
func (r *Roster) holder(role stage.Role) *Member { return cmp.Or(r.turns[role], r.First(role)) }

// An outage lasts once so many calls in a row have failed. The agent is then passed over for a while.
const (
	lastingOutage = 3
	outageLeave   = 10 * time.Minute
)

// A Member is one agent of a run, and how it has fared.
type Member struct {
	CLI *clis.Agent
	// Spec is the AGENT[:MODEL] of --fallback or --role-agent. It is "" for the main agent.
	Spec  string
	model string

	outage
	disabled    bool // it cannot run without a person
	cheapMisses int  // the times that it lacked the cheap model
}

// An outage is an agent's usage limits and temporary failures since a call last got through.
type outage struct {
	failure  clis.Failure // the latest
	failures int
	// retryAt is when it may be called again. Until awayUntil, any other agent comes first.
	retryAt   time.Time
	awayUntil time.Time
}

// Name is how a message calls the agent.
func (m *Member) Name() string {
	if m.Spec == "" {
		return m.CLI.Name()
	}
	return text.Line(m.Spec, 60)
}

// Failed records a usage limit or an outage. An outage that cannot be waited for within patience lasts at once.
func (m *Member) Failed(f clis.Failure, now time.Time, patience time.Duration) {
	// The wall clock goes on while a laptop sleeps, and so does the plan's window.
	now = now.Round(0)

	// Where no reset is known, the pause doubles. Its random part keeps many loops from coming back at once.
	first, longest := 2*time.Second, 5*time.Minute
	if f.Kind == clis.Limit && f.ResetAt.IsZero() {
		first, longest = time.Minute, 30*time.Minute
	}
	pause := min(first<<min(m.failures, 10), longest)
	pause += rand.N(pause / 4)
	if f.ResetAt.After(now) {
		pause = f.ResetAt.Sub(now) + time.Second
	}

	m.failure = f
	m.failures++
	m.retryAt = now.Add(pause)

	switch {
	case f.Kind == clis.Limit:
		m.awayUntil = m.retryAt
	case m.failures >= lastingOutage || pause > patience:
		m.awayUntil = now.Add(outageLeave)
	}
}

// CheapModel is what the flows prefer for light work. Not every account, region or gateway has it.
const CheapModel = "haiku"

// enoughMisses is how often the cheap model may fail where the work model answers, before it is given up.
const enoughMisses = 2

// Model returns the model for a call, where "" is the CLI's own default. It also reports whether that is
// the cheap model which only a flow asked for, and which the account may not have.
func (r *Roster) Model(m *Member, c stage.Call) (model string, cheapByDefault bool) {
	if chosen := r.chosenModel(m, c.Role); chosen != "" {
		return chosen, false
	}

	// A flow names one of Claude's models.
	preference := c.Model
	if !m.CLI.IsClaude() {
		preference = ""
	}

	isMissing := preference == CheapModel && m.cheapMisses >= enoughMisses
	if isMissing || (preference == "" && c.Role == stage.Wrapup) {
		return r.workModel(m), false
	}
	return preference, preference == CheapModel
}

// chosenModel returns the user's choice. --model is a name that only the main agent need know.
func (r *Roster) chosenModel(m *Member, role stage.Role) string {
	switch {
	case m == r.main:
		return r.settings.ModelFor(role)
	case m == r.byRole[role] && m.model == "":
		return r.settings.RoleModelFor(role)
	case m != r.byRole[role] && role == stage.Wrapup:
		return "" // As with --model, the wrap-up keeps its cheap one.
	}
	return m.model
}

// workModel returns the model that an agent works with.
func (r *Roster) workModel(m *Member) string {
	if m == r.main && r.byRole[stage.Work] == nil {
		return r.settings.ModelFor(stage.Work)
	}
	if m == r.main {
		return r.settings.Model
	}
	return m.model
}

// missedCheapModel records that the cheap model failed and the work model then answered. It reports whether
// the cheap one is now given up. A gateway answers for a missing model as it does in an outage, so that counts less.
func (m *Member) missedCheapModel(f clis.Failure) bool {
	m.cheapMisses++
	if f.Kind != clis.Transient {
		m.cheapMisses = enoughMisses
	}
	return m.cheapMisses >= enoughMisses
}
