package flow

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/agent"
	"loopty/internal/cli"
	"loopty/internal/flow/ship"
	"loopty/internal/journal"
	"loopty/internal/proc"
	"loopty/internal/run"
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
		if l.halt != nil || ctx.Err() != nil || p.busy == p.settings.pool.Jobs {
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

func (p *pool) startItems(ctx context.Context, l *lane, capped bool) {
	for _, id := range l.plan.Start {
		if p.settings.loop.DryRun {
			p.ui.Result(l.prefix + id)
			continue
		}
		if p.busy == p.settings.pool.Jobs || l.running[id] || l.halt != nil || capped {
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

// openRows returns the items that the lanes could yet work on, as last planned.
func (p *pool) openRows() []ship.Row {
	var rows []ship.Row
	for _, l := range p.lanes {
		for _, row := range l.plan.Rows {
			begun := row.Status == ship.Claimed || row.Status == ship.Parked
			if begun || (l.queue.Pick && row.Status != ship.Closed) {
				row.ID = l.prefix + row.ID
				rows = append(rows, row)
			}
		}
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

// A lane is one project's queue. Each item runs as a child, since a process can own only one agent.
type lane struct {
	queue   *ship.Queue
	project run.Project
	// prefix names the project in messages, where there are several.
	prefix string
	// flags and env are handed on to every child.
	flags []string
	env   []string

	plan    ship.Plan
	running map[string]bool
	// failed has the exit codes of children that their claims have yet to explain.
	failed map[string]int
	// halt is why nothing more is started.
	halt error
}

func newLane(ctx context.Context, in *cli.Invocation, s *shipSettings, pick bool) (*lane, error) {
	if s.loop.Detach {
		return nil, stage.Stopf(stage.Usage, "--detach is for one run").
			Hintf("start this under nohup, tmux or a service manager")
	}
	p, err := s.open(ctx, in)
	if err != nil {
		return nil, err
	}

	l := &lane{
		queue:   &ship.Queue{Project: p, Settings: s.ship, Pick: pick},
		project: in.Project,
		flags:   []string{"--all=false"},
		env:     []string{queuedVariable + "=1"},
		running: map[string]bool{},
		failed:  map[string]int{},
	}

	for name, values := range in.Layers.Flags {
		switch name {
		case "all", "pick":
			continue
		case "skill":
			values = s.ship.Skills
		}
		for _, value := range values {
			l.flags = append(l.flags, "--"+name+"="+anchored(in, name, value))
		}
	}

	for _, setting := range in.Settings {
		value := os.Getenv(setting.Variable())
		if whole := anchored(in, setting.Name, value); whole != value {
			l.env = append(l.env, setting.Variable()+"="+whole)
		}
	}
	return l, nil
}

// anchored makes a path that starts where the user is absolute, since a child starts in the project's folder.
func anchored(in *cli.Invocation, setting, value string) string {
	isProgramHere := func(path string) bool { return strings.Contains(path, "/") && text.Exists(path) }

	switch setting {
	case "prompt", "skill":
		if text.Exists(value) {
			value, _ = filepath.Abs(value)
		}
	case "agent-path":
		if isProgramHere(value) {
			value, _ = filepath.Abs(value)
		}
	case "agent":
		// A program that the project has is run from each item's worktree.
		program, args, _ := strings.Cut(value, " ")
		if isProgramHere(program) && !text.Exists(filepath.Join(in.Project.Dir, program)) {
			program, _ = filepath.Abs(program)
			value = strings.TrimSpace(text.Quote(program) + " " + args)
		}
	}
	return value
}

// replan halts the lane on a failure that is not one item's own, such as a login, since every item would meet it.
func (l *lane) replan(ctx context.Context) {
	l.plan, l.halt = l.queue.Plan(ctx)
	if l.halt != nil {
		return
	}

	for id, exit := range l.failed {
		i := slices.IndexFunc(l.plan.Rows, func(r ship.Row) bool { return r.ID == id })
		isExplained := i >= 0 && l.plan.Rows[i].Settled()
		if reason, fatal := exitReason(exit); fatal && !isExplained {
			l.halt = stage.Stopf(reason, "%s ended with exit %d, so no more is started", id, exit).
				Hintf("fix what it reports above, and run the same command again")
		}
	}
	clear(l.failed)
}

// exitReason is not fatal for a child that fell short or was killed, whose item is simply taken up again.
func exitReason(exit int) (reason stage.Reason, fatal bool) {
	for _, reason := range []stage.Reason{stage.Usage, stage.Internal, stage.Unavailable, stage.Signalled} {
		if reason.Code() == exit {
			return reason, true
		}
	}
	return "", false
}

// A shipped is how one child ended.
type shipped struct {
	lane *lane
	id   string
	exit int
	used agent.Use
	err  error
}

// runItem runs `loopty ship ID`, and passes on what it prints.
func (l *lane) runItem(ctx context.Context, out *ui.Printer, id string, limits []string) shipped {
	self, err := os.Executable()
	if err != nil {
		return shipped{lane: l, id: id, err: err}
	}

	results := &text.Lines{Limit: text.MaxFile, Each: func(line []byte) { out.Result(string(line)) }}
	progress := &text.Lines{Limit: 16 << 10, Each: func(line []byte) {
		_, _ = fmt.Fprintf(os.Stderr, "%s%s | %s\n", l.prefix, text.Line(id, 60), line)
	}}

	before := l.useOf(id)
	result, err := proc.Run(ctx, proc.Cmd{
		Args:   slices.Concat([]string{self, "ship"}, l.flags, limits, []string{"--", id}),
		Dir:    l.project.Dir,
		Env:    l.env,
		Stdout: results,
		Stderr: progress,
		Grace:  2 * time.Minute,
	})

	after := l.useOf(id)
	used := agent.Use{Dollars: after.Dollars - before.Dollars, Tokens: after.Tokens - before.Tokens}
	return shipped{lane: l, id: id, exit: result.Exit, used: used, err: err}
}

func (l *lane) useOf(id string) (used agent.Use) {
	log, err := journal.Read(l.project.Run(ship.BranchOf(id)).JournalDir(), journal.Quietly)
	if err != nil {
		return used
	}

	for _, e := range log.Entries {
		used.Tokens += e.Tokens
		if e.Cost != nil {
			used.Dollars += *e.Cost
		}
	}
	return used
}

// ended takes in a child's ending.
func (l *lane) ended(child shipped) {
	delete(l.running, child.id)
	l.queue.Ended(child.id)

	if l.halt == nil {
		l.halt = child.err
	}
	if child.exit != 0 {
		l.failed[child.id] = child.exit
	}
}
