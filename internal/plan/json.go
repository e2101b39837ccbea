package plan

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

var (
	// jsonStart matches what may stand before a JSON document: a byte order mark, a header of settings and a fence.
	jsonStart = regexp.MustCompile(
		`(?s)^\x{feff}?\s*(?:---\s*\n.*?\n---\s*\n\s*)?(?:` + "```" + `\w*\s*)?(?://[^\n]*\s*)*[{\[]`)
	// jsonEnd matches the bracket that closes a document, which a fence or prose may follow.
	jsonEnd = regexp.MustCompile("(?m)^[}\\]]|[}\\]]\\s*(?:```|\\z)")

	// jsonOpening tells the start of JSON from that of prose such as "[BUG] ..." or "[ ] Footer".
	jsonOpening = regexp.MustCompile(`^[{\[]\s*["'{/]`)

	hasMarks = regexp.MustCompile(`"(?:passes|status)"\s*:`)
	// listKey matches the name of a list that can only be meant as the plan.
	listKey = regexp.MustCompile(`(?i)^(?:tasks|(?:user_?)?stories)$`)
	// agentsKey matches what an agent, or the tool that it ticks with, writes as it works.
	agentsKey = regexp.MustCompile(`^(?:passes|status|\w*[nN]otes|(?:updated|completed)_?[aA]t)$`)
)

// The values of "status" that are not open.
var (
	doneWords    = []string{"done", "complete", "completed", "closed", "finished", "passed", "passing", "resolved"}
	droppedWords = []string{"cancelled", "canceled", "deferred", "skipped", "wontfix"}
)

// readStories reads a document that is JSON, and reports whether it is.
func readStories(document string) (p Plan, isJSON bool) {
	opening := jsonStart.FindString(document)
	if opening == "" {
		return Plan{}, false
	}

	root, err := parseFrom(document, len(opening)-1)
	if err != nil {
		isMeantAsPlan := jsonOpening.MatchString(document[len(opening)-1:]) && hasMarks.MatchString(document)
		return Plan{Form: Stories, Err: fmt.Errorf("it is not valid JSON: %w", err)}, isMeantAsPlan
	}

	r := storyReader{document: document, plan: Plan{Form: Stories}, doneWord: "done"}
	if passesOf(root) != nil {
		r.addStories([]hujson.Value{root})
	} else {
		r.search("", root, 0)
	}

	r.findNeeds()

	// A story is ticked with the word that the document's other stories use.
	for _, task := range r.plan.Tasks {
		for i, b := range task.Boxes {
			if b.ticked == "" {
				task.Boxes[i].ticked = strconv.Quote(r.doneWord)
			}
		}
	}

	if r.sawUnmarked && len(r.plan.Tasks) == 0 {
		r.plan.Err = errors.New(`its tasks have neither "passes" as true or false, nor a "status"`)
	}
	return r.plan, true
}

// parseFrom parses the JSON that starts at an offset. Offsets and line numbers stay those of the document.
func parseFrom(document string, start int) (hujson.Value, error) {
	data := []byte(document)
	for i := range start {
		if data[i] != '\n' {
			data[i] = ' '
		}
	}

	root, err := hujson.Parse(data)
	if end := jsonEnd.FindIndex(data); err != nil && end != nil {
		if shorter, err := hujson.Parse(data[:end[0]+1]); err == nil {
			return shorter, nil
		}
	}
	return root, err
}

// A storyReader finds the stories of one document.
type storyReader struct {
	document string
	plan     Plan
	// doneWord is how this document says that a story is done.
	doneWord string
	// sawUnmarked is set if a list of tasks has an item that cannot be ticked.
	sawUnmarked bool
	// found has the story of each of the plan's tasks.
	found []foundStory
}

// A foundStory is a story, and the number of tasks before its list, which tells that list from the others.
type foundStory struct {
	story hujson.Value
	list  int
}

// maxDepth is far more than any plan is nested.
const maxDepth = 20

