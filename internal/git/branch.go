package git

import (
	"cmp"
	"strings"

	"loopty/internal/stage"
)

// HasBranch reports whether a local branch exists.
func (r *Repo) HasBranch(name string) bool { return r.Resolve("refs/heads/"+name) != "" }

// Branches lists the local branches that match a glob, in order of name.
func (r *Repo) Branches(glob string) ([]string, error) {
	out, err := r.run("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"+glob)
	return strings.Fields(out), err
}

// CheckBranchName fails for a name that git would refuse or would read as something else.
func (r *Repo) CheckBranchName(name string) error {
	misread := name == "HEAD" || name == "@" || strings.HasPrefix(name, "-")
	if misread || !r.ok("check-ref-format", "refs/heads/"+name) {
		return stage.Stopf(stage.Usage, "%q cannot be a branch's name", name).
			Hintf("use letters, digits, - and /, as in loop/coverage")
	}
	return nil
}

// DefaultBranch returns origin's default branch, else the usual one that exists, else the current one.
func (r *Repo) DefaultBranch() string {
	remote := r.ask("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
	configured := r.ask("config", "init.defaultBranch")
	for _, name := range []string{strings.TrimPrefix(remote, "origin/"), configured, "main", "master"} {
		if name != "" && r.HasBranch(name) {
			return name
		}
	}

	if remote != "" {
		return remote
	}

	_, current := r.Head()
	return current
}

// fetched returns origin's commit for a branch, or "". A fresh clone has no other trace of the branch.
func (r *Repo) fetched(branch string) string { return r.Resolve("refs/remotes/origin/" + branch) }

// SwitchTarget returns the commit that Switch would check out.
func (r *Repo) SwitchTarget(branch, from string) string {
	return r.Resolve(cmp.Or(r.Resolve("refs/heads/"+branch), from, r.fetched(branch), "HEAD"))
}

// Switch checks a branch out, first making it at from ("" is origin's, else HEAD) if no such branch exists.
func (r *Repo) Switch(branch, from string) error {
	target := []string{branch}
	if !r.HasBranch(branch) {
		target = []string{"--no-track", "--create", branch}
		if start := cmp.Or(from, r.fetched(branch)); start != "" {
			target = append(target, start)
		}
	}

	before := r.Resolve("HEAD")
	_, err := r.run(append([]string{"switch", "--quiet", "--no-overwrite-ignore"}, target...)...)
	if words := gitSaid(err); words != "" {
		return stage.Stopf(stage.Git, "git cannot switch to %s: %s", branch, words).
			Hintf("move the files that it names, or pass --worktree, which leaves your checkout as it is")
	}
	if err != nil {
		return err
	}

	r.CatchUpSubmodules(before, "HEAD")
	return nil
}

// EnsureCommit gives a new repository an empty first commit, for a branch to start from.
func (r *Repo) EnsureCommit() error {
	if r.Resolve("HEAD") != "" {
		return nil
	}

	tree, err := r.TreeOf("")
	if err != nil {
		return err
	}

	commit, err := r.commitTree(nil, false, tree, "Start the repository")
	if err != nil {
		return err
	}
	return r.do("update-ref", "HEAD", commit, "")
}

// MoveHead puts HEAD on a branch ("" detaches it) and that at commit, touching no file.
func (r *Repo) MoveHead(branch, commit string) error {
	if branch == "" {
		return r.do("update-ref", "--no-deref", "-m", "loopty: put back", "HEAD", commit)
	}

	ref := "refs/heads/" + branch
	move := []string{"update-ref", "-m", "loopty: put back", ref, commit}
	if commit == "" {
		move = []string{"update-ref", "-d", ref}
	}
	if err := r.do(move...); err != nil {
		return err
	}
	return r.do("symbolic-ref", "HEAD", ref)
}

// Advance moves a local branch forward, and its files too where it is checked out.
// git refuses if that would overwrite uncommitted work.
func (r *Repo) Advance(branch, old, next string) error {
	ref := "refs/heads/" + branch
	out, err := r.run("for-each-ref", "--format=%(worktreepath)", ref)
	if err != nil {
		return err
	}

	if dir := strings.TrimSpace(out); dir != "" {
		return at(dir).do("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", next)
	}
	return r.do("update-ref", "-m", "loopty: merge", ref, next, old)
}

// Follow moves the branch and its files to a commit. git refuses if that would lose an edit.
func (r *Repo) Follow(commit string) error {
	if err := r.moveIgnoredAside(commit); err != nil {
		return err
	}

	before := r.Resolve("HEAD")
	if err := r.do("reset", "--quiet", "--keep", "--no-recurse-submodules", commit); err != nil {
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
	if err := r.do("merge", "--abort"); err != nil {
		return err
	}

	r.catchUp(undoing(merged, func(string) bool { return true }))
	return nil
}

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
