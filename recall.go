package main

import (
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A prompt has the last three journals whole, and the seven before them in brief.
const (
	recalledWhole = 3
	recalled      = 10
)

// memory is what the journal adds up to. It is kept as the run goes, so that
// the ten-thousandth iteration costs no more than the tenth.
type memory struct {
	// goal is the hash of the goal. seen, stalls and steering belong to that goal alone.
	goal     string
	seen     map[string]bool
	stalls   int
	steering []string
	// deadEnds and undone hold the latest few, oldest first.
	deadEnds, undone []string
	tries            map[string]int
	totals           totals
	// failingSince holds, for the stage whose latest commits landed failing, the commit before the first of them.
	failingSince map[string]string
}

func newMemory(goal string, entries []stage.Entry) *memory {
	m := &memory{goal: text.Hash(strings.TrimSpace(goal)), seen: map[string]bool{}, tries: map[string]int{}}
	for _, e := range entries {
		m.add(e)
	}
	return m
}

func (m *memory) add(e stage.Entry) {
	m.totals.add(e)
	if e.Outcome == stage.Kept {
		since, failing := m.failingSince[e.Stage]
		if !failing {
			since = e.Base
		}
		m.failingSince = nil
		if e.Failed().Result != "" && e.Commit != "" {
			m.failingSince = map[string]string{e.Stage: since}
		}
	}
	if !e.Void && e.Role != stage.Review {
		m.tries[e.Stage]++
	}
	if m.stalls = 0; e.Goal == m.goal {
		m.stalls, m.seen[e.Start] = e.Stalls, true
		m.seen[workOf(e)] = m.seen[workOf(e)] || !e.Void
		for _, note := range e.Steering {
			m.steering = keepLatest(m.steering, note)
		}
	}
	if ends, _ := section(e.Body, "Dead ends"); !isNothing(ends) {
		m.deadEnds = keepLatest(m.deadEnds, fmt.Sprintf("#%d: %s", e.Iteration, text.Line(ends, 400)))
	}
	switch e.Outcome {
	case stage.Reverted:
		m.deadEnds = keepLatest(m.deadEnds, fmt.Sprintf("#%d was rejected: %s (%s)", e.Iteration, e.Subject, text.Line(e.Failed().Summary, 150)))
	case stage.Undone:
		m.undone = keepLatest(m.undone, fmt.Sprintf("#%d, %q: %s", e.Iteration, e.Subject, text.Line(e.UndoneBecause, 500)))
	}
}

func isNothing(s string) bool {
	return slices.Contains([]string{"", "none", "n/a", "nothing"}, strings.ToLower(strings.Trim(s, " .-*_()\n")))
}

func keepLatest(list []string, item string) []string {
	const most = 60
	list = append(slices.DeleteFunc(list, func(s string) bool { return s == item }), item)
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

func (m *memory) steeringSection(waiting []note) string {
	notes := slices.Clone(m.steering)
	for _, note := range noteTexts(waiting) {
		notes = keepLatest(notes, note)
	}
	return listing("Notes from the user, which outrank the rest", notes, 8<<10)
}

// recall is all that a work prompt holds beyond the goal. Its parts add up to less than 48 KB.
func (m *memory) recall(entries []stage.Entry, waiting []note, a stage.Attempt, carrying bool) string {
	var b strings.Builder
	b.WriteString(m.steeringSection(waiting))
	b.WriteString(listing("Changes that the user undid: do not make them again", m.undone, 2<<10))
	b.WriteString(listing("Dead ends", m.deadEnds, 5<<10))

	recent := entries[max(len(entries)-recalled, 0):]
	// An outage leaves entries with nothing to tell, which must not push out the ones that have.
	recent = slices.DeleteFunc(slices.Clone(recent), func(e stage.Entry) bool { return e.Void && e.Outcome == stage.Errored })
	whole := max(len(recent)-recalledWhole, 0)
	var briefs []string
	for _, e := range recent[:whole] {
		briefs = append(briefs, text.Clip(headline(e)+": "+text.Line(summaryOf(e), 300), 480))
	}
	b.WriteString(listing("Earlier iterations", briefs, 4<<10))
	bodies := recent[whole:]
	for i, room := range share(bodies, 16<<10) {
		fmt.Fprintf(&b, "\n# Journal of %s\n\n%s\n", text.Clip(headline(bodies[i]), 300), text.Clip(bodies[i].Body, room))
	}
	if t := m.totals; t.Iterations > 0 {
		fmt.Fprintf(&b, "\n# So far\n\n%s, %s changed, +%d -%d.\n", text.Count(t.Iterations, "iteration"), text.Count(t.FilesChanged, "file"), t.Insertions, t.Deletions)
	}
	if m.stalls >= stallWarning-1 {
		fmt.Fprintf(&b, "The last %d iterations made no progress. Try another way.\n", m.stalls)
	}

	said := ""
	if a.Failed.Result != "" && a.Failed.Check != a.Unmet.Check {
		said = check.Describe(a.Failed)
	}
	if a.Unmet.Result != "" {
		said += "The goal is not met yet. " + check.Describe(a.Unmet)
	}
	if len(a.Last.Warnings) > 0 {
		said += "Warnings: " + text.Clip(strings.Join(a.Last.Warnings, "; "), 1<<10) + "\n"
	}
	if carrying {
		said = "Work from an earlier iteration is in the tree, uncommitted, and has not passed the checks. Finish or repair it first.\n\n" + said
	}
	if said != "" {
		b.WriteString("\n# What the checks last said\n\n" + text.Clip(said, 8<<10))
	}
	return b.String()
}

// share divides room among bodies, so that a short one leaves more for a long one.
func share(entries []stage.Entry, room int) []int {
	rooms, order := make([]int, len(entries)), make([]int, len(entries))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return len(entries[a].Body) - len(entries[b].Body) })
	for n, i := range order {
		rooms[i] = min(len(entries[i].Body), room/(len(order)-n))
		room -= rooms[i]
	}
	return rooms
}

func headline(e stage.Entry) string {
	line := fmt.Sprintf("iteration %d", e.Iteration)
	if e.Outcome != "" {
		line += fmt.Sprintf(" (%s)", e.Outcome)
	}
	if e.Metric != nil {
		line += ", which scored " + check.Number(*e.Metric)
	}
	if e.Subject != "" {
		line += ": " + e.Subject
	}
	return line
}
