package conduct

import (
	"slices"
	"strings"

	"loopty/internal/text"
)

const hooksPath = "core.hookspath"

// warnOfSettings names the keys and not the values, which may be secret.
func (c *Watch) warnOfSettings() error {
	repo := c.work.Repo()
	changed := slices.DeleteFunc(repo.ChangedSettings(c.settings, repo.SettingsFiles()), isRoutine)
	if len(changed) == 0 {
		return nil
	}

	// Another folder of hooks is one way to remove them.
	note := ""
	hadHooks := slices.ContainsFunc(c.hooks.Hooks, hook.exists)
	if slices.Contains(changed, hooksPath) && hadHooks && repo.HooksDir() != c.hooks.Dir {
		if err := repo.RestoreSetting(c.settings, hooksPath); err != nil {
			return err
		}
		note = "; " + hooksPath + " is put back"
	}

	c.work.Progress.Warn("git's settings were changed while the agent worked: %s%s", text.List(changed), note)
	return nil
}

// isRoutine knows the settings that git writes by itself, in the course of ordinary commands.
func isRoutine(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	return slices.Contains([]string{"branch", "submodule", "lfs"}, section)
}
