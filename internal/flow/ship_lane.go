package flow

import (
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

	return &lane{
		queue:   &ship.Queue{Project: p, Settings: s.ship, Pick: pick},
		project: in.Project,
		flags:   childFlags(in, s),
		env:     childEnv(in),
		running: map[string]bool{},
		failed:  map[string]int{},
	}, nil
}

func childFlags(in *cli.Invocation, s *shipSettings) []string {
	flags := []string{"--all=false"}
	for name, values := range in.Layers.Flags {
		switch name {
		case "all", "pick":
			continue
		case "skill":
			values = s.ship.Skills
		}
		for _, value := range values {
			flags = append(flags, "--"+name+"="+anchored(in, name, value))
		}
	}
	return flags
}

func childEnv(in *cli.Invocation) []string {
	env := []string{queuedVariable + "=1"}
	for _, setting := range in.Settings {
		value := os.Getenv(setting.Variable())
		if whole := anchored(in, setting.Name, value); whole != value {
			env = append(env, setting.Variable()+"="+whole)
		}
	}
	return env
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

// openRows returns the items that the lane could yet work on, as last planned.
func (l *lane) openRows() []ship.Row {
	var rows []ship.Row
	for _, row := range l.plan.Rows {
		begun := row.Status == ship.Claimed || row.Status == ship.Parked
		if begun || (l.queue.Pick && row.Status != ship.Closed) {
			row.ID = l.prefix + row.ID
			rows = append(rows, row)
		}
	}
	return rows
}
