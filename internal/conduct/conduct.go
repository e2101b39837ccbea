// Package conduct says what a careless agent has done to the repository beyond its files, in one warning each.
//
// Only the commit hooks are put back, since they judge the work. The rest may have been meant, or may be the user's.
package conduct

import (
	"loopty/internal/git"
	"loopty/internal/workspace"
)

// A Watch compares the repository before and after each agent of one run.
type Watch struct {
	work *workspace.Workspace

	settings []git.SettingsFile
	hooks    hookSet
	// refs and stash are as they were last seen. Git's reflogs tell the agent's changes from anyone else's.
	refs  git.Refs
	stash []git.Stashed
	// visits counts the times that an agent has gone to each other branch.
	visits map[string]int
}

// New returns a watch that has seen nothing yet.
func New(w *workspace.Workspace) *Watch { return &Watch{work: w, visits: map[string]int{}} }

// Before is called when an agent is about to have the checkout.
func (c *Watch) Before() error {
	repo := c.work.Repo()
	c.refs = repo.Refs(c.refs)
	c.stash = repo.Stash(c.refs)

	settings := repo.SettingsFiles()
	isSame := c.hooks.Dir != "" && len(repo.ChangedSettings(c.settings, settings)) == 0
	c.settings = settings

	dir := c.hooks.Dir
	if !isSame {
		dir = repo.HooksDir()
	}
	return c.noteHooks(dir)
}

// After is called when the agent has ended, before its files are read.
func (c *Watch) After() error {
	now := c.work.Repo().Refs(c.refs)
	c.warnOfPushes(now)
	c.warnOfVisit()
	if err := c.warnOfStash(now); err != nil {
		return err
	}
	c.refs = now

	if err := c.warnOfSettings(); err != nil {
		return err
	}
	return restoreHooks(c.work, c.hooks)
}
