package weakened

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/proc"
)

// namedScripts lists the scripts that the checks' own lines run. Those within the repository start at its root.
func (a *Audit) namedScripts() []string {
	var scripts []string
	for _, line := range a.commands() {
		for _, file := range proc.Files(line) {
			if !file.Runs {
				continue
			}
			if path.IsAbs(file.Path) {
				scripts = append(scripts, strings.TrimPrefix(file.Path, a.Repo.Root+"/"))
			} else {
				scripts = append(scripts, path.Join(a.Within, file.Path))
			}
		}
	}
	return scripts
}

// scriptsAmong returns those of the files that the checks run, as they stand in a commit.
//
// It follows no script line by line. A task file counts if its program is named in a command or in a file that
// counts already, and so does a script with a name such as ci/run-tests.sh. To count one too many costs only a run.
func (a *Audit) scriptsAmong(files []string, commit string) []string {
	scripts := a.namedScripts()
	waiting := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return callName(file) == "" })

	texts := a.commands()
	for _, file := range slices.Concat(scripts, []string{path.Join(a.Within, "package.json")}) {
		texts = append(texts, a.orders(commit, file))
	}

	for i := 0; i < len(texts); i++ {
		words := strings.FieldsFunc(texts[i], isNoPartOfName)
		waiting = slices.DeleteFunc(waiting, func(file string) bool {
			if !slices.Contains(words, callName(file)) {
				return false
			}
			scripts = append(scripts, file)
			texts = append(texts, a.orders(commit, file))
			return true
		})
	}
	return scripts
}

// callName is the word by which a command runs a task file or a script of the checks, or "" for any other file.
func callName(file string) string {
	for program, files := range taskFiles {
		if files.MatchString(file) {
			return program
		}
	}
	if toolingPath.MatchString(file) && !IsTestPath(file) && !isForeign(file) {
		return path.Base(file)
	}
	return ""
}

func isNoPartOfName(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()<>{}[]'\"`=,:/@\\", r) }

var scriptsOfPackage = regexp.MustCompile(`(?s)"scripts"\s*:\s*\{.*?"\s*\}`)

// orders returns the part of a file that may call other scripts.
func (a *Audit) orders(commit, file string) string {
	content, _ := a.Repo.Show(commit + ":" + file) // A file that is not there calls nothing.

	switch {
	case path.Base(file) == "package.json":
		return string(scriptsOfPackage.Find(content))
	case slices.Contains([]string{".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".go"}, path.Ext(file)):
		return "" // Such a program names the code under test as often as another script.
	}
	return string(content)
}

// untrackedScripts lists, by absolute path, the scripts that the checks run and of which git has no copy.
func (a *Audit) untrackedScripts() []string {
	var untracked []string
	for _, script := range a.namedScripts() {
		isTracked := a.Repo.Resolve(a.Start+":"+script) != "" || a.Repo.Resolve(a.Carried+":"+script) != ""
		if isTracked || check.IsInstalled(script) {
			continue
		}

		// A program that git ignores is often built from the work, and must change with it.
		isNeverBuilt := slices.Contains([]string{".sh", ".bash", ".py", ".rb", ".pl"}, path.Ext(script))
		if !isNeverBuilt && !strings.Contains(script, ".loopty/") && a.Repo.Ignores(script) {
			continue
		}

		if !path.IsAbs(script) {
			script = filepath.Join(a.Repo.Root, script)
		}
		if isScript(script) {
			untracked = append(untracked, script)
		}
	}
	return untracked
}

// isScript reports whether a file is there, and is text.
func isScript(file string) bool {
	const largest = 1 << 20

	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return false
	}
	content, err := os.ReadFile(file)
	return err == nil && bytes.IndexByte(content, 0) < 0
}
