package run

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

var (
	toFolder   = strings.NewReplacer("+", "++", "/", "+")
	fromFolder = strings.NewReplacer("++", "+", "+", "/")
)

// Run returns the run on a branch. No branch means the default run.
func (p Project) Run(branch string) Run {
	name := cmp.Or(branch, DefaultRun)
	r := Run{Name: name, Folder: toFolder.Replace(name), RecordDir: p.File()}
	if name != DefaultRun {
		r.RecordDir = p.File("runs", r.Folder)
	}
	if p.Repo != nil {
		r.StateDir = filepath.Join(p.statesDir(), r.Folder+p.stateSuffix())
	}
	return r
}

// BranchFor names the branch of a goal that is given a worktree and no branch.
func BranchFor(title string) string { return "loop/" + text.Slug(title) }

// statesDir holds the private state of every run of every project in the checkout.
func (p Project) statesDir() string { return filepath.Join(p.Repo.GitDir, "loopty", "runs") }

var ofNestedProject = regexp.MustCompile(`@[0-9a-f]{12}$`)

// stateSuffix tells apart the runs of projects that share a repository.
func (p Project) stateSuffix() string {
	if p.Dir == p.Repo.Root {
		return ""
	}
	return "@" + text.Hash(p.Relative(p.Dir))
}

// Runs lists the project's runs, the default first.
func (p Project) Runs() []Run {
	runs := []Run{p.Run(DefaultRun)}
	folders, _ := os.ReadDir(p.File("runs"))
	for _, folder := range folders {
		if folder.IsDir() {
			runs = append(runs, p.Run(fromFolder.Replace(folder.Name())))
		}
	}
	if p.Repo == nil {
		return runs
	}

	// A run under way may have no record: it has yet to finish an iteration, or its agent deleted .loopty/.
	folders, _ = os.ReadDir(p.statesDir())
	for _, folder := range folders {
		if ofNestedProject.FindString(folder.Name()) != p.stateSuffix() {
			continue
		}

		r := p.Run(fromFolder.Replace(strings.TrimSuffix(folder.Name(), p.stateSuffix())))
		if r.ReadLive().unfinished() && !slices.Contains(runs, r) {
			runs = append(runs, r)
		}
	}
	return runs
}

// RunsWithWorktrees lists the runs that have a worktree, in .loopty/ or elsewhere.
func (p Project) RunsWithWorktrees() []Run {
	if p.Repo == nil {
		return nil
	}

	// A run that ended before its first iteration has a worktree and no record.
	var runs []Run
	for _, dir := range []string{p.File("worktrees"), p.statesDir()} {
		folders, _ := os.ReadDir(dir)
		for _, folder := range folders {
			r := p.Run(fromFolder.Replace(strings.TrimSuffix(folder.Name(), p.stateSuffix())))
			if folder.IsDir() && text.Exists(p.WorktreeDir(r)) && !slices.Contains(runs, r) {
				runs = append(runs, r)
			}
		}
	}
	return runs
}

// PickRun returns the named run. With no name it returns the live one, or else the newest.
func (p Project) PickRun(name string) (Run, error) {
	runs := p.Runs()
	if name == "" {
		return Likeliest(runs), nil
	}

	var names []string
	for _, r := range runs {
		if r.Name == name {
			return r, nil
		}
		names = append(names, r.Name)
	}
	return Run{}, stage.Stopf(stage.Usage, "there is no run named %q", name).
		Hintf("the runs here are %s", text.List(names))
}

// Likeliest returns the live one of some runs, or else the one that was used last.
func Likeliest(runs []Run) Run {
	live := slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return !r.ReadLive().Running() })
	if len(live) > 0 {
		runs = live
	}
	return slices.MaxFunc(runs, func(a, b Run) int { return a.lastUsed().Compare(b.lastUsed()) })
}

func (r Run) lastUsed() time.Time {
	var used time.Time
	for _, path := range []string{r.SummaryFile(), r.JournalDir(), r.liveFile(), r.refusalFile()} {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(used) {
			used = info.ModTime()
		}
	}
	return used
}

// RetireRun renames a run whose branch is gone. Otherwise a reopened item would find its stages already passed.
func (p Project) RetireRun(branch string) error {
	old := p.Run(branch)
	if !old.HasJournal() || p.Repo.HasBranch(branch) {
		return nil
	}

	retired := old
	for n := 1; retired.HasJournal(); n++ {
		retired = p.Run(fmt.Sprintf("%s.old-%d", branch, n))
	}

	_ = os.Rename(old.StateDir, retired.StateDir) // A fresh clone has none.
	return os.Rename(old.RecordDir, retired.RecordDir)
}

// LockedBy is the refusal of a start while another run works in the same tree.
func LockedBy(pid int) *stage.Stop {
	return stage.Stopf(stage.Locked, "another run (pid %d) is working in this tree", pid).
		Hintf("see it with loopty status, end it with loopty stop, or run beside it with --worktree")
}
