package git

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/stage"
)

// An Index is loopty's own view of the working files. It is apart from git's index,
// so that neither what the user staged nor what an agent staged decides what is kept.
type Index struct {
	*Repo
	// Outside files are never part of a tree. Theirs are the user's untracked files,
	// and ignored folders with a trailing slash.
	Outside, Theirs map[string]bool
	// LeftOut says what the last scan passed over, though it may be an agent's work.
	LeftOut []string

	file, tree string
	// staged is what the user had staged outside the tree, the record apart, as input for update-index.
	staged string
	// published is git's own index as Publish left it.
	published os.FileInfo
	hooks     hookCache
}

// A Survey is what `git status` sees, less the hidden paths.
type Survey struct{ Edited, Untracked, Ignored []string }

// NewIndex starts an index at file as a copy of git's, whose record of unchanged files saves reading them.
func (r *Repo) NewIndex(file string, outside ...string) (*Index, Survey, error) {
	x := &Index{Repo: r, file: file, Outside: map[string]bool{}, Theirs: map[string]bool{}}
	for _, path := range outside {
		x.Outside[path] = true
	}
	x.published, _ = os.Stat(filepath.Join(r.GitDir, "index"))
	_ = os.Remove(file + ".lock")
	_ = os.Remove(file)
	if err := linkOrCopy(filepath.Join(r.GitDir, "index"), file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, Survey{}, err
	}
	rows, err := x.status("GIT_OPTIONAL_LOCKS=1", "--ignored=matching")
	var s Survey
	for _, row := range rows {
		switch {
		case row.dirtyInside && row.staged == '.' && row.working == '.':
		case x.Hidden(row.path):
			if row.staged != '.' && row.entry != "" && !strings.Contains(row.path, "/journal/") && path.Base(row.path) != "last-run-summary.md" {
				x.staged += row.entry + "\t" + row.path + "\x00"
			}
		case row.staged == '?':
			s.Untracked = append(s.Untracked, row.path)
		case row.staged == '!':
			s.Ignored = append(s.Ignored, row.path)
		default:
			s.Edited = append(s.Edited, row.path)
		}
	}
	return x, s, err
}

// linkOrCopy fails if to exists. A link is as good as a copy, since git replaces an index and never
// edits one; and the time must be kept, since git distrusts entries that are as new as the index.
func linkOrCopy(from, to string) error {
	err := os.Link(from, to)
	if err == nil || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = target.ReadFrom(source)
	if err = errors.Join(err, target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime())); err != nil {
		_ = os.Remove(to)
	}
	return err
}

func (x *Index) git(stdin string, args ...string) (string, error) {
	return x.exec(call{env: []string{"GIT_INDEX_FILE=" + x.file}, stdin: stdin}, args...)
}

// A row is one line of `git status`: how the index differs from HEAD, and the file from the index.
type row struct {
	staged, working byte
	path, entry     string
	// dirtyInside marks a submodule with uncommitted changes.
	dirtyInside bool
}

// status may refresh the index, if locks allows it.
func (x *Index) status(locks, ignored string) ([]row, error) {
	out, err := x.exec(call{env: []string{"GIT_INDEX_FILE=" + x.file, locks}},
		"status", "--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=none", ignored)
	var rows []row
	for _, line := range splitNUL(out) {
		switch line[0] {
		case '?', '!':
			rows = append(rows, row{staged: line[0], working: line[0], path: line[2:]})
		case '1':
			f := strings.SplitN(line, " ", 9)
			r := row{f[1][0], f[1][1], f[8], f[4] + " " + f[7], f[2][0] == 'S' && f[2][2:] != ".."}
			if r.dirtyInside && f[2][1] == '.' {
				r.working = '.' // It is still at the same commit.
			}
			rows = append(rows, r)
		case 'u':
			rows = append(rows, row{staged: 'U', working: 'U', path: strings.SplitN(line, " ", 11)[10]})
		}
	}
	return rows, err
}

// Hidden reports whether a path is one that no commit of loopty's may add.
func (x *Index) Hidden(file string) bool {
	return IsOurs(file) || within(x.Outside, file) || within(x.Theirs, file)
}

func within(set map[string]bool, file string) bool {
	if set[file] {
		return true
	}
	for dir := path.Dir(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if set[dir+"/"] {
			return true
		}
	}
	return false
}

