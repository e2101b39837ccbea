package prompt

import (
	"fmt"
	"slices"
	"strings"

	"loopty/internal/memory"
	"loopty/internal/record"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Memory is what a journal adds up to. It is kept as the run goes, so that
// the ten-thousandth iteration costs no more than the tenth.
type Memory struct {
	goal record.Goal
	// steering holds the user's notes on that goal. Like the next three lists, it has the latest few, oldest first.
	steering []string
	deadEnds []string
	undone   []string
	// otherGoals holds the titles of the goals that the journal's other entries served.
	otherGoals []string

	facts  memory.Facts
	totals record.Totals
	// checkSeconds is how long the checks last took when all of them ran, or nil.
	checkSeconds *int
}

// NewMemory returns an empty memory for a goal.
func NewMemory(goal record.Goal) *Memory { return &Memory{goal: goal} }

// Add takes entries oldest first.
func (m *Memory) Add(e stage.Entry) {
	// An entry that names no goal may be of a flow or of an earlier version. Only its hash shows whose notes it has.
	if e.Goal == m.goal.Hash || (e.GoalTitle != "" && m.goal.Owns(e)) {
		for _, note := range e.Steering {
			m.steering = keepLatest(m.steering, note)
		}
	}
	if !m.goal.Owns(e) {
		m.otherGoals = keepLatest(m.otherGoals, text.Title(m.goal.IDFor(e)))
		return
	}

	m.totals.Add(e)
	m.facts.Add(e)
	if allRan := e.Failed().Result == "" && !e.Void; e.CheckSeconds != nil && (allRan || m.checkSeconds == nil) {
		m.checkSeconds = e.CheckSeconds
	}
	if ends, _ := record.Section(e.Body, "Dead ends"); !memory.IsNothing(ends) {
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
		m.undone = keepLatest(m.undone, fmt.Sprintf("#%d, %q: %s", e.Iteration, e.Subject, why))
	}
}

// Steering is the section of a prompt that holds the user's notes, those that no journal has yet among them.
func (m *Memory) Steering(waiting []string) string {
	notes := slices.Clone(m.steering)
	for _, note := range waiting {
		notes = keepLatest(notes, note)
	}
	return listing("Notes from the user, which outrank the rest", notes, 8<<10)
}

// keepLatest adds an item, or moves it to the end, and drops the oldest from a list that is full.
func keepLatest(list []string, item string) []string {
	const most = 60

	list = slices.DeleteFunc(list, func(s string) bool { return s == item })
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
