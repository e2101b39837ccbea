package workspace

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/gofrs/flock"

	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/text"
)

// lockWorktrees waits its turn to add or remove a worktree, which git cannot do twice at once.
func lockWorktrees(p run.Project) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(p.WorktreesLock()), 0o700); err != nil {
		return nil, fmt.Errorf("locking the worktrees: %w", err)
	}

	gate := flock.New(p.WorktreesLock())
	if err := gate.Lock(); err != nil {
		return nil, fmt.Errorf("locking the worktrees: %w", err)
	}
	return func() { _ = gate.Unlock() }, nil
}

// WorktreeOf returns a run's worktree, or nil if it has none.
func WorktreeOf(p run.Project, r run.Run) *git.Repo {
	dir := p.WorktreeDir(r)
	if !text.Exists(filepath.Join(dir, ".git")) {
		if p.Repo == nil || !p.Repo.HoldsWorktree(dir) {
			return nil
		}
		worktree, _ := p.Repo.OpenWorktree(dir) // That writes the file again.
		return worktree
	}

	worktree, _ := git.Open(dir)
	return worktree
}

// WarnOfMissing names the uncommitted files of the user's checkout that a goal mentions and a worktree lacks.
func WarnOfMissing(w *Workspace, goal string) {
	if !w.Settings.Worktree {
		return
	}

	endsPath := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("`'\"()[]<>,;:*@#", r) }
	var missing []string
	for _, word := range strings.FieldsFunc(goal, endsPath) {
		name := filepath.Clean(strings.TrimRight(word, ".!?"))
		if !filepath.IsLocal(name) || slices.Contains(missing, name) {
			continue
		}

		info, err := os.Stat(filepath.Join(w.Project.Dir, name))
		isPlainWord := !strings.ContainsAny(word, "/") && err == nil && info.IsDir()
		if err == nil && !isPlainWord && !text.Exists(filepath.Join(w.Dir(), name)) {
			missing = append(missing, name)
		}
	}

	if len(missing) > 0 {
		w.Progress.Warn("the goal mentions %s, which your checkout has and the worktree lacks; "+
			"commit it to %s, or copy it in with --setup", text.List(missing), w.branch)
	}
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

	isSkillLink := func(file string) bool {
		_, err := os.Readlink(filepath.Join(worktree.Root, file))
		return err == nil && path.Base(path.Dir(file)) == "skills"
	}
	files := slices.Concat(survey.Edited, slices.DeleteFunc(survey.Untracked, isSkillLink))
	if len(files) == 0 {
		return "", nil
	}

	tree, err := index.Add("HEAD", files)
	if err != nil {
		return "", err
	}
	return worktree.Pin(r.UncommittedRef(), tree, "Uncommitted files of a worktree", "HEAD")
}
