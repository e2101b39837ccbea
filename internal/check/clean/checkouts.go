package clean

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Checkouts supplies clean checkouts, each prepared by --setup.
type Checkouts struct {
	Tools stage.Tools
	Repo  *git.Repo
	// Within is the project's folder, from the root of a checkout.
	Within string
	// Setup is the command that prepares a checkout, or "".
	Setup string
	// Reuse keeps one checkout and moves it from tree to tree, so that dependencies are installed once.
	Reuse bool

	// dir is the checkout, or "", and remove deletes it.
	dir    string
	remove func()
	// preparedOn is the tree on which --setup ran.
	preparedOn string
	// installed lists what --setup made, which alone survives a move.
	installed []string
}

// manifest matches the names of the files that say what to install.
var manifest = regexp.MustCompile(`^(package(-lock)?\.json|pnpm-.*\.yaml|.*\.lockb?|requirements.*\.txt|` +
	`pyproject\.toml|setup\.(py|cfg)|Pipfile|Gemfile|composer\.json|go\.(mod|sum)|Cargo\.toml|\.gitmodules)$`)

// run returns the verdict of each command on a tree, by its line. If --setup fails, they all do.
func (c *Checkouts) run(ctx context.Context, tree string, commands []check.Command) (map[string]stage.Verdict, error) {
	if !c.Reuse {
		defer c.Close()
	}

	verdicts := map[string]stage.Verdict{}

	err := c.open(ctx, tree)
	if errors.Is(err, stage.ErrSetup) {
		for _, command := range commands {
			verdicts[command.Line] = stage.Verdict{Result: stage.Fail, Summary: "--setup failed", Output: err.Error()}
		}

		return verdicts, nil
	}

	if err != nil {
		return nil, fmt.Errorf("making a clean checkout: %w", err)
	}

	// A project's folder is not in a commit that has none of its files.
	dir := filepath.Join(c.dir, c.Within)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}

	for _, command := range commands {
		verdicts[command.Line], err = command.Try(ctx, dir)
		if err != nil {
			return nil, err
		}
	}

	return verdicts, nil
}

// open makes dir a clean checkout of the tree.
func (c *Checkouts) open(ctx context.Context, tree string) error {
	if c.dir != "" {
		change, err := c.Repo.Change(c.preparedOn, tree)
		if err != nil {
			return err
		}

		if !slices.ContainsFunc(git.Paths(change.Files), c.needsNewCheckout) {
			return c.move(tree)
		}

		c.Close()
	}

	dir, remove, err := c.Tools.Checkout(ctx, tree)
	if err != nil {
		return err
	}

	c.dir = dir
	c.remove = remove
	c.preparedOn = tree

	if c.Reuse {
		c.installed, err = outside(c.Repo, dir, tree)
	}

	return err
}

// needsNewCheckout reports whether a changed path is a submodule, or may change what --setup does.
func (c *Checkouts) needsNewCheckout(file string) bool {
	if text.Exists(filepath.Join(c.dir, file, ".git")) {
		return true
	}

	name := path.Base(file)

	return manifest.MatchString(name) || strings.Contains(c.Setup, name)
}

// move puts another tree in the checkout, and removes what the commands left there, such as an old build.
func (c *Checkouts) move(tree string) error {
	if err := c.Repo.MoveClone(c.dir, tree); err != nil {
		return err
	}

	extras, err := outside(c.Repo, c.dir, tree)
	if err != nil {
		return err
	}

	for _, extra := range extras {
		overlaps := func(kept string) bool { return isWithin(extra, kept) || isWithin(kept, extra) }
		if slices.ContainsFunc(c.installed, overlaps) {
			continue
		}

		if err := os.RemoveAll(filepath.Join(c.dir, extra)); err != nil {
			return err
		}
	}

	return nil
}

func isWithin(file, folder string) bool { return strings.HasPrefix(file+"/", folder+"/") }

// Close deletes the checkout, if there is one.
func (c *Checkouts) Close() {
	if c.dir != "" {
		c.remove()
		c.dir = ""
	}
}
