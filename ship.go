package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"loopty/internal/config"
	"loopty/internal/flow/ship"
	"loopty/internal/flow/tdd"
	"loopty/internal/forge"
	"loopty/internal/stage"
)

// shipSettings is what ship and watch have in common.
type shipSettings struct {
	ship.Settings
	ship.Place
	Jobs int `flag:"jobs,j" basic:"yes" default:"1" min:"1" help:"how many items to work on at once"`
	config.Loop
	testFirst
}

type testFirst struct{ tdd.Settings }

// queuedVariable tells `loopty ship ID` that ship --all or watch started it.
const queuedVariable = "LOOPTY_QUEUED"

func shipCommand() command {
	s := new(shipSettings)
	var own struct {
		All   bool `flag:"all" basic:"yes" file:"no" help:"work through all that is or becomes ready"`
		Force bool `flag:"force" file:"no" help:"take the item even if it is blocked"`
	}
	return command{name: "ship", operands: "[ID]", group: groupFlows, files: true, settings: []any{&own, s},
		summary: "take a backlog item, by default the next, to a merged pull request",
		run: func(ctx context.Context, in *invocation) error {
			if !own.All {
				return in.shipOne(ctx, s, own.Force)
			}
			if len(in.operands) > 0 || own.Force {
				return stage.Stopf(stage.Usage, "--all takes neither an item nor --force").Hintf("ship that item by itself")
			}
			lane, err := in.newLane(ctx, s, true)
			if err != nil {
				return err
			}
			return in.dispatchItems(ctx, s, []*shipLane{lane}, false)
		}}
}

func (in *invocation) checkShip(s *shipSettings) error {
	if s.NoCommit || s.Branch != "" || s.IncludeDirty {
		return stage.Stopf(stage.Usage, "%s commits on a branch and in a worktree of its own", in.command.name).
			Hintf("leave out --no-commit, --branch and --include-dirty; --into names the base branch")
	}
	for i, dir := range s.Skills {
		// From a flag it is where the user is; from a file, where the project is.
		if _, err := os.Stat(dir); err != nil && !filepath.IsAbs(dir) {
			dir = filepath.Join(in.project.dir, dir)
		}
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return stage.Stopf(stage.Usage, "--skill: %s is not a folder", s.Skills[i]).Hintf("name the folder that holds the SKILL.md")
		}
		s.Skills[i], _ = filepath.Abs(dir)
	}
	return cmp.Or(s.Check(), s.testFirst.Check(), s.Validate())
}

func (in *invocation) shipOne(ctx context.Context, s *shipSettings, force bool) error {
	if err := in.checkShip(s); err != nil {
		return err
	}
	p, err := in.openBacklog(ctx, s.Place, s.MaxWait, s.NoWatch)
	if err != nil {
		return err
	}
	ref, err := in.chooseItem(ctx, p)
	if err != nil {
		return err
	}
	if s.TrackJournal && p.MergesHere() {
		s.TrackJournal = false
		in.ui.Warn("--track-journal is left out: with no remote, the merge would overwrite the run's own journal")
	}
	o := ship.Options{Settings: s.Settings, Force: force, NewFlow: len(in.layers.Flags["flow"]) > 0,
		Queued: os.Getenv(queuedVariable) != "", Discard: in.discardRun, Warn: in.ui.Warn,
		Host: func(ctx context.Context, job *ship.Job, from string) error { return in.hostItem(ctx, s, job, from) }}
	job, err := p.Prepare(ctx, ref, o)
	switch {
	case err != nil:
		return err
	case s.DryRun:
		prompt, err := in.firstPrompt(s, job)
		if err != nil {
			return err
		}
		return in.printSettings(prompt)
	case s.Detach:
		return in.detach(ctx, "")
	}
	// Gone from this process, the tokens reach no commit hook or --notify either.
	for _, name := range slices.Concat(forge.TokenVariables, []string{queuedVariable}) {
		_ = os.Unsetenv(name)
	}
	in.runName, in.notify = job.Branch, s.Notify
	err = job.Ship(ctx)
	if o.Queued {
		in.closing = nil // Advice on one run is noise among many.
	}
	switch stop := stage.AsStop(err); {
	case errors.Is(err, ship.ErrNotMine) && o.Queued:
		in.runName = ""
		return nil
	case stop.Reason == stage.Locked:
		in.notify = "" // The worker that has the item has its own to give.
	case stop.Reason == stage.MaxCost || stop.Reason == stage.MaxTime:
		stop.Code = stage.ExitShort // The item is not merged.
	}
	if job.URL != "" && !in.wantsJSON() {
		in.ui.Result(job.URL)
	}
	return err
}

// chooseItem returns what the user named, or else the first item that is ready.
func (in *invocation) chooseItem(ctx context.Context, p *ship.Project) (string, error) {
	if len(in.operands) > 0 {
		ref := in.operands[0]
		if path, err := filepath.Abs(ref); err == nil && filepath.Ext(ref) != "" {
			if path, err = filepath.EvalSymlinks(path); err == nil && filepath.Dir(path) != in.project.dir {
				ref = path
			}
		}
		return ref, nil
	}
	rows, err := p.Board(ctx, false)
	if i := slices.IndexFunc(rows, func(r ship.Row) bool { return r.Status == ship.Ready }); i >= 0 {
		return rows[i].ID, nil
	} else if err != nil {
		return "", err
	}
	return "", leftOver(rows, "no item is ready")
}
