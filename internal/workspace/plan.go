package workspace

import (
	"cmp"
	"fmt"
	"path/filepath"

	"loopty/internal/git"
	"loopty/internal/stage"
)

// Include gives a tracked file that is outside the tree a new content in the next commit. It touches no working file.
func Include(w *Workspace, path string, content []byte) error {
	if w.Settings.NoCommit {
		return nil
	}

	scratch := filepath.Join(w.Run.ScratchDir(), "index")
	tree, err := w.repo.Overlay(scratch, w.tree, w.tree, nil, map[string]string{path: string(content)})
	if err != nil {
		return fmt.Errorf("adding %s to the commit: %w", path, err)
	}
	w.tree = tree
	return nil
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
