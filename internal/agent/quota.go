package agent

import (
	"loopty/internal/agent/clis"
	"loopty/internal/run/progress"
)

// This file tells the user what the agents may do and spend, and what they have spent.

// Announce says what the user should hear before the first call.
func (a *Agent) Announce() {
	for _, notice := range a.Roster.Notices() {
		a.Progress.Say("%s", notice)
	}
	for _, warning := range a.Roster.Warnings() {
		a.Progress.Warn("%s", warning)
	}
	a.Sandbox.announce(a.Progress)
}

// watchPlan says when a subscription has run into paid extra usage, or when --max-usage has nothing to go by.
func (a *Agent) watchPlan(m *Member, reply clis.Reply) {
	if reply.Plan.Extra && !a.toldExtraUsage {
		a.tellExtraUsage(m)
	}
	if reply.Plan.Extra || reply.Plan.Share != nil {
		a.toldExtraUsage = reply.Plan.Extra // The next window may run out too.
		return
	}

	// A CLI that knows plans reports extra usage even where it reports no share, and that is all that 100 needs.
	limit := a.Settings.MaxUsage
	needsShare := limit > 0 && limit < 100
	if needsShare && reply.Failure == nil && !reply.Canceled {
		a.Progress.WarnOnce("%s reported no share of a plan's allowance, so --max-usage %g does not hold until it does",
			m.Name(), limit)
	}
}

func (a *Agent) tellExtraUsage(m *Member) {
	message := m.Name() + " has used up the plan's allowance, and is billed for paid extra usage"
	if a.Settings.MaxUsage > 0 {
		message += "; it gets no new call until the reset, unless you pass --max-usage 0"
	}

	a.Progress.Warn("%s", message)
	a.Progress.Events.Emit(progress.Event{Kind: progress.ExtraUsage, Message: message})
}
