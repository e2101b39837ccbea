package userfiles

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// The limits of the copies.
const (
	MaxFile  = 10 << 20            // bytes in one file
	MaxTotal = 256 << 20           // bytes in all, lost files included
	KeepLost = 30 * 24 * time.Hour // how long a lost file is kept if it never comes back
)

var errNoCopy = errors.New("too large to copy, or no plain file")

func (l *Ledger) copiesDir() string { return filepath.Join(l.dir, "copies") }
func (l *Ledger) lostDir() string   { return filepath.Join(l.dir, "lost") }

// copyAll copies the smallest files first, so that as many fit as can. It returns the others.
func (l *Ledger) copyAll(files []*file) (uncopied []string) {
	slices.SortStableFunc(files, func(a, b *file) int { return cmp.Compare(a.Size, b.Size) })
	for _, f := range files {
		if !f.isFolder() && !f.Gone && !l.copy(f) {
			uncopied = append(uncopied, f.path())
		}
	}

	slices.Sort(uncopied)
	return uncopied
}

// copy reports whether it has made a copy. A file that cannot be read or does not fit is no reason to stop a run.
func (l *Ledger) copy(f *file) bool {
	f.Copy = ""
	if f.Size > min(MaxFile, l.room) {
		return false
	}

	name, err := l.store(l.full(f.path()))
	if err != nil {
		return false
	}

	f.Copy = name
	l.room -= f.Size
	return true
}

// store puts a file or a link into copies/, and returns its name there.
func (l *Ledger) store(path string) (string, error) {
	if err := os.MkdirAll(l.copiesDir(), 0o700); err != nil {
		return "", err
	}

	next := filepath.Join(l.copiesDir(), "next")
	_ = os.Remove(next) // A kill may have left it.

	name, err := copyTo(next, path)
	if err != nil {
		_ = os.Remove(next)
		return "", err
	}
	return name, os.Rename(next, filepath.Join(l.copiesDir(), name))
}

func copyTo(to, from string) (name string, err error) {
	if target, err := os.Readlink(from); err == nil {
		return linkName(target), os.Symlink(target, to)
	}

	info, err := os.Lstat(from)
	if err != nil {
		return "", err
	}

	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|info.Mode().Perm()&0o100)
	if err != nil {
		return "", err
	}

	name, err = readInto(target, from)
	return name, errors.Join(err, target.Close())
}

// contentName returns the name that a file would have in copies/, or "" if it can have no copy.
func contentName(path string) string {
	if target, err := os.Readlink(path); err == nil {
		return linkName(target)
	}

	name, _ := readInto(io.Discard, path)
	return name
}

func linkName(target string) string {
	sum := sha256.Sum256([]byte(target))
	return "link-" + hex.EncodeToString(sum[:])
}

// readInto copies a small plain file to a writer, and returns the name of its content.
func readInto(to io.Writer, path string) (string, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer for ever.
	source, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = source.Close() }()

	info, err := source.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > MaxFile {
		return "", errNoCopy
	}

	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, sum), io.LimitReader(source, info.Size())); err != nil {
		return "", err
	}

	name := hex.EncodeToString(sum.Sum(nil))
	if info.Mode()&0o100 != 0 {
		name += "-x"
	}
	return name, nil
}

// dropUnusedCopies removes the copies of versions that the files no longer have.
func (l *Ledger) dropUnusedCopies() {
	used := map[string]bool{}
	for _, f := range l.files {
		used[f.Copy] = true
		used[f.First] = true
	}

	copies, _ := os.ReadDir(l.copiesDir())
	for _, item := range copies {
		if !used[item.Name()] {
			_ = os.Remove(filepath.Join(l.copiesDir(), item.Name()))
		}
	}
}

// Close ends a run that has reported its losses and left nothing half done. Only the lost files are kept, until
// they are back in the checkout or too old. What cannot be removed now is tried again at the next run's end.
func (l *Ledger) Close() {
	for _, name := range []string{"ledger.json", "inside.json", "copies"} {
		_ = os.RemoveAll(filepath.Join(l.dir, name))
	}

	batches, _ := os.ReadDir(l.lostDir())
	for _, batch := range batches {
		dir := filepath.Join(l.lostDir(), batch.Name())
		info, err := batch.Info()
		tooOld := err == nil && time.Since(info.ModTime()) > KeepLost
		if tooOld || l.allAreBack(dir) {
			_ = os.RemoveAll(dir)
		}
	}
}

// allAreBack reports whether the checkout has every file of a folder in lost/, with the same content.
func (l *Ledger) allAreBack(dir string) bool {
	missing := errors.New("not back")
	err := filepath.WalkDir(dir, func(path string, item fs.DirEntry, err error) error {
		if err != nil || item.IsDir() {
			return err
		}

		if contentName(path) != contentName(l.full(path[len(dir):])) {
			return missing
		}
		return nil
	})
	return err == nil
}
