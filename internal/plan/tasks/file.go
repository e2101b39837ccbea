package tasks

import (
	"cmp"
	"os"
	"path/filepath"

	"loopty/internal/git"
	"loopty/internal/plan"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// A Source says where a plan is written down.
type Source struct {
	Project run.Project
	Run     run.Run
	// InWorktree is set for a run that has a worktree, or would have.
	InWorktree bool
	// Wording is the goal, and GoalFile holds it. GoalFile is "" for a goal that came from a ticket.
	Wording  string
	GoalFile string
	// IsUnwritten is set under --dry-run for a goal that was given to -g, and is not in its file yet.
	IsUnwritten bool
	// TasksFile is a plan apart from the goal, or "".
	TasksFile string
}

// SourceOf returns the source of a run's plan.
func SourceOf(run workspace.Options, wording, tasksFile string) Source {
	return Source{
		Project:    run.Project,
		Run:        run.Run,
		InWorktree: run.Settings.Worktree,
		Wording:    wording,
		GoalFile:   run.GoalFile,
		TasksFile:  tasksFile,
	}
}

// A file is the one in which a run's tasks are ticked. A run in a worktree ticks its own, and leaves the user's alone.
type file struct {
	path string
	// shown is the path as the agent would type it.
	shown string
	// tracked is the path from the checkout's root if the branch has the file, and otherwise "".
	tracked string
	// isApart is set if the file is not the goal.
	isApart bool
	// mayBeReadOnly is set for a file that a confined agent cannot write.
	mayBeReadOnly bool
	// isGone is set once the plan is finished, and its file has been moved elsewhere.
	isGone bool

	// data is what the file should hold now, and given what it held before the try under way.
	data, given []byte
}

// Check refuses a plan that cannot be read, and warns of what looks like a task and is not counted.
func (s Source) Check(warn func(format string, args ...any)) error {
	const howToWrite = "write tasks as `- [ ] ...` lines, or in JSON as objects with a \"title\" and \"passes\": false"

	document, name := s.Wording, text.Relative(s.GoalFile)
	if s.TasksFile != "" {
		read, err := text.ReadFile(s.TasksFile, text.MaxFile)
		if err != nil {
			return stage.Stopf(stage.Usage, "--tasks: %v", err).Hintf("name a plan, or an empty file for the agent to fill")
		}
		document, name = read, text.Relative(s.TasksFile)
	}

	p := plan.Parse(document)
	if p.Err != nil {
		return stage.Stopf(stage.Usage, "the plan in %s cannot be read: %v", name, p.Err).Hintf(howToWrite)
	}
	if s.TasksFile != "" && len(p.Boxes()) == 0 && !p.IsBlank() {
		return stage.Stopf(stage.Usage, "--tasks: %s is not empty, but has no task that can be ticked", name).
			Hintf(howToWrite)
	}

	if len(p.Uncounted) > 0 {
		warn("not counted as tasks in %s: %s", name, leftOut(p))
	}
	return nil
}

// Outside returns the plan's path from the repository's root, which must be kept out of the tree that is judged.
func (s Source) Outside() []string {
	if name := s.inRepository(); s.hasPlan() && name != "" {
		return []string{name}
	}
	return nil
}

func (s Source) hasPlan() bool { return s.TasksFile != "" || len(plan.Parse(s.Wording).Boxes()) > 0 }

func (s Source) isTicket() bool { return s.GoalFile == "" && s.TasksFile == "" }

// original returns the user's own file, or "".
func (s Source) original() string { return resolved(cmp.Or(s.TasksFile, s.GoalFile)) }

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); path != "" && err == nil {
		return target
	}
	return path
}

// inRepository returns the original's path from the repository's root, or "" if it is elsewhere.
func (s Source) inRepository() string {
	name, err := filepath.Rel(s.Project.Git().Root, s.original())
	if err != nil || !filepath.IsLocal(name) {
		return ""
	}
	return name
}

// find returns the zero file for a goal with no plan.
func (s Source) find(goalID string) (file, error) {
	if !s.hasPlan() {
		return file{}, nil
	}

	f := file{path: s.original(), isApart: s.TasksFile != "" && resolved(s.TasksFile) != resolved(s.GoalFile)}
	f.data = []byte(s.Wording)
	if data, err := readFile(f.path); err == nil && (f.isApart || !s.IsUnwritten) {
		f.data = data
	}

	checkout, dir := s.Project.Git(), s.Project.Dir
	root := s.Project.WorktreeDir(s.Run)
	if s.InWorktree && s.Project.Repo != nil {
		checkout = cmp.Or(workspace.WorktreeOf(s.Project, s.Run), checkout)
		dir = s.Project.DirIn(root)
	}
	if name := s.inRepository(); name != "" && checkout.Resolve("HEAD:"+name) != "" {
		f.tracked = name
	}

	if hasOwnCopy := s.InWorktree || f.path == ""; hasOwnCopy {
		f.path = run.PlanCopy(dir, text.Hash(goalID)+cmp.Or(filepath.Ext(f.path), ".md"))
		if f.tracked != "" {
			f.path = filepath.Join(root, f.tracked)
		}
		if err := f.takeUpOwnCopy(); err != nil {
			return file{}, err
		}
	}

	f.given = f.data
	f.shown = f.path
	if name, err := filepath.Rel(dir, f.path); err == nil && filepath.IsLocal(name) {
		f.shown = name
	}
	f.mayBeReadOnly = filepath.IsAbs(f.shown) || git.IsOurs(f.shown)
	return f, nil
}

// takeUpOwnCopy goes on from what a run's own copy holds. The wording of a goal is always the user's.
func (f *file) takeUpOwnCopy() (err error) {
	own, unreadable := readFile(f.path)
	switch {
	case unreadable != nil:
	case f.isApart:
		f.data = own
	default:
		f.data, err = plan.CopyTicks(f.data, plan.ParseFile(own))
	}
	return err
}

// readFile returns the bytes of a file that is text and not too large.
func readFile(path string) ([]byte, error) {
	if _, err := text.ReadFile(path, text.MaxFile); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}
