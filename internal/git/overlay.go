package git

import (
	"os"
)

// Overlay returns tree with the named paths as they are in source, and then with some files' contents
// replaced. It touches no working file: index is a scratch file.
func (r *Repo) Overlay(index, tree, source string, paths []string, contents map[string]string) (out string, err error) {
	_ = os.Remove(index + ".lock") // left by a killed run
	git := func(stdin string, args ...string) string {
		if err == nil {
			out, err = r.exec(call{env: []string{"GIT_INDEX_FILE=" + index}, stdin: stdin}, args...)
		}
		return out
	}
	git("", "read-tree", tree)
	if len(paths) > 0 {
		git(joinNUL(paths), "--literal-pathspecs", "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", source)
	}
	for path, content := range contents {
		git("", "update-index", "--add", "--cacheinfo", "100644", git(content, "hash-object", "-w", "--stdin"), path)
	}
	git("", "write-tree")
	return out, err
}

// Without returns the tree of rev less some files, using scratch as its index.
func (r *Repo) Without(scratch, rev string, paths []string) (string, error) {
	tree, err := r.TreeOf(rev)
	if err != nil {
		return "", err
	}
	x := &Index{Repo: r, file: scratch}
	_ = os.Remove(scratch + ".lock") // A kill may have left it.
	if err := x.Load(tree); err != nil {
		return "", err
	}
	if _, err := x.git(joinNUL(paths), "update-index", "--force-remove", "-z", "--stdin"); err != nil {
		return "", err
	}
	return x.git("", "write-tree")
}
