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

	"loopty/internal/check/secret"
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
func BranchFor(title string) string { return "loop/" + text.Slug(secret.Hide(title)) }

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

// UsersWorktrees is the value of --worktree-dir that puts worktrees in the user's state folder.
// Inside the checkout, test runners such as Jest would collect the tests in them too.
func UsersWorktrees() string {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "loopty", "worktrees")
	}
	return DefaultUsersWorktrees
}

// DefaultUsersWorktrees is the same on every machine, so it can stand in a project's settings.
const DefaultUsersWorktrees = "~/.local/state/loopty/worktrees"

// WorktreeDir returns where a run's worktree is. For a run that has none, it is where --worktree alone would put it.
func (p Project) WorktreeDir(r Run) string {
	recorded, _ := os.ReadFile(r.worktreeFile())
	switch dir := string(recorded); {
	case filepath.IsLocal(dir) && text.Exists(filepath.Join(p.Dir, dir)):
		return filepath.Join(p.Dir, dir)
	case filepath.IsAbs(dir) && p.Repo.OwnsWorktree(dir): // A copy of the repository leaves it to the original.
		return dir
	}
	return p.File("worktrees", r.Folder)
}

// WorktreeFor returns where a run's worktree is, or else where --worktree-dir would have it made.
func (p Project) WorktreeFor(r Run, setting string) (string, error) {
	existing := p.WorktreeDir(r)
	if setting == "" || text.Exists(existing) {
		return existing, nil
	}

	dir := setting
	if rest, inHome := strings.CutPrefix(setting+"/", "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", stage.Stopf(stage.Usage, "there is no place for a worktree: %v", err).
				Hintf("set HOME, or name a folder with --worktree-dir")
		}
		dir = filepath.Join(home, rest)
	} else if !filepath.IsAbs(dir) {
		dir = filepath.Join(p.Dir, dir)
	}

	// A folder outside the project may serve many, whose branches have the same names.
	if dir = withoutLinks(dir); strings.HasPrefix(dir, p.Dir+"/") {
		return filepath.Join(dir, r.Folder), nil
	}
	return filepath.Join(dir, filepath.Base(p.Dir)+"-"+text.Hash(p.Dir), r.Folder), nil
}

// withoutLinks resolves as much of a path as exists, since git and the agents will know it in that form.
func withoutLinks(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil || path == filepath.Dir(path) {
		return cmp.Or(resolved, path)
	}
	return filepath.Join(withoutLinks(filepath.Dir(path)), filepath.Base(path))
}

// RecordWorktree notes where a run's worktree is, so that it is found whatever the settings are later.
func (p Project) RecordWorktree(r Run, dir string) error {
	if dir == p.File("worktrees", r.Folder) {
		return nil
	}

	// A path from the project's folder stays true when the repository is moved.
	if within, isInside := strings.CutPrefix(dir, p.Dir+"/"); isInside {
		dir = within
	}
	if err := text.WritePrivate(r.worktreeFile(), []byte(dir)); err != nil {
		return fmt.Errorf("recording where the worktree is: %w", err)
	}
	return nil
}

func (r Run) worktreeFile() string { return r.StateFile("worktree") }

func (r Run) baseFile() string { return r.StateFile("base") }

// RecordBase notes the branch that is checked out as the base of a run whose own branch is about to be made from it.
func (p Project) RecordBase(r Run) error {
	_, current := p.Repo.Head()
	if r.Name == DefaultRun || current == "" || p.Repo.HasBranch(r.Name) {
		return nil
	}
	return text.WritePrivate(r.baseFile(), []byte(current+"\n"))
}

// BaseOf returns the branch that a run's branch was made from. If that is unknown or gone, it is the default branch.
func (p Project) BaseOf(r Run) string {
	data, _ := os.ReadFile(r.baseFile())
	base := strings.TrimSpace(string(data))
	if !p.Repo.HasBranch(base) {
		base = ""
	}
	return cmp.Or(base, p.Repo.DefaultBranch())
}
