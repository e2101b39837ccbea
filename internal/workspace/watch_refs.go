package workspace

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/text"
)

// noteRefs remembers the refs, on the disk too, since a kill may fall before they are compared.
func (c *RepoWatch) noteRefs() (err error) {
	if c.refs, err = c.work.Repo().Refs(); err != nil {
		return err
	}

	data, err := json.Marshal(c.refs)
	if err != nil {
		return err
	}
	if err := text.WritePrivate(c.work.Run.RefsFile(), data); err != nil {
		return fmt.Errorf("recording the branches and tags: %w", err)
	}
	return nil
}

// AfterKill pins the refs that vanished under an agent whose run was killed, and puts back the hooks in git's
// settings.
func AfterKill(w *Workspace) error {
	c := NewRepoWatch(w)
	if err := c.compareSettingsAfterKill(); err != nil {
		return err
	}

	data, _ := os.ReadFile(w.Run.RefsFile())
	if isRecorded := json.Unmarshal(data, &c.refs) == nil; !isRecorded {
		return nil
	}

	killed := w.Run.ReadLive()
	return c.compareRefs(killed.Iteration, killed.Branch)
}

// compareRefs pins each branch, tag and stash entry that has vanished in an iteration on a branch. It does not put them
// back, since the goal may have asked for that, or the user may have done it.
func (c *RepoWatch) compareRefs(iteration int, branch string) error {
	w := c.work
	now, err := w.Repo().Refs()
	if err != nil {
		return err
	}

	var gone []string
	pins, folder := map[string]string{}, w.Run.GoneRefs(iteration)
	for name, object := range c.refs.Tips {
		// The workspace puts the run's own branch back. Another run removes its branch once it has pinned it.
		short, isBranch := strings.CutPrefix(name, "heads/")
		if now.Tips[name] != "" || (isBranch && (short == branch || c.isShipped(short, object))) {
			continue
		}
		gone = append(gone, strings.TrimPrefix(short, "tags/"))
		pins[folder+"/"+name] = object
	}

	var losses []string
	if slices.Sort(gone); len(gone) > 0 {
		losses = append(losses, fmt.Sprintf("these branches or tags were deleted while the agent worked: %s; "+
			"to get them back: git fetch . %s", text.List(gone), text.Quote(folder+"/*:refs/*")))
	}

	for _, entry := range c.refs.Stash {
		if entry.By != AgentCommitter && !slices.Contains(now.Stash, entry) {
			ref := w.Run.StashRef(entry.Commit)
			pins[ref] = entry.Commit
			losses = append(losses, fmt.Sprintf("your stash entry %q was popped or dropped while the agent worked, and what "+
				"it held may count as the agent's work; git stash store %s brings it back", entry.Subject, text.Quote(ref)))
		}
	}

	// The agent may have had git prune the objects too, and that must not stop every later start.
	if len(pins) > 0 {
		if err := w.Repo().KeepAll(pins); err != nil {
			losses = []string{fmt.Sprintf("refs vanished while the agent worked, and %s cannot be pinned: %v",
				text.List(slices.Sorted(maps.Values(pins))), err)}
		}
	}
	for _, loss := range losses {
		w.Progress.Warn("%s", loss)
	}

	c.warnOfStash(now.Stash, branch)
	return os.RemoveAll(w.Run.RefsFile())
}

func (c *RepoWatch) isShipped(branch, tip string) bool {
	return c.work.Repo().Resolve(c.work.Project.Run(branch).ShippedRef()) == tip
}

func (c *RepoWatch) warnOfStash(now []git.Stashed, branch string) {
	// Worktrees share one stash, so an entry is this agent's only if it was made on this branch.
	for _, entry := range now {
		isOurs := entry.By == AgentCommitter && (entry.Branch == branch || !c.work.Settings.Worktree)
		if isOurs && !slices.Contains(c.refs.Stash, entry) {
			c.work.Progress.Warn("the agent left work in the stash, where no check sees it; git stash apply %s brings it back",
				text.ShortCommit(entry.Commit))
		}
	}
}

// warnOfVisit speaks at the second visit, since one is a slip and two are probably what the goal asks for.
func (c *RepoWatch) warnOfVisit() {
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
