// Package plan reads a checklist, and decides which of an agent's edits to it may stay.
//
// A plan is Markdown with task boxes, or JSON whose stories have a "passes" key. Its file is changed only
// by replacing a task's mark, so the rest stays byte for byte as the user saved it.
package plan

import (
	"slices"
	"strings"

	"loopty/internal/text"
)

// A Task is one box of a checklist, or one story.
type Task struct {
	// Title is the task on one line.
	Title string
	// Done is set once the task is ticked.
	Done bool

	// detail is the rest of the task's wording: the lines indented under its box, or a story's keys.
	detail []string
	// markAt is the offset of the task's mark: the character in its box, or the value of "passes".
	markAt int
	// mark is that mark as written.
	mark string
}

// A Plan is a document and the tasks in it, in the document's order.
type Plan struct {
	// Tasks is empty for a document that is no checklist.
	Tasks []Task
	// IsJSON is set for stories, and unset for boxes.
	IsJSON bool

	// source is the document.
	source string
}

// Parse finds the tasks of a document, which may have a byte order mark and any line ends.
func Parse(document string) Plan {
	// Both changes keep every offset as it is.
	plain := strings.ReplaceAll(document, "\r\n", " \n")
	plain = strings.ReplaceAll(plain, "\r", "\n")

	if stories := readStories(plain); len(stories) > 0 {
		return Plan{Tasks: stories, IsJSON: true, source: document}
	}
	return Plan{Tasks: readBoxes(plain), source: document}
}

// ParseFile is Parse for a file's bytes. Bytes that are not text hold no tasks.
func ParseFile(data []byte) Plan {
	decoded, err := text.Encoding(data).NewDecoder().Bytes(data)
	if err != nil {
		return Plan{}
	}
	return Parse(string(decoded))
}

// Unticked returns a document with all of its tasks open, which is the same whatever has been ticked.
func Unticked(document string) string {
	p := Parse(document)
	return p.marked(p.Tasks, false)
}

// Open returns the tasks that are not ticked.
func (p Plan) Open() []Task {
	return slices.DeleteFunc(slices.Clone(p.Tasks), func(task Task) bool { return task.Done })
}

// TickedAs returns the document with every task ticked that is ticked in another version of it.
func (p Plan) TickedAs(other Plan) string {
	// Tasks with one title are paired in their order.
	marks := map[string][]bool{}
	for _, task := range other.Tasks {
		marks[task.Title] = append(marks[task.Title], task.Done)
	}

	var done []Task
	for _, task := range p.Tasks {
		if twins := marks[task.Title]; len(twins) > 0 {
			marks[task.Title] = twins[1:]
			if twins[0] {
				done = append(done, task)
			}
		}
	}
	return p.marked(done, true)
}

// CopyTicks is TickedAs for a file's bytes.
func CopyTicks(file []byte, from Plan) ([]byte, error) {
	p := ParseFile(file)
	if len(p.Tasks) == 0 {
		return file, nil
	}
	return encodeLike(file, p.TickedAs(from))
}

// Tick returns a file's bytes with the first open task ticked that matches.
func Tick(file []byte, matches func(Task) bool) ([]byte, error) {
	p := ParseFile(file)
	open := p.Open()

	i := slices.IndexFunc(open, matches)
	if i < 0 {
		return file, nil
	}
	return encodeLike(file, p.marked(open[i:i+1], true))
}

// marked returns the document with some of its tasks ticked or opened. They must be in the document's order.
func (p Plan) marked(tasks []Task, done bool) string {
	var document strings.Builder
	copied := 0

	for _, task := range tasks {
		if task.Done == done {
			continue
		}
		document.WriteString(p.source[copied:task.markAt])
		document.WriteString(p.markFor(done))
		copied = task.markAt + len(task.mark)
	}

	document.WriteString(p.source[copied:])
	return document.String()
}

func (p Plan) markFor(done bool) string {
	switch {
	case p.IsJSON && done:
		return "true"
	case p.IsJSON:
		return "false"
	case done:
		return "x"
	}
	return " "
}

func titles(tasks []Task) []string {
	var list []string
	for _, task := range tasks {
		list = append(list, task.Title)
	}
	return list
}

func oneLine(s string) string {
	return strings.Join(strings.Fields(s), " ")
}
