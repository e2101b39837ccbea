// Package keep is the ledger of the files that git does not protect from an agent. Each has a copy and a rule.
//
// The goal, the settings, the journals and the commit hooks are put back when they change (guard.go). The user's own
// files, which are the untracked, ignored and overlooked ones, are never written to: a loss is told, with the command
// that makes it good (losses.go), and a file that is moved is known again (moves.go).
//
// The ledger is on the disk before any agent starts and after every change, so a kill loses none of it (killed.go).
// The copies stay out of git's objects, since they hold .env files. A run's private folder has:
//
//	yours/ledger.json   the files
//	yours/inside.json   the identities of the files within wholly ignored folders
//	yours/copies/       the copies, each named by its content, and hard links to what is too large to copy
//	yours/lost/TIME/    the copies of the user's files that were deleted or overwritten, under their own paths
//	changed/TIME/       what stood in the place of a file that was put back
package keep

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

	var files []*file
	l.Whole = readJSON(l.own("ledger.json"), &files)
	for _, f := range slices.Concat(l.fromOldFiles(), files) {
		// A ledger that came along with a moved or copied repository names the guarded files of another.
		if f.Rule == tell || f.Home == r.StateDir {
			l.files[f.path()] = f
		}
		l.room -= f.copySize()
	}

	var inside []identity
	readJSON(l.own("inside.json"), &inside) // There is none without a folder.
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
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}

	if err := os.MkdirAll(l.own(), 0o700); err != nil {
		return fmt.Errorf("recording which files are yours: %w", err)
	}
	if err := text.WritePrivate(l.own(name), data); err != nil {
		return fmt.Errorf("recording which files are yours: %w", err)
	}
	return nil
}

func readJSON(path string, into any) bool {
	data, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(data, into) == nil
}

// batchIn names a new folder for the files that are saved at this moment.
func batchIn(dir string) string {
	return filepath.Join(dir, time.Now().Format(run.TimeLayout+".000"))
}
