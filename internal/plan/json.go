package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

var (
	// jsonStart matches what may stand before a JSON document: a byte order mark, a header of settings and a fence.
	jsonStart = regexp.MustCompile(
		`(?s)^\x{feff}?\s*(?:---\s*\n.*?\n---\s*\n\s*)?(?:` + "```" + `\w*\s*)?(?://[^\n]*\s*)*[{\[]`)

	// Each of these also matches a string, so as to find nothing inside one.
	comment       = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/`)
	trailingComma = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|,\s*[}\]]`)

	openStory = regexp.MustCompile(`"passes"\s*:\s*false`)
)

// strictly blanks out the comments and trailing commas that people write in JSON. Every offset stays as it is.
func strictly(source string) string {
	source = comment.ReplaceAllStringFunc(source, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return strings.Repeat(" ", len(match))
	})

	return trailingComma.ReplaceAllStringFunc(source, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return " " + match[1:]
	})
}

// Unreadable returns why a document that seems to have open stories is not JSON, or nil.
func Unreadable(document string) error {
	opening := jsonStart.FindString(document)
	if opening == "" || !openStory.MatchString(document) {
		return nil
	}

	_, err := rootOf(document, len(opening)-1)
	return err
}

func rootOf(document string, start int) (member, error) {
	root := member{at: start}
	err := json.NewDecoder(strings.NewReader(strictly(document[start:]))).Decode(&root.value)
	return root, err
}

// A member is one key of an object or one item of an array, with its place in the document.
type member struct {
	// key is "" for an item of an array.
	key string
	// value is the JSON as written.
	value json.RawMessage
	// at is the offset of the value.
	at int
}

// readStories finds the objects, at any depth, whose "passes" is true or false.
func readStories(document string) []Task {
	opening := jsonStart.FindString(document)
	if opening == "" {
		return nil
	}

	root, err := rootOf(document, len(opening)-1)
	if err != nil {
		return nil
	}

	stories := storiesIn(root, 0)
	slices.SortFunc(stories, func(a, b Task) int { return a.markAt - b.markAt })
	return stories
}

func storiesIn(parent member, depth int) []Task {
	const maxDepth = 20
	if depth > maxDepth || !bytes.Contains(parent.value, []byte(`"passes"`)) {
		return nil
	}

	var stories []Task
	members := membersOf(parent)
	for _, m := range members {
		mark := string(m.value)
		if m.key == "passes" && (mark == "true" || mark == "false") {
			stories = append(stories, newStory(members, m))
		}
		stories = append(stories, storiesIn(m, depth+1)...)
	}
	return stories
}

// membersOf takes valid JSON apart by one level. A string, a number or a constant has no members.
func membersOf(parent member) []member {
	decoder := json.NewDecoder(bytes.NewReader(parent.value))
	opening, err := decoder.Token()
	if _, nests := opening.(json.Delim); err != nil || !nests {
		return nil
	}

	var members []member
	for decoder.More() {
		var m member
		if opening == json.Delim('{') {
			key, err := decoder.Token()
			if err != nil {
				return nil
			}
			m.key, _ = key.(string)
		}

		if err := decoder.Decode(&m.value); err != nil {
			return nil
		}
		m.at = parent.at + int(decoder.InputOffset()) - len(m.value)
		members = append(members, m)
	}
	return members
}

func newStory(members []member, passes member) Task {
	story := Task{Done: string(passes.value) == "true", markAt: passes.at, mark: string(passes.value)}
	words := map[string]string{}

	for _, m := range members {
		// Notes are the agent's to write, and stories inside this one are tasks of their own.
		if m.key == "notes" || m.key == "passes" || bytes.Contains(m.value, []byte(`"passes"`)) {
			continue
		}
		words[m.key] = wordsOf(m)
		story.detail = append(story.detail, m.key+": "+words[m.key])
	}

	name := cmp.Or(words["title"], words["name"], words["description"], words["task"], words["story"])
	story.Title = cmp.Or(oneLine(words["id"]+" "+name), strings.Join(story.detail, ", "), "a story with no title")
	return story
}

// wordsOf gives a value's text, which is the same however the JSON is laid out and escaped.
func wordsOf(m member) string {
	var s string
	if err := json.Unmarshal(m.value, &s); err == nil {
		return oneLine(s)
	}

	members := membersOf(m)
	if len(members) == 0 {
		return oneLine(string(m.value))
	}

	var parts []string
	for _, inner := range members {
		parts = append(parts, oneLine(inner.key+" "+wordsOf(inner)))
	}
	return strings.Join(parts, "; ")
}
