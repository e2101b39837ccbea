package flow

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/cli"
	"loopty/internal/command/report"
	"loopty/internal/config"
	"loopty/internal/flow/ship"
	"loopty/internal/flow/ship/backlog"
	"loopty/internal/flow/ship/forge"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// briefWait is how long a command that should return at once sits out a rate limit or an outage.
const briefWait = 15 * time.Second

// openBacklog waits up to maxWait whenever the forge asks for that.
func openBacklog(ctx context.Context, in *cli.Invocation, at ship.Place, maxWait time.Duration) (*ship.Project, error) {
	p := in.Project
	if p.Repo == nil {
		return nil, stage.Stopf(stage.Usage, "a backlog needs a git repository, and %s is in none", p.Dir).
			Hintf("run `git init`, then `loopty init --backlog`")
	}

	pause := func(ctx context.Context, d time.Duration, why string) error {
		in.UI.Step(0, "wait", fmt.Sprintf("%s; trying again in %s", why, text.Duration(d)))
		return rest.Sleep(ctx, d)
	}
	login := forge.Login{Tokens: forge.Tokens(), Named: usersAddresses(in), MaxWait: maxWait, Pause: pause}
	return ship.Open(ctx, p.Repo, p.Relative(p.Dir), at, login)
}

// usersAddresses returns the addresses of forges and sources that come from a flag, a variable or an untracked file.
func usersAddresses(in *cli.Invocation) []string {
	var place ship.Place
	set := config.Declare(&place)
	if set.Load(in.Layers) != nil {
		return nil // The command reports that mistake itself.
	}

	set.IgnoreTracked("forge-url")
	addresses := []string{place.ForgeURL}
	if !set.IsTracked("sources") {
		specs, _ := backlog.Specs(&place.Sources)
		for _, spec := range specs {
			addresses = append(addresses, spec.URL)
		}
	}
	return addresses
}

// allowOffline lets a command that only reads go on with what was last fetched.
func allowOffline(in *cli.Invocation, p *ship.Project) {
	p.Offline = func(err error) { in.UI.Warn("claims and items may be out of date: %s", text.Line(err.Error(), 300)) }
}

// configuredPlace is for the commands that have no flags of ship's. Given says that the user has set any of it.
func configuredPlace(in *cli.Invocation) (place ship.Place, given bool, err error) {
	set := config.Declare(&place)
	err = set.Load(config.Layers{Config: in.Project.ConfigFile(), Known: in.KnownSettings()})
	return place, slices.ContainsFunc(set.Names(), set.Given), err
}

func configuredBacklog(ctx context.Context, in *cli.Invocation) (*ship.Project, error) {
	place, _, err := configuredPlace(in)
	if err != nil {
		return nil, err
	}
	return openBacklog(ctx, in, place, briefWait)
}

// itemText returns an item's title and body.
func itemText(ctx context.Context, in *cli.Invocation, ref string) (string, error) {
	p, err := configuredBacklog(ctx, in)
	if err != nil {
		return "", err
	}
	allowOffline(in, p)

	item, err := p.Find(ctx, ref)
	if err != nil {
		return "", err
	}
	return ship.Text(ctx, item)
}

// ProbeBacklog is ship's part of `loopty doctor`. It has nothing to say of a project without a backlog, and asks it
// for no token.
func ProbeBacklog(ctx context.Context, in *cli.Invocation, found func(name, detail string, err error)) {
	_, given, _ := configuredPlace(in)
	files, _ := filepath.Glob(filepath.Join(in.Project.Dir, "backlog", "*.md"))
	if !given && len(files) == 0 {
		return
	}

	p, err := configuredBacklog(ctx, in)
	if err != nil {
		found("backlog", "", err)
		return
	}
	p.Doctor(ctx, found)
}

