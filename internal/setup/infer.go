package setup

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

// A folder is one that may hold a project.
type folder string

func (f folder) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return text.Exists(filepath.Join(string(f), name)) })
}

// read joins the text of those of the files that can be read.
func (f folder) read(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		content, _ := text.ReadFile(filepath.Join(string(f), name), text.MaxFile)
		all.WriteString(content + "\n")
	}
	return all.String()
}

// lockFolder returns where the lock files are: in the workspace that the project is part of, or else beside it.
func (f folder) lockFolder(lockFiles []string, isWorkspace func(folder) bool) folder {
	for above := f; ; above = folder(filepath.Dir(string(above))) {
		if above.has(lockFiles...) && (above == f || isWorkspace(above)) {
			return above
		}
		if isTop := filepath.Dir(string(above)) == string(above); isTop || above.has(".git") {
			return f
		}
	}
}

// A toolchain is the commands of one language in a project. Either may be empty.
type toolchain struct {
	setup string
	test  string
	// borrowed, if set, is the test command for other checkouts. It uses what is installed in this one.
	borrowed string
}

var makeTarget = regexp.MustCompile(`(?m)^(test|check) *:([^=]|$)`)

// toolchains returns those of the project, in the order in which their tests run.
func (f folder) toolchains() []toolchain {
	var found []toolchain
	if f.has("go.mod") {
		found = append(found, toolchain{test: "go test ./..."})
	}
	if f.has("package.json") {
		found = append(found, f.node())
	}
	if f.has("Cargo.toml") {
		found = append(found, toolchain{test: "cargo test"})
	}
	if f.has("pyproject.toml") {
		found = append(found, f.python())
	}
	if slices.ContainsFunc(found, func(t toolchain) bool { return t.test != "" }) {
		return found
	}

	if m := makeTarget.FindStringSubmatch(f.read("GNUmakefile", "Makefile", "makefile")); m != nil {
		return append(found, toolchain{test: "make " + m[1]})
	}
	if len(f.pythonTests()) > 0 {
		return append(found, f.python())
	}
	return found
}

// Propose returns the commands that probably test the project in dir, one for each language in it.
func Propose(dir string) []string {
	var commands []string
	for _, t := range folder(dir).toolchains() {
		if t.test != "" {
			commands = append(commands, t.test)
		}
	}
	return commands
}

// Install returns the command that installs the dependencies of the project in dir, or "" if it needs none.
func Install(dir string) string {
	var commands []string
	for _, t := range folder(dir).toolchains() {
		if t.setup != "" {
			commands = append(commands, t.setup)
		}
	}
	return strings.Join(commands, " && ")
}

// Commands are a project's usual ones, each as one line. Either may be empty.
type Commands struct {
	Setup string
	Test  string
}

// Infer returns the commands of the project in dir, or in one of its subfolders, for a worktree or a clone to run.
func Infer(dir, subfolder string) Commands {
	project := filepath.Join(dir, subfolder)
	from := func(line string) string {
		if line == "" || subfolder == "" {
			return line
		}
		return "cd " + text.Quote(subfolder) + " && " + line
	}

	var tests []string
	for _, t := range folder(project).toolchains() {
		if t.test != "" {
			tests = append(tests, cmp.Or(t.borrowed, t.test))
		}
	}
	return Commands{Setup: from(Install(project)), Test: from(strings.Join(tests, " && "))}
}

// Subproject returns the nearest folder from dir upward that has a project's manifest, or "" if none is below root.
func Subproject(dir, root string) string {
	for ; len(dir) > len(root); dir = filepath.Dir(dir) {
		if folder(dir).has("go.mod", "package.json", "Cargo.toml", "pyproject.toml", "setup.py") {
			return dir
		}
	}
	return ""
}

// A packageFile is what matters here of a package.json.
type packageFile struct {
	Scripts         struct{ Test string }
	Dependencies    map[string]json.RawMessage
	DevDependencies map[string]json.RawMessage
	Workspaces      json.RawMessage
}

func (f folder) packageFile() packageFile {
	var p packageFile
	_ = json.Unmarshal([]byte(f.read("package.json")), &p) // One that cannot be read says nothing.
	return p
}

var nodeLockFiles = []string{
	"pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb", "package-lock.json", "npm-shrinkwrap.json",
}

func (f folder) node() toolchain {
	manifest := f.packageFile()
	locks := f.lockFolder(nodeLockFiles, func(above folder) bool {
		return above.has("pnpm-workspace.yaml") || above.packageFile().Workspaces != nil
	})

	t := toolchain{test: "npm test"}
	switch {
	case locks.has("pnpm-lock.yaml"):
		t = toolchain{setup: "pnpm install --frozen-lockfile", test: "pnpm test"}
	case locks.has("yarn.lock") && strings.Contains(locks.read("yarn.lock"), "\n__metadata:"): // Yarn 2 or later.
		t = toolchain{setup: "yarn install --immutable", test: "yarn test"}
	case locks.has("yarn.lock"):
		t = toolchain{setup: "yarn install --frozen-lockfile", test: "yarn test"}
	case locks.has("bun.lock", "bun.lockb"):
		t = toolchain{setup: "bun install --frozen-lockfile", test: "bun run test"}
	case locks.has("package-lock.json", "npm-shrinkwrap.json"):
		t.setup = "npm ci"
	case len(manifest.Dependencies)+len(manifest.DevDependencies) > 0 || manifest.Workspaces != nil:
		t.setup = "npm install --no-package-lock"
	}

	if script := manifest.Scripts.Test; script == "" || strings.Contains(script, "no test specified") {
		t.test = ""
	}
	return t
}
