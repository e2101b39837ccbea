package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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
		_ = removeIfEmpty(filepath.Dir(ready))
	}()

	if err := x.writeOut(ready, deltas); err != nil {
		return err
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

// writeOut has git write the new files into a folder, with their filters and line endings.
func (r *Repo) writeOut(dir string, deltas []delta) error {
	if err := RemoveAll(dir); err != nil {
		return fmt.Errorf("clearing what an earlier restore left: %w", err)
	}

	index, remove, err := r.tempIndex()
	if err != nil {
		return err
	}
	defer remove()

	files := slices.DeleteFunc(slices.Clone(deltas), func(d delta) bool { return !d.new.hasContent() })
	if len(files) == 0 {
		return nil
	}
	if err := index.put(files); err != nil {
		return err
	}

	_, err = index.run("", "checkout-index", "--all", "--force", "--prefix="+dir+"/")
	return err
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

	moved, err := x.MoveFilesAside(append(obstacles, x.submodulesThatGo(deltas)...))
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
		if err := removeIfEmpty(r.full(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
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
