package keep

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"loopty/internal/text"
)

// mostReports is how often one ignored file is reported in a run. Logs and caches change in every iteration.
const mostReports = 3

// buildFile matches what compilers, linters and test runners write anew in every run, and is nobody's work.
var buildFile = regexp.MustCompile(`\.(tsbuildinfo|py[co]|o)$|^\.(eslintcache|stylelintcache|coverage)$`)

// Inspect tells the user which of their files a culprit has moved, deleted or overwritten since the last look.
// Only then does the ledger take the files as they are now, so that no kill can keep a loss from being reported.
func (l *Ledger) Inspect(culprit string) error {
	if len(l.moves) > 0 {
		l.warn("%s moved your %s; what is yours is never committed or moved back", culprit, text.List(l.moves))
	}

	changed, inFolders := l.changed(), l.lostInFolders()
	lost := slices.Clone(inFolders)
	for _, f := range changed {
		// A folder is named as a whole only if none of its files can be.
		isWithin := func(inner *file) bool { return strings.HasPrefix(inner.path(), f.path()) }
		if l.isLoss(f) && (!f.isFolder() || !slices.ContainsFunc(inFolders, isWithin)) {
			lost = append(lost, f)
		}
	}
	slices.SortFunc(lost, func(a, b *file) int { return strings.Compare(a.path(), b.path()) })

	if err := l.report(culprit, lost); err != nil {
		return err
	}
	return l.update(changed, inFolders)
}

// report puts the copies of some files in lost/, and gives one warning with the command that brings them back.
func (l *Ledger) report(culprit string, lost []*file) error {
	var deleted, overwritten, uncopied []string
	batch := batchIn(l.own("lost"))
	for _, f := range lost {
		now, err := os.Lstat(l.full(f.path()))
		if err != nil {
			deleted = append(deleted, f.path())
		} else {
			overwritten = append(overwritten, f.path())
		}

		// A hard link has nothing older than a file that was written in place.
		from, to := l.copyPath(f.Copy), filepath.Join(batch, f.path())
		if stored, err := os.Lstat(from); err != nil || stored.IsDir() || os.SameFile(stored, now) {
			uncopied = append(uncopied, f.path())
			continue
		}

		// A second name takes no room on a disk that may be full, but not every disk has them.
		if link(from, to) != nil {
			if err := duplicate(from, to); err != nil {
				return fmt.Errorf("keeping the copy of %s: %w", f.path(), err)
			}
		}
		l.room -= f.copySize()
	}

	var acts []string
	if len(deleted) > 0 {
		acts = append(acts, "deleted your "+text.List(deleted))
	}
	if len(overwritten) > 0 {
		acts = append(acts, "changed your "+text.List(overwritten))
	}

	// A warning is cut at its end, so the names give way to the command.
	warning := culprit + " " + text.Line(strings.Join(acts, ", and "), 400)
	if len(uncopied) > 0 {
		warning += "; there is no copy of " + text.Line(text.List(uncopied), 200)
	}
	if len(uncopied) < len(lost) {
		warning += "; to get back what was there: cp -RPf " + text.Quote(batch+"/.") + " " + text.Quote(l.root)
	}
	if len(lost) > 0 {
		l.warn("%s", warning)
	}
	return nil
}

// Accept takes the user's files as they are now, after a time in which only the user can have changed them.
func (l *Ledger) Accept() error {
	changed, since := l.changed(), l.Looked
	for _, f := range changed {
		f.First, f.Losses = "", 0
	}
	if err := l.update(changed, l.lostInFolders()); err != nil {
		return err
	}

	for _, f := range l.under(tell) {
		if f.isFolder() {
			l.linkFolder(f, since)
		}
	}
	return nil
}

// changed lists the files that are not as the ledger has them. Of a folder it knows only whether it is there.
func (l *Ledger) changed() []*file {
	return slices.DeleteFunc(l.under(tell), func(f *file) bool {
		info, err := os.Lstat(l.full(f.path()))
		if isMissing := err != nil; isMissing || f.Gone {
			return isMissing == f.Gone
		}
		return f.isFolder() || (f.hasStamp(info) && identify(l.full(f.path()), info) == f.ID)
	})
}

// lostInFolders returns a line for each linked file of the user's folders that is gone, or has been replaced.
func (l *Ledger) lostInFolders() []*file {
	users := l.under(tell)
	isElsewhere := map[identity]bool{}
	for _, f := range users {
		isElsewhere[f.ID] = !f.Gone
	}

	var lost []*file
	for _, folder := range users {
		if !folder.isFolder() || !folder.isLinked() || folder.Moved {
			continue
		}

		for _, path := range filesIn(l.copyPath(folder.Copy)) {
			f := &file{Path: folder.Path + quoted(path), Copy: folder.Copy + "/" + path}
			from, to := l.copyPath(f.Copy), l.full(f.path())
			stored, err := os.Lstat(from)
			now, _ := os.Lstat(to)
			if err == nil && !os.SameFile(stored, now) && !isElsewhere[identify(from, stored)] && !sameContent(from, to) {
				lost = append(lost, f)
			}
		}
	}
	return lost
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
	case err == nil && !f.isCopied() && f.hasStamp(info):
		return false // Only its identity is new, as in a copy of the whole checkout.
	case err == nil && f.isLinked() && l.isTwinOfItsLink(f):
		return false
	case now != "" && now == f.First:
		f.First, f.Losses = "", 0 // It has been brought back.
		return false
	case f.Gone, f.Moved, now != "" && now == f.Copy, f.Ignored && buildFile.MatchString(filepath.Base(f.path())):
		return false
	}

	if f.Losses == 0 && f.isCopied() {
		f.First = f.Copy
	}
	f.Losses++

	// However often a database has been written to, its deletion is news.
	return !f.Ignored || f.Losses <= mostReports || (err != nil && f.isLinked())
}

// isTwinOfItsLink reports whether a linked file has been replaced by another with the same bytes.
func (l *Ledger) isTwinOfItsLink(f *file) bool {
	stored, _ := os.Lstat(l.copyPath(f.Copy))
	now, _ := os.Lstat(l.full(f.path()))
	return !os.SameFile(stored, now) && sameContent(l.copyPath(f.Copy), l.full(f.path()))
}

// update records some files as they are now, and lets go of some links in folders. A file that is gone keeps its copy,
// by which it may yet be recognized.
func (l *Ledger) update(files, inFolders []*file) error {
	l.Looked = time.Now()
	l.moves = nil
	for _, f := range inFolders {
		_ = os.Remove(l.copyPath(f.Copy)) // If it stays, its loss is reported again.
	}
	if len(files) == 0 {
		return nil
	}

	for _, f := range files {
		copied := f.copySize()
		l.observe(f)
		if f.Gone {
			continue
		}

		f.Moved = false
		if f.isFolder() {
			f.Copy = "" // The old links are those of a folder that was deleted or moved.
			l.linkFolder(f, time.Time{})
		} else {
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
