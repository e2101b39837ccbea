package run

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// UsersWorktrees is the value of --worktree-dir that puts worktrees in the user's state folder.
// Inside the checkout, test runners such as Jest would collect the tests in them too.
func UsersWorktrees() string {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "loopty", "worktrees")
	}
	return DefaultUsersWorktrees
}

// DefaultUsersWorktrees is the same on every machine, so it can stand in a project's settings.
const DefaultUsersWorktrees = "~/.local/state/loopty/worktrees"

// WorktreeDir returns where a run's worktree is. For a run that has none, it is where --worktree alone would put it.
func (p Project) WorktreeDir(r Run) string {
	recorded, _ := os.ReadFile(r.worktreeFile())
	switch dir := string(recorded); {
	case filepath.IsLocal(dir) && text.Exists(filepath.Join(p.Dir, dir)):
		return filepath.Join(p.Dir, dir)
	case filepath.IsAbs(dir) && p.Repo.OwnsWorktree(dir): // A copy of the repository leaves it to the original.
		return dir
	}
	return p.File("worktrees", r.Folder)
}

// WorktreeFor returns where a run's worktree is, or else where --worktree-dir would have it made.
func (p Project) WorktreeFor(r Run, setting string) (string, error) {
	existing := p.WorktreeDir(r)
	if setting == "" || text.Exists(existing) {
		return existing, nil
	}

	parent, err := p.worktreesFolder(setting)
	if err != nil {
		return "", err
	}
	return filepath.Join(parent, r.Folder), nil
}

func (p Project) worktreesFolder(setting string) (string, error) {
	dir := setting
	if rest, inHome := strings.CutPrefix(setting+"/", "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", stage.Stopf(stage.Usage, "there is no place for a worktree: %v", err).
				Hintf("set HOME, or name a folder with --worktree-dir")
		}
		dir = filepath.Join(home, rest)
	} else if !filepath.IsAbs(dir) {
		dir = filepath.Join(p.Dir, dir)
	}

	// A folder outside the project may serve many, whose branches have the same names.
	if dir = withoutLinks(dir); strings.HasPrefix(dir, p.Dir+"/") {
		return dir, nil
	}
	return filepath.Join(dir, filepath.Base(p.Dir)+"-"+text.Hash(p.Dir)), nil
}

// withoutLinks resolves as much of a path as exists, since git and the agents will know it in that form.
func withoutLinks(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil || path == filepath.Dir(path) {
		return cmp.Or(resolved, path)
	}
	return filepath.Join(withoutLinks(filepath.Dir(path)), filepath.Base(path))
}

// RecordWorktree notes where a run's worktree is, so that it is found whatever the settings are later.
func (p Project) RecordWorktree(r Run, dir string) error {
	if dir == p.File("worktrees", r.Folder) {
		return nil
	}

	// A path from the project's folder stays true when the repository is moved.
	if within, isInside := strings.CutPrefix(dir, p.Dir+"/"); isInside {
		dir = within
	}
	if err := text.WritePrivate(r.worktreeFile(), []byte(dir)); err != nil {
		return fmt.Errorf("recording where the worktree is: %w", err)
	}
	return nil
}

func (r Run) worktreeFile() string { return r.StateFile("worktree") }
