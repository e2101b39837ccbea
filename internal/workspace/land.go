package workspace

import (
	"cmp"
	"context"
	"fmt"

	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/stage"
)

// TakeAgentCommits builds on the agent's own commits, and returns the last of them, or "" if it made none.
func (w *Workspace) TakeAgentCommits() (string, error) {
	tip := w.agentTip
	if tip == "" {
		return "", nil
	}

	w.agentTip = ""
	return tip, w.buildOn(tip)
}

// Accept makes the working files the base without a commit.
func (w *Workspace) Accept() error {
	w.base = w.tree
	if err := w.uncommitted.keep(w.headTree, w.base); err != nil {
		return err
	}
	return w.WriteGitIndex()
}

// Commit puts the working files on the branch. Merge is a second parent, or "".
// A hook's refusal is a *git.Refusal.
func (w *Workspace) Commit(ctx context.Context, message, merge string) error {
	// Hooks can take minutes. git begins no merge while something is staged, so none can be opened under them.
	staged, err := w.index.Graft(w.tree, w.headTree, w.included.paths())
	if err != nil {
		return err
	}
	if err := w.index.WriteGitIndex(staged); err != nil {
		return err
	}
	return w.commit(ctx, git.Commit{Tree: w.tree, Message: message, Merge: merge})
}

// HeadTree returns the tree of the head.
func (w *Workspace) HeadTree() string { return w.headTree }

// commit lets the hooks finish after a first signal. A second signal ends them.
func (w *Workspace) commit(ctx context.Context, c git.Commit) error {
	ctx, cancel := proc.UntilHurried(ctx)
	defer cancel()

	c.Parent = w.head
	c.Budget = w.Settings.CheckTimeout
	made, err := w.index.Commit(ctx, c)
	if err != nil {
		return err
	}

	w.head = made.Commit
	w.headTree = made.Tree
	w.base = made.Tree
	if err := w.WriteGitIndex(); err != nil {
		return err
	}
	if err := w.Scan(); err != nil {
		return err
	}

	if isOpening := w.index.Recognize == nil; isOpening {
		return nil
	}

	// What a hook has built and git ignores would otherwise be taken for the user's.
	return w.theirs.inspect("a commit hook")
}

// TakeBack moves the branch back to a commit, and leaves the files as they are.
func (w *Workspace) TakeBack(commit string) error {
	if err := w.buildOn(commit); err != nil {
		return err
	}
	if err := w.rewind(commit); err != nil {
		return err
	}
	return w.WriteGitIndex()
}

// pin keeps an attempt for good, and records where before the files are touched.
func (w *Workspace) pin(e *stage.Entry, parents ...string) error {
	if e.Ref != "" {
		return nil
	}

	message := fmt.Sprintf("Attempt of iteration %d", e.Iteration)
	ref, err := w.repo.Pin(w.Run.AttemptRef(e.Iteration), w.tree, message, parents...)
	if err != nil {
		return err
	}
	e.Ref = ref
	w.pinned = w.tree
	return w.Run.SaveLive(w.Live)
}

// SetAside pins an attempt that does not land and takes it off the branch. Its files stay.
func (w *Workspace) SetAside(e *stage.Entry) error {
	if _, err := w.NeedsRecheck(); err != nil {
		return err
	}
	if err := w.pin(e, cmp.Or(w.agentTip, w.head)); err != nil {
		return err
	}
	if err := w.repo.Quit(); err != nil {
		return err
	}

	if w.agentTip == "" {
		return nil
	}
	w.agentTip = ""
	return w.rewind(w.head)
}

// UndoPaths pins an attempt, and then puts back the paths that its verdicts name.
func (w *Workspace) UndoPaths(e *stage.Entry) error {
	if err := w.pin(e, w.head); err != nil {
		return err
	}

	tree := w.tree
	for _, v := range e.Verdicts {
		if len(v.Undo) == 0 {
			continue
		}
		grafted, err := w.index.Graft(tree, cmp.Or(v.UndoTo, w.base), v.Undo)
		if err != nil {
			return err
		}
		tree = grafted
	}

	err := w.Restore(tree, e.Ref)
	e.Tree = w.tree
	return err
}
