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

// The functions here look at a checkout, from a temporary folder if need be, and change nothing in it.

func inTempFolder(prefix string, use func(dir string) error) error {
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		return fmt.Errorf("making a temporary folder: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	return use(dir)
}

// checkout returns the repository that a run would work in, or nil if that is yet to be made.
func (o Options) checkout() *git.Repo {
	if o.Project.Repo != nil && o.Settings.Worktree {
		return WorktreeOf(o.Project, o.Run)
	}
	return o.Project.Repo
}

// preview sorts what is uncommitted as Open would. Unless it is carried work, it returns the edits that are the user's.
func (w *Workspace) preview(last stage.Entry) (edited []string, err error) {
	err = inTempFolder("loopty-", func(dir string) error {
		survey, err := w.survey(filepath.Join(dir, "index"))
		if err != nil {
			return err
		}
		found, err := w.findCarried(survey, last)
		if err != nil || found.carried {
			return err
		}

		edited = w.committable(survey.Edited)
		return w.adoptCleanHead()
	})
	return edited, err
}

// Peek returns the state that a run would find its checkout in, given the last entry that recorded a tree.
func Peek(o Options, last stage.Entry) (State, error) {
	w := &Workspace{Options: o, repo: o.checkout()}
	if w.repo == nil || last.Tree == "" {
		return State{}, nil
	}

	if _, branch := w.repo.Head(); o.Settings.Branch != "" && branch != o.Settings.Branch {
		tree := w.repo.Resolve("refs/heads/" + o.Settings.Branch + "^{tree}")
		return State{Work: w.Identify(tree)}, nil
	}

	if _, err := w.preview(last); err != nil {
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

	repo := o.checkout()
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
	edited, err := w.preview(last)
	if err != nil || len(edited) == 0 {
		return err
	}
	return w.refuseEdits(edited)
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

	headTree, err := repo.TreeOf(repo.Resolve("HEAD"))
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
func (w *Workspace) TreeWithout(e stage.Entry) (tree string, err error) {
	before, err := w.repo.TreeOf(e.Base)
	if err != nil {
		return "", err
	}
	if before, err = w.repo.Overlay(before, e.Commit, w.Outside, nil); err != nil {
		return "", err
	}

	var conflicts []string
	err = inTempFolder(w.Run.TempPrefix(), func(dir string) (err error) {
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

// CloneAt makes dir a fresh clone whose files are those of a tree or a commit.
func (w *Workspace) CloneAt(dir, rev string) error {
	if rev == w.headTree && w.head != "" {
		rev = w.head
	}

	commit, err := w.repo.CommitOf(rev)
	if err != nil {
		return err
	}
	return w.repo.Clone(dir, commit)
}

// KeptSince lists the files in which the branch differs from an earlier head. Where nothing is committed, it compares
// the accepted files with an earlier base. It lists none if git cannot tell.
func (w *Workspace) KeptSince(head, base string) []stage.File {
	now := w.base
	if !w.Settings.NoCommit {
		base, _ = w.repo.TreeOf(head)
		now, _ = w.repo.TreeOf(w.head)
	}

	change, _ := w.repo.Change(base, now)
	return change.Files
}

// FilesOf lists the files in which an entry's tree differs from the last one that was accepted.
// It returns none if the repository no longer has those trees.
func FilesOf(repo *git.Repo, e stage.Entry) []string {
	base, err := repo.TreeOf(e.Base)
	if err != nil {
		return nil
	}
	change, err := repo.Change(cmp.Or(e.Accepted, base), e.Tree)
	if err != nil {
		return nil
	}
	return git.Paths(change.Files)
}
