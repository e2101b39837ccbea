package git

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// An Index turns the working files into trees and back, in an index file of loopty's own.
//
// Every scan starts from a new copy of git's index, so the two cannot drift apart. git's index is also where the
// changes that no file shows are kept: a file added by force or un-added, a rename that only changes case, a
// submodule's commit, and anything outside a sparse checkout.
type Index struct {
	*Repo

	// Outside holds the paths that belong to a flow, and UserFiles those that are the user's. A folder ends in a slash.
	// A scan leaves both kinds as they are in its base.
	Outside, UserFiles map[string]bool
	// Recognize, if set, is shown the files that a scan is about to take, and may add some of them to UserFiles.
	Recognize func(added, edited []string) error

	// LeftOut says what the last scan passed over, though it may be an agent's work.
	LeftOut []string
	// Ignored lists what the last scan found ignored, less the hidden paths. A folder ends in a slash.
	Ignored []string
	// Unaddable lists the files that git refused in the last scan.
	Unaddable []Unaddable
	// MovedAside lists what restores have moved out of their way. Whoever reports it clears it.
	MovedAside []MovedAside

	file    indexFile       // loopty's index
	tree    string          // the tree that file holds, or "" if that is not known
	working string          // the working files as they were last scanned or restored
	marks   marks           // the bits with which the user has told git to overlook some tracked files
	litter  map[string]bool // the new files that the last scan passed over as nobody's work
	staged  string          // what the user had staged outside the tree, as input for update-index
}

// A Survey is what `git status` sees, less the hidden paths.
type Survey struct {
	Edited    []string // tracked files with changes, staged or not
	Untracked []string // files, and repositories of their own with a trailing slash
	Ignored   []string // files, and wholly ignored folders with a trailing slash
	Marked    []string // tracked files with the skip-worktree or assume-unchanged bit, whose edits git overlooks
}

// NewIndex starts an index at file, and returns what git sees in the checkout.
func (r *Repo) NewIndex(file string, outside ...string) (*Index, Survey, error) {
	x := &Index{
		Repo:      r,
		Outside:   setOf(outside),
		UserFiles: map[string]bool{},
		file:      indexFile{repo: r, path: file},
	}
	if err := x.copyGitIndex(); err != nil {
		return nil, Survey{}, err
	}

	var err error
	x.marks, err = x.usersMarks()
	if err != nil {
		return nil, Survey{}, err
	}

	rows, err := x.file.status()
	if err != nil {
		return nil, Survey{}, err
	}

	for _, row := range rows {
		if !x.Hidden(row.path) || !row.isStaged() || isRecord(row.path) {
			continue
		}

		// A path only seems staged if a kill fell between its commit and the writing of the index.
		if lagsBehind := x.Resolve("HEAD~1:"+row.path) == row.entry.id; !lagsBehind {
			x.staged += row.entry.record(row.path)
		}
	}
	return x, x.survey(rows), nil
}

func (x *Index) survey(rows []row) Survey {
	survey := Survey{Marked: x.marks.paths()}
	for _, row := range rows {
		switch {
		case x.Hidden(row.path):
		case row.staged == untracked:
			survey.Untracked = append(survey.Untracked, row.path)
		case row.staged == ignored:
			survey.Ignored = append(survey.Ignored, row.path)
		case row.staged != unchanged || row.working != unchanged:
			survey.Edited = append(survey.Edited, row.path)
		}
	}

	// A tracked file that has been un-added is listed twice, and is an edit.
	isEdited := setOf(survey.Edited)
	survey.Ignored = slices.DeleteFunc(survey.Ignored, func(path string) bool { return isEdited[path] })
	return survey
}

// isRecord reports whether a path is a journal or a summary, which loopty itself commits if anyone does.
func isRecord(file string) bool {
	return strings.Contains(file, "/journal/") || path.Base(file) == "last-run-summary.md"
}

// Hidden reports whether a path is one that no commit of loopty's may change.
func (x *Index) Hidden(file string) bool {
	return IsOurs(file) || within(x.Outside, file) || within(x.UserFiles, file) || x.marks[file] != 0 || x.litter[file]
}

// within reports whether a set holds a file or one of its folders.
func within(set map[string]bool, file string) bool {
	return set[file] || folderIn(set, file) != ""
}

// folderIn returns the folder in a set that is or holds a file, or "".
func folderIn(set map[string]bool, file string) string {
	for dir := path.Clean(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if set[dir+"/"] {
			return dir + "/"
		}
	}
	return ""
}

