package workspace

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// The functions here look at a checkout from a temporary folder, and change nothing in it.

func inTempFolder(prefix string, use func(dir string) error) error {
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		return fmt.Errorf("making a temporary folder: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	return use(dir)
}

// UncommittedSince describes the working files, untracked ones included, against a commit.
func UncommittedSince(repo *git.Repo, rev string) (stage.Change, error) {
	base := repo.Resolve(rev + "^{commit}")
	if base == "" && rev != "HEAD" {
		return stage.Change{}, stage.Stopf(stage.Usage, "%q is not a commit", rev).
			Hintf("name one such as HEAD~3 or origin/main")
	}
	// What REV has gained since this branch left it is no change of this branch's.
	if fork, err := repo.MergeBase(base, "HEAD"); err == nil {
		base = fork
	}

	head, _ := repo.Head()
	headTree, err := repo.TreeOf(head)
	if err != nil {
		return stage.Change{}, err
	}

	var files string
	err = inTempFolder("loopty-", func(dir string) error {
		index, _, err := repo.NewIndex(filepath.Join(dir, "index"))
		if err != nil {
			return err
		}
		files, err = index.Scan(headTree)
		return err
	})
	if err != nil {
		return stage.Change{}, err
	}
	return repo.Change(cmp.Or(base, headTree), files)
}

// TreeWithout returns the head's tree with an iteration's commit taken out. Files that are outside the tree stay as
// they are.
func TreeWithout(w *Workspace, e stage.Entry) (string, error) {
	before, err := w.repo.TreeOf(e.Base)
	if err != nil {
		return "", err
	}

	var tree string
	var conflicts []string
	err = inTempFolder(w.Run.TempPrefix(), func(dir string) (err error) {
		before, err = w.repo.Overlay(before, e.Commit, w.Outside, nil)
		if err != nil {
			return err
		}
		tree, conflicts, err = w.repo.Reverted(dir, w.head, before, e.Commit)
		return err
	})
	if len(conflicts) > 0 {
		return "", stage.Stopf(stage.Git, "undoing iteration %d conflicts with later work in %s; nothing was changed",
			e.Iteration, text.List(conflicts)).
			Hintf("undo the later iterations first, or run git revert %s and resolve it", text.ShortCommit(e.Commit))
	}
	return tree, err
}

// Peek returns the state that a run would find its checkout in, given the last entry that recorded a tree.
func Peek(o Options, last stage.Entry) (State, error) {
	repo := o.Project.Repo
	if repo != nil && o.Settings.Worktree {
		repo = WorktreeOf(o.Project, o.Run)
	}
	if repo == nil || last.Tree == "" {
		return State{}, nil
	}

	w := &Workspace{Options: o, repo: repo}
	if _, branch := repo.Head(); o.Settings.Branch != "" && branch != o.Settings.Branch {
		tree := repo.Resolve("refs/heads/" + o.Settings.Branch + "^{tree}")
		return State{Work: w.Identify(tree)}, nil
	}

	err := inTempFolder("loopty-", func(dir string) error {
		survey, err := w.survey(filepath.Join(dir, "index"))
		if err != nil {
			return err
		}
		found, err := w.findCarried(survey, last)
		if err != nil || found.carried {
			return err
		}
		return w.adoptCleanHead()
	})
	if err != nil {
		return State{}, err
	}
	return w.State(), nil
}

// Foresee returns the refusal with which a run would be met in its checkout, given the last entry that recorded a tree.
func Foresee(o Options, last stage.Entry) error {
	s, live := o.Settings, o.Run.ReadLive()
	if live.Running() {
		return run.LockedBy(live.Process.PID)
	}

	repo := o.Project.Repo
	if repo != nil && s.Worktree {
		repo = WorktreeOf(o.Project, o.Run)
	}
	if repo == nil {
		return nil
	}
	if isLocked(repo) {
		return stage.Stopf(stage.Locked, "another run is working in this tree").Hintf("see it with loopty status")
	}

	// What a killed run left half done is its own, and the next start finishes it.
	if wasKilled := live.Process.PID != 0 && live.Reason == ""; wasKilled || live.Pending != nil {
		return nil
	}
	if command := repo.Unfinished(); command != "" && !s.Worktree {
		return git.RefuseUnfinished(command)
	}
	if s.IncludeDirty || s.NoCommit || repo.Unfinished() != "" {
		return nil
	}

	w := &Workspace{Options: o, repo: repo}
	return inTempFolder("loopty-", func(dir string) error {
		survey, err := w.survey(filepath.Join(dir, "index"))
		if err != nil {
			return err
		}
		found, err := w.findCarried(survey, last)
		if err != nil || found.carried {
			return err
		}

		if edited := without(survey.Edited, w.unaddable()); len(edited) > 0 {
			return w.refuseEdits(edited)
		}
		return nil
	})
}

// CloneAt makes dir a fresh clone whose files are those of a tree or a commit.
func CloneAt(w *Workspace, dir, tree string) error {
	commit := w.repo.Resolve(tree + "^{commit}")
	if commit == "" && tree == w.headTree {
		commit = w.head
	}

	if commit == "" {
		snapshot, err := w.repo.Snapshot(tree, "Work under review", w.head)
		if err != nil {
			return err
		}
		commit = snapshot
	}
	return w.repo.Clone(dir, commit)
}

// KeptSince lists the files in which the branch differs from an earlier head. Where nothing is committed, it compares
// the accepted files with an earlier base. It lists none if git cannot tell.
func KeptSince(w *Workspace, head, base string) []stage.File {
	now := w.base
	if !w.Settings.NoCommit {
		base, _ = w.repo.TreeOf(head)
		now, _ = w.repo.TreeOf(w.head)
	}

	change, _ := w.repo.Change(base, now)
	return change.Files
}
