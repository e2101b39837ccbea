package workspace

import (
	"slices"

	"loopty/internal/git"
)

// without returns the paths that are not among the others.
func without(paths, others []string) []string {
	sorted := slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, found := slices.BinarySearch(sorted, path)
		return found
	})
}

// among returns the paths that are among the others.
func among(paths, others []string) []string { return without(paths, without(paths, others)) }

// splitByTree sorts paths into those that a tree lacks and those that it holds.
func splitByTree(repo *git.Repo, paths []string, tree string) (lacks, holds []string, err error) {
	if len(paths) == 0 {
		return nil, nil, nil
	}

	files, err := repo.Files(tree)
	if err != nil {
		return nil, nil, err
	}

	lacks = without(paths, files)
	return lacks, without(paths, lacks), nil
}
