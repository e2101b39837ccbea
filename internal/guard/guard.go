// Package guard puts back the files that an agent may not change: the goal, the settings, the prompts and the journal.
//
// It compares bytes, since a comparison cannot miss an event. It saves what it replaces,
// since the change may have been the user's.
package guard

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"loopty/internal/project"
	"loopty/internal/text"
)

// A Guard watches the files of one run.
type Guard struct {
	run  project.Run
	warn func(format string, args ...any)
	// afterCheck puts back what the guard does not know of.
	afterCheck func() error

	// files are checked after every call. Older journals are only in the copy on disk,
	// which is checked when the run ends and outlives a kill.
	files originals
	// folders may gain no new file.
	folders []string
	// others are the project's other runs, whose journals come back if they vanish.
	others []project.Run
}

// New returns a guard that watches nothing yet.
func New(r project.Run, warn func(format string, args ...any), afterCheck func() error) *Guard {
	return &Guard{run: r, warn: warn, afterCheck: afterCheck, files: originals{}}
}

// A Scope says what a run's guard is for.
type Scope struct {
	Project  project.Project
	GoalFile string
	// InWorktree is set for a run that shares the project's files with other runs, and with their user.
	InWorktree bool
	// Recent holds the paths of the latest journals.
	Recent []string
}

// Start takes the files in scope to be as they should be, and saves a copy of them.
func (g *Guard) Start(scope Scope) error {
	p := scope.Project
	var files []string
	if !scope.InWorktree {
		files = []string{scope.GoalFile, p.GoalFile(), p.ConfigFile(), p.IgnoreFile(), g.run.SummaryFile()}
		g.folders = []string{p.PromptsDir()}
		g.others = slices.DeleteFunc(p.Runs(), func(r project.Run) bool { return !text.Exists(r.JournalDir()) })
	} else if filepath.Dir(scope.GoalFile) == g.run.RecordDir {
		files = []string{scope.GoalFile}
	}
	files = append(files, project.MarkdownIn(g.folders...)...)

	g.files = originals{}
	for _, path := range slices.Concat(files, scope.Recent) {
		g.files[path] = readOriginal(path)
	}

	if err := writeCopy(g.run, slices.Concat(files, project.MarkdownIn(g.run.JournalDir()))); err != nil {
		return fmt.Errorf("saving a copy of the guarded files: %w", err)
	}
	return nil
}

// Watch guards more files until the returned function is called.
func (g *Guard) Watch(paths []string) (release func()) {
	paths = slices.DeleteFunc(slices.Clone(paths), g.files.has)
	for _, path := range paths {
		g.files[path] = readOriginal(path)
	}

	return func() {
		for _, path := range paths {
			g.Forget(path)
		}
	}
}

// Add guards a file that loopty has just written.
func (g *Guard) Add(path string, data []byte) error {
	g.files[path] = original{Path: path, Data: data}
	if err := appendToCopy(g.run, g.files[path]); err != nil {
		return fmt.Errorf("saving a copy of %s: %w", text.Relative(path), err)
	}
	return nil
}

// Expect guards a file as holding other bytes from now on, under its own name and through any link to it.
// It does not write the file.
func (g *Guard) Expect(path string, data []byte) error {
	changed := originals{path: {Path: path, Data: data}}
	for name, o := range g.files {
		if target, _ := filepath.EvalSymlinks(name); target == path {
			changed[name] = original{Path: name, Data: data, Link: o.Link}
		}
	}

	for name, o := range changed {
		g.files[name] = o
		if err := appendToCopy(g.run, o); err != nil {
			return fmt.Errorf("saving a copy of %s: %w", text.Relative(name), err)
		}
	}
	return nil
}

// Forget stops checking a file after every call.
func (g *Guard) Forget(path string) { delete(g.files, path) }

// Check restores the files that are held in memory, and warns if any had changed.
func (g *Guard) Check() error {
	wanted := maps.Clone(g.files)
	wanted.forbidOthersIn(g.folders...)

	if err := wanted.restore(g.run, g.warn); err != nil {
		return err
	}
	return g.afterCheck()
}

// CheckAll restores the older journals too, and takes out any that loopty did not write.
func (g *Guard) CheckAll() error {
	wanted, err := readCopy(g.run)
	if err != nil {
		return fmt.Errorf("reading the copy of the guarded files: %w", err)
	}
	wanted.forbidOthersIn(g.run.JournalDir())

	for _, other := range g.others {
		if !text.Exists(other.JournalDir()) {
			maps.Copy(wanted, journalsOf(other))
		}
	}

	maps.Copy(wanted, g.files)
	return wanted.restore(g.run, g.warn)
}

// journalsOf returns another run's journals as its own guard last saw them.
func journalsOf(r project.Run) originals {
	saved, _ := readCopy(r)
	maps.DeleteFunc(saved, func(path string, _ original) bool { return filepath.Dir(path) != r.JournalDir() })
	return saved
}
