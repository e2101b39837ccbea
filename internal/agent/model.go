package agent

import (
	"loopty/internal/agent/clis"
	"loopty/internal/stage"
)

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
		return r.WorkModel(m), false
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

// WorkModel returns the model that an agent works with.
func (r *Roster) WorkModel(m *Member) string {
	if m == r.main && r.byRole[stage.Work] == nil {
		return r.settings.ModelFor(stage.Work)
	}
	if m == r.main {
		return r.settings.Model
	}
	return m.model
}

// MissedCheapModel records that the cheap model failed and the work model then answered. It reports whether
// the cheap one is now given up. A gateway answers for a missing model as it does in an outage, so that counts less.
func (m *Member) MissedCheapModel(f clis.Failure) bool {
	m.cheapMisses++
	if f.Kind != clis.Transient {
		m.cheapMisses = enoughMisses
	}
	return m.cheapMisses >= enoughMisses
}