// copyGitIndex makes loopty's index a copy of git's, whose record of unchanged files saves reading them.
func (x *Index) copyGitIndex() error {
	x.tree = ""

	// A kill may have left a lock on the last copy.
	if err := errors.Join(os.RemoveAll(x.file.path+".lock"), os.RemoveAll(x.file.path)); err != nil {
		return fmt.Errorf("clearing a scratch index: %w", err)
	}

	info, err := os.Stat(x.gitIndex().path)
	if isLost := errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() == 0); !isLost {
		if err := linkOrCopy(x.gitIndex().path, x.file.path); err != nil {
			return fmt.Errorf("copying git's index: %w", err)
		}
		return nil
	}

	// git's index is gone, or was emptied by a power cut, so it is made again from HEAD.
	tree, err := x.TreeOf(x.Resolve("HEAD"))
	if err != nil {
		return err
	}
	if err := x.load(tree); err != nil {
		return err
	}
	return x.replaceIndex(x.file.path)
}

// load makes the index hold a tree, touching no file.
func (x *Index) load(tree string) error {
	if x.tree == tree {
		return nil
	}

	x.tree = ""
	if err := x.file.do("", "read-tree", "--reset", tree); err != nil {
		return err
	}
	if err := x.applyMarks(); err != nil {
		return err
	}

	x.tree = tree
	return nil
}

// writeTree returns the tree that the index holds.
func (x *Index) writeTree() (string, error) {
	tree, err := x.file.run("", "write-tree")
	x.tree = tree
	return tree, err
}

// edit returns a tree with a change made to it in loopty's index, which then holds the result.
func (x *Index) edit(tree string, change func() error) (string, error) {
	if err := x.load(tree); err != nil {
		return "", err
	}

	x.tree = ""
	if err := change(); err != nil {
		return "", err
	}
	return x.writeTree()
}

// Add returns base with the named working files in it, whether hidden, ignored or not.
func (x *Index) Add(base string, paths []string) (string, error) {
	return x.edit(base, func() error { return x.file.add(paths) })
}

// Staged returns the tree that git's index holds. An index with conflicts has none.
func (x *Index) Staged() (string, error) {
	if err := x.copyGitIndex(); err != nil {
		return "", err
	}
	return x.writeTree()
}

// Graft returns tree with the named paths as they are in source, touching no file.
func (x *Index) Graft(tree, source string, paths []string) (string, error) {
	if len(paths) == 0 {
		return tree, nil
	}
	return x.edit(tree, func() error { return cmp.Or(x.file.take(source, paths), x.applyMarks()) })
}

// Replay returns tree with the changes between from and to in it, touching no file. The paths that tree has changed
// as well are contested, and stay as they are.
func (x *Index) Replay(tree, from, to string) (replayed string, contested []string, err error) {
	if tree == from {
		return to, nil, nil
	}

	own, err := x.Differing(from, tree)
	if err != nil {
		return "", nil, err
	}
	isOwn := setOf(own)

	deltas, err := x.deltas(from, to)
	if err != nil {
		return "", nil, err
	}

	var free []delta
	for _, d := range deltas {
		if isOwn[d.path] {
			contested = append(contested, d.path)
		} else {
			free = append(free, d)
		}
	}

	replayed, err = x.edit(tree, func() error { return x.put(free) })
	return replayed, contested, err
}

func setOf(paths []string) map[string]bool {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[path] = true
	}
	return set
}

// put gives each path its new entry in the index.
func (x *Index) put(deltas []delta) error {
	if len(deltas) == 0 {
		return nil
	}

	x.tree = ""
	if err := x.file.put(deltas); err != nil {
		return err
	}
	return x.applyMarks()
}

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

// PutBackStaged undoes in git's index what has been staged over the user's own: at the user's files, and at the
// paths where their staged tree differs from the head's.
func (x *Index) PutBackStaged(headTree, staged string) error {
	paths, err := x.Differing(headTree, staged)
	if err != nil {
		return err
	}
	wasStaged := setOf(paths)

	if err := x.copyGitIndex(); err != nil {
		return err
	}
	since, err := x.file.since(staged)
	if err != nil {
		return err
	}
	return x.stage(undoing(since, func(path string) bool { return wasStaged[path] || within(x.UserFiles, path) }))
}

// stage gives some paths their new entries in git's own index.
func (x *Index) stage(deltas []delta) error {
	if len(deltas) == 0 {
		return nil
	}

	if err := x.copyGitIndex(); err != nil {
		return err
	}
	if err := x.put(deltas); err != nil {
		return err
	}
	return x.replaceIndex(x.file.path)
}

// replaceIndex puts a file in the place of git's index, by the lock file protocol that git follows.
func (r *Repo) replaceIndex(file string) error {
	index := r.gitIndex().path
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
