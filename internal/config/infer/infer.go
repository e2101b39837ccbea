// Package infer finds the commands by which a project installs, builds, lints and tests itself.
package infer

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/text"
)

// A folder is one that may hold a project.
type folder string

func (f folder) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return text.Exists(filepath.Join(string(f), name)) })
}

func (f folder) glob(patterns ...string) []string {
	var files []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(string(f)), pattern) // Only a malformed pattern is an error.
		files = append(files, matches...)
	}
	return files
}

// mentions reports whether one of the files holds the text.
func (f folder) mentions(words string, names ...string) bool {
	return strings.Contains(f.read(names...), words)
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

// A Check is one of the commands by which a project judges its own code.
type Check struct {
	Kind Kind
	Line string
	// borrowed, if set, is the line for any checkout on this machine. It uses what is installed in this one.
	borrowed string
}

// A Kind says what a check is for. Checks run in this order, since tests may need what the build makes.
type Kind int

// The kinds of check.
const (
	Build Kind = iota
	Types
	Lint
	Test
)

// A toolchain is the commands of one language in a project.
type toolchain struct {
	setup  string
	checks []Check
}

// add gives the toolchain a check, if the project declares it.
func (t *toolchain) add(isDeclared bool, kind Kind, line string) {
	if isDeclared {
		t.checks = append(t.checks, Check{Kind: kind, Line: line})
	}
}

// toolchains has a row for each kind of project. A folder may be of several kinds.
var toolchains = []struct {
	manifests []string
	commands  func(folder) toolchain
	// fillsGaps marks a row that gives only the kinds of check that the rows above it did not. A Makefile's
	// test target mostly runs the language's own test command, which should not run twice.
	fillsGaps bool
}{
	{manifests: []string{"go.mod"}, commands: folder.golang},
	{manifests: []string{"package.json"}, commands: folder.node},
	{manifests: []string{"Cargo.toml"}, commands: folder.rust},
	{manifests: []string{"pyproject.toml"}, commands: folder.python},
	{manifests: []string{"pom.xml"}, commands: folder.maven},
	{manifests: gradleFiles, commands: folder.gradle},
	{manifests: []string{"Gemfile", "Rakefile", ".rspec"}, commands: folder.ruby},
	{manifests: makeFiles, commands: folder.makefile, fillsGaps: true},
	{manifests: pythonTestPlaces, commands: folder.python, fillsGaps: true},
}

// Commands are a project's usual ones.
type Commands struct {
	// Setup installs the dependencies. It is empty if none are needed.
	Setup  string
	Checks []Check
}

// Lines returns the commands of the given kinds, or all of them if no kind is given.
func (c Commands) Lines(kinds ...Kind) []string {
	lines := []string{}
	for _, check := range c.Checks {
		if len(kinds) == 0 || slices.Contains(kinds, check.Kind) {
			lines = append(lines, check.Line)
		}
	}
	return lines
}

// Propose returns the commands of the project in dir. They name no path of this machine, so they can be shared.
func Propose(dir string) Commands {
	f := folder(dir)

	var installs []string
	var checks []Check
	for _, row := range toolchains {
		if len(f.glob(row.manifests...)) == 0 {
			continue
		}

		found := row.commands(f)
		isCovered := func(check Check) bool {
			return slices.ContainsFunc(checks, func(earlier Check) bool { return earlier.Kind == check.Kind })
		}
		if row.fillsGaps {
			found.checks = slices.DeleteFunc(found.checks, isCovered)
		}

		checks = append(checks, found.checks...)
		if found.setup != "" && !slices.Contains(installs, found.setup) {
			installs = append(installs, found.setup)
		}
	}

	slices.SortStableFunc(checks, func(a, b Check) int { return cmp.Compare(a.Kind, b.Kind) })
	return Commands{Setup: strings.Join(installs, " && "), Checks: checks}
}

// Infer returns the commands of the project in dir, or in one of its subfolders, for any checkout of it to run.
func Infer(dir, subfolder string) Commands {
	from := func(line string) string {
		if line == "" || subfolder == "" {
			return line
		}
		return "cd " + text.Quote(subfolder) + " && " + line
	}

	commands := Propose(filepath.Join(dir, subfolder))
	commands.Setup = from(commands.Setup)
	for i, check := range commands.Checks {
		commands.Checks[i] = Check{Kind: check.Kind, Line: from(cmp.Or(check.borrowed, check.Line))}
	}
	return commands
}

// Subproject returns the nearest folder from dir upward that has a project's manifest, or "" if none is below root.
func Subproject(dir, root string) string {
	for ; len(dir) > len(root); dir = filepath.Dir(dir) {
		if folder(dir).has("go.mod", "package.json", "Cargo.toml", "pyproject.toml", "setup.py", "pom.xml", "Gemfile") {
			return dir
		}
	}
	return ""
}
