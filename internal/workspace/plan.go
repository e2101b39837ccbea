package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"loopty/internal/git"
	"loopty/internal/stage"
)

// An inclusion is what the commit under way does to a tracked file that is outside the tree.
type inclusion struct {
	// contents holds the file's new content by its path, or else deleted holds that path.
	contents map[string]string
	deleted  []string
}

func (i *inclusion) paths() []string {
	if i == nil {
		return nil
	}
	return slices.AppendSeq(slices.Clone(i.deleted), maps.Keys(i.contents))
}

// Include gives a tracked file that is outside the tree a new content in the next commit, until Exclude is called.
// It touches no working file.
func Include(w *Workspace, path string, content []byte) error {
	return include(w, inclusion{contents: map[string]string{path: string(content)}})
}

// IncludeDeletion is Include for a file that the next commit deletes.
func IncludeDeletion(w *Workspace, path string) error {
	return include(w, inclusion{deleted: []string{path}})
}

func include(w *Workspace, change inclusion) (err error) {
	if w.Settings.NoCommit {
		return nil
	}

	w.included = &change
	w.tree, err = withIncluded(w, w.tree)
	return err
}

// Exclude ends what Include began. The next scan no longer finds that change, unless it was committed.
func Exclude(w *Workspace) { w.included = nil }

func withIncluded(w *Workspace, tree string) (string, error) {
	if w.included == nil {
		return tree, nil
	}

	var err error
	if len(w.included.deleted) > 0 {
		tree, err = w.repo.Without(tree, w.included.deleted)
	} else {
		tree, err = w.repo.Overlay(tree, tree, nil, w.included.contents)
	}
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
