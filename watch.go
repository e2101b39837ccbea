package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"loopty/internal/config"
	"loopty/internal/flow/ship"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

type watchSettings struct {
	Pick bool `flag:"pick" basic:"yes" file:"no" help:"take new items too, and keep going"`
}

func watchCommand() command {
	s, w := new(shipSettings), new(watchSettings)
	return command{name: "watch", operands: "[DIR...]", group: groupFlows, files: true, settings: []any{w, s},
		summary: "drive the open pull requests of one project or several",
		run: func(ctx context.Context, in *invocation) error {
			here, err := os.Getwd()
			if err != nil {
				return err
			}
			dirs := in.operands
			if len(dirs) == 0 {
				dirs = []string{"."}
			}
			var lanes []*shipLane
			for _, dir := range dirs {
				// Each project has its own settings, under the same flags.
				own, there := new(shipSettings), *in
				there.settings = config.Declare(own, &there.Output)
				if err := os.Chdir(dir); err != nil {
					return stage.Stopf(stage.Usage, "%v", err).Hintf("name the folder of each project")
				}
				if err := cmp.Or(there.load(), os.Chdir(here)); err != nil {
					return err
				}
				lane, err := there.newLane(ctx, own, w.Pick)
				if err != nil {
					return err
				}
				if len(dirs) > 1 {
					lane.prefix = filepath.Base(lane.project.dir) + " "
				}
				lanes = append(lanes, lane)
			}
			return in.dispatchItems(ctx, s, lanes, w.Pick && !s.NoWatch)
		}}
}

// A shipLane is one project's queue. Each item runs as a child, since a process can own only one agent.
type shipLane struct {
	*ship.Queue
	project project
	prefix  string
	flags   []string
	running map[string]bool
	plan    ship.Plan
	// failed has the exit codes of children not yet explained by their claims, and halt ends the lane.
	failed map[string]int
	halt   error
}

func (in *invocation) newLane(ctx context.Context, s *shipSettings, pick bool) (*shipLane, error) {
	if err := in.checkShip(s); err != nil {
		return nil, err
	}
	if s.Detach {
		return nil, stage.Stopf(stage.Usage, "--detach is for one run").Hintf("start this under nohup, tmux or a service manager")
	}
	p, err := in.openBacklog(ctx, s.Place, s.MaxWait, s.NoWatch)
	lane := &shipLane{Queue: &ship.Queue{Project: p, Settings: s.Settings, Pick: pick}, project: in.project,
		running: map[string]bool{}, failed: map[string]int{}, flags: []string{"--all=false"}}
	for name, values := range in.layers.Flags {
		if name == "skill" {
			values = s.Skills
		}
		for _, value := range values {
			if name != "all" && name != "pick" {
				lane.flags = append(lane.flags, "--"+name+"="+value)
			}
		}
	}
	return lane, err
}

// A shipped is how one child ended.
type shipped struct {
	lane *shipLane
	id   string
	exit int
	cost float64
	err  error
}

// dispatchItems keeps -j children busy until nothing more can be started, or for ever.
func (in *invocation) dispatchItems(ctx context.Context, s *shipSettings, lanes []*shipLane, forever bool) error {
	ended, busy, spent, began := make(chan shipped), 0, 0.0, time.Now()
	for said := ""; ; {
		pending, pace := forever, time.Hour
		capped := capReached(tally{spent: spent}, &config.Loop{Limits: s.Limits}, time.Since(began))
		for _, lane := range lanes {
			if lane.halt != nil || ctx.Err() != nil || busy == s.Jobs {
				continue
			}
			lane.replan(ctx)
			for _, id := range lane.plan.Start {
				if s.DryRun {
					in.ui.Result(lane.prefix + id)
				} else if busy < s.Jobs && !lane.running[id] && lane.halt == nil && capped == nil {
					lane.running[id], busy = true, busy+1
					limits := remaining(s.Limits, spent, time.Since(began))
					go func() { ended <- in.runItem(ctx, lane, id, limits) }()
				}
			}
			if pending, pace = pending || lane.plan.Pending, min(pace, lane.Pace()); lane.halt != nil && len(lanes) > 1 {
				in.ui.Warn("%sis left alone from here on: %v", lane.prefix, lane.halt)
			}
		}
		halted := !slices.ContainsFunc(lanes, func(l *shipLane) bool { return l.halt == nil })
		if busy == 0 && (!pending || halted || s.NoWatch || s.DryRun || capped != nil || ctx.Err() != nil) {
			return endOfLanes(ctx, s, lanes, capped)
		}
		interrupted := ctx.Done()
		if busy > 0 {
			interrupted = nil // The children have had the signal, and are waited for.
		} else if reason := idleReason(lanes); reason != said {
			said = reason
			in.ui.Step(0, "wait", reason)
		}
		select {
		case <-interrupted:
		case <-time.After(pace):
		case e := <-ended:
			busy, spent = busy-1, spent+e.cost
			delete(e.lane.running, e.id)
			e.lane.Ended(e.id)
			if e.lane.halt = cmp.Or(e.lane.halt, e.err); e.exit != 0 {
				e.lane.failed[e.id] = e.exit
			}
			lanes = append(lanes[1:], lanes[0]) // So that no project starves the rest.
		}
	}
}

