package tasks

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/plan"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
	"loopty/internal/workspace/keep"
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
	// asOf is the latest commit whose changes to the file are in data.
	asOf string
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
func (s Source) inRepository() string { return below(s.Project.Git().Root, s.original()) }

// below returns a path as it is named from a folder, or "" if it is not in that folder.
func below(dir, path string) string {
	name, err := filepath.Rel(dir, path)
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
		// The run goes on from what its own copy holds. The wording of a goal is always the user's.
		switch own, err := readFile(f.path); {
		case err != nil:
		case f.isApart:
			f.data = own
		default:
			if f.data, err = plan.CopyTicks(f.data, plan.ParseFile(own)); err != nil {
				return file{}, err
			}
		}
	}

	f.given = f.data
	f.shown = cmp.Or(below(dir, f.path), f.path)
	f.mayBeReadOnly = filepath.IsAbs(f.shown) || git.IsOurs(f.shown)
	return f, nil
}

// readFile returns the bytes of a file that is text and not too large.
func readFile(path string) ([]byte, error) {
	if _, err := text.ReadFile(path, text.MaxFile); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// A Reopening takes an iteration's ticks out of its plan, for `loopty undo`.
//
// The ticks are not left to git's revert. Git may not track the plan, and where it does, a later tick on the next
// line would be a conflict.
type Reopening struct {
	entry stage.Entry
	// path is the plan's file, or "" if there is nothing to open.
	path string
	// name is its path from the checkout's root, or "" if it is elsewhere.
	name string
	// oldName is the name that it had in the iteration, if it has been moved since.
	oldName string
	// isLatest is set if this is the plan that `loopty status` shows.
	isLatest bool
}

// NewReopening finds the plan in which an iteration ticked.
func NewReopening(p run.Project, r run.Run, inWorktree bool, e stage.Entry) Reopening {
	checkout, dir := p.Git(), p.Dir
	if inWorktree {
		checkout = cmp.Or(workspace.WorktreeOf(p, r), checkout)
		dir = p.DirIn(p.WorktreeDir(r))
	}

	// The journals of 0.3 do not name the plan. It was most likely the file of the latest goal.
	path, last := e.Plan, r.ReadLive()
	if path == "" && !inWorktree {
		path = cmp.Or(last.GoalFile, p.GoalFile())
	}
	if path != "" && !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}

	hasItsTicks := func(_ string, p plan.Plan) bool { return len(tickedBy(e, p)) > 0 }
	oldName := ""
	if path != "" && !text.Exists(path) {
		oldName = below(checkout.Root, path)
		path = findMoved(checkout, path, e.Commit, hasItsTicks)
	}
	if data, _ := readFile(path); !hasItsTicks(path, plan.ParseFile(data)) {
		return Reopening{}
	}

	o := Reopening{entry: e, path: resolved(path), oldName: oldName}
	o.isLatest = last.Tasks != nil && last.Goal == e.GoalTitle && last.GoalNumber == e.GoalNumber
	o.name = below(checkout.Root, o.path)
	return o
}

// findMoved returns the path to which a plan's file has been moved since a commit, or "". Its name may have gained a
// date at its start. IsIt is given each such file's path from the checkout's root.
func findMoved(checkout *git.Repo, from, since string, isIt func(name string, p plan.Plan) bool) string {
	files, _ := checkout.WorkingFiles() // If git cannot list them, the plan counts as deleted.
	for _, name := range files {
		if !strings.HasSuffix(name, filepath.Base(from)) || checkout.Resolve(since+":"+name) != "" {
			continue
		}

		path := filepath.Join(checkout.Root, name)
		if data, _ := readFile(path); isIt(name, plan.ParseFile(data)) {
			return path
		}
	}
	return ""
}

// tickedBy returns the boxes of a plan that an iteration ticked, and that are still ticked.
func tickedBy(e stage.Entry, p plan.Plan) []plan.Box {
	var boxes []plan.Box
	for _, name := range e.BoxesTicked() {
		same := slices.DeleteFunc(boxesNamed(p, name), func(b plan.Box) bool { return !b.Done || slices.Contains(boxes, b) })
		if len(same) > 0 {
			boxes = append(boxes, same[len(same)-1])
		}
	}
	return boxes
}

// Opens reports whether there is a tick to take out.
func (o Reopening) Opens() bool { return o.path != "" }

// Outside returns the plan's paths from the checkout's root, since the revert must leave that file alone.
func (o Reopening) Outside() []string {
	return slices.DeleteFunc([]string{o.name, o.oldName}, func(name string) bool { return name == "" })
}

// Include adds the opened boxes to the next commit, if git tracks the plan.
func (o Reopening) Include(w *workspace.Workspace) error {
	onBranch := w.Head() + ":" + o.name
	if o.name == "" || w.Repo().Resolve(onBranch) == "" {
		return nil
	}

	committed, err := w.Repo().Show(onBranch)
	if err != nil {
		return fmt.Errorf("reading %s from the branch: %w", o.name, err)
	}
	opened, err := o.reopened(committed)
	if err != nil || bytes.Equal(opened, committed) {
		return err
	}
	return w.Include(o.name, opened)
}

// Write opens the boxes in the plan's file, and notes in the run's state how the plan then stands.
func (o Reopening) Write(g *keep.Ledger, state *run.Live) error {
	if !o.Opens() {
		return nil
	}

	data, err := readFile(o.path)
	if err == nil {
		data, err = o.reopened(data)
	}
	if err != nil {
		return fmt.Errorf("opening the task again in %s: %w", text.Relative(o.path), err)
	}

	l := List{file: file{path: o.path, shown: text.Relative(o.path)}, guard: g}
	l.options.GoalFile = o.path
	if err := l.store(data); err != nil {
		return err
	}
	if o.isLatest {
		l.showIn(state)
	}
	return nil
}

func (o Reopening) reopened(data []byte) ([]byte, error) {
	return plan.Untick(data, tickedBy(o.entry, plan.ParseFile(data)))
}
