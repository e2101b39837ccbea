package conduct

import (
	"maps"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

func (c *Watch) warnOfPushes(now git.Refs) {
	var pushed []string
	for _, ref := range slices.Sorted(maps.Keys(now.Tips)) {
		name, isRemote := strings.CutPrefix(ref, "refs/remotes/")
		if isRemote && now.Tips[ref] != c.refs.Tips[ref] && c.agentPushed(ref) {
			pushed = append(pushed, name)
		}
	}

	if len(pushed) > 0 {
		c.work.Progress.Warn("the agent pushed to %s before any check; loopty cannot take that back", text.List(pushed))
	}
}

func (c *Watch) agentPushed(ref string) bool {
	for _, move := range c.work.Repo().Moves(ref) {
		if move.To == c.refs.Tips[ref] {
			return false
		}
		if move.Push && move.By == workspace.AgentCommitter {
			return true
		}
	}
	return false
}

// warnOfVisit speaks at the second visit, since one is a slip and two are probably what the goal asks for.
func (c *Watch) warnOfVisit() {
	_, branch := c.work.Repo().Head()
	if branch == "" || branch == c.work.Branch() {
		return
	}

	c.visits[branch]++
	if c.visits[branch] == 2 {
		c.work.Progress.Warn("agents keep going to the branch %s; if the goal asks for that, run with --branch %s",
			branch, text.Quote(branch))
	}
}

func (c *Watch) warnOfStash(refs git.Refs) error {
	w := c.work
	now := w.Repo().Stash(refs)

	// Worktrees share one stash, so an entry is this agent's only if it was made on this branch.
	for _, entry := range now {
		isOurs := entry.By == workspace.AgentCommitter && (entry.Branch == w.Branch() || !w.Settings.Worktree)
		if isOurs && !slices.Contains(c.stash, entry) {
			w.Progress.Warn("the agent left work in the stash, where no check sees it; git stash apply %s brings it back",
				text.ShortCommit(entry.Commit))
		}
	}

	for _, entry := range c.stash {
		if entry.By == workspace.AgentCommitter || slices.Contains(now, entry) {
			continue
		}
		ref := w.Run.StashRef(entry.Commit)
		if err := w.Repo().Keep(ref, entry.Commit); err != nil {
			return err
		}
		w.Progress.Warn("your stash entry %q was popped or dropped while the agent worked, and what it held may count "+
			"as the agent's work; git stash store %s brings it back", entry.Subject, text.Quote(ref))
	}
	return nil
}
