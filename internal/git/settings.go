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
	path    string
	content string
}

// SettingsFiles reads the settings of the repository, the user and the system, and starts no process.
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
		files = append(files, SettingsFile{path: path, content: string(content)})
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
	out, _ := r.exec(call{stdin: file.content + "\n"}, "config", "--file", "-", "--list", "-z")

	values := map[string][]string{}
	for _, setting := range splitNUL(out) {
		key, value, _ := strings.Cut(setting, "\n")
		values[key] = append(values[key], value)
	}
	return values
}

// RestoreSetting gives a key the value that it had, in each file where that has changed.
func (r *Repo) RestoreSetting(before []SettingsFile, key string) error {
	for i, now := range r.SettingsFiles() {
		was := r.valuesIn(before[i])[key]
		if slices.Equal(was, r.valuesIn(now)[key]) {
			continue
		}

		change := []string{"--unset-all", key}
		if len(was) > 0 {
			change = []string{"--replace-all", key, was[len(was)-1]}
		}
		if _, err := r.run(append([]string{"config", "--file", now.path}, change...)...); err != nil {
			return err
		}
	}
	return nil
}
