package backlog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"loopty/internal/text"
)

// hash stands in for the # of #12 while YAML reads a header, or the rest of the line would be a comment.
const hash = "\ue000"

var (
	issueNumber = lazy(`(?m)^([^#\n]*\S[ \t]*[ \t\[,])#(\d)`)
	twoWordKey  = lazy(`\A(\s*---[ \t]*\n[A-Za-z]+) ([A-Za-z]+:)`)
)

// A header is the keys at the top of an item's file, in their order.
type header []field

// A field is one key of a header, with its value.
type field struct {
	key   *yaml.Node
	value *yaml.Node
}

// UnmarshalHeader reads YAML, allowing for what people write in tickets that YAML would misread.
func (h *header) UnmarshalHeader(source string) error {
	source = plainSpaces(source)
	for strings.Contains(source, "#") && issueNumber().MatchString(source) {
		source = issueNumber().ReplaceAllString(source, "${1}"+hash+"$2")
	}

	root, err := text.Mapping(source)
	if err != nil {
		return err
	}

	for pair := range slices.Chunk(root.Content, 2) {
		*h = append(*h, field{key: pair[0], value: pair[1]})
	}
	return nil
}

func readHeader(source string) (h header, body string, err error) {
	// A header is known by its first key, which here may be two words, as in `depends on:`.
	source = twoWordKey().ReplaceAllString(source, "${1}_$2")

	body, err = text.DecodeHeader(source, &h)
	return h, body, err
}

// name is the key in its one spelling.
func (f field) name() string { return text.Key(f.key.Value) }

// text is the value as it was written. A list is joined by commas.
func (f field) text() (string, error) {
	values, err := text.Strings(f.value)
	return strings.TrimSpace(strings.ReplaceAll(strings.Join(values, ", "), hash, "#")), err
}

// A file is what an item's file says.
type file struct {
	item Item
	// created is zero if the file gives no date.
	created time.Time
}

// parseFile reads all that it can, and returns the first thing that is wrong.
func parseFile(source string) (f file, err error) {
	if strings.TrimSpace(source) == "" {
		return f, errors.New("the file is empty")
	}

	fields, body, err := readHeader(source)
	if err != nil {
		return f, err
	}

	f.item.Body = strings.TrimSpace(body)
	if heading, ok := strings.CutPrefix(text.FirstLine(f.item.Body), "# "); ok {
		f.item.Title = strings.TrimSpace(heading)
	}

	for _, field := range fields {
		wrong := f.set(field)
		if wrong != nil && err == nil {
			err = fmt.Errorf("line %d: %s: %w", field.key.Line, field.key.Value, wrong)
		}
	}

	f.item.Needs = append(f.item.Needs, dependsOn(f.item.Body)...)
	return f, err
}

// set takes in one of the keys that an item has. Any other is the user's own, and means nothing here.
func (f *file) set(field field) error {
	value, err := field.text()

	switch field.name() {
	case "title":
		if value != "" {
			f.item.Title = value
		}
	case "status":
		if err == nil {
			err = f.setStatus(value)
		}
	case "depends-on", "dependson", "depends", "dependencies", "blocked-by":
		f.item.Needs = append(f.item.Needs, references(strings.ReplaceAll(value, "\n", ","))...)
	case "created":
		if value == "" {
			return nil
		}
		f.created, err = parseTime(value)
	default:
		if text.Nearest(field.name(), []string{"depends-on"}) == "" {
			return nil
		}
		return errors.New("did you mean depends_on?") //nolint:staticcheck // It is a question.
	}
	return err
}

func (f *file) setStatus(value string) error {
	f.item.Closed = false
	f.item.Draft = false

	switch text.Key(value) {
	case "", "open", "ready", "todo", "to-do", "new":
	case "closed", "done", "complete", "completed":
		f.item.Closed = true
	case "draft":
		f.item.Draft = true
	default:
		return fmt.Errorf("%q is not open, draft or closed", value)
	}
	return nil
}

// timeLayouts all put the year first, since the other orders are ambiguous.
var timeLayouts = []string{
	"2006-1-2",
	"2006/1/2",
	"2006-1-2 15:04",
	"2006-1-2 15:04:05",
	"2006-1-2 15:04Z07:00",
	"2006-1-2 15:04:05Z07:00",
	"2006-1-2 15:04:05 -0700",
	"2006-1-2 15:04:05-0700",
}

func parseTime(s string) (time.Time, error) {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, strings.Replace(s, "T", " ", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date such as 2026-01-31", s)
}
