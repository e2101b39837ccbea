package agent

// This file decides which of a run's agents takes a call.
//
// Each role has a first choice: the agent of --role-agent, or else that of --agent. Behind it stand the agents of
// --fallback, in order. A call goes to the first of them that is not away. An agent is away at a usage limit until its
// reset, and in a lasting outage until an iteration is kept. When the run would stall, the work moves one place down
// the line, also until an iteration is kept.

import (
	"slices"
	"strings"
	"time"

	"loopty/internal/agent/clis"
	"loopty/internal/config"
	"loopty/internal/stage"
)

// A Roster is the agents of one invocation.
type Roster struct {
	settings  *config.Loop
	main      *Member
	fallbacks []*Member
	byRole    map[stage.Role]*Member
	// stalls counts the places that the work has moved down the line since an iteration was kept.
	stalls int
}

// NewRoster returns the agents that the settings name.
func NewRoster(s *config.Loop) *Roster {
	r := &Roster{settings: s, byRole: map[stage.Role]*Member{}}
	for _, spec := range s.Fallback {
		// An empty value lets a flag turn off the fallbacks of a file.
		if strings.TrimSpace(spec) != "" {
			r.fallbacks = append(r.fallbacks, r.add(spec))
		}
	}
	for _, pair := range s.RoleAgent {
		role, spec, _ := strings.Cut(pair, "=")
		r.byRole[stage.Role(role)] = r.add(spec)
	}

	// An agent that would ignore --allow refuses it, unless the rules are meant for another.
	options := clis.Options{Name: s.Name, Path: s.Path, Args: s.Args, Allow: s.Allow, Sandboxed: s.Sandbox}
	isClaude := func(m *Member) bool { return m.CLI.IsClaude() }
	if !clis.New(options).IsClaude() && slices.ContainsFunc(r.others(), isClaude) {
		options.Allow = nil
	}
	r.main = &Member{CLI: clis.New(options)}
	return r
}

// add returns the member for an AGENT[:MODEL]. Two flags that name the same one share it, and so its limits.
func (r *Roster) add(spec string) *Member {
	spec = strings.TrimSpace(spec)
	for _, m := range r.others() {
		if m.Spec == spec {
			return m
		}
	}

	s := r.settings
	name, model := split(spec)
	options := clis.Options{Name: name, Sandboxed: s.Sandbox}
	if name == strings.TrimSpace(s.Name) {
		options.Path = s.Path
		options.Args = s.Args
	}
	if clis.New(options).IsClaude() {
		options.Allow = s.Allow
	}
	return &Member{CLI: clis.New(options), Spec: spec, model: model}
}

// split parts an AGENT[:MODEL]. A command of several words has no model, since its colons are its own.
func split(spec string) (name, model string) {
	name, model, _ = strings.Cut(spec, ":")
	if name == "" || strings.ContainsAny(spec, " \t\n;|&") {
		return spec, ""
	}
	return name, model
}

// Main returns the agent of --agent.
func (r *Roster) Main() *Member { return r.main }

// All lists every agent once, the main one first.
func (r *Roster) All() []*Member { return append([]*Member{r.main}, r.others()...) }

// HasSeveral reports whether there is any agent but the main one.
func (r *Roster) HasSeveral() bool { return len(r.others()) > 0 }

func (r *Roster) others() []*Member {
	var others []*Member
	add := func(m *Member) {
		if m != nil && !slices.Contains(others, m) {
			others = append(others, m)
		}
	}

	for _, m := range r.fallbacks {
		add(m)
	}
	for _, role := range stage.Roles {
		add(r.byRole[role])
	}
	return others
}

// Find returns a *stage.Stop if any agent could not be started in dir.
func (r *Roster) Find(dir string) error {
	if err := r.main.CLI.Find(dir); err != nil {
		return err
	}

	for _, m := range r.others() {
		if err := m.CLI.Find(dir); err != nil {
			return stage.Stopf(stage.Usage, "%v", err).
				Hintf("install it, or correct %q in --fallback or --role-agent", m.Spec)
		}
	}
	return nil
}

// First returns the first choice for a role.
func (r *Roster) First(role stage.Role) *Member {
	if m := r.byRole[role]; m != nil {
		return m
	}
	return r.main
}

// line lists the agents that may take a role, in order.
func (r *Roster) line(role stage.Role) []*Member {
	line := []*Member{r.First(role)}
	for _, m := range r.fallbacks {
		if !m.dismissed && !slices.Contains(line, m) {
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
