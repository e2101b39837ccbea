package journal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/config"
	"loopty/internal/plan"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Goal tells which entries of a journal are its own.
type Goal struct {
	// Title is the goal's first line.
	Title string
	// Number tells apart the goals that have one title. It is 0 for the first of them, then 2, 3 and so on.
	Number int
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

// SameGoal reports whether one wording is an edit of the other, and not a new goal.
//
// People sharpen a goal by adding to it, and shorten a plan by deleting what is done. They also reuse a heading
// such as "# Task" for other work. So the first line must be the same, and the longer wording must have at least
// half of what the shorter one says. A bare checklist has no name in its first line, but only its first task.
func SameGoal(a, b string) bool {
	isTask := func(title string) bool { return len(plan.Parse(title).Boxes()) > 0 }
	if TitleOf(a) != TitleOf(b) && (!isTask(TitleOf(a)) || !isTask(TitleOf(b))) {
		return false
	}

	inA, inB := phrasesOf(a), phrasesOf(b)
	shorter := min(len(inA), len(inB))
	maps.DeleteFunc(inA, func(phrase string, _ bool) bool { return !inB[phrase] })
	return 2*len(inA) >= shorter
}

// fillers are words that any two goals share.
var fillers = strings.Fields("a an and as be by for in is it of on or that the to with")

// phrasesOf returns a goal's words, and each pair of neighbours. The pairs tell apart two long goals of one
// project, which share many single words.
func phrasesOf(wording string) map[string]bool {
	phrases := map[string]bool{}
	previous := ""
	for _, word := range text.Words(plan.Unticked(wording)) {
		if slices.Contains(fillers, word) {
			continue
		}
		phrases[word] = true
		if previous != "" {
			phrases[previous+" "+word] = true
		}
		previous = word
	}
	return phrases
}

// NewGoal places a goal in a run, whose journal has the given entries. It changes nothing.
func NewGoal(r run.Run, wording string, entries []stage.Entry) Goal {
	last := r.ReadLive()
	title, previous := TitleOf(wording), last.Goal

	// An edit of the latest goal keeps the title by which the journal and the checks know that goal.
	known, err := text.ReadFile(wordingFile(r, last.Goal, max(last.GoalNumber, 1)), text.MaxFile)
	if err == nil && SameGoal(known, wording) {
		title = last.Goal
	}

	asWritten := text.Hash(strings.TrimSpace(wording))
	if len(entries) == 0 || entries[len(entries)-1].Goal == asWritten {
		previous = title
	}

	g := place(title, cmp.Or(previous, title), entries)
	g.Hash = text.Hash(strings.TrimSpace(plan.Unticked(wording)))
	g.Number = g.numberIn(r, wording, entries)
	return g
}

// numberIn finds which of the run's goals with this title a wording is an edit of. If none, it gets the next number.
func (g Goal) numberIn(r run.Run, wording string, entries []stage.Entry) int {
	latest := 1
	for _, e := range entries {
		if e.GoalTitle == g.Title {
			latest = max(latest, e.GoalNumber)
		}
	}
	for text.Exists(wordingFile(r, g.Title, latest+1)) {
		latest++
	}

	for n := latest; n >= 1; n-- {
		// A clone has no wordings, and neither has a run of an earlier version. There the title alone decides.
		known, err := text.ReadFile(wordingFile(r, g.Title, n), text.MaxFile)
		isThisOne := (err != nil && n == latest) || (err == nil && SameGoal(known, wording))
		switch {
		case isThisOne && n == 1:
			return 0
		case isThisOne:
			return n
		}
	}
	return latest + 1
}

// SaveWording keeps the goal's wording in the run's private state, for the next invocation to compare with its own.
func (g Goal) SaveWording(r run.Run, wording string) error {
	if err := text.WritePrivate(wordingFile(r, g.Title, max(g.Number, 1)), []byte(wording)); err != nil {
		return fmt.Errorf("keeping the goal's wording: %w", err)
	}
	return nil
}

func wordingFile(r run.Run, title string, n int) string {
	return r.StateFile("goals", fmt.Sprintf("%s-%d.md", text.Hash(title), n))
}

// LatestGoal returns the goal under which a run was last started. If that is not known, it is the last entry's.
func LatestGoal(state run.Live, entries []stage.Entry) Goal {
	title, number := state.Goal, state.GoalNumber
	for _, e := range slices.Backward(entries) {
		if title == "" {
			title, number = e.GoalTitle, e.GoalNumber
		}
	}

	g := place(title, title, entries)
	g.Number = number
	return g
}

// place gives the entries that name no goal to the likeliest, unless the journal says whose they are.
func place(title, likeliest string, entries []stage.Entry) Goal {
	i := slices.IndexFunc(entries, func(e stage.Entry) bool { return e.GoalTitle != "" })
	if i < 0 {
		return Goal{Title: title, unnamed: likeliest}
	}
	return Goal{Title: title, unnamed: cmp.Or(entries[i].PreviousGoal, entries[i].GoalTitle), unnamedIsOnRecord: true}
}

// ID names the goal within its run. For the first goal with a title, it is that title.
func (g Goal) ID() string { return goalID(g.Title, g.Number) }

// IDFor returns the ID of the goal that an entry served.
func (g Goal) IDFor(e stage.Entry) string {
	return goalID(cmp.Or(e.GoalTitle, g.unnamed), e.GoalNumber)
}

func goalID(title string, number int) string {
	if number == 0 {
		return title
	}
	return fmt.Sprintf("%s (%d)", title, number)
}

// Owns reports whether an entry served this goal.
func (g Goal) Owns(e stage.Entry) bool { return g.IDFor(e) == g.ID() }

// Sign gives the goal's title to a new entry.
func (g Goal) Sign(e *stage.Entry) {
	e.GoalTitle = g.Title
	if !g.unnamedIsOnRecord && g.unnamed != g.Title {
		e.PreviousGoal = g.unnamed
	}
}
