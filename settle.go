package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// tainted reports whether an agent's commits hold a secret, a conflict or a path that is not its own.
func (w *workspace) tainted(base, head string, secrets bool) (bool, error) {
	found := false
	paths, err := w.History(base, head, func(_ string, _ int, line string) {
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
	case branch != w.branch && head != w.head && (!w.IsAncestor(w.head, head) || !w.agentBranched(branch, w.head)):
		astray = true
		l.Warn("the agent switched to %s, where any commit that it made stays; its work is pinned and taken out", cmp.Or(branch, "another commit"))
	case !w.IsAncestor(w.head, head):
		astray = true
		l.Warn("the agent rewrote history; its work is pinned and the branch put back")
	case branch != w.branch:
		l.Warn("the agent switched to %s; loopty went back to %s", cmp.Or(branch, "a detached HEAD"), cmp.Or(w.branch, "its detached HEAD"))
	}
	tips := []string{head, w.Resolve("refs/heads/" + w.branch)}
	if head != w.head && head != "" {
		tainted, err := w.tainted(w.head, head, !l.settings.NoSecretCheck)
		if err != nil {
			return "", false, err
		}
		if tainted {
			tips = []string{w.head}
		} else if !gated && !astray && !w.noCommit && branch == w.branch {
			return head, false, nil
		}
	}
	if astray || head != w.head {
		if err := l.pin(e, tips...); err != nil {
			return "", false, err
		}
	}
	if !astray && head != w.head && !w.agentCommitted(w.head, head) {
		l.Warn("commits that may be yours were made while the agent worked, and count as its work; they are kept at %s", e.Ref)
	}
	if err = cmp.Or(w.Quit(), w.MoveHead(w.branch, w.head)); err == nil && w.staged != "" {
		err = w.Publish(w.staged)
	}
	return "", astray, err
}

// agentCommitted reports whether an agent made all the commits after base.
func (w *workspace) agentCommitted(base, head string) bool {
	committers, err := w.Log("%cn", git.Range(base, head))
	return err == nil && !slices.ContainsFunc(committers, func(name string) bool { return name != agentCommitter })
}

// agentBranched reports whether an agent made a branch at a commit, as some do before they commit.
func (w *workspace) agentBranched(branch, commit string) bool {
	if branch == "" || commit == "" {
		return true
	}
	history, _ := w.Log("%H %gn", "--walk-reflogs", "refs/heads/"+branch)
	return len(history) > 0 && history[len(history)-1] == commit+" "+agentCommitter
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

func (l *loop) checkGuard() error {
	warning, err := l.guard.check()
	if warning != "" {
		l.Warn("%s", warning)
	}
	return cmp.Or(err, l.lock.writePID())
}
