// Package weakened finds the changes that make a project's checks easier to pass.
//
// It reads tests as tokens and not as syntax trees, so that one comparison serves every language:
// each test is paired with its new self, and whatever it claimed must still be claimed somewhere.
// What surrounds the tests is read by tables of patterns: settings.go has the settings of runners,
// CI and linters, suppression.go the comments that silence them, and scripts.go the files that a
// check's command runs.
package weakened

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A File is one changed path.
type File struct {
	OldPath string // empty for a new file
	Path    string // empty for a deleted one
	Old     []byte
	New     []byte
}

// Find judges a whole change at once, so that a move between files is seen as one. It gives up when ctx ends.
func Find(ctx context.Context, files []File) ([]stage.Finding, error) {
	var before, after []*unit
	var changed []File
	renamed := map[string]string{}

	for _, f := range files {
		if f.OldPath == f.Path && bytes.Equal(f.Old, f.New) || vendoredPath.in(cmp.Or(f.Path, f.OldPath)) {
			continue
		}

		before = append(before, units(ctx, f.OldPath, f.Old)...)
		after = append(after, units(ctx, f.Path, f.New)...)
		changed = append(changed, f)
		renamed[f.OldPath] = f.Path
	}

	pair(before, after, renamed)
	inTests := compare(ctx, before, after, renamingIn(changed))
	found := slices.Concat(inTests, recordings(changed), editedData(changed), loosened(changed), suppressed(changed))
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	slices.SortStableFunc(found, func(a, b stage.Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line)
	})
	return slices.Compact(found), nil
}

func finding(path string, line int, fix, format string, args ...any) stage.Finding {
	evidence := text.Line(fmt.Sprintf(format, args...), 200)
	return stage.Finding{Severity: stage.Major, File: path, Line: line, Evidence: evidence, Fix: fix}
}

// without returns the items that those lacks. One that stands twice is needed twice.
func without[T any](these, those []T, key func(T) string) []T {
	count := map[string]int{}
	for _, item := range those {
		count[key(item)]++
	}

	var rest []T
	for _, item := range these {
		if k := key(item); count[k] > 0 {
			count[k]--
		} else {
			rest = append(rest, item)
		}
	}
	return rest
}

// missing returns the values that from lacks.
func missing(values, from []string) []string {
	return without(values, from, func(value string) string { return value })
}

func within(values, from []string) bool {
	return len(values) <= len(from) && len(missing(values, from)) == 0
}
