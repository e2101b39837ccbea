package backlog

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// The words that tools use for a file's status, as squash leaves them.
var (
	openWords = []string{"", "open", "ready", "new"}
	// toDoWords are open too. A tool that has them says "done" for closed.
	toDoWords = []string{"todo", "pending", "backlog", "notstarted"}
	doneWords = []string{"closed", "done", "complete", "completed", "resolved", "finished", "fixed", "shipped"}
	// droppedWords are closed too, but are never written for work that was merged.
	droppedWords = []string{"canceled", "cancelled", "wontdo", "wontfix"} //nolint:misspell // Both are in use.
	// heldWords say that a person has the item, or has put it aside.
	heldWords = []string{"inprogress", "doing", "review", "inreview", "blocked", "deferred", "onhold"}
)

func (f *file) setStatus(value string) error {
	f.status = value
	f.item.Closed = false
	f.item.Held = ""

	word := squash(value)
	isOnlySigns := word == "" && value != ""
	switch {
	case slices.Contains(doneWords, word), slices.Contains(droppedWords, word):
		f.item.Closed = true
	case word == "draft":
		f.item.Held = "it is a draft"
	case slices.Contains(heldWords, word):
		f.item.Held = fmt.Sprintf("its status is %q", value)
	case isOnlySigns, !slices.Contains(openWords, word) && !slices.Contains(toDoWords, word):
		return fmt.Errorf("%q is not open, draft or closed", value)
	}
	return nil
}

// closingWord returns the word for done that most of the other files have, or else one that suits the file's own.
func closingWord(own string, others []string) string {
	counts := map[string]int{}
	best := ""
	for _, status := range others {
		isBareWord := strings.EqualFold(status, squash(status))
		if !isBareWord || !slices.Contains(doneWords, squash(status)) {
			continue
		}

		counts[status]++
		if counts[status] > counts[best] {
			best = status
		}
	}
	if best != "" {
		return best
	}

	word := "done"
	if slices.Contains(openWords, squash(own)) || squash(own) == "draft" {
		word = "closed"
	}

	switch own {
	case strings.ToLower(own):
		return word
	case strings.ToUpper(own):
		return strings.ToUpper(word)
	}
	return strings.ToUpper(word[:1]) + word[1:]
}

// statusLine matches the key, the value and any comment after it.
var statusLine = regexp.MustCompile(`^([^:]*:)[ \t]*("[^"]*"|'[^']*'|[^#]*?)([ \t]*|[ \t]+#.*)$`)

// Closed returns the contents of an item's file with its status closed, in the word that the other files use.
func (m *Markdown) Closed(file string, data []byte) ([]byte, error) {
	closed, err := closeText(data, m.statuses)
	if err != nil {
		return nil, stage.Stopf(stage.Usage, "%s: %v", file, err).
			Hintf("set `status: closed` there yourself, and run the same command again")
	}
	return closed, nil
}

func (m *Markdown) statuses() (statuses []string) {
	for _, name := range slices.Sorted(maps.Keys(m.paths)) {
		statuses = append(statuses, m.read(name).status)
	}
	return statuses
}

// closeText changes one line, and keeps the file's encoding and line ends.
// It asks for the other files' statuses only if it has to choose a word.
func closeText(data []byte, others func() []string) ([]byte, error) {
	source, err := text.Read(bytes.NewReader(data), text.MaxFile)
	if err != nil {
		return nil, err
	}

	// A fault in another key is no reason to leave the item open.
	before, _ := parseFile(source)
	if before.item.Closed {
		return data, nil
	}

	source, err = withStatus(source, closingWord(before.status, others()))
	if err != nil {
		return nil, err
	}

	after, _ := parseFile(source)
	sameText := after.item.Title == before.item.Title && after.item.Body == before.item.Body
	if !after.item.Closed || !sameText || !slices.Equal(after.item.Needs, before.item.Needs) {
		return nil, errors.New("its status cannot be changed on one line")
	}

	if asSaved, _ := text.Decode(data); strings.Contains(asSaved, "\r\n") {
		source = strings.ReplaceAll(source, "\n", "\r\n")
	}
	return text.EncodeLike(data, source)
}

// withStatus sets the status, and adds the key or the whole header if need be.
func withStatus(source, status string) (string, error) {
	fields, body, err := readHeader(source)
	if err != nil {
		return "", err
	}
	if len(body) == len(source) {
		return "---\nstatus: " + status + "\n---\n" + source, nil
	}

	lines := strings.Split(source, "\n")
	found := false
	for _, field := range fields {
		n := field.key.Line - 1
		if field.name() == "status" && n < len(lines) {
			lines[n] = statusLine.ReplaceAllString(lines[n], "$1 "+status+"$3")
			found = true
		}
	}

	if !found {
		indent := 0
		if len(fields) > 0 {
			indent = fields[0].key.Column - 1
		}

		closingRule := strings.Count(strings.TrimSuffix(source[:len(source)-len(body)], "\n"), "\n")
		lines = slices.Insert(lines, closingRule, strings.Repeat(" ", indent)+"status: "+status)
	}
	return strings.Join(lines, "\n"), nil
}
