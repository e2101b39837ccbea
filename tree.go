package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/stage"
)

// A workspace is the checkout that a run works in, as loopty last saw it.
type workspace struct {
	*git.Index
	head, branch, headTree string
	// base is the last tree accepted: the head's, except under --no-commit.
	// tree is the working files, and differs from base while work is carried.
	base, tree string
	noCommit   bool
	// staged is the tree in the user's index, under --no-commit.
	staged string
	// stamps has the size and time of the user's untracked files, until one is seen to change.
	stamps map[string]string
}

// adoptHead takes whatever is checked out as the commit to build on.
func (w *workspace) adoptHead() error {
	if err := w.adoptCleanHead(); err != nil {
		return err
	}
	if err := w.scan(); err != nil || !w.noCommit {
		return err
	}
	w.base = w.tree
	return nil
}

// adoptCleanHead is adoptHead for working files that are known to match.
func (w *workspace) adoptCleanHead() (err error) {
	w.head, w.branch = w.Head()
	w.headTree, err = w.TreeOf(w.head)
	w.base, w.tree = w.headTree, w.headTree
	return err
}

// follow adopts a commit that a person or a flow made between iterations.
func (w *workspace) follow() error {
	if head, branch := w.Head(); head == w.head && branch == w.branch {
		return nil
	} else if branch != w.branch {
		return stage.Stopf(stage.Git, "the checkout was switched from %s to %s during the run", w.branch, cmp.Or(branch, "a detached HEAD")).
			Hintf("switch back and run the same command again; --worktree leaves your checkout free")
	}
	return w.adoptHead()
}

func (w *workspace) scan() error {
	tree, err := w.Scan(w.base)
	if err == nil {
		w.tree = tree
	}
	return err
}

func (w *workspace) carrying() bool { return w.tree != w.base }

// baseRev names what a change is measured from.
func (w *workspace) baseRev() string {
	if w.head == "" || w.base != w.headTree {
		return w.base
	}
	return w.head
}

// claim marks untracked files as the user's.
func (w *workspace) claim(untracked, ignored []string) {
	const mostWatched = 1000
	w.stamps = map[string]string{}
	for i, path := range slices.Concat(untracked, ignored) {
		if w.Theirs[path] = true; i < min(len(untracked), mostWatched) {
			w.stamps[path] = w.stamp(path)
		}
	}
}

func (w *workspace) stamp(path string) string {
	info, err := os.Lstat(filepath.Join(w.Root, path))
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// claimMoved finds the user's untracked files among new ones, to which an agent has moved them.
func (w *workspace) claimMoved(files []stage.File) (found bool) {
	for path, was := range w.stamps {
		if w.stamp(path) != "" {
			continue
		}
		for _, f := range files {
			if f.OldPath == "" && w.stamp(f.Path) == was {
				w.Theirs[f.Path], found = true, true
			}
		}
	}
	return found
}

// noticeEdits finds what the user did while the loop was pausing. New files are theirs, and edits stop the run.
func (w *workspace) noticeEdits() error {
	before, wasCarrying := w.tree, w.carrying()
	if err := w.follow(); err != nil {
		return err
	}
	if err := w.scan(); err != nil || w.tree == before || !w.carrying() {
		return err
	}
	if w.noCommit && !wasCarrying {
		w.base = w.tree
		return nil
	}
	since, err := w.Change(before, w.tree)
	uncommitted, failed := w.Change(w.base, w.tree)
	var edited []string
	for _, f := range since.Files {
		if path := cmp.Or(f.OldPath, f.Path); f.OldPath == "" {
			w.Theirs[path] = true
		} else if slices.Contains(git.Paths(uncommitted.Files), path) {
			edited = append(edited, path)
		}
	}
	return cmp.Or(err, failed, refuseEdits(edited), w.scan())
}

// touchedTheirs returns the user's untracked files that have changed, each only once.
func (w *workspace) touchedTheirs() []string {
	var touched []string
	for path, was := range w.stamps {
		if w.stamp(path) != was {
			touched = append(touched, path)
			delete(w.stamps, path)
		}
	}
	slices.Sort(touched)
	return touched
}

// restore pins the working files and then turns them into tree. It goes round again for files that
// were hidden by a .gitignore which is now gone.
func (w *workspace) restore(tree, ref string, pinned bool) (refs []string, err error) {
	for round := 0; w.tree != tree; round++ {
		if round == 3 {
			return refs, stage.Stopf(stage.Git, "the working files keep changing, or cannot be put back").Hintf("see git status; the work is pinned at %s", ref)
		}
		if round > 0 || !pinned {
			name, err := w.Pin(ref, w.tree, "Files that loopty put back", w.head)
			if err != nil {
				return refs, err
			}
			refs = append(refs, name)
		}
		if err := w.Restore(w.tree, tree); err != nil {
			return refs, err
		}
		if w.tree, err = w.Scan(tree); err != nil {
			return refs, err
		}
	}
	return refs, nil
}

// publish brings git's own index into line with the head, dropping whatever an agent staged.
func (w *workspace) publish() error {
	if w.noCommit {
		return nil
	}
	return w.Publish(w.headTree)
}

// commit puts a tree on the branch. A first signal lets the hooks finish; a second ends them.
func (w *workspace) commit(ctx context.Context, c git.Commit) (err error) {
	ctx, cancel := proc.UntilHurried(ctx)
	defer cancel()
	c.Parent = w.head
	made, err := w.Commit(ctx, c)
	if err != nil {
		return err
	}
	w.head, w.headTree, w.base = made.Commit, made.Tree, made.Tree
	if err := w.publish(); err != nil || (made.Tree == w.tree && !made.Hooked) {
		return err
	}
	return w.scan()
}

// takeBack moves the branch back to a commit, and leaves the files as they are.
func (w *workspace) takeBack(commit string) (err error) {
	if w.headTree, err = w.TreeOf(commit); err != nil {
		return err
	}
	w.head, w.base = commit, w.headTree
	if err := w.MoveHead(w.branch, commit); err != nil {
		return err
	}
	return w.publish()
}
