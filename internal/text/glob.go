package text

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// UnmatchedGlobs returns the globs that match none of the files, and so may be typing mistakes.
func UnmatchedGlobs(globs, files []string) []string {
	var unmatched []string
	for _, glob := range globs {
		if !slices.ContainsFunc(files, func(file string) bool { return matchesGlob(glob, file) }) {
			unmatched = append(unmatched, glob)
		}
	}
	return unmatched
}

// MatchesAny reads globs as .gitignore does: from the repository's root if one holds a slash, else at
// any depth, and a folder takes in all that it holds.
func MatchesAny(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return matchesGlob(glob, file) })
}

func matchesGlob(glob, file string) bool {
	glob = strings.TrimSuffix(glob, "/")
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	glob = strings.TrimPrefix(path.Clean(glob), "/")

	return doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob+"/**", file)
}
