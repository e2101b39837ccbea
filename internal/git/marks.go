package git

import (
	"maps"
	"slices"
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
