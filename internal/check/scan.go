package check

import (
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"loopty/internal/check/secret"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Scans returns the checks that only read the change.
func Scans(repo *git.Repo, s config.Checks) []stage.Check {
	var checks []stage.Check
	if len(s.Protect) > 0 {
		checks = append(checks, Protect(s.Protect))
	}
	checks = append(checks, bulk(repo))
	if !s.NoSecretCheck {
		checks = append(checks, secret.Check(repo, s.AllowSecret...))
	}
	return append(checks, conflicts(repo))
}

// Protect fails a change to a path that matches a glob, and has the loop undo it.
func Protect(globs []string) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		var touched []string
		var findings []stage.Finding
		for _, file := range git.Paths(change.Files) {
			if text.MatchesAny(globs, file) {
				touched = append(touched, file)
				findings = append(findings, blocker(file, 0, "a protected path was changed", "leave it as it is"))
			}
		}
		if len(touched) == 0 {
			return stage.Verdict{Result: stage.Pass}, nil
		}

		return stage.Verdict{
			Result:   stage.Fail,
			Veto:     true,
			Undo:     touched,
			Summary:  "protected paths were changed: " + text.List(touched),
			Findings: findings,
		}, nil
	}

	return stage.Check{Name: "protect", Silent: true, Judge: judge}
}

func blocker(file string, line int, evidence, fix string) stage.Finding {
	return stage.Finding{Severity: stage.Blocker, File: file, Line: line, Evidence: evidence, Fix: fix}
}

// ValidPaths refuses the settings' globs that could never match.
func ValidPaths(s config.Checks) error {
	if err := ValidGlobs("protect", s.Protect); err != nil {
		return err
	}
	return ValidGlobs("allow-secret", s.AllowSecret)
}

// ValidGlobs refuses a glob that could never match.
func ValidGlobs(flag string, globs []string) error {
	for _, glob := range globs {
		outside := strings.HasPrefix(glob, "../") || path.Clean(glob) == "."
		negated := strings.HasPrefix(glob, "!")

		if outside || negated || !doublestar.ValidatePattern(glob) {
			return stage.Stopf(stage.Usage, "--%s: %q is not a glob within the repository", flag, glob).
				Hintf("write it as in .gitignore, such as 'tests/**' or '*.lock'; there is no ! for exceptions")
		}
	}
	return nil
}

// largestFile is the most that GitHub takes in one file.
const largestFile = 100 << 20

var (
	// Package managers fill these folders. Vendor as a whole is not among them, since projects commit it.
	dependencyFolder = regexp.MustCompile(
		`^(.*?/)??(node_modules|bower_components|\.pnpm-store|\.venv|site-packages|\.[tn]ox|\.gradle|\.m2/repository` +
			`|vendor/bundle|target/(debug|release))/`)
	// Python writes this one whenever the agent runs any code.
	cacheFolder = regexp.MustCompile(`^(.*?/)??__pycache__/`)
	// The tests of a bundler or a linter keep made-up packages in these.
	fixtureFolder = regexp.MustCompile(`(^|/)(testdata|_*fixtures?_*)/`)
)

// IsInstalled reports whether a path is in a folder that a package manager fills.
func IsInstalled(file string) bool { return dependencyFolder.MatchString(file) }

// bulk fails a change that adds a dependency folder or a huge file, since neither is easy to take out of history.
// Python's bytecode is only left out: it says nothing against the work, and nobody needs it.
func bulk(repo *git.Repo) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		var findings []stage.Finding
		for _, folder := range newFolders(repo, change, dependencyFolder) {
			findings = append(findings, blocker(folder, 0, "a new dependency folder", "list it in .gitignore"))
		}
		if len(findings) > 0 {
			return stage.Veto("dependencies", findings), nil
		}

		var blobs []string
		for _, file := range change.Files {
			blobs = append(blobs, file.OldBlob, file.Blob)
		}
		sizes, err := repo.BlobSizes(blobs)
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

// conflicts fails a change that adds a merge conflict's markers to a text file.
func conflicts(repo *git.Repo) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		var findings []stage.Finding
		var opened stage.Finding // The last opening marker, until its closing one comes.

		look := func(path string, number int, line string) {
			switch {
			case strings.HasPrefix(line, "<<<<<<< ") && !strings.Contains(line, secret.Allow):
				opened = blocker(path, number, "conflict markers", "resolve the conflict")
			case strings.HasPrefix(line, ">>>>>>> ") && opened.File == path:
				findings = append(findings, opened)
				opened = stage.Finding{}
			}
		}
		if err := EachAdded(repo, change, look); err != nil {
			return stage.Verdict{}, fmt.Errorf("looking for conflict markers: %w", err)
		}
		return stage.Veto("conflict markers", findings), nil
	}

	return stage.Check{Name: "conflicts", Silent: true, Judge: judge}
}

// EachAdded visits the lines that a change adds to text files. Unlike Change.Added, it takes in the files that are
// marked -diff or binary, as lock files often are, and whose lines git does not show.
func EachAdded(repo *git.Repo, change stage.Change, visit func(path string, number int, line string)) error {
	if err := change.Added(visit); err != nil {
		return err
	}

	for _, file := range change.Files {
		hidesLines := file.Insertions+file.Deletions == 0 && file.Blob != file.OldBlob
		if file.Path == "" || !hidesLines {
			continue
		}

		texts := map[string]string{}
		err := repo.EachBlob([]string{file.OldBlob, file.Blob}, func(id string, _ int, blob io.Reader) error {
			content, isText := text.Sniff(blob)
			if !isText {
				return nil
			}
			data, err := io.ReadAll(content)
			texts[id] = string(data)
			return err
		})
		if err != nil {
			return err
		}

		// A line counts as added once there are more of it than the old version had.
		had := map[string]int{}
		for line := range strings.Lines(texts[file.OldBlob]) {
			had[line]++
		}
		for i, line := range slices.Collect(strings.Lines(texts[file.Blob])) {
			had[line]--
			if had[line] < 0 {
				visit(file.Path, i+1, line)
			}
		}
	}
	return nil
}
