package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const putBackMessage = "Files that loopty put back"

// DropCarried takes carried work out of the files, and returns the ref that keeps it, or "" if there was none.
func (w *Workspace) DropCarried(iteration int) (kept string, err error) {
	return w.pinAndRestore(w.base, w.Run.UndoneRef(iteration))
}

// undoPaths pins the working files, puts some paths back as they are in a tree, and says so.
func (w *Workspace) undoPaths(tree string, paths []string, during string) error {
	if len(paths) == 0 {
		return nil
	}

	undone, err := w.index.Graft(w.tree, tree, paths)
	if err != nil {
		return err
	}
	kept, err := w.pinAndRestore(undone, w.Run.UndoneRef(w.Live.Iteration))
	if err != nil {
		return err
	}

	w.sayUndone(paths, during, kept)
	return nil
}

// sayUndone blames nobody, since it may have been the user who saved a file while a command ran.
func (w *Workspace) sayUndone(paths []string, during, kept string) {
	const mostNamed = 5

	// Python writes its bytecode whenever it runs, and nobody wants that back.
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return strings.Contains("/"+path, "/__pycache__/")
	})
	if len(paths) == 0 {
		return
	}

	var operands []string
	if len(paths) <= mostNamed {
		// A file that was deleted is not in the pin, and git would refuse the whole command.
		held, _ := w.repo.Files(kept, paths...)
		for _, path := range held {
			if w.Dir() != w.repo.Root {
				path = ":/" + path
			}
			operands = append(operands, text.Quote(path))
		}
	}
	if len(operands) == 0 {
		operands = []string{"FILE"}
	}

	w.Progress.Warn("%s changed while %s ran; that is undone, and this brings it back: git restore --source=%s -- %s",
		text.Line(text.List(paths), 200), during, kept, strings.Join(operands, " "))
}

// pinAndRestore pins the working files and turns them into a tree. It returns the ref that it made, if any.
func (w *Workspace) pinAndRestore(tree, ref string) (kept string, err error) {
	if w.tree == tree {
		return "", nil
	}

	kept, err = w.repo.Pin(ref, w.tree, putBackMessage, w.head)
	if err != nil {
		return "", err
	}

	w.pinned = w.tree
	return kept, w.Restore(tree, ref)
}

// Restore turns the working files into a tree. If they are not the ones that were last pinned, it first pins them
// beside ref. It goes round again for files that were hidden by a .gitignore which is now gone.
func (w *Workspace) Restore(tree, ref string) error {
	const mostRounds = 3

	if w.UserEditedWork() {
		return w.RefuseEdits()
	}

	for round := 0; w.tree != tree; round++ {
		if w.tree != w.pinned {
			if _, err := w.repo.Pin(ref, w.tree, putBackMessage, w.head); err != nil {
				return err
			}
		}
		if round == mostRounds {
			return stage.Stopf(stage.Git, "the working files keep changing, or cannot be put back").
				Hintf("see git status; the work is pinned at %s", ref)
		}

		if err := w.writeNote(byRestore, w.tree, tree); err != nil {
			return err
		}
		if err := w.reset(tree); err != nil {
			return err
		}

		now, err := w.scanFrom(tree)
		if err != nil {
			return err
		}
		w.tree = now
	}

	w.pinned = tree // It holds nothing that the pins and the branch do not.
	return w.dropNote()
}

// reset turns the working files into a tree, and says what it had to move out of the way.
func (w *Workspace) reset(tree string) error {
	err := w.index.Reset(w.tree, tree)
	w.warnOfMovedAside()
	if err != nil {
		return err
	}

	w.tree = tree
	return nil
}

func (w *Workspace) warnOfMovedAside() {
	for _, moved := range w.index.MovedAside {
		w.Progress.Warn("%s stood where a file had to be put back, and is now at %s", moved.Path, moved.Copy)
	}
	w.index.MovedAside = nil
}

// TryOut turns the working files, which carry no work, into a tree for as long as attempt runs.
// If the attempt fails, or is killed before it commits, they are put back.
func (w *Workspace) TryOut(tree string, attempt func() error) error {
	if err := w.repo.RefuseObstacles(w.tree, tree); err != nil {
		return err
	}
	if err := w.writeNote(byRestore, tree, w.tree); err != nil {
		return err
	}
	if err := w.reset(tree); err != nil {
		return err
	}

	failure := attempt()
	if failure == nil {
		return w.dropNote()
	}

	if _, err := w.NeedsRecheck(); err != nil {
		return err
	}

	// The tree that was tried can be worked out again, so only a hook's or a person's changes to it need a pin.
	w.pinned = w.tree
	if err := w.Scan(); err != nil {
		return err
	}
	if err := w.Restore(w.base, w.Run.UndoneRef(w.Live.Iteration)); err != nil {
		return err
	}
	if err := w.WriteGitIndex(); err != nil {
		return err
	}
	return failure
}

