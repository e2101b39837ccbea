package call

import (
	"loopty/internal/agent"
	"loopty/internal/progress"
	"loopty/internal/roster"
	"loopty/internal/text"
)

// This file tells the user what the agents may do and spend, and what they have spent.

// firstAlarm is the spend, in dollars, at which a run with no cap first warns.
const firstAlarm = 25

// Announce says what the user should hear before the first call.
func (a *Agent) Announce() {
	for _, notice := range a.Roster.Notices() {
		a.Progress.Say("%s", notice)
	}
	for _, warning := range a.Roster.Warnings() {
		a.Progress.Warn("%s", warning)
	}

	if a.Settings.Sandbox {
		a.Progress.Say("agents, checks and hooks run in the sandbox; the network is open")
	}
	if !a.Meter.capped() {
		a.Progress.Say("this run has no cap; -n, --max-cost, --max-tokens or --max-time sets one")
	}
}

// watchSpend warns when the spend of a run with no cap passes firstAlarm, and each time that it doubles.
func (a *Agent) watchSpend() {
	spent := a.Meter.spent
	alarm := max(a.nextAlarm, firstAlarm)
	if a.Meter.capped() || spent < alarm {
		return
	}

	for alarm <= spent {
		alarm *= 2
	}
	a.nextAlarm = alarm
	a.Progress.Warn("this run has spent %s and has no cap; --max-cost sets one, and loopty stop ends the run",
		text.Dollars(spent))
}

// watchPlan says when a subscription has run into paid extra usage, or when --max-usage has nothing to go by.
func (a *Agent) watchPlan(m *roster.Member, reply agent.Reply) {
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

func (a *Agent) tellExtraUsage(m *roster.Member) {
	message := m.Name() + " has used up the plan's allowance, and is billed for paid extra usage"
	if a.Settings.MaxUsage == 0 {
		message += "; --max-usage 100 waits for the reset instead"
	}

	a.Progress.Warn("%s", message)
	a.Progress.Events.Emit(progress.Event{Kind: progress.ExtraUsage, Message: message})
}