// Load makes the index hold a tree, touching no file.
func (x *Index) Load(tree string) error {
	if x.tree == tree {
		return nil
	}
	x.tree = ""
	if _, err := x.git("", "read-tree", "--reset", tree); err != nil {
		return err
	}
	if err := x.markOffDisk(); err != nil {
		return err
	}
	x.tree = tree
	return nil
}

// markOffDisk sets the skip-worktree bit that git gives to a file outside a sparse checkout. read-tree
// leaves it off for a path that is new to the index, which would then look deleted.
func (x *Index) markOffDisk() error {
	if !x.isSparse() {
		return nil
	}
	missing, err := x.git("", "ls-files", "-z", "--deleted")
	if err != nil {
		return err
	}
	off, err := x.offDisk(splitNUL(missing))
	if err != nil || len(off) == 0 {
		return err
	}
	_, err = x.git(joinNUL(slices.Collect(maps.Keys(off))), "update-index", "--skip-worktree", "-z", "--stdin")
	return err
}

// Add returns base with the named working files in it, whether hidden, ignored or not.
func (x *Index) Add(base string, paths []string) (string, error) {
	if err := x.Load(base); err != nil {
		return "", err
	}
	return x.add(paths)
}

func (x *Index) add(paths []string) (tree string, err error) {
	x.tree = ""
	if err := x.update(paths, nil); err != nil {
		return "", err
	}
	x.tree, err = x.git("", "write-tree")
	return x.tree, err
}

// Staged returns the tree that the user had staged. It must be called before anything else.
func (x *Index) Staged() (string, error) { return x.add(nil) }

// Restore turns the working files, just scanned as from, into to. No other file is touched.
func (x *Index) Restore(from, to string) error {
	if err := x.Load(from); err != nil {
		return err
	}
	deltas, err := x.deltas(from, to)
	if err != nil {
		return err
	}
	// git's own recursion into submodules would discard what is uncommitted there.
	if err := x.moveSubmodules(deltas); err != nil {
		return err
	}
	x.tree = ""
	_, _ = x.git("", "update-index", "-q", "--refresh") // It fails for files that differ, which the merge then names.
	if _, err := x.git("", "read-tree", "-m", "-u", "--no-recurse-submodules", from, to); err != nil {
		return err
	}
	x.fillSubmodules(deltas)
	x.tree = to
	return nil
}

// Graft returns tree with the named paths as they are in source, touching no file.
func (x *Index) Graft(tree, source string, paths []string) (string, error) {
	if err := x.Load(tree); err != nil {
		return "", err
	}
	x.tree = ""
	if _, err := x.git(joinNUL(paths), "--literal-pathspecs", "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", source); err != nil {
		return "", err
	}
	return x.add(nil)
}

// Publish makes git's own index hold tree, by the lock file protocol that git follows.
func (x *Index) Publish(tree string) error {
	if err := x.Load(tree); err != nil {
		return err
	}
	index := filepath.Join(x.GitDir, "index")
	defer func() { x.published, _ = os.Stat(index) }()
	if sameFile(index, x.file) {
		return nil
	}
	err := linkOrCopy(x.file, index+".lock")
	for began := time.Now(); errors.Is(err, fs.ErrExist) && time.Since(began) < 5*time.Second; {
		time.Sleep(20 * time.Millisecond) // An editor or a prompt is running git status.
		err = linkOrCopy(x.file, index+".lock")
	}
	if errors.Is(err, fs.ErrExist) {
		return stage.Stopf(stage.Git, "another git command holds %s.lock", index).Hintf("if none is running, delete that file and run the same command again")
	}
	if err == nil {
		err = os.Rename(index+".lock", index)
	}
	if err == nil && x.staged != "" {
		_, err = x.exec(call{stdin: x.staged}, "update-index", "-z", "--index-info")
	}
	return err
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// ClearLocks removes the lock files of git commands that were killed: those made since then that
// nobody lets go of.
func (r *Repo) ClearLocks(since time.Time, branch string) {
	for _, lock := range []string{filepath.Join(r.GitDir, "index.lock"), filepath.Join(r.GitDir, "HEAD.lock"),
		filepath.Join(r.CommonDir, "refs", "heads", branch+".lock")} {
		for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
			info, err := os.Stat(lock)
			if err != nil || info.ModTime().Before(since) {
				break
			}
			if time.Since(began) > time.Second {
				_ = os.Remove(lock)
				break
			}
		}
	}
}
