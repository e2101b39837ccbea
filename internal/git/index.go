package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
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
	// Unaddable lists the files that git refused in the last scan.
	Unaddable []Unaddable
	// Conflicted lists the paths that were unmerged in the last scan.
	Conflicted []string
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
		Outside:   map[string]bool{},
		UserFiles: map[string]bool{},
		file:      indexFile{repo: r, path: file},
	}
	for _, path := range outside {
		x.Outside[path] = true
	}

	if err := x.copyGits(); err != nil {
		return nil, Survey{}, err
	}

	var err error
	x.marks, err = x.usersMarks()
	if err != nil {
		return nil, Survey{}, err
	}

	rows, err := x.file.status("--ignored=matching")
	if err != nil {
		return nil, Survey{}, err
	}

	for _, row := range rows {
		if x.Hidden(row.path) && row.isStaged() && !isRecord(row.path) && !x.lagsBehind(row) {
			x.staged += row.entry.record(row.path)
		}
	}
	return x, x.survey(rows), nil
}

// Survey returns what git sees in the checkout now.
func (x *Index) Survey() (Survey, error) {
	if err := x.copyGits(); err != nil {
		return Survey{}, err
	}

	rows, err := x.file.status("--ignored=matching")
	return x.survey(rows), err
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

// lagsBehind knows a path that only seems staged, because a kill fell between its commit and the index.
func (x *Index) lagsBehind(r row) bool { return x.Resolve("HEAD~1:"+r.path) == r.entry.id }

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

// copyGits makes loopty's index a copy of git's, whose record of unchanged files saves reading them.
// If git's is gone, or was emptied by a power cut, it is first made again from HEAD.
func (x *Index) copyGits() error {
	x.tree = ""
	if err := x.file.clear(); err != nil {
		return err
	}

	info, err := os.Stat(x.indexPath())
	if errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() == 0) {
		return x.rebuildGits()
	}

	if err := linkOrCopy(x.indexPath(), x.file.path); err != nil {
		return fmt.Errorf("copying git's index: %w", err)
	}
	return nil
}

func (x *Index) rebuildGits() error {
	head, _ := x.Head()
	tree, err := x.TreeOf(head)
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
	if _, err := x.file.run("", "read-tree", "--reset", tree); err != nil {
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

// Add returns base with the named working files in it, whether hidden, ignored or not.
func (x *Index) Add(base string, paths []string) (string, error) {
	if err := x.load(base); err != nil {
		return "", err
	}

	x.tree = ""
	if err := x.file.add(paths); err != nil {
		return "", err
	}
	return x.writeTree()
}

// Staged returns the tree that git's index holds. An index with conflicts has none.
func (x *Index) Staged() (string, error) {
	if err := x.copyGits(); err != nil {
		return "", err
	}
	return x.writeTree()
}

// Graft returns tree with the named paths as they are in source, touching no file.
func (x *Index) Graft(tree, source string, paths []string) (string, error) {
	if err := x.load(tree); err != nil {
		return "", err
	}

	x.tree = ""
	if err := x.file.take(source, paths); err != nil {
		return "", err
	}
	if err := x.applyMarks(); err != nil {
		return "", err
	}
	return x.writeTree()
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

	if err := x.load(tree); err != nil {
		return "", nil, err
	}
	if err := x.put(free); err != nil {
		return "", nil, err
	}

	replayed, err = x.writeTree()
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

// Differing lists the paths at which two commits or trees differ.
func (r *Repo) Differing(from, to string) ([]string, error) {
	deltas, err := r.deltas(from, to)
	return pathsOf(deltas), err
}

// Unadded lists the files that from has and to has not, and that are still on the disk.
func (r *Repo) Unadded(from, to string) ([]string, error) {
	deltas, err := r.deltas(from, to)
	twins := caseTwins(deltas)
	return pathsOf(slices.DeleteFunc(deltas, func(d delta) bool {
		return !d.new.absent() || twins[d.path] || !r.HoldsFile(d.path)
	})), err
}

func pathsOf(deltas []delta) []string {
	paths := make([]string, 0, len(deltas))
	for _, d := range deltas {
		paths = append(paths, d.path)
	}
	return paths
}
