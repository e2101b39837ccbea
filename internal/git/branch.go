package git

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"loopty/internal/stage"
)

// HasBranch reports whether a local branch exists.
func (r *Repo) HasBranch(name string) bool { return r.Resolve("refs/heads/"+name) != "" }

// CheckBranchName fails for a name that git would refuse or would read as something else.
func (r *Repo) CheckBranchName(name string) error {
	if name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") || !r.ok("check-ref-format", "refs/heads/"+name) {
		return stage.Stopf(stage.Usage, "%q cannot be a branch's name", name).Hintf("use letters, digits, - and /, as in loop/coverage")
	}
	return nil
}

// DefaultBranch returns origin's default branch, else the usual one that exists, else the current one.
func (r *Repo) DefaultBranch() string {
	remote, _ := r.run("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
	configured, _ := r.run("config", "init.defaultBranch")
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

// Switch checks a branch out, first making it at from ("" is origin's, else HEAD) if no such branch exists.
func (r *Repo) Switch(branch, from string) error {
	args := []string{"switch", "--quiet", branch}
	if !r.HasBranch(branch) {
		args = []string{"switch", "--quiet", "--no-track", "--create", branch}
		if from = cmp.Or(from, r.fetched(branch)); from != "" {
			args = append(args, from)
		}
	}
	_, err := r.run(args...)
	return err
}

// EnsureCommit gives a new repository an empty first commit, for a branch to start from.
func (r *Repo) EnsureCommit() error {
	if head, _ := r.Head(); head != "" {
		return nil
	}
	tree, err := r.TreeOf("")
	if err != nil {
		return err
	}
	commit, err := r.commitTree(nil, tree, "Start the repository\n")
	if err == nil {
		_, err = r.run("update-ref", "HEAD", commit, "")
	}
	return err
}

// AddWorktree returns the worktree at dir, first making it and its branch if need be.
func (r *Repo) AddWorktree(dir, branch, from string) (*Repo, error) {
	if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
		return Open(dir)
	}
	// A worktree whose folder was deleted by hand still holds its branch.
	_, _ = r.run("worktree", "remove", "--force", dir)
	args := []string{"worktree", "add", "--quiet", dir, branch}
	if !r.HasBranch(branch) {
		from = cmp.Or(from, r.fetched(branch), "HEAD")
		args = []string{"worktree", "add", "--quiet", "--no-track", "-b", branch, dir, from}
	}
	if _, err := r.run(args...); err != nil {
		return nil, err
	}
	return Open(dir)
}

// Clone makes dir a repository of its own with this one's history, detached at commit.
// It has no remote, so nothing done there can reach this one.
func (r *Repo) Clone(dir, commit string) error {
	clone := &Repo{Root: dir}
	if _, err := r.run("clone", "--quiet", "--shared", "--no-checkout", r.CommonDir, dir); err != nil {
		return err
	}
	// A shallow repository is copied instead of shared, and then lacks what no branch reaches.
	objects := filepath.Join(r.CommonDir, "objects") + "\n"
	if err := os.WriteFile(filepath.Join(dir, ".git", "objects", "info", "alternates"), []byte(objects), 0o666); err != nil {
		return err
	}
	if _, err := clone.run("remote", "remove", "origin"); err != nil {
		return err
	}
	_, err := clone.run("checkout", "--quiet", "--detach", commit)
	return err
}

// MoveHead puts HEAD on a branch ("" detaches it) and that at commit, touching no file.
func (r *Repo) MoveHead(branch, commit string) error {
	if branch == "" {
		_, err := r.run("update-ref", "--no-deref", "-m", "loopty: put back", "HEAD", commit)
		return err
	}
	args := []string{"update-ref", "-m", "loopty: put back", "refs/heads/" + branch, commit}
	if commit == "" {
		args = []string{"update-ref", "-d", "refs/heads/" + branch}
	}
	if _, err := r.run(args...); err != nil {
		return err
	}
	_, err := r.run("symbolic-ref", "HEAD", "refs/heads/"+branch)
	return err
}

var operations = []struct{ sign, command string }{
	{"rebase-apply/applying", "am"}, {"rebase-apply", "rebase"}, {"rebase-merge", "rebase"},
	{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
}

// Unfinished names the git command that is half done here, or returns "".
func (r *Repo) Unfinished() string {
	for _, op := range operations {
		if _, err := os.Stat(filepath.Join(r.GitDir, op.sign)); err == nil {
			return op.command
		}
	}
	return ""
}

// Quit forgets what is half done, touching no file.
func (r *Repo) Quit() error {
	for range operations {
		if command := r.Unfinished(); command != "" {
			if _, err := r.run(command, "--quit"); err != nil {
				return err
			}
		}
	}
	return nil
}

// Branches lists the local branches that match a glob, in order of name.
func (r *Repo) Branches(glob string) ([]string, error) {
	out, err := r.run("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"+glob)
	return strings.Fields(out), err
}

// DropWorktree removes a worktree and its branch, if they are there, having pinned the branch at keep.
func (r *Repo) DropWorktree(dir, branch, keep string) error {
	if head := r.Resolve("refs/heads/" + branch); head != "" {
		if _, err := r.run("update-ref", "--create-reflog", keep, head); err != nil {
			return err
		}
	}
	if _, err := r.run("worktree", "remove", "--force", "--force", dir); err != nil {
		if _, statErr := os.Stat(filepath.Join(dir, ".git")); statErr == nil {
			return err
		}
	}
	if !r.HasBranch(branch) {
		return nil
	}
	_, err := r.run("branch", "--quiet", "-D", "--", branch)
	return err
}
