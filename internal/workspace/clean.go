package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/text"
)

// A Decision says whether a worktree goes, and why.
type Decision struct {
	Goes bool
	Why  string

	// orphan is the last commit of a branch that was deleted, which only the worktree still knows.
	orphan string
}

func stays(format string, args ...any) Decision { return Decision{Why: fmt.Sprintf(format, args...)} }

// Clean removes a run's worktree if its branch is merged or deleted and it holds nothing uncommitted.
// The branch and the journal stay, and ignored files that --setup did not make are moved aside.
func Clean(p run.Project, r run.Run, dryRun bool) (Decision, error) {
	release, err := lockWorktrees(p)
	if err != nil {
		return Decision{}, err
	}
	defer release()

	worktree, err := p.Repo.OpenWorktree(p.WorktreeDir(r))
	if err != nil {
		return stays("it is not a worktree of this repository"), nil
	}

	decision, err := decideOn(p, r, worktree)
	if err != nil || !decision.Goes {
		return decision, err
	}

	// An ignored file may be the only copy of a result or a key.
	ignored, err := notMadeBySetup(worktree)
	if err != nil {
		return Decision{}, err
	}
	ignored = withoutSkillLinks(worktree, ignored)

	if dryRun {
		if len(ignored) > 0 {
			decision.Why += fmt.Sprintf("; its ignored %s would be moved aside", text.List(ignored))
		}
		return decision, nil
	}

	moved, err := worktree.MoveFilesAside(ignored)
	if err != nil {
		return Decision{}, err
	}
	if len(moved) > 0 {
		folder := strings.TrimSuffix(moved[0].Copy, filepath.Clean(moved[0].Path))
		decision.Why += fmt.Sprintf("; moved its ignored %s to %s", text.List(ignored), text.Relative(folder))
	}

	if decision.orphan != "" {
		tree, err := p.Repo.TreeOf(decision.orphan)
		if err != nil {
			return Decision{}, err
		}
		ref, err := p.Repo.Pin(r.CleanedRef(), tree, "The last commit of a deleted branch", decision.orphan)
		if err != nil {
			return Decision{}, err
		}
		decision.Why += "; its commits are kept at " + ref
	}
	return decision, p.Repo.RemoveWorktree(worktree.Root)
}

func decideOn(p run.Project, r run.Run, worktree *git.Repo) (Decision, error) {
	head, branch := worktree.Head()
	isDeleted := !p.Repo.HasBranch(r.Name)
	if head == "" {
		head = worktree.LastHead()
	}

	switch {
	case r.ReadLive().Running() || isLocked(worktree):
		return stays("its run is at work"), nil
	case text.Exists(filepath.Join(worktree.GitDir, "locked")):
		return stays("it is locked with git worktree lock"), nil
	case worktree.Unfinished() != "":
		return stays("a git %s is half done there", worktree.Unfinished()), nil
	case head == "":
		return stays("its last commit is not known"), nil
	case branch != r.Name && (branch != "" || !isDeleted):
		return stays("it has been switched to %s", Name(branch)), nil
	}

	// Ignored files do not count, and neither does loopty's own copy of a plan.
	files, err := worktree.Uncommitted(head)
	files = slices.DeleteFunc(withoutSkillLinks(worktree, files), func(file string) bool {
		return git.IsOurs(file) && filepath.Base(filepath.Dir(file)) == "plans"
	})
	if err != nil || len(files) > 0 {
		return stays("it has uncommitted work: %s", text.List(files)), err
	}

	base := p.BaseOf(r)
	for _, into := range []string{base, "origin/" + base, p.Repo.DefaultBranch()} {
		if into != r.Name && isMerged(p.Repo, head, p.Repo.Resolve(into+"^{commit}")) {
			return Decision{Goes: true, Why: fmt.Sprintf("%s has all of its work", into)}, nil
		}
	}
	if isDeleted {
		return Decision{Goes: true, Why: "its branch was deleted", orphan: head}, nil
	}
	return stays("%s is not merged into %s", r.Name, base), nil
}

// isLocked finds a run that has taken the checkout, and has not said so yet.
func isLocked(checkout *git.Repo) bool {
	if !text.Exists(run.LockFile(checkout)) {
		return false
	}

	lock := flock.New(run.LockFile(checkout))
	free, err := lock.TryRLock()
	_ = lock.Unlock()
	return err != nil || !free
}

// withoutSkillLinks drops the links to skills, which loopty itself makes in a worktree.
func withoutSkillLinks(worktree *git.Repo, files []string) []string {
	return slices.DeleteFunc(files, func(file string) bool {
		_, notLink := os.Readlink(filepath.Join(worktree.Root, file))
		return notLink == nil && filepath.Base(filepath.Dir(file)) == "skills"
	})
}

// isMerged also knows a branch that was squashed or rebased: some commit of the base has every file that it changed.
func isMerged(repo *git.Repo, tip, base string) bool {
	const mostTried = "-200"

	if base == "" {
		return false
	}
	if repo.IsAncestor(tip, base) {
		return true
	}

	fork, err := repo.MergeBase(tip, base)
	if err != nil {
		return false
	}
	changed, err := repo.Differing(fork, tip)
	if err != nil {
		return false
	}

	commits, _ := repo.Log("%H", mostTried, "--first-parent", git.Range(fork, base))
	return slices.ContainsFunc(commits, func(commit string) bool {
		differing, err := repo.Differing(tip, commit)
		return err == nil && !slices.ContainsFunc(differing, func(path string) bool { return slices.Contains(changed, path) })
	})
}

// AbortKilledMerge takes back a merge of the base that a kill cut short, and returns the ref that keeps its files.
// A merge that an agent was working on is left for the loop to recover.
func AbortKilledMerge(p run.Project, r run.Run) (kept string, err error) {
	worktree, state := WorktreeOf(p, r), r.ReadLive()
	killedBetweenTries := state.Killed() && state.Pending == nil
	if worktree == nil || !killedBetweenTries || worktree.Unfinished() != "merge" {
		return "", nil
	}

	kept, err = pinUncommitted(r, worktree)
	if err != nil {
		return "", err
	}
	return kept, worktree.AbortMerge()
}

// Discard removes a finished run's worktree and branch. Its journal stays, and its commits are pinned.
// If the worktree had uncommitted files, it returns the ref that keeps them.
func Discard(p run.Project, r run.Run) (kept string, err error) {
	release, err := lockWorktrees(p)
	if err != nil {
		return "", err
	}
	defer release()

	if worktree := WorktreeOf(p, r); worktree != nil {
		kept, err = pinUncommitted(r, worktree)
		if err != nil {
			return "", err
		}
	}
	return kept, p.Repo.DropWorktree(p.WorktreeDir(r), r.Name, r.ShippedRef())
}

// pinUncommitted returns the ref that it made, or "" if the worktree holds nothing that would be lost.
func pinUncommitted(r run.Run, worktree *git.Repo) (string, error) {
	index, survey, err := worktree.NewIndex(filepath.Join(worktree.GitDir, "leftover-index"))
	if err != nil {
		return "", err
	}

	files := slices.Concat(survey.Edited, withoutSkillLinks(worktree, survey.Untracked))
	if len(files) == 0 {
		return "", nil
	}

	tree, err := index.Add("HEAD", files)
	if err != nil {
		return "", err
	}
	return worktree.Pin(r.UncommittedRef(), tree, "Uncommitted files of a worktree", "HEAD")
}
