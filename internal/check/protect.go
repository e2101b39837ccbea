package check

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Protect fails a change to a path that matches a glob, and has the loop undo it.
func Protect(globs []string) stage.Check {
	return stage.Check{Name: "protect", Silent: true, Judge: func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		hit := slices.DeleteFunc(git.Paths(c.Files), func(p string) bool { return !Matches(globs, p) })
		if len(hit) == 0 {
			return stage.Verdict{Result: stage.Pass}, nil
		}
		v := stage.Verdict{Result: stage.Fail, Veto: true, Undo: hit, Summary: "protected paths were changed: " + text.List(hit)}
		for _, p := range hit {
			v.Findings = append(v.Findings, stage.Finding{Severity: stage.Blocker, File: p, Evidence: "a protected path was changed", Fix: "leave it as it is"})
		}
		return v, nil
	}}
}

// ValidGlobs refuses a glob that could never match.
func ValidGlobs(flag string, globs []string) error {
	for _, glob := range globs {
		if !doublestar.ValidatePattern(glob) || strings.HasPrefix(glob, "../") || strings.HasPrefix(glob, "!") || path.Clean(glob) == "." {
			return stage.Stopf(stage.Usage, "--%s: %q is not a glob within the repository", flag, glob).Hintf("write it as in .gitignore, such as 'tests/**' or '*.lock'; there is no ! for exceptions")
		}
	}
	return nil
}

// Unmatched returns the globs that match none of the files, and so may be slips.
func Unmatched(globs, files []string) []string {
	return slices.DeleteFunc(slices.Clone(globs), func(glob string) bool {
		return slices.ContainsFunc(files, func(file string) bool { return Matches([]string{glob}, file) })
	})
}

// Matches reads globs as .gitignore does: from the repository's root if one holds a slash, else at
// any depth, and a folder takes in all that it holds.
func Matches(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		if glob = strings.TrimSuffix(glob, "/"); !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		glob = strings.TrimPrefix(path.Clean(glob), "/")
		return doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob+"/**", file)
	})
}
