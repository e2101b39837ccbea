package workspace

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/text"
)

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
