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

	before, _ := r.Head()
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
	if head, _ := r.Head(); head != "" {
		return nil
	}

	tree, err := r.TreeOf("")
	if err != nil {
		return err
	}

	commit, err := r.commitTree(nil, tree, "Start the repository\n")
	if err != nil {
		return err
	}

	_, err = r.run("update-ref", "HEAD", commit, "")
	return err
}

// MoveHead puts HEAD on a branch ("" detaches it) and that at commit, touching no file.
func (r *Repo) MoveHead(branch, commit string) error {
	if branch == "" {
		_, err := r.run("update-ref", "--no-deref", "-m", "loopty: put back", "HEAD", commit)
		return err
	}

	ref := "refs/heads/" + branch
	move := []string{"update-ref", "-m", "loopty: put back", ref, commit}
	if commit == "" {
		move = []string{"update-ref", "-d", ref}
	}
	if _, err := r.run(move...); err != nil {
		return err
	}

	_, err := r.run("symbolic-ref", "HEAD", ref)
	return err
}
