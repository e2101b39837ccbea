package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A project is the folder that holds .loopty/, or will. Its repo is nil outside any repository.
type project struct {
	dir  string
	repo *git.Repo
}

// findProject looks for .loopty/ from the current folder up to the repository's root.
func findProject() (project, error) {
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here) // As git names it.
	}
	if err != nil {
		return project{}, err
	}
	repo, err := git.Open(here)
	if errors.Is(err, git.ErrNoRepo) {
		return project{dir: here}, nil
	}
	if err != nil {
		return project{}, err
	}
	for dir := here; len(dir) > len(repo.Root); dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, ".loopty")); err == nil && info.IsDir() {
			return project{dir, repo}, nil
		}
	}
	return project{repo.Root, repo}, nil
}

// file names a path in .loopty/.
func (p project) file(elem ...string) string {
	return filepath.Join(append([]string{p.dir, ".loopty"}, elem...)...)
}

// relative names a path from the repository's root.
func (p project) relative(path string) string {
	rel, _ := filepath.Rel(p.repo.Root, path)
	return rel
}

// anchor rewrites the globs that are absolute paths in the repository, to start from its root.
// Where /app has a folder app, /app/models already starts there.
func (p project) anchor(globs []string) {
	if p.repo == nil || len(globs) == 0 {
		return
	}
	if _, err := os.Lstat(filepath.Join(p.repo.Root, p.repo.Root)); err == nil {
		return
	}
	for i, glob := range globs {
		dir, _ := filepath.EvalSymlinks(filepath.Dir(glob))
		if glob = filepath.Join(cmp.Or(dir, filepath.Dir(glob)), filepath.Base(glob)); strings.HasPrefix(glob, p.repo.Root+"/") {
			globs[i] = strings.TrimPrefix(glob, p.repo.Root)
		}
	}
}

const defaultRun = "default"

// A run is one journal folder, across any number of invocations.
type run struct {
	// folder is the name as one element of a path or a ref.
	name, folder string
	// record holds the journal and the summary. state is private, and "" outside a repository.
	record, state string
}

var (
	toFolder   = strings.NewReplacer("+", "++", "/", "+")
	fromFolder = strings.NewReplacer("++", "+", "+", "/")
)

func (p project) run(name string) run {
	r := run{name: name, folder: toFolder.Replace(name), record: p.file()}
	if name != defaultRun {
		r.record = p.file("runs", r.folder)
	}
	if p.repo != nil {
		r.state = filepath.Join(p.repo.GitDir, "loopty", "runs", r.folder)
		if p.dir != p.repo.Root {
			r.state += "@" + text.Hash(p.relative(p.dir))
		}
	}
	return r
}

func (r run) journalDir() string  { return filepath.Join(r.record, "journal") }
func (r run) summaryFile() string { return filepath.Join(r.record, "last-run-summary.md") }

// private names a path in the run's state. It is "" outside a repository, where there is none.
func (r run) private(elem ...string) string {
	if r.state == "" {
		return ""
	}
	return filepath.Join(append([]string{r.state}, elem...)...)
}

// runs lists the project's runs, the default first.
func (p project) runs() []run {
	runs := []run{p.run(defaultRun)}
	folders, _ := os.ReadDir(p.file("runs"))
	for _, folder := range folders {
		if folder.IsDir() {
			runs = append(runs, p.run(fromFolder.Replace(folder.Name())))
		}
	}
	// A run under way may have no record: it has yet to finish an iteration, or its agent deleted .loopty/.
	folders, _ = os.ReadDir(filepath.Dir(runs[0].state))
	_, suffix, _ := strings.Cut(filepath.Base(runs[0].state), "@")
	for _, folder := range folders {
		r := p.run(fromFolder.Replace(strings.TrimSuffix(folder.Name(), "@"+suffix)))
		if state := r.readLive(); state.Process.PID != 0 && state.Reason == "" && !slices.Contains(runs, r) {
			runs = append(runs, r)
		}
	}
	return runs
}

// pickRun returns the named run; with no name the live one, else the newest.
func (p project) pickRun(name string) (run, error) {
	var picked run
	var newest time.Time
	var names []string
	for i, r := range p.runs() {
		if names = append(names, r.name); r.name == name {
			return r, nil
		}
		var used time.Time
		for _, path := range []string{r.summaryFile(), r.journalDir(), r.private("live.yaml")} {
			if info, err := os.Stat(path); err == nil && info.ModTime().After(used) {
				used = info.ModTime()
			}
		}
		if r.readLive().running() {
			used = used.AddDate(1000, 0, 0)
		}
		if i == 0 || used.After(newest) {
			picked, newest = r, used
		}
	}
	if name != "" {
		return run{}, stage.Stopf(stage.Usage, "there is no run named %q", name).Hintf("the runs here are %s", text.List(names))
	}
	return picked, nil
}
