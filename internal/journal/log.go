// Package journal reads and writes what a run leaves for people and for later agents: its journal and its summary.
package journal

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Format is the number of the stored format.
const Format = 1

// A Log is a run's journal: a folder with a file for each iteration.
type Log struct {
	Dir string
	// Entries is oldest first.
	Entries []stage.Entry
	// Highest is the highest number in use, unreadable files included.
	Highest int
	// latest is the latest time in any file's name.
	latest string
}

// Quietly is for a reader that leaves the warnings about unreadable files to another.
func Quietly(string, ...any) {}

// Read reads a journal. It skips a file that it cannot read, with a warning, and leaves that file as it is.
func Read(dir string, warn func(format string, args ...any)) (*Log, error) {
	names, err := run.MarkdownNames(dir)
	if err != nil {
		return nil, fmt.Errorf("listing the journal: %w", err)
	}

	entries, errs := readAll(dir, names)
	log := &Log{Dir: dir, Entries: entries[:0]}
	for i, name := range names {
		log.reserve(name)
		if errs[i] != nil {
			warn("skipping an unreadable journal: %v", errs[i])
			continue
		}
		log.Highest = max(log.Highest, entries[i].Iteration)
		log.Entries = append(log.Entries, entries[i])
	}
	return log, nil
}

// readAll uses every processor, since parsing is most of the time that `status` takes.
func readAll(dir string, names []string) ([]stage.Entry, []error) {
	entries := make([]stage.Entry, len(names))
	errs := make([]error, len(names))

	var readers sync.WaitGroup
	stride := runtime.GOMAXPROCS(0)
	for first := range stride {
		readers.Go(func() {
			for i := first; i < len(names); i += stride {
				entries[i], errs[i] = ReadEntry(filepath.Join(dir, names[i]))
			}
		})
	}
	readers.Wait()
	return entries, errs
}

// reserve keeps later files from taking a name's number, or sorting before it.
func (l *Log) reserve(name string) {
	stamp, digits, _ := strings.Cut(strings.TrimSuffix(name, ".md"), "_")
	if _, err := time.Parse(run.TimeLayout, stamp); err != nil {
		return
	}

	number, _ := strconv.Atoi(digits)
	l.latest = max(l.latest, stamp)
	l.Highest = max(l.Highest, number)
}

// Next starts an entry. Its file sorts last even if the clock has gone back.
func (l *Log) Next(now time.Time) stage.Entry {
	e := stage.Entry{Format: Format, Iteration: l.Highest + 1, Timestamp: now.Format(run.TimeLayout)}
	e.File = fmt.Sprintf("%s_%06d.md", max(e.Timestamp, l.latest), e.Iteration)
	return e
}

// Path returns where an entry is stored.
func (l *Log) Path(e stage.Entry) string { return filepath.Join(l.Dir, e.File) }

// Write stores an entry, new or revised, and returns the file's bytes.
func (l *Log) Write(e stage.Entry) ([]byte, error) {
	data, err := encode(e, e.Body)
	if err != nil {
		return nil, fmt.Errorf("encoding the journal of iteration %d: %w", e.Iteration, err)
	}
	if err := text.WriteFile(l.Path(e), data); err != nil {
		return nil, fmt.Errorf("writing the journal of iteration %d: %w", e.Iteration, err)
	}
	l.reserve(e.File)

	at, isRevision := slices.BinarySearchFunc(l.Entries, e.File, func(known stage.Entry, file string) int {
		return strings.Compare(known.File, file)
	})
	if isRevision {
		l.Entries[at] = e
	} else {
		l.Entries = append(l.Entries, e)
	}
	return data, nil
}

// Last returns the latest entry that matches, or the zero Entry.
func (l *Log) Last(match func(*stage.Entry) bool) stage.Entry {
	for i := len(l.Entries) - 1; i >= 0; i-- {
		if match(&l.Entries[i]) {
			return l.Entries[i]
		}
	}
	return stage.Entry{}
}

// Latest returns the latest entry, or the zero Entry.
func (l *Log) Latest() stage.Entry {
	return l.Last(func(*stage.Entry) bool { return true })
}

// Tail returns the latest n entries, or all if there are fewer.
func (l *Log) Tail(n int) []stage.Entry {
	return l.Entries[max(len(l.Entries)-n, 0):]
}

// Reload reads an entry again, since a long run keeps only the latest ones whole in memory.
func (l *Log) Reload(e stage.Entry) (stage.Entry, error) { return ReadEntry(l.Path(e)) }

// Numbered returns the iteration that a user named. If loopty.sh repeated the number, that is the latest.
func (l *Log) Numbered(word string) (stage.Entry, error) {
	n, err := strconv.Atoi(strings.TrimPrefix(word, "#"))
	e := l.Last(func(e *stage.Entry) bool { return e.Iteration == n })
	if err != nil || e.File == "" {
		return e, stage.Stopf(stage.Usage, "there is no iteration %s", word).Hintf("loopty status lists them")
	}
	return e, nil
}
