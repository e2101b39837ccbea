package keep

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/proc"
	"loopty/internal/run"
)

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

	var hooks struct {
		GitDir string `json:"git_dir"`
		Hooks  []struct {
			Path    string
			Mode    fs.FileMode
			Content []byte
		}
	}
	readJSON(l.run.OldHooksCopy(), &hooks)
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
