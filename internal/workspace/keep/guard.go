package keep

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/run"
	"loopty/internal/text"
)

// A Scope says which files an agent may not change in a run.
type Scope struct {
	Project  run.Project
	GoalFile string
	// InWorktree is set for a run that shares the project's files with other runs, and with their user.
	InWorktree bool
	// Recent holds the paths of the latest journals. The older ones are checked only when the run ends.
	Recent []string
}

// Start takes the files in scope to be as they should be, and guards them from now on.
func (l *Ledger) Start(scope Scope) error {
	p := scope.Project
	var paths []string
	if !scope.InWorktree {
		paths = []string{scope.GoalFile, p.GoalFile(), p.ConfigFile(), p.IgnoreFile(), l.run.SummaryFile()}
		l.closed = []string{p.PromptsDir()}
		l.others = slices.DeleteFunc(p.Runs(), func(r run.Run) bool { return !text.Exists(r.JournalDir()) })
	} else if filepath.Dir(scope.GoalFile) == l.run.RecordDir {
		paths = []string{scope.GoalFile}
	}

	l.drop(putBack, hook, trackedHook)
	if _, err := l.guard(putBack, slices.Concat(paths, run.MarkdownIn(l.closed...), scope.Recent)); err != nil {
		return err
	}

	older, err := l.guard(putBack, run.MarkdownIn(l.run.JournalDir()))
	if err != nil {
		return err
	}
	for _, f := range older {
		f.active = false
	}

	if err := l.save(); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(l.run.OldGuardCopy()), os.RemoveAll(l.run.OldHooksCopy()))
}

// guard enters the paths that the ledger lacks, as they are now, and returns their lines.
// With a symbolic link it enters the file that the link leads to.
func (l *Ledger) guard(rule rule, paths []string) (added []*file, err error) {
	for queue := slices.Clone(paths); len(queue) > 0; queue = queue[1:] {
		path := queue[0]
		if l.files[path] != nil {
			continue
		}

		c, err := read(path)
		if c.mode&fs.ModeSymlink != 0 {
			target, _ := filepath.EvalSymlinks(path)
			if contentName(target) == "" {
				err = errNoCopy
			} else {
				queue = append(queue, target)
			}
		}

		f := &file{Path: quoted(path), Rule: rule, Mode: c.mode, Home: l.run.StateDir, active: true}
		if err == nil {
			if f.Copy, err = l.store(c); err != nil {
				return added, fmt.Errorf("saving a copy of %s: %w", text.Relative(path), err)
			}
		} else if !errors.Is(err, fs.ErrNotExist) {
			f.Rule = leave
		}

		l.files[path] = f
		added = append(added, f)
	}
	return added, nil
}

// Watch guards more files, by their absolute paths, until the returned function is called.
func (l *Ledger) Watch(paths []string) (release func()) {
	added, err := l.guard(putBack, paths)
	if len(added) > 0 {
		err = errors.Join(err, l.save())
	}
	if err != nil {
		l.warn("%v", err)
	}

	return func() {
		// What is on the disk matters only once an agent is at work, and it is saved again before that.
		for _, f := range added {
			delete(l.files, f.path())
		}
	}
}

// WatchHooks guards the commit hooks as they are now, in place of those that it was last given. It saves the ledger,
// and is the last thing to be called before an agent starts.
func (l *Ledger) WatchHooks(paths []string, isTracked func(path string) bool) error {
	l.drop(hook, trackedHook)
	added, err := l.guard(hook, paths)
	if err != nil {
		return err
	}

	for _, f := range added {
		if f.Copy != "" && isTracked(f.path()) {
			f.Rule = trackedHook
		}
	}
	return l.save()
}

// Expect guards a file as holding some bytes from now on, under any name that it has. It does not write the file.
func (l *Ledger) Expect(path string, data []byte) error {
	c := content{data: data, mode: 0o644}
	if known := l.files[path]; known != nil && known.Mode.Perm() != 0 {
		c.mode = known.Mode
	} else if info, err := os.Stat(path); err == nil {
		c.mode = info.Mode().Perm()
	}

	name, err := l.store(c)
	if err != nil {
		return fmt.Errorf("saving a copy of %s: %w", text.Relative(path), err)
	}

	return l.expect(path, name, c.mode)
}

// ExpectGone is Expect for a file that loopty is about to remove.
func (l *Ledger) ExpectGone(path string) error { return l.expect(path, "", 0) }

