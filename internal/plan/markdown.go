package plan

import (
	"regexp"
	"strings"

	"loopty/internal/text"
)

// box matches a task's line: any quotation marks, bullets or heading marks, then the box, then the title.
// Text pasted from a web page brings no-break spaces, and text from a terminal brings colours.
var box = regexp.MustCompile(
	`^(?:\x{feff}|\x1b\[[\d;]*m)*([\s>\x{a0}]*)(?:(?:[-*+•]|\d+[.)]|#+)[\s\x{a0}]*)*\[([ xX\x{a0}])\][\s\x{a0}]+(\S.*)`)

// readBoxes finds the task boxes outside code fences and HTML comments.
func readBoxes(document string) []Task {
	var tasks []Task
	inComment := false
	indent := -1 // That of the task whose detail may follow, or -1.

	for line := range text.Markdown(document) {
		hidden := line.Code || inComment
		if !line.Code {
			inComment = endsInComment(line.Text, inComment)
		}

		at := box.FindStringSubmatchIndex(line.Text)
		words := oneLine(line.Text)

		switch {
		case at != nil && !hidden:
			mark := line.Text[at[4]:at[5]]
			tasks = append(tasks, Task{
				Title:  oneLine(line.Text[at[6]:at[7]]),
				Done:   strings.EqualFold(mark, "x"),
				markAt: line.Start + at[4],
				mark:   mark,
			})
			indent = at[3] - at[2]
		case words == "":
		case indent >= 0 && indentOf(line.Text) > indent:
			last := &tasks[len(tasks)-1]
			last.detail = append(last.detail, words)
		default:
			indent = -1
		}
	}
	return tasks
}

// endsInComment reports whether an HTML comment is open after a line. Only one that starts a line can hide others.
func endsInComment(line string, open bool) bool {
	opens := strings.HasPrefix(strings.TrimLeft(line, "\ufeff \t"), "<!--")
	return (open || opens) && !strings.Contains(line, "-->")
}

func indentOf(line string) int {
	return len(line) - len(strings.TrimLeft(line, " \t>"))
}
