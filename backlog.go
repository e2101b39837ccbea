package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/backlog"
	"loopty/internal/config"
	"loopty/internal/flow/ship"
	"loopty/internal/forge"
	"loopty/internal/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// briefWait is how long a command that should return at once sits out a rate limit or an outage.
const briefWait = 15 * time.Second

func (in *invocation) openBacklog(ctx context.Context, place ship.Place, maxWait time.Duration, brief bool) (*ship.Project, error) {
	login := forge.Login{Tokens: forge.Tokens(), MaxWait: maxWait, Pause: func(ctx context.Context, d time.Duration, why string) error {
		in.ui.Step(0, "wait", fmt.Sprintf("%s; trying again in %s", why, text.Duration(d)))
		return rest.Sleep(ctx, d)
	}}
	if brief {
		login.MaxWait = min(maxWait, briefWait)
	}
	if in.project.repo == nil {
		return nil, stage.Stopf(stage.Usage, "a backlog needs a git repository, and %s is in none", in.project.dir).Hintf("run `git init`, then `loopty init --backlog`")
	}
	return ship.Open(ctx, in.project.repo, in.project.relative(in.project.dir), place, login)
}

func (in *invocation) warnOffline(err error) {
	in.ui.Warn("claims and items may be out of date: %s", text.Line(err.Error(), 300))
}

// configuredPlace is for the commands that have no flags of ship's. given says that the user has set any of it.
func (in *invocation) configuredPlace() (place ship.Place, given bool, err error) {
	set := config.Declare(&place)
	err = set.Load(config.Layers{Config: in.project.file("config.yaml"), Known: knownSettings()})
	return place, slices.ContainsFunc(set.Names(), set.Given), err
}

func (in *invocation) configuredBacklog(ctx context.Context) (*ship.Project, error) {
	place, _, err := in.configuredPlace()
	if err != nil {
		return nil, err
	}
	return in.openBacklog(ctx, place, briefWait, true)
}

// isItem reports whether an operand names a backlog item: #482, PROJ-7, source:name or a URL.
func isItem(ref string) bool { return backlog.IsReference(ref) }

// itemText returns an item's title and body.
func (in *invocation) itemText(ctx context.Context, ref string) (string, error) {
	p, err := in.configuredBacklog(ctx)
	if err != nil {
		return "", err
	}
	p.Offline = in.warnOffline
	item, err := p.Find(ctx, ref)
	if err != nil {
		return "", err
	}
	return ship.Text(ctx, item)
}

// backlogDoctor has nothing to say of a project without a backlog, and asks it for no token.
func (in *invocation) backlogDoctor(ctx context.Context) []ship.Probe {
	place, given, err := in.configuredPlace()
	if files, _ := filepath.Glob(filepath.Join(in.project.dir, "backlog", "*.md")); !given && len(files) == 0 {
		return nil
	}
	var p *ship.Project
	if err == nil {
		p, err = in.openBacklog(ctx, place, briefWait, true)
	}
	if err != nil {
		return []ship.Probe{{Name: "backlog", Err: err}}
	}
	return p.Doctor(ctx)
}

func listCommand() command {
	place := new(ship.Place)
	return command{name: "list", group: groupFlows, files: true, settings: []any{place},
		summary: "show the backlog, and what is ready, blocked, claimed, parked or closed",
		run: func(ctx context.Context, in *invocation) error {
			p, err := in.openBacklog(ctx, *place, briefWait, true)
			if err != nil {
				return err
			}
			p.Offline = in.warnOffline
			rows, err := p.Board(ctx, true)
			if err != nil {
				return err
			}
			return in.printBoard(rows)
		}}
}

func (in *invocation) printBoard(rows []ship.Row) error {
	if in.wantsJSON() {
		return in.ui.JSON(rows)
	}
	if len(rows) == 0 {
		return stage.Stopf(stage.Done, "the backlog is empty; `loopty init --backlog` starts one")
	}
	grid := [][]string{{"ID", "STATUS", "TITLE", "DEPENDS ON"}}
	for _, r := range rows {
		grid = append(grid, []string{text.Line(r.ID, 300), string(r.Status), text.Line(r.Title, 50), text.Line(text.List(r.DependsOn), 300)})
	}
	lines := aligned(grid)
	for i, r := range rows {
		lines[i+1] = strings.TrimRight(lines[i+1], " \n") + "\n"
		if inLastColumn := len(r.DependsOn) == 1 && strings.HasPrefix(r.Note, "waits for "); r.Note != "" && !inLastColumn {
			lines[i+1] += "    " + text.Line(r.Note, 500) + "\n"
		}
	}
	in.ui.Result(strings.Join(lines, ""))
	return nil
}

func approveCommand() command {
	place := new(ship.Place)
	return command{name: "approve", operands: "ID", group: groupFlows, files: true, settings: []any{place},
		summary: "open the gate at which an item waits",
		run: func(ctx context.Context, in *invocation) error {
			p, err := in.openBacklog(ctx, *place, briefWait, true)
			if err != nil {
				return err
			}
			ref, err := in.chooseItem(ctx, p)
			if err != nil {
				return err
			}
			job, gate, err := p.Approve(ctx, ref)
			if err != nil {
				return err
			}
			return in.tell(in.project.run(job.Branch), "Approved %s: %s. If no worker is waiting, run your ship or watch command again.", job.ID(), gate)
		}}
}

// leftOver is how a backlog stands when nothing more can be started.
func leftOver(rows []ship.Row, message string) *stage.Stop {
	reason := stage.Done
	var left []string
	for _, r := range rows {
		switch {
		case r.Status == ship.Closed:
			continue
		case r.Status == ship.Parked || r.NeedsPerson():
			reason = stage.Blocked
		case r.Status == ship.Claimed && reason == stage.Done:
			reason = stage.Unavailable
		}
		left = append(left, strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", r.ID, r.Status, r.Note), ": "))
	}
	const shown = 10
	if len(left) == 0 {
		return stage.Stopf(stage.Done, "no item is open")
	} else if len(left) > shown {
		left = append(left[:shown], fmt.Sprintf("and %d more", len(left)-shown))
	}
	return stage.Stopf(reason, "%s\n  %s", message, strings.Join(left, "\n  ")).Hintf("`loopty list` shows them all")
}