func (l *Ledger) expect(path, copyName string, mode fs.FileMode) error {
	l.files[path] = &file{
		Path: quoted(path), Rule: putBack, Copy: copyName, Mode: mode, Home: l.run.StateDir, active: true,
	}

	// The goal may have been named through a link to its folder.
	for _, f := range l.files {
		if f.active && f.Mode.IsRegular() && filepath.Base(f.path()) == filepath.Base(path) {
			if resolved, _ := filepath.EvalSymlinks(f.path()); resolved == path {
				f.Copy = copyName
			}
		}
	}
	return l.save()
}

// Forget checks a file only when the run ends, and no longer after every call.
func (l *Ledger) Forget(path string) {
	if f := l.files[path]; f != nil {
		f.active = false
	}
}

// Check puts back the guarded files that have changed, with a warning.
func (l *Ledger) Check() error {
	active := slices.DeleteFunc(l.under(putBack), func(f *file) bool { return !f.active })
	if err := l.restore(append(active, l.strangersIn(l.closed...)...)); err != nil || l.AfterCheck == nil {
		return err
	}
	return l.AfterCheck()
}

// CheckHooks puts back the commit hooks.
func (l *Ledger) CheckHooks() error { return l.restore(l.under(hook, trackedHook)) }

// CheckAll puts back the older journals too, and takes out any that loopty did not write.
func (l *Ledger) CheckAll() error {
	if err := l.restore(append(l.under(putBack), l.strangersIn(l.run.JournalDir())...)); err != nil {
		return err
	}

	for _, r := range l.others {
		if text.Exists(r.JournalDir()) {
			continue
		}

		other := Open(r, l.root, l.warn)
		maps.DeleteFunc(other.files, func(path string, _ *file) bool { return filepath.Dir(path) != r.JournalDir() })
		if err := other.restore(other.under(putBack)); err != nil {
			return err
		}
	}
	return nil
}

// strangersIn returns the folders' files that the ledger does not know, as ones that should not be there.
func (l *Ledger) strangersIn(folders ...string) []*file {
	var strangers []*file
	for _, path := range run.MarkdownIn(folders...) {
		if l.files[path] == nil {
			strangers = append(strangers, &file{Path: quoted(path), Rule: putBack})
		}
	}
	return strangers
}

// restore puts back those of some files that differ from their copies, as far as their rules ask for it.
// It compares bytes, since a comparison cannot miss an event.
func (l *Ledger) restore(files []*file) error {
	aside := batchIn(l.run.ChangedDir())
	var restored []string
	whereSaved := ""

	for _, f := range files {
		now, unreadable := read(f.path())
		info, _ := os.Lstat(f.path())
		isThere := info != nil && !info.IsDir()
		if (f.Copy == "" && !isThere) || (unreadable == nil && now.name() == f.Copy) {
			continue
		}

		name := text.Relative(f.path())
		switch {
		case l.CameFromGit != nil && l.CameFromGit(f.path()):
			if err := l.guardAnew(f); err != nil {
				return err
			}
			continue
		case f.Rule == hook && f.Copy == "":
			l.warn("the commit hook %s was added while the agent worked", name)
			continue
		case f.Rule == trackedHook && now.mode == f.Mode:
			l.warn("the commit hook %s was changed while the agent worked, and judges this work as it now is", name)
			continue
		case f.Copy != "" && contentName(l.copyPath(f.Copy)) != f.Copy:
			l.warn("%s was changed during the run, and stays so, since its copy is damaged or gone", name)
			delete(l.files, f.path())
			continue
		}

		if err := l.putBack(f, aside); err != nil {
			return fmt.Errorf("restoring %s: %w", name, err)
		}

		switch {
		case f.Rule == putBack && isThere:
			restored = append(restored, name)
			whereSaved = "; the changed text is in " + text.Relative(aside)
		case f.Rule == putBack:
			restored = append(restored, name)
		case isThere:
			l.warn("the commit hook %s was changed while the agent worked; it is put back, and the change is in %s",
				name, text.Relative(aside))
		default:
			l.warn("the commit hook %s was removed while the agent worked; it is put back", name)
		}
	}

	if len(restored) > 0 {
		slices.Sort(restored)
		l.warn("restored %s, changed during the run%s. To redirect a live run, use loopty steer",
			text.List(restored), whereSaved)
	}
	return nil
}

// guardAnew takes a file to be as it should be from now on.
func (l *Ledger) guardAnew(f *file) error {
	if f.Rule == putBack && f.active {
		l.warn("%s came from git, and stays. A live run takes only a plan's tasks from it; to redirect one, use loopty steer",
			text.Relative(f.path()))
	}

	delete(l.files, f.path())
	if _, err := l.guard(f.Rule, []string{f.path()}); err != nil {
		return err
	}
	return l.save()
}

