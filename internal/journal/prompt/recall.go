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
	if len(a.Last.Warnings) > 0 {
		said += "Warnings: " + text.Clip(strings.Join(a.Last.Warnings, "; "), 1<<10) + "\n"
	}
	return said
}
