package workspace

// This file deals with what a careless agent has done to the repository beyond its files.
//
// The commit hooks are put back, since they judge the work, and a ref that has vanished is pinned. The rest gets one
// warning each, since it may have been meant, or may be the user's.

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/text"
)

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
func (w *Workspace) AfterKill() error {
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

// A settingsRecord is git's settings as the agent found them.
type settingsRecord struct {
	Files []git.SettingsFile `json:"files"`
	// Hooks names the hooks that they define.
	Hooks []string `json:"hooks"`
}

// noteSettings remembers the settings. If they define hooks it does so on the disk too, for the case of a kill.
func (c *RepoWatch) noteSettings() error {
	repo := c.work.Repo()
	c.settings = settingsRecord{Files: repo.SettingsFiles()}
	for _, hook := range repo.SettingsHooks() {
		c.settings.Hooks = append(c.settings.Hooks, hook.Name)
	}
	if len(c.settings.Hooks) == 0 {
		return nil
	}

	data, err := json.Marshal(c.settings)
	if err != nil {
		return err
	}
	if err := text.WritePrivate(c.work.Run.HookSettingsFile(), data); err != nil {
		return fmt.Errorf("recording the hooks in git's settings: %w", err)
	}
	return nil
}

// compareSettingsAfterKill leaves alone a file that was written after the agent had ended, since the user did that.
func (c *RepoWatch) compareSettingsAfterKill() error {
	data, _ := os.ReadFile(c.work.Run.HookSettingsFile())
	now := c.work.Repo().SettingsFiles()
	if json.Unmarshal(data, &c.settings) != nil || len(c.settings.Files) != len(now) {
		return nil
	}

	ended := c.work.Run.LastAlive().Add(2 * proc.Pulse)
	for i, file := range now {
		if info, err := os.Stat(file.Path); err == nil && info.ModTime().After(ended) {
			c.settings.Files[i] = file
		}
	}
	return c.compareSettings()
}

// compareSettings puts back the settings by which a hook was changed or switched off, and warns of every change.
// It names the keys and not the values, which may be secret.
func (c *RepoWatch) compareSettings() error {
	repo := c.work.Repo()
	changed := slices.DeleteFunc(repo.ChangedSettings(c.settings.Files, repo.SettingsFiles()), git.IsRoutineSetting)

	var restored []string
	for _, key := range changed {
		if !c.altersHook(key) {
			continue
		}
		if err := repo.RestoreSetting(c.settings.Files, key); err != nil {
			return err
		}
		restored = append(restored, key)
	}

	note := ""
	if len(restored) == 1 {
		note = "; " + restored[0] + " is put back"
	} else if len(restored) > 1 {
		note = "; " + text.List(restored) + " are put back"
	}
	if len(changed) > 0 {
		c.work.Progress.Warn("git's settings were changed while the agent worked: %s%s", text.List(changed), note)
	}
	return os.RemoveAll(c.work.Run.HookSettingsFile())
}

// altersHook reports whether a key that has changed bears on a hook that the agent found. A new hook may stay.
func (c *RepoWatch) altersHook(key string) bool {
	// Another folder of hooks is one way to remove them.
	if key == git.HooksPath {
		return c.hadHooks && c.work.Repo().HooksDir() != c.hooksDir
	}

	// With an event in place of a hook's name, a key applies to all of that event's hooks.
	isAbout := func(name string) bool { return strings.HasPrefix(key, "hook."+name+".") }
	hadAny := c.hadHooks || len(c.settings.Hooks) > 0
	return slices.ContainsFunc(c.settings.Hooks, isAbout) || (hadAny && slices.ContainsFunc(git.CommitHooks, isAbout))
}

// watchHooks has the ledger guard every place where a commit hook can be, whether or not one is.
func (c *RepoWatch) watchHooks() error {
	c.hooksDir = c.work.Repo().HooksDir()

	// husky's own hooks are in .husky/_, and run the project's scripts of the same names in .husky.
	folders := []string{c.hooksDir}
	if filepath.Base(c.hooksDir) == "_" {
		folders = append(folders, filepath.Dir(c.hooksDir))
	}

	var paths []string
	c.hadHooks = false
	for _, folder := range folders {
		for _, name := range git.CommitHooks {
			path := filepath.Join(folder, name)
			paths = append(paths, path)
			c.hadHooks = c.hadHooks || text.Exists(path)
		}
	}
	return c.work.Ledger.WatchHooks(paths, c.isTracked)
}

func (c *RepoWatch) isTracked(path string) bool {
	w := c.work
	within, isInside := strings.CutPrefix(path, w.Repo().Root+"/")
	if !isInside || w.Head() == "" {
		return false
	}
	files, _ := w.Repo().Files(w.Head(), within)
	return len(files) > 0
}
