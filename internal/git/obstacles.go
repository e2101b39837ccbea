package git

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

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
			found = append(found, r.fileAbove(d, going)...)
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

// fileAbove returns the file that stays where a new path needs a folder, if there is one.
func (r *Repo) fileAbove(d delta, going map[string]bool) []string {
	if d.new.absent() {
		return nil
	}

	for dir := path.Dir(d.path); dir != "."; dir = path.Dir(dir) {
		if r.HoldsFile(dir) && !going[dir] {
			return []string{dir}
		}
	}
	return nil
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

	index, remove, err := r.tempIndex()
	if err != nil {
		return nil, err
	}
	defer remove()

	if err := index.put(deltas); err != nil {
		return nil, err
	}

	// If the refresh fails, the files that it did not reach count as different, which is the safe side.
	_, _ = index.run("", "-c", "core.ignoreStat=false", "update-index", "-q", "--really-refresh")
	out, err := index.run("", "diff-files", "-z", "--name-only")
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
