package git

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// git ties a worktree to its repository with two files. DIR/.git names a folder under .git/worktrees/, here called
// the worktree's record, and the file gitdir in that folder names DIR/.git. Both paths are absolute, so both are
// wrong once the repository has been moved or copied.

// AddWorktree returns the worktree at dir, first making it and its branch if need be. It has this checkout's hooks
// and submodules. One that a kill left half made is made again, and one that was moved is tied to this repository.
func (r *Repo) AddWorktree(dir, branch, from string) (*Repo, error) {
	making := filepath.Join(r.CommonDir, "loopty", "making-"+text.Hash(branch))
	marked, _ := os.ReadFile(making)

	// Nobody has worked in a worktree whose files were never all written. loopty marks one while it makes it,
	// and so does git, which locks it first and writes its index last.
	record := r.recordOf(dir)
	wasCutOff := record != "" && exists(filepath.Join(record, "locked")) && !exists(filepath.Join(record, "index"))
	if string(marked) == dir || wasCutOff {
		if err := r.removeHalfMade(dir, branch); err != nil {
			return nil, fmt.Errorf("removing a worktree that was half made: %w", err)
		}
	}

	if !r.HoldsWorktree(dir) {
		if err := r.makeWorktree(dir, branch, from, making); err != nil {
			return nil, err
		}
	}

	worktree, err := r.OpenWorktree(dir)
	if err != nil {
		return nil, err
	}

	if err := r.copyHooks(worktree); err != nil {
		return nil, err
	}
	return worktree, r.copySubmodules(worktree)
}

// HoldsWorktree reports whether a folder is a checkout, or a worktree of this repository that has lost its .git file.
func (r *Repo) HoldsWorktree(dir string) bool {
	return exists(filepath.Join(dir, ".git")) || r.recordOf(dir) != ""
}

// keepToOwnRepository returns the variables, if any, that keep a command from going to another repository.
//
// An agent may delete a worktree's .git file, or run git init in its place. git would then use the new repository, or
// the first one in a folder above, which is the user's own checkout. So the file is written again.
func (r *Repo) keepToOwnRepository() (env []string, err error) {
	link := filepath.Join(r.Root, ".git")
	isWorktree := filepath.Dir(r.GitDir) == filepath.Join(r.CommonDir, "worktrees") && exists(r.GitDir) && exists(r.Root)

	if isWorktree && !sameFile(linkIn(r.Root, ".git"), r.GitDir) {
		if info, err := os.Lstat(link); err == nil && info.IsDir() {
			if _, err := r.MoveFilesAside([]string{".git"}); err != nil {
				return nil, fmt.Errorf("repairing a worktree: %w", err)
			}
		}
		if err := text.WriteFile(link, []byte("gitdir: "+r.GitDir+"\n")); err != nil {
			return nil, fmt.Errorf("repairing a worktree: %w", err)
		}
	}

	if exists(link) {
		return nil, nil
	}
	return r.ceiling(), nil
}

func (r *Repo) ceiling() []string { return []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(r.Root)} }

func (r *Repo) removeHalfMade(dir, branch string) error {
	for _, record := range r.records() {
		// A record that does not name a folder yet was cut off at its very start.
		unnamed := linkIn(record, "gitdir") == "" && strings.HasPrefix(filepath.Base(record), filepath.Base(dir))
		if unnamed || record == r.recordOf(dir) || sameFile(filepath.Dir(linkIn(record, "gitdir")), dir) {
			if err := RemoveAll(record); err != nil {
				return err
			}
		}
	}

	r.awaitLock(filepath.Join(r.CommonDir, "refs", "heads", branch+".lock"))
	return RemoveAll(dir)
}

// makeWorktree marks the folder as half made until git is done, unless something of the user's is already there.
func (r *Repo) makeWorktree(dir, branch, from, making string) error {
	if err := r.freeBranch(dir, branch); err != nil {
		return fmt.Errorf("forgetting a worktree that is gone: %w", err)
	}

	if !exists(dir) || isEmptyFolder(dir) {
		if err := text.WritePrivate(making, []byte(dir)); err != nil {
			return fmt.Errorf("making a worktree: %w", err)
		}
	}

	args := []string{"worktree", "add", "--quiet", dir, branch}
	if !r.HasBranch(branch) {
		start := cmp.Or(from, r.fetched(branch), "HEAD")
		args = []string{"worktree", "add", "--quiet", "--no-track", "-b", branch, dir, start}
	}
	if err := r.do(args...); err != nil {
		return err
	}
	return RemoveAll(making)
}

