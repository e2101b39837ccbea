package backlog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"loopty/internal/text"
)

// hash stands in for the # of #12 while YAML reads a header, or the rest of the line would be a comment.
const hash = "\ue000"

var (
	issueNumber = lazy(`(?m)^([^#\n]*\S[ \t]*[ \t\[,])#(\d)`)
	twoWordKey  = lazy(`\A(\s*---[ \t]*\n[A-Za-z]+) ([A-Za-z]+:)`)
	statusValue = lazy(`^([^:]*:)[ \t]*("[^"]*"|'[^']*'|[^#]*?)([ \t]*|[ \t]+#.*)$`)
)

func readHeader(source string) (pairs []*yaml.Node, body string, err error) {
	// A header is known by its first key, which here may be two words, as in `depends on:`.
	header, body, err := text.Split(twoWordKey().ReplaceAllString(source, "${1}_$2"))
	header = plainSpaces(header)
	if err != nil {
		return nil, body, err
	}
	for strings.Contains(header, "#") && issueNumber().MatchString(header) {
		header = issueNumber().ReplaceAllString(header, "${1}"+hash+"$2")
	}
	root, err := text.Mapping(header)
	if err != nil {
		return nil, body, err
	}
	return root.Content, body, nil
}

// parse reads the four keys that an item has. Any other is the user's own, and means nothing here.
func (i *Item) parse(source string) (created time.Time, err error) {
	if strings.TrimSpace(source) == "" {
		return created, errors.New("the file is empty")
	}
	pairs, body, err := readHeader(source)
	if err != nil {
		return created, err
	}
	i.Body = strings.TrimSpace(body)
	if heading, ok := strings.CutPrefix(text.FirstLine(i.Body), "# "); ok {
		i.Title = strings.TrimSpace(heading)
	}
	for pair := range slices.Chunk(pairs, 2) {
		key := text.Key(pair[0].Value)
		values, wrong := text.Strings(pair[1])
		value := strings.TrimSpace(strings.ReplaceAll(strings.Join(values, ", "), hash, "#"))
		switch key {
		case "title":
			if value != "" {
				i.Title = value
			}
		case "status":
			i.Closed = slices.Contains([]string{"closed", "done", "complete", "completed"}, strings.ToLower(value))
			i.Draft = strings.EqualFold(value, "draft")
			if !i.Closed && !i.Draft && !slices.Contains([]string{"", "open", "ready", "todo", "to-do", "new"}, text.Key(value)) {
				wrong = fmt.Errorf("%q is not open, draft or closed", value)
			}
		case "depends-on", "dependson", "depends", "dependencies", "blocked-by":
			i.Needs = append(i.Needs, references(strings.ReplaceAll(value, "\n", ","))...)
		case "created":
			if created, wrong = parseTime(value); value == "" {
				wrong = nil
			}
		default:
			if wrong = nil; text.Nearest(key, []string{"depends-on"}) != "" {
				wrong = errors.New("did you mean depends_on?") //nolint:staticcheck // It is a question.
			}
		}
		if wrong != nil && err == nil {
			err = fmt.Errorf("line %d: %s: %w", pair[0].Line, pair[0].Value, wrong)
		}
	}
	i.Needs = append(i.Needs, dependsOn(i.Body)...)
	return created, err
}

func parseTime(s string) (time.Time, error) {
	for _, layout := range []string{"2006-1-2", "2006/1/2", "2006-1-2 15:04", "2006-1-2 15:04:05", "2006-1-2 15:04Z07:00", "2006-1-2 15:04:05Z07:00", "2006-1-2 15:04:05 -0700", "2006-1-2 15:04:05-0700"} {
		if t, err := time.Parse(layout, strings.Replace(s, "T", " ", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date such as 2026-01-31", s)
}

// closeText changes one line, and keeps the file's encoding and line ends.
func closeText(data []byte) ([]byte, error) {
	source, err := text.Read(bytes.NewReader(data), text.MaxFile)
	if err != nil {
		return nil, err
	}
	var before, after Item
	if _, _ = before.parse(source); before.Closed {
		return data, nil
	}
	pairs, body, err := readHeader(source)
	if err != nil {
		return nil, err
	}
	lines, found := strings.Split(source, "\n"), false
	for pair := range slices.Chunk(pairs, 2) {
		if n := pair[0].Line - 1; text.Key(pair[0].Value) == "status" && n < len(lines) {
			lines[n], found = statusValue().ReplaceAllString(lines[n], "$1 closed$3"), true
		}
	}
	if !found && len(body) == len(source) {
		lines = append([]string{"---", "status: closed", "---"}, lines...)
	} else if !found {
		end, indent := strings.Count(strings.TrimSuffix(source[:len(source)-len(body)], "\n"), "\n"), 0
		if len(pairs) > 0 {
			indent = pairs[0].Column - 1
		}
		lines = slices.Insert(lines, end, strings.Repeat(" ", indent)+"status: closed")
	}
	source = strings.Join(lines, "\n")
	if _, _ = after.parse(source); !after.Closed || after.Title != before.Title || after.Body != before.Body || !slices.Equal(after.Needs, before.Needs) {
		return nil, errors.New("its status cannot be changed on one line")
	}
	return encodeLike(data, source)
}

func encodeLike(original []byte, s string) ([]byte, error) {
	plain := bytes.ReplaceAll(original, []byte{0}, nil)
	if bytes.Contains(plain, []byte("\r\n")) {
		s = strings.ReplaceAll(s, "\n", "\r\n")
	}
	big := bytes.HasPrefix(original, []byte{0xfe, 0xff})
	marked := big || bytes.HasPrefix(original, []byte{0xff, 0xfe})
	if marked || bytes.HasPrefix(original, []byte("\ufeff")) {
		s = "\ufeff" + s
	}
	switch {
	case big || bytes.HasPrefix(original, []byte{0}):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(s))
	case marked || len(plain) < len(original):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(s))
	}
	return []byte(s), nil
}
