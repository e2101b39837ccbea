package git

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// A mark is a set of the bits with which git is told to overlook a tracked file.
type mark uint8

const (
	skipWorktree mark = 1 << iota
	assumeUnchanged
)

// markOptions names each bit for update-index.
var markOptions = map[mark]string{skipWorktree: "skip-worktree", assumeUnchanged: "assume-unchanged"}

// marks holds the mark of each file that has one.
type marks map[string]mark

func (m marks) paths() []string { return slices.Sorted(maps.Keys(m)) }

// with lists the paths that have a bit.
func (m marks) with(bit mark) []string {
	return slices.DeleteFunc(m.paths(), func(path string) bool { return m[path]&bit == 0 })
}

// readMarks returns the marks in the index, and the paths that have none. It leaves out the files that a sparse
// checkout keeps off the disk, whose marks are git's own.
func (x *Index) readMarks() (found marks, plain []string, err error) {
	out, err := x.file.run("", "ls-files", "-z", "-v")
	if err != nil {
		return nil, nil, err
	}

	found = marks{}
	sparse := x.isSparse()
	for _, line := range splitNUL(out) {
		letter, path := rune(line[0]), line[2:]

		var bits mark
		if unicode.ToUpper(letter) == 'S' {
			bits |= skipWorktree
		}
		if unicode.IsLower(letter) {
			bits |= assumeUnchanged
		}

		switch {
		case letter == 'M': // An unmerged path cannot be marked.
		case bits == 0:
			plain = append(plain, path)
		case !sparse || bits&skipWorktree == 0 || exists(x.full(path)):
			found[path] = bits
		}
	}
	return found, plain, nil
}

// usersMarks returns the marks that the user has set. Under core.ignoreStat git marks every file by itself.
func (x *Index) usersMarks() (marks, error) {
	found, _, err := x.readMarks()
	if err != nil || len(found) == 0 {
		return nil, err
	}

	if x.enabled("core.ignoreStat") {
		maps.DeleteFunc(found, func(_ string, bits mark) bool { return bits == assumeUnchanged })
	}
	return found, nil
}

// clearOtherMarks removes the marks that the user did not set, behind which an agent's edit would be lost.
func (x *Index) clearOtherMarks() error {
	found, _, err := x.readMarks()
	if err != nil {
		return err
	}

	maps.DeleteFunc(found, func(path string, _ mark) bool { return x.marks[path] != 0 })
	for bit, option := range markOptions {
		if err := x.file.update(found.with(bit), "--no-"+option); err != nil {
			return err
		}
	}
	return nil
}

// applyMarks sets the user's marks and those of a sparse checkout, which an entry lacks when it is new to the index.
// Without its mark, a file outside a sparse checkout would look deleted.
func (x *Index) applyMarks() error {
	if len(x.marks) == 0 && !x.isSparse() {
		return nil
	}

	_, plain, err := x.readMarks()
	if err != nil {
		return err
	}

	wanted := marks{}
	for _, path := range plain {
		wanted[path] = x.marks[path]
	}

	off, err := x.offDisk(plain)
	if err != nil {
		return err
	}
	for path := range off {
		wanted[path] |= skipWorktree
	}

	for bit, option := range markOptions {
		if err := x.file.update(wanted.with(bit), "--"+option); err != nil {
			return err
		}
	}
	return nil
}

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
	return setOf(outside), err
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
