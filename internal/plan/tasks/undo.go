package tasks

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"loopty/internal/plan"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
	"loopty/internal/workspace/keep"
)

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

	data, _ := readFile(path)
	if len(tickedBy(e, plan.ParseFile(data))) == 0 {
		return Reopening{}
	}

	o := Reopening{entry: e, path: resolved(path)}
	o.isLatest = last.Tasks != nil && last.Goal == e.GoalTitle && last.GoalNumber == e.GoalNumber
	if name, err := filepath.Rel(checkout.Root, o.path); err == nil && filepath.IsLocal(name) {
		o.name = name
	}
	return o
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

// Outside returns the plan's path from the checkout's root, since the revert must leave that file alone.
func (o Reopening) Outside() []string {
	if o.name == "" {
		return nil
	}
	return []string{o.name}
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
