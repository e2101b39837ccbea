// Package run names every path and every ref that loopty uses, and holds the state of a live run.
//
// What people read is in .loopty/. What only loopty reads is in the git folder, out of an agent's way.
package run

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"loopty/internal/git"
	"loopty/internal/text"
)

// TimeLayout is how a time is written in a file's name and in a journal.
const TimeLayout = "2006-01-02-150405"

// A Project is the folder that holds .loopty/, or will.
type Project struct {
	Dir string
	// Repo is nil outside any repository.
	Repo *git.Repo
}

// Find looks for .loopty/ from the current folder up to the repository's root.
func Find() (Project, error) {
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here) // Git resolves links too.
	}
	if err != nil {
		return Project{}, fmt.Errorf("finding the current folder: %w", err)
	}

	repo, err := git.Open(here)
	if errors.Is(err, git.ErrNoRepo) {
		return Project{Dir: here}, nil
	}
	if err != nil {
		return Project{}, err
	}

	for dir := here; len(dir) > len(repo.Root); dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, ".loopty")); err == nil && info.IsDir() {
			return Project{Dir: dir, Repo: repo}, nil
		}
	}
	return Project{Dir: repo.Root, Repo: repo}, nil
}

// Git returns git as it works in the project's folder. Outside a repository it can still read the user's settings.
func (p Project) Git() *git.Repo {
	return cmp.Or(p.Repo, &git.Repo{Root: p.Dir})
}

// File names a path in .loopty/.
func (p Project) File(elem ...string) string {
	return filepath.Join(append([]string{p.Dir, ".loopty"}, elem...)...)
}

// GoalFile holds the goal, unless the user names another file.
func (p Project) GoalFile() string { return p.File("prompt.md") }

// ConfigFile holds the project's settings.
func (p Project) ConfigFile() string { return p.File("config.yaml") }

// PromptsDir holds the user's own versions of the prompts.
func (p Project) PromptsDir() string { return p.File("prompts") }

// IgnoreFile keeps loopty's files out of `git status`.
func (p Project) IgnoreFile() string { return p.File(".gitignore") }

// PIDFile is loopty.sh's lock.
func (p Project) PIDFile() string { return p.File("lock.d", "pid") }

// OldGoalFile is where a goal that -g replaces is kept.
func (p Project) OldGoalFile(goal string) string {
	return p.File("old-goals", time.Now().Format(TimeLayout)+"-"+text.Hash(goal)+".md")
}

// PlanCopy is where a plan that git does not track is ticked, in a checkout that lacks its file.
func PlanCopy(projectDir, name string) string {
	return filepath.Join(projectDir, ".loopty", "plans", name)
}

// WorktreesLock is held while a worktree is added or removed.
func (p Project) WorktreesLock() string {
	return filepath.Join(p.Repo.CommonDir, "loopty", "worktrees.lock")
}

// LockFile keeps a checkout to one run.
func LockFile(checkout *git.Repo) string { return filepath.Join(checkout.GitDir, "loopty", "lock") }

// IndexFile is loopty's own index of a checkout.
func IndexFile(checkout *git.Repo) string { return filepath.Join(checkout.GitDir, "loopty", "index") }

// PreparedFile exists once --setup has succeeded in a worktree.
func PreparedFile(worktree *git.Repo) string {
	return filepath.Join(worktree.GitDir, "loopty", "prepared")
}

// Relative names a path from the repository's root.
func (p Project) Relative(path string) string {
	rel, _ := filepath.Rel(p.Repo.Root, path)
	return rel
}

// DirIn returns the project's folder in another checkout of its repository.
func (p Project) DirIn(root string) string {
	return filepath.Join(root, p.Relative(p.Dir))
}

// Anchor rewrites the globs that are absolute paths in the repository, to start from its root.
func (p Project) Anchor(globs []string) {
	if p.Repo == nil || len(globs) == 0 {
		return
	}

	// Where /app has a folder app, /app/models already starts from the root.
	root := p.Repo.Root
	if _, err := os.Lstat(filepath.Join(root, root)); err == nil {
		return
	}

	for i, glob := range globs {
		resolved, _ := filepath.EvalSymlinks(filepath.Dir(glob))
		path := filepath.Join(cmp.Or(resolved, filepath.Dir(glob)), filepath.Base(glob))
		if strings.HasPrefix(path, root+"/") {
			globs[i] = strings.TrimPrefix(path, root)
		}
	}
}

const recordIgnores = `# Written by loopty.
/.gitignore
/.prettierrc
/journal/
/last-run-summary.md
/lock.d/
/old-goals/
/runs/
/worktrees/
`

// prettierSettings keeps `prettier --check .` quiet about loopty's files, since Prettier reads no .gitignore below
// the project's root. The code in a worktree is the project's, and is checked as usual.
const prettierSettings = `# Written by loopty.
overrides:
  - files: "**/*"
    excludeFiles: "worktrees/**"
    options:
      requirePragma: true
`

// HideRecord has git ignore what loopty manages, so that a run leaves `git status` as it was.
func (p Project) HideRecord() error {
	if _, err := os.Lstat(p.IgnoreFile()); err == nil {
		return nil
	}
	if err := text.WriteFile(p.IgnoreFile(), []byte(recordIgnores)); err != nil {
		return err
	}
	return text.WriteFile(p.File(".prettierrc"), []byte(prettierSettings))
}

// ClaimRefs is where the claims on backlog items are, each under its item's key.
const ClaimRefs = "refs/loopty-claims/"

// ItemBranch names the branch, and so the run, of the item with that key.
func ItemBranch(key string) string { return "loop/" + key }

// SupersededRef keeps a clone's work on an item that another worker has done again.
func SupersededRef(key string) string { return Run{Folder: key}.Ref("superseded") }

// WorkerFile holds the name by which a clone claims items.
func WorkerFile(repo *git.Repo) string { return filepath.Join(repo.CommonDir, "loopty", "worker") }

// ItemLock is held by the process of a clone that is shipping the item with that key.
func ItemLock(repo *git.Repo, key string) string {
	return filepath.Join(repo.CommonDir, "loopty", "ship-"+key+".lock")
}

// MarkdownNames lists the Markdown files of a folder, which may be missing, in order of name.
func MarkdownNames(dir string) ([]string, error) {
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

// MarkdownIn lists the paths of the Markdown files in the folders that can be read.
func MarkdownIn(folders ...string) []string {
	var paths []string
	for _, folder := range folders {
		names, _ := MarkdownNames(folder)
		for _, name := range names {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}
