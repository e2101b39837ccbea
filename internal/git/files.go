package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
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
// and never edits one.
func linkOrCopy(from, to string) error {
	err := os.Link(from, to)
	if err == nil || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return copyFile(from, to)
}

// copyFile copies a file or a link with its mode, and fails if to exists. It keeps the time too, since git
// distrusts the entries of an index that are as new as the index.
func copyFile(from, to string) error {
	if target, err := os.Readlink(from); err == nil {
		return os.Symlink(target, to)
	}

	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()

	info, err := source.Stat()
	if err != nil {
		return err
	}

	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}

	_, err = target.ReadFrom(source)
	err = errors.Join(err, target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
	if err != nil {
		_ = os.Remove(to)
	}
	return err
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
	if err := copyAll(from, whole); err != nil {
		return err
	}
	if err := os.Rename(whole, to); err != nil {
		return err
	}
	return RemoveAll(from)
}

func copyAll(from, to string) error {
	return filepath.WalkDir(from, func(path string, item fs.DirEntry, err error) error {
		if err != nil {
			return err
		}

		target := to + path[len(from):]
		switch {
		case item.IsDir():
			return os.MkdirAll(target, 0o777)
		case item.Type().IsRegular(), item.Type() == fs.ModeSymlink:
			return copyFile(path, target)
		}
		return nil // A pipe or a socket has no content.
	})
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

// removeIfEmpty removes a folder that holds nothing, and never a file or a link.
func removeIfEmpty(dir string) error { return syscall.Rmdir(dir) }
