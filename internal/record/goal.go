package record

import (
	"cmp"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/config"
	"loopty/internal/plan"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Goal tells which entries of a journal are its own. It is known by its first line.
type Goal struct {
	// Title is that line.
	Title string
	// Hash changes with any edit of the goal but a tick.
	Hash string

	// unnamed is the title of the entries that name no goal, as those of earlier versions do not.
	unnamed string
	// unnamedIsOnRecord is set once an entry says whose those entries are.
	unnamedIsOnRecord bool
}

// TitleOf returns a goal's first line as it is stored.
func TitleOf(wording string) string {
	return text.Line(secret.Redact(text.Clean(config.Prompt{Goal: wording}.Title())), 200)
}

// NewGoal places a goal in a journal. Previous is the title under which the run was last started, or "".
func NewGoal(wording, previous string, entries []stage.Entry) Goal {
	title := TitleOf(wording)
	asWritten := text.Hash(strings.TrimSpace(wording))
	if len(entries) == 0 || entries[len(entries)-1].Goal == asWritten {
		previous = title
	}

	g := place(title, cmp.Or(previous, title), entries)
	g.Hash = text.Hash(strings.TrimSpace(plan.Unticked(wording)))
	return g
}

// LatestGoal returns the goal under which a run was last started. If that is not known, it is the last entry's.
func LatestGoal(started string, entries []stage.Entry) Goal {
	for _, e := range slices.Backward(entries) {
		started = cmp.Or(started, e.GoalTitle)
	}
	return place(started, started, entries)
}

// place gives the entries that name no goal to the likeliest, unless the journal says whose they are.
func place(title, likeliest string, entries []stage.Entry) Goal {
	i := slices.IndexFunc(entries, func(e stage.Entry) bool { return e.GoalTitle != "" })
	if i < 0 {
		return Goal{Title: title, unnamed: likeliest}
	}
	return Goal{Title: title, unnamed: cmp.Or(entries[i].PreviousGoal, entries[i].GoalTitle), unnamedIsOnRecord: true}
}

// TitleFor returns the title of the goal that an entry served.
func (g Goal) TitleFor(e stage.Entry) string { return cmp.Or(e.GoalTitle, g.unnamed) }

// Owns reports whether an entry served this goal.
func (g Goal) Owns(e stage.Entry) bool { return g.TitleFor(e) == g.Title }

// Sign names the goal in a new entry.
func (g Goal) Sign(e *stage.Entry) {
	e.GoalTitle = g.Title
	if !g.unnamedIsOnRecord && g.unnamed != g.Title {
		e.PreviousGoal = g.unnamed
	}
}
