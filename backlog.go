package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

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

func (in *invocation) configuredBacklog(ctx context.Context) (p *ship.Project, given bool, err error) {
	place, given, err := in.configuredPlace()
	if err == nil {
		p, err = in.openBacklog(ctx, place, briefWait, true)
	}
	return p, given, err
}

// isItem reports whether an operand names a backlog item: #482, PROJ-7, source:name or a URL.
func isItem(ref string) bool { return backlog.IsReference(ref) }

// itemText returns an item's title and body.
func (in *invocation) itemText(ctx context.Context, ref string) (string, error) {
	p, _, err := in.configuredBacklog(ctx)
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
	_, given, _ := in.configuredPlace()
	if files, _ := filepath.Glob(filepath.Join(in.project.dir, "backlog", "*.md")); !given && len(files) == 0 {
		return nil
	}
	p, _, err := in.configuredBacklog(ctx)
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
	cells, widths := [][]string{{"ID", "STATUS", "TITLE", "DEPENDS ON", ""}}, make([]int, 3)
	for _, r := range rows {
		if strings.HasPrefix(r.Note, "waits for ") && len(r.DependsOn) == 1 {
			r.Note = "" // The last column says as much.
		}
		cells = append(cells, []string{text.Line(r.ID, 300), string(r.Status), text.Line(r.Title, 50), text.Line(text.List(r.DependsOn), 300), text.Line(r.Note, 500)})
	}
	for _, row := range cells {
		for i := range widths {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	var table strings.Builder
	for _, c := range cells {
		table.WriteString(strings.TrimRight(fmt.Sprintf("%-*s  %-*s  %-*s  %s", min(widths[0], 40), c[0], widths[1], c[1], widths[2], c[2], c[3]), " ") + "\n")
		if c[4] != "" {
			table.WriteString("    " + c[4] + "\n")
		}
	}
	in.ui.Result(table.String())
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
	rows = slices.DeleteFunc(slices.Clone(rows), func(r ship.Row) bool { return r.Status == ship.Closed })
	if len(rows) == 0 {
		return stage.Stopf(stage.Done, "no item is open")
	}
	reason := stage.Done
	for _, r := range rows {
		switch {
		case r.Status == ship.Parked || r.NeedsPerson():
			reason = stage.Blocked
		case r.Status == ship.Claimed && reason == stage.Done:
			reason = stage.Unavailable
		}
	}
	return stage.Stopf(reason, "%s\n  %s", message, strings.Join(standing(rows), "\n  ")).Hintf("`loopty list` shows them all")
}

// standing has a line for each of the first few rows.
func standing(rows []ship.Row) (lines []string) {
	const shown = 10
	for _, r := range rows[:min(len(rows), shown)] {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", r.ID, r.Status, r.Note), ": "))
	}
	if len(rows) > shown {
		lines = append(lines, fmt.Sprintf("and %d more", len(rows)-shown))
	}
	return lines
}
