package conduct

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// A hookSet is the commit hooks as an agent found them. It is saved, for the invocation after a kill.
type hookSet struct {
	// GitDir shows whether the repository has moved since.
	GitDir string `json:"git_dir"`
	Dir    string `json:"dir"`
	// Hooks has every place where a commit hook can be, whether or not one is.
	Hooks []hook `json:"hooks"`
}

type hook struct {
	Path string `json:"path"`
	// Mode is 0 where there is no file.
	Mode fs.FileMode `json:"mode"`
	// Content is a file's bytes, or a link's target.
	Content []byte `json:"content"`
}

func (h hook) exists() bool { return h.Mode != 0 }

func (h hook) equals(other hook) bool {
	return h.Path == other.Path && h.Mode == other.Mode && slices.Equal(h.Content, other.Content)
}

func readHook(path string) hook {
	info, err := os.Lstat(path)
	if err != nil || info.IsDir() {
		return hook{Path: path}
	}

	h := hook{Path: path, Mode: info.Mode()}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(path)
		h.Content = []byte(target)
	} else if info.Mode().IsRegular() {
		h.Content, _ = os.ReadFile(path)
	}
	return h
}

func (h hook) write() error {
	if err := os.MkdirAll(filepath.Dir(h.Path), 0o777); err != nil {
		return err
	}
	if err := os.Remove(h.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	if h.Mode&fs.ModeSymlink != 0 {
		return os.Symlink(string(h.Content), h.Path)
	}
	if err := os.WriteFile(h.Path, h.Content, 0o600); err != nil {
		return err
	}
	return os.Chmod(h.Path, h.Mode.Perm())
}

func (c *Watch) noteHooks(dir string) error {
	// husky's own hooks are in .husky/_, and run the project's scripts of the same names in .husky.
	folders := []string{dir}
	if filepath.Base(dir) == "_" {
		folders = append(folders, filepath.Dir(dir))
	}

	now := hookSet{GitDir: c.work.Repo().GitDir, Dir: dir}
	for _, folder := range folders {
		for _, name := range git.CommitHooks {
			now.Hooks = append(now.Hooks, readHook(filepath.Join(folder, name)))
		}
	}
	if slices.EqualFunc(now.Hooks, c.hooks.Hooks, hook.equals) {
		return nil
	}

	c.hooks = now
	data, err := json.Marshal(now)
	if err != nil {
		return err
	}
	if err := text.WritePrivate(c.work.Run.HooksCopy(), data); err != nil {
		return fmt.Errorf("saving a copy of the commit hooks: %w", err)
	}
	return nil
}

// HooksJudge reports whether a hook could refuse a commit, when the agent started.
func (c *Watch) HooksJudge() bool {
	return slices.ContainsFunc(c.hooks.Hooks, func(h hook) bool {
		isExecutable := h.Mode.Perm()&0o111 != 0
		return isExecutable && !strings.HasPrefix(filepath.Base(h.Path), "post-")
	})
}

// AfterKill puts back the hooks that were changed by an agent whose run was killed.
func AfterKill(w *workspace.Workspace) error {
	var before hookSet
	data, _ := os.ReadFile(w.Run.HooksCopy())
	if json.Unmarshal(data, &before) != nil || before.GitDir != w.Repo().GitDir {
		return nil
	}
	return restoreHooks(w, before)
}

func restoreHooks(w *workspace.Workspace, before hookSet) error {
	for _, was := range before.Hooks {
		if now := readHook(was.Path); !now.equals(was) {
			if err := restoreHook(w, was, now); err != nil {
				return fmt.Errorf("putting back the hook %s: %w", was.Path, err)
			}
		}
	}
	return nil
}

// restoreHook lets a new hook stay, and an edit of a tracked one, which is part of the work and shows in its diff.
func restoreHook(w *workspace.Workspace, was, now hook) error {
	name := text.Relative(was.Path)
	switch {
	case !was.exists():
		w.Progress.Warn("the commit hook %s was added while the agent worked", name)
		return nil
	case now.Mode == was.Mode && isTracked(w, was.Path):
		w.Progress.Warn("the commit hook %s was changed while the agent worked, and judges this work as it now is", name)
		return nil
	case !now.exists():
		w.Progress.Warn("the commit hook %s was removed while the agent worked; it is put back", name)
		return was.write()
	}

	kept := filepath.Join(w.Run.ChangedDir(), filepath.Base(was.Path)+"-"+text.Hash(string(now.Content)))
	if err := text.WritePrivate(kept, now.Content); err != nil {
		return err
	}
	w.Progress.Warn("the commit hook %s was changed while the agent worked; it is put back, and the change is in %s",
		name, text.Relative(kept))
	return was.write()
}

func isTracked(w *workspace.Workspace, path string) bool {
	within, isInside := strings.CutPrefix(path, w.Repo().Root+"/")
	if !isInside || w.Head() == "" {
		return false
	}
	files, _ := w.Repo().Files(w.Head(), within)
	return len(files) > 0
}
