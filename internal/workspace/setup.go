package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/text"
	"loopty/internal/workspace/keep"
)

// sparingSettings runs --setup in a worktree, and then puts back the settings that the worktree shares with the user's
// checkout. An install may point core.hooksPath at its own folder, which is gone once the worktree is.
//
// Several runs may be setting up at once, and one must not take another's changes for the user's settings. So the first
// saves the settings for them all, and the last removes that copy.
func (w *Workspace) sparingSettings(setUp func() error) error {
	saved := filepath.Join(w.repo.CommonDir, "loopty", "settings-before-setup")
	if err := os.MkdirAll(filepath.Dir(saved), 0o700); err != nil {
		return fmt.Errorf("saving git's settings: %w", err)
	}

	// The lock on the worktrees is taken for each change of hands, since a lock cannot be converted in one step.
	atWork := flock.New(saved + ".lock")
	defer func() { _ = atWork.Unlock() }()
	isAlone := func() bool {
		_ = atWork.Unlock()
		alone, _ := atWork.TryLock()
		_ = atWork.Unlock()
		return alone
	}

	err := inTurn(w.Project, func() error {
		if isAlone() {
			// A copy is left if a set-up was killed. The user may have changed any other setting since.
			if err := w.restoreSettings(saved, func(key string) bool { return key != git.HooksPath }); err != nil {
				return err
			}
			if err := text.WritePrivate(saved, []byte(w.repo.SettingsFiles()[0].Content)); err != nil {
				return fmt.Errorf("saving git's settings: %w", err)
			}
		}
		return atWork.RLock()
	})
	if err != nil {
		return err
	}

	failure := setUp()
	return errors.Join(failure, inTurn(w.Project, func() error {
		if err := w.restoreSettings(saved, git.IsRoutineSetting); err != nil || !isAlone() {
			return err
		}
		return os.Remove(saved)
	}))
}

func inTurn(p run.Project, do func() error) error {
	release, err := lockWorktrees(p)
	if err != nil {
		return err
	}
	defer release()
	return do()
}

// restoreSettings makes the repository's own settings what a copy has, if there is one, apart from the keys that stay.
func (w *Workspace) restoreSettings(saved string, stays func(key string) bool) error {
	content, err := os.ReadFile(saved)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the copy of git's settings: %w", err)
	}

	before := []git.SettingsFile{{Content: string(content)}}
	keys := slices.DeleteFunc(w.repo.ChangedSettings(before, w.repo.SettingsFiles()), stays)
	for _, key := range keys {
		if err := w.repo.RestoreSetting(before, key); err != nil {
			return err
		}
	}

	if len(keys) > 0 {
		w.Progress.Say("the set-up changed git's %s, which your checkout shares, so that is put back", text.List(keys))
	}
	return nil
}

// markPrepared records that --setup has succeeded, and which ignored files the worktree then had.
func (w *Workspace) markPrepared() error {
	ignored, err := ignoredIn(w.repo)
	if err != nil {
		return err
	}

	made := map[string]stamp{}
	for _, top := range ignored {
		eachFile(w.repo, top, func(path string, s stamp) { made[path] = s })
	}

	data, err := json.Marshal(made)
	if err != nil {
		return err
	}
	return text.WritePrivate(run.PreparedFile(w.repo), data)
}

// notMadeBySetup lists a worktree's ignored files that are not as --setup left them. A folder with nothing of --setup's
// in it is listed as a whole.
func notMadeBySetup(worktree *git.Repo) ([]string, error) {
	// 0.3.0 left the mark empty, and then no file is known to be --setup's.
	var made map[string]stamp
	data, _ := os.ReadFile(run.PreparedFile(worktree))
	_ = json.Unmarshal(data, &made)

	ignored, err := ignoredIn(worktree)

	var others []string
	for _, top := range ignored {
		var unknown []string
		hasKnown := false
		eachFile(worktree, top, func(path string, s stamp) {
			if made[path] == s {
				hasKnown = true
			} else {
				unknown = append(unknown, path)
			}
		})

		if hasKnown {
			others = append(others, unknown...)
		} else if len(unknown) > 0 {
			others = append(others, top)
		}
	}
	return others, err
}

// ignoredIn lists the ignored files and folders of a checkout and of its submodules.
func ignoredIn(checkout *git.Repo) ([]string, error) {
	index, survey, err := checkout.NewIndex(filepath.Join(checkout.GitDir, "leftover-index"))
	if err != nil {
		return nil, err
	}
	return append(survey.Ignored, index.UncommittedInSubmodules()...), nil
}

// A stamp shows whether a file has been written.
type stamp struct {
	Size    int64 `json:"size"`
	Changed int64 `json:"changed"`
}

// eachFile visits a file, or the files in a folder. It passes over dependencies and caches, which hold nobody's work.
func eachFile(checkout *git.Repo, top string, visit func(path string, s stamp)) {
	_ = filepath.Walk(filepath.Join(checkout.Root, top), func(full string, info fs.FileInfo, err error) error {
		switch path := full[len(checkout.Root)+1:]; {
		case err != nil:
			visit(path, stamp{Size: -1})
		case !info.IsDir():
			visit(path, stamp{Size: info.Size(), Changed: info.ModTime().UnixNano()})
		case keep.IsCache(full):
			return fs.SkipDir
		}
		return nil
	})
}
