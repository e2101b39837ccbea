package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"loopty/internal/project"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const putBackMessage = "Files that loopty put back"

// DropCarried takes carried work out of the files, and returns the ref that keeps it, or "" if there was none.
func (w *Workspace) DropCarried(iteration int) (kept string, err error) {
	return w.pinAndRestore(w.base, w.Run.UndoneRef(iteration))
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

		if err := w.promiseRestore(w.tree, tree); err != nil {
			return err
		}
		if err := w.reset(tree); err != nil {
			return err
		}

		now, err := w.index.Scan(tree)
		if err != nil {
			return err
		}
		w.tree = now
	}

	w.pinned = tree // It holds nothing that the pins and the branch do not.
	return w.forgetPromise()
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
	if err := w.promiseRestore(tree, w.tree); err != nil {
		return err
	}
	if err := w.reset(tree); err != nil {
		return err
	}

	failure := attempt()
	if failure == nil {
		return w.forgetPromise()
	}

	if _, err := w.Overtaken(); err != nil {
		return err
	}

	// The tree that was tried can be worked out again, so only a hook's or a person's changes to it need a pin.
	w.pinned = w.tree
	if err := w.Scan(); err != nil {
		return err
	}
	if err := w.Restore(w.base, w.Run.UndoneRef(w.Progress.State.Iteration)); err != nil {
		return err
	}
	if err := w.Publish(); err != nil {
		return err
	}
	return failure
}

// A promise is a change of the working files that the next invocation completes if this one is cut off.
type promise struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Head is the commit for which that holds. Once the branch has moved on, the files are left as they are.
	Head string `json:"head"`
}

func (w *Workspace) promiseRestore(from, to string) error {
	data, err := json.Marshal(promise{From: from, To: to, Head: w.head})
	if err != nil {
		return err
	}

	if err := project.ReplaceState(w.Run.RestoreFile(), data); err != nil {
		return fmt.Errorf("recording which files are to be put back: %w", err)
	}
	return nil
}

func (w *Workspace) forgetPromise() error {
	if err := os.Remove(w.Run.RestoreFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("recording that the files are back: %w", err)
	}
	return nil
}

// keepPromise completes the restore that an earlier invocation did not, if there is one.
func (w *Workspace) keepPromise() error {
	if !text.Exists(w.Run.RestoreFile()) {
		return nil
	}

	// No file was touched before the promise was whole, so one that cannot be read asks for nothing.
	var p promise
	data, _ := os.ReadFile(w.Run.RestoreFile())
	if json.Unmarshal(data, &p) != nil || w.repo.Resolve(p.From+"^{tree}") == "" {
		return w.forgetPromise()
	}

	if _, err := w.survey(project.IndexFile(w.repo)); err != nil {
		return err
	}
	if err := w.adoptCleanHead(); err != nil {
		return err
	}

	var err error
	switch {
	case w.head == p.Head:
		err = w.index.FinishReset(p.From, p.To)
		w.warnOfMovedAside()
	case w.HeadIsOurs():
		err = w.Publish() // The commit was made, and the index may be behind it.
	}
	if err != nil {
		return err
	}
	return w.forgetPromise()
}
