package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"loopty/internal/text"
)

// full returns the absolute path of a working file.
func (r *Repo) full(path string) string { return filepath.Join(r.Root, path) }

// lookAt describes what is at a path of the working files. It returns nil if nothing is, or if the path leads
// through a link, beyond which nothing belongs to the checkout.
func (r *Repo) lookAt(path string) os.FileInfo {
	info, err := os.Lstat(r.full(path))
	if err != nil {
		return nil
	}

	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if parent, err := os.Lstat(r.full(dir)); err != nil || !parent.IsDir() {
			return nil
		}
	}
	return info
}

// HoldsFile reports whether a file or a link is at a path of the working files.
func (r *Repo) HoldsFile(path string) bool {
	info := r.lookAt(path)
	return info != nil && !info.IsDir()
}

// exists reports whether anything is at a path, even a link that leads nowhere.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Lstat(a)
	infoB, errB := os.Lstat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// linkOrCopy copies an index, and fails if to exists. A link is as good as a copy, since git replaces an index
// and never edits one. A copy keeps the time, since git distrusts the entries that are as new as their index.
func linkOrCopy(from, to string) error {
	err := os.Link(from, to)
	if err == nil || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return err
	}

	// The name may be that of a lock, so it is taken before the copy is made.
	taken, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(taken.Close(), text.CopyFile(from, to)); err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return nil
}

// move renames a file or a folder. Between two file systems it copies, and removes the original only afterwards.
func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}

	err := os.Rename(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}

	// The copy takes the place of an older file only once it is whole.
	whole := to + ".loopty-part"
	if err := RemoveAll(whole); err != nil {
		return err
	}
	err = filepath.WalkDir(from, func(path string, item fs.DirEntry, err error) error {
		switch target := whole + path[len(from):]; {
		case err != nil:
			return err
		case item.IsDir():
			return os.MkdirAll(target, 0o777)
		case item.Type().IsRegular(), item.Type() == fs.ModeSymlink:
			return text.CopyFile(path, target)
		}
		return nil // A pipe or a socket has no content.
	})
	if err != nil {
		return err
	}

	if err := os.Rename(whole, to); err != nil {
		return err
	}
	return RemoveAll(from)
}

// RemoveAll is os.RemoveAll that also gets through read-only folders, such as Go's module cache has.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}

	_ = filepath.WalkDir(dir, func(path string, item fs.DirEntry, err error) error {
		if err == nil && item.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil // What is still in the way, the next call names.
	})
	return os.RemoveAll(dir)
}

// openFolders holds the modes of the read-only folders that were made writable for a while.
type openFolders map[string]os.FileMode

// open makes a path of the working files writable if it is a folder, and every folder above it.
func (o openFolders) open(r *Repo, path string) {
	for dir := path; dir != "."; dir = filepath.Dir(dir) {
		info, err := os.Lstat(r.full(dir))
		if err != nil || !info.IsDir() || info.Mode()&0o200 != 0 {
			continue
		}

		// If this fails, so does the write that needed it, with a better message.
		if os.Chmod(r.full(dir), info.Mode()|0o200) == nil {
			o[r.full(dir)] = info.Mode()
		}
	}
}

// close gives the folders that are still there their modes back.
func (o openFolders) close() {
	for dir, mode := range o {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			_ = os.Chmod(dir, mode)
		}
	}
}

func isEmptyFolder(dir string) bool {
	items, err := os.ReadDir(dir)
	return err == nil && len(items) == 0
}

// InTheWay lists what Reset would have to move aside, in submodules too.
func (r *Repo) InTheWay(from, to string) ([]string, error) {
	deltas, err := r.deltas(from, to)
	if err != nil {
		return nil, err
	}

	found, err := r.obstacles(deltas)
	if err != nil {
		return nil, err
	}

	for _, d := range deltas {
		sub := r.submodule(d.path)
		if sub == nil || !d.new.isSubmodule() {
			continue
		}

		inside, _ := sub.InTheWay("HEAD", d.new.id) // A commit that the submodule lacks overwrites nothing.
		for _, file := range inside {
			found = append(found, path.Join(d.path, file))
		}
	}
	return found, nil
}

