package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/text"
)

// An access is what a confined command may do with a path and all below it.
type access int

const (
	readOnly access = iota
	writable
	hidden
	// indexOnly is for a checkout's git folder. It is read-only, but git can replace the index in it.
	indexOnly
)

// A rule gives the access to one path, which holds no symbolic link.
type rule struct {
	path   string
	access access
}

func rulesFor(a access, paths ...string) []rule {
	var rules []rule
	for _, path := range paths {
		if filepath.IsAbs(path) {
			rules = append(rules, rule{path: resolve(path), access: a})
		}
	}
	return rules
}

// gitRules close a checkout's history, so that no command can destroy it. Two parts of git's stay open: the index,
// which git restore and git mv replace, and the store to which Git LFS adds a changed file whenever git reads one.
func gitRules(root string) []rule {
	dotGit := filepath.Join(root, ".git")
	if !filepath.IsAbs(dotGit) || !text.Exists(dotGit) {
		return nil
	}

	gitDir := followPointer(dotGit, "gitdir: ", dotGit)
	commonDir := followPointer(filepath.Join(gitDir, "commondir"), "", gitDir)

	return slices.Concat(
		rulesFor(readOnly, dotGit),
		rulesFor(indexOnly, gitDir),
		rulesFor(writable, filepath.Join(commonDir, "lfs")),
	)
}

// followPointer returns the folder that one of a worktree's small files names. A main checkout has no such files,
// and gets the usual folder.
func followPointer(file, prefix, usual string) string {
	content, err := text.ReadFile(file, text.MaxFile)
	if err != nil {
		return usual
	}

	path := strings.TrimPrefix(strings.TrimSpace(content), prefix)
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	return path
}

// gitSettings are the parts of a git folder that can make git run a command, or that belong to another checkout.
var gitSettings = []string{"hooks", "config", "config.worktree", "commondir", "gitdir", "info", "worktrees", "modules"}

// hookRules open git's folders to a hook, which stages files and may stash them. Of loopty's own state
// there it may change only the index, from which the commit is made.
func hookRules(gitDirs []string) []rule {
	var rules []rule
	for _, dir := range gitDirs {
		rules = append(rules, rulesFor(writable, dir)...)
		for _, part := range gitSettings {
			rules = append(rules, rulesFor(readOnly, filepath.Join(dir, part))...)
		}

		state, _ := os.ReadDir(filepath.Join(dir, "loopty"))
		for _, entry := range state {
			if !strings.HasPrefix(entry.Name(), "index") {
				rules = append(rules, rulesFor(readOnly, filepath.Join(dir, "loopty", entry.Name()))...)
			}
		}
	}
	return rules
}

// inForce returns the rules to apply, each folder before what is inside it. Of two for one path the later counts.
// A path that is missing is left out. So is one that has become a link, which could lead anywhere.
func inForce(rules []rule) []rule {
	latest := map[string]access{}
	for _, r := range rules {
		latest[r.path] = r.access
	}

	var kept []rule
	for path, access := range latest {
		if actual, err := filepath.EvalSymlinks(path); err == nil && actual == path && filepath.IsAbs(path) {
			kept = append(kept, rule{path: path, access: access})
		}
	}
	slices.SortFunc(kept, func(a, b rule) int { return strings.Compare(a.path, b.path) })
	return kept
}

// resolve follows the links in a path, as far as it exists.
func resolve(path string) string {
	path = filepath.Clean(path)
	if actual, err := filepath.EvalSymlinks(path); err == nil {
		return actual
	}

	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(resolve(parent), filepath.Base(path))
}

// entryOf returns the entry of dir that is path or holds it, or "" if path is not inside dir.
func entryOf(dir, path string) string {
	rest, inside := strings.CutPrefix(path, dir+"/")
	if !inside {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return filepath.Join(dir, name)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
