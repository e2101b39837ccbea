package journal

// This file and notes.go read the two sections of a journal that outlast it: facts for later agents, and notes for the
// user. Nothing else is stored, so a clone with the journals has the same memory.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

const (
	// mostFacts bounds what a long run holds. It is far more than a prompt has room for.
	mostFacts = 300
	// longestFact and shortestFact bound a fact's length in a list, in characters.
	longestFact  = 600
	shortestFact = 80
)

// Knowledge is what the journals of one goal say is worth remembering. Its zero value holds none.
type Knowledge struct {
	// list is oldest first.
	list []fact
}

type fact struct {
	// id is the iteration that stated the fact and its place there, as in F12.1.
	id string
	// text is one line.
	text string
}

// revision matches "Retire F12.1", "Correct F12.1: the new text" and "F12.1: the new text", in any emphasis.
var revision = regexp.MustCompile(
	`(?i)^\W*(?:(retire|remove|forget)|correct|replace|update)?\W*(F\d+\.\d+)[\]*_` + "`" + `]*\s*[:.,–—-]?[*_]*\s*(.*)$`)

var factID = regexp.MustCompile(`(?i)\bF\d+\.\d+`)

// Add takes the entries of a goal, oldest first.
func (f *Knowledge) Add(e stage.Entry) {
	for i, item := range itemsUnder(e.Body, "Worth remembering") {
		item = text.Line(item, longestFact)
		match := revision.FindStringSubmatch(item)

		switch {
		case match == nil:
			f.state(fact{id: fmt.Sprintf("F%d.%d", e.Iteration, i+1), text: item})
		case match[1] != "":
			// One line may retire several, but a reason after a colon may name others.
			named, _, _ := strings.Cut(item[strings.Index(item, match[2]):], ":")
			for _, id := range factID.FindAllString(named, -1) {
				f.retire(id)
			}
		case match[3] != "":
			f.correct(fact{id: strings.ToUpper(match[2]), text: match[3]})
		}
	}
}

// state adds a fact, unless it is known already.
func (f *Knowledge) state(stated fact) {
	if slices.ContainsFunc(f.list, func(known fact) bool { return strings.EqualFold(known.text, stated.text) }) {
		return
	}

	f.list = append(f.list, stated)
	f.list = slices.Delete(f.list, 0, max(len(f.list)-mostFacts, 0))
}

func (f *Knowledge) correct(corrected fact) {
	// A wrap-up may copy a fact from its list, where it was cut short. That must not cost the rest of it.
	if strings.HasSuffix(corrected.text, "…") {
		return
	}

	f.retire(corrected.id)
	f.state(corrected)
}

func (f *Knowledge) retire(id string) {
	f.list = slices.DeleteFunc(f.list, func(known fact) bool { return strings.EqualFold(known.id, id) })
}

// List writes the facts in about room bytes, or "" if there are none. Where they do not fit, the long
// ones are shortened first, and only then are the oldest left out.
func (f *Knowledge) List(room int) string {
	if len(f.list) == 0 {
		return ""
	}

	lines := f.lines(longestFact)
	for width := longestFact; factsSize(lines) > room && width > shortestFact; {
		width = max(width*3/4, shortestFact)
		lines = f.lines(width)
	}
	if factsSize(lines) <= room {
		return strings.Join(lines, "")
	}

	const noteSize = 60
	for len(lines) > 0 && factsSize(lines)+noteSize > room {
		lines = lines[1:]
	}
	leftOut := text.Count(len(f.list)-len(lines), "older fact")
	return fmt.Sprintf("- (%s left out; see the journals)\n%s", leftOut, strings.Join(lines, ""))
}

func (f *Knowledge) lines(width int) []string {
	lines := make([]string, len(f.list))
	for i, known := range f.list {
		lines[i] = fmt.Sprintf("- %s: %s\n", known.id, text.Line(known.text, width))
	}
	return lines
}

func factsSize(lines []string) int {
	total := 0
	for _, line := range lines {
		total += len(line)
	}
	return total
}
