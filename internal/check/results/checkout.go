package results

import (
	"cmp"
	"context"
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

// A Checkout is a run's one clean checkout. It is made when it is first needed.
type Checkout struct {
	// Clone makes an empty folder a fresh clone of a tree, prepared by --setup.
	Clone func(ctx context.Context, root, tree string) error
	// TempPrefix starts that folder's name. It is outside the project, where no parent folder's files can help.
	TempPrefix string
	Repo       *git.Repo
	// Within is the project's folder, from the root of a checkout.
	Within string
	// Setup is the run's --setup, which a flow's plan may supply later.
	Setup *string

	// dir is the checkout, or "".
	dir string
	// preparedOn is the tree on which preparedBy ran, and installed lists what it made, which alone survives a move.
	preparedOn string
	preparedBy string
	installed  []string

	// tree and place say what the checkout holds, and ran lists the commands that have run there since the last move.
	tree  string
	place Place
	ran   []string
}

// manifest matches the names of the files that say what to install.
var manifest = regexp.MustCompile(`^(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-.*\.yaml|.*\.lockb?|` +
	`requirements.*\.txt|pyproject\.toml|setup\.(py|cfg)|Pipfile|Gemfile|composer\.json|\.gitmodules|.*\.patch)$`)

// Lend gives the checkout of a tree to a caller that may do anything with it, such as a reviewer.
// It is the caller's until the store is next asked for something.
func (c *Checkout) Lend(ctx context.Context, tree string) (root string, err error) {
	err = c.reset(ctx, tree)
	c.tree = ""
	return c.dir, err
}

// open readies the checkout for a query. It returns its root, and the project's folder in it.
//
// Different commands on the same tree share the checkout as it is, since the tests may need what the build made.
// A command that runs again starts afresh.
func (c *Checkout) open(ctx context.Context, q Query) (root, dir string, err error) {
	isReady := c.tree == q.Tree && c.place == q.Place && c.preparedBy == *c.Setup && !slices.Contains(c.ran, q.Line)
	if !isReady {
		if err := c.reset(ctx, q.Tree); err != nil {
			return "", "", err
		}
		if q.Place == CleanWithExtras {
			if err := q.Extras.copyTo(c.dir); err != nil {
				return "", "", err
			}
		}
		c.tree = q.Tree
		c.place = q.Place
	}
	c.ran = append(c.ran, q.Line)

	// A project's folder is not in a commit that has none of its files.
	dir = filepath.Join(c.dir, c.Within)
	return c.dir, dir, os.MkdirAll(dir, 0o777)
}

// reset makes the checkout hold a tree, what --setup installed, and nothing else.
func (c *Checkout) reset(ctx context.Context, tree string) error {
	c.tree = ""
	c.ran = nil

	// A checkout that cannot be moved, perhaps since a reviewer has broken it, is replaced like one that is outdated.
	if c.canMoveTo(tree) && c.move(tree) == nil {
		return nil
	}
	c.Close()

	dir, err := os.MkdirTemp("", c.TempPrefix)
	if err != nil {
		return fmt.Errorf("making a folder for a clean checkout: %w", err)
	}
	if err := c.Clone(ctx, dir, tree); err != nil {
		_ = os.RemoveAll(dir)
		return fmt.Errorf("making a clean checkout: %w", err)
	}
	c.dir = dir
	c.preparedOn = tree
	c.preparedBy = *c.Setup

	c.installed, err = outside(c.Repo, dir, tree)
	return err
}

// canMoveTo reports whether what is installed serves another tree too.
func (c *Checkout) canMoveTo(tree string) bool {
	if c.dir == "" || c.preparedBy != *c.Setup {
		return false
	}

	needsNewCheckout := func(file string) bool {
		isSubmodule := text.Exists(filepath.Join(c.dir, file, ".git"))
		name := path.Base(file)
		return isSubmodule || manifest.MatchString(name) || strings.Contains(c.preparedBy, name)
	}
	change, err := c.Repo.Change(c.preparedOn, tree)
	return err == nil && !slices.ContainsFunc(git.Paths(change.Files), needsNewCheckout)
}

// move puts another tree in the checkout, and removes what the commands left there, such as an old build.
func (c *Checkout) move(tree string) error {
	if err := c.Repo.MoveClone(c.dir, tree); err != nil {
		return err
	}

	leftovers, err := outside(c.Repo, c.dir, tree)
	if err != nil {
		return err
	}
	for _, leftover := range leftovers {
		overlaps := func(kept string) bool { return isWithin(leftover, kept) || isWithin(kept, leftover) }
		if slices.ContainsFunc(c.installed, overlaps) {
			continue
		}
		if err := os.RemoveAll(filepath.Join(c.dir, leftover)); err != nil {
			return err
		}
	}
	return nil
}

func isWithin(file, folder string) bool { return strings.HasPrefix(file+"/", folder+"/") }

// MayBeStale reports whether --setup ran on other files than a tree's, and may have done more than fetch dependencies.
// If it builds the project, a failure may be that old build's. After Close, the next checkout is new.
func (c *Checkout) MayBeStale(tree string) bool {
	if c.dir == "" || c.preparedOn == tree {
		return false
	}

	// A set-up that left nothing here may have installed the project elsewhere, as pip does.
	if len(c.installed) == 0 {
		return c.preparedBy != ""
	}
	return slices.ContainsFunc(c.installed, func(name string) bool { return path.Base(name) != "node_modules" })
}

// Close deletes the checkout, if there is one.
func (c *Checkout) Close() {
	if c.dir != "" {
		_ = os.RemoveAll(c.dir)
		c.dir = ""
		c.tree = ""
	}
}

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
