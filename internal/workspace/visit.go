package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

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
func Visit(w *Workspace, use func(show func(rev string) error) error) error {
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
