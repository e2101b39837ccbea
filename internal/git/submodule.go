package git

import (
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"loopty/internal/stage"
)

// submodule returns the repository that is checked out at a path, or nil.
func (r *Repo) submodule(path string) *Repo {
	if !exists(filepath.Join(r.full(path), ".git")) {
		return nil
	}

	sub, err := Open(r.full(path))
	if err != nil || sub.Root == r.Root {
		return nil
	}
	return sub
}

// submodules returns the commit that HEAD gives each submodule, by its path.
func (r *Repo) submodules() (map[string]string, error) {
	if !exists(r.full(".gitmodules")) {
		return nil, nil
	}

	out, err := r.run("ls-tree", "-r", "-d", "-z", "HEAD")

	commits := map[string]string{}
	for _, line := range splitNUL(out) {
		if rest, isSubmodule := strings.CutPrefix(line, modeSubmodule+" commit "); isSubmodule {
			commit, path, _ := strings.Cut(rest, "\t")
			commits[path] = commit
		}
	}
	return commits, err
}

// UncommittedInSubmodules lists the edited, untracked and ignored files inside the submodules, as a Survey would.
// A submodule that git cannot read has none.
func (r *Repo) UncommittedInSubmodules() []string {
	var paths []string
	commits, _ := r.submodules()
	for dir := range commits {
		sub := r.submodule(dir)
		if sub == nil {
			continue
		}

		inside := sub.UncommittedInSubmodules()
		for _, line := range splitNUL(sub.ask("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames",
			"--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")) {
			inside = append(inside, line[len("XY "):])
		}

		for _, file := range inside {
			paths = append(paths, dir+"/"+file)
		}
	}
	return paths
}

