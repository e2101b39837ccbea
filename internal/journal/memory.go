package journal

// This file reads the two sections of a journal that outlast it: facts for later agents, and notes for the user.
// Nothing else is stored, so a clone with the journals has the same memory.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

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
		case strings.HasSuffix(match[3], "…"):
		// A wrap-up may copy a fact from its list, where it was cut short. That must not cost the rest of it.
		case match[3] != "":
			f.retire(match[2])
			f.state(fact{id: strings.ToUpper(match[2]), text: match[3]})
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

func (f *Knowledge) retire(id string) {
	f.list = slices.DeleteFunc(f.list, func(known fact) bool { return strings.EqualFold(known.id, id) })
}

// List writes the facts in about room bytes, or "" if there are none. Where they do not fit, the long
// ones are shortened first, and only then are the oldest left out.
func (f *Knowledge) List(room int) string {
	const noteSize = 60

	list := f.lines(longestFact)
	for width := longestFact; len(list) > room && width > shortestFact; {
		width = max(width*3/4, shortestFact)
		list = f.lines(width)
	}
	if list == "" || len(list) <= room {
		return list
	}

	leftOut := 0
	for ; list != "" && len(list)+noteSize > room; leftOut++ {
		_, list, _ = strings.Cut(list, "\n")
	}
	return fmt.Sprintf("- (%s left out; see the journals)\n%s", text.Count(leftOut, "older fact"), list)
}

func (f *Knowledge) lines(width int) string {
	var list strings.Builder
	for _, known := range f.list {
		fmt.Fprintf(&list, "- %s: %s\n", known.id, text.Line(known.text, width))
	}
	return list.String()
}

// A Note is something that an agent wants a person to look at.
type Note struct {
	// Iteration is the latest that said so.
	Iteration int `json:"iteration"`
	// Text is one line.
	Text string `json:"text"`
}

// NotesIn returns what one entry has for the user.
func NotesIn(e stage.Entry) []string {
	const mostInEntry = 20

	var notes []string
	for _, item := range itemsUnder(e.Body, "For the user") {
		notes = append(notes, text.Line(item, 1000))
	}
	return notes[:min(len(notes), mostInEntry)]
}

// NoteLines writes the latest few notes for a terminal, and counts the rest.
func NoteLines(notes []Note) []string {
	const mostShown = 10

	var lines []string
	if earlier := len(notes) - mostShown; earlier > 0 {
		lines = append(lines, fmt.Sprintf("(%s in loopty report)", text.Count(earlier, "earlier note")))
		notes = notes[earlier:]
	}
	for _, note := range notes {
		lines = append(lines, fmt.Sprintf("#%d %s", note.Iteration, note.Text))
	}
	return lines
}

// WithNotes adds an entry's notes for the user to a list, oldest first. A note that is repeated stands once.
func WithNotes(notes []Note, e stage.Entry) []Note {
	const mostNotes = 200

	for _, item := range NotesIn(e) {
		note := Note{Iteration: e.Iteration, Text: item}
		notes = slices.DeleteFunc(notes, func(known Note) bool { return known.Text == note.Text })
		notes = append(notes, note)
	}
	return slices.Delete(notes, 0, max(len(notes)-mostNotes, 0))
}

// nothingWords are the words that may follow "None" in a section that has nothing to say.
var nothingWords = strings.Fields(`a add apparent dead encountered ends evident facts far for found identified in
	iteration new note noted notes observed of record recorded remembering report reported shown so the this time to
	user was were worth yet`)

// IsNothing reports whether a section only says that it is empty, as "None recorded." does.
// "None of the tests need a database" says more.
func IsNothing(section string) bool {
	words := strings.FieldsFunc(strings.ToLower(section), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Number)
	})
	if len(words) == 0 {
		return true
	}

	denies := slices.Contains([]string{"none", "nothing", "no", "n"}, words[0]) // The last is that of n/a.
	saysMore := slices.ContainsFunc(words[1:], func(word string) bool { return !slices.Contains(nothingWords, word) })
	return denies && !saysMore
}

// itemsUnder returns the items of a journal's section, less any that say there are none.
func itemsUnder(body, heading string) []string {
	const longestSection = 16 << 10

	section, _ := text.Section(body, text.Titled(heading))
	section = strings.ToValidUTF8(section[:min(len(section), longestSection)], "")

	// Where the journal is the worker's own reply, the done or blocked line follows its last section.
	if at := signalLine.FindStringIndex(section); at != nil {
		section = section[:at[0]]
	}
	return slices.DeleteFunc(text.Items(section), IsNothing)
}

var signalLine = regexp.MustCompile("(?m)^[*` ]*LOOPTY: ")
