package prompt

import (
	"fmt"
	"slices"
	"strings"

	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Memory is what a journal adds up to. It is kept as the run goes, so that
// the ten-thousandth iteration costs no more than the tenth.
type Memory struct {
	goal journal.Goal
	// steering holds the user's notes on that goal. Like the next three lists, it has the latest few, oldest first.
	steering []run.Note
	deadEnds []string
	undone   []undoing
	// otherGoals holds the titles of the goals that the journal's other entries served.
	otherGoals []string

	facts  journal.Knowledge
	totals journal.Totals
	// checkSeconds is how long the checks last took when all of them ran, or nil.
	checkSeconds *int
}

// An undoing is an iteration that the user undid.
type undoing struct {
	// account says what it did, and why it was undone.
	account string
	// task is the task of a plan that it worked on, or "".
	task string
}

// NewMemory returns an empty memory for a goal.
func NewMemory(goal journal.Goal) *Memory { return &Memory{goal: goal} }

// Add takes entries oldest first.
func (m *Memory) Add(e stage.Entry) {
	// An entry that names no goal may be of a flow or of an earlier version. Only its hash shows whose notes it has.
	if e.Goal == m.goal.Hash || (e.GoalTitle != "" && m.goal.Owns(e)) {
		m.steering = withNotes(m.steering, run.RecordedNotes(e))
	}
	if !m.goal.Owns(e) {
		m.otherGoals = keepLatest(m.otherGoals, text.Title(m.goal.IDFor(e)))
		return
	}

	m.totals.Add(e)
	m.facts.Add(e)
	if allRan := e.Failed().Result == "" && !e.Uncounted; e.CheckSeconds != nil && (allRan || m.checkSeconds == nil) {
		m.checkSeconds = e.CheckSeconds
	}
	if ends, _ := journal.Section(e.Body, "Dead ends"); !journal.IsNothing(ends) {
		m.deadEnds = keepLatest(m.deadEnds, fmt.Sprintf("#%d: %s", e.Iteration, text.Line(ends, 400)))
	}

	switch e.Outcome {
	case stage.Reverted:
		if e.Failed().TooClose {
			break // The noise may have hidden a gain.
		}
		why := text.Line(e.Failed().Summary, 150)
		m.deadEnds = keepLatest(m.deadEnds, fmt.Sprintf("#%d was rejected: %s (%s)", e.Iteration, e.Subject, why))
	case stage.Undone:
		why := text.Line(e.UndoneBecause, 500)
		account := fmt.Sprintf("#%d, %q: %s", e.Iteration, e.Subject, why)
		m.undone = keepLatest(m.undone, undoing{account: account, task: e.Task})
	}
}

// UserNotes returns the user's notes on the goal, oldest first, with those that no journal has yet.
func (m *Memory) UserNotes(waiting []run.Note) []run.Note {
	return withNotes(slices.Clone(m.steering), waiting)
}

// Steering is the section of a prompt that holds those notes.
func (m *Memory) Steering(waiting []run.Note) string {
	var dated []string
	for _, note := range m.UserNotes(waiting) {
		dated = append(dated, fmt.Sprintf("%s (%s)", note.Text, note.When()))
	}
	return listing("Notes from the user, which outrank the rest", dated, 8<<10)
}

// withNotes adds notes to a list. One that is given again stands once, with its new time.
func withNotes(list, notes []run.Note) []run.Note {
	for _, note := range notes {
		list = slices.DeleteFunc(list, func(known run.Note) bool { return known.Text == note.Text })
		list = keepLatest(list, note)
	}
	return list
}

// undoings is the sections of a prompt on what the user undid. Where the task is open, the work is still wanted.
func (m *Memory) undoings(openTasks []string) string {
	var unwanted, toRedo []string
	for _, u := range m.undone {
		if slices.Contains(openTasks, u.task) {
			toRedo = append(toRedo, fmt.Sprintf("The task %q, in place of %s", u.task, u.account))
		} else {
			unwanted = append(unwanted, u.account)
		}
	}

	return listing("Changes that the user undid: do not make them again", unwanted, 2<<10) +
		listing("Tasks that the user opened again: do it this way, or if no way is given, another way", toRedo, 2<<10)
}

// keepLatest adds an item, or moves it to the end, and drops the oldest from a list that is full.
func keepLatest[T comparable](list []T, item T) []T {
	const most = 60

	list = slices.DeleteFunc(list, func(known T) bool { return known == item })
	list = append(list, item)
	return slices.Delete(list, 0, max(len(list)-most, 0))
}

// listing is a section of the latest items that fit in room bytes, oldest first.
func listing(heading string, items []string, room int) string {
	list := ""
	for _, item := range slices.Backward(items) {
		line := "- " + strings.ReplaceAll(text.Clip(item, room-100), "\n", "\n  ") + "\n"
		if len(list)+len(line) > room && list != "" {
			break
		}
		list = line + list
	}

	if list == "" {
		return ""
	}
	return "\n# " + heading + "\n\n" + text.Clip(list, room)
}
