package plan

// This file groups a Markdown document's boxes into tasks, steps and criteria.
//
// A heading that is numbered, or is called a task, phase or step, is a task, and the boxes below it are its steps.
// Where there are such headings, the other boxes are criteria. Where there are none, a top-level box is a task, and
// the boxes nested in it are its steps. Boxes under a heading about criteria are criteria either way.

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// These match a heading that has lost its emphasis and any emoji before it.
	namedHeading = regexp.MustCompile(
		`^(?i:(task|phase|step))(?:[ #-]*\d| [A-Z]\d*\b| [IVX]+\b| (?i:one|two|three|four|five|six)\b| *(?::|[-–—] |$))`)
	numberedHeading = regexp.MustCompile(`^\d{1,3}(?:\.\d+)*[a-z]?[.):]? |^\pL+[ -]?\d{1,3}(?:\.\d+)*[a-z]?(?:[:：.)]| [-–—])(?:\D|$)`)
	// listHeading is a numbered section that holds the tasks, such as "4. Tasks".
	listHeading     = regexp.MustCompile(`(?i)^[\d.) ]*(?:implementation )?(?:tasks|task list|to-?dos?):?$`)
	criteriaHeading = regexp.MustCompile(`(?i)^[\d.) ]*(?:(?:acceptance|success|exit|completion|done|validation|` +
		`verification|quality|review|release) criteri(?:a|on)\b|definition of done\b|(?:criteria|acceptance|done when|dod):?$)`)

	decoration = regexp.MustCompile("^[^\\pL\\pN]+|[*_`]")
	// label matches a line that serves as a heading, such as "**Acceptance criteria**" or "Done when:".
	label = regexp.MustCompile(`^(?:\*\*[^*]+\*\*:?|\pL[\pL ]*:)\s*$`)
	// outlineNumber matches the start of "2. Storage" and "2.1 Rows".
	outlineNumber = regexp.MustCompile(`^\d+(?:\.\d+)*`)
	bulletLine    = regexp.MustCompile(`^\s*(?:[-*+•]|\d+[.)])\s`)
)

// labelLevel is below that of any heading.
const labelLevel = 7

// A heading is a part of a document.
type heading struct {
	title  string
	level  int
	parent *heading
	// start is the index of its own line, and end that of the next heading of its level or a higher one.
	start, end int

	// name is "task", "phase" or "step" for a heading that is called so.
	name       string
	isTask     bool
	isCriteria bool
}

func readMarkdown(document string) Plan {
	lines := scan(document)
	headings, above := outline(lines)

	p := Plan{Form: Headings, Uncounted: uncountedIn(lines)}
	p.groupByHeading(lines, above)
	if len(p.Tasks) == 0 {
		p.Form = Boxes
		p.Criteria = nil
		p.groupByNesting(lines, above)
	}

	for _, h := range headings {
		hasBox := slices.ContainsFunc(lines[h.start:h.end], func(l line) bool { return l.box != nil })
		isPartOfATask := h.parent.owner() != nil && h.parent.owner().name == "task"
		if h.isTask && h.name == "task" && strings.ContainsAny(h.title, "0123456789") && !hasBox && !isPartOfATask {
			p.Uncounted = append(p.Uncounted, Uncounted{Text: h.title, Why: "a heading with no box below it"})
		}
	}
	return p
}

// outline returns a document's headings, and for each line the nearest one above it, or nil.
func outline(lines []line) (headings, above []*heading) {
	var current *heading
	for i, l := range lines {
		if h := l.asHeading(); h != nil {
			for current != nil && current.level >= h.level {
				current.end = i
				current = current.parent
			}
			h.parent, h.start, h.end = current, i, len(lines)
			headings = append(headings, h)
			current = h
		}
		above = append(above, current)
	}

	// A document's title names the whole, even if it reads "# Issue 42: Export". It is a task only in a file
	// that holds just one, such as "# Task 3: Export".
	if len(headings) > 0 && headings[0].level == 1 && headings[0].end == len(lines) {
		title := headings[0]
		hasOthers := slices.ContainsFunc(headings[1:], func(h *heading) bool { return h.isTask })
		title.isTask = title.name == "task" && !hasOthers && strings.ContainsAny(title.title, "0123456789")
	}
	return headings, above
}

func (l line) asHeading() *heading {
	if l.Level == 0 {
		if l.Code || l.inComment || !label.MatchString(l.Text) {
			return nil
		}
		words := oneLine(decoration.ReplaceAllString(l.Text, ""))
		return &heading{level: labelLevel, isCriteria: criteriaHeading.MatchString(words)}
	}

	h := &heading{title: oneLine(l.Title), level: l.Level}
	if l.box != nil {
		h.title = l.box.Title
	}

	words := oneLine(decoration.ReplaceAllString(h.title, ""))
	if named := namedHeading.FindStringSubmatch(words); named != nil {
		h.name = strings.ToLower(named[1])
	}
	isNumbered := numberedHeading.MatchString(words) && !listHeading.MatchString(words)
	h.isCriteria = criteriaHeading.MatchString(words)
	h.isTask = l.box != nil || (!h.isCriteria && (h.name != "" || isNumbered))
	return h
}

