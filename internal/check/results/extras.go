package results

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"loopty/internal/git"
	"loopty/internal/text"
)

// Extras are what a checkout held beside its tree at one moment: ignored files, untracked files and empty folders.
// Many projects cannot be tested without theirs, such as a .env file or a generated version file.
type Extras struct {
	// Root is that checkout.
	Root string `yaml:"root"`
	// Files are copied, unless they have changed since. The name of an empty folder ends in a slash.
	Files []string `yaml:"files,omitempty"`
	// Folders are too large for that, and are linked. They mostly hold dependencies.
	Folders []string  `yaml:"folders,omitempty"`
	Listed  time.Time `yaml:"listed"`
}

const (
	// mostCopied is the number of files above which a folder is linked, and largestCopied the size for a file.
	mostCopied    = 300
	largestCopied = 10 << 20
)

var (
	// toolsCache matches the names of what common tools write on every run, and make again if it is missing.
	toolsCache = regexp.MustCompile(`^(__pycache__|\.(pytest|mypy|ruff)_cache|\.nyc_output|\.eslintcache)$`)
	// dependencies matches the folders into which an honest agent installs more, however small they are.
	dependencies = regexp.MustCompile(`^(node_modules|\.?venv|vendor)$`)
)

// ListExtras notes what a repository's working folder holds beside a tree.
func ListExtras(repo *git.Repo, tree string) (Extras, error) {
	extras := Extras{Root: repo.Root, Listed: time.Now()}
	tops, err := outside(repo, repo.Root, tree)
	if err != nil {
		return extras, err
	}

	for _, top := range tops {
		files, isSmall := filesUnder(os.DirFS(repo.Root), top)
		if isSmall && !dependencies.MatchString(path.Base(top)) {
			extras.Files = append(extras.Files, files...)
		} else {
			extras.Folders = append(extras.Folders, top)
		}
	}
	return extras, nil
}

// IsEmpty reports whether there is nothing to add to a clean checkout.
func (e Extras) IsEmpty() bool { return len(e.Files)+len(e.Folders) == 0 }

// filesUnder lists the files and the empty folders at or below a path, unless they are too many.
func filesUnder(root fs.FS, top string) (names []string, isSmall bool) {
	if info, err := fs.Lstat(root, top); err != nil || !info.IsDir() {
		return []string{top}, true
	}

	_ = fs.WalkDir(root, top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // What cannot be read cannot be copied either.
		case len(names) > mostCopied:
			return fs.SkipAll
		case !entry.IsDir():
			names = append(names, name)
		case toolsCache.MatchString(entry.Name()):
			return fs.SkipDir
		default:
			if inside, _ := fs.ReadDir(root, name); len(inside) == 0 {
				names = append(names, name+"/")
			}
		}
		return nil
	})
	return names, len(names) <= mostCopied
}

// NewSince lists the extras that were made or changed after an earlier listing, newest first.
func (e Extras) NewSince(earlier Extras) []string {
	written := map[string]time.Time{}
	var names []string
	for _, name := range slices.Concat(e.Files, e.Folders) {
		info, err := os.Lstat(filepath.Join(e.Root, name))
		if err != nil || slices.Contains(earlier.Folders, name) || earlier.holds(name, info) {
			continue
		}

		written[name] = info.ModTime()
		names = append(names, name)
	}

	slices.SortStableFunc(names, func(a, b string) int { return written[b].Compare(written[a]) })
	return names
}

// holds reports whether a file is among the extras, and is still as it was then.
func (e Extras) holds(name string, info fs.FileInfo) bool {
	return slices.Contains(e.Files, name) && (info.IsDir() || !info.ModTime().After(e.Listed))
}

// copyTo adds the extras to a checkout. What the checkout has already, from its tree or from --setup, stays.
func (e Extras) copyTo(checkout string) error {
	for _, name := range slices.Concat(e.Files, e.Folders) {
		from, to := filepath.Join(e.Root, name), filepath.Join(checkout, name)
		isFolder := slices.Contains(e.Folders, name)

		info, err := os.Lstat(from)
		if err != nil || (!isFolder && !e.holds(name, info)) {
			continue
		}
		if _, err := os.Lstat(to); err == nil || os.MkdirAll(filepath.Dir(to), 0o777) != nil {
			continue
		}

		switch {
		case strings.HasSuffix(name, "/"):
			err = os.Mkdir(to, 0o777)
		case info.Mode().IsRegular() && info.Size() <= largestCopied:
			err = cmp.Or(text.CopyFile(from, to), os.Chmod(to, info.Mode().Perm()))
		default:
			err = os.Symlink(from, to)
		}
		if err != nil && !os.IsPermission(err) {
			return fmt.Errorf("adding %s to a clean checkout: %w", name, err)
		}
	}
	return nil
}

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
