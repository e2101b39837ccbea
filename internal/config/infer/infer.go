// Package infer finds the commands by which a project installs, builds, lints and tests itself.
package infer

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/git"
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
	{manifests: append([]string{"CMakeLists.txt"}, makeFiles...), commands: folder.makeAndCMake, fillsGaps: true},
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
	commands := folder(dir).commands()
	if len(commands.Lines(Test)) > 0 {
		return commands
	}

	// Many repositories keep their projects in folders such as backend/ and web/, and have no tests at the top.
	installsForAll := commands.Setup != ""
	for _, name := range subprojects(dir) {
		part := folder(filepath.Join(dir, name))
		own := part.commands().from(name)
		commands.Checks = append(commands.Checks, own.Checks...)

		if own.Setup != "" && (!installsForAll || part.has("uv.lock") || part.has(nodeLockFiles...)) {
			commands.Setup = strings.TrimPrefix(commands.Setup+" && ("+own.Setup+")", " && ")
		}
	}
	return commands
}

// commands returns those of the project in this very folder.
func (f folder) commands() Commands {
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
	commands := Propose(filepath.Join(dir, subfolder)).from(subfolder)
	for i, check := range commands.Checks {
		commands.Checks[i] = Check{Kind: check.Kind, Line: cmp.Or(check.borrowed, check.Line)}
	}
	return commands
}

// from returns the commands of a project in a subfolder, as they are typed in the folder above.
func (c Commands) from(subfolder string) Commands {
	moved := func(line string) string {
		if line == "" || subfolder == "" {
			return line
		}
		return "cd " + text.Quote(subfolder) + " && " + line
	}

	c.Setup = moved(c.Setup)
	for i, check := range c.Checks {
		c.Checks[i] = Check{Kind: check.Kind, Line: moved(check.Line), borrowed: moved(check.borrowed)}
	}
	return c
}

// manifests are the files that make a folder a project of its own.
var manifests = []string{"go.mod", "package.json", "Cargo.toml", "pyproject.toml", "setup.py", "pom.xml", "Gemfile"}

// sideFolder matches the folders whose projects are not the repository's own product.
var sideFolder = regexp.MustCompile(
	`(^|/)(\..*|docs?|website|examples?|samples?|templates?|tools|vendor|third[-_]party|node_modules|testdata|fixtures)/`)

// subprojects lists the projects that git tracks one or two folders below dir, and that are in no other.
// It lists none if there are so many that every try would wait for a crowd of test runs.
func subprojects(dir string) []string {
	const most = 12

	repo, err := git.Open(dir)
	if err != nil {
		return nil
	}

	var names []string
	for _, depth := range []string{"*/", "*/*/"} {
		for _, manifest := range manifests {
			for _, file := range folder(dir).glob(depth + manifest) {
				name := path.Dir(file)
				isKnown := slices.Contains(names, name) || slices.Contains(names, path.Dir(name))
				if !isKnown && !sideFolder.MatchString(file) && repo.Tracks(filepath.Join(dir, file)) {
					names = append(names, name)
				}
				if len(names) > most {
					return nil
				}
			}
		}
	}

	slices.Sort(names)
	return names
}

// Subproject returns the nearest folder from dir upward that has a project's manifest, or "" if none is below root.
func Subproject(dir, root string) string {
	for ; len(dir) > len(root); dir = filepath.Dir(dir) {
		if folder(dir).has(manifests...) {
			return dir
		}
	}
	return ""
}
