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

	"loopty/internal/check"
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
	return writeFile(p.file(".gitignore"), []byte(recordIgnores))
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
	index, survey, err := l.repo.NewIndex(filepath.Join(l.repo.GitDir, "loopty", "index"))
	if err != nil {
		return survey, err
	}
	l.work = &workspace{Index: index, noCommit: l.settings.NoCommit}
	for _, path := range l.outside {
		index.Outside[path] = true
	}
	if rel, err := filepath.Rel(l.repo.Root, l.goalFile); err == nil && filepath.IsLocal(rel) {
		index.Outside[rel] = true
	}
	survey.Edited, survey.Untracked = slices.DeleteFunc(survey.Edited, index.Hidden), slices.DeleteFunc(survey.Untracked, index.Hidden)
	return survey, nil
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
				if err := copyFile(filepath.Join(l.repo.Root, rel), path); err != nil {
					return err
				}
			}
		}
	}
	l.trackLater(filesIn(l.run.journalDir())...)
	return nil
}

// claimTheirs sorts what is uncommitted. It is carried work if the tree is still the one recorded,
// and otherwise the user's.
func (l *loop) claimTheirs(ctx context.Context, survey git.Survey) error {
	w, s := l.work, l.settings
	last := l.journal.last(func(e *stage.Entry) bool { return e.Tree != "" && e.Outcome != stage.Reverted })
	if len(survey.Edited)+len(survey.Untracked) > 0 && (last.Commit == "" || s.NoCommit) && last.Tree != "" {
		recorded, _ := w.Files(last.Tree) // A fresh clone lacks it, and has no carried work either.
		slices.Sort(recorded)
		w.claim(slices.DeleteFunc(slices.Clone(survey.Untracked), func(path string) bool {
			_, ours := slices.BinarySearch(recorded, path)
			return ours
		}), survey.Ignored)
		if err := w.adoptHead(); err != nil {
			return err
		}
		if s.NoCommit || (w.carrying() && l.identify(w.tree) == workOf(last)) {
			return nil
		}
		if s.Worktree && w.carrying() && w.Unfinished() != "" {
			// Only a flow starts a merge in a worktree, and it will start it again.
			_, err := w.restore(w.base, l.refFor(last.Iteration)+"-undone", false)
			return cmp.Or(err, w.Quit(), w.publish())
		}
	}
	clear(w.Theirs)
	if s.IncludeDirty {
		w.claim(nil, survey.Ignored)
		if err := w.adoptHead(); err != nil || !w.carrying() {
			return err
		}
		return l.commitTheirs(ctx)
	}
	if w.claim(survey.Untracked, survey.Ignored); s.NoCommit {
		return w.adoptHead()
	}
	if err := refuseEdits(survey.Edited); err != nil {
		return err
	}
	return w.adoptCleanHead()
}

func (l *loop) commitTheirs(ctx context.Context) error {
	w := l.work
	change, err := w.Change(w.baseRev(), w.tree)
	if err != nil {
		return err
	}
	if v, err := check.Secrets(l.repo).Judge(ctx, change); err != nil || (v.Result != stage.Pass && !l.settings.NoSecretCheck) {
		return cmp.Or(err, error(stage.Stopf(stage.Usage, "--include-dirty would commit %s", v.Summary).Hintf("list that file in .gitignore, or pass --no-secret-check")))
	}
	err = w.commit(ctx, git.Commit{Tree: w.tree, Message: "Commit the work that was here before the loop\n", Budget: l.settings.CheckTimeout})
	if refusal, refused := errors.AsType[*git.Refusal](err); refused {
		return stage.Stopf(stage.Git, "a hook refused to commit your edits: %s", refusal.Output).Hintf("commit them yourself, or pass --worktree")
	}
	if err == nil {
		l.Say("committed your %s as %s", text.Count(len(change.Files), "changed file"), shortCommit(w.head))
	}
	return err
}

func refuseEdits(edited []string) error {
	if len(edited) == 0 {
		return nil
	}
	verb := "have"
	if len(edited) == 1 {
		verb = "has"
	}
	return stage.Stopf(stage.Usage, "%s %s uncommitted edits: %s", text.Count(len(edited), "tracked file"), verb, text.List(edited)).
		Hintf("commit them, or pass --include-dirty or --worktree")
}