// restoreSubmodules checks out in each submodule the commit that a restore gives it. git's own recursion
// would discard what is uncommitted there.
func (x *Index) restoreSubmodules(deltas []delta) error {
	for _, d := range deltas {
		if !d.new.isSubmodule() {
			continue
		}

		sub := x.submodule(d.path)
		if sub == nil {
			// This fails for a submodule that was never cloned, and that one was empty before.
			_ = x.do("submodule", "--quiet", "update", "--no-fetch", "--checkout", "--", d.path)
			continue
		}

		moved, err := sub.forceTo(d.new.id)
		for _, file := range moved {
			x.MovedAside = append(x.MovedAside, MovedAside{Path: path.Join(d.path, file.Path), Copy: file.Copy})
		}
		if gitSaid(err) != "" {
			return stage.Stopf(stage.Git, "the submodule %s cannot be put back: %v", d.path, err).
				Hintf("commit or stash what is uncommitted inside it, and run the same command again")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// forceTo is moveTo that moves aside the uncommitted files which stand in its way.
func (r *Repo) forceTo(commit string) ([]MovedAside, error) {
	if r.moveTo(commit) == nil {
		return nil, nil
	}

	obstacles, err := r.InTheWay("HEAD", commit)
	if err != nil {
		return nil, err
	}

	moved, err := r.MoveFilesAside(obstacles)
	if err != nil {
		return moved, err
	}

	if err := r.gitIndex().take("HEAD", obstacles); err != nil {
		return moved, err
	}
	return moved, r.moveTo(commit)
}

// moveTo checks a commit out in a submodule and keeps its uncommitted files. The commit that it leaves is
// pinned there, since no branch may hold it.
func (r *Repo) moveTo(commit string) error {
	head := r.Resolve("HEAD")
	if head == commit {
		return nil
	}

	if head != "" {
		if err := r.do("update-ref", "refs/loopty/left/"+head, head); err != nil {
			return err
		}
	}

	// A submodule that comes back to where it was is on its branch again.
	target := []string{"--detach", commit}
	previous := r.ask("rev-parse", "--symbolic-full-name", "@{-1}")
	if branch, isBranch := strings.CutPrefix(previous, "refs/heads/"); isBranch && r.Resolve(previous) == commit {
		target = []string{branch, "--"}
	}

	_, err := r.run(append([]string{"checkout", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules"},
		target...)...)
	if err != nil {
		return err
	}

	r.CatchUpSubmodules(head, commit)
	return nil
}

// CatchUpSubmodules moves the submodules that a pull or a merge has left at their commits in from to those in to.
// Left behind, they would look like a change that takes the update back. It returns those that cannot be moved.
func (r *Repo) CatchUpSubmodules(from, to string) (stuck []string) {
	if from == "" || !exists(r.full(".gitmodules")) {
		return nil
	}

	deltas, _ := r.deltas(from, to) // Both were checked out a moment ago.
	return r.catchUp(deltas)
}

// stagedSubmodules returns what a merge has staged, if there are submodules that it may have moved.
func (r *Repo) stagedSubmodules() []delta {
	if !exists(r.full(".gitmodules")) {
		return nil
	}

	deltas, _ := r.gitIndex().since("HEAD") // The merge has just read both.
	return deltas
}

func (r *Repo) catchUp(deltas []delta) (stuck []string) {
	for _, d := range deltas {
		if !d.old.isSubmodule() || !d.new.isSubmodule() {
			continue
		}

		sub := r.submodule(d.path)
		if sub == nil || sub.Resolve("HEAD") != d.old.id {
			continue
		}

		sub.fetchIfMissing(d.new.id)
		if sub.moveTo(d.new.id) != nil {
			stuck = append(stuck, d.path)
		}
	}
	return stuck
}

// fetchIfMissing asks a submodule's origin for a commit that it lacks. A failure shows when the commit is used.
func (r *Repo) fetchIfMissing(commit string) {
	if r.Resolve(commit+"^{commit}") == "" {
		_, _ = r.exec(call{budget: networkBudget}, "fetch", "--quiet", "origin", commit)
	}
}

// copySubmodules gives a new checkout the submodules that this one has checked out, from this disk.
func (r *Repo) copySubmodules(to *Repo) error {
	commits, err := to.submodules()
	if err != nil {
		return err
	}

	for path, commit := range commits {
		source := r.submodule(path)
		if source == nil || !isEmptyFolder(to.full(path)) {
			continue
		}

		if err := source.cloneAsSubmodule(to.full(path), commit); err != nil {
			return stage.Stopf(stage.Git, "the submodule %s cannot be checked out in %s: %v", path, to.Root, err).
				Hintf("run git submodule update in your checkout, and then the same command again")
		}
	}
	return nil
}

// cloneAsSubmodule makes the clone beside its place and renames it, so that a kill leaves no half of one.
func (r *Repo) cloneAsSubmodule(dir, commit string) error {
	r.fetchIfMissing(commit)

	beside := filepath.Join(filepath.Dir(dir), ".loopty", "cloning")
	if err := RemoveAll(beside); err != nil {
		return err
	}
	defer func() {
		_ = RemoveAll(beside)
		_ = syscall.Rmdir(filepath.Dir(beside))
	}()

	if err := r.do("clone", "--quiet", "--no-checkout", "--origin=origin", r.CommonDir, beside); err != nil {
		return err
	}

	clone := at(beside)
	if url := r.RemoteURL("origin"); url != "" {
		if err := clone.do("remote", "set-url", "origin", url); err != nil {
			return err
		}
	}

	clone.fetchIfMissing(commit) // The copy of a shallow repository has only its branches.
	if err := clone.do("checkout", "--quiet", "--detach", commit); err != nil {
		return err
	}
	if err := r.copySubmodules(clone); err != nil {
		return err
	}

	if err := syscall.Rmdir(dir); err != nil {
		return err
	}
	return move(beside, dir)
}

// keepSubmoduleCommits pins in this checkout's submodules the commits that those of a worktree are at.
func (r *Repo) keepSubmoduleCommits(worktree *Repo) error {
	commits, err := worktree.submodules()
	if err != nil {
		return err
	}

	for path := range commits {
		ours, theirs := r.submodule(path), worktree.submodule(path)
		if ours == nil || theirs == nil {
			continue
		}

		head := theirs.Resolve("HEAD")
		if head == ours.Resolve("HEAD") {
			continue
		}

		if err := ours.do("fetch", "--quiet", "--no-tags", theirs.Root, "HEAD:refs/loopty/left/"+head); err != nil {
			return err
		}
	}
	return nil
}
