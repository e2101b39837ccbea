package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"loopty/internal/config"
	"loopty/internal/flow/ship"
	"loopty/internal/flow/spec"
	"loopty/internal/flow/tdd"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// hostItem opens an item's run, has the chosen flow build it, and sees the pull request through.
func (in *invocation) hostItem(ctx context.Context, s *shipSettings, job *ship.Job, from string) error {
	goal, err := in.project.render("item", ship.Prompt("item"), job)
	if err != nil {
		return err
	}
	s.Branch, s.Worktree = job.Branch, true
	if err := cmp.Or(in.project.retireRun(s.Branch), in.abortKilledMerge(s.Branch)); err != nil {
		return err
	}
	links := in.project.skillLinks(s.Skills, from)
	o := runOptions{goal: goal, from: from, maxSpawns: s.MaxSpawns, outside: slices.Collect(maps.Keys(links))}
	// An empty configuration keeps `gh auth token` from answering an agent.
	o.hide = []string{"GH_CONFIG_DIR=" + in.project.run(s.Branch).private("gh")}
	var wish spec.Options
	if job.Flow == "spec" {
		if wish, err = in.wishFor(s, job); err != nil {
			return err
		}
		o.outside = append(o.outside, wish.Outside(wish.Dir)...)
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
		// What a test-first flow held its commits to, later merges and fixes must pass as well.
		plan, _ := l.journal.whole(l.journal.last(func(e *stage.Entry) bool { return e.Role == stage.Plan && e.Result != "" }))
		for _, line := range tddOptions(tdd.Kind(job.Flow), s.testFirst.Settings, &s.Loop).Gates(plan.Body, l.dir) {
			if !slices.Contains(s.Verify, line) {
				s.Verify = append(s.Verify, line)
			}
		}
		return job.Land(ctx, s.Verify)
	})
}

// skillLinks maps each link to make, from the repository's root, to its skill. One that the commit has already is left alone.
func (p project) skillLinks(skills []string, commit string) map[string]string {
	links := map[string]string{}
	for _, skill := range skills {
		for _, folder := range []string{".claude", ".agents"} {
			if link := p.relative(filepath.Join(p.dir, folder, "skills", filepath.Base(skill))); p.repo.Resolve(commit+":"+link) == "" {
				links[link] = skill
			}
		}
	}
	return links
}

// wishFor puts an item to the spec flow, whose own settings ship has no flags for.
func (in *invocation) wishFor(s *shipSettings, job *ship.Job) (spec.Options, error) {
	wish := spec.Options{Wish: job.Request, OnFail: s.OnFail, Verify: s.Verify, Dir: in.project.relative(in.project.dir)}
	if err := config.Declare(&wish.Settings).Load(in.layers); err != nil {
		return wish, err
	}
	dir, err := in.project.specDir(wish.SpecDir)
	wish.Files = spec.FilesFor(dir, filepath.Base(job.Branch))
	return wish, err
}

// firstPrompt is what --dry-run shows.
func (in *invocation) firstPrompt(s *shipSettings, job *ship.Job) (string, error) {
	switch kind := tdd.Kind(job.Flow); kind {
	case tdd.Feature, tdd.Bugfix:
		o := tddOptions(kind, s.testFirst.Settings, &s.Loop)
		if kind == tdd.Bugfix {
			o.Test, _ = s.TestCommand(in.project.dir) // A real run reports it if there is none.
		}
		return tdd.FirstPrompt(in.project.render, job.Request, o)
	case "spec":
		wish, err := in.wishFor(s, job)
		if err != nil {
			return "", err
		}
		return spec.FirstPrompt(in.project.render, in.project.dir, wish)
	}
	goal, err := in.project.render("item", ship.Prompt("item"), job)
	if err != nil {
		return "", err
	}
	return in.project.workPrompt(1, s.Interval, goal, describeChecks(&s.Loop, new(config.Goal), nil))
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
	if stage.AsStop(err).Reason == stage.MaxIters {
		return stage.Stopf(stage.Partial, "not done after %s", text.Count(s.MaxIters, "iteration")).Hintf("-n allows more")
	}
	return err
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

// abortKilledMerge takes back a merge of the base that a kill cut short. One that an agent was at is the loop's to recover.
func (in *invocation) abortKilledMerge(branch string) error {
	r := in.project.run(branch)
	tree := in.project.worktreeOf(r)
	if state := r.readLive(); tree == nil || !state.killed() || state.Pending != nil || tree.Unfinished() != "merge" {
		return nil
	}
	ref, err := r.pinUncommitted(tree)
	if err != nil {
		return err
	} else if ref != "" {
		in.ui.Say("a merge that a kill cut short is taken back, and kept at %s", ref)
	}
	return tree.AbortMerge()
}

// worktreeOf returns nil for a run that has none.
func (p project) worktreeOf(r run) *git.Repo {
	dir := p.file("worktrees", r.folder)
	if _, missing := os.Stat(filepath.Join(dir, ".git")); missing != nil {
		return nil
	}
	tree, _ := git.Open(dir)
	return tree
}

// discardRun removes a finished run's worktree and branch. Its journal stays, and its work is pinned.
func (in *invocation) discardRun(branch string) error {
	p := in.project
	release, err := p.lockWorktrees()
	if err != nil {
		return err
	}
	defer release()
	r := p.run(branch)
	if tree := p.worktreeOf(r); tree != nil {
		ref, err := r.pinUncommitted(tree)
		if err != nil {
			return err
		} else if ref != "" {
			in.ui.Say("the uncommitted files of its worktree are kept at %s", ref)
		}
	}
	return p.repo.DropWorktree(p.file("worktrees", r.folder), branch, "refs/loopty/"+r.folder+"/shipped")
}

// pinUncommitted returns the ref that it made, or "" if the worktree holds nothing that would be lost.
func (r run) pinUncommitted(repo *git.Repo) (string, error) {
	index, survey, err := repo.NewIndex(filepath.Join(repo.GitDir, "leftover-index"))
	isSkillLink := func(file string) bool {
		_, notLink := os.Readlink(filepath.Join(repo.Root, file))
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
	return repo.Pin("refs/loopty/"+r.folder+"/uncommitted", tree, "Uncommitted files of a worktree", "HEAD")
}