// freeBranch forgets the worktrees that hold a branch or a folder's name although they were deleted, or belong to
// the repository of which this one is a copy.
func (r *Repo) freeBranch(dir, branch string) error {
	for _, record := range r.records() {
		folder := filepath.Dir(linkIn(record, "gitdir"))
		inTheWay := r.branchOf(record) == branch || folder == dir
		if inTheWay && !r.OwnsWorktree(folder) && !exists(filepath.Join(record, "locked")) {
			if err := RemoveAll(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// WorktreeOf returns the folder of the worktree that has a branch checked out, or "". The main checkout is none.
func (r *Repo) WorktreeOf(branch string) string {
	for _, record := range r.records() {
		folder := filepath.Dir(linkIn(record, "gitdir"))
		if r.branchOf(record) == branch && r.OwnsWorktree(folder) {
			return folder
		}
	}
	return ""
}

// OpenWorktree opens one of this repository's worktrees, and ties it to the repository again if either has moved.
func (r *Repo) OpenWorktree(dir string) (*Repo, error) {
	if !r.OwnsWorktree(dir) {
		return nil, stage.Stopf(stage.Git, "%s is not a worktree of this repository", dir).
			Hintf("move that folder away and run the same command again, which makes a new one from the branch")
	}

	record, link := r.recordOf(dir), filepath.Join(dir, ".git")
	if !sameFile(linkIn(dir, ".git"), record) || !sameFile(linkIn(record, "gitdir"), link) {
		// `git worktree repair` would follow the old link, and take the worktree from the original of a copy.
		if err := text.WriteFile(filepath.Join(record, "gitdir"), []byte(link+"\n")); err != nil {
			return nil, fmt.Errorf("repairing a worktree: %w", err)
		}
		if err := text.WriteFile(link, []byte("gitdir: "+record+"\n")); err != nil {
			return nil, fmt.Errorf("repairing a worktree: %w", err)
		}
	}
	return Open(dir)
}

// OwnsWorktree reports whether a folder is this repository's worktree: it names this one, or a repository that
// has moved, or it is a copy that the other repository does not know.
func (r *Repo) OwnsWorktree(dir string) bool {
	record, named := r.recordOf(dir), linkIn(dir, ".git")
	if record == "" {
		return false
	}
	return sameFile(named, record) || !sameFile(linkIn(named, "gitdir"), filepath.Join(dir, ".git"))
}

func (r *Repo) records() []string {
	parent := filepath.Join(r.CommonDir, "worktrees")
	items, _ := os.ReadDir(parent) // There is none before the first worktree.

	var records []string
	for _, item := range items {
		records = append(records, filepath.Join(parent, item.Name()))
	}
	return records
}

// recordOf returns this repository's record of the name that a worktree gives, or "".
// For a folder that still has its files but no .git, it is the record that names that folder.
func (r *Repo) recordOf(dir string) string {
	if exists(dir) && !exists(filepath.Join(dir, ".git")) && !isEmptyFolder(dir) {
		for _, record := range r.records() {
			if sameFile(filepath.Dir(linkIn(record, "gitdir")), dir) {
				return record
			}
		}
	}

	named := linkIn(dir, ".git")
	record := filepath.Join(r.CommonDir, "worktrees", filepath.Base(named))
	if named == "" || !exists(record) {
		return ""
	}
	return record
}

// linkIn returns the path that one of git's two link files holds, or "".
func linkIn(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	path := strings.TrimPrefix(strings.TrimRight(string(data), "\r\n"), "gitdir: ")
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// branchOf asks git, since with reftable the record's file HEAD names no branch.
func (r *Repo) branchOf(record string) string {
	return strings.TrimPrefix(r.ask("--git-dir="+record, "symbolic-ref", "--quiet", "HEAD"), "refs/heads/")
}

// DropWorktree removes a worktree and its branch, if they are there, having pinned the branch at keep.
func (r *Repo) DropWorktree(dir, branch, keep string) error {
	if head := r.Resolve("refs/heads/" + branch); head != "" {
		if err := r.do("update-ref", "--create-reflog", keep, head); err != nil {
			return err
		}
	}

	if err := r.RemoveWorktree(dir); err != nil {
		return err
	}
	if err := r.freeBranch(dir, branch); err != nil {
		return fmt.Errorf("forgetting a worktree that is gone: %w", err)
	}

	if !r.HasBranch(branch) {
		return nil
	}
	return r.do("branch", "--quiet", "-D", "--", branch)
}

// RemoveWorktree removes a worktree, whatever it holds. Its branch stays.
func (r *Repo) RemoveWorktree(dir string) error {
	if !r.HoldsWorktree(dir) {
		return nil
	}

	worktree, err := r.OpenWorktree(dir)
	if err != nil {
		return err
	}

	if err := r.keepSubmoduleCommits(worktree); err != nil {
		return err
	}

	// git gives up at a read-only folder, with the record already gone.
	_, err = r.run("worktree", "remove", "--force", "--force", dir)
	if err != nil && !exists(worktree.GitDir) {
		return RemoveAll(dir)
	}
	return err
}

// WithFirstCheckout returns this working tree and, if it is a worktree, the checkout that it was added to.
func (r *Repo) WithFirstCheckout() []*Repo {
	if r.GitDir == r.CommonDir || filepath.Base(r.CommonDir) != ".git" {
		return []*Repo{r}
	}
	return []*Repo{r, {Root: filepath.Dir(r.CommonDir), GitDir: r.CommonDir, CommonDir: r.CommonDir}}
}
