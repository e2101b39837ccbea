package agent

import (
	"slices"
	"time"

	"loopty/internal/agent/clis"
	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A run that is given no cap still ends, since nobody may be watching it.
const (
	defaultTries   = 50
	defaultDollars = 100
)

// A Meter counts the money, tokens, time and agents that one invocation has used, and knows their caps.
type Meter struct {
	settings *config.Loop
	// maxSpawns caps the fresh agents. 0 is no limit.
	maxSpawns int
	// hasDefaultCap is set where the user has chosen no cap, not even that there be none.
	hasDefaultCap bool

	began time.Time
	// waited is the time spent on usage limits, outages and people, which counts toward no cap.
	waited time.Duration
	spent  float64
	spawns int

	tokens int
	// largestCall is the most tokens that one call has used.
	largestCall int
	// uncounted is set once an agent has finished without reporting anything that a cap counts.
	uncounted bool
}

// NewMeter starts the clock.
func NewMeter(s *config.Loop, maxSpawns int) *Meter {
	return &Meter{settings: s, maxSpawns: maxSpawns, began: time.Now()}
}

// CapByDefault ends the invocation at the default cap, unless the user has given any.
func (m *Meter) CapByDefault(given config.Set) {
	caps := []string{"max-iters", "max-cost", "max-tokens", "max-time", "max-spawns"}
	m.hasDefaultCap = !slices.ContainsFunc(caps, given.Given)
}

func defaultCap(reached string) *stage.Stop {
	return stage.Stopf(stage.Partial, "%s, which is as far as a run with no cap goes", reached).
		Hintf("-n or --max-cost sets another cap, and -n 0 none").Again()
}

// Elapsed is the time since the invocation began.
func (m *Meter) Elapsed() time.Duration { return time.Since(m.began) }

// Worked is that time, less the waits.
func (m *Meter) Worked() time.Duration { return m.Elapsed() - m.waited }

// A Use is what some calls have used.
type Use struct {
	Dollars float64
	Tokens  int
}

// Used is the use so far.
func (m *Meter) Used() Use { return Use{Dollars: m.spent, Tokens: m.tokens} }

// Spend adds what another process has used.
func (m *Meter) Spend(u Use) {
	m.spent += u.Dollars
	m.tokens += u.Tokens
}

// waitedSince takes the time since a wait began out of what the caps count.
func (m *Meter) waitedSince(began time.Time) { m.waited += time.Since(began) }

// Budget is the time that the next worker gets.
func (m *Meter) Budget() time.Duration {
	s := m.settings
	if s.MaxTime == 0 {
		return s.Interval
	}
	left := max(s.MaxTime-m.Worked(), time.Second)
	return min(s.Interval, left.Round(time.Second))
}

// Cap returns the cap that ends the invocation before another try, or nil. It takes the number of tries so far.
func (m *Meter) Cap(tries int) *stage.Stop {
	if stop := m.CostCap(); stop != nil {
		return stop
	}

	// An agent with only a moment left would be paid to leave things half done.
	s := m.settings
	var margin time.Duration
	if tries > 0 {
		margin = min(s.Interval, s.MaxTime) / 10
	}
	if stop := m.TimeCap(margin); stop != nil {
		return stop
	}

	if s.MaxIters > 0 && tries >= s.MaxIters {
		return stage.Stopf(stage.MaxIters, "ran %s, as asked", text.Count(tries, "iteration"))
	}
	if m.hasDefaultCap && tries >= defaultTries {
		return defaultCap("ran " + text.Count(tries, "iteration"))
	}
	return nil
}

// count adds a finished call's tokens, and reports whether the call counts toward --max-spawns.
func (m *Meter) count(cli *clis.Agent, role stage.Role, reply clis.Reply) (isNewAgent bool) {
	tokens := reply.Tokens
	m.tokens += tokens
	m.largestCall = max(m.largestCall, tokens)
	if role == stage.Wrapup {
		return false
	}

	// The CLIs report their tokens only at the end, so a call that was cut off counts as much as the largest so far.
	ran := reply.Failure == nil || reply.Failure.Kind == clis.Unknown
	if ran && tokens == 0 && !cli.IsCommand() {
		tokens = m.largestCall
		m.tokens += tokens
	}

	costCounts := m.settings.MaxCost > 0 && reply.Cost != nil
	tokensCount := m.settings.MaxTokens > 0 && tokens > 0
	if ran && !costCounts && !tokensCount {
		m.uncounted = true
	}

	if reply.Resumed || (!ran && tokens == 0) {
		return false
	}
	m.spawns++
	return true
}

// CostCap returns a Stop if a cap on money or tokens is reached or cannot be kept, and otherwise nil.
func (m *Meter) CostCap() *stage.Stop {
	s := m.settings
	switch {
	case m.uncounted && s.MaxTokens > 0:
		return stage.Stopf(stage.Usage, "the agent reports no tokens, so --max-tokens cannot be kept").
			Hintf("cap the run with -n or --max-time instead")
	case m.uncounted && s.MaxCost > 0:
		return stage.Stopf(stage.Usage, "the agent reports no cost, so --max-cost cannot be kept").
			Hintf("cap the run with --max-tokens, -n or --max-time instead")
	case m.hasDefaultCap && m.spent >= defaultDollars:
		return defaultCap("spent " + text.Dollars(m.spent))
	}
	return m.Exhausted()
}

// Exhausted returns a Stop if --max-cost or --max-tokens is used up, and otherwise nil.
func (m *Meter) Exhausted() *stage.Stop {
	s := m.settings
	switch {
	case s.MaxCost > 0 && m.spent >= s.MaxCost:
		return stage.Stopf(stage.MaxCost, "spent %s, which reaches --max-cost", text.Dollars(m.spent))
	case s.MaxTokens > 0 && m.tokens >= s.MaxTokens:
		return stage.Stopf(stage.MaxTokens, "used %s, which reaches --max-tokens", text.Count(m.tokens, "token"))
	}
	return nil
}

// TimeCap returns a Stop if no more than margin is left of --max-time, and otherwise nil.
func (m *Meter) TimeCap(margin time.Duration) *stage.Stop {
	limit := m.settings.MaxTime
	if limit == 0 || m.Worked()+margin < limit {
		return nil
	}
	return stage.Stopf(stage.MaxTime, "used up --max-time (%s)", text.Duration(limit))
}
