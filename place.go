package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// recordIgnores hides what loopty manages, and itself, so that a run leaves `git status` as it was.
const recordIgnores = `# Written by loopty.
/.gitignore
/journal/
/last-run-summary.md
/lock.d/
/old-goals/
/runs/
/worktrees/
`

func (p project) hideRecord() error {
	if _, err := os.Lstat(p.file(".gitignore")); err == nil {
		return nil
	}
	return text.WriteFile(p.file(".gitignore"), []byte(recordIgnores))
}

// checkPlace refuses what git would refuse later.
func (l *loop) checkPlace() error {
	s, repo := l.settings, cmp.Or(l.project.repo, &git.Repo{Root: l.project.dir})
	if s.Branch == defaultRun {
		return stage.Stopf(stage.Usage, "%q is the name of the plain loop's run", s.Branch).Hintf("choose another branch name")
	}
	if s.Branch != "" {
		if err := repo.CheckBranchName(s.Branch); err != nil {
			return err
		}
	}
	if l.project.repo == nil && !s.IncludeDirty && !s.NoCommit && !s.Worktree {
		files, err := os.ReadDir(l.project.dir)
		var names []string
		for _, f := range files {
			if f.Name() != ".loopty" && filepath.Join(l.project.dir, f.Name()) != l.goalFile {
				names = append(names, f.Name())
			}
		}
		if err != nil || len(names) > 0 {
			return cmp.Or(err, error(stage.Stopf(stage.Usage, "this folder is not a git repository, and has uncommitted files: %s", text.List(names)).
				Hintf("pass --include-dirty to run git init and commit them first, or do that yourself")))
		}
	}
	if s.NoCommit {
		return nil
	}
	return repo.CheckIdentity()
}

// takePlace makes the repository and the worktree if need be, and locks the tree that the run works in.
func (l *loop) takePlace() (err error) {
	s, p := l.settings, &l.project
	if p.repo == nil {
		if p.repo, err = git.Init(p.dir); err != nil {
			return err
		}
		l.Say("made a git repository in %s", p.dir)
	}
	l.run, l.repo, l.dir = p.run(cmp.Or(s.Branch, defaultRun)), p.repo, p.dir
	if !s.Worktree {
		if state := l.run.readLive(); state.running() && state.Dir != l.dir {
			return lockedBy(state.Process.PID)
		}
		l.lock, err = takeLock(p.repo, p.file("lock.d", "pid"))
		return err
	}
	gate, err := p.lockWorktrees()
	if err != nil {
		return err
	}
	defer gate()
	if err := cmp.Or(p.hideRecord(), p.repo.EnsureCommit()); err != nil {
		return err
	}
	if l.repo, err = p.repo.AddWorktree(l.worktreeDir(), s.Branch, l.from); err != nil {
		return err
	}
	l.dir = filepath.Join(l.repo.Root, p.relative(p.dir))
	if err := os.MkdirAll(l.dir, 0o777); err != nil {
		return err
	}
	l.lock, err = takeLock(l.repo, "")
	return err
}

func (l *loop) worktreeDir() string { return l.project.file("worktrees", l.run.folder) }

// openTree goes to the run's branch, and tells carried work from the user's own.
func (l *loop) openTree(ctx context.Context) error {
	s := l.settings
	if unfinished := l.repo.Unfinished(); unfinished != "" && !s.Worktree {
		return stage.Stopf(stage.Git, "a git %s is half done here", unfinished).Hintf("finish it, or run git %s --abort", unfinished)
	}
	if _, branch := l.repo.Head(); s.Branch != "" && branch != s.Branch {
		survey, err := l.survey()
		if err == nil && !s.IncludeDirty && !s.NoCommit {
			err = refuseEdits(survey.Edited)
		}
		if err == nil {
			err = l.repo.Switch(s.Branch, l.from)
		}
		if err != nil {
			return err
		}
	}
	if err := l.prepareWorktree(ctx); err != nil {
		return err
	}
	survey, err := l.survey()
	if err != nil {
		return err
	}
	if err := cmp.Or(l.findTrackedRecord(), l.readRecord()); err != nil {
		return err
	}
	if err := l.claimTheirs(ctx, survey); err != nil {
		return err
	}
	if last := l.journal.last(anyEntry); l.memory.stalls > 0 && l.work.head != cmp.Or(last.Commit, last.Base) {
		if message, _ := l.work.Log("%B", "-1"); !strings.Contains(strings.Join(message, ""), "\nLoopty-") {
			l.memory.stalls = 0 // A person has committed.
		}
	}
	theirs := strings.Join(slices.Sorted(maps.Keys(l.work.Theirs)), "\x00")
	return replacePrivate(l.run.private("untracked"), []byte(theirs))
}

// survey starts the workspace afresh, and returns what git sees in it.
func (l *loop) survey() (git.Survey, error) {
	outside := l.outside
	if rel, err := filepath.Rel(l.repo.Root, l.goalFile); err == nil && filepath.IsLocal(rel) {
		outside = append(slices.Clip(outside), rel)
	}
	index, survey, err := l.repo.NewIndex(filepath.Join(l.repo.GitDir, "loopty", "index"), outside...)
	if l.work = (&workspace{Index: index, noCommit: l.settings.NoCommit}); err == nil && l.work.noCommit {
		l.work.staged, _ = index.Staged() // An index with conflicts has no tree.
	}
	return survey, err
}

// prepareWorktree runs --setup until it has once succeeded there. What that makes is no one's work.
func (l *loop) prepareWorktree(ctx context.Context) error {
	prepared := filepath.Join(l.repo.GitDir, "loopty", "prepared")
	if _, err := os.Stat(prepared); err == nil || !l.settings.Worktree {
		return nil
	}
	if err := l.setUp(ctx, l.dir); err != nil {
		return err
	}
	survey, err := l.survey()
	if err == nil && len(survey.Edited) > 0 {
		w := l.work
		w.claim(survey.Untracked, survey.Ignored)
		ref := l.refFor(0) + "-setup"
		if err = w.adoptHead(); err == nil {
			_, err = w.restore(w.headTree, ref, false)
		}
		l.Warn("--setup changed %s; that is undone, and kept at %s", text.List(survey.Edited), ref)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(prepared, nil, 0o600)
}

// findTrackedRecord turns --track-journal on where the journal is tracked, and brings it in from a worktree.
func (l *loop) findTrackedRecord() error {
	if head, _ := l.repo.Head(); head != "" {
		tracked, err := l.repo.Files(head, l.project.relative(l.run.journalDir()))
		if err != nil {
			return err
		}
		if len(tracked) > 0 && !l.invocation.settings.Given("track-journal") {
			l.settings.TrackJournal = true
		}
		for _, rel := range tracked {
			path := filepath.Join(l.project.repo.Root, rel)
			if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) && l.settings.Worktree {
				if err := text.CopyFile(filepath.Join(l.repo.Root, rel), path); err != nil {
					return err
				}
			}
		}
	}
	l.trackLater(filesIn(l.run.journalDir())...)
	return nil
}
