package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A workspace is the checkout that a run works in, as loopty last saw it.
type workspace struct {
	*git.Index
	head, branch, headTree string
	// base is the last tree accepted: the head's, except under --no-commit.
	// tree is the working files, and differs from base while work is carried.
	base, tree string
	noCommit   bool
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
	head, tree, err := w.Commit(ctx, c)
	if err != nil {
		return err
	}
	w.head, w.headTree, w.base = head, tree, tree
	if err := w.publish(); err != nil || tree == w.tree {
		return err
	}
	return w.scan()
}

// tainted reports whether an agent's commits, up to head, hold a secret or a path that is not its own.
func (w *workspace) tainted(head string, secrets bool) (bool, error) {
	found := false
	paths, err := w.History(w.head, head, func(_ string, _ int, line string) {
		_, is := secret.Match(line)
		found = found || (secrets && is) || strings.HasPrefix(line, "<<<<<<< ")
	})
	return found || slices.ContainsFunc(paths, func(path string) bool { return w.Hidden(path) || (secrets && secret.IsEnvFile(path)) }), err
}

// settle puts HEAD right after an agent has had the checkout. Its commits stay only if nothing is to
// judge them; they are returned, for the caller to take or leave. An attempt that is not built on the
// run's own history is astray, and cannot be kept.
func (l *loop) settle(e *stage.Entry, gated, merging bool) (commits string, astray bool, err error) {
	w := l.work
	head, branch := w.Head()
	unfinished := w.Unfinished()
	if head == w.head && branch == w.branch && unfinished == "" {
		return "", false, nil
	}
	switch {
	case unfinished != "" && (!merging || unfinished != "merge"):
		astray = true
		l.Warn("the agent left a git %s half done; its work is pinned and taken out", unfinished)
	case branch != w.branch && !w.IsAncestor(w.head, head), branch != w.branch && head != w.head && !w.startedAt(branch, w.head):
		astray = true
		l.Warn("the agent switched to %s; its work is pinned and taken out", cmp.Or(branch, "another commit"))
	case !w.IsAncestor(w.head, head):
		astray = true
		l.Warn("the agent rewrote history; its work is pinned and the branch put back")
	case branch != w.branch:
		l.Warn("the agent switched to %s; loopty went back to %s", cmp.Or(branch, "a detached HEAD"), cmp.Or(w.branch, "its detached HEAD"))
	}
	tips := []string{head, w.Resolve("refs/heads/" + w.branch)}
	if head != w.head && head != "" {
		tainted, err := w.tainted(head, !l.settings.NoSecretCheck)
		if err != nil {
			return "", false, err
		}
		if tainted {
			tips = []string{w.head}
		} else if !gated && !astray && branch == w.branch {
			return head, false, nil
		}
	}
	if astray || head != w.head {
		if err := l.pin(e, tips...); err != nil {
			return "", false, err
		}
	}
	if err := w.Quit(); err != nil {
		return "", false, err
	}
	return "", astray, w.MoveHead(w.branch, w.head)
}

// startedAt reports whether a branch was made at a commit, as by an agent that branches before it commits.
func (w *workspace) startedAt(branch, commit string) bool {
	if branch == "" || commit == "" {
		return true
	}
	history, _ := w.Log("%H", "--walk-reflogs", "refs/heads/"+branch)
	return len(history) > 0 && history[len(history)-1] == commit
}

func (l *loop) refFor(iteration int) string {
	return fmt.Sprintf("refs/loopty/%s/%d", l.run.folder, iteration)
}

// pin keeps an attempt for good, and records where before the tree is touched.
func (l *loop) pin(e *stage.Entry, parents ...string) (err error) {
	if e.Ref != "" {
		return nil
	}
	if e.Ref, err = l.work.Pin(l.refFor(e.Iteration), l.work.tree, fmt.Sprintf("Attempt of iteration %d", e.Iteration), parents...); err != nil {
		return err
	}
	return l.saveLive()
}

// undoSideEffects takes out what a check, or an agent that may not write, has done to the checkout.
// With spareNew, new files are left for now, since a later check may need what an earlier one built.
func (l *loop) undoSideEffects(culprit, head string, spareNew bool) error {
	w := l.work
	if !l.touched {
		return nil
	}
	tree := w.tree
	if err := l.checkGuard(); err != nil {
		return err
	}
	// Scanning from the judged tree keeps a check's edit of .gitignore from hiding the agent's files.
	now, err := w.Scan(tree)
	if err != nil {
		return err
	}
	ref := l.refFor(max(l.state.Iteration, l.journal.highest)) + "-undone"
	if moved, branch := w.Head(); moved != head || branch != w.branch {
		if ref, err = w.Pin(ref, now, "Commits that loopty took back", moved); err != nil {
			return err
		}
		l.Warn("%s moved HEAD; that is undone, and kept at %s", culprit, ref)
		if err := w.MoveHead(w.branch, head); err != nil {
			return err
		}
	}
	if l.touched = now != tree; !l.touched {
		return nil
	}
	change, err := w.Change(tree, now)
	if err != nil || (spareNew && !slices.ContainsFunc(change.Files, func(f stage.File) bool { return f.OldPath != "" })) {
		return err
	}
	w.tree, l.touched = now, false
	refs, err := w.restore(tree, ref, false)
	if err == nil {
		l.Warn("%s changed %s; that is undone, and kept at %s", culprit, text.List(git.Paths(change.Files)), refs[0])
	}
	return err
}
