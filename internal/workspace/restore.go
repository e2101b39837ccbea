package workspace

import (
	"slices"
	"strings"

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
