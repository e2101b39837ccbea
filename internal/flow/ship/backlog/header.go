package backlog

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"loopty/internal/text"
)

// hash stands in for the # of #12 while YAML reads a header, or the rest of the line would be a comment.
const hash = "\ue000"

// A wiki link would be a list in a list to YAML, so it is read as hexadecimal digits between these two.
const linkStart, linkEnd = "\ue001", "\ue002"

var (
	hiddenLink  = regexp.MustCompile(linkStart + `[0-9a-f]*` + linkEnd)
	issueNumber = regexp.MustCompile(`(?m)^([^#\n]*\S[ \t]*[ \t\[,])#(\d)`)
	twoWordKey  = regexp.MustCompile(`\A(\s*---[ \t]*\n[A-Za-z]+) ([A-Za-z]+:)`)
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
	source = wikiLink.ReplaceAllStringFunc(plainSpaces(source), func(link string) string {
		return linkStart + hex.EncodeToString([]byte(link)) + linkEnd
	})
	for issueNumber.MatchString(source) {
		source = issueNumber.ReplaceAllString(source, "${1}"+hash+"$2")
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
	source = twoWordKey.ReplaceAllString(source, "${1}_$2")

	body, err = text.DecodeHeader(source, h.UnmarshalHeader)
	return h, body, err
}

// name is the key in its one spelling, in which blockedBy, blocked_by and "Blocked by" are the same.
func (f field) name() string { return squash(f.key.Value) }

// squash leaves only the letters and digits of a word, in lower case.
func squash(s string) string { return strings.Join(words(s), "") }

func words(s string) []string {
	return strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// valuesOf returns a value, or each entry of a list, as it was written.
func valuesOf(node *yaml.Node) ([]string, error) {
	values, err := text.Strings(node)

	for i, value := range values {
		value = hiddenLink.ReplaceAllStringFunc(value, func(hidden string) string {
			link, _ := hex.DecodeString(strings.Trim(hidden, linkStart+linkEnd))
			return string(link)
		})
		values[i] = strings.TrimSpace(strings.ReplaceAll(value, hash, "#"))
	}
	return values, err
}

// needs reads a list of dependencies. An entry may have keys of its own, of which id or uid names the item.
func (f field) needs() (needs []Need, err error) {
	entries := []*yaml.Node{f.value}
	if f.value.Kind == yaml.SequenceNode {
		entries = f.value.Content
	}

	for _, entry := range entries {
		values, err := valuesOf(idOf(entry))
		if err != nil {
			return needs, err
		}
		needs = append(needs, references(strings.ReplaceAll(strings.Join(values, ","), "\n", ","))...)
	}
	return needs, nil
}

// idOf returns the value of an entry's id or uid, or else the entry itself.
func idOf(entry *yaml.Node) *yaml.Node {
	if entry.Kind != yaml.MappingNode {
		return entry
	}

	for pair := range slices.Chunk(entry.Content, 2) {
		if key := squash(pair[0].Value); key == "id" || key == "uid" {
			return pair[1]
		}
	}
	return entry
}

// A file is what an item's file says.
type file struct {
	item Item
	// id is the name that the file gives itself, and status its word for how it stands. Either may be "".
	id     string
	status string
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
	f.item.readLabels()
	return f, err
}

// set takes in one of the keys that an item has. Any other is the user's own, and means nothing here.
func (f *file) set(field field) error {
	values, err := valuesOf(field.value)
	value := strings.Join(values, ", ")

	switch field.name() {
	case "title":
		f.item.Title = cmp.Or(value, f.item.Title)
		return err
	case "status":
		if err != nil {
			return err
		}
		return f.setStatus(value)
	case "dependson", "depends", "dependencies", "deps", "blockedby", "isblockedby", "blockers":
		needs, err := field.needs()
		f.item.Needs = append(f.item.Needs, needs...)
		return err
	case "flow":
		return f.item.setFlow(value)
	case "created":
		if value == "" {
			return nil
		}
		f.item.created, err = parseTime(value)
		return err

	// Other tools fill in the rest in many ways. A value that cannot be read does no harm.
	case "id":
		f.id = value
	case "priority":
		f.item.rank, _ = rankOf(value)
	case "labels", "tags":
		for label := range strings.SplitSeq(value, ",") {
			f.item.Labels = append(f.item.Labels, strings.TrimSpace(label))
		}
	case "createdat", "createddate", "datecreated":
		created, _ := parseTime(value)
		f.item.created = cmp.Or(f.item.created, created)
	}
	return misspelled(field.key.Value)
}

// misspelled refuses a key that was probably meant as a dependency, which would otherwise be lost in silence.
func misspelled(key string) error {
	meant := text.Nearest(text.Key(key), []string{"depends-on", "blocked-by"})
	if meant == "" || slices.Contains([]string{"blocked", "blockedat", "lockedby"}, squash(key)) {
		return nil
	}
	return fmt.Errorf("did you mean %s?", strings.ReplaceAll(meant, "-", "_")) //nolint:staticcheck // It is a question.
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
