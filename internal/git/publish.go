package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// indexPath is where git keeps its own index.
func (r *Repo) indexPath() string { return filepath.Join(r.GitDir, "index") }

// WriteGitIndex makes git's own index hold tree. It keeps the uncommitted changes that only an index can show, and
// what the user had staged at hidden paths.
func (x *Index) WriteGitIndex(tree string) error {
	var unseen []delta
	if x.working != "" && x.working != tree {
		deltas, err := x.deltas(tree, x.working)
		if err != nil {
			return err
		}

		unseen, err = x.unseenInFiles(slices.DeleteFunc(deltas, func(d delta) bool { return x.Hidden(d.path) }))
		if err != nil {
			return err
		}
	}

	if err := x.load(tree); err != nil {
		return err
	}
	if err := x.put(unseen); err != nil {
		return err
	}

	if x.staged != "" {
		x.tree = ""
		if err := x.file.putRecords(x.staged); err != nil {
			return err
		}
	}
	return x.replaceIndex(x.file.path)
}

// unseenInFiles returns the changes that `git add -A` would not find in the working files.
func (x *Index) unseenInFiles(deltas []delta) ([]delta, error) {
	off, err := x.offDisk(pathsOf(deltas))
	if err != nil {
		return nil, err
	}

	var addedOrRemoved []string
	for _, d := range deltas {
		if d.old.absent() != d.new.absent() && x.HoldsFile(d.path) {
			addedOrRemoved = append(addedOrRemoved, d.path)
		}
	}

	isIgnored := x.ignoredAmong(addedOrRemoved)
	twins := caseTwins(deltas)

	var unseen []delta
	for _, d := range deltas {
		changesMode := d.old.isFile() && d.new.isFile() && d.old.mode != d.new.mode
		isSubmodule := d.old.isSubmodule() || d.new.isSubmodule()
		if off[d.path] || isIgnored[d.path] || twins[d.path] || changesMode || isSubmodule {
			unseen = append(unseen, d)
		}
	}
	return unseen, nil
}

// caseTwins returns the paths that differ from another one only in case.
func caseTwins(deltas []delta) map[string]bool {
	spellings := map[string]int{}
	for _, d := range deltas {
		spellings[strings.ToLower(d.path)]++
	}

	twins := map[string]bool{}
	for _, d := range deltas {
		twins[d.path] = spellings[strings.ToLower(d.path)] > 1
	}
	return twins
}

// ignoredAmong returns those of the paths that an ignore rule matches, tracked or not.
func (r *Repo) ignoredAmong(paths []string) map[string]bool {
	matched := map[string]bool{}
	if len(paths) == 0 {
		return matched
	}

	// The leading ./ keeps a colon from being read as a pathspec's magic. git fails if nothing matches.
	var input strings.Builder
	for _, path := range paths {
		input.WriteString("./" + path + "\x00")
	}

	out, _ := r.exec(call{stdin: input.String()}, "check-ignore", "--no-index", "-z", "--stdin")
	for _, path := range splitNUL(out) {
		matched[strings.TrimPrefix(path, "./")] = true
	}
	return matched
}

// PutBackStaged undoes in git's index what has been staged over the user's own: at the user's files, and at the
// paths where their staged tree differs from the head's.
func (x *Index) PutBackStaged(headTree, staged string) error {
	paths, err := x.Differing(headTree, staged)
	if err != nil {
		return err
	}
	wasStaged := setOf(paths)

	if err := x.copyGits(); err != nil {
		return err
	}
	since, err := x.file.since(staged)
	if err != nil {
		return err
	}

	var back []delta
	for _, d := range since {
		if wasStaged[d.path] || within(x.UserFiles, d.path) {
			back = append(back, d.reversed())
		}
	}
	return x.stage(back)
}

// stage gives some paths their new entries in git's own index.
func (x *Index) stage(deltas []delta) error {
	if len(deltas) == 0 {
		return nil
	}

	if err := x.copyGits(); err != nil {
		return err
	}
	if err := x.put(deltas); err != nil {
		return err
	}
	return x.replaceIndex(x.file.path)
}

// replaceIndex puts a file in the place of git's index, by the lock file protocol that git follows.
func (r *Repo) replaceIndex(file string) error {
	index := r.indexPath()
	if sameFile(index, file) {
		return nil
	}

	lock := index + ".lock"
	err := linkOrCopy(file, lock)
	if errors.Is(err, fs.ErrExist) && r.awaitLock(lock) {
		err = linkOrCopy(file, lock)
	}
	if errors.Is(err, fs.ErrExist) {
		return stage.Stopf(stage.Git, "another git command holds %s", lock).
			Hintf("let it finish, and run the same command again")
	}
	if err != nil {
		return fmt.Errorf("writing git's index: %w", err)
	}

	// While a merge is open, the index is all that holds the other side's changes. Without them, the person's next
	// commit would be a merge that deletes their teammate's work.
	if command := r.PersonsOperation(); command != "" {
		return errors.Join(RefuseUnfinished(command), os.Remove(lock))
	}

	if err := os.Rename(lock, index); err != nil {
		return fmt.Errorf("writing git's index: %w", err)
	}
	return nil
}