// search finds the stories at any depth of a value, which has the given key.
func (r *storyReader) search(key string, v hujson.Value, depth int) {
	if depth > maxDepth {
		return
	}

	// The items of a list are an array's, or the values of an object such as "tasks": {"1": ...}.
	items := elementsOf(v)
	for _, m := range membersOf(v) {
		if listKey.MatchString(key) || passesOf(m.Value) != nil {
			items = append(items, m.Value)
		} else {
			r.search(wordsOf(m.Name), m.Value, depth+1)
		}
	}

	var stories, unmarked []hujson.Value
	for _, item := range items {
		if isStory(item) {
			stories = append(stories, item)
			continue
		}

		before := len(r.plan.Tasks)
		r.search("", item, depth+1)
		if len(r.plan.Tasks) == before {
			unmarked = append(unmarked, item)
		}
	}

	if len(stories) > 0 || listKey.MatchString(key) {
		for _, item := range unmarked {
			r.sawUnmarked = true
			r.plan.Uncounted = append(r.plan.Uncounted, Uncounted{Text: titleOf(item), Why: `it has no "passes" or "status"`})
		}
	}
	r.addStories(stories)
}

// isStory reports whether an item has a mark. Many things have a "status", so that counts only for one that has a
// name, and does not itself hold the tasks as a phase does.
func isStory(item hujson.Value) bool {
	holdsTasks := slices.ContainsFunc(membersOf(item), func(m hujson.ObjectMember) bool {
		return listKey.MatchString(wordsOf(m.Name)) && slices.ContainsFunc(elementsOf(m.Value), isStory)
	})
	hasStatus := member(item, "status").Value.Kind() == '"' && nameOf(item) != ""
	return passesOf(item) != nil || (hasStatus && !holdsTasks)
}

// passesOf returns a story's "passes" if that is true or false, and otherwise nil.
func passesOf(story hujson.Value) *hujson.Value {
	if passes := member(story, "passes"); passes.Value.Kind() == 't' || passes.Value.Kind() == 'f' {
		return &passes
	}
	return nil
}

// addStories adds the stories of one list, the most urgent first.
func (r *storyReader) addStories(stories []hujson.Value) {
	slices.SortStableFunc(stories, func(a, b hujson.Value) int { return cmp.Compare(rankOf(a), rankOf(b)) })

	list := len(r.plan.Tasks)
	for _, story := range stories {
		task := Task{Title: titleOf(story), Text: r.textOf(story)}
		r.addBoxes(&task, story, 0)
		if len(task.Boxes) > 0 {
			r.plan.Tasks = append(r.plan.Tasks, task)
			r.found = append(r.found, foundStory{story: story, list: list})
		}
	}
}

// findNeeds finds the tasks that each one depends on, by their ids or names. Two lists may use the same ids, so a
// story's own list comes first.
func (r *storyReader) findNeeds() {
	named := map[string][]int{}
	for i, f := range r.found {
		for _, name := range []string{wordsOf(member(f.story, "id")), nameOf(f.story)} {
			named[name] = append(named[name], i)
		}
	}

	for i, f := range r.found {
		task := &r.plan.Tasks[i]
		for _, name := range needsOf(f.story) {
			own := slices.IndexFunc(named[name], func(other int) bool { return r.found[other].list == f.list })
			if own < 0 && len(named[name]) != 1 {
				continue
			}
			if title := r.plan.Tasks[named[name][max(own, 0)]].Title; title != task.Title {
				task.Needs = append(task.Needs, title)
			}
		}
	}
}