// replan halts the lane on a failure that is not one item's own, such as a login, since every item would meet it.
func (lane *shipLane) replan(ctx context.Context) {
	if lane.plan, lane.halt = lane.Plan(ctx); lane.halt != nil {
		return
	}
	for id, exit := range lane.failed {
		i := slices.IndexFunc(lane.plan.Rows, func(r ship.Row) bool { return r.ID == id })
		if reason, fatal := exitReason(exit); fatal && (i < 0 || !lane.plan.Rows[i].Settled()) {
			lane.halt = stage.Stopf(reason, "%s ended with exit %d, so no more is started", id, exit).Hintf("mend what it reports above, and run the same command again")
		}
	}
	clear(lane.failed)
}

// exitReason is not fatal for a child that fell short or was killed: its item is simply taken up again.
func exitReason(exit int) (reason stage.Reason, fatal bool) {
	for _, reason := range []stage.Reason{stage.Usage, stage.Internal, stage.Unavailable, stage.Signalled} {
		if reason.Code() == exit {
			return reason, true
		}
	}
	return "", false
}

// remaining hands a child what is left of the caps.
func remaining(limits config.Limits, spent float64, elapsed time.Duration) (flags []string) {
	if limits.MaxCost > 0 {
		flags = append(flags, fmt.Sprintf("--max-cost=%g", limits.MaxCost-spent))
	}
	if limits.MaxTime > 0 {
		flags = append(flags, "--max-time="+max(limits.MaxTime-elapsed, time.Second).Round(time.Second).String())
	}
	return flags
}

func (in *invocation) runItem(ctx context.Context, lane *shipLane, id string, limits []string) shipped {
	cost := func() (usd float64) {
		if j, err := readJournal(lane.project.run(lane.BranchOf(id)).journalDir(), func(string, ...any) {}); err == nil {
			for _, e := range j.entries {
				usd += *cmp.Or(e.Cost, new(0.0))
			}
		}
		return usd
	}
	self, err := os.Executable()
	if err != nil {
		return shipped{lane: lane, id: id, err: err}
	}
	results := &text.Lines{Limit: text.MaxFile, Each: func(line []byte) { in.ui.Result(string(line)) }}
	progress := &text.Lines{Limit: 16 << 10, Each: func(line []byte) { _, _ = fmt.Fprintf(os.Stderr, "%s%s | %s\n", lane.prefix, text.Line(id, 60), line) }}
	before := cost()
	result, err := proc.Run(ctx, proc.Cmd{Args: slices.Concat([]string{self, "ship"}, lane.flags, limits, []string{"--", id}),
		Dir: lane.project.dir, Env: []string{queuedVariable + "=1"}, Stdout: results, Stderr: progress, Grace: 2 * time.Minute})
	return shipped{lane, id, result.Exit, cost() - before, err}
}

// openRows returns the items that the lanes could yet work on, as last planned.
func openRows(lanes []*shipLane) (rows []ship.Row) {
	for _, lane := range lanes {
		for _, row := range lane.plan.Rows {
			begun := row.Status == ship.Claimed || row.Status == ship.Parked
			if row.ID = lane.prefix + row.ID; begun || (lane.Pick && row.Status != ship.Closed) {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// idleReason says what a queue with no child at work is waiting for.
func idleReason(lanes []*shipLane) string {
	var claimed []string
	for _, row := range openRows(lanes) {
		if row.Status == ship.Claimed {
			claimed = append(claimed, row.ID)
		}
	}
	if len(claimed) == 0 {
		return "for an item to become ready"
	}
	return "for " + text.List(claimed) + "; `loopty list` says why"
}

func endOfLanes(ctx context.Context, s *shipSettings, lanes []*shipLane, capped *stage.Stop) error {
	ending := context.Cause(ctx)
	for _, lane := range lanes {
		ending = cmp.Or(ending, lane.halt)
	}
	rows := openRows(lanes)
	switch {
	case ending != nil || s.DryRun:
		return ending
	case capped != nil && len(rows) > 0:
		return capped
	case !lanes[0].Pick && len(rows) == 0:
		return stage.Stopf(stage.Done, "no run is open; `loopty watch --pick` takes new items too")
	case !lanes[0].Pick:
		return leftOver(rows, "no run can go on")
	}
	return leftOver(rows, "no item is ready")
}
