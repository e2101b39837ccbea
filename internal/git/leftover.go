package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/text"
)

// LastHead returns the commit that HEAD last moved to, or "". It is known even when HEAD's branch has been deleted.
func (r *Repo) LastHead() string {
	// git refuses to walk the reflog of a HEAD that names no commit.
	log, _ := os.ReadFile(filepath.Join(r.GitDir, "logs", "HEAD"))
	oldAndNew := strings.Fields(text.LastLine(string(log)))
	if len(oldAndNew) < 2 {
		return ""
	}

	// A deletion from within this worktree is logged as a move to no commit.
	if last := r.Resolve(oldAndNew[1] + "^{commit}"); last != "" {
		return last
	}
	return r.Resolve(oldAndNew[0] + "^{commit}")
}

// Uncommitted lists the paths at which the files or git's index differ from a commit, and the untracked files
// that are not ignored. Unlike a survey, it hides nothing and does not need HEAD.
func (r *Repo) Uncommitted(commit string) ([]string, error) {
	var paths []string
	for _, args := range [][]string{
		{"diff", "--name-only", "-z", "--ignore-submodules=none", commit, "--"},
		{"diff", "--name-only", "-z", "--cached", commit, "--"},
		{"ls-files", "-z", "--others", "--exclude-standard"},
	} {
		out, err := r.run(args...)
		if err != nil {
			return nil, err
		}
		paths = append(paths, strings.FieldsFunc(out, func(r rune) bool { return r == 0 })...)
	}

	slices.Sort(paths)
	return slices.Compact(paths), nil
}