// owner returns the task that a heading is part of, or nil. The nearest one wins, as a task does over its phase.
// But what is called a task keeps its own numbered steps.
func (h *heading) owner() *heading {
	var owner *heading
	for ; h != nil; h = h.parent {
		if h.isTask && (owner == nil || (h.name == "task" && owner.name != "task")) {
			owner = h
		}
	}
	return owner
}

// holdsCriteria reports whether a heading is about criteria, or is below one that is with no task in between.
func (h *heading) holdsCriteria() bool {
	for ; h != nil && !h.isTask; h = h.parent {
		if h.isCriteria {
			return true
		}
	}
	return false
}

// groupByHeading makes a task of each heading that is one and has boxes. All other boxes become criteria.
func (p *Plan) groupByHeading(lines []line, above []*heading) {
	hasSteps := map[*heading]bool{}
	for i, l := range lines {
		if l.box != nil && l.Level == 0 && !above[i].holdsCriteria() {
			hasSteps[above[i].owner()] = true
		}
	}

	// A story often has nothing but its own acceptance criteria, which are then its steps.
	var owners []*heading
	owned := map[*heading][]line{}
	for i, l := range lines {
		owner := above[i].owner()
		if l.box != nil && (owner == nil || (above[i].holdsCriteria() && hasSteps[owner])) {
			p.Criteria = append(p.Criteria, *l.box)
			l.box = nil
		}
		if owner != nil && i == owner.start {
			owners = append(owners, owner)
		}
		owned[owner] = append(owned[owner], l)
	}

	for _, h := range owners {
		if slices.ContainsFunc(owned[h], func(l line) bool { return l.box != nil }) {
			p.add(h.title, owned[h])
		}
	}
}

// groupByNesting makes a task of each top-level box.
func (p *Plan) groupByNesting(lines []line, above []*heading) {
	for i := 0; i < len(lines); i++ {
		first := lines[i]
		if first.box == nil {
			continue
		}
		if above[i].holdsCriteria() {
			p.Criteria = append(p.Criteria, *first.box)
			continue
		}

		start := i
		for i+1 < len(lines) && first.holds(lines[i+1]) && !above[i+1].holdsCriteria() {
			i++
		}
		p.add(first.box.Title, lines[start:i+1])
	}
}

// holds reports whether a later line is still part of a box.
func (l line) holds(later line) bool {
	switch {
	case later.Code || strings.TrimSpace(later.Text) == "":
		return true
	case later.Level > 0:
		return false
	case later.box == nil && !bulletLine.MatchString(later.Text):
		return later.indent > l.indent
	case later.indent >= l.indent+2:
		return true
	}

	// "2.1" is a step of "2." even where it is not indented.
	number := outlineNumber.FindString(l.box.Title)
	return later.box != nil && number != "" && strings.HasPrefix(outlineNumber.FindString(later.box.Title), number+".")
}

// add makes a task of its lines, of which the first is its heading or its own box.
func (p *Plan) add(title string, lines []line) {
	task := Task{Title: title}
	var written strings.Builder
	var parents []line

	for i, l := range lines {
		if i > 0 {
			written.WriteString(strings.TrimRight(l.Text, " \n") + "\n")
		}
		if words := oneLine(l.Text); i > 0 && words != "" && !boxLine.MatchString(l.Text) {
			task.wording = append(task.wording, words)
		}
		if l.box == nil {
			continue
		}

		b := *l.box
		if i > 0 {
			parents = slices.DeleteFunc(parents, func(parent line) bool { return !parent.holds(l) })
			b.Of = title
			b.depth = len(parents) + 1
			parents = append(parents, l)
		}
		task.Boxes = append(task.Boxes, b)
	}
	task.Text = strings.Trim(written.String(), "\n")

	// To commit is no task for an agent. Such a box is the last step of the task before it.
	onlyCommits := !slices.ContainsFunc(task.Boxes, func(b Box) bool { return !b.IsCommit })
	if onlyCommits && len(p.Tasks) > 0 {
		last := &p.Tasks[len(p.Tasks)-1]
		for _, b := range task.Boxes {
			b.Of, b.depth = last.Title, 1
			last.Boxes = append(last.Boxes, b)
		}
		return
	}
	p.Tasks = append(p.Tasks, task)
}
