package workspace

import (
	"cmp"
	"slices"

	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/stage"
)

// A Try is what the workspace needs to know of the agent that has just had the checkout.
type Try struct {
	Entry *stage.Entry
	// Gated is set where checks decide what lands, so that the agent's own commits cannot stay.
	Gated bool
	// Merge is the other side of a merge that the agent was to finish.
	Merge string
	// WasEnded is set if the agent did not stop by itself, and so could not tidy up.
	WasEnded bool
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
	if err := w.look(); err != nil {
		return Snapshot{}, err
	}
	w.needsRecheck = false // Nothing has been judged yet.

	older := without(w.index.Ignored, w.ignored)
	if err := w.Scan(); err != nil {
		return Snapshot{}, err
	}
	w.ignored = without(w.index.Ignored, older)
	if try.WasEnded {
		w.index.RemovePlaceholders()
	}

	offHistory, err := w.repairHead(try)
	if err != nil {
		return Snapshot{}, err
	}
	if err := w.lookBeyondTree(); err != nil {
		return Snapshot{}, err
	}

	change, err := w.ChangeSince(w.base)
	if err != nil {
		return Snapshot{}, err
	}
	change.Base = w.BaseRev()

	own := change
	if before := w.Live.Pending.Before; before != w.base {
		if own, err = w.repo.Change(before, w.tree); err != nil {
			return Snapshot{}, err
		}
	}
	journal.Measure(try.Entry, own.Files)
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
	if err := w.Ledger.Inspect("the agent"); err != nil {
		return err
	}

	for _, what := range w.index.LeftOut {
		w.Progress.WarnOnce("neither committed nor undone: %s", what)
	}

	if w.staged != "" {
		if err := w.index.PutBackStaged(w.headTree, w.staged); err != nil {
			return err
		}
	}
	return w.warnOfDiscarded()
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
	if err := w.look(); err != nil {
		return err
	}

	// Scanning from the judged tree keeps a check's edit of .gitignore from hiding the agent's files.
	judged := w.tree
	now, err := w.scanFrom(judged)
	if err != nil {
		return err
	}

	if err := w.Ledger.Inspect(culprit); err != nil {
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

	if err := w.recheckIfEdited(change.Files); err != nil {
		return err
	}

	w.tree = now
	w.touched = false
	kept, err := w.pinAndRestore(judged, ref)
	if err != nil {
		return err
	}
	w.sayUndone(git.Paths(change.Files), culprit, kept)
	return nil
}

// editsUnderChecks tells the files that checks write from those that a person happened to save while they ran.
type editsUnderChecks struct {
	// tree is the last one that had to be judged again, and paths what has changed under its checks so far.
	tree  string
	paths []string
	// habitual lists the files that changed again in a second run, and so are the checks' own doing.
	habitual []string
}

// recheckIfEdited asks for the checks to run again if a tracked file changed while they ran.
//
// That happens when a person saves a fix, or runs git stash, in the middle of a test run: the checks then passed on
// other files than the ones that would be committed. Some checks write a tracked file every time, so a file that
// changes in the second run too is put down to them, and then costs a second run only if it is part of the work.
func (w *Workspace) recheckIfEdited(files []stage.File) error {
	var edited []string
	for _, file := range files {
		if file.OldPath != "" {
			edited = append(edited, file.OldPath)
		}
	}

	seen := &w.underChecks
	if seen.tree != w.tree {
		seen.tree, seen.paths = w.tree, nil
	}
	seen.habitual = append(seen.habitual, without(among(edited, seen.paths), seen.habitual)...)

	work, err := w.repo.Differing(w.base, w.tree)
	if err != nil {
		return err
	}

	if unexplained := without(without(edited, seen.paths), without(seen.habitual, work)); len(unexplained) > 0 {
		seen.paths = append(seen.paths, unexplained...)
		w.needsRecheck = true
	}
	return nil
}

// undoHeadMove puts HEAD back if it has moved, and returns the ref for what is undone.
func (w *Workspace) undoHeadMove(culprit, files string) (ref string, err error) {
	ref = w.Run.UndoneRef(w.Live.Iteration)
	if !w.headHasMoved() {
		return ref, nil
	}

	// The pin keeps the commits too, unless they hold what must not be kept.
	expected := cmp.Or(w.agentTip, w.head)
	head := w.repo.Resolve("HEAD")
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
