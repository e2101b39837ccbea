package workspace

import (
	"fmt"
	"os"
	"slices"

	"loopty/internal/git"
	"loopty/internal/project"
	"loopty/internal/text"
)

// sparingFiles makes the journal's commit, and takes out what its hooks do to the working files. A formatter's edits
// would otherwise pass for the next agent's work, or make carried work look like the user's.
func sparingFiles(w *Workspace, commit func() error) error {
	if !w.index.HasCommitHooks() {
		return commit()
	}

	// An earlier commit of this invocation may have ended in an error before it got that far.
	before := treeBeforeHooks(w)
	if before == "" {
		if err := w.Scan(); err != nil {
			return err
		}
		before = w.tree
	}
	if err := project.ReplaceState(w.Run.BeforeHooksFile(), []byte(before)); err != nil {
		return fmt.Errorf("recording the files as the hooks find them: %w", err)
	}

	failure := commit()
	if err := w.Scan(); err != nil {
		return err
	}

	changed, err := changedSince(w, before)
	if err != nil {
		return err
	}
	if err := undoHookEdits(w, before, changed); err != nil {
		return err
	}
	return failure
}

// treeBeforeHooks returns the working files from before a commit whose hooks have yet to be dealt with, or "".
func treeBeforeHooks(w *Workspace) string {
	tree, err := os.ReadFile(w.Run.BeforeHooksFile())
	if err != nil || len(tree) == 0 {
		return ""
	}
	return w.repo.Resolve(string(tree) + "^{tree}")
}

func changedSince(w *Workspace, tree string) ([]string, error) {
	changed, err := w.repo.Differing(tree, w.tree)
	return slices.DeleteFunc(changed, git.IsOurs), err
}

// undoHookEdits puts some paths back as they were in a tree, and then drops the record of that tree.
func undoHookEdits(w *Workspace, before string, paths []string) error {
	if len(paths) > 0 {
		unedited, err := w.index.Graft(w.tree, before, paths)
		if err != nil {
			return err
		}
		kept, err := w.pinAndRestore(unedited, w.Run.UndoneRef(w.Progress.State.Iteration))
		if err != nil {
			return err
		}

		w.Progress.Warn("a hook changed %s as the journal was committed; that is undone, and kept at %s",
			text.List(paths), kept)
	}
	return os.RemoveAll(w.Run.BeforeHooksFile())
}

// undoKilledHookEdits finishes sparingFiles for an invocation that was cut off in it.
// If a person may have had a hand in the changes, it leaves them all as they are.
func undoKilledHookEdits(w *Workspace) error {
	before := treeBeforeHooks(w)
	if before == "" {
		return undoHookEdits(w, "", nil)
	}

	survey, err := w.survey(project.IndexFile(w.repo))
	if err != nil {
		return err
	}
	theirs, carried, err := splitByTree(w.repo, survey.Untracked, before)
	if err != nil {
		return err
	}

	w.theirs.hide(slices.Concat(theirs, survey.Ignored))
	if err := w.adoptHead(); err != nil {
		return err
	}
	changed, err := changedSince(w, before)
	if err != nil {
		return err
	}

	// A file that is gone has no time by which to tell who took it.
	uncommitted := among(changed, slices.Concat(survey.Edited, carried))
	present := slices.DeleteFunc(uncommitted, func(path string) bool { return !w.repo.HoldsFile(path) })
	byHooks := w.theirs.writtenBefore(w.Run.LastAlive().Add(afterlife), present)
	if len(byHooks) < len(changed) {
		changed = nil
	}
	return undoHookEdits(w, before, changed)
}