// putBack moves aside what is in a file's place, since the change may have been the user's, and writes its copy there.
func (l *Ledger) putBack(f *file, aside string) error {
	path := f.path()
	if f.Copy == "" {
		return git.MoveAside(path, aside, filepath.Base(path))
	}

	// A file may stand where one of its folders should be.
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			if err := git.MoveAside(dir, aside, filepath.Base(dir)); err != nil {
				return err
			}
		}
	}

	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}

	// The new file is whole before the old one goes, so that a full disk does not leave the place empty.
	c, err := read(l.copyPath(f.Copy))
	if err != nil {
		return err
	}
	c.mode = f.Mode
	whole := path + ".loopty-part"
	if err := c.writeTo(whole); err != nil {
		return err
	}

	if err := git.MoveAside(path, aside, filepath.Base(path)); err != nil {
		return errors.Join(err, os.Remove(whole))
	}
	return os.Rename(whole, path)
}

// RestoreAfterKills puts back what an agent changed in any of the project's runs that was killed.
// It must come before the settings and the goal are read.
func RestoreAfterKills(p run.Project, warn func(format string, args ...any)) error {
	for _, r := range p.Runs() {
		state := r.ReadLive()
		if !state.Killed() || state.Pending == nil {
			continue
		}

		// This is done once for each kill, so that a file which the user then deletes stays deleted.
		holder := fmt.Sprint(state.Process)
		if restored, _ := os.ReadFile(r.RestoredFile()); string(restored) == holder {
			continue
		}

		// A change that was made after the agent had ended is the user's.
		proc.AwaitLastBeat(r.HeartbeatFile())
		ended := r.LastAlive().Add(2 * proc.Pulse)
		l := Open(r, "", warn)
		agents := slices.DeleteFunc(l.under(putBack, hook, trackedHook), func(f *file) bool {
			info, err := os.Lstat(f.path())
			return err == nil && info.ModTime().After(ended)
		})

		if err := l.restore(agents); err != nil {
			return err
		}
		if err := os.WriteFile(r.RestoredFile(), []byte(holder), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// fromOldFiles returns the guarded files and the hooks as lines of the ledger, if loopty 0.3.0 left them. It stored
// each kind in a file of its own, with the bytes. Of two lines for one path, the later counts.
func (l *Ledger) fromOldFiles() []*file {
	var files []*file
	add := func(path string, rule rule, c content) {
		f := &file{Path: quoted(path), Rule: rule, Mode: c.mode, Home: l.run.StateDir}
		if isAbsent := c.mode == 0; !isAbsent {
			f.Copy = c.name()
			_, _ = l.store(c) // A copy that is missing is named when it is needed.
		}
		files = append(files, f)
	}

	type oldHooks struct {
		GitDir string `json:"git_dir"`
		Hooks  []struct {
			Path    string
			Mode    fs.FileMode
			Content []byte
		}
	}
	hooks, _ := run.Load[oldHooks](l.run.OldHooksCopy())
	for _, old := range hooks.Hooks {
		add(old.Path, hook, content{data: old.Content, mode: old.Mode})
	}

	// The paths are those of another repository, if this one has been moved or copied since.
	gitDir, _, _ := strings.Cut(hooks.GitDir, "/worktrees/")
	isHere := gitDir != "" && strings.HasPrefix(l.run.StateDir, gitDir+"/")

	lines, _ := os.ReadFile(l.run.OldGuardCopy())
	for line := range bytes.Lines(lines) {
		var old struct {
			Path, Link string
			Data       []byte
			Absent     bool
			TooLarge   bool `json:"too_large"`
		}
		if json.Unmarshal(line, &old) != nil || old.TooLarge || (old.Absent && old.Link != "") {
			continue // A kill may have cut the last line short.
		}
		isHere = isHere || strings.HasPrefix(old.Path, l.run.RecordDir+"/")

		if old.Link != "" {
			add(old.Path, putBack, content{data: []byte(old.Link), mode: fs.ModeSymlink})
			if !filepath.IsAbs(old.Link) {
				old.Link = filepath.Join(filepath.Dir(old.Path), old.Link)
			}
			old.Path = old.Link
		}

		// Modes were not stored, so a file that has gone comes back private.
		c := content{data: old.Data, mode: 0o600}
		if info, err := os.Stat(old.Path); old.Absent {
			c.mode = 0
		} else if err == nil {
			c.mode = info.Mode().Perm()
		}
		add(old.Path, putBack, c)
	}

	if !isHere {
		return nil
	}
	return files
}
