package agent

import (
	"math/rand/v2"
	"time"

	"loopty/internal/agent/clis"
	"loopty/internal/text"
)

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

	failure  clis.Failure // the latest, while failures is above 0
	failures int          // the temporary failures in a row
	// retryAt is when it may be called again. Until awayUntil, any other agent comes first.
	retryAt   time.Time
	awayUntil time.Time

	dismissed   bool // it cannot run without a person
	cheapMisses int  // the times that it lacked the cheap model
}

// Name is how a message calls the agent.
func (m *Member) Name() string {
	if m.Spec == "" {
		return m.CLI.Name()
	}
	return text.Line(m.Spec, 60)
}

// Answered records that a call got through.
func (m *Member) Answered() {
	m.failure = clis.Failure{}
	m.failures = 0
	m.retryAt = time.Time{}
	m.awayUntil = time.Time{}
}

// Failed records a usage limit or an outage. An outage that cannot be waited for within patience lasts at once.
func (m *Member) Failed(f clis.Failure, now time.Time, patience time.Duration) {
	// The wall clock goes on while a laptop sleeps, and so does the plan's window.
	now = now.Round(0)
	pause := backoff(f, m.failures, now)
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

// Wait returns how long it is until the agent may be called again, and why.
func (m *Member) Wait(now time.Time) (time.Duration, clis.Failure) {
	if m.failures == 0 {
		return 0, m.failure
	}
	return max(m.retryAt.Sub(now), 0), m.failure
}

// Disable takes a fallback out of the line for the rest of the invocation.
func (m *Member) Disable() { m.dismissed = true }

// backoff returns how long to wait after a temporary failure.
func backoff(f clis.Failure, failures int, now time.Time) time.Duration {
	if f.ResetAt.After(now) {
		return f.ResetAt.Sub(now) + time.Second
	}

	first, longest := 2*time.Second, 5*time.Minute
	if f.Kind == clis.Limit && f.ResetAt.IsZero() {
		first, longest = time.Minute, 30*time.Minute
	}

	// The random part keeps many loops from coming back at once.
	pause := min(first<<min(failures, 10), longest)
	return pause + rand.N(pause/4)
}
