package workspace

// A watch deals with what a careless agent has done to the repository beyond its files.
//
// The commit hooks are put back, since they judge the work, and a ref that has vanished is pinned. The rest gets one
// warning each, since it may have been meant, or may be the user's.

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/run"
	"loopty/internal/text"
)

// A RepoWatch compares the repository before and after each agent of one run.
type RepoWatch struct {
	work   *Workspace
	before repoRecord
}

// A repoRecord is the repository as an agent found it. It is on the disk for as long as the agent works, since a kill
// may fall before it is compared.
type repoRecord struct {
	git.Refs
	Settings []git.SettingsFile `json:"settings"`
	// Hooks names the hooks that the settings define.
	Hooks []string `json:"hooks"`
	// HooksDir is the folder of the commit hooks, or "" if it held none.
	HooksDir string `json:"hooks_dir"`
}

// NewRepoWatch returns a watch that has seen nothing yet.
func NewRepoWatch(w *Workspace) *RepoWatch { return &RepoWatch{work: w} }

// Before is called when an agent is about to have the checkout.
func (c *RepoWatch) Before() error {
	w := c.work
	refs, err := w.repo.Refs()
	if err != nil {
		return err
	}

	c.before = repoRecord{Refs: refs, Settings: w.repo.SettingsFiles()}
	for _, hook := range w.repo.SettingsHooks() {
		c.before.Hooks = append(c.before.Hooks, hook.Name)
	}

	// The ledger guards every place where a commit hook can be, whether or not one is.
	// husky's own hooks are in .husky/_, and run the project's scripts of the same names in .husky.
	dir := w.repo.HooksDir()
	var places []string
	for _, name := range git.CommitHooks {
		places = append(places, filepath.Join(dir, name))
		if filepath.Base(dir) == "_" {
			places = append(places, filepath.Join(filepath.Dir(dir), name))
		}
	}
	if slices.ContainsFunc(places, text.Exists) {
		c.before.HooksDir = dir
	}

	if err := run.Save(w.Run.RefsFile(), c.before); err != nil {
		return fmt.Errorf("recording the branches, the tags and git's settings: %w", err)
	}

	if err := w.repo.SaveUnfiltered(w.tree); err != nil {
		return err
	}
	return w.Ledger.WatchHooks(places, w.headHolds)
}

// headHolds reports whether the head has the file at an absolute path.
func (w *Workspace) headHolds(path string) bool {
	within, isInside := strings.CutPrefix(path, w.repo.Root+"/")
	return isInside && w.head != "" && w.repo.Resolve(w.head+":"+within) != ""
}

// After is called when the agent has ended, before its files are read.
func (c *RepoWatch) After() error {
	w := c.work
	if err := w.compareRepo(c.before, w.Live.Iteration, w.branch); err != nil {
		return err
	}
	return w.Ledger.CheckHooks()
}

// AfterKill does for an agent whose run was killed what RepoWatch.After would have done about refs and settings.
func (w *Workspace) AfterKill() error {
	before, _ := run.Load[*repoRecord](w.Run.RefsFile())
	if before == nil {
		return nil
	}

	// A file that was written after the agent had ended is the user's doing. So is one under another HOME.
	ended := w.Run.LastAlive().Add(2 * proc.Pulse)
	for i, file := range w.repo.SettingsFiles()[:len(before.Settings)] {
		info, err := os.Stat(file.Path)
		if file.Path != before.Settings[i].Path || (err == nil && info.ModTime().After(ended)) {
			before.Settings[i] = file
		}
	}

	killed := w.Run.ReadLive()
	return w.compareRepo(*before, killed.Iteration, killed.Branch)
}

// compareRepo deals with what has changed since a record was made, in an iteration on a branch, and drops the record.
func (w *Workspace) compareRepo(before repoRecord, iteration int, branch string) error {
	if err := w.compareRefs(before.Refs, iteration, branch); err != nil {
		return err
	}
	if err := w.compareSettings(before); err != nil {
		return err
	}
	return os.RemoveAll(w.Run.RefsFile())
}

// compareRefs pins each branch, tag and stash entry that has vanished in an iteration on a branch. It does not put them
// back, since the goal may have asked for that, or the user may have done it.
func (w *Workspace) compareRefs(before git.Refs, iteration int, branch string) error {
	now, err := w.repo.Refs()
	if err != nil {
		return err
	}

	var gone []string
	pins, folder := map[string]string{}, w.Run.GoneRefs(iteration)
	for name, object := range before.Tips {
		if now.Tips[name] != "" {
			continue
		}

		// The workspace puts the run's own branch back. Another run removes its branch once it has pinned it.
		short, isBranch := strings.CutPrefix(name, "heads/")
		if isBranch && (short == branch || w.repo.Resolve(w.Project.Run(short).ShippedRef()) == object) {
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

	for _, entry := range before.Stash {
		if entry.By != AgentCommitter && !slices.Contains(now.Stash, entry) {
			ref := w.Run.StashRef(entry.Commit)
			pins[ref] = entry.Commit
			losses = append(losses, fmt.Sprintf("your stash entry %q was popped or dropped while the agent worked, and what "+
				"it held may count as the agent's work; git stash store %s brings it back", entry.Subject, text.Quote(ref)))
		}
	}

	// The agent may have had git prune the objects too, and that must not stop every later start.
	if len(pins) > 0 {
		if err := w.repo.KeepAll(pins); err != nil {
			losses = []string{fmt.Sprintf("refs vanished while the agent worked, and %s cannot be pinned: %v",
				text.List(slices.Sorted(maps.Values(pins))), err)}
		}
	}
	for _, loss := range losses {
		w.Progress.Warn("%s", loss)
	}

	// Worktrees share one stash, so an entry is this agent's only if it was made on this branch.
	for _, entry := range now.Stash {
		isOurs := entry.By == AgentCommitter && (entry.Branch == branch || !w.Settings.Worktree)
		if isOurs && !slices.Contains(before.Stash, entry) {
			w.Progress.Warn("the agent left work in the stash, where no check sees it; git stash apply %s brings it back",
				text.ShortCommit(entry.Commit))
		}
	}
	return nil
}

// compareSettings puts back the settings by which a hook was changed or switched off, and warns of every change.
// It names the keys and not the values, which may be secret.
func (w *Workspace) compareSettings(before repoRecord) error {
	changed := slices.DeleteFunc(w.repo.ChangedSettings(before.Settings, w.repo.SettingsFiles()), git.IsRoutineSetting)

	var restored []string
	for _, key := range changed {
		if !w.altersHook(before, key) {
			continue
		}
		if err := w.repo.RestoreSetting(before.Settings, key); err != nil {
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
		w.Progress.Warn("git's settings were changed while the agent worked: %s%s", text.List(changed), note)
	}
	return nil
}

// altersHook reports whether a key that has changed bears on a hook that the agent found. A new hook may stay.
func (w *Workspace) altersHook(before repoRecord, key string) bool {
	// Another folder of hooks is one way to remove them.
	if key == git.HooksPath {
		return before.HooksDir != "" && w.repo.HooksDir() != before.HooksDir
	}

	// With an event in place of a hook's name, a key applies to all of that event's hooks.
	isAbout := func(name string) bool { return strings.HasPrefix(key, "hook."+name+".") }
	hadAny := before.HooksDir != "" || len(before.Hooks) > 0
	return slices.ContainsFunc(before.Hooks, isAbout) || (hadAny && slices.ContainsFunc(git.CommitHooks, isAbout))
}
