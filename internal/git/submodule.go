package git

import (
	"os"
	"path/filepath"

	"loopty/internal/stage"
)

// submodule returns the repository that is checked out at a path, or nil.
func (r *Repo) submodule(path string) *Repo {
	dir := filepath.Join(r.Root, path)
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil {
		return nil
	}

	sub, err := Open(dir)
	if err != nil || sub.Root == r.Root {
		return nil
	}
	return sub
}

// moveSubmodules checks out in each submodule the commit that a restore gives it. Uncommitted edits stay,
// and the commit that is left is pinned inside the submodule, since no branch may hold it.
func (x *Index) moveSubmodules(deltas []delta) error {
	for _, d := range deltas {
		sub := x.submodule(d.path)
		if sub == nil || !d.new.isSubmodule() {
			continue
		}

		if head, _ := sub.Head(); head != "" {
			if _, err := sub.run("update-ref", "refs/loopty/left/"+head, head); err != nil {
				return err
			}
		}

		_, err := sub.run("checkout", "--quiet", "--detach", "--no-overwrite-ignore", "--no-recurse-submodules", d.new.id)
		if err != nil {
			return stage.Stopf(stage.Git, "the submodule %s cannot be put back: %v", d.path, err).
				Hintf("commit or stash your edits inside it, and run the same command again")
		}
	}
	return nil
}

// fillSubmodules checks out again the submodules that were deleted and that a restore has brought back.
func (x *Index) fillSubmodules(deltas []delta) {
	for _, d := range deltas {
		if d.new.isSubmodule() && x.submodule(d.path) == nil {
			// It fails for a submodule that was never cloned, and that one was empty before.
			_, _ = x.git("", "submodule", "--quiet", "update", "--no-fetch", "--checkout", "--", d.path)
		}
	}
}
