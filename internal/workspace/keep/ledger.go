// Package keep is the ledger of the files that git does not protect from an agent. Each has a copy and a rule.
//
// The goal, the settings, the journals and the commit hooks are put back when they change (guard.go). The user's own
// files, which are the untracked, ignored and overlooked ones, are never written to: a loss is told, with the command
// that makes it good (losses.go), and a file that is moved is known again (users.go).
//
// The ledger is on the disk before any agent starts and after every change, so a kill loses none of it (guard.go).
// The copies stay out of git's objects, since they hold .env files. A run's private folder has:
//
//	yours/ledger.json   the files
//	yours/inside.json   the identities of the files within wholly ignored folders
//	yours/copies/       the copies, each named by its content, and hard links to what is too large to copy
//	yours/lost/TIME/    the copies of the user's files that were deleted or overwritten, under their own paths
//	changed/TIME/       what stood in the place of a file that was put back
package keep

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"loopty/internal/run"
	"loopty/internal/text"
)

// A Ledger keeps the files of one run.
type Ledger struct {
	run  run.Run
	root string // the checkout
	warn func(format string, args ...any)

	// Whole is set if a ledger was found on the disk, and could be read.
	Whole bool
	// Looked is when the user's files were last inspected.
	Looked time.Time
	// AfterCheck, if set, puts back what the ledger does not know of.
	AfterCheck func() error
	// CameFromGit, if set, reports whether a guarded file has changed by a person's commit, pull or switch.
	CameFromGit func(path string) bool

	files  map[string]*file  // by path
	inside map[identity]bool // the files within the user's folders
	room   int64             // how many more bytes of the user's files may be copied
	moves  []string          // those that have been found and not yet reported, in words

	closed []string  // the folders that may gain no file
	others []run.Run // the runs whose journals come back if they vanish
}

// A rule says what happens when a file changes.
type rule string

const (
	tell        rule = ""             // the user is told
	putBack     rule = "put back"     // the change is moved aside
	hook        rule = "hook"         // the same, but a new hook may stay
	trackedHook rule = "tracked hook" // an edit may stay too, since it shows in the work's diff
	leave       rule = "leave"        // nothing, for what cannot be copied, such as a pipe; it is not saved
)

// A file is one line of the ledger.
type file struct {
	// Path starts at the checkout's root for a file of the user's, and a folder's ends in a slash.
	// Under the other rules it is absolute.
	Path quoted `json:"path"`
	Rule rule   `json:"rule,omitempty"`
	Copy string `json:"copy,omitempty"` // its name in copies/

	// A file that is put back has these. Without a copy, it should not be there.
	Mode   fs.FileMode `json:"mode,omitempty"`
	Home   string      `json:"home,omitempty"` // the run's private folder, which shows whether the repository has moved
	active bool        // it is checked after every call, and not only when the run ends

	// A file of the user's has these.
	ID      identity `json:"id,omitzero"`
	Size    int64    `json:"size,omitempty"`
	Changed int64    `json:"changed,omitempty"` // its modification time, in nanoseconds
	Ignored bool     `json:"ignored,omitempty"` // git ignores it
	Gone    bool     `json:"gone,omitempty"`    // it was deleted or moved, and that has been reported
	Moved   bool     `json:"moved,omitempty"`   // another line has taken over from this one
	First   string   `json:"first,omitempty"`   // the copy from before it was first deleted or overwritten
	Losses  int      `json:"losses,omitempty"`  // how often that has happened
}

func (f *file) path() string   { return string(f.Path) }
func (f *file) isFolder() bool { return strings.HasSuffix(f.path(), "/") }

// quoted is a path in JSON. It is escaped as in Go, since JSON would spoil a name that is not UTF-8.
type quoted string

func (q quoted) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(q)), nil }

func (q *quoted) UnmarshalText(data []byte) error {
	path, err := strconv.Unquote(string(data))
	*q = quoted(path)
	return err
}

// Open returns the ledger of a run in the checkout at root, as the last invocation left it.
func Open(r run.Run, root string, warn func(format string, args ...any)) *Ledger {
	l := &Ledger{run: r, root: root, warn: warn, files: map[string]*file{}, inside: map[identity]bool{}, room: maxTotal}
	l.Looked = time.Now()

	files, err := run.Load[[]*file](l.own("ledger.json"))
	l.Whole = err == nil && text.Exists(l.own("ledger.json"))
	for _, f := range slices.Concat(l.fromOldFiles(), files) {
		// A ledger that came along with a moved or copied repository names the guarded files of another.
		if f.Rule == tell || f.Home == r.StateDir {
			l.files[f.path()] = f
		}
		l.room -= f.copySize()
	}

	inside, _ := run.Load[[]identity](l.own("inside.json")) // There is none without a folder.
	for _, id := range inside {
		l.inside[id] = true
	}
	return l
}

// own names a path in the ledger's folder.
func (l *Ledger) own(elem ...string) string {
	return filepath.Join(l.run.LedgerDir(), filepath.Join(elem...))
}

// full returns the absolute path of one of the user's files.
func (l *Ledger) full(path string) string { return filepath.Join(l.root, path) }

// under returns the files that have one of some rules, in the order of their paths.
func (l *Ledger) under(rules ...rule) []*file {
	files := []*file{}
	for _, path := range slices.Sorted(maps.Keys(l.files)) {
		if slices.Contains(rules, l.files[path].Rule) {
			files = append(files, l.files[path])
		}
	}
	return files
}

func (l *Ledger) drop(rules ...rule) {
	maps.DeleteFunc(l.files, func(_ string, f *file) bool { return slices.Contains(rules, f.Rule) })
}

func (l *Ledger) save() error {
	return l.writeJSON("ledger.json", l.under(tell, putBack, hook, trackedHook))
}

func (l *Ledger) writeJSON(name string, value any) error {
	if err := os.MkdirAll(l.own(), 0o700); err != nil {
		return fmt.Errorf("recording which files are yours: %w", err)
	}
	if err := run.Save(l.own(name), value); err != nil {
		return fmt.Errorf("recording which files are yours: %w", err)
	}
	return nil
}

// batchIn names a new folder for the files that are saved at this moment.
func batchIn(dir string) string {
	return filepath.Join(dir, time.Now().Format(run.TimeLayout+".000"))
}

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
