// Package userfiles keeps the ledger of the files in a checkout that are the user's and that git does not protect:
// untracked files, ignored ones, and tracked ones that git has been told to overlook.
//
// The ledger knows each file again wherever it is moved, and keeps a private copy of it. It is on the disk before any
// agent starts and after every change, so a kill loses none of it. Its folder holds:
//
//	ledger.json   the files
//	inside.json   the identities of the files within wholly ignored folders, of which there are no copies
//	copies/       a copy of each file, named by its content, for as long as a run lasts
//	lost/TIME/    the copies of files that were deleted or overwritten, under their own paths
package userfiles

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/text"
)

// A Ledger lists the user's files in one checkout. Paths start at its root, and a folder's ends in a slash.
type Ledger struct {
	root   string           // the checkout
	dir    string           // the ledger's own folder
	files  map[string]*file // by path
	inside map[identity]bool
	room   int64 // how many more bytes may be copied
}

// A file is one line of the ledger.
type file struct {
	Path    quoted   `json:"path"`
	ID      identity `json:"id"`
	Size    int64    `json:"size"`
	Changed int64    `json:"changed"`           // its modification time, in nanoseconds
	Copy    string   `json:"copy,omitempty"`    // its name in copies/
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

// New returns an empty ledger for the checkout at root, to be kept in dir.
func New(root, dir string) *Ledger {
	l := &Ledger{root: root, dir: dir, files: map[string]*file{}, inside: map[identity]bool{}}
	l.room = MaxTotal - sizeOf(l.lostDir())
	return l
}

// Load reads the ledger that a killed run left, and reports whether it found a whole one.
func (l *Ledger) Load() bool {
	var files []*file
	if !l.read("ledger.json", &files) {
		return false
	}

	for _, f := range files {
		l.files[f.path()] = f
		if f.Copy != "" {
			l.room -= f.Size
		}
	}

	var inside []identity
	l.read("inside.json", &inside) // There is none without a folder.
	for _, id := range inside {
		l.inside[id] = true
	}
	return true
}

func (l *Ledger) read(name string, into any) bool {
	data, err := os.ReadFile(filepath.Join(l.dir, name))
	return err == nil && json.Unmarshal(data, into) == nil
}

func (l *Ledger) write(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}

	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return fmt.Errorf("recording which files are yours: %w", err)
	}
	if err := text.WritePrivate(filepath.Join(l.dir, name), data); err != nil {
		return fmt.Errorf("recording which files are yours: %w", err)
	}
	return nil
}

func (l *Ledger) save() error { return l.write("ledger.json", l.sorted()) }

func (l *Ledger) sorted() []*file {
	files := []*file{}
	for _, path := range l.Paths() {
		files = append(files, l.files[path])
	}
	return files
}

// Paths lists the user's files and folders. A path stays the user's when its file has been deleted or moved.
func (l *Ledger) Paths() []string { return slices.Sorted(maps.Keys(l.files)) }

// Claim adds files and folders, and copies the files. It returns the files for which there was no room.
func (l *Ledger) Claim(untracked, ignored []string) (uncopied []string, err error) {
	var added []*file
	for i, path := range slices.Concat(untracked, ignored) {
		if l.files[path] == nil {
			f := &file{Path: quoted(path), Ignored: i >= len(untracked)}
			l.observe(f)
			l.files[path] = f
			added = append(added, f)
		}
	}

	if err := l.noteInsides(added); err != nil {
		return nil, err
	}

	uncopied = l.copyAll(added)
	return uncopied, l.save()
}

// Release takes paths out of the ledger, as when the user has committed them.
func (l *Ledger) Release(paths []string) error {
	before := len(l.files)
	for _, path := range paths {
		delete(l.files, path)
	}

	if len(l.files) == before {
		return nil
	}
	return l.save()
}

// observe records a file as it is now.
func (l *Ledger) observe(f *file) {
	info, err := os.Lstat(l.full(f.path()))
	f.Gone = err != nil
	if f.Gone {
		return
	}

	f.ID = identify(l.full(f.path()), info)
	f.Size = info.Size()
	f.Changed = info.ModTime().UnixNano()
}

func (l *Ledger) full(path string) string { return filepath.Join(l.root, path) }

// maxInside bounds the time that a start spends on folders such as node_modules.
const maxInside = 100_000

// noteInsides records the identities of the files in some folders, so that one which is moved out is known.
// The folders take turns, a level at a time, so that a huge one cannot crowd out a small one.
func (l *Ledger) noteInsides(files []*file) error {
	var queue []string
	for _, f := range files {
		if f.isFolder() {
			queue = append(queue, l.full(f.path()))
		}
	}
	if len(queue) == 0 {
		return nil
	}

	for ; len(queue) > 0 && len(l.inside) < maxInside; queue = queue[1:] {
		items, _ := os.ReadDir(queue[0]) // Nothing can be moved out of a folder that cannot be read.
		for _, item := range items {
			full := filepath.Join(queue[0], item.Name())
			if item.IsDir() {
				queue = append(queue, full)
			} else if info, err := item.Info(); err == nil {
				l.inside[identify(full, info)] = true
			}
		}
	}
	return l.write("inside.json", slices.Collect(maps.Keys(l.inside)))
}

// sizeOf adds up the files in a folder, which need not exist.
func sizeOf(dir string) int64 {
	var total int64
	_ = filepath.WalkDir(dir, func(_ string, item fs.DirEntry, err error) error {
		if err != nil || item.IsDir() {
			return nil
		}

		if info, err := item.Info(); err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}
