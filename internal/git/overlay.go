package git

import (
	"os"
	"strings"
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

// Branches lists the local branches that match a glob, in order of name.
func (r *Repo) Branches(glob string) ([]string, error) {
	out, err := r.run("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"+glob)
	return strings.Fields(out), err
}
