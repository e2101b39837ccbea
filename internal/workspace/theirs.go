package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/project"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// markUsersFiles keeps untracked and ignored files out of every tree.
func (w *Workspace) markUsersFiles(untracked, ignored []string) {
	const mostWatched = 1000

	for _, path := range slices.Concat(untracked, ignored) {
		w.index.Theirs[path] = true
	}

	w.stamps = map[string]string{}
	for _, path := range untracked[:min(len(untracked), mostWatched)] {
		w.stamps[path] = stamp(w.repo, path)
	}
}

// UsersFiles lists the user's untracked files.
func (w *Workspace) UsersFiles() []string { return slices.Sorted(maps.Keys(w.stamps)) }

// saveUsersFiles records whose the files are, for the invocation after a kill.
func (w *Workspace) saveUsersFiles() error {
	list := strings.Join(slices.Sorted(maps.Keys(w.index.Theirs)), "\x00")
	return project.ReplaceState(w.Run.UntrackedList(), []byte(list))
}

func (w *Workspace) loadUsersFiles() {
	list, _ := os.ReadFile(w.Run.UntrackedList())
	w.markUsersFiles(nil, strings.Split(string(list), "\x00"))
}

// stamp returns a file's size and time, or "" if it is gone.
func stamp(repo *git.Repo, path string) string {
	info, err := os.Lstat(filepath.Join(repo.Root, path))
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// markMoved finds the user's untracked files among new ones, to which an agent has moved them.
func (w *Workspace) markMoved(files []stage.File) (found bool) {
	for path, was := range w.stamps {
		if stamp(w.repo, path) != "" {
			continue
		}
		for _, f := range files {
			if f.OldPath == "" && stamp(w.repo, f.Path) == was {
				w.index.Theirs[f.Path] = true
				found = true
			}
		}
	}
	return found
}

// warnOfTouched names the user's untracked files that have changed, each only once.
func (w *Workspace) warnOfTouched() {
	var touched []string
	for _, path := range w.UsersFiles() {
		if stamp(w.repo, path) != w.stamps[path] {
			touched = append(touched, path)
			delete(w.stamps, path)
		}
	}

	if len(touched) > 0 {
		w.Progress.Warn("your untracked %s changed; loopty does not commit or restore your own files", text.List(touched))
	}
}

// NoticeEdits finds what the user did while the loop was pausing. New files are theirs, and edits stop the run.
func (w *Workspace) NoticeEdits() error {
	before, wasCarrying := w.tree, w.Carrying()
	if err := w.Follow(); err != nil {
		return err
	}
	if err := w.Scan(); err != nil {
		return err
	}

	if w.tree == before || !w.Carrying() {
		return nil
	}
	if w.Settings.NoCommit && !wasCarrying {
		w.base = w.tree
		return nil
	}

	since, err := w.repo.Change(before, w.tree)
	if err != nil {
		return err
	}
	uncommitted, err := w.repo.Change(w.base, w.tree)
	if err != nil {
		return err
	}

	var edited []string
	for _, f := range since.Files {
		path := cmp.Or(f.OldPath, f.Path)
		if f.OldPath == "" {
			w.index.Theirs[path] = true
		} else if slices.Contains(git.Paths(uncommitted.Files), path) {
			edited = append(edited, path)
		}
	}
	if len(edited) > 0 {
		return w.refuseEdits(edited)
	}
	return w.Scan()
}

func (w *Workspace) refuseEdits(edited []string) error {
	verb := "have"
	if len(edited) == 1 {
		verb = "has"
	}
	stop := stage.Stopf(stage.Usage, "%s %s uncommitted edits: %s",
		text.Count(len(edited), "tracked file"), verb, text.List(edited))

	if w.Borrowed {
		return stop.Hintf("commit or stash them first")
	}
	return stop.Hintf("commit them, or pass --include-dirty or --worktree")
}
