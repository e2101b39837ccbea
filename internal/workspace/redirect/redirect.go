// Package redirect makes the commands that run in a worktree or a clone use the code that is there.
//
// A machine can point at the user's checkout in ways that hold in any folder: an editable Python install, or a
// search path in a variable. A check would then test the user's code, and pass work that is broken.
package redirect

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/config/infer"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Python imports a module of this name at start-up. That reaches every interpreter, whichever a command chooses.
//
//go:embed sitecustomize.py
var siteCustomize []byte

// Checkouts is the top folders of the user's checkout and of the run's, which may be the same.
// The zero value redirects nothing.
type Checkouts struct {
	User      string
	Run       string
	RunGitDir string
}

// Env returns the variables to set for a command that runs in dir.
func (c Checkouts) Env(dir string) ([]string, error) {
	if t, ok := c.targetOf(dir); ok {
		return t.Env(dir)
	}
	return nil, nil
}

// Check refuses a folder, once it is set up, whose commands could not be kept from the user's code.
func (c Checkouts) Check(dir string) error {
	if t, ok := c.targetOf(dir); ok {
		return t.Check()
	}
	return nil
}

// targetOf returns the worktree or the clone that holds dir. It is not ok for the user's own checkout.
func (c Checkouts) targetOf(dir string) (t Target, ok bool) {
	if c.User == "" {
		return Target{}, false
	}

	for root := dir; root != filepath.Dir(root); root = filepath.Dir(root) {
		switch gitDir := filepath.Join(root, ".git"); {
		case root == c.User:
			return Target{}, false
		case root == c.Run:
			return Target{Root: root, GitDir: c.RunGitDir, Sources: []string{c.User}}, true
		case text.Exists(filepath.Join(gitDir, "HEAD")):
			return Target{Root: root, GitDir: gitDir, Sources: []string{c.Run, c.User}}, true
		}
	}
	return Target{}, false
}

// A Target is a checkout other than the user's.
type Target struct {
	// Root is its top folder, and GitDir its own part of git's files.
	Root   string
	GitDir string
	// Sources is the top folders of the checkouts whose code must not be used in its place, innermost first.
	Sources []string
}

// searchPaths are the variables that list folders of code. PYTHONPATH is dealt with inside Python.
var searchPaths = []string{"PATH", "NODE_PATH", "RUBYLIB", "PERL5LIB"}

// Env returns the variables to set for a command that runs in dir, a folder of the target.
func (t Target) Env(dir string) ([]string, error) {
	hook, err := t.writeHook()
	if err != nil {
		return nil, fmt.Errorf("pointing Python at %s: %w", t.Root, err)
	}

	// Nothing may be installed at all, or only a copy. Either way, Python would not look in src/.
	python := []string{hook}
	if infer.HasPythonSource(dir) {
		python = append(python, filepath.Join(dir, "src"))
	}
	python = append(python, filepath.SplitList(os.Getenv("PYTHONPATH"))...)
	env := []string{"PYTHONPATH=" + joinList(python)}

	for _, name := range searchPaths {
		folders := filepath.SplitList(os.Getenv(name))
		if moved := t.withTwins(folders); !slices.Equal(moved, folders) {
			env = append(env, name+"="+joinList(moved))
		}
	}
	return env, nil
}

func joinList(folders []string) string { return strings.Join(folders, string(filepath.ListSeparator)) }

// withTwins puts before each folder of another checkout the same folder of the target, if the target has it.
func (t Target) withTwins(folders []string) []string {
	var all []string
	for _, folder := range folders {
		if twin := t.twin(folder); twin != "" && text.Exists(twin) {
			all = append(all, twin)
		}
		all = append(all, folder)
	}
	return all
}

// twin returns a path of one of the sources as it would be in the target, or "" for any other path.
func (t Target) twin(path string) string {
	path = resolve(path)
	if _, ours := within(path, resolve(t.Root)); ours {
		return ""
	}

	for _, source := range t.Sources {
		if rel, ok := within(path, resolve(source)); ok {
			return filepath.Join(t.Root, rel)
		}
	}
	return ""
}

func resolve(path string) string {
	resolved, _ := filepath.EvalSymlinks(path) // A path that does not exist stays as it is.
	return cmp.Or(resolved, path)
}

// within returns a path from a folder, and whether it is in that folder.
func within(path, folder string) (string, bool) {
	rel, err := filepath.Rel(folder, path)
	return rel, err == nil && filepath.IsLocal(rel)
}

// writeHook returns the folder that holds sitecustomize.py and the paths for it to read.
func (t Target) writeHook() (string, error) {
	checkouts := struct {
		Target  string   `json:"target"`
		Sources []string `json:"sources"`
	}{Target: resolve(t.Root)}
	for _, source := range t.Sources {
		checkouts.Sources = append(checkouts.Sources, resolve(source))
	}
	encoded, err := json.Marshal(checkouts)
	if err != nil {
		return "", err
	}

	dir := filepath.Join(t.GitDir, "loopty", "python")
	if err := update(filepath.Join(dir, "checkouts.json"), encoded); err != nil {
		return "", err
	}
	return dir, update(filepath.Join(dir, "sitecustomize.py"), siteCustomize)
}

// update writes a file, unless it has that content already.
func update(path string, content []byte) error {
	if old, err := os.ReadFile(path); err == nil && slices.Equal(old, content) {
		return nil
	}
	return text.WriteFile(path, content)
}

// Check refuses a target in which Node would load the user's code. Node looks for packages in every folder above, so a
// worktree inside the checkout finds its node_modules, where a workspace's packages are links to their source.
func (t Target) Check() error {
	for _, source := range t.Sources {
		if _, nested := within(resolve(t.Root), resolve(source)); !nested {
			continue
		}

		modules := filepath.Join(source, "node_modules")
		for _, name := range packagesIn(modules) {
			twin := t.twin(filepath.Join(modules, name))
			rel, _ := within(twin, t.Root)
			isOwnCode := twin != "" && !strings.HasPrefix(rel, "node_modules") && text.Exists(twin)

			if isOwnCode && !text.Exists(filepath.Join(t.Root, "node_modules", name)) {
				install := cmp.Or(infer.Propose(t.Root).Setup, "npm install")
				return stage.Stopf(stage.Usage, "in this worktree, Node would load %s from your checkout, "+
					"so the checks would not test the agent's work", name).
					Hintf("give the worktree its own packages, as with --setup %s", text.Quote(install))
			}
		}
	}
	return nil
}

// packagesIn lists the packages in a node_modules folder, if there is one.
func packagesIn(modules string) []string {
	entries, _ := os.ReadDir(modules)

	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "@") {
			names = append(names, entry.Name())
			continue
		}
		for _, name := range packagesIn(filepath.Join(modules, entry.Name())) {
			names = append(names, entry.Name()+"/"+name)
		}
	}
	return names
}
