package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An access is what a confined command may do with a path and all below it.
type access int

const (
	readOnly access = iota
	writable
	hidden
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

// checkoutRules opens a checkout's files. Its .git stays closed, so that no command can destroy the history.
func checkoutRules(root string) []rule {
	return append(rulesFor(writable, root), rulesFor(readOnly, filepath.Join(root, ".git"))...)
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
		if actual, err := filepath.EvalSymlinks(path); err == nil && actual == path {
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

// provide makes the paths that end in a slash, since a confined command could not. It returns all the paths.
func provide(paths []string) []string {
	for _, path := range paths {
		if filepath.IsAbs(path) && strings.HasSuffix(path, "/") {
			_ = os.MkdirAll(path, 0o700) // Where this fails, it would fail without a sandbox too.
		}
	}
	return paths
}
