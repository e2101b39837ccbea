package keep

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// The limits of the copies, in bytes.
const (
	maxFile  = 10 << 20
	maxTotal = 256 << 20
)

var errNoCopy = errors.New("too large to copy, or no plain file")

// A content is the bytes of a file, or the target of a symbolic link.
type content struct {
	data []byte
	mode fs.FileMode
}

// read does not follow a link, and does not wait for a pipe that has taken a file's place.
func read(path string) (content, error) {
	if target, err := os.Readlink(path); err == nil {
		return content{data: []byte(target), mode: fs.ModeSymlink}, nil
	}

	var data bytes.Buffer
	mode, err := readInto(&data, path, maxFile)
	return content{data: data.Bytes(), mode: mode}, err
}

func readInto(to io.Writer, path string, limit int64) (fs.FileMode, error) {
	source, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return 0, err
	}
	defer func() { _ = source.Close() }()

	info, err := source.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return 0, errNoCopy
	}

	_, err = io.Copy(to, io.LimitReader(source, info.Size()))
	return info.Mode().Perm(), err
}

// name is what a content is called in copies/.
func (c content) name() string {
	switch sum := sha256.Sum256(c.data); {
	case c.mode&fs.ModeSymlink != 0:
		return fmt.Sprintf("link-%x", sum)
	case c.mode&0o100 != 0:
		return fmt.Sprintf("%x-x", sum)
	default:
		return fmt.Sprintf("%x", sum)
	}
}

// contentName returns the name that a file would have in copies/, or "" if it can have no copy.
func contentName(path string) string {
	c, err := read(path)
	if err != nil {
		return ""
	}
	return c.name()
}

// sameContent compares two files of any size.
func sameContent(a, b string) bool {
	infoA, errA := os.Lstat(a)
	infoB, errB := os.Lstat(b)
	if errA != nil || errB != nil || infoA.Size() != infoB.Size() {
		return false
	}
	if infoA.Size() <= maxFile {
		name := contentName(a)
		return name != "" && name == contentName(b)
	}

	sumA, sumB := sha256.New(), sha256.New()
	_, errA = readInto(sumA, a, infoA.Size())
	_, errB = readInto(sumB, b, infoB.Size())
	return errA == nil && errB == nil && bytes.Equal(sumA.Sum(nil), sumB.Sum(nil))
}

// writeTo makes a new file or link. The folders that it has to make are private.
func (c content) writeTo(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}

	_ = os.Remove(path) // A kill may have left a part of it.
	if c.mode&fs.ModeSymlink != 0 {
		return os.Symlink(string(c.data), path)
	}
	if err := os.WriteFile(path, c.data, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(path))
	}
	return os.Chmod(path, c.mode.Perm())
}

func (l *Ledger) copyPath(name string) string { return l.own("copies", name) }

// store puts a content into copies/, where only the user can read it, and returns its name there.
func (l *Ledger) store(c content) (string, error) {
	name := c.name()
	if contentName(l.copyPath(name)) == name {
		return name, nil
	}

	c.mode = c.mode&(fs.ModeSymlink|0o100) | 0o600
	if err := c.writeTo(l.copyPath(name)); err != nil {
		return "", err
	}
	return name, nil
}

// hardLinked starts the name of a hard link in copies/, or of a folder of them. Such a link takes no room and outlives
// the file's deletion, but it shares whatever is written into the file.
const hardLinked = "hard-"

func (f *file) isLinked() bool   { return strings.HasPrefix(f.Copy, hardLinked) }
func (f *file) isCopied() bool   { return f.Copy != "" && !f.isLinked() }
func (f *file) linkName() string { return fmt.Sprintf("%s%d-%d", hardLinked, f.ID.Inode, f.ID.Born) }

func (f *file) copySize() int64 {
	if !f.isCopied() {
		return 0
	}
	return f.Size
}

// link gives a file a second name, or copies it if it is a symbolic link, which some systems would follow.
func link(from, to string) error {
	if _, err := os.Readlink(from); err == nil {
		return duplicate(from, to)
	}

	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if err := os.Link(from, to); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func duplicate(from, to string) error {
	c, err := read(from)
	if err != nil {
		return err
	}
	return c.writeTo(to)
}

// dropUnusedCopies removes the copies of versions that the files no longer have.
func (l *Ledger) dropUnusedCopies() {
	used := map[string]bool{}
	for _, f := range l.files {
		used[f.Copy] = true
		used[f.First] = true
	}

	copies, _ := os.ReadDir(l.copyPath(""))
	for _, item := range copies {
		if !used[item.Name()] {
			_ = os.RemoveAll(l.copyPath(item.Name()))
		}
	}
}
