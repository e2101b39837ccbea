// Package tasks follows a run's plan from one iteration to the next: which task comes now, which ticks stay, and
// when the plan is finished.
//
// The plan's file says which tasks are done, so the user can tick, untick and add tasks between invocations. The
// journal says how each task has fared. The file is no part of the tree that the checks judge, so an agent's ticks
// are taken out of it at once, and written again only when its work has been kept.
package tasks

import (
	"errors"
	"fmt"
	"slices"

	"loopty/internal/check/secret"
	"loopty/internal/journal"
	"loopty/internal/plan"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
	"loopty/internal/workspace/keep"
)

// A task is passed over after so many iterations in a row that keep no work, or that keep work and tick nothing.
const (
	mostMisses   = 3
	mostUnticked = 5
)

// A List is the plan of one run.
type List struct {
	options Options
	file    file
	// plan is what the file holds between tries.
	plan plan.Plan

	// history says how each task has fared, by its name.
	history map[string]fate
	// wasOpen is set if the journal shows that this goal has had an open task.
	wasOpen bool

	// edit is what the try under way did to the file, or nil between tries.
	edit *plan.Edit
	// isFiledAway is set if that try has finished the plan, and moved its file elsewhere.
	isFiledAway bool

	// These three are set by Start.
	work     *workspace.Workspace
	guard    *keep.Ledger
	progress *progress.Reporter
}

// A fate is how the latest tries at a task have gone.
type fate struct {
	// misses counts the tries in a row that kept no work, and unticked those that kept work and ticked nothing.
	misses   int
	unticked int
	// isGivenUp is set once this invocation has passed the task over.
	isGivenUp bool
}

func (f fate) isPassedOver() bool { return f.misses >= mostMisses || f.unticked >= mostUnticked }

// Options says which plan a run has.
type Options struct {
	Source
	Goal journal.Goal
	// Patient is set if no task may be passed over.
	Patient bool
}

// Read returns a run's plan, or nil if its goal is an ordinary one. It changes nothing.
func Read(o Options) (*List, error) {
	f, err := o.find(o.Goal.ID())
	if isOrdinary := f.path == ""; isOrdinary || err != nil {
		return nil, err
	}

	l := &List{options: o, file: f, history: map[string]fate{}}
	l.hold(f.data)

	log, err := journal.Read(o.Run.JournalDir(), journal.Quietly)
	if err != nil {
		return nil, err
	}
	for _, e := range log.Entries {
		if o.Goal.Owns(e) {
			l.learn(e)
		}
	}
	if err := l.recoverTicks(log.Latest()); err != nil {
		return nil, err
	}

	if wasDoneAlready := l.AllowsEnd(false) && !l.wasOpen; wasDoneAlready && o.TasksFile == "" {
		return nil, nil
	}
	return l, nil
}

// hold takes data to be the plan. A ticket is one piece of work, so all of its boxes are criteria.
func (l *List) hold(data []byte) {
	l.file.data = data
	l.plan = plan.ParseFile(data)

	if l.options.isTicket() {
		l.plan.Criteria, l.plan.Tasks = l.plan.Boxes(), nil
	}
}

// learn takes the goal's entries, oldest first.
func (l *List) learn(e stage.Entry) {
	l.wasOpen = l.wasOpen || e.Task != ""

	// A note from the user, or a goal that was sharpened since, may be what a task was waiting for.
	if len(e.Steering) > 0 || e.Goal != l.options.Goal.Hash {
		clear(l.history)
	}
	if e.Task == "" {
		return
	}

	f := l.history[e.Task]
	wasFairTry := !e.Uncounted && e.Question == "" && e.Outcome != stage.Errored
	switch {
	case e.TicksStay(), e.Outcome == stage.Undone:
		f = fate{}
	case e.Outcome == stage.Kept:
		f = fate{unticked: f.unticked + 1}
	case wasFairTry:
		f.misses++
	}
	l.history[e.Task] = f
}

// recoverTicks makes the ticks of an iteration that was killed after its commit and before they were written.
func (l *List) recoverTicks(last stage.Entry) error {
	if wasSettled := last.Tasks != nil; wasSettled || !last.TicksStay() || !l.options.Goal.Owns(last) {
		return nil
	}

	var missing []plan.Box
	isDone := func(b plan.Box) bool { return b.Done }
	for _, name := range last.BoxesTicked() {
		if same := boxesNamed(l.plan, name); len(same) > 0 && !slices.ContainsFunc(same, isDone) {
			missing = append(missing, same[0])
		}
	}

	ticked, err := plan.Tick(l.file.data, missing)
	if err != nil {
		return err
	}
	l.hold(ticked)
	return nil
}

// Start puts the plan's file in place and under guard, and says how it was read.
func (l *List) Start(w *workspace.Workspace, g *keep.Ledger, p *progress.Reporter) error {
	l.work = w
	l.guard = g
	l.progress = p
	l.file.asOf = w.Head()

	if err := l.store(l.file.data); err != nil {
		return err
	}
	p.Log("plan", l.Reading())
	l.showIn(w.Live)
	w.Live.TasksFile = l.options.TasksFile
	return w.Run.SaveLive(w.Live)
}

// current returns the task to work on, if one is left. A task that an earlier invocation passed over is tried
// again, after all the others.
func (l *List) current() (task plan.Task, isLeft bool) {
	ready := l.ready()
	if len(ready) == 0 {
		return plan.Task{}, false
	}

	fresh := slices.IndexFunc(ready, func(t plan.Task) bool { return !l.isPassedOver(t) })
	return ready[max(fresh, 0)], true
}

