package git

import "strings"

// Advance moves a local branch forward, and its files too where it is checked out.
// git refuses if that would overwrite uncommitted work.
func (r *Repo) Advance(branch, old, next string) error {
	ref := "refs/heads/" + branch
	out, err := r.run("for-each-ref", "--format=%(worktreepath)", ref)
	if err != nil {
		return err
	}

	if dir := strings.TrimSpace(out); dir != "" {
		_, err := at(dir).run("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", next)
		return err
	}

	_, err = r.run("update-ref", "-m", "loopty: merge", ref, next, old)
	return err
}

// Join makes a commit of head's files with the given parents, signed if the user's commits are.
func (r *Repo) Join(head, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", head + "^{tree}"}
	if r.Signs() {
		args = append(args, "-S")
	}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}

	return r.exec(call{stdin: message + "\n"}, args...)
}

// Follow moves the branch and its files to a commit. git refuses if that would lose an edit.
func (r *Repo) Follow(commit string) error {
	if err := r.moveIgnoredAside(commit); err != nil {
		return err
	}

	before, _ := r.Head()
	if _, err := r.run("reset", "--quiet", "--keep", "--no-recurse-submodules", commit); err != nil {
		return err
	}

	r.CatchUpSubmodules(before, commit)
	return nil
}

// BeginMerge merges a commit into the files without committing, and returns the paths in conflict.
func (r *Repo) BeginMerge(commit string) ([]string, error) {
	if err := r.moveIgnoredAside(commit); err != nil {
		return nil, err
	}
	if err := r.noteOwnMerge(commit); err != nil {
		return nil, err
	}

	_, err := r.run("merge", "--quiet", "--no-ff", "--no-commit", "--no-autostash", commit)
	r.catchUp(r.stagedSubmodules())
	return r.conflictsOr(err)
}

// conflictsOr returns the paths in conflict after a merge that failed. With none, the merge's own error stands.
func (r *Repo) conflictsOr(mergeErr error) ([]string, error) {
	if mergeErr == nil {
		return nil, nil
	}

	conflicts := splitNUL(r.ask("diff", "-z", "--name-only", "--diff-filter=U"))
	if len(conflicts) == 0 {
		return nil, mergeErr
	}
	return conflicts, nil
}

// AbortMerge takes back BeginMerge.
func (r *Repo) AbortMerge() error {
	if r.Unfinished() != "merge" {
		return nil
	}

	merged := r.stagedSubmodules()
	if _, err := r.run("merge", "--abort"); err != nil {
		return err
	}

	for _, d := range merged {
		r.catchUp([]delta{d.reversed()})
	}
	return nil
}

// Edited reports whether a tracked file outside .loopty/ differs from HEAD.
func (r *Repo) Edited() bool { return !r.ok("diff", "--quiet", "HEAD", "--", ":(exclude).loopty") }

// Reverted returns the tree of head with the changes from base to commit taken out. It works in the folder
// scratch, and touches no working file. On a conflict it returns the paths instead.
func (r *Repo) Reverted(scratch, head, base, commit string) (tree string, conflicts []string, err error) {
	clone, err := r.checkOutCopy(scratch, head)
	if err != nil {
		return "", nil, err
	}

	_, err = clone.run(append(r.lazySource(), "merge-recursive", commit, "--", head, base)...)
	conflicts, err = clone.conflictsOr(err)
	if err != nil || len(conflicts) > 0 {
		return "", conflicts, err
	}

	tree, err = clone.run("write-tree", "--missing-ok") // A partial clone lacks some files.
	if err != nil {
		return "", nil, err
	}

	// Only a commit can be fetched, so the tree travels in one.
	carrier, err := clone.Snapshot(tree, "loopty: undo", head)
	if err != nil {
		return "", nil, err
	}

	_, err = r.run("-c", "uploadpack.allowAnySHA1InWant=true",
		"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", scratch, carrier)
	return tree, nil, err
}
