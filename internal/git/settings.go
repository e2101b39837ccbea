package git

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/text"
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
	for key, value := range parseSettings(out) {
		values[key] = append(values[key], value)
	}
	return values
}

// settings yields, in git's order, the keys that match a pattern and their values.
func (r *Repo) settings(pattern string, options ...string) iter.Seq2[string, string] {
	return parseSettings(r.ask(slices.Concat([]string{"config", "-z"}, options, []string{"--get-regexp", pattern})...))
}

func parseSettings(out string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, setting := range splitNUL(out) {
			key, value, hasValue := strings.Cut(setting, "\n")
			if !hasValue {
				value = "true" // That is what a key alone means.
			}
			if !yield(key, value) {
				return
			}
		}
	}
}

// RestoreSetting gives a key the values that it had, in each of some files where that has changed.
func (r *Repo) RestoreSetting(before []SettingsFile, key string) error {
	for i, now := range r.SettingsFiles()[:len(before)] {
		was, is := r.valuesIn(before[i])[key], r.valuesIn(now)[key]
		if slices.Equal(was, is) {
			continue
		}

		changes := [][]string{{"--unset-all", key}}
		if len(was) > 0 {
			changes = [][]string{{"--replace-all", key, was[0]}}
		}
		for _, value := range was[min(1, len(was)):] {
			changes = append(changes, []string{"--add", key, value})
		}

		for _, change := range changes {
			if err := r.do(append([]string{"config", "--file", now.Path}, change...)...); err != nil {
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

// noPush stands in git's complaint where the remote's address would.
const noPush = "(loopty lets no agent push, so go on without it)"

var configValue = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// NoPushEnv returns the variables under which a push from the repository at dir to one of its remotes fails.
// Fetching still works, and so does a push from any other repository, such as one that a test suite makes.
func NoPushEnv(dir string) ([]string, error) {
	r, err := Open(dir)
	if errors.Is(err, ErrNoRepo) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}

	remotes := r.RemoteURLs()
	if len(remotes) == 0 {
		return nil, nil
	}

	settings := fmt.Sprintf("[url \"%s/\"]\n", noPush)
	for _, url := range remotes {
		settings += fmt.Sprintf("\tpushInsteadOf = \"%s\"\n", configValue.Replace(url))
	}

	file := filepath.Join(r.GitDir, "loopty", "no-push")
	if err := text.WritePrivate(file, []byte(settings)); err != nil {
		return nil, fmt.Errorf("keeping the agent from pushing: %w", err)
	}

	// git does not rewrite a remote's pushurl. Then every push from this repository is stopped, by a bad value for
	// a setting that only `git push` reads.
	for line := range strings.Lines(r.ask("-c", "include.path="+file, "remote", "--verbose")) {
		if !strings.HasSuffix(strings.TrimSpace(line), "(push)") || strings.Contains(line, noPush) {
			continue
		}
		if err := text.WritePrivate(file, []byte("[push]\n\trecurseSubmodules = "+noPush+"\n")); err != nil {
			return nil, fmt.Errorf("keeping the agent from pushing: %w", err)
		}
		break
	}

	// This is how git hands on its -c options. Some agent CLIs would drop GIT_CONFIG_KEY_0 as a secret, and git would
	// then refuse every command.
	options := os.Getenv("GIT_CONFIG_PARAMETERS")
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	common := patternSyntax.ReplaceAllString(r.CommonDir, `\$0`)
	for _, gitDir := range []string{common, common + "/worktrees/*"} {
		options += " " + quote("includeIf.gitdir:"+gitDir+".path") + "=" + quote(file)
	}
	return []string{"GIT_CONFIG_PARAMETERS=" + strings.TrimSpace(options)}, nil
}

// CommitterEnv returns the variables under which git commits under a name in this checkout. Other repositories,
// such as those that a test suite makes, keep the name that they would have had.
func (r *Repo) CommitterEnv(name string) ([]string, error) {
	// This variable outranks every setting.
	if os.Getenv("GIT_COMMITTER_NAME") != "" {
		return []string{"GIT_COMMITTER_NAME=" + name}, nil
	}

	file := filepath.Join(r.GitDir, "loopty", "committer")
	settings := fmt.Sprintf("[committer]\n\tname = %q\n", name)
	if old, _ := os.ReadFile(file); string(old) != settings {
		if err := text.WritePrivate(file, []byte(settings)); err != nil {
			return nil, fmt.Errorf("naming the committer: %w", err)
		}
	}

	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT")) // It is usually not set.
	return []string{
		fmt.Sprint("GIT_CONFIG_COUNT=", count+1),
		fmt.Sprintf("GIT_CONFIG_KEY_%d=includeIf.gitdir:%s.path", count, patternSyntax.ReplaceAllString(r.GitDir, `\$0`)),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, file),
	}, nil
}
