package git

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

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

func (r *Repo) saveAs(blob, path string) error {
	now := r.lookAt(path)
	if now == nil || !now.Mode().IsRegular() {
		return nil
	}

	saved := r.unfiltered(blob, path)
	if was, err := os.Stat(saved); err == nil && was.Size() == now.Size() && was.ModTime().Equal(now.ModTime()) {
		return os.Chtimes(r.unfiltered(blob), time.Time{}, time.Now())
	}

	// The older copy goes only once the new one is whole.
	whole := saved + ".loopty-part"
	err := errors.Join(os.MkdirAll(filepath.Dir(saved), 0o700), RemoveAll(whole), copyFile(r.full(path), whole))
	if err != nil {
		return fmt.Errorf("saving what git's filter leaves out of %s: %w", path, err)
	}
	return errors.Join(os.Rename(whole, saved), os.Chtimes(r.unfiltered(blob), time.Time{}, time.Now()))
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
		err = errors.Join(os.Remove(written), copyFile(saved, written),
			os.Chmod(written, info.Mode()), os.Chtimes(written, time.Time{}, time.Now()))
		if err != nil {
			return fmt.Errorf("putting back what git's filter leaves out of %s: %w", d.path, err)
		}
	}
	return nil
}
