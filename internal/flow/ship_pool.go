package flow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"loopty/internal/agent"
	"loopty/internal/cli"
	"loopty/internal/flow/ship"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// A pool keeps -j children busy with the items of its lanes.
type pool struct {
	ui       *ui.Printer
	settings *shipSettings
	lanes    []*lane
	// meter holds all the children together to --max-cost, --max-tokens and --max-time.
	meter *agent.Meter

	ended chan shipped
	busy  int
	// announced is what the pool last said that it waits for.
	announced string
}

func newPool(in *cli.Invocation, s *shipSettings, lanes []*lane) *pool {
	in.Events.Mute() // The start was not refused, and from here each child gives its own events.
	return &pool{ui: in.UI, settings: s, lanes: lanes, meter: agent.NewMeter(&s.loop, 0), ended: make(chan shipped)}
}

// run goes on until nothing more can be started, or for ever.
func (p *pool) run(ctx context.Context, forever bool) error {
	for {
		capped := cmp.Or(p.meter.CostCap(), p.meter.TimeCap(0))
		pending, pace := p.fill(ctx, capped != nil)

		allHalted := !slices.ContainsFunc(p.lanes, func(l *lane) bool { return l.halt == nil })
		mayWait := !p.settings.ship.NoWatch && !p.settings.loop.DryRun && capped == nil && ctx.Err() == nil
		goesOn := (forever || pending) && !allHalted && mayWait
		if p.busy == 0 && !goesOn {
			return p.ending(ctx, capped)
		}
		p.await(ctx, pace)
	}
}

// fill starts what can be started. It returns whether more may become ready, and how soon to look again.
func (p *pool) fill(ctx context.Context, capped bool) (pending bool, pace time.Duration) {
	pace = time.Hour
	for _, l := range p.lanes {
		if l.halt != nil || ctx.Err() != nil || p.isFull() {
			continue
		}

		l.replan(ctx)
		p.startItems(ctx, l, capped)
		pending = pending || l.plan.Pending
		pace = min(pace, l.queue.Pace())
		if l.halt != nil && len(p.lanes) > 1 {
			p.ui.Warn("%sis left alone from here on: %v", l.prefix, l.halt)
		}
	}
	return pending, pace
}

func (p *pool) isFull() bool { return p.busy == p.settings.pool.Jobs }

func (p *pool) startItems(ctx context.Context, l *lane, capped bool) {
	for _, id := range l.plan.Start {
		if p.settings.loop.DryRun {
			p.ui.Result(l.prefix + id)
			continue
		}
		if p.isFull() || l.running[id] || l.halt != nil || capped {
			continue
		}

		l.running[id] = true
		p.busy++
		limits := p.remaining()
		go func() { p.ended <- l.runItem(ctx, p.ui, id, limits) }()
	}
}

// remaining returns the flags that hand a child what is left of the caps.
func (p *pool) remaining() []string {
	s := &p.settings.loop

	var flags []string
	if s.MaxCost > 0 {
		flags = append(flags, fmt.Sprintf("--max-cost=%g", s.MaxCost-p.meter.Used().Dollars))
	}
	if s.MaxTokens > 0 {
		flags = append(flags, fmt.Sprint("--max-tokens=", s.MaxTokens-p.meter.Used().Tokens))
	}
	if s.MaxTime > 0 {
		left := max(s.MaxTime-p.meter.Elapsed(), time.Second)
		flags = append(flags, "--max-time="+left.Round(time.Second).String())
	}
	return flags
}

// await returns when a child has ended, or it is time to look again.
func (p *pool) await(ctx context.Context, pace time.Duration) {
	interrupted := ctx.Done()
	if p.busy > 0 {
		interrupted = nil // The children have had the signal, and are waited for.
	} else if reason := p.idleReason(); reason != p.announced {
		p.announced = reason
		p.ui.Step(0, "wait", reason)
	}

	select {
	case <-interrupted:
	case <-time.After(pace):
	case child := <-p.ended:
		p.busy--
		p.meter.Spend(child.used)
		child.lane.ended(child)
		p.lanes = append(p.lanes[1:], p.lanes[0]) // So that no project starves the rest.
	}
}

func (p *pool) openRows() []ship.Row {
	var rows []ship.Row
	for _, l := range p.lanes {
		rows = append(rows, l.openRows()...)
	}
	return rows
}

// idleReason says what a pool with no child at work is waiting for.
func (p *pool) idleReason() string {
	var claimed []string
	for _, row := range p.openRows() {
		if row.Status == ship.Claimed {
			claimed = append(claimed, row.ID)
		}
	}

	if len(claimed) == 0 {
		return "for an item to become ready"
	}
	return "for " + text.List(claimed) + "; `loopty list` says why"
}

func (p *pool) ending(ctx context.Context, capped *stage.Stop) error {
	failure := context.Cause(ctx)
	for _, l := range p.lanes {
		failure = cmp.Or(failure, l.halt)
	}

	rows, picks := p.openRows(), p.lanes[0].queue.Pick
	switch {
	case failure != nil || p.settings.loop.DryRun:
		return failure
	case capped != nil && len(rows) > 0:
		return capped
	case !picks && len(rows) == 0:
		return stage.Stopf(stage.Done, "no run is open; `loopty watch --pick` takes new items too")
	case !picks:
		return leftOver(rows, "no run can go on")
	}
	return leftOver(rows, "no item is ready")
}
