package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// commitSetup is what the user's settings add to a commit.
type commitSetup struct {
	hooked bool // a commit hook is installed
	signed bool // commits may be signed
}

// CommitHooks names the hooks that run when a commit is made.
var CommitHooks = []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}

// HasCommitHooks reports whether a hook runs when a commit is made.
func (x *Index) HasCommitHooks() bool { return x.commitSetup().hooked }

func (x *Index) commitSetup() commitSetup {
	x.settings = x.readSettingNames(x.settings)
	names := x.settings.names

	// Newer versions of git take hooks from the settings too.
	setup := commitSetup{
		hooked: slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "hook.") }),
		signed: slices.Contains(names, "commit.gpgsign"),
	}

	dir := filepath.Join(x.CommonDir, "hooks")
	if slices.Contains(names, "core.hookspath") {
		dir = x.HooksDir()
	}

	for _, name := range CommitHooks {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode()&0o111 != 0 {
			setup.hooked = true
		}
	}
	return setup
}

// settingNames is which of git's settings have a value.
type settingNames struct {
	names []string
	// from is the files as they were when git was asked. It is nil if git may read others too.
	from []SettingsFile
}

// readSettingNames asks git, unless every file that the last answer came from is as it was.
func (r *Repo) readSettingNames(last settingNames) settingNames {
	files := r.SettingsFiles()
	if slices.Equal(files, last.from) {
		return last
	}

	out, err := r.run("config", "--list", "--name-only", "--show-scope")
	if err != nil {
		return settingNames{}
	}

	now := settingNames{from: files}
	for line := range strings.Lines(out) {
		scope, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		now.names = append(now.names, name)

		// Where the system's file is depends on how git was built.
		if scope == "system" || strings.HasPrefix(name, "include") {
			now.from = nil
		}
	}
	return now
}
