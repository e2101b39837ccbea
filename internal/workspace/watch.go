package workspace

// This file deals with what a careless agent has done to the repository beyond its files.
//
// The commit hooks are put back, since they judge the work, and a ref that has vanished is pinned. The rest gets one
// warning each, since it may have been meant, or may be the user's.

import "loopty/internal/git"

// A RepoWatch compares the repository before and after each agent of one run.
type RepoWatch struct {
	work *Workspace

	settings settingsRecord
	// These two describe the commit hooks as the agent found them.
	hooksDir string
	hadHooks bool
	refs     git.Refs
	// visits counts the times that an agent has gone to each other branch.
	visits map[string]int
}

// NewRepoWatch returns a watch that has seen nothing yet.
func NewRepoWatch(w *Workspace) *RepoWatch { return &RepoWatch{work: w, visits: map[string]int{}} }

// Before is called when an agent is about to have the checkout.
func (c *RepoWatch) Before() error {
	if err := c.noteRefs(); err != nil {
		return err
	}
	if err := c.work.Repo().SaveUnfiltered(c.work.Tree()); err != nil {
		return err
	}
	if err := c.noteSettings(); err != nil {
		return err
	}
	return c.watchHooks()
}

// After is called when the agent has ended, before its files are read.
func (c *RepoWatch) After() error {
	c.warnOfVisit()
	if err := c.compareRefs(c.work.Live.Iteration, c.work.Branch()); err != nil {
		return err
	}
	if err := c.compareSettings(); err != nil {
		return err
	}
	return c.work.Ledger.CheckHooks()
}
