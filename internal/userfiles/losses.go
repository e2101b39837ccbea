package userfiles

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"loopty/internal/text"
)

// Losses is what has happened to the user's files since the ledger last looked.
type Losses struct {
	Deleted     []string
	Overwritten []string
	Uncopied    []string // those of both lists of which there is no copy
	Command     string   // the shell command that brings the others back, or ""
}

// mostReports is how often one ignored file is reported in a run. Logs and caches change in every iteration.
const mostReports = 3

// Inspect finds the files that have been deleted or overwritten, moves their copies to safety, and reports them.
// Only then does the ledger take the files as they are now, so that no kill can keep a loss from being reported.
func (l *Ledger) Inspect(report func(Losses)) error {
	changed := l.changed()
	if len(changed) == 0 {
		return nil
	}

	var losses Losses
	batch := filepath.Join(l.lostDir(), time.Now().Format("2006-01-02T15.04.05.000"))
	for _, f := range changed {
		if !l.isLoss(f) {
			continue
		}

		if l.isMissing(f) {
			losses.Deleted = append(losses.Deleted, f.path())
		} else {
			losses.Overwritten = append(losses.Overwritten, f.path())
		}

		saved, err := l.keepLost(f, batch)
		if err != nil {
			return fmt.Errorf("keeping the copy of %s: %w", f.path(), err)
		}

		if saved {
			losses.Command = "cp -RPf " + text.Quote(batch+"/.") + " " + text.Quote(l.root)
		} else {
			losses.Uncopied = append(losses.Uncopied, f.path())
		}
	}

	if len(losses.Deleted)+len(losses.Overwritten) > 0 {
		report(losses)
	}
	return l.update(changed)
}

// Accept takes the files as they are now, after a time in which only the user can have changed them.
func (l *Ledger) Accept() error {
	changed := l.changed()
	if len(changed) == 0 {
		return nil
	}

	for _, f := range changed {
		f.First, f.Losses = "", 0
	}
	return l.update(changed)
}

// changed lists the files that are not as the ledger has them. Of a folder it knows only whether it is there.
func (l *Ledger) changed() []*file {
	var changed []*file
	for _, f := range l.sorted() {
		info, err := os.Lstat(l.full(f.path()))
		if missing := err != nil; missing != f.Gone {
			changed = append(changed, f)
		} else if !missing && !f.isFolder() && !l.matches(f, info) {
			changed = append(changed, f)
		}
	}
	return changed
}

func (l *Ledger) matches(f *file, info os.FileInfo) bool {
	return f.hasStamp(info) && identify(l.full(f.path()), info) == f.ID
}

func (f *file) hasStamp(info os.FileInfo) bool {
	return info.Size() == f.Size && info.ModTime().UnixNano() == f.Changed
}

func (l *Ledger) isMissing(f *file) bool {
	_, err := os.Lstat(l.full(f.path()))
	return err != nil
}

// isLoss reports whether a changed file has lost something, and counts the loss.
func (l *Ledger) isLoss(f *file) bool {
	now := contentName(l.full(f.path()))
	info, err := os.Lstat(l.full(f.path()))
	switch {
	case err == nil && f.Copy == "" && f.hasStamp(info):
		return false // Only its identity is new, as in a copy of the whole checkout.
	case now != "" && now == f.First:
		f.First, f.Losses = "", 0 // It has been brought back.
		return false
	case f.Gone, f.Moved, now != "" && now == f.Copy:
		return false
	}

	if f.Losses == 0 {
		f.First = f.Copy
	}
	f.Losses++
	return !f.Ignored || f.Losses <= mostReports
}

// keepLost gives a file's copy its own path within a folder, and reports whether there was a copy.
func (l *Ledger) keepLost(f *file, batch string) (bool, error) {
	stored := filepath.Join(l.copiesDir(), f.Copy)
	if _, err := os.Lstat(stored); f.Copy == "" || err != nil {
		return false, nil
	}

	to := filepath.Join(batch, f.path())
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return false, err
	}

	// A second name takes no room on a disk that may be full, but not every disk has them.
	if _, err := os.Readlink(stored); err == nil || os.Link(stored, to) != nil {
		if _, err := copyTo(to, stored); err != nil {
			return false, err
		}
	}

	l.room -= f.Size
	return true, nil
}

// update records some files as they are now. One that is gone keeps its copy, by which it may yet be recognized.
func (l *Ledger) update(files []*file) error {
	for _, f := range files {
		copied := f.Size
		if f.Copy == "" {
			copied = 0
		}

		l.observe(f)
		if !f.Gone && !f.isFolder() {
			f.Moved = false
			l.room += copied
			l.copy(f)
		}
	}

	if err := l.save(); err != nil {
		return err
	}

	l.dropUnusedCopies()
	return nil
}
