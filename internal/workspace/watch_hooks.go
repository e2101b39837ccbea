package workspace

import (
	"path/filepath"
	"strings"

	"loopty/internal/git"
	"loopty/internal/text"
)

// watchHooks has the ledger guard every place where a commit hook can be, whether or not one is.
func (c *RepoWatch) watchHooks() error {
	c.hooksDir = c.work.Repo().HooksDir()

	// husky's own hooks are in .husky/_, and run the project's scripts of the same names in .husky.
	folders := []string{c.hooksDir}
	if filepath.Base(c.hooksDir) == "_" {
		folders = append(folders, filepath.Dir(c.hooksDir))
	}

	var paths []string
	c.hadHooks = false
	for _, folder := range folders {
		for _, name := range git.CommitHooks {
			path := filepath.Join(folder, name)
			paths = append(paths, path)
			c.hadHooks = c.hadHooks || text.Exists(path)
		}
	}
	return c.work.Ledger.WatchHooks(paths, c.isTracked)
}

func (c *RepoWatch) isTracked(path string) bool {
	w := c.work
	within, isInside := strings.CutPrefix(path, w.Repo().Root+"/")
	if !isInside || w.Head() == "" {
		return false
	}
	files, _ := w.Repo().Files(w.Head(), within)
	return len(files) > 0
}
