package workspace

import (
	"cmp"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// AgentCommitter is the name under which agents and checks run git. It tells their commits, and their lines in the
// reflog, from a person's.
const AgentCommitter = "loopty agent"

func byPerson(move git.Move) bool { return move.By != AgentCommitter }

// Follow adopts a commit that a person or a flow made between iterations. No agent or check has run meanwhile, so
// whoever moved HEAD had the right to.
func (w *Workspace) Follow() error {
	if command := w.repo.PersonsOperation(); command != "" {
		return git.RefuseUnfinished(command)
	}

	head, branch := w.repo.Head()
	if branch != w.branch {
		return w.refuseSwitch(branch)
	}
	if head == w.head {
		return nil
	}
	return w.moveOnto(head)
}

func (w *Workspace) refuseSwitch(branch string) *stage.Stop {
	return stage.Stopf(stage.Git, "the checkout was switched from %s to %s during the run", Name(w.branch), Name(branch)).
		Hintf("switch back and run the same command again; --worktree leaves your checkout free")
}

// NeedsRecheck reports whether the working tree may not be the one that was judged: since the snapshot or the last
// call, a person has committed, or tracked files have changed under the checks.
func (w *Workspace) NeedsRecheck() (bool, error) {
	if err := w.look(); err != nil {
		return false, err
	}

	isNeeded := w.needsRecheck
	w.needsRecheck = false
	return isNeeded, nil
}

// headHasMoved reports whether the last look found HEAD anywhere but where the run had left it.
func (w *Workspace) headHasMoved() bool {
	return w.seen != position{head: cmp.Or(w.agentTip, w.head), branch: w.branch}
}

// followPerson builds on whatever a person has committed or pulled while the run was at work.
func (w *Workspace) followPerson() error {
	tip := w.PersonsTip()
	if tip == w.head {
		return nil
	}

	w.Progress.Say("someone else moved %s to %s; the work goes on top of that", Name(w.branch), text.ShortCommit(tip))
	if names, _ := w.repo.Log("%cn", git.Range(w.head, tip)); slices.Contains(names, AgentCommitter) {
		w.Progress.Warn("commits of the agent's lie under yours, so they stay on the branch unchecked")
	}

	// While an agent is at work, any file in a person's own commit may be one that it has just written.
	pending := w.Live.Pending
	if pending != nil && pending.Entry.Role.Writes() && pending.Entry.Tree == "" && w.personCommitted() {
		w.noteSweep(w.head, tip)
	}

	w.needsRecheck = true
	return w.moveOnto(tip)
}

// personCommitted reports whether a person has done more since the head than pull.
func (w *Workspace) personCommitted() bool {
	for _, move := range w.repo.Moves(w.branchRef()) {
		if move.To == w.head {
			return false
		}
		if byPerson(move) && !move.Pull {
			return true
		}
	}
	return true // The reflog does not say.
}

func (w *Workspace) branchRef() string {
	if w.branch == "" {
		return "HEAD"
	}
	return "refs/heads/" + w.branch
}

// personSwitched reports whether a person chose what is checked out, or has committed there since.
func (w *Workspace) personSwitched() bool {
	moves := w.repo.Moves("HEAD")
	i := slices.IndexFunc(moves, func(move git.Move) bool { return byPerson(move) || move.Switch })
	return i >= 0 && byPerson(moves[i])
}

// PersonsTip returns the commit at which a person last left the branch, or the head if nobody has moved it since.
func (w *Workspace) PersonsTip() string {
	tip := w.tipOfBranch(w.seen.head, w.seen.branch)
	moves := w.repo.Moves(w.branchRef())
	toHead := func(move git.Move) bool { return move.To == w.head }
	last := slices.IndexFunc(moves, byPerson)

	// The reflog is believed only if it leads all the way from the head to where the branch is now.
	if len(moves) > 0 && moves[0].To == tip {
		if last >= 0 && (w.head == "" || slices.ContainsFunc(moves[last:], toHead)) {
			return moves[last].To
		}
		if slices.ContainsFunc(moves, toHead) {
			return w.head
		}
	}
	if tip == "" || tip == w.head {
		return w.head
	}

	// Without a reflog there are only the commits' own names to go by.
	lines, _ := w.repo.Log("%H %cn", "--first-parent", git.Range(w.head, tip))
	for _, line := range lines {
		if commit, name, _ := strings.Cut(line, " "); name != AgentCommitter {
			return commit
		}
	}
	return w.head
}

// tipOfBranch returns where the run's branch is, given what is checked out.
func (w *Workspace) tipOfBranch(head, branch string) string {
	if branch == w.branch || w.branch == "" {
		return head
	}
	return w.repo.Resolve("refs/heads/" + w.branch)
}

// moveOnto makes somebody else's commit the head, and brings their changes into every tree that the run remembers,
// so that none of them counts as the agent's work.
func (w *Workspace) moveOnto(commit string) error {
	oldHead, oldTree, oldBase := w.head, w.headTree, w.base
	w.agentTip = ""
	if err := w.buildOn(commit); err != nil {
		return err
	}

	changed, err := w.repo.Differing(oldTree, w.headTree)
	if err != nil {
		return err
	}
	if err := w.handOver(oldTree, changed); err != nil {
		return err
	}
	for _, path := range w.repo.CatchUpSubmodules(oldHead, commit) {
		w.index.UserFiles[path] = true
		w.Progress.Warn("the submodule %s is behind the branch, and is left out of commits; run git submodule update", path)
	}

	if w.base, _, err = w.index.Replay(oldBase, oldTree, w.headTree); err != nil {
		return err
	}
	if w.staged != "" {
		if w.staged, err = w.index.Graft(w.staged, w.headTree, changed); err != nil {
			return err
		}
	}
	if err := w.moveWorkOnto(oldHead, oldTree); err != nil {
		return err
	}
	if w.user.given != "" {
		if w.user.given, _, err = w.index.Replay(w.user.given, oldTree, w.headTree); err != nil {
			return err
		}
	}

	// The new head is the base of the iteration under way.
	pending := w.Live.Pending
	if pending == nil {
		return nil
	}
	before, _, err := w.index.Replay(pending.Before, oldTree, w.headTree)
	if err != nil {
		return err
	}

	pending.Before = before
	if pending.Given != "" {
		pending.Given = w.user.given
	}
	pending.Entry.Base = w.head
	if pending.Entry.Tree != "" {
		pending.Entry.Tree = w.tree
	}
	return w.Run.SaveLive(w.Live)
}

// moveWorkOnto brings the head's changes since oldTree into the working tree. Where the agent has changed the same
// file, the working file decides, since git has merged the two there.
func (w *Workspace) moveWorkOnto(oldHead, oldTree string) error {
	tree, contested, err := w.index.Replay(w.tree, oldTree, w.headTree)
	if err != nil {
		return err
	}

	w.tree = tree
	if len(contested) == 0 {
		return nil
	}

	w.noteSweep(oldHead, w.head)
	now, err := w.scanFrom(tree)
	if err != nil {
		return err
	}
	w.tree, err = w.index.Graft(tree, now, contested)
	return err
}

// repairHead puts HEAD back after an agent has moved it. The agent's commits stay only if nothing is to judge them.
func (w *Workspace) repairHead(try Try) (offHistory bool, err error) {
	if !w.headHasMoved() && w.repo.Unfinished() == "" {
		return false, nil
	}

	head, branch := w.repo.Head()
	offHistory = w.leftHistory(head, branch, try.Merge != "")
	moved := head != w.head
	if branch != w.branch {
		try.Entry.SwitchedTo = branch
	}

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

	// Once HEAD is back, nothing else would show that the files belong to another history.
	if offHistory {
		if err := w.writeNote(byRestore, w.tree, w.Live.Pending.Before); err != nil {
			return false, err
		}
	}

	// What git has half done is forgotten, and the branch is put back. No file is touched.
	if err := w.repo.Quit(); err != nil {
		return false, err
	}
	if err := w.rewind(w.head); err != nil || w.staged == "" {
		return offHistory, err
	}
	return offHistory, w.index.WriteGitIndex(w.staged)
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
	case switched && head != w.head && (!descends || !w.agentBranched(branch)):
		w.Progress.Warn("the agent switched to %s, where any commit that it made stays; "+
			"its work is pinned and taken out", cmp.Or(branch, "another commit"))
		return true
	case !descends:
		w.Progress.Warn("the agent rewrote history; its work is pinned and the branch put back")
		return true
	case switched:
		hint := ""
		if branch != "" {
			hint = "; if the goal asks for that branch, run with --branch " + text.Quote(branch)
		}
		w.Progress.Warn("the agent switched to %s; loopty went back to %s%s",
			Name(branch), cmp.Or(w.branch, "its detached HEAD"), hint)
	}
	return false
}

