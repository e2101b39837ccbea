package git

import (
	"strings"
)

// Advance moves a local branch forward, and its files too where it is checked out.
// git refuses if that would overwrite uncommitted work.
func (r *Repo) Advance(branch, old, next string) error {
	out, err := r.run("for-each-ref", "--format=%(worktreepath)", "refs/heads/"+branch)
	if dir := strings.TrimSpace(out); err == nil && dir != "" {
		_, err = (&Repo{Root: dir}).run("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", next)
	} else if err == nil {
		_, err = r.run("update-ref", "-m", "loopty: merge", "refs/heads/"+branch, next, old)
	}
	return err
}

// Join makes a commit of head's files with the given parents, signed if the user's commits are.
func (r *Repo) Join(head, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", head + "^{tree}"}
	if sign, _ := r.run("config", "--type=bool", "commit.gpgSign"); sign == "true" {
		args = append(args, "-S")
	}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return r.exec(call{stdin: message + "\n"}, args...)
}

// Follow moves the branch and its files to a commit. git refuses if that would lose an edit.
func (r *Repo) Follow(commit string) error {
	_, err := r.run("reset", "--quiet", "--keep", commit)
	return err
}

// BeginMerge merges a commit into the files without committing, and returns the paths in conflict.
func (r *Repo) BeginMerge(commit string) ([]string, error) {
	_, err := r.run("merge", "--quiet", "--no-ff", "--no-commit", "--no-autostash", commit)
	if err != nil {
		if conflicts := r.conflicts(); len(conflicts) > 0 {
			return conflicts, nil
		}
	}
	return nil, err
}

// conflicts lists the unmerged paths. With none, a failed merge's own error is the one to report.
func (r *Repo) conflicts() []string {
	out, _ := r.run("diff", "-z", "--name-only", "--diff-filter=U")
	return splitNUL(out)
}

// AbortMerge takes back BeginMerge.
func (r *Repo) AbortMerge() error {
	if r.Unfinished() != "merge" {
		return nil
	}
	_, err := r.run("merge", "--abort")
	return err
}

// Edited reports whether a tracked file outside .loopty/ differs from HEAD.
func (r *Repo) Edited() bool { return !r.ok("diff", "--quiet", "HEAD", "--", ":(exclude).loopty") }

// Reverted returns the tree of head with the changes from base to commit taken out, touching no file.
// On a conflict it returns the paths instead.
func (r *Repo) Reverted(scratch, head, base, commit string) (tree string, conflicts []string, err error) {
	if err := r.Clone(scratch, head); err != nil {
		return "", nil, err
	}
	clone := &Repo{Root: scratch}
	if _, err := clone.run("merge-recursive", commit, "--", head, base); err != nil {
		if conflicts = clone.conflicts(); len(conflicts) > 0 {
			return "", conflicts, nil
		}
		return "", nil, err
	}
	if tree, err = clone.run("write-tree"); err != nil {
		return "", nil, err
	}
	result, err := clone.Snapshot(tree, "loopty: undo", head)
	if err == nil {
		_, err = r.run("-c", "uploadpack.allowAnySHA1InWant=true", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", scratch, result)
	}
	return tree, nil, err
}
