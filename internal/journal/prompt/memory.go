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

const (
	// Recalled is how many of the latest journals a prompt draws on.
	Recalled = 10
	// recalledWhole is how many of those it has whole. The rest get a line each.
	recalledWhole = 3
	// factsRoom is the most that the lasting facts may take.
	factsRoom = 6 << 10
)

// A Situation is how things stand before a try.
type Situation struct {
	Attempt stage.Attempt
	// Recent holds the latest Recalled entries.
	Recent []stage.Entry
	// Notes holds the user's notes that no journal has yet.
	Notes []run.Note
	// OpenTasks names the tasks of the goal's plan that are not done.
	OpenTasks []string
	// Carrying is set when the tree holds work that has not passed its checks.
	Carrying bool
	// Carried lists the files of that work.
	Carried []string
	// JournalDir is where the agent can read the journals.
	JournalDir string
	// Stalls is the number of iterations without progress, if that is worth telling.
	Stalls int
}

// Recall is what a work prompt says of earlier iterations, in about room bytes.
func (m *Memory) Recall(now Situation, room int) string {
	lasting := m.Steering(now.Notes)
	if facts := m.facts.List(factsRoom); facts != "" {
		lasting += "\n# Worth remembering\n\n" + facts
	}
	lasting += m.undoings(now.OpenTasks)
	lasting += listing("Dead ends", m.deadEnds, 5<<10)

	latest := m.soFar(now)
	if said := lastVerdicts(now); said != "" {
		latest += "\n# What the checks last said\n\n" + text.Clip(said, 8<<10)
	}

	// The journals get the room that is left, since the agent can read them for itself.
	recent := slices.DeleteFunc(slices.Clone(now.Recent), func(e stage.Entry) bool { return !m.goal.Owns(e) })
	return lasting + journals(recent, room-len(lasting)-len(latest)) + latest
}

func (m *Memory) soFar(now Situation) string {
	var b strings.Builder
	if t := m.totals; t.Iterations > 0 {
		fmt.Fprintf(&b, "%s, %s changed, +%d -%d.\n",
			text.Count(t.Iterations, "iteration"), text.Count(t.FilesChanged, "file"), t.Insertions, t.Deletions)
	}
	if now.Stalls > 0 {
		fmt.Fprintf(&b, "The last %d iterations made no progress. Try another way.\n", now.Stalls)
	}

	if m.totals.Iterations > recalledWhole || len(m.otherGoals) > 0 {
		fmt.Fprintf(&b, "Every earlier journal is in %s, in a file whose name ends in its iteration's number.\n",
			now.JournalDir)
	}
	if len(m.otherGoals) > 0 {
		latest := text.Line(m.otherGoals[len(m.otherGoals)-1], 100)
		fmt.Fprintf(&b, "Some are those of another goal, such as %q. That work is not yours.\n", latest)
	}

	if b.Len() == 0 {
		return ""
	}
	return "\n# So far\n\n" + b.String()
}

func journals(recent []stage.Entry, room int) string {
	const headingsRoom = recalledWhole * 400

	// An outage leaves entries with nothing to tell, which must not push out the ones that have.
	recent = slices.DeleteFunc(slices.Clone(recent), func(e stage.Entry) bool {
		return e.Uncounted && e.Outcome == stage.Errored
	})
	split := max(len(recent)-recalledWhole, 0)
	earlier, latest := recent[:split], recent[split:]

	var briefs []string
	for _, e := range earlier {
		briefs = append(briefs, text.Clip(journal.Headline(e)+": "+text.Line(journal.SummaryOf(e), 300), 480))
	}

	var b strings.Builder
	b.WriteString(listing("Earlier iterations", briefs, min(max(room/3, 600), 4<<10)))
	for i, room := range share(latest, min(max(room-b.Len()-headingsRoom, 600), 16<<10)) {
		e := latest[i]
		fmt.Fprintf(&b, "\n# Journal of %s\n\n%s\n", text.Clip(journal.Headline(e), 300), text.Clip(e.Body, room))
	}
	return b.String()
}

// share divides room among bodies, so that a short one leaves more for a long one.
func share(entries []stage.Entry, room int) []int {
	shortestFirst := make([]int, len(entries))
	for i := range shortestFirst {
		shortestFirst[i] = i
	}
	slices.SortFunc(shortestFirst, func(a, b int) int { return len(entries[a].Body) - len(entries[b].Body) })

	rooms := make([]int, len(entries))
	for served, i := range shortestFirst {
		rooms[i] = min(len(entries[i].Body), room/(len(entries)-served))
		room -= rooms[i]
	}
	return rooms
}

func lastVerdicts(now Situation) string {
	a := now.Attempt
	said := ""
	if now.Carrying {
		said += "Work from an earlier iteration is in the tree, uncommitted, and has not passed the checks. " +
			"Finish or repair it first.\n"
		if len(now.Carried) > 0 {
			said += "Its files: " + text.Clip(text.List(now.Carried), 1<<10) + "\n"
		}
		said += "\n"
	}
	if last := a.Last; last.Outcome == stage.Reverted && last.Ref != "" && !holdsSecret(last) {
		said += fmt.Sprintf("The work of iteration %d was rejected and taken out. `git diff HEAD...%s` shows it.\n\n",
			last.Iteration, text.Quote(last.Ref))
	}
	if a.Failed.Result != "" && a.Failed.Check != a.Unmet.Check {
		said += stage.Describe(a.Failed)
	}
	if a.Unmet.Result != "" {
		said += "The goal is not met yet. " + stage.Describe(a.Unmet)
	}
	return said + warnings(a.Last, 1<<10)
}
