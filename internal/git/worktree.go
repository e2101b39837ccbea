package git

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// AddWorktree returns the worktree at dir, first making it and its branch if need be.
func (r *Repo) AddWorktree(dir, branch, from string) (*Repo, error) {
	if exists(filepath.Join(dir, ".git")) {
		return Open(dir)
	}

	// A worktree whose folder was deleted by hand still holds its branch.
	_, _ = r.run("worktree", "remove", "--force", dir)

	args := []string{"worktree", "add", "--quiet", dir, branch}
	if !r.HasBranch(branch) {
		start := cmp.Or(from, r.fetched(branch), "HEAD")
		args = []string{"worktree", "add", "--quiet", "--no-track", "-b", branch, dir, start}
	}
	if _, err := r.run(args...); err != nil {
		return nil, err
	}
	return Open(dir)
}

// DropWorktree removes a worktree and its branch, if they are there, having pinned the branch at keep.
func (r *Repo) DropWorktree(dir, branch, keep string) error {
	if head := r.Resolve("refs/heads/" + branch); head != "" {
		if _, err := r.run("update-ref", "--create-reflog", keep, head); err != nil {
			return err
		}
	}

	_, err := r.run("worktree", "remove", "--force", "--force", dir)
	if err != nil && exists(filepath.Join(dir, ".git")) {
		return err
	}

	if !r.HasBranch(branch) {
		return nil
	}

	_, err = r.run("branch", "--quiet", "-D", "--", branch)
	return err
}

// Clone makes dir a repository of its own with this one's history, detached at commit.
// It has no remote, so nothing done there can reach this one.
func (r *Repo) Clone(dir, commit string) error {
	if _, err := r.run("clone", "--quiet", "--shared", "--no-checkout", r.CommonDir, dir); err != nil {
		return err
	}

	// A shallow repository is copied instead of shared, and then lacks what no branch reaches.
	alternates := filepath.Join(dir, ".git", "objects", "info", "alternates")
	if err := os.WriteFile(alternates, []byte(filepath.Join(r.CommonDir, "objects")+"\n"), 0o666); err != nil {
		return fmt.Errorf("sharing git's objects with a clone: %w", err)
	}

	clone := at(dir)
	if _, err := clone.run("remote", "remove", "origin"); err != nil {
		return err
	}

	_, err := clone.run("checkout", "--quiet", "--detach", commit)
	return err
}