// ready returns the open tasks that wait for no other, less those that this invocation has given up on.
func (l *List) ready() []plan.Task {
	open := l.OpenTitles()
	return slices.DeleteFunc(l.plan.Open(), func(t plan.Task) bool {
		waits := slices.ContainsFunc(t.Needs, func(title string) bool { return slices.Contains(open, nameOf(title)) })
		return waits || l.history[nameOf(t.Title)].isGivenUp
	})
}

func (l *List) isPassedOver(t plan.Task) bool {
	return !l.options.Patient && l.history[nameOf(t.Title)].isPassedOver()
}

// IsLastChance reports whether the run moves on to another task if the next try fails. Its work must not be carried.
func (l *List) IsLastChance() bool {
	task, _ := l.current()
	return !l.options.Patient && l.history[nameOf(task.Title)].misses >= mostMisses-1 && len(l.ready()) > 1
}

// Count says how far the plan has come.
func (l *List) Count() stage.TaskCount {
	total := len(l.plan.Tasks)
	return stage.TaskCount{Done: total - len(l.plan.Open()), Total: total}
}

// OpenTitles returns the open tasks' titles as the journal has them. A nil List has none.
func (l *List) OpenTitles() []string {
	if l == nil {
		return nil
	}
	return namesOf(l.plan.Open())
}

// OpenTasks counts the tasks that are not done. A nil List has none.
func (l *List) OpenTasks() int { return len(l.OpenTitles()) }

// Criteria returns what must hold once the goal is met, whether it is ticked or not. A nil List has none.
// Where the plan is apart from the goal, any box of the goal is a criterion too.
func (l *List) Criteria() []string {
	if l == nil {
		return nil
	}

	boxes := l.plan.Criteria
	if l.file.isApart {
		boxes = slices.Concat(plan.Parse(l.options.Wording).Boxes(), boxes)
	}

	var criteria []string
	for _, b := range boxes {
		criteria = append(criteria, b.Title)
	}
	return criteria
}

// AllowsEnd implements stage.Checklist. Where there are tasks only their ticks count, and a claim is of no use.
func (l *List) AllowsEnd(claimed bool) bool {
	p := l.plan
	if l.edit != nil && !l.options.isTicket() {
		p = plan.ParseFile(l.edit.Allowed)
	}

	if len(p.Tasks) == 0 {
		return claimed
	}
	return len(p.Open()) == 0
}

// Stuck returns the ending of a run that has open tasks and can work on none of them, or nil.
func (l *List) Stuck() *stage.Stop {
	if len(l.plan.Open()) == 0 || len(l.ready()) > 0 {
		return nil
	}

	if l.passedOver() == "" {
		return stage.Stopf(stage.Partial, "%s tasks are done, and the rest wait for each other: %s",
			l.Count(), quoted(l.OpenTitles())).
			Hintf("take one of their dependencies out of %s", l.file.shown)
	}
	return stage.Stopf(stage.Partial, "%s tasks are done, and %s", l.Count(), l.passedOver()).
		Hintf(`tick what is finished, split what is not, or give a nudge with loopty steer "..."`).Again()
}

// Conclude completes the ending of the run's stage, which is nil if the goal is met.
func (l *List) Conclude(ending error) error {
	if stop, ok := errors.AsType[*stage.Stop](ending); ok && l.passedOver() != "" {
		return stop.FellShort(l.passedOver())
	}
	return ending
}

// Claim says that the plan is finished, or returns "" if it is not.
func (l *List) Claim() string {
	switch {
	case !l.AllowsEnd(false):
		return ""
	case len(l.plan.Uncounted) > 0:
		return "the tasks are ticked, but for what was not counted: " + leftOut(l.plan)
	}
	return "every task is ticked"
}

// passedOver names the open tasks that made no progress, as the end of a sentence, or returns "".
func (l *List) passedOver() string {
	stuck := namesOf(slices.DeleteFunc(l.plan.Open(), func(t plan.Task) bool { return !l.isPassedOver(t) }))
	switch len(stuck) {
	case 0:
		return ""
	case 1:
		return "1 task was passed over: " + quoted(stuck)
	}
	return fmt.Sprintf("%s were passed over: %s", text.Count(len(stuck), "task"), quoted(stuck))
}

// showIn tells the live line and other shells how the plan stands. A goal that has only criteria has no count.
func (l *List) showIn(state *run.Live) {
	if len(l.plan.Tasks) == 0 && len(l.plan.Criteria) > 0 {
		return
	}

	task, _ := l.current()
	state.Tasks = new(l.Count())
	state.Task = nameOf(task.Title)
}

// nameOf returns a task's title as the journal has it.
func nameOf(title string) string { return text.Line(secret.Redact(title), 300) }

func namesOf(tasks []plan.Task) []string {
	var names []string
	for _, task := range tasks {
		names = append(names, nameOf(task.Title))
	}
	return names
}

// nameOfBox puts a step's task before it, since many tasks have a step such as "Run the tests".
func nameOfBox(b plan.Box) string {
	if b.Of == "" {
		return nameOf(b.Title)
	}
	return text.Line(nameOf(b.Of), 100) + " > " + nameOf(b.Title)
}

// boxesNamed returns the boxes that a name in the journal may stand for. Version 0.3 took every box for a task,
// so its journals name a step by its own title alone.
func boxesNamed(p plan.Plan, name string) []plan.Box {
	if exact := slices.DeleteFunc(p.Boxes(), func(b plan.Box) bool { return nameOfBox(b) != name }); len(exact) > 0 {
		return exact
	}
	return slices.DeleteFunc(p.Boxes(), func(b plan.Box) bool { return nameOf(b.Title) != name })
}
