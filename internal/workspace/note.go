package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"loopty/internal/git"
	"loopty/internal/run"
)

// A restoreNote says which tree the working files must become if the run is killed. It is on disk for as long as
// they are anything else, and the next invocation acts on it before it reads them.
type restoreNote struct {
	By noteWriter `json:"by"`
	// From is the tree that the files are meanwhile. It is "" where that cannot be known, as while hooks run.
	From string `json:"from"`
	To   string `json:"to"`
	// Head is the commit for which From holds. Once the branch has moved on, the files are left as they are.
	Head string `json:"head"`
}

// A noteWriter is the step that has the files.
type noteWriter string

const (
	byRestore noteWriter = "restore" // a revert, an undo or a switch of branch
	byVisit   noteWriter = "visit"   // another tree is measured in their place
	byHooks   noteWriter = "hooks"   // the journal is committed, and a hook may edit them
)

func (w *Workspace) writeNote(by noteWriter, from, to string) error {
	data, err := json.Marshal(restoreNote{By: by, From: from, To: to, Head: w.head})
	if err != nil {
		return err
	}

	if err := run.ReplaceState(w.Run.RestoreFile(), data); err != nil {
		return fmt.Errorf("recording which files are to be put back: %w", err)
	}
	return nil
}

// readNote returns the zero note if there is none. No file was touched before a note was whole, so one that cannot
// be read asks for nothing.
func (w *Workspace) readNote() restoreNote {
	var note restoreNote
	data, _ := os.ReadFile(w.Run.RestoreFile())
	if json.Unmarshal(data, &note) != nil {
		// 0.3.0 had a file of its own for hooks.
		tree, _ := os.ReadFile(w.Run.BeforeHooksFile())
		note = restoreNote{By: byHooks, To: string(tree)}
	}

	isGone := func(tree string) bool { return w.repo.Resolve(tree+"^{tree}") == "" }
	if note.To == "" || isGone(note.To) || (note.From != "" && isGone(note.From)) {
		return restoreNote{}
	}
	return note
}

func (w *Workspace) dropNote() error {
	if err := errors.Join(os.RemoveAll(w.Run.RestoreFile()), os.RemoveAll(w.Run.BeforeHooksFile())); err != nil {
		return fmt.Errorf("recording that the files are back: %w", err)
	}
	return nil
}

// finishRestore acts on the note that a killed invocation left, if there is one.
func (w *Workspace) finishRestore() error {
	note := w.readNote()
	if note.To == "" {
		return errors.Join(w.dropNote(), w.releaseAside(false))
	}

	survey, err := w.survey(run.IndexFile(w.repo))
	if err != nil {
		return err
	}
	if err := w.adoptCleanHead(); err != nil {
		return err
	}

	switch {
	case note.From == "":
		err = w.undoKilledHookEdits(survey, note.To)
	case w.head == note.Head:
		err = w.index.FinishReset(note.From, note.To)
		w.warnOfMovedAside()
	case w.HeadIsOurs():
		err = w.WriteGitIndex() // The commit was made, and the index may be behind it.
	}
	if err != nil {
		return err
	}

	isBack := w.head == note.Head && note.To == w.repo.Resolve(w.Run.AsideRef()+"^{tree}")
	if err := w.releaseAside(isBack); err != nil {
		return err
	}
	return w.dropNote()
}

// releaseAside lets go of the pin that a killed visit left. If its files are not back, it says where they are.
func (w *Workspace) releaseAside(isBack bool) error {
	aside := w.Run.AsideRef()
	commit := w.repo.Resolve(aside)
	if commit == "" {
		return nil
	}

	if !isBack {
		kept, err := w.repo.Pin(w.Run.UndoneRef(w.Live.Iteration), commit+"^{tree}", putBackMessage, commit)
		if err != nil {
			return err
		}
		w.Progress.Warn("the last run was killed while it measured the branch; the work that it had set aside "+
			"is kept at %s", kept)
	}
	return w.repo.Unpin(aside)
}

// sparingFiles makes the journal's commit, and takes out what its hooks do to the working files. A formatter's edits
// would otherwise pass for the next agent's work, or make carried work look like the user's.
func (w *Workspace) sparingFiles(commit func() error) error {
	if !w.repo.HasCommitHooks() {
		return commit()
	}

	// An earlier commit of this invocation may have ended in an error before it got that far.
	note := w.readNote()
	if note.By != byHooks {
		if err := w.Scan(); err != nil {
			return err
		}
		note.To = w.tree
	}
	if err := w.writeNote(byHooks, "", note.To); err != nil {
		return err
	}

	failure := commit()
	if err := w.Scan(); err != nil {
		return err
	}

	changed, err := w.changedSince(note.To)
	if err != nil {
		return err
	}
	if err := w.undoPaths(note.To, changed, "the journal's commit hooks"); err != nil {
		return err
	}
	return errors.Join(failure, w.dropNote())
}

func (w *Workspace) changedSince(tree string) ([]string, error) {
	changed, err := w.repo.Differing(tree, w.tree)
	return slices.DeleteFunc(changed, git.IsOurs), err
}

// undoKilledHookEdits finishes sparingFiles for an invocation that was cut off in it.
// If a person may have had a hand in the changes, it leaves them all as they are.
func (w *Workspace) undoKilledHookEdits(survey git.Survey, before string) error {
	theirs, carried, err := splitByTree(w.repo, survey.Untracked, before)
	if err != nil {
		return err
	}

	w.theirs.hide(slices.Concat(theirs, survey.Ignored))
	if err := w.adoptHead(); err != nil {
		return err
	}
	changed, err := w.changedSince(before)
	if err != nil {
		return err
	}

	// A file that is gone has no time by which to tell who took it.
	uncommitted := among(changed, slices.Concat(survey.Edited, carried))
	present := slices.DeleteFunc(uncommitted, func(path string) bool { return !w.repo.HoldsFile(path) })
	if early := w.theirs.writtenBefore(w.Run.LastAlive().Add(orphanGrace), present); len(early) < len(changed) {
		return nil
	}
	return w.undoPaths(before, changed, "the journal's commit hooks")
}