// needsOf returns what a story says that it depends on, which may be one thing or a list.
func needsOf(story hujson.Value) []string {
	var names []string
	for _, key := range []string{"dependsOn", "depends_on", "dependencies", "blockedBy", "blocked_by"} {
		needs := []hujson.Value{member(story, key)}
		if needs[0].Value.Kind() == '[' {
			needs = elementsOf(needs[0])
		}
		for _, need := range needs {
			names = append(names, wordsOf(need))
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// addBoxes adds a story's box to a task, and then those of the stories in it.
func (r *storyReader) addBoxes(task *Task, story hujson.Value, depth int) {
	b := Box{Title: titleOf(story), depth: depth, ticked: "true", open: "false"}
	mark := member(story, "passes")
	b.Done = mark.Value.Kind() == 't'

	if passesOf(story) == nil {
		mark = member(story, "status")
		status := wordsOf(mark)
		if slices.Contains(droppedWords, strings.ToLower(status)) {
			r.plan.Uncounted = append(r.plan.Uncounted, Uncounted{Text: b.Title, Why: "it is " + status})
			return
		}

		b.ticked, b.open = "", `"pending"`
		b.isOptional = depth > 0
		if slices.Contains(doneWords, strings.ToLower(status)) {
			b.Done = true
			r.doneWord = status
		}
	}

	b.markAt, b.mark = mark.StartOffset, r.document[mark.StartOffset:mark.EndOffset]
	if depth > 0 {
		b.Of = task.Title
	}
	task.Boxes = append(task.Boxes, b)

	for _, m := range membersOf(story) {
		key := wordsOf(m.Name)
		steps := slices.DeleteFunc(elementsOf(m.Value), func(v hujson.Value) bool { return !isStory(v) })
		for _, step := range steps {
			r.addBoxes(task, step, depth+1)
		}
		if len(steps) == 0 && !agentsKey.MatchString(key) {
			task.wording = append(task.wording, key+": "+wordsOf(m.Value))
		}
	}
}

// textOf returns a story as it is written, less the indentation of its place in the document.
func (r *storyReader) textOf(story hujson.Value) string {
	written := r.document[story.StartOffset:story.EndOffset]
	lastLine := written[strings.LastIndex(written, "\n")+1:]
	indent := lastLine[:len(lastLine)-len(strings.TrimLeft(lastLine, " \t"))]
	return strings.ReplaceAll(written, "\n"+indent, "\n")
}

// rankOf places a story by its priority, which is a number such as 2 or P2, or a word. Lower comes first.
func rankOf(story hujson.Value) float64 {
	priority := strings.ToLower(wordsOf(member(story, "priority")))
	if number, err := strconv.ParseFloat(strings.TrimPrefix(priority, "p"), 64); err == nil {
		return number
	}

	// A story with no priority comes after every number, and counts as medium among words.
	const medium = 1e9
	return medium + map[string]float64{"critical": -2, "urgent": -2, "high": -1, "low": 1}[priority]
}

func titleOf(story hujson.Value) string {
	if title := oneLine(wordsOf(member(story, "id")) + " " + nameOf(story)); title != "" {
		return title
	}

	// Its other keys have to serve, less those that change as it is worked on.
	var parts []string
	for _, m := range membersOf(story) {
		if key := wordsOf(m.Name); !agentsKey.MatchString(key) && !hasMarks.MatchString(m.Value.String()) {
			parts = append(parts, key+": "+wordsOf(m.Value))
		}
	}
	if story.Value.Kind() != '{' {
		parts = []string{wordsOf(story)}
	}
	return cmp.Or(strings.Join(parts, ", "), "a story with no title")
}

func nameOf(story hujson.Value) string {
	for _, key := range []string{"title", "name", "description", "task", "story", "content"} {
		if name := wordsOf(member(story, key)); name != "" {
			return name
		}
	}
	return ""
}

// member returns the value of an object's key, or null.
func member(v hujson.Value, key string) hujson.Value {
	for _, m := range membersOf(v) {
		if wordsOf(m.Name) == key {
			return m.Value
		}
	}
	return hujson.Value{Value: hujson.Literal("null")}
}

func membersOf(v hujson.Value) []hujson.ObjectMember {
	if object, ok := v.Value.(*hujson.Object); ok {
		return object.Members
	}
	return nil
}

func elementsOf(v hujson.Value) []hujson.Value {
	if array, ok := v.Value.(*hujson.Array); ok {
		return slices.Clone(array.Elements)
	}
	return nil
}

// wordsOf gives a value's text, which is the same however the JSON is laid out and escaped.
func wordsOf(v hujson.Value) string {
	if literal, ok := v.Value.(hujson.Literal); ok && literal.Kind() != 'n' {
		return oneLine(literal.String())
	}

	var parts []string
	for _, m := range membersOf(v) {
		parts = append(parts, oneLine(wordsOf(m.Name)+" "+wordsOf(m.Value)))
	}
	for _, element := range elementsOf(v) {
		parts = append(parts, wordsOf(element))
	}
	return strings.Join(parts, "; ")
}