// A visit shows other trees in the checkout for a while, so that a command can be run on them beside the project's
// dependencies. Only the files that differ are switched. HEAD and ignored files stay as they are.
// An edit of a switched file is moved aside, and any other is dealt with afterwards, like those during any check.
//
// If loopty is killed meanwhile, the next invocation puts the files back. It cannot once the branch has moved, so
// they are also pinned for as long as the visit lasts.
type visit struct {
	work *Workspace
	// home is the tree to come back to.
	home string
	// unadded lists the files that the work has taken out of git and left on the disk.
	unadded []string
	// pin is the ref that holds home, or "" before the first switch.
	pin string
}

// Visit calls use, which may call show to put the files of any tree or commit in place.
// Afterwards the present files are back, also if use fails.
func (w *Workspace) Visit(use func(show func(rev string) error) error) error {
	if err := w.RefuseEdits(); err != nil {
		return err
	}
	unadded, err := w.repo.Unadded(w.base, w.tree)
	if err != nil {
		return err
	}

	v := &visit{work: w, home: w.tree, unadded: unadded}
	failure := use(v.show)
	if v.pin == "" {
		return failure
	}

	if err := v.show(v.home); err != nil {
		return errors.Join(fmt.Errorf("putting back the work that is kept at %s: %w", v.pin, err), failure)
	}
	if err := w.repo.Unpin(v.pin); err != nil {
		return err
	}
	if err := w.dropNote(); err != nil {
		return err
	}
	return failure
}

func (v *visit) show(rev string) error {
	w := v.work
	tree, err := w.repo.TreeOf(rev)
	if err != nil || tree == w.tree {
		return err
	}

	// The way home would delete an un-added file that had been switched.
	if len(v.unadded) > 0 {
		tree, err = w.index.Graft(tree, v.home, v.unadded)
		if err != nil {
			return err
		}
	}

	switched, err := w.repo.Differing(w.tree, tree)
	if err != nil {
		return err
	}
	if tree != v.home {
		if err := v.leaveFor(tree); err != nil {
			return err
		}
	}

	outwaitBytecode(w.repo.Root, switched)
	return w.reset(tree)
}

// leaveFor puts the way home on record.
func (v *visit) leaveFor(tree string) error {
	w := v.work
	if err := w.writeNote(byVisit, tree, v.home); err != nil || v.pin != "" {
		return err
	}

	pin, err := w.repo.Pin(w.Run.AsideRef(), v.home, "Work that was set aside to measure the branch", w.head)
	v.pin = pin
	return err
}

// outwaitBytecode waits until no Python file among the paths was written in the present second. Python reuses a
// file's bytecode if its size and its time in whole seconds are the same, and would then run the other tree's code.
func outwaitBytecode(root string, paths []string) {
	// The clock that stamps files lags by up to a tick of the kernel.
	const lag = 20 * time.Millisecond

	for _, path := range paths {
		if !strings.HasSuffix(path, ".py") {
			continue
		}
		if info, err := os.Stat(filepath.Join(root, path)); err == nil {
			nextSecond := info.ModTime().Truncate(time.Second).Add(time.Second)
			time.Sleep(min(time.Until(nextSecond), time.Second) + lag)
		}
	}
}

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
	if err := run.Save(w.Run.RestoreFile(), restoreNote{By: by, From: from, To: to, Head: w.head}); err != nil {
		return fmt.Errorf("recording which files are to be put back: %w", err)
	}
	return nil
}

// readNote returns the zero note if there is none. No file was touched before a note was whole, so one that cannot
// be read asks for nothing.
func (w *Workspace) readNote() restoreNote {
	note, _ := run.Load[restoreNote](w.Run.RestoreFile())
	if note.To == "" {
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

// changedSince lists the paths outside .loopty/ at which the working files differ from a tree.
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

	w.hide(slices.Concat(theirs, survey.Ignored))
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
	if early := w.writtenBefore(w.Run.LastAlive().Add(orphanGrace), present); len(early) < len(changed) {
		return nil
	}
	return w.undoPaths(before, changed, "the journal's commit hooks")
}
