package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/text"
)

// The user's own files are the untracked, ignored and overlooked ones. They are kept out of every tree, and the ledger
// tells the user what happens to them.

// hide keeps some paths out of every tree.
func (w *Workspace) hide(paths []string) {
	for _, path := range paths {
		w.index.UserFiles[path] = true
	}
}

// hideLedger hides the ledger's files, and has every scan look for them under other names.
func (w *Workspace) hideLedger() {
	w.hide(w.Ledger.Paths())

	w.index.Recognize = func(added, edited []string) error {
		moved, err := w.Ledger.Recognize(added, edited)
		w.hide(moved)
		return err
	}
}

// startLedger writes down and copies the user's files. Of the untracked ones, those are the ones that have been hidden.
func (w *Workspace) startLedger(survey git.Survey) error {
	// The ledger has files of the user's only if the last invocation did not close it.
	if err := w.Ledger.Inspect("the run that was cut off, or something since,"); err != nil {
		return err
	}
	if err := w.Ledger.Close(); err != nil {
		return err
	}
	_ = os.Remove(w.Run.UntrackedList()) // Only 0.2.0 wrote it.

	w.hideLedger()
	isCarried := func(path string) bool { return !w.index.UserFiles[path] }
	w.untracked = slices.DeleteFunc(slices.Clone(survey.Untracked), isCarried)

	unignored := slices.Concat(w.untracked, survey.Marked, w.index.UncommittedInSubmodules())
	return w.claim(unignored, survey.Ignored)
}

// resumeLedger finds the user's files again after a kill, with those that they have made since a time.
// Pending is the iteration that was under way, or nil.
func (w *Workspace) resumeLedger(survey git.Survey, pending *run.Pending, since time.Time) error {
	w.hideLedger()
	if pending == nil {
		return nil
	}

	// A file that the agent has staged is new as well.
	fresh, _, err := splitByTree(w.repo, slices.Concat(survey.Untracked, survey.Edited), pending.Before)
	if err != nil {
		return err
	}

	later := w.writtenSince(since, without(fresh, slices.Concat(survey.Edited, w.Ledger.Paths())))
	if len(later) > 0 {
		w.Progress.Warn("these files are from after iteration %d was cut off, so they count as yours: %s",
			pending.Entry.Iteration, text.List(later))
	}
	if w.Ledger.Whole {
		return w.claim(later, nil)
	}

	// 0.2.0 kept a list instead. Without either, a file that is older than the iteration cannot be its work.
	list, _ := os.ReadFile(w.Run.UntrackedList())
	listed := strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
	older := w.writtenBefore(pending.Began.Add(-clockSlack), fresh)
	return w.claim(slices.Concat(later, listed, older), survey.Ignored)
}

// clockSlack is how far a file's time can lag behind the clock.
const clockSlack = 10 * time.Millisecond

// claim makes some files the user's.
func (w *Workspace) claim(untracked, ignored []string) error {
	w.hide(untracked)
	w.hide(ignored)

	unsafe, err := w.Ledger.Claim(untracked, ignored)
	if startsAgents := !w.Borrowed; startsAgents && len(unsafe) > 0 {
		w.Progress.Say("loopty can neither copy nor link all of your %s, so a deletion there is for good", text.List(unsafe))
	}
	return err
}

// claimAfterPause takes the user's files as they are now, with those that have appeared since the working files
// were a tree. It returns what they are now.
func (w *Workspace) claimAfterPause(tree string) (now string, err error) {
	now, err = w.index.SurveyAndScan(tree, func(survey git.Survey) error {
		untracked, _, err := splitByTree(w.repo, survey.Untracked, tree)
		if err != nil {
			return err
		}

		// The ignored files from before the pause are what agents and checks have built.
		ignored := w.writtenSince(w.Ledger.Looked, survey.Ignored)

		written := slices.Concat(w.writtenSince(w.Ledger.Looked, untracked), ignored)
		if secret.LearnFiles(w.repo.Root, written, w.Settings.AllowSecret) {
			secret.ForgetTracked(w.repo, w.head)
		}
		return w.claim(untracked, ignored)
	})
	if err != nil {
		return "", err
	}
	return now, w.Ledger.Accept()
}

// handOver follows a person's commits, which changed some paths of the head's old tree. A file that they have committed
// is the project's from now on, and one that they have un-added is their own.
func (w *Workspace) handOver(oldTree string, changed []string) error {
	w.user.committed = append(w.user.committed, changed...)
	for _, path := range changed {
		delete(w.index.UserFiles, path)
	}
	if err := w.Ledger.Release(changed); err != nil {
		return err
	}

	unadded, err := w.repo.Unadded(oldTree, w.headTree)
	if err != nil || len(unadded) == 0 {
		return err
	}
	return w.claim(unadded, nil)
}

// writtenSince returns those of the working files that were last written after a time.
func (w *Workspace) writtenSince(since time.Time, paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		info, err := os.Lstat(filepath.Join(w.repo.Root, path))
		return err != nil || !info.ModTime().After(since)
	})
}

func (w *Workspace) writtenBefore(moment time.Time, paths []string) []string {
	return without(paths, w.writtenSince(moment, paths))
}

// Close drops the copies of the user's files, apart from those that were lost. While an iteration is pending they all
// stay, for the invocation that finishes it.
func (w *Workspace) Close() {
	neverOpened := w.index == nil || w.index.Recognize == nil
	if neverOpened || w.Live.Pending != nil {
		return
	}

	worktreeIsGone := !text.Exists(w.repo.Root)
	if worktreeIsGone || w.Ledger.Inspect("the run") == nil {
		_ = w.Ledger.Close() // Otherwise the next start does it.
	}
}

// UsersFiles lists the untracked files that were the user's at the start.
func (w *Workspace) UsersFiles() []string { return w.untracked }

// Under --no-commit no branch protects the user's index, nor the base, which holds their edits and all the work that
// has passed. The methods below do that. In any other run they have nothing to do.

// noteStaged takes git's index as the user's own. One with conflicts has no tree.
func (w *Workspace) noteStaged() {
	if w.Settings.NoCommit {
		w.staged, _ = w.index.Staged()
	}
}

// keepBase puts the base under a ref before an agent can reach its files.
func (w *Workspace) keepBase() (err error) {
	if w.base != w.headTree {
		w.keptBase, err = w.repo.Append(w.Run.AcceptedRef(), w.base, "Uncommitted work that was accepted")
	}
	return err
}

// warnOfDiscarded names the base's changes that the agent was given and has thrown away, as git checkout does.
func (w *Workspace) warnOfDiscarded() error {
	if w.keptBase == "" || w.base == w.headTree {
		return nil
	}

	given := w.Live.Pending.Before
	changed := map[string][]string{}
	for _, tree := range []string{w.base, given, w.tree} {
		paths, err := w.repo.Differing(w.headTree, tree)
		if err != nil {
			return err
		}
		changed[tree] = paths
	}

	discarded := without(among(changed[w.base], changed[given]), changed[w.tree])
	if len(discarded) > 0 {
		w.Progress.Warn("the agent threw away the uncommitted changes to %s; to get a file back: "+
			"git restore --source=%s FILE", text.List(discarded), text.ShortCommit(w.keptBase))
	}
	return nil
}
