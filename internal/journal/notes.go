package journal

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"loopty/internal/stage"
	"loopty/internal/text"
)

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
var nothingWords = strings.Fields(`a add apparent dead encountered ends evident facts far for found identified in iteration
	new note noted notes observed of record recorded remembering report reported shown so the this time to user was
	were worth yet`)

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
