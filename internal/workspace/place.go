package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// CheckPlace refuses, before anything is changed, what git would refuse later.
func CheckPlace(ctx context.Context, p run.Project, s *config.Loop, goalFile string) error {
	if s.Branch == run.DefaultRun {
		return stage.Stopf(stage.Usage, "%q is the name of the plain loop's run", s.Branch).
			Hintf("choose another branch name")
	}
	if s.Branch != "" {
		if err := p.Git().CheckBranchName(s.Branch); err != nil {
			return err
		}
	}

	if err := refuseFolderOfRepositories(p); err != nil {
		return err
	}
	mindsFiles := !s.IncludeDirty && !s.NoCommit && !s.Worktree
	if p.Repo == nil && mindsFiles {
		if err := refuseLooseFiles(p, goalFile); err != nil {
			return err
		}
	}

	if s.NoCommit {
		return nil
	}
	if err := p.Git().CheckIdentity(); err != nil || p.Repo == nil {
		return err
	}
	return p.Repo.CheckSigning(ctx)
}

// refuseFolderOfRepositories keeps loopty from making a repository around others, whose changes it would never see.
func refuseFolderOfRepositories(p run.Project) error {
	if p.Repo != nil {
		return nil
	}

	var names []string
	folders, _ := os.ReadDir(p.Dir)
	for _, folder := range folders {
		if text.Exists(filepath.Join(p.Dir, folder.Name(), ".git")) {
			names = append(names, folder.Name())
		}
	}
	if len(names) == 0 {
		return nil
	}
	return stage.Stopf(stage.Usage, "this folder is no git repository, and holds repositories of its own: %s",
		text.List(names)).
		Hintf("loopty commits to one repository; start it in each, as with loopty -C %s", text.Quote(names[0]))
}

// refuseLooseFiles keeps loopty from making a repository of a folder that holds more than a goal.
func refuseLooseFiles(p run.Project, goalFile string) error {
	files, err := os.ReadDir(p.Dir)
	if err != nil {
		return err
	}

	var names []string
	for _, f := range files {
		if path := filepath.Join(p.Dir, f.Name()); path != p.File() && path != goalFile {
			names = append(names, f.Name())
		}
	}
	if len(names) == 0 {
		return nil
	}
	return stage.Stopf(stage.Usage, "this folder is not a git repository, and has uncommitted files: %s",
		text.List(names)).
		Hintf("pass --include-dirty to run git init and commit them first, or do that yourself")
}

// Place finds the checkout that a run works in, and makes its worktree if need be.
// No worktree can be removed until release is called, so the caller locks the checkout first.
func Place(o Options) (w *Workspace, release func(), err error) {
	if !o.Settings.Worktree {
		// The run may be at work in a worktree, whose lock is not this checkout's.
		if state := o.Run.ReadLive(); state.Running() && state.Dir != o.Project.Dir {
			return nil, nil, run.LockedBy(state.Process.PID)
		}
		return &Workspace{Options: o, repo: o.Project.Repo}, func() {}, nil
	}

	release, err = lockWorktrees(o.Project)
	if err != nil {
		return nil, nil, err
	}
	w, err = placeInWorktree(o)
	if err != nil {
		release()
		return nil, nil, err
	}
	return w, release, nil
}

func placeInWorktree(o Options) (*Workspace, error) {
	p := o.Project
	if err := p.HideRecord(); err != nil {
		return nil, err
	}
	if err := p.Repo.EnsureCommit(); err != nil {
		return nil, err
	}

	dir, err := p.WorktreeFor(o.Run, o.Settings.WorktreeDir)
	if err != nil {
		return nil, err
	}
	if err := p.RecordWorktree(o.Run, dir); err != nil {
		return nil, err
	}
	if err := hideWorktree(p, dir); err != nil {
		return nil, err
	}

	repo, err := p.Repo.AddWorktree(dir, o.Settings.Branch, o.From)
	if err != nil {
		return nil, err
	}

	w := &Workspace{Options: o, repo: repo}
	if err := os.MkdirAll(w.Dir(), 0o777); err != nil {
		return nil, fmt.Errorf("making the project's folder in the worktree: %w", err)
	}
	return w, nil
}

// hideWorktree keeps a worktree that the user has put inside the checkout out of `git status`.
func hideWorktree(p run.Project, dir string) error {
	within := p.Relative(dir)
	if !filepath.IsLocal(within) || git.IsOurs(within) || text.Exists(dir) {
		return nil
	}
	return p.Repo.Exclude([]string{within})
}
