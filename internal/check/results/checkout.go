package results

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/text"
)

// A Checkout is a run's one clean checkout. It is made when it is first needed.
type Checkout struct {
	// Make returns a fresh clone of a tree, prepared by --setup.
	Make func(ctx context.Context, tree string) (dir string, remove func(), err error)
	Repo *git.Repo
	// Within is the project's folder, from the root of a checkout.
	Within string
	// Setup is the run's --setup, which a flow's plan may supply later.
	Setup *string

	// dir is the checkout, or "", and remove deletes it.
	dir    string
	remove func()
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

	dir, remove, err := c.Make(ctx, tree)
	if err != nil {
		return fmt.Errorf("making a clean checkout: %w", err)
	}
	c.dir = dir
	c.remove = remove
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
		c.remove()
		c.dir = ""
		c.tree = ""
	}
}
