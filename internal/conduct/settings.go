package conduct

import (
	"slices"

	"loopty/internal/git"
	"loopty/internal/text"
)

// warnOfSettings names the keys and not the values, which may be secret.
func (c *Watch) warnOfSettings() error {
	repo := c.work.Repo()
	changed := slices.DeleteFunc(repo.ChangedSettings(c.settings, repo.SettingsFiles()), git.IsRoutineSetting)
	if len(changed) == 0 {
		return nil
	}

	// Another folder of hooks is one way to remove them.
	note := ""
	if slices.Contains(changed, git.HooksPath) && c.hadHooks && repo.HooksDir() != c.hooksDir {
		if err := repo.RestoreSetting(c.settings, git.HooksPath); err != nil {
			return err
		}
		note = "; " + git.HooksPath + " is put back"
	}

	c.work.Progress.Warn("git's settings were changed while the agent worked: %s%s", text.List(changed), note)
	return nil
}
