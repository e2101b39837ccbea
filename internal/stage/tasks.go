package stage

import "fmt"

// A TaskCount says how far a plan has come.
type TaskCount struct {
	Done  int `json:"done" yaml:"done"`
	Total int `json:"total" yaml:"total"`
}

func (c TaskCount) String() string { return fmt.Sprintf("%d/%d", c.Done, c.Total) }

// BoxesTicked names every box that the agent ticked, be it a task, a step or a criterion.
func (e Entry) BoxesTicked() []string {
	if len(e.TickedBoxes) > 0 {
		return e.TickedBoxes
	}
	return e.Ticked
}

// TicksStay reports whether the agent ticked a box, and its work was kept or it needed none.
func (e Entry) TicksStay() bool {
	neededNoWork := e.Outcome == Unchanged && !e.Uncounted && e.Failed().Result == ""
	return len(e.BoxesTicked()) > 0 && (e.Outcome == Kept || neededNoWork)
}

// A Checklist is a stage's plan, as the loop sees it. In each try the loop calls the first three methods in order.
type Checklist interface {
	// Collect moves the agent's ticks from the plan's file to the entry, and puts back what it may not change.
	Collect(e *Entry, reply string) error
	// Include adds those ticks to the work that is about to be committed, if git tracks the file.
	Include() error
	// Settle writes the ticks to the file if the entry's outcome lets them stay.
	Settle(e *Entry) error

	// AllowsEnd reports whether the plan lets the stage end, given whether the agent has claimed that it is done.
	// It takes the ticks of a try that is under way as made.
	AllowsEnd(claimed bool) bool
}

// AllowsEnd reports whether the stage's plan, if it has one, lets it end.
func (s Stage) AllowsEnd(claimed bool) bool {
	return s.Checklist == nil || s.Checklist.AllowsEnd(claimed)
}

// PlanIsDone reports whether the stage has a plan in which no task is open.
func (s Stage) PlanIsDone() bool { return s.Checklist != nil && s.Checklist.AllowsEnd(false) }