// chooseItem returns what the user named, or else the first item that is ready.
func chooseItem(ctx context.Context, in *cli.Invocation, p *ship.Project) (string, error) {
	if len(in.Operands) > 0 {
		return namedItem(in, in.Operands[0]), nil
	}

	rows, err := p.Board(ctx, false)
	if i := slices.IndexFunc(rows, func(r ship.Row) bool { return r.Status == ship.Ready }); i >= 0 {
		return rows[i].ID, nil
	}
	if err != nil {
		return "", err
	}
	return "", leftOver(rows, "no item is ready")
}

// namedItem makes the name of a file absolute, since the user may be in another folder than the project's.
func namedItem(in *cli.Invocation, ref string) string {
	path, err := filepath.Abs(ref)
	if err != nil || filepath.Ext(ref) == "" {
		return ref
	}

	path, err = filepath.EvalSymlinks(path)
	if err != nil || filepath.Dir(path) == in.Project.Dir {
		return ref
	}
	return path
}

// leftOver is how a backlog stands when nothing more can be started.
func leftOver(rows []ship.Row, message string) *stage.Stop {
	const shown = 10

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

	if len(left) == 0 {
		return stage.Stopf(stage.Done, "no item is open")
	}
	if len(left) > shown {
		left = append(left[:shown], fmt.Sprintf("and %d more", len(left)-shown))
	}
	return stage.Stopf(reason, "%s\n  %s", message, strings.Join(left, "\n  ")).Hintf("`loopty list` shows them all")
}

// List shows the backlog.
func List() cli.Command {
	place := new(ship.Place)
	return cli.Command{
		Name:       "list",
		Summary:    "show the backlog, and what is ready, blocked, claimed, parked or closed",
		Group:      cli.GroupFlows,
		Settings:   []any{place},
		ReadsFiles: true,
		Action:     func(ctx context.Context, in *cli.Invocation) error { return list(ctx, in, *place) },
	}
}

func list(ctx context.Context, in *cli.Invocation, place ship.Place) error {
	p, err := openBacklog(ctx, in, place, briefWait)
	if err != nil {
		return err
	}
	allowOffline(in, p)

	rows, err := p.Board(ctx, true)
	switch {
	case err != nil:
		return err
	case in.WantsJSON():
		return in.UI.JSON(rows)
	case len(rows) == 0:
		return stage.Stopf(stage.Done, "the backlog is empty; `loopty init --backlog` starts one")
	}

	grid := [][]string{{"ID", "STATUS", "TITLE", "DEPENDS ON"}}
	for _, r := range rows {
		dependsOn := text.Line(text.List(r.DependsOn), 300)
		grid = append(grid, []string{text.Line(r.ID, 300), string(r.Status), text.Line(r.Title, 50), dependsOn})
	}

	lines := report.Aligned(grid)
	for i, r := range rows {
		lines[i+1] = strings.TrimRight(lines[i+1], " \n") + "\n"
		if r.Note != "" && !r.WaitsForItsOneDependency() {
			lines[i+1] += "    " + text.Line(r.Note, 500) + "\n"
		}
	}
	in.UI.Result(strings.Join(lines, ""))
	return nil
}

// Approve opens the gate at which an item waits.
func Approve() cli.Command {
	place := new(ship.Place)
	return cli.Command{
		Name:       "approve",
		Operands:   "ID",
		Summary:    "open the gate at which an item waits",
		Group:      cli.GroupFlows,
		Settings:   []any{place},
		ReadsFiles: true,
		Action:     func(ctx context.Context, in *cli.Invocation) error { return approve(ctx, in, *place) },
	}
}

func approve(ctx context.Context, in *cli.Invocation, place ship.Place) error {
	p, err := openBacklog(ctx, in, place, briefWait)
	if err != nil {
		return err
	}

	job, gate, err := p.Approve(ctx, namedItem(in, in.Operands[0]))
	if err != nil {
		return err
	}
	return in.Tell(job.Branch, "Approved %s: %s. If no worker is waiting, run your ship or watch command again.",
		job.ID(), gate)
}
