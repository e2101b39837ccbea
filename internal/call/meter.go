package call

import (
	"time"

	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Meter counts the money, the time and the agents that one invocation has used, and knows their caps.
type Meter struct {
	settings *config.Loop
	// maxSpawns caps the fresh agents. 0 is no limit.
	maxSpawns int

	began time.Time
	// waited is the time spent on usage limits, outages and people, which counts toward no cap.
	waited time.Duration
	spent  float64
	// unpriced is set once an agent has finished without saying what it cost.
	unpriced bool
	spawns   int
}

// NewMeter starts the clock.
func NewMeter(s *config.Loop, maxSpawns int) *Meter {
	return &Meter{settings: s, maxSpawns: maxSpawns, began: time.Now()}
}

// Elapsed is the time since the invocation began.
func (m *Meter) Elapsed() time.Duration { return time.Since(m.began) }

// Worked is that time, less the waits.
func (m *Meter) Worked() time.Duration { return m.Elapsed() - m.waited }

// Spent is the cost so far, in dollars.
func (m *Meter) Spent() float64 { return m.spent }

// Spend adds a cost.
func (m *Meter) Spend(usd float64) { m.spent += usd }

// wait runs a function whose time counts toward no cap.
func (m *Meter) wait(pause func() error) error {
	began := time.Now()
	err := pause()
	m.waited += time.Since(began)
	return err
}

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
	return nil
}

// CostCap returns a Stop if --max-cost is reached or cannot be kept, and otherwise nil.
func (m *Meter) CostCap() *stage.Stop {
	if m.settings.MaxCost > 0 && m.unpriced {
		return stage.Stopf(stage.Usage, "the agent reports no cost, so --max-cost cannot be kept").
			Hintf("cap the run with -n or --max-time instead")
	}
	if m.OutOfMoney() {
		return m.costStop()
	}
	return nil
}

// OutOfMoney reports whether --max-cost is spent.
func (m *Meter) OutOfMoney() bool { return m.settings.MaxCost > 0 && m.spent >= m.settings.MaxCost }

func (m *Meter) costStop() *stage.Stop {
	return stage.Stopf(stage.MaxCost, "spent %s, which reaches --max-cost", text.Dollars(m.spent))
}

// TimeCap returns a Stop if no more than margin is left of --max-time, and otherwise nil.
func (m *Meter) TimeCap(margin time.Duration) *stage.Stop {
	limit := m.settings.MaxTime
	if limit == 0 || m.Worked()+margin < limit {
		return nil
	}
	return stage.Stopf(stage.MaxTime, "used up --max-time (%s)", text.Duration(limit))
}

func (m *Meter) spawnCap() *stage.Stop {
	if m.maxSpawns == 0 || m.spawns < m.maxSpawns {
		return nil
	}
	return stage.Stopf(stage.Partial, "started %s, which reaches --max-spawns", text.Count(m.spawns, "agent")).
		Hintf("run the same command again to go on")
}