// obstacles lists what the changes would destroy although their old entries do not hold it: a file that is
// ignored or has been edited, a folder where a file must go, and a file where a folder must.
func (r *Repo) obstacles(deltas []delta) ([]string, error) {
	going := map[string]bool{}
	goingInAnyCase := map[string]string{}
	for _, d := range deltas {
		if d.old.hasContent() {
			going[d.path] = true
			goingInAnyCase[strings.ToLower(d.path)] = d.path
		}
	}

	var found []string
	var expected []delta
	for _, d := range deltas {
		info := r.lookAt(d.path)
		twin := goingInAnyCase[strings.ToLower(d.path)]

		switch {
		case info == nil:
			// A file may stay where the new path needs a folder.
			for dir := path.Dir(d.path); dir != "." && !d.new.absent(); dir = path.Dir(dir) {
				if r.HoldsFile(dir) && !going[dir] {
					found = append(found, dir)
				}
			}
		case info.IsDir():
			if d.new.hasContent() && r.holdsOtherThan(d.path, going) {
				found = append(found, d.path)
			}
		case d.old.hasContent():
			expected = append(expected, d.reversed())
		case twin != "" && sameFile(r.full(twin), r.full(d.path)):
			// The disk ignores case, and this is the file that goes, under its other spelling.
		default:
			found = append(found, d.path)
		}
	}

	unexpected, err := r.unlike(expected)
	found = append(found, unexpected...)
	slices.Sort(found)
	return slices.Compact(found), err
}

// holdsOtherThan reports whether a folder holds, or may hold, a file that is not among the given ones.
func (r *Repo) holdsOtherThan(dir string, files map[string]bool) bool {
	other := false
	_ = filepath.WalkDir(r.full(dir), func(full string, item fs.DirEntry, err error) error {
		other = err != nil || (!item.IsDir() && !files[strings.TrimPrefix(full, r.Root+"/")])
		if other {
			return fs.SkipAll
		}
		return nil
	})
	return other
}

// unlike returns the paths whose working files do not match their new entries.
func (r *Repo) unlike(deltas []delta) ([]string, error) {
	if len(deltas) == 0 {
		return nil, nil
	}

	out, err := r.inTempIndex(func(index indexFile) error {
		err := index.put(deltas)

		// If the refresh fails, the files that it did not reach count as different, which is the safe side.
		_ = index.do("", "-c", "core.ignoreStat=false", "update-index", "-q", "--really-refresh")
		return err
	}, "diff-files", "-z", "--name-only")
	return splitNUL(out), err
}

// moveIgnoredAside clears the way for a commit's files. git refuses to overwrite anything but an ignored file.
func (r *Repo) moveIgnoredAside(commit string) error {
	deltas, err := r.deltas("HEAD", commit)
	if err != nil {
		return err
	}

	added := slices.DeleteFunc(deltas, func(d delta) bool { return !d.old.absent() })
	obstacles, err := r.obstacles(added)
	if err != nil {
		return err
	}

	isIgnored := r.ignoredAmong(obstacles)
	_, err = r.MoveFilesAside(slices.DeleteFunc(obstacles, func(path string) bool { return !isIgnored[path] }))
	return err
}

// A MovedAside is a file or a folder that stood where loopty had to write, and of which git had no copy.
type MovedAside struct {
	Path string // where it was, from the repository's root
	Copy string // where it is now
}

// MoveAside moves what is at a path, if anything, into a folder that only the user can read.
// There it has the given name, with a number before it if that is taken.
func MoveAside(path, dir, name string) error {
	if !exists(path) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}

	to := filepath.Join(dir, name)
	for n := 2; exists(to); n++ {
		to = filepath.Join(dir, fmt.Sprintf("%d-%s", n, name))
	}
	return move(path, to)
}

// MoveFilesAside moves some working files and folders to a new folder in moved-aside/, under their own paths.
func (r *Repo) MoveFilesAside(paths []string) ([]MovedAside, error) {
	dir := filepath.Join(r.CommonDir, "loopty", "moved-aside", time.Now().Format("2006-01-02-150405.000000"))

	var moved []MovedAside
	for _, file := range paths {
		if !exists(r.full(file)) {
			continue // It went with its folder.
		}
		if err := MoveAside(r.full(file), dir, file); err != nil {
			return moved, fmt.Errorf("moving %s aside: %w", file, err)
		}
		moved = append(moved, MovedAside{Path: file, Copy: filepath.Join(dir, file)})
	}
	return moved, nil
}
