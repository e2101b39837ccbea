// Package weakened finds the changes that make a test suite easier to pass.
package weakened

import "loopty/internal/stage"

// A File is one changed path. OldPath is empty for a new file, and Path for a deleted one.
type File struct {
	OldPath, Path string
	Old, New      []byte
}

// Find judges a whole change at once, so that a move between files is seen as one.
func Find(files []File) []stage.Finding {
	var found []stage.Finding
	for _, f := range files {
		if f.Path == "" && IsTestPath(f.OldPath) && !snapshotPath.in(f.OldPath) || f.Path == "" && scriptPath.in(f.OldPath) {
			found = append(found, stage.Finding{Severity: stage.Major, File: f.OldPath, Evidence: "test file deleted"})
		}
	}
	return found
}
