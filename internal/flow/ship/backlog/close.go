package backlog

import (
	"bytes"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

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
