package check

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// largestFile is the most that GitHub takes in one file.
const largestFile = 100 << 20

var (
	// Package managers fill these folders. Vendor is not among them, since projects commit it.
	dependencyFolder = regexp.MustCompile(
		`^(.*?/)??(node_modules|bower_components|\.pnpm-store|\.venv|site-packages|\.tox|\.gradle|target/(debug|release))/`)
	// Python writes this one whenever the agent runs any code.
	cacheFolder = regexp.MustCompile(`^(.*?/)??__pycache__/`)
	// The tests of a bundler or a linter keep made-up packages in these.
	fixtureFolder = regexp.MustCompile(`(^|/)(testdata|_*fixtures?_*)/`)
)

// IsInstalled reports whether a path is in a folder that a package manager fills.
func IsInstalled(file string) bool { return dependencyFolder.MatchString(file) }

// Bulk fails a change that adds a dependency folder or a huge file, since neither is easy to take out of history.
// Python's bytecode is only left out: it says nothing against the work, and nobody needs it.
func Bulk(repo *git.Repo) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		var findings []stage.Finding
		for _, folder := range newFolders(repo, change, dependencyFolder) {
			findings = append(findings, blocker(folder, 0, "a new dependency folder", "list it in .gitignore"))
		}
		if len(findings) > 0 {
			return stage.Veto("dependencies", findings), nil
		}

		sizes, err := repo.BlobSizes(blobsOf(change.Files))
		if err != nil {
			return stage.Verdict{}, fmt.Errorf("measuring the changed files: %w", err)
		}
		for _, file := range change.Files {
			if sizes[file.Blob] > largestFile && sizes[file.OldBlob] <= largestFile {
				evidence := fmt.Sprintf("a file of %d MiB", sizes[file.Blob]>>20)
				findings = append(findings, blocker(file.Path, 0, evidence, "delete it, or list it in .gitignore"))
			}
		}
		if len(findings) > 0 {
			return stage.Veto(fmt.Sprintf("over %d MiB", largestFile>>20), findings), nil
		}

		verdict := stage.Verdict{Result: stage.Pass}
		if caches := newFolders(repo, change, cacheFolder); len(caches) > 0 {
			verdict.Summary = "bytecode is not committed: " + text.List(caches)
			for _, file := range change.Files {
				if slices.Contains(caches, cacheFolder.FindString(file.Path)) {
					verdict.Undo = append(verdict.Undo, file.Path)
				}
			}
		}
		return verdict, nil
	}

	return stage.Check{Name: "bulk", Silent: true, Judge: judge}
}

// newFolders lists the folders of one kind that a change brings. A project that has committed one before means to.
func newFolders(repo *git.Repo, change stage.Change, kind *regexp.Regexp) []string {
	var folders []string
	for _, file := range change.Files {
		folder := kind.FindString(file.Path)
		if folder != "" && file.OldPath == "" && !fixtureFolder.MatchString(folder) {
			folders = append(folders, folder)
		}
	}

	slices.Sort(folders)
	return slices.DeleteFunc(slices.Compact(folders), func(folder string) bool {
		return repo.Resolve(change.Base+":"+path.Clean(folder)) != ""
	})
}
