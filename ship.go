package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"loopty/internal/config"
	"loopty/internal/flow/ship"
	"loopty/internal/flow/spec"
	"loopty/internal/flow/tdd"
	"loopty/internal/forge"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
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
	o := ship.Options{Settings: s.Settings, Force: force, NewFlow: len(in.layers.Flags["flow"]) > 0,
		Queued: os.Getenv(queuedVariable) != "", Discard: in.discardRun, Warn: in.ui.Warn,
		Host: func(ctx context.Context, job *ship.Job, from string) error { return in.hostItem(ctx, s, job, from) }}
	job, err := p.Prepare(ctx, ref, o)
	switch {
	case err != nil:
		return err
	case s.DryRun:
		goal, err := in.project.render("item", ship.Prompt("item"), job)
		if err == nil && s.Flow == "goal" {
			goal, err = in.project.workPrompt(1, s.Interval, goal, describeChecks(&s.Loop, new(config.Goal), nil))
		}
		return cmp.Or(err, in.printSettings(goal))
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
	switch stop := asStop(err); {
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

// hostItem opens an item's run, and has the chosen flow build it.
func (in *invocation) hostItem(ctx context.Context, s *shipSettings, job *ship.Job, from string) error {
	goal, err := in.project.render("item", ship.Prompt("item"), job)
	if err != nil {
		return err
	}
	s.Branch, s.Worktree = job.Branch, true
	if err := in.project.retireRun(s.Branch); err != nil {
		return err
	}
	// An empty configuration keeps `gh auth token` from answering an agent.
	o := runOptions{goal: goal, from: from, maxSpawns: s.MaxSpawns, hide: []string{"GH_CONFIG_DIR=" + in.project.run(s.Branch).private("gh")}}
	wish := spec.Options{Wish: job.Request, OnFail: s.OnFail, Dir: in.project.relative(in.project.dir)}
	if job.Flow == "spec" {
		if err := config.Declare(&wish.Settings).Load(in.layers); err != nil {
			return err
		}
		dir, err := in.project.specDir(wish.SpecDir)
		if err != nil {
			return err
		}
		wish.Files = spec.FilesFor(dir, filepath.Base(job.Branch))
		o.outside = wish.Outside(wish.Dir)
	}
	links := map[string]string{}
	for _, skill := range s.Skills {
		for _, folder := range []string{".claude", ".agents"} {
			link := in.project.relative(filepath.Join(in.project.dir, folder, "skills", filepath.Base(skill)))
			if in.project.repo.Resolve(from+":"+link) == "" {
				links[link], o.outside = skill, append(o.outside, link)
			}
		}
	}
	return in.runFlow(ctx, &s.Loop, o, func(ctx context.Context, l *loop) error {
		for link, skill := range links {
			link = filepath.Join(l.repo.Root, link)
			_ = os.Remove(link)
			if err := cmp.Or(os.MkdirAll(filepath.Dir(link), 0o777), os.Symlink(skill, link)); err != nil {
				return err
			}
		}
		if err := job.Build(ctx, l, l.repo, func() error { return l.buildItem(ctx, s, job, wish) }); err != nil {
			return err
		}
		s.MaxIters = 0 // -n limits the building. Fix rounds have limits of their own.
		if line := s.suite(job.Flow, l.dir); line != "" && !slices.Contains(s.Verify, line) {
			s.Verify = append(s.Verify, line)
		}
		return job.Land(ctx, s.Verify)
	})
}

func (l *loop) buildItem(ctx context.Context, s *shipSettings, job *ship.Job, o spec.Options) (err error) {
	switch kind := tdd.Kind(job.Flow); kind {
	case tdd.Feature, tdd.Bugfix:
		err = l.runTDD(ctx, job.Request, tddOptions(kind, s.testFirst.Settings, &s.Loop))
	case "spec":
		o.Repo, o.Person = l.repo, l.person()
		if o.Base, err = l.repo.MergeBase(job.Base(), "HEAD"); err == nil {
			_, err = spec.Run(ctx, l, o)
		}
	default:
		var st stage.Stage
		s.MaxIters = cmp.Or(s.MaxIters, 3)
		if st, err = l.goalStage(ctx, new(config.Goal)); err == nil {
			_, err = l.Run(ctx, st)
		}
	}
	if asStop(err).Reason == stage.MaxIters {
		return stage.Stopf(stage.Partial, "not done after %s", text.Count(s.MaxIters, "iteration")).Hintf("-n allows more")
	}
	return err
}

// suite returns the test command of a test-first flow, which later merges and fixes must pass too.
// It is "" where the flow's plan chose the command.
func (s *shipSettings) suite(flow, dir string) (line string) {
	switch tdd.Kind(flow) {
	case tdd.Bugfix:
		line, _ = s.TestCommand(dir) // Building has reported it if there is none.
	case tdd.Feature:
		line = s.Test
	}
	return line
}

// retireRun renames a run whose branch is gone, or a reopened item would find its stages already passed.
func (p project) retireRun(branch string) error {
	old := p.run(branch)
	if len(filesIn(old.journalDir())) == 0 || p.repo.HasBranch(branch) {
		return nil
	}
	retired := old
	for n := 1; len(filesIn(retired.journalDir())) > 0; n++ {
		retired = p.run(fmt.Sprintf("%s.old-%d", branch, n))
	}
	_ = os.Rename(old.state, retired.state) // A fresh clone has none.
	return os.Rename(old.record, retired.record)
}

// discardRun removes a finished run's worktree and branch. Its journal stays, and its work is pinned.
func (in *invocation) discardRun(branch string) error {
	p := in.project
	release, err := p.lockWorktrees()
	if err != nil {
		return err
	}
	defer release()
	folder := p.run(branch).folder
	dir, refs := p.file("worktrees", folder), "refs/loopty/"+folder
	ref, err := pinUncommitted(dir, refs+"/uncommitted")
	if err != nil {
		return err
	} else if ref != "" {
		in.ui.Say("the uncommitted files of its worktree are kept at %s", ref)
	}
	return p.repo.DropWorktree(dir, branch, refs+"/shipped")
}

// pinUncommitted returns the ref that it made, or "" if the worktree holds nothing that would be lost.
func pinUncommitted(dir, ref string) (string, error) {
	if _, missing := os.Stat(filepath.Join(dir, ".git")); missing != nil {
		return "", nil
	}
	repo, err := git.Open(dir)
	if err != nil {
		return "", err
	}
	index, survey, err := repo.NewIndex(filepath.Join(repo.GitDir, "leftover-index"))
	isSkillLink := func(file string) bool {
		_, notLink := os.Readlink(filepath.Join(dir, file))
		return notLink == nil && path.Base(path.Dir(file)) == "skills"
	}
	files := slices.Concat(survey.Edited, slices.DeleteFunc(survey.Untracked, isSkillLink))
	if err != nil || len(files) == 0 {
		return "", err
	}
	tree, err := index.Add("HEAD", files)
	if err != nil {
		return "", err
	}
	return repo.Pin(ref, tree, "Uncommitted files of a removed worktree", "HEAD")
}
