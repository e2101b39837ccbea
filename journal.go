package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

const (
	journalFormat = 1
	timeLayout    = "2006-01-02-150405"
)

// A journal is a run's entries, oldest first. It is the only state of a run.
type journal struct {
	dir     string
	entries []stage.Entry
	// highest and latest are the highest number and the latest time in use, unreadable files included.
	highest int
	latest  string
}

// readJournal skips a file that it cannot read, with a warning, and leaves it as it is.
func readJournal(dir string, warn func(format string, args ...any)) (*journal, error) {
	names, err := journalNames(dir)
	if err != nil {
		return nil, err
	}
	entries, errs := make([]stage.Entry, len(names)), make([]error, len(names))
	var readers sync.WaitGroup
	for first, stride := 0, runtime.GOMAXPROCS(0); first < stride; first++ {
		readers.Go(func() {
			for i := first; i < len(names); i += stride {
				entries[i], errs[i] = readEntry(filepath.Join(dir, names[i]))
			}
		})
	}
	readers.Wait()
	j := &journal{dir: dir, entries: entries[:0]}
	for i, name := range names {
		j.reserve(name)
		if errs[i] != nil {
			warn("skipping an unreadable journal: %v", errs[i])
			continue
		}
		j.entries, j.highest = append(j.entries, entries[i]), max(j.highest, entries[i].Iteration)
	}
	return j, nil
}

func journalNames(dir string) ([]string, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, f := range files {
		if strings.HasSuffix(f.Name(), ".md") && !strings.HasPrefix(f.Name(), ".") {
			names = append(names, f.Name())
		}
	}
	return names, nil
}

// reserve keeps later files from taking a name's number, or sorting before it.
func (j *journal) reserve(name string) {
	stamp, number, _ := strings.Cut(strings.TrimSuffix(name, ".md"), "_")
	if _, err := time.Parse(timeLayout, stamp); err == nil {
		n, _ := strconv.Atoi(number)
		j.latest, j.highest = max(j.latest, stamp), max(j.highest, n)
	}
}

// next starts an entry. Its file sorts last even if the clock has gone back.
func (j *journal) next(now time.Time) stage.Entry {
	e := stage.Entry{Format: journalFormat, Iteration: j.highest + 1, Timestamp: now.Format(timeLayout)}
	e.File = fmt.Sprintf("%s_%06d.md", max(e.Timestamp, j.latest), e.Iteration)
	return e
}

// write stores an entry, new or revised, and returns the file's bytes.
func (j *journal) write(e stage.Entry) ([]byte, error) {
	data, err := withHeader(e, e.Body)
	if err == nil {
		err = text.WriteFile(filepath.Join(j.dir, e.File), data)
	}
	if err != nil {
		return nil, err
	}
	j.reserve(e.File)
	for i := range slices.Backward(j.entries) {
		if j.entries[i].File == e.File {
			j.entries[i] = e
			return data, nil
		} else if j.entries[i].File < e.File {
			break
		}
	}
	j.entries = append(j.entries, e)
	return data, nil
}

// last returns the latest entry that matches, or the zero Entry.
func (j *journal) last(match func(*stage.Entry) bool) stage.Entry {
	for i := len(j.entries) - 1; i >= 0; i-- {
		if match(&j.entries[i]) {
			return j.entries[i]
		}
	}
	return stage.Entry{}
}

func anyEntry(*stage.Entry) bool { return true }

// whole reads an entry again, since a long run keeps only the latest ones whole in memory.
func (j *journal) whole(e stage.Entry) (stage.Entry, error) {
	return readEntry(filepath.Join(j.dir, e.File))
}

// numbered returns the iteration that a user named, the latest if loopty.sh repeated the number.
func (j *journal) numbered(word string) (stage.Entry, error) {
	n, err := strconv.Atoi(strings.TrimPrefix(word, "#"))
	e := j.last(func(e *stage.Entry) bool { return e.Iteration == n })
	if err != nil || e.File == "" {
		return e, stage.Stopf(stage.Usage, "there is no iteration %s", word).Hintf("loopty status lists them")
	}
	return e, nil
}
