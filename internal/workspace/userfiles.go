package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/text"
	"loopty/internal/workspace/keep"
)

// usersFiles keeps the user's own files out of every tree, and tells the user what happens to them.
type usersFiles struct {
	index    *git.Index
	run      run.Run
	progress *progress.Reporter
	// quiet leaves out the notes on what has no copy, for a command that starts no agent.
	quiet bool

	ledger *keep.Ledger
	// untracked lists the untracked files that were the user's at the start.
	untracked []string
}

// hide keeps some paths out of every tree.
func (u *usersFiles) hide(paths []string) {
	for _, path := range paths {
		u.index.UserFiles[path] = true
	}
}

// use hides the ledger's files, and has every scan look for them under other names.
func (u *usersFiles) use() {
	u.hide(u.ledger.Paths())

	u.index.Recognize = func(added, edited []string) error {
		moved, err := u.ledger.Recognize(added, edited)
		u.hide(moved)
		return err
	}
}

// start writes down and copies the user's files. Of the untracked ones, those are the ones that have been hidden.
func (u *usersFiles) start(survey git.Survey) error {
	// The ledger has files of the user's only if the last invocation did not close it.
	if err := u.inspect("the run that was cut off, or something since,"); err != nil {
		return err
	}
	if err := u.ledger.Close(); err != nil {
		return err
	}
	_ = os.Remove(u.run.UntrackedList()) // Only 0.2.0 wrote it.

	u.use()
	isCarried := func(path string) bool { return !u.index.UserFiles[path] }
	u.untracked = slices.DeleteFunc(slices.Clone(survey.Untracked), isCarried)

	unignored := slices.Concat(u.untracked, survey.Marked, u.index.UncommittedInSubmodules())
	return u.claim(unignored, survey.Ignored)
}

// resume finds the user's files again after a kill, with those that they have made since a time.
// Pending is the iteration that was under way, or nil.
func (u *usersFiles) resume(survey git.Survey, pending *run.Pending, since time.Time) error {
	u.use()
	if pending == nil {
		return nil
	}

	// A file that the agent has staged is new as well.
	fresh, _, err := splitByTree(u.index.Repo, slices.Concat(survey.Untracked, survey.Edited), pending.Before)
	if err != nil {
		return err
	}

	later := u.writtenSince(since, without(fresh, slices.Concat(survey.Edited, u.ledger.Paths())))
	if len(later) > 0 {
		u.progress.Warn("these files are from after iteration %d was cut off, so they count as yours: %s",
			pending.Entry.Iteration, text.List(later))
	}
	if u.ledger.Whole {
		return u.claim(later, nil)
	}

	// 0.2.0 kept a list instead. Without either, a file that is older than the iteration cannot be its work.
	list, _ := os.ReadFile(u.run.UntrackedList())
	listed := strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
	older := u.writtenBefore(pending.Began.Add(-clockSlack), fresh)
	return u.claim(slices.Concat(later, listed, older), survey.Ignored)
}

// clockSlack is how far a file's time can lag behind the clock.
const clockSlack = 10 * time.Millisecond

// claim makes some files the user's.
func (u *usersFiles) claim(untracked, ignored []string) error {
	u.hide(untracked)
	u.hide(ignored)

	unsafe, err := u.ledger.Claim(untracked, ignored)
	if len(unsafe) > 0 && !u.quiet {
		u.progress.Say("loopty can neither copy nor link all of your %s, so a deletion there is for good", text.List(unsafe))
	}
	return err
}

// claimAfterPause takes the user's files as they are now, with those that have appeared since the working files
// were a tree. It returns what they are now.
func (u *usersFiles) claimAfterPause(tree string) (now string, err error) {
	survey, err := u.index.Survey()
	if err != nil {
		return "", err
	}
	untracked, _, err := splitByTree(u.index.Repo, survey.Untracked, tree)
	if err != nil {
		return "", err
	}

	// The ignored files from before the pause are what agents and checks have built.
	if err := u.claim(untracked, u.writtenSince(u.ledger.Looked, survey.Ignored)); err != nil {
		return "", err
	}

	now, err = u.index.Scan(tree)
	if err != nil {
		return "", err
	}
	return now, u.ledger.Accept()
}

// handOver follows a person's commits from one tree to another. A file that they have committed is the project's from
// now on, and one that they have un-added is their own.
func (u *usersFiles) handOver(from, to string) error {
	changed, err := u.index.Differing(from, to)
	if err != nil {
		return err
	}

	for _, path := range changed {
		delete(u.index.UserFiles, path)
	}
	if err := u.ledger.Release(changed); err != nil {
		return err
	}

	unadded, err := u.index.Unadded(from, to)
	if err != nil || len(unadded) == 0 {
		return err
	}
	return u.claim(unadded, nil)
}

// inspect says what has happened to the user's files since the last look.
func (u *usersFiles) inspect(culprit string) error { return u.ledger.Inspect(culprit) }

// close drops the copies, apart from those of files that were lost.
func (u *usersFiles) close() {
	if neverUsed := u.index == nil || u.index.Recognize == nil; neverUsed {
		return
	}

	worktreeIsGone := !text.Exists(u.index.Root)
	if worktreeIsGone || u.inspect("the run") == nil {
		_ = u.ledger.Close() // Otherwise the next start does it.
	}
}

// writtenSince returns those of the working files that were last written after a time.
func (u *usersFiles) writtenSince(since time.Time, paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		info, err := os.Lstat(filepath.Join(u.index.Root, path))
		return err != nil || !info.ModTime().After(since)
	})
}

func (u *usersFiles) writtenBefore(moment time.Time, paths []string) []string {
	return without(paths, u.writtenSince(moment, paths))
}