// agentBranched reports whether an agent made a branch at the head, as some do before they commit.
func (w *Workspace) agentBranched(branch string) bool {
	if branch == "" || w.head == "" {
		return true
	}

	moves := w.repo.Moves("refs/heads/" + branch)
	if len(moves) == 0 {
		return false
	}

	first := moves[len(moves)-1]
	return first.To == w.head && !byPerson(first)
}

// rewind puts HEAD on the run's branch and that at a commit. It is the only way by which commits leave the branch.
func (w *Workspace) rewind(commit string) error {
	if tip := w.tipOfBranch(w.repo.Head()); tip != "" && tip != commit {
		if remotes := w.repo.OnRemotes(commit, tip); len(remotes) > 0 {
			w.Progress.Warn("%s is taken off the branch, though it or a commit under it was pushed to %s, "+
				"so the two diverge", text.ShortCommit(tip), text.List(remotes))
		}
	}
	return w.repo.MoveHead(w.branch, commit)
}

// tainted reports whether the commits after base hold a secret, a conflict or a path that is not the agent's.
func (w *Workspace) tainted(base, head string) (bool, error) {
	if head == "" || head == base {
		return false, nil
	}

	if !w.Settings.NoSecretCheck {
		secrets, err := secret.InCommits(w.repo, base, head, w.Settings.AllowSecret)
		if err != nil || len(secrets) > 0 {
			return len(secrets) > 0, err
		}
	}

	hasConflict := false
	paths, err := w.repo.History(base, head, func(_ string, _ int, line string) {
		hasConflict = hasConflict || strings.HasPrefix(line, "<<<<<<< ")
	})
	if err != nil {
		return false, err
	}
	return hasConflict || slices.ContainsFunc(paths, w.index.Hidden) || slices.ContainsFunc(paths, git.IsEditorFile), nil
}
