package workspace

import (
	"cmp"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/record"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// AgentCommitter is the name on an agent's own commits and branches, which tells them from the user's.
const AgentCommitter = "loopty agent"

// A Try is what the workspace needs to know of the agent that has just had the checkout.
type Try struct {
	Entry *stage.Entry
	// Before is the tree that the agent was given.
	Before string
	// Gated is set where checks decide what lands, so that the agent's own commits cannot stay.
	Gated bool
	// Merge is the other side of a merge that the agent was to finish.
	Merge string
}

// A Snapshot is what an agent did.
type Snapshot struct {
	// Change is all that would land, carried work included.
	Change stage.Change
	// OffHistory is set for an attempt that is not built on the run's own history, and so cannot be kept.
	OffHistory bool
}

// Snapshot reads the working files and puts HEAD right. It records the tree and the agent's own share in the entry.
func (w *Workspace) Snapshot(try Try) (Snapshot, error) {
	change, err := w.scanChange()
	if err != nil {
		return Snapshot{}, err
	}
	offHistory, err := w.repairHead(try)
	if err != nil {
		return Snapshot{}, err
	}

	w.warnOfTouched()
	for _, what := range w.index.LeftOut {
		w.Progress.WarnOnce("neither committed nor undone: %s", what)
	}

	own := change
	if try.Before != w.base {
		if own, err = w.repo.Change(try.Before, w.tree); err != nil {
			return Snapshot{}, err
		}
	}
	record.Measure(try.Entry, own.Files)
	try.Entry.Tree = w.tree

	if try.Merge != "" {
		change, err = leaveOutMerged(w.repo, change, try.Merge)
	} else {
		err = w.Progress.Secrets.Learn(change)
	}
	return Snapshot{Change: change, OffHistory: offHistory}, err
}

func (w *Workspace) scanChange() (stage.Change, error) {
	agentStages := !w.Settings.NoCommit
	change, err := w.index.ScanChange(w.base, agentStages)
	if err == nil && w.markMoved(change.Files) {
		change, err = w.index.ScanChange(w.base, agentStages)
	}
	if err != nil {
		return stage.Change{}, err
	}

	w.tree = change.Tree
	change.Base = w.BaseRev()
	return change, nil
}

// leaveOutMerged keeps the checks from blaming the agent for what the other side of a merge brought.
func leaveOutMerged(repo *git.Repo, change stage.Change, otherSide string) (stage.Change, error) {
	againstOther, err := repo.Change(otherSide, change.Tree)
	if err != nil {
		return change, err
	}
	own := git.Paths(againstOther.Files)

	change.Files = slices.DeleteFunc(change.Files, func(f stage.File) bool {
		return !slices.Contains(own, cmp.Or(f.Path, f.OldPath))
	})
	visitAll := change.Added
	change.Added = func(visit func(string, int, string)) error {
		return visitAll(func(path string, line int, added string) {
			if slices.Contains(own, path) {
				visit(path, line, added)
			}
		})
	}
	return change, nil
}

// repairHead puts HEAD back after an agent has moved it. The agent's commits stay only if nothing is to judge them.
func (w *Workspace) repairHead(try Try) (offHistory bool, err error) {
	head, branch := w.repo.Head()
	if head == w.head && branch == w.branch && w.repo.Unfinished() == "" {
		return false, nil
	}
	offHistory = w.leftHistory(head, branch, try.Merge != "")
	moved := head != w.head

	// A pinned attempt keeps its commits as parents, unless they hold what must not be kept.
	parents := []string{head, w.repo.Resolve("refs/heads/" + w.branch)}
	tainted, err := w.tainted(w.head, head)
	switch {
	case err != nil:
		return false, err
	case tainted:
		parents = []string{w.head}
	case moved && head != "" && branch == w.branch && !offHistory && !try.Gated && !w.Settings.NoCommit:
		w.agentTip = head
		return false, nil
	}

	if offHistory || moved {
		if err := w.pin(try.Entry, parents...); err != nil {
			return false, err
		}
	}
	if moved && !offHistory && !agentCommitted(w.repo, w.head, head) {
		w.Progress.Warn("commits that may be yours were made while the agent worked, and count as its work; "+
			"they are kept at %s", try.Entry.Ref)
	}
	return offHistory, w.returnToHead()
}

// leftHistory reports whether the agent left the run's history, and warns of what it did.
func (w *Workspace) leftHistory(head, branch string, merging bool) bool {
	unfinished := w.repo.Unfinished()
	isOurMerge := merging && unfinished == "merge"
	if unfinished != "" && !isOurMerge {
		w.Progress.Warn("the agent left a git %s half done; its work is pinned and taken out", unfinished)
		return true
	}

	descends := w.repo.IsAncestor(w.head, head)
	switched := branch != w.branch
	switch {
	case switched && head != w.head && (!descends || !agentBranched(w.repo, branch, w.head)):
		w.Progress.Warn("the agent switched to %s, where any commit that it made stays; "+
			"its work is pinned and taken out", cmp.Or(branch, "another commit"))
		return true
	case !descends:
		w.Progress.Warn("the agent rewrote history; its work is pinned and the branch put back")
		return true
	case switched:
		w.Progress.Warn("the agent switched to %s; loopty went back to %s",
			Name(branch), cmp.Or(w.branch, "its detached HEAD"))
	}
	return false
}

// returnToHead forgets what git has half done and puts the branch back, touching no file.
func (w *Workspace) returnToHead() error {
	if err := w.repo.Quit(); err != nil {
		return err
	}
	if err := w.repo.MoveHead(w.branch, w.head); err != nil {
		return err
	}

	if w.staged == "" {
		return nil
	}
	return w.index.Publish(w.staged)
}

// tainted reports whether the commits after base hold a secret, a conflict or a path that is not the agent's.
func (w *Workspace) tainted(base, head string) (bool, error) {
	if head == "" || head == base {
		return false, nil
	}
	secrets := !w.Settings.NoSecretCheck

	found := false
	paths, err := w.repo.History(base, head, func(_ string, _ int, line string) {
		_, isSecret := secret.Match(line)
		found = found || (secrets && isSecret) || strings.HasPrefix(line, "<<<<<<< ")
	})
	if err != nil {
		return false, err
	}

	forbidden := func(path string) bool { return w.index.Hidden(path) || (secrets && secret.IsEnvFile(path)) }
	return found || slices.ContainsFunc(paths, forbidden), nil
}

// agentCommitted reports whether an agent made all the commits after base.
func agentCommitted(repo *git.Repo, base, head string) bool {
	committers, err := repo.Log("%cn", git.Range(base, head))
	return err == nil && !slices.ContainsFunc(committers, func(name string) bool { return name != AgentCommitter })
}

// agentBranched reports whether an agent made a branch at a commit, as some do before they commit.
func agentBranched(repo *git.Repo, branch, commit string) bool {
	if branch == "" || commit == "" {
		return true
	}
	history, _ := repo.Log("%H %gn", "--walk-reflogs", "refs/heads/"+branch)
	return len(history) > 0 && history[len(history)-1] == commit+" "+AgentCommitter
}

// Touch notes that a check, or an agent that may not write, is about to have the checkout.
func (w *Workspace) Touch() { w.touched = true }

// Touched reports whether there may be side effects to undo.
func (w *Workspace) Touched() bool { return w.touched }

// UndoSideEffects takes out what a check, or an agent that may not write, has done to the checkout.
// With spareNew, new files are left for now, since a later check may need what an earlier one built.
func (w *Workspace) UndoSideEffects(culprit string, spareNew bool) error {
	// Scanning from the judged tree keeps a check's edit of .gitignore from hiding the agent's files.
	judged := w.tree
	now, err := w.index.Scan(judged)
	if err != nil {
		return err
	}

	ref, err := w.undoHeadMove(culprit, now)
	if err != nil {
		return err
	}
	w.touched = now != judged
	if !w.touched {
		return nil
	}

	change, err := w.repo.Change(judged, now)
	if err != nil {
		return err
	}
	onlyNew := !slices.ContainsFunc(change.Files, func(f stage.File) bool { return f.OldPath != "" })
	if spareNew && onlyNew {
		return nil
	}

	w.tree = now
	w.touched = false
	kept, err := w.pinAndRestore(judged, ref)
	if err != nil {
		return err
	}
	w.Progress.Warn("%s changed %s; that is undone, and kept at %s", culprit, text.List(git.Paths(change.Files)), kept)
	return nil
}

// undoHeadMove puts HEAD back if it has moved, and returns the ref for what is undone.
func (w *Workspace) undoHeadMove(culprit, files string) (ref string, err error) {
	ref = w.Run.UndoneRef(w.Progress.State.Iteration)
	expected := cmp.Or(w.agentTip, w.head)
	head, branch := w.repo.Head()
	if head == expected && branch == w.branch {
		return ref, nil
	}

	ref, err = w.repo.Pin(ref, files, "Commits that loopty took back", head)
	if err != nil {
		return "", err
	}
	w.Progress.Warn("%s moved HEAD; that is undone, and kept at %s", culprit, ref)
	return ref, w.repo.MoveHead(w.branch, expected)
}
