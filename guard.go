package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/text"
	"loopty/internal/ui"
)

// A guard puts back the files that an agent may not change. It compares bytes, and saves what it
// replaces, since the change may have been the user's.
type guard struct {
	run run
	// files are checked after every call. Older journals are only in the copy on disk,
	// which is checked when the run ends and outlives a kill.
	files map[string]original
	// folders may gain no new file.
	folders []string
	// others are the project's other runs, whose records come back if they vanish.
	others []run
}

// An original is a file as it should be. Link is set for a symbolic link, whose target holds Data.
type original struct {
	Path   string `json:"path"`
	Data   []byte `json:"data"`
	Link   string `json:"link,omitempty"`
	Absent bool   `json:"absent,omitempty"`
}

func readOriginal(path string) original {
	data, isFile := readRegular(path)
	link, _ := os.Readlink(path)
	return original{path, data, link, !isFile}
}

func (r run) guardCopy() string { return r.private("guarded.jsonl") }

// newGuard guards files, the folders' files, and the journals, of which the latest are in recent.
func newGuard(r run, files, folders, recent []string) (*guard, error) {
	g := &guard{run: r, files: map[string]original{}, folders: folders}
	for _, path := range slices.Concat(files, filesIn(folders...), recent) {
		g.files[path] = readOriginal(path)
	}
	var copies bytes.Buffer
	for _, path := range slices.Concat(files, filesIn(folders...), filesIn(r.journalDir())) {
		if err := json.NewEncoder(&copies).Encode(readOriginal(path)); err != nil {
			return nil, err
		}
	}
	return g, replacePrivate(r.guardCopy(), copies.Bytes())
}

func filesIn(folders ...string) []string {
	var paths []string
	for _, folder := range folders {
		names, _ := journalNames(folder)
		for _, name := range names {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}

// watch guards more files until the returned function is called.
func (g *guard) watch(paths []string) (release func()) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return g.files[path].Path != "" })
	for _, path := range paths {
		g.files[path] = readOriginal(path)
	}
	return func() {
		for _, path := range paths {
			delete(g.files, path)
		}
	}
}

// add guards a journal that loopty has just written.
func (g *guard) add(path string, data []byte) error {
	g.files[path] = original{Path: path, Data: data}
	f, err := os.OpenFile(g.run.guardCopy(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(g.files[path]), f.Close())
}

// check restores the files in memory, and returns a warning if any had changed.
func (g *guard) check() (string, error) {
	originals := maps.Clone(g.files)
	for _, path := range filesIn(g.folders...) {
		if _, known := originals[path]; !known {
			originals[path] = original{Path: path, Absent: true}
		}
	}
	return g.run.restore(originals)
}

// checkAll restores the older journals too, and takes out any that loopty did not write.
func (g *guard) checkAll() (string, error) {
	originals, err := g.run.readGuardCopy()
	if err != nil {
		return "", err
	}
	for _, path := range filesIn(g.run.journalDir()) {
		if _, known := originals[path]; !known {
			originals[path] = original{Path: path, Absent: true}
		}
	}
	for _, other := range g.others {
		if _, err := os.Stat(other.journalDir()); err != nil {
			theirs, _ := other.readGuardCopy()
			maps.DeleteFunc(theirs, func(path string, _ original) bool { return filepath.Dir(path) != other.journalDir() })
			maps.Copy(originals, theirs)
		}
	}
	maps.Copy(originals, g.files)
	return g.run.restore(originals)
}

func (r run) readGuardCopy() (map[string]original, error) {
	f, err := os.Open(r.guardCopy())
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	originals := map[string]original{}
	for decoder := json.NewDecoder(f); ; {
		var o original
		if err := decoder.Decode(&o); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return originals, nil // A kill may have cut the last line short.
		} else if err != nil {
			return nil, err
		}
		originals[o.Path] = o
	}
}

// restoreAfterKills puts back what an agent changed before loopty was killed, in any of the project's runs.
func (p project) restoreAfterKills(out *ui.Printer) error {
	for _, r := range p.runs() {
		if err := r.restoreAfterKill(out); err != nil {
			return err
		}
	}
	return nil
}

// restoreAfterKill acts once for each kill. A later change is the user's.
func (r run) restoreAfterKill(out *ui.Printer) error {
	state := r.readLive()
	holder := fmt.Sprint(state.Process)
	if restored, _ := os.ReadFile(r.private("restored")); !state.killed() || state.Pending == nil || string(restored) == holder {
		return nil
	}
	originals, _ := r.readGuardCopy()
	// The copy may have come along with a repository that was moved, and then names the files of another.
	if _, isOurs := originals[r.summaryFile()]; !isOurs {
		maps.DeleteFunc(originals, func(path string, _ original) bool { return !strings.HasPrefix(path, r.record+"/") })
	}
	died := r.lastAlive().Add(2 * pulse)
	maps.DeleteFunc(originals, func(path string, _ original) bool {
		info, err := os.Stat(path)
		return err == nil && info.ModTime().After(died)
	})
	warning, err := r.restore(originals)
	if warning != "" {
		out.Warn("%s", warning)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(r.private("restored"), []byte(holder), 0o600)
}

func (r run) restore(originals map[string]original) (warning string, err error) {
	var names []string
	var savedIn string
	for _, path := range slices.Sorted(maps.Keys(originals)) {
		o := originals[path]
		changed, isFile := readRegular(path)
		if isFile != o.Absent && bytes.Equal(changed, o.Data) {
			continue
		}
		if names = append(names, text.Relative(path)); isFile {
			if savedIn == "" {
				savedIn = r.private("changed", time.Now().Format(timeLayout+".000"))
			}
			if err := text.WriteFile(filepath.Join(savedIn, filepath.Base(path)), changed); err != nil {
				return "", err
			}
		}
		if err := o.putBack(r.private("changed")); err != nil {
			return "", err
		}
	}
	if len(names) == 0 {
		return "", nil
	}
	warning = "restored " + text.List(names) + ", changed during the run"
	if savedIn != "" {
		warning += fmt.Sprintf("; the changed text is in %s", text.Relative(savedIn))
	}
	return warning + ". To redirect a live run, use loopty steer", nil
}

// readRegular does not open a pipe or a device that has taken a file's place.
func readRegular(path string) ([]byte, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	data, err := os.ReadFile(path)
	return data, err == nil
}

// putBack moves what is in the file's way to the folder aside.
func (o original) putBack(aside string) error {
	for path := o.Path; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.IsDir() == (path == o.Path) {
			if err := errors.Join(os.MkdirAll(aside, 0o700), os.Rename(path, filepath.Join(aside, fmt.Sprint(time.Now().UnixNano())))); err != nil {
				return err
			}
		}
	}
	if o.Absent {
		return os.RemoveAll(o.Path)
	}
	if o.Link == "" {
		return text.WriteFile(o.Path, o.Data)
	}
	if err := errors.Join(os.RemoveAll(o.Path), os.MkdirAll(filepath.Dir(o.Path), 0o777), os.Symlink(o.Link, o.Path)); err != nil {
		return err
	}
	return os.WriteFile(o.Path, o.Data, 0o666)
}
