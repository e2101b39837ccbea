package git

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A SettingsFile is one of git's files of settings at one moment. One that is missing reads as empty.
type SettingsFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// SettingsFiles reads the settings of the repository, the user and the system, and starts no process.
// The first is the file that all of the repository's worktrees share.
func (r *Repo) SettingsFiles() []SettingsFile {
	home := os.Getenv("HOME")
	paths := []string{
		filepath.Join(r.CommonDir, "config"),
		filepath.Join(r.GitDir, "config.worktree"),
		cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig")),
		filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "config"),
		cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"),
	}

	var files []SettingsFile
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		files = append(files, SettingsFile{Path: path, Content: string(content)})
	}
	return files
}

// ChangedSettings lists the keys, in lower case, whose values differ between two readings of SettingsFiles.
func (r *Repo) ChangedSettings(before, after []SettingsFile) []string {
	changed := map[string]bool{}
	for i := range min(len(before), len(after)) {
		if before[i] == after[i] {
			continue
		}

		was, now := r.valuesIn(before[i]), r.valuesIn(after[i])
		for _, key := range slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(now))) {
			if !slices.Equal(was[key], now[key]) {
				changed[key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(changed))
}

func (r *Repo) valuesIn(file SettingsFile) map[string][]string {
	out, _ := r.exec(call{stdin: file.Content + "\n"}, "config", "--file", "-", "--list", "-z")

	values := map[string][]string{}
	for _, setting := range splitNUL(out) {
		key, value, hasValue := strings.Cut(setting, "\n")
		if !hasValue {
			value = "true" // That is what a key alone means.
		}
		values[key] = append(values[key], value)
	}
	return values
}

// RestoreSetting gives a key the values that it had, in each of some files where that has changed.
func (r *Repo) RestoreSetting(before []SettingsFile, key string) error {
	for i, now := range r.SettingsFiles()[:len(before)] {
		was, is := r.valuesIn(before[i])[key], r.valuesIn(now)[key]
		if slices.Equal(was, is) {
			continue
		}

		change := []string{"--unset-all", key}
		if len(was) > 0 {
			change = []string{"--replace-all", key, was[0]}
		}
		changes := [][]string{change}
		for _, value := range was[min(1, len(was)):] {
			changes = append(changes, []string{"--add", key, value})
		}

		for _, change := range changes {
			if _, err := r.run(append([]string{"config", "--file", now.Path}, change...)...); err != nil {
				return err
			}
		}
	}
	return nil
}

// HooksPath is the key of the setting that names the hooks' folder.
const HooksPath = "core.hookspath"

// IsRoutineSetting knows the settings that git writes by itself, in the course of ordinary commands.
func IsRoutineSetting(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	return slices.Contains([]string{"branch", "submodule", "lfs"}, section)
}
