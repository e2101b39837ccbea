package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// RefuseObstacles fails if Reset would have to move anything aside.
func (r *Repo) RefuseObstacles(from, to string) error {
	obstacles, err := r.InTheWay(from, to)
	if err != nil || len(obstacles) == 0 {
		return err
	}

	return stage.Stopf(stage.Git, "that would overwrite %s, of which git has no copy; nothing was changed",
		text.List(obstacles)).Hintf("move or commit what is named, and run the same command again")
}

// Reset turns the working files, just scanned as from, into to. It touches no other path.
//
// Whatever it would overwrite and from does not hold is first moved aside. All new files are written in full before
// the first is renamed into place, so neither a full disk nor a kill leaves one torn.
func (x *Index) Reset(from, to string) error {
	deltas, err := x.deltas(from, to)
	if err != nil || len(deltas) == 0 {
		return err
	}

	onDisk, err := x.forTheDisk(deltas)
	if err != nil {
		return err
	}

	if err := x.writeFiles(onDisk); err != nil {
		return err
	}
	x.working = to

	unseen, err := x.unseenInFiles(deltas)
	if err != nil {
		return err
	}
	if err := x.stage(unseen); err != nil {
		return err
	}
	return x.restoreSubmodules(onDisk)
}

// FinishReset completes a change of the files that a kill cut short, and stages it. It passes over each file that is
// no longer as in from, since that one has been put back already or has been edited since.
func (x *Index) FinishReset(from, to string) error {
	deltas, err := x.deltas(from, to)
	if err != nil {
		return err
	}

	onDisk, err := x.forTheDisk(deltas)
	if err != nil {
		return err
	}

	obstacles, err := x.obstacles(onDisk)
	if err != nil {
		return err
	}

	passOver := map[string]bool{}
	for _, path := range obstacles {
		passOver[path] = true
		passOver[path+"/"] = true
	}
	onDisk = slices.DeleteFunc(onDisk, func(d delta) bool { return within(passOver, d.path) })

	if err := x.writeFiles(onDisk); err != nil {
		return err
	}
	if err := x.stage(deltas); err != nil {
		return err
	}
	return x.restoreSubmodules(onDisk)
}

// writeFiles gives some working files their new entries.
func (x *Index) writeFiles(deltas []delta) error {
	// The folder is among the working files, so that a rename can reach them.
	ready := filepath.Join(x.Root, ".loopty", "restoring")
	defer func() {
		_ = RemoveAll(ready)
		_ = syscall.Rmdir(filepath.Dir(ready))
	}()

	if err := RemoveAll(ready); err != nil {
		return fmt.Errorf("clearing what an earlier restore left: %w", err)
	}

	// git writes the new files there, with their filters and line endings.
	files := slices.DeleteFunc(slices.Clone(deltas), func(d delta) bool { return !d.new.hasContent() })
	if len(files) > 0 {
		fill := func(index indexFile) error { return index.put(files) }
		if _, err := x.inTempIndex(fill, "checkout-index", "--all", "--force", "--prefix="+ready+"/"); err != nil {
			return err
		}
	}

	if err := x.unfilter(ready, deltas); err != nil {
		return err
	}
	if err := x.swapIn(ready, deltas); err != nil {
		return fmt.Errorf("putting the working files back: %w", err)
	}
	return nil
}

// forTheDisk drops the paths that are outside a sparse checkout, and the files that were only un-added and are
// still there.
func (r *Repo) forTheDisk(deltas []delta) ([]delta, error) {
	off, err := r.offDisk(pathsOf(deltas))
	if err != nil {
		return nil, err
	}

	// Where the disk ignores case, a file may be there only under the spelling that is about to go.
	twins := caseTwins(deltas)

	var present []delta
	there := map[string]bool{}
	for _, d := range deltas {
		if d.old.absent() && d.new.hasContent() && r.HoldsFile(d.path) && !twins[d.path] {
			present = append(present, d)
			there[d.path] = true
		}
	}

	changed, err := r.unlike(present)
	for _, path := range changed {
		there[path] = false
	}
	return slices.DeleteFunc(slices.Clone(deltas), func(d delta) bool { return off[d.path] || there[d.path] }), err
}

// swapIn clears the way, removes the files that go, and renames the new ones into place.
func (x *Index) swapIn(ready string, deltas []delta) error {
	folders := openFolders{}
	defer folders.close()
	for _, d := range deltas {
		folders.open(x.Repo, d.path)
	}

	obstacles, err := x.obstacles(deltas)
	if err != nil {
		return err
	}

	// A submodule that goes may hold commits and files of which this repository has no copy.
	for _, d := range deltas {
		if d.old.isSubmodule() && !d.new.isSubmodule() && x.submodule(d.path) != nil {
			obstacles = append(obstacles, d.path)
		}
	}

	moved, err := x.MoveFilesAside(obstacles)
	x.MovedAside = append(x.MovedAside, moved...)
	if err != nil {
		return err
	}

	if err := x.saveOld(deltas); err != nil {
		return err
	}
	for _, d := range deltas {
		if err := x.removeOld(d); err != nil {
			return err
		}
	}

	for _, d := range deltas {
		if err := x.placeNew(ready, d); err != nil {
			return err
		}
	}
	return nil
}

