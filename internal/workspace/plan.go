package workspace

import (
	"cmp"
	"fmt"
	"path/filepath"

	"loopty/internal/git"
	"loopty/internal/stage"
)

// Include gives a tracked file that is outside the tree a new content in the next commit, until Exclude is called.
// It touches no working file.
func Include(w *Workspace, path string, content []byte) (err error) {
	if w.Settings.NoCommit {
		return nil
	}

	w.included = map[string]string{path: string(content)}
	w.tree, err = withIncluded(w, w.tree)
	return err
}

// Exclude ends what Include began. The next scan no longer finds that content, unless it was committed.
func Exclude(w *Workspace) { w.included = nil }

func withIncluded(w *Workspace, tree string) (string, error) {
	if w.included == nil {
		return tree, nil
	}

	tree, err := w.repo.Overlay(filepath.Join(w.Run.ScratchDir(), "index"), tree, tree, nil, w.included)
	if err != nil {
		return "", fmt.Errorf("adding the plan to the commit: %w", err)
	}
	return tree, nil
}

// FilesOf lists the files in which an entry's tree differs from the last one that was accepted.
// It returns none if the repository no longer has those trees.
func FilesOf(repo *git.Repo, e stage.Entry) []string {
	base, err := repo.TreeOf(e.Base)
	if err != nil {
		return nil
	}
	change, err := repo.Change(cmp.Or(e.Accepted, base), e.Tree)
	if err != nil {
		return nil
	}
	return git.Paths(change.Files)
}
