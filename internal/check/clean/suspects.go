package clean

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"loopty/internal/git"
)

// outside lists what a folder holds and a tree does not. A folder with none of the tree's files is one item.
func outside(repo *git.Repo, dir, tree string) ([]string, error) {
	files, err := repo.Files(tree)
	if err != nil {
		return nil, fmt.Errorf("listing the files of %s: %w", tree, err)
	}

	isFile := map[string]bool{}
	isFolder := map[string]bool{".": true}

	for _, file := range files {
		isFile[file] = true

		for folder := path.Dir(file); !isFolder[folder]; folder = path.Dir(folder) {
			isFolder[folder] = true
		}
	}

	var extras []string

	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		// What cannot be read is passed over.
		if err != nil || isFolder[name] {
			return nil
		}

		if !isFile[name] && entry.Name() != ".git" && entry.Name() != ".loopty" {
			extras = append(extras, name)
		}

		// To the tree, a submodule is one file.
		if entry.IsDir() {
			return fs.SkipDir
		}

		return nil
	})

	return extras, err
}

// A suspect is a file or an empty folder that the working folder has and the commit has not.
type suspect struct {
	name string
	// weight says how likely it is to be what a clean checkout lacks.
	weight int
}

var word = regexp.MustCompile(`[\pL\pN_.@-]*[\pL\pN_]`)

// toolsCache matches the names of what common tools write on every run, and make again if it is missing.
var toolsCache = regexp.MustCompile(`^(__pycache__|\.(pytest|mypy|ruff)_cache|\.nyc_output|\.eslintcache)$`)

// suspects lists what a tree probably leans on, the likeliest first: what was made during the run, and what is
// named by the failure or by the lines that the work added.
func (c *Checker) suspects(tree, failure string) ([]string, error) {
	const most = 20

	mentioned, err := c.wordsOf(tree, failure)
	if err != nil {
		return nil, err
	}

	extras, err := outside(c.Repo, c.Repo.Root, tree)
	if err != nil {
		return nil, err
	}

	var found []suspect
	for _, extra := range extras {
		if !toolsCache.MatchString(path.Base(extra)) {
			found = append(found, weigh(os.DirFS(c.Repo.Root), extra, mentioned, c.state.Since)...)
		}
	}

	slices.SortStableFunc(found, func(a, b suspect) int { return b.weight - a.weight })

	var names []string
	for _, s := range found[:min(len(found), most)] {
		names = append(names, s.name)
	}

	return names, nil
}

// wordsOf returns the words in a failure's output and in the lines that the work added.
func (c *Checker) wordsOf(tree, failure string) (map[string]bool, error) {
	const mostWords = 100_000

	words := map[string]bool{}
	add := func(_ string, _ int, line string) {
		if len(words) >= mostWords {
			return
		}

		for _, w := range word.FindAllString(line, mostWords) {
			words[w] = true

			// An import may join its folders and its file with dots.
			for part := range strings.SplitSeq(w, ".") {
				words[part] = part != ""
			}
		}
	}

	add("", 0, failure)

	change, err := c.Repo.Change(c.state.Start, tree)
	if err != nil {
		return nil, fmt.Errorf("reading the run's changes: %w", err)
	}

	return words, change.Added(add)
}

// weigh returns the few likeliest suspects under one path, so that a folder of dependencies cannot fill the list.
func weigh(files fs.FS, root string, mentioned map[string]bool, since time.Time) []suspect {
	const (
		mostVisited = 50_000
		mostNamed   = 5
	)

	var found []suspect

	visited := 0
	_ = fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
		visited++
		if err != nil || visited > mostVisited {
			return fs.SkipAll
		}

		// A folder stands for itself only if it has no file to do so.
		if entry.IsDir() && hasEntries(files, name) {
			return nil
		}

		weight := 0
		if info, err := entry.Info(); err == nil && info.ModTime().After(since) {
			weight += 2
		}

		// Among old dependencies, almost any word is some file's name. So its top folder has to be named too.
		if isMentioned(name, mentioned) && (weight > 0 || isMentioned(root, mentioned)) {
			weight += 3
		}

		if entry.IsDir() {
			name += "/"
		}

		if weight > 0 {
			found = append(found, suspect{name: name, weight: weight})
		}

		return nil
	})

	slices.SortStableFunc(found, func(a, b suspect) int { return b.weight - a.weight })

	return found[:min(len(found), mostNamed)]
}

func hasEntries(files fs.FS, folder string) bool {
	entries, _ := fs.ReadDir(files, folder) // One that cannot be read counts as empty.

	return len(entries) > 0
}

// isMentioned looks for a file's name with or without its extension, which an import leaves out.
func isMentioned(file string, words map[string]bool) bool {
	name := path.Base(file)

	return words[name] || words[name[:len(name)-len(path.Ext(name))]]
}
