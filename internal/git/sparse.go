package git

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// isSparse reports whether this is a sparse checkout, which keeps some tracked files off the disk.
func (r *Repo) isSparse() bool {
	return exists(filepath.Join(r.GitDir, "info", "sparse-checkout")) && r.enabled("core.sparseCheckout")
}

// offDisk returns those of the paths that a sparse checkout leaves out and that are indeed not on the disk.
func (r *Repo) offDisk(paths []string) (map[string]bool, error) {
	if len(paths) == 0 || !r.isSparse() {
		return nil, nil
	}

	missing := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return exists(r.full(path)) })
	if len(missing) == 0 {
		return nil, nil
	}

	outside, err := r.outsidePatterns(missing)
	if err != nil {
		return nil, err
	}

	off := map[string]bool{}
	for _, path := range outside {
		off[path] = true
	}
	return off, nil
}

// outsidePatterns asks git which paths its sparse patterns leave out. Before version 2.41 git answers only by
// applying them, so it is given an index of just these paths and an empty folder to apply them to.
func (r *Repo) outsidePatterns(paths []string) ([]string, error) {
	scratch, err := os.MkdirTemp("", "loopty-sparse-")
	if err != nil {
		return nil, fmt.Errorf("reading the sparse patterns: %w", err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	empty, err := r.run("hash-object", "-w", "--stdin")
	if err != nil {
		return nil, err
	}

	var records strings.Builder
	for _, path := range paths {
		records.WriteString(entry{mode: modeFile, id: empty}.record(path))
	}

	trial := at(scratch)
	env := []string{"GIT_DIR=" + r.GitDir, "GIT_WORK_TREE=" + scratch, "GIT_INDEX_FILE=" + scratch + "/.git-index"}
	if _, err := trial.exec(call{env: env, stdin: records.String()}, "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}

	_, err = trial.exec(call{env: env}, "-c", "index.sparse=false", "-c", "core.fsmonitor=", "sparse-checkout", "reapply")
	if err != nil {
		return nil, err
	}

	listing, err := trial.exec(call{env: env}, "ls-files", "-z", "-t")
	var outside []string
	for _, line := range splitNUL(listing) {
		if path, skipped := strings.CutPrefix(line, "S "); skipped {
			outside = append(outside, path)
		}
	}
	return outside, err
}
