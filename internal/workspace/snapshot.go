package workspace

import (
	"cmp"
	"slices"

	"loopty/internal/git"
	"loopty/internal/record"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Try is what the workspace needs to know of the agent that has just had the checkout.
type Try struct {
	Entry *stage.Entry
	// Gated is set where checks decide what lands, so that the agent's own commits cannot stay.
	Gated bool
	// Merge is the other side of a merge that the agent was to finish.
	Merge string
}

// A Snapshot is what an agent did.
type Snapshot struct {
	// Change is all that would land, carried work included.
	Change stage.Change
	// OffHistory is set for an attempt that is not built on the run's own history, and so cannot be kept.
	OffHistory bool
}

// Snapshot reads the working files and puts HEAD right. It records the tree and the agent's own share in the entry.
func (w *Workspace) Snapshot(try Try) (Snapshot, error) {
	comparison := w.repo.StartComparison()
	defer comparison.Close()

	if err := w.followPerson(); err != nil {
		return Snapshot{}, err
	}
	w.overtaken = false // Nothing has been judged yet.

	if err := w.Scan(); err != nil {
		return Snapshot{}, err
	}

	offHistory, err := w.repairHead(try)
	if err != nil {
		return Snapshot{}, err
	}
	if err := w.lookBeyondTree(); err != nil {
		return Snapshot{}, err
	}

	change, err := comparison.Change(w.base, w.tree)
	if err != nil {
		return Snapshot{}, err
	}
	change.Base = w.BaseRev()

	own := change
	if before := w.Progress.State.Pending.Before; before != w.base {
		if own, err = w.repo.Change(before, w.tree); err != nil {
			return Snapshot{}, err
		}
	}
	record.Measure(try.Entry, own.Files)
	try.Entry.Tree = w.tree

	if try.Merge != "" {
		change, err = leaveOutMerged(w.repo, change, try.Merge)
	} else {
		err = w.Progress.Secrets.Learn(change, w.Settings.AllowSecret...)
	}
	return Snapshot{Change: change, OffHistory: offHistory}, err
}

// lookBeyondTree deals with what the agent did that the working tree does not show.
func (w *Workspace) lookBeyondTree() error {
	if err := w.theirs.inspect("the agent"); err != nil {
		return err
	}

	for _, what := range w.index.LeftOut {
		w.Progress.WarnOnce("neither committed nor undone: %s", what)
	}

	if err := w.uncommitted.putBackStaged(w.headTree); err != nil {
		return err
	}
	return w.uncommitted.warnOfDiscarded(w.headTree, w.base, w.Progress.State.Pending.Before, w.tree)
}

// leaveOutMerged keeps the checks from blaming the agent for what the other side of a merge brought.
func leaveOutMerged(repo *git.Repo, change stage.Change, otherSide string) (stage.Change, error) {
	againstOther, err := repo.Change(otherSide, change.Tree)
	if err != nil {
		return change, err
	}
	own := git.Paths(againstOther.Files)

	change.Files = slices.DeleteFunc(change.Files, func(f stage.File) bool {
		return !slices.Contains(own, cmp.Or(f.Path, f.OldPath))
	})
	visitAll := change.Added
	change.Added = func(visit func(string, int, string)) error {
		return visitAll(func(path string, line int, added string) {
			if slices.Contains(own, path) {
				visit(path, line, added)
			}
		})
	}
	return change, nil
}

// Touch notes that a check, or an agent that may not write, is about to have the checkout.
func (w *Workspace) Touch() { w.touched = true }

// Touched reports whether there may be side effects to undo.
func (w *Workspace) Touched() bool { return w.touched }

// UndoSideEffects takes out what a check, or an agent that may not write, has done to the checkout.
// With spareNew, new files are left for now, since a later check may need what an earlier one built.
func (w *Workspace) UndoSideEffects(culprit string, spareNew bool) error {
	if w.headHasMoved() {
		if err := w.followPerson(); err != nil {
			return err
		}
	}

	// Scanning from the judged tree keeps a check's edit of .gitignore from hiding the agent's files.
	judged := w.tree
	now, err := w.index.Scan(judged)
	if err != nil {
		return err
	}

	if err := w.theirs.inspect(culprit); err != nil {
		return err
	}

	ref, err := w.undoHeadMove(culprit, now)
	if err != nil {
		return err
	}
	w.touched = now != judged
	if !w.touched {
		return nil
	}

	change, err := w.repo.Change(judged, now)
	if err != nil {
		return err
	}
	onlyNew := !slices.ContainsFunc(change.Files, func(f stage.File) bool { return f.OldPath != "" })
	if spareNew && onlyNew {
		return nil
	}

	if err := w.doubtVerdict(git.Paths(change.Files)); err != nil {
		return err
	}

	w.tree = now
	w.touched = false
	kept, err := w.pinAndRestore(judged, ref)
	if err != nil {
		return err
	}
	w.Progress.Warn("%s changed %s; that is undone, and kept at %s", culprit, text.List(git.Paths(change.Files)), kept)
	return nil
}

// doubtVerdict has the work judged again if some of its own files changed while it was judged, as they do when a person
// runs git stash. It does so once for a tree, since a check may well change them itself every time.
func (w *Workspace) doubtVerdict(changed []string) error {
	if w.doubted == w.tree {
		return nil
	}

	work, err := w.repo.Differing(w.base, w.tree)
	if err != nil {
		return err
	}

	if len(among(work, changed)) > 0 {
		w.doubted = w.tree
		w.overtaken = true
	}
	return nil
}

// undoHeadMove puts HEAD back if it has moved, and returns the ref for what is undone.
func (w *Workspace) undoHeadMove(culprit, files string) (ref string, err error) {
	ref = w.Run.UndoneRef(w.Progress.State.Iteration)
	if !w.headHasMoved() {
		return ref, nil
	}

	// The pin keeps the commits too, unless they hold what must not be kept.
	expected := cmp.Or(w.agentTip, w.head)
	head, _ := w.repo.Head()
	tainted, err := w.tainted(expected, head)
	if err != nil {
		return "", err
	}
	if tainted {
		head = expected
	}

	ref, err = w.repo.Pin(ref, files, "Commits that loopty took back", head)
	if err != nil {
		return "", err
	}
	w.Progress.Warn("%s moved HEAD; that is undone, and kept at %s", culprit, ref)
	return ref, w.rewind(expected)
}