// removeOld removes a file that nothing replaces, and the folders that this leaves empty.
func (r *Repo) removeOld(d delta) error {
	staysSubmodule := d.old.isSubmodule() && d.new.isSubmodule()
	if d.new.hasContent() || staysSubmodule || r.lookAt(d.path) == nil {
		return nil
	}

	if r.HoldsFile(d.path) {
		if err := os.Remove(r.full(d.path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}

	for dir := d.path; dir != "."; dir = filepath.Dir(dir) {
		if err := syscall.Rmdir(r.full(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			break // It holds something else.
		}
	}
	return nil
}

func (r *Repo) placeNew(ready string, d delta) error {
	switch {
	case d.new.absent():
		return nil
	case d.new.isSubmodule():
		return os.MkdirAll(r.full(d.path), 0o777)
	}

	// A folder that is still here holds only empty folders, since obstacles found nothing in it.
	if info := r.lookAt(d.path); info != nil && info.IsDir() {
		if err := RemoveAll(r.full(d.path)); err != nil {
			return err
		}
	}
	return move(filepath.Join(ready, d.path), r.full(d.path))
}

// A clean filter can keep a part of a file out of git, as nbstripout does a notebook's outputs. A file that git writes
// back lacks that part. So such files are saved as they are on the disk, in unfiltered/BLOB/PATH, and a restore
// prefers that to git's version. LFS loses nothing, and is left to git.

// keepUnfiltered is how long a version is kept after it was last in the checkout.
const keepUnfiltered = 30 * 24 * time.Hour

func (r *Repo) unfiltered(elem ...string) string {
	return filepath.Join(r.GitDir, "loopty", "unfiltered", filepath.Join(elem...))
}

// SaveUnfiltered saves those working files that have a filter. They have just been scanned as a tree.
func (r *Repo) SaveUnfiltered(tree string) error {
	// Most repositories have no such filter, and are spared a look at the attributes of every file.
	filters := strings.Fields(r.ask("config", "--name-only", "--get-regexp", `^filter\..*\.(clean|process)$`))
	if !slices.ContainsFunc(filters, func(key string) bool { return !strings.HasPrefix(key, "filter.lfs.") }) {
		return nil
	}

	empty, err := r.TreeOf("")
	if err != nil {
		return err
	}
	all, err := r.deltas(tree, empty)
	if err != nil {
		return err
	}

	versions, _ := os.ReadDir(r.unfiltered())
	for _, version := range versions {
		if info, err := version.Info(); err == nil && time.Since(info.ModTime()) > keepUnfiltered {
			_ = RemoveAll(r.unfiltered(version.Name()))
		}
	}
	return r.saveOld(all)
}

// saveOld saves the working files that have a filter and that some changes would replace.
func (r *Repo) saveOld(deltas []delta) error {
	if len(deltas) == 0 {
		return nil
	}

	out, err := r.exec(call{stdin: joinNUL(pathsOf(deltas))}, "check-attr", "-z", "--stdin", "filter")
	if err != nil {
		return err
	}

	// Each answer is the path, the attribute and its value.
	answers := strings.Split(out, "\x00")
	for i, d := range deltas {
		hasFilter := !slices.Contains([]string{"unspecified", "unset", "lfs"}, answers[3*i+2])
		if hasFilter && d.old.hasContent() {
			err = errors.Join(err, r.saveAs(d.old.id, d.path))
		}
	}
	return err
}

// saveAs saves a working file as the whole of a blob, and notes that this version was in the checkout just now.
func (r *Repo) saveAs(blob, path string) error {
	now := r.lookAt(path)
	if now == nil || !now.Mode().IsRegular() {
		return nil
	}

	saved := r.unfiltered(blob, path)
	if was, err := os.Stat(saved); err != nil || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime()) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(saved), 0o700), text.CopyFile(r.full(path), saved)); err != nil {
			return fmt.Errorf("saving what git's filter leaves out of %s: %w", path, err)
		}
	}
	return os.Chtimes(r.unfiltered(blob), time.Time{}, time.Now())
}

// unfilter puts the saved versions in place of the files that git has written into a folder.
func (r *Repo) unfilter(dir string, deltas []delta) error {
	for _, d := range deltas {
		saved, written := r.unfiltered(d.new.id, d.path), filepath.Join(dir, d.path)
		info, err := os.Lstat(written)
		if err != nil || !info.Mode().IsRegular() || !exists(saved) {
			continue
		}

		// The file may have been edited as it was saved, or the filter may have changed since.
		if r.ask("hash-object", "--path="+d.path, "--", saved) != d.new.id {
			continue
		}

		// It gets the present time, so that build tools see a change.
		err = errors.Join(text.CopyFile(saved, written), os.Chmod(written, info.Mode()),
			os.Chtimes(written, time.Time{}, time.Now()))
		if err != nil {
			return fmt.Errorf("putting back what git's filter leaves out of %s: %w", d.path, err)
		}
	}
	return nil
}
