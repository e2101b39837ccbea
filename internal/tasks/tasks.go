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
	"loopty/internal/plan"
	"loopty/internal/progress"
	"loopty/internal/record"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
	"loopty/internal/workspace/keep"
)

// patience is how many iterations in a row a task may go without progress before it is passed over.
const patience = 3

// A List is the plan of one run.
type List struct {
	options Options
	file    file
	// plan is what the file holds between tries.
	plan plan.Plan

	// misses counts, for each task, the tries in a row that made no progress.
	misses map[string]int
	// tried holds the tasks that this invocation has tried.
	tried map[string]bool
	// wasOpen is set if the journal shows that this goal has had an open task.
	wasOpen bool
	// isStrict is set if a claim of done counts for nothing while tasks are open.
	isStrict bool
	// edit is what the try under way did to the file, or nil between tries.
	edit *plan.Edit

	// These three are set by Start.
	work     *workspace.Workspace
	guard    *keep.Ledger
	progress *progress.Reporter
}

// Options says which plan a run has.
type Options struct {
	Source
	Goal record.Goal
	// Patient is set if no task may be passed over.
	Patient bool
}

// Read returns a run's plan, or nil if its goal is an ordinary one. It changes nothing.
func Read(o Options) (*List, error) {
	f, err := o.find(o.Goal.ID())
	if err != nil {
		return nil, err
	}

	l := &List{options: o, file: f, plan: plan.ParseFile(f.data), misses: map[string]int{}, tried: map[string]bool{}}
	l.isStrict = o.TasksFile != ""
	if isOrdinary := f.path == ""; isOrdinary {
		return nil, nil
	}

	log, err := record.Read(o.Run.JournalDir(), record.Quietly)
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

	if wasDoneAlready := len(l.plan.Open()) == 0 && !l.wasOpen; wasDoneAlready && o.TasksFile == "" {
		return nil, nil
	}
	return l, nil
}

// learn takes the goal's entries, oldest first.
func (l *List) learn(e stage.Entry) {
	l.wasOpen = l.wasOpen || e.Task != ""
	l.isStrict = l.isStrict || len(e.Ticked) > 0

	// A note from the user, or a goal that was sharpened since, may be what a task was waiting for.
	if len(e.Steering) > 0 || e.Goal != l.options.Goal.Hash {
		clear(l.misses)
	}

	wasNoFairTry := e.Void || e.Question != "" || e.Outcome == stage.Errored
	switch {
	case e.Outcome == stage.Kept, e.Outcome == stage.Undone, e.TicksStay():
		delete(l.misses, e.Task)
	case e.Task != "" && !wasNoFairTry && !l.options.Patient:
		l.misses[e.Task]++
	}
}

// recoverTicks makes the ticks of an iteration that was killed after its commit and before they were written.
func (l *List) recoverTicks(last stage.Entry) error {
	if wasSettled := last.Tasks != nil; wasSettled || !last.TicksStay() || !l.options.Goal.Owns(last) {
		return nil
	}

	for _, title := range last.Ticked {
		if slices.ContainsFunc(l.plan.Tasks, func(t plan.Task) bool { return t.Done && nameOf(t.Title) == title }) {
			continue
		}
		ticked, err := plan.Tick(l.file.data, func(t plan.Task) bool { return nameOf(t.Title) == title })
		if err != nil {
			return err
		}
		l.file.data = ticked
	}

	l.plan = plan.ParseFile(l.file.data)
	return nil
}

// Start puts the plan's file in place and under guard.
func (l *List) Start(w *workspace.Workspace, g *keep.Ledger, p *progress.Reporter) error {
	l.work = w
	l.guard = g
	l.progress = p

	if err := l.store(l.file.data); err != nil {
		return err
	}
	l.publish()
	return p.Save()
}

// nameOf returns a task's title as the journal has it.
func nameOf(title string) string { return text.Line(secret.Redact(title), 300) }

// Current returns the task to work on, or "" if none is left. A task that an earlier invocation passed over
// gets one more try, after all the others.
func (l *List) Current() string {
	again := ""
	for _, task := range l.plan.Open() {
		name := nameOf(task.Title)
		if l.misses[name] < patience {
			return name
		}
		if again == "" && !l.tried[name] {
			again = name
		}
	}
	return again
}

// IsLastChance reports whether the run moves on to another task if the next try fails. Its work must not be carried.
func (l *List) IsLastChance() bool {
	current := l.Current()
	isAnother := func(t plan.Task) bool {
		name := nameOf(t.Title)
		return name != current && (l.misses[name] < patience || !l.tried[name])
	}
	return l.misses[current] >= patience-1 && slices.ContainsFunc(l.plan.Open(), isAnother)
}

// Count says how far the plan has come.
func (l *List) Count() stage.TaskCount {
	total := len(l.plan.Tasks)
	return stage.TaskCount{Done: total - len(l.plan.Open()), Total: total}
}

// AllowsEnd implements stage.Checklist.
func (l *List) AllowsEnd(claimed bool) bool {
	p := l.plan
	if l.edit != nil {
		p = plan.ParseFile(l.edit.Allowed)
	}

	switch {
	case len(p.Tasks) == 0:
		return claimed
	case len(p.Open()) == 0:
		return true
	}
	return claimed && !l.isStrict
}

// Stuck returns the ending of a run whose open tasks have all been passed over, or nil.
func (l *List) Stuck() *stage.Stop {
	if len(l.plan.Open()) == 0 || l.Current() != "" {
		return nil
	}
	return stage.Stopf(stage.Partial, "%s tasks are done, and %s", l.Count(), l.passedOver()).
		Hintf(`reword or split what is left, or give a nudge with loopty steer "..."`).Again()
}

// Conclude completes the ending of the run's stage, which is nil if the goal is met.
func (l *List) Conclude(ending error) error {
	open := l.plan.Open()
	if ending == nil && len(open) > 0 {
		l.progress.Warn("the goal is taken as met, though its boxes were not ticked: %s", quoted(open))
	}

	if stop, ok := errors.AsType[*stage.Stop](ending); ok && l.passedOver() != "" {
		return stop.FellShort(l.passedOver())
	}
	return ending
}

// Claim says that the plan is finished, or returns "" if it is not.
func (l *List) Claim() string {
	if !l.AllowsEnd(false) {
		return ""
	}
	return "every task is ticked"
}

// passedOver names the open tasks that made no progress, as the end of a sentence, or returns "".
func (l *List) passedOver() string {
	stuck := slices.DeleteFunc(l.plan.Open(), func(t plan.Task) bool { return l.misses[nameOf(t.Title)] < patience })
	switch len(stuck) {
	case 0:
		return ""
	case 1:
		return "1 task was passed over: " + quoted(stuck)
	}
	return fmt.Sprintf("%d tasks were passed over: %s", len(stuck), quoted(stuck))
}

func quoted(tasks []plan.Task) string {
	var names []string
	for _, task := range tasks {
		names = append(names, `"`+text.Line(nameOf(task.Title), 80)+`"`)
	}
	return text.List(names)
}

// publish shows the live line and other shells how the plan stands.
func (l *List) publish() {
	l.progress.State.Tasks = new(l.Count())
	l.progress.State.Task = l.Current()
}
