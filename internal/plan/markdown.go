package plan

// This file finds the boxes of a Markdown document and what only looks like one, and groups them into tasks, steps
// and criteria.
//
// A heading that is numbered, or is called a task, phase or step, is a task, and the boxes below it are its steps.
// Where there are such headings, the other boxes are criteria. Where there are none, a top-level box or a numbered
// item is a task, and the boxes nested in it are its steps. Boxes under a heading about criteria are criteria either
// way.

import (
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

// A line is one line of a Markdown plan.
type line struct {
	text.MarkdownLine
	// inComment is set for a line that an HTML comment hides.
	inComment bool
	// indent is the width of the space before the line's text, within any quotation.
	indent int
	// box is nil for a line that has none that counts.
	box *Box
}

func (l line) hasBox() bool { return l.box != nil }

var (
	// boxLine matches any quotation marks, then bullets or heading marks, the box, and its title.
	// Text pasted from a web page brings no-break spaces, and text from a terminal brings colours.
	boxLine = regexp.MustCompile(`^(?:\x{feff}|\x1b\[[\d;]*m)*[\s>\x{a0}]*` +
		`(?P<bullet>(?:(?:[-*+•]|\d+[.)]|#+)[\s\x{a0}]*)*)\[(?P<mark>[^\]]?| +| [xX] ?|[xX] )\]` +
		`(?P<star>\\?\*)??(?:[\s\x{a0}]+(?P<title>\S.*)|(?P<unspaced>[\pL\pN].*))`)

	// commitStep matches "Commit", "T9 [P] Stage and commit all changes" and "Step 5: Commit the parser", once their
	// emphasis is gone. It does not match "Commit messages are checked".
	commitStep = regexp.MustCompile(`(?i)^step \w+[:.) –—-]+commit\b|^(?:[a-z]?[\d.]+ |\[\w+\] )*` +
		`(?:(?:git add [^&]*&& )?git commit\b|(?:stage and |(?:create|make) a )?commit(?: (?:all|the|your|these|this))*` +
		`(?: (?:changes?|work|it|everything))?(?:[. ]*$|:| with | [("'–—-]))`)

	// looseBox matches an open box anywhere in a line, and wordInBrackets a list item such as "- [WIP] Footer".
	looseBox       = regexp.MustCompile(`\[ \\?\]|☐|⬜`)
	wordInBrackets = regexp.MustCompile(`^\s*[-*+] \[[^\]]{2,12}\] `)
	inlineCode     = regexp.MustCompile("`[^`]*`")
	quotation      = regexp.MustCompile(`^\x{feff}?(?: ?> ?)*`)
	underline      = regexp.MustCompile(`^(?:={3,}|-{3,})\s*$`)
	// notNow matches the heading of work that the plan only mentions.
	notNow = regexp.MustCompile(
		`(?i)^[\d.) ]*(?:out.of.scope|non-goals|future (?:work|ideas|enhancements|improvements))\b`)
)

// scan splits a document into lines, and finds the boxes outside code fences and HTML comments.
func scan(document string) []line {
	var lines []line
	inComment := false

	for read := range text.Markdown(document) {
		l := line{MarkdownLine: read, inComment: inComment}
		if !l.Code {
			// Only a comment that starts a line can hide others.
			opens := strings.HasPrefix(strings.TrimLeft(l.Text, "\ufeff \t"), "<!--")
			inComment = (inComment || opens) && !strings.Contains(l.Text, "-->")
		}
		if l.inComment {
			l.Level = 0
		}

		unquoted := strings.ReplaceAll(l.Text[len(quotation.FindString(l.Text)):], "\t", "    ")
		unquoted = strings.ReplaceAll(unquoted, "\u00a0", " ")
		l.indent = len(unquoted) - len(strings.TrimLeft(unquoted, " "))

		if !l.Code && !l.inComment {
			l.box = boxIn(read)
		}
		lines = append(lines, l)
	}
	findUnderlined(lines)

	// "- [o] Footer" among other boxes is an open one. In a section that has no other kind of box,
	// "- [P] means parallel" is only a label.
	isPlainBox := func(l line) bool { return l.hasBox() && (l.box.Done || !letterOrDigit.MatchString(l.box.mark)) }
	for _, section := range sectionsOf(lines) {
		if slices.ContainsFunc(section, isPlainBox) && !isLeftForLater(section) {
			continue
		}
		for i := range section {
			section[i].box = nil
		}
	}
	return lines
}

// findUnderlined makes a heading of each line that stands alone above a row of = or -.
func findUnderlined(lines []line) {
	for i := 0; i+1 < len(lines); i++ {
		l, below := &lines[i], lines[i+1].Text
		standsAlone := i == 0 || oneLine(lines[i-1].Text) == ""
		isProse := !l.Code && !l.inComment && l.Level == 0 && l.indent == 0 && l.box == nil && oneLine(l.Text) != ""
		if !standsAlone || !isProse || !underline.MatchString(below) {
			continue
		}

		l.Title, l.Level = strings.TrimPrefix(l.Text, "\ufeff"), 2
		if below[0] == '=' {
			l.Level = 1
		}
	}
}

// isLeftForLater reports whether a section's heading says that its work is no part of the plan.
func isLeftForLater(section []line) bool {
	return len(section) > 0 && section[0].Level > 1 && notNow.MatchString(undecorated(section[0].Title))
}

// boxIn returns the box that starts a line, or nil. Any mark but x is open.
func boxIn(l text.MarkdownLine) *Box {
	at := boxLine.FindStringSubmatchIndex(l.Text)
	if at == nil {
		return nil
	}
	part := func(name string) (start int, written string) {
		i := boxLine.SubexpIndex(name)
		if at[2*i] < 0 {
			return 0, ""
		}
		return at[2*i], l.Text[at[2*i]:at[2*i+1]]
	}
	_, bullet := part("bullet")
	_, star := part("star")
	_, title := part("title")
	_, unspaced := part("unspaced")
	markAt, mark := part("mark")

	// Without a bullet, "[1] Smith" is a footnote and "[] int" is code.
	isDone := strings.EqualFold(strings.TrimSpace(mark), "x")
	isBlank := mark != "" && strings.TrimSpace(mark) == ""
	if bullet == "" && !isDone && !isBlank {
		return nil
	}

	// "- [ ]Footer" has only lost a space, but "- []int" is code.
	if isPlain := bullet != "" && (isDone || isBlank); unspaced != "" && !isPlain {
		return nil
	}

	b := &Box{Title: oneLine(title + unspaced), Done: isDone, markAt: l.Start + markAt, mark: mark, ticked: "x", open: " "}
	b.IsCommit = commitStep.MatchString(undecorated(b.Title))
	b.isOptional = star != ""
	return b
}

var letterOrDigit = regexp.MustCompile(`^[\pL\pN]$`)

// sectionsOf cuts the lines before each heading.
func sectionsOf(lines []line) [][]line {
	var sections [][]line
	start := 0
	for i, l := range lines {
		if l.Level > 0 && i > start {
			sections = append(sections, lines[start:i])
			start = i
		}
	}
	return append(sections, lines[start:])
}

// uncountedIn lists the lines that look like an open box and are none.
func uncountedIn(lines []line) []Uncounted {
	var list []Uncounted
	for _, section := range sectionsOf(lines) {
		for _, l := range section {
			if why := l.whyUncounted(section); why != "" {
				list = append(list, Uncounted{Text: oneLine(l.Text), Why: why})
			}
		}
	}
	return list
}

func (l line) whyUncounted(section []line) string {
	hidden := boxIn(l.MarkdownLine)
	looksOpen := hidden != nil && !hidden.Done && !letterOrDigit.MatchString(hidden.mark)

	// What a comment holds on one line is as hidden as what it holds on several.
	isComment := strings.HasPrefix(strings.TrimSpace(l.Text), "<!--")

	switch {
	case l.box != nil:
		return ""
	case l.Code && looksOpen:
		return "in a code block"
	case l.Code:
		return ""
	case l.inComment && looksOpen, isComment && looseBox.MatchString(l.Text):
		return "in a comment"
	case looksOpen && isLeftForLater(section):
		return "under the heading " + undecorated(section[0].Title)
	case looseBox.MatchString(inlineCode.ReplaceAllString(l.Text, "")):
		return "not written as - [ ] and a title"
	case l.indent == 0 && wordInBrackets.MatchString(l.Text) && slices.ContainsFunc(section, line.hasBox):
		return "a word in place of a mark"
	}
	return ""
}

var (
	// These match a heading that has lost its emphasis and any emoji before it.
	namedHeading = regexp.MustCompile(`^(?i:(?:final |last )?(task|phase|step))` +
		`(?:[ #-]*\d| [A-Z]\d*\b| [IVX]+\b| (?i:one|two|three|four|five|six)\b| *(?::|[-–—] |$))`)
	numberedHeading = regexp.MustCompile(`^\d{1,3}(?:\.\d+)*[a-z]?[.):]? |` +
		`^\pL+[ -]?\d{1,3}(?:\.\d+)*[a-z]?(?:[:：.)]| [-–—:])(?:\D|$)`)
	// firstNumber matches the start of "2. Storage" and "Milestone 2", with any word before the number.
	firstNumber = regexp.MustCompile(`^(\pL*)[ -]?0*(\d+)`)
	// listHeading is a numbered section that holds the tasks, such as "4. Tasks".
	listHeading     = regexp.MustCompile(`(?i)^[\d.) ]*(?:implementation )?(?:tasks|task list|to-?dos?):?$`)
	criteriaHeading = regexp.MustCompile(
		`(?i)^[\d.) ]*(?:\pL+ (?:and|&|/) |(?:(?:non-)?functional|technical|general|overall|final) )?` +
			`(?:(?:acceptance|success|exit|completion|done|validation|verification|quality|review|release) criteri(?:a|on)\b|` +
			`definition.of.done\b|criteria for\b|(?:criteria|acceptance(?: checklist)?|done when|dod):?$)`)

	decoration = regexp.MustCompile("^[^\\pL\\pN]+|[*_`]")
	// label matches a line that serves as a heading, such as "**Acceptance criteria**" or "Done when:".
	label     = regexp.MustCompile(`^\x{feff}?(?:\*\*[^*]+\*\*:?|\pL[\pL ]*:)\s*$`)
	taskLabel = regexp.MustCompile(`(?i)^(task|phase) \d`)
	// outlineNumber matches the start of "2. Storage" and "2.1 Rows".
	outlineNumber = regexp.MustCompile(`^\d+(?:\.\d+)*`)
	bulletLine    = regexp.MustCompile(`^\s*(?:[-*+•]|\d+[.)])\s`)
	numberedItem  = regexp.MustCompile(`^\x{feff}?\d+[.)]\s`)
)

// labelLevel is below that of any heading, and of a label that is a task.
const labelLevel = 8

// undecorated returns a title without its emphasis, and without any emoji before it.
func undecorated(title string) string { return oneLine(decoration.ReplaceAllString(title, "")) }

// A heading is a part of a document.
type heading struct {
	title  string
	level  int
	parent *heading
	// start is the index of its own line, and end that of the next heading of its level or a higher one.
	start, end int

	// name is "task", "phase" or "step" for a heading that is called so.
	name string
	// series and number are "Milestone" and "2" for "Milestone 2", and "" and "3" for "3. Storage".
	series, number string

	isTask     bool
	isCriteria bool
}

func readMarkdown(document string) Plan {
	lines := scan(document)
	headings, above := outline(lines)

	p := Plan{Form: Headings, Uncounted: uncountedIn(lines)}
	if hasTaskHeadings(lines, above) {
		p.groupByHeading(lines, above)
	} else {
		p.Form = Boxes
		p.groupByNesting(lines, above)
	}

	for _, h := range headings {
		hasBox := slices.ContainsFunc(lines[h.start:h.end], line.hasBox)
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

	// "Milestone 3" is a task beside "Milestone 2: Storage".
	isSeries := map[string]bool{}
	for _, h := range headings {
		isSeries[h.series] = isSeries[h.series] || (h.isTask && h.series != "")
	}
	for _, h := range headings {
		h.isTask = h.isTask || isSeries[h.series]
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
		words := undecorated(l.Text)
		if named := taskLabel.FindStringSubmatch(words); named != nil {
			return &heading{title: words, level: labelLevel - 1, name: strings.ToLower(named[1]), isTask: true}
		}
		return &heading{level: labelLevel, isCriteria: criteriaHeading.MatchString(words)}
	}

	h := &heading{title: oneLine(l.Title), level: l.Level}
	if l.box != nil {
		h.title = l.box.Title
	}

	words := undecorated(h.title)
	if named := namedHeading.FindStringSubmatch(words); named != nil {
		h.name = strings.ToLower(named[1])
	}
	if numbered := firstNumber.FindStringSubmatch(words); numbered != nil {
		h.series, h.number = numbered[1], numbered[2]
	}
	h.isCriteria = criteriaHeading.MatchString(words)
	h.isTask = l.box != nil || (!h.isCriteria && (h.name != "" || numberedHeading.MatchString(words)))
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

// hasTaskHeadings reports whether a document's tasks are its headings.
//
// "404 page" and "OAuth2: Login" only look numbered, and must not make criteria of all the other boxes. So beside
// such boxes, a number counts only if it starts a series or is part of one.
func hasTaskHeadings(lines []line, above []*heading) bool {
	var owners []*heading
	hasOthers := false
	for i, l := range lines {
		switch owner := above[i].owner(); {
		case l.box == nil:
		case owner == nil:
			hasOthers = hasOthers || !above[i].holdsCriteria()
		case !slices.Contains(owners, owner):
			owners = append(owners, owner)
		}
	}
	if len(owners) == 1 && listHeading.MatchString(undecorated(owners[0].title)) {
		return false
	}

	return slices.ContainsFunc(owners, func(h *heading) bool {
		isFellow := func(other *heading) bool { return other != h && other.series == h.series }
		return !hasOthers || h.name != "" || h.number == "" || h.number == "1" || slices.ContainsFunc(owners, isFellow)
	})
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
		if slices.ContainsFunc(owned[h], line.hasBox) {
			p.add(h.title, owned[h])
		}
	}
}

// groupByNesting makes a task of each top-level box, and of each numbered item that has boxes nested in it.
func (p *Plan) groupByNesting(lines []line, above []*heading) {
	for i := 0; i < len(lines); i++ {
		first := lines[i]
		if first.box != nil && above[i].holdsCriteria() {
			p.Criteria = append(p.Criteria, *first.box)
			continue
		}

		title := oneLine(strings.TrimPrefix(first.Text, "\ufeff"))
		if first.box != nil {
			title = first.box.Title
		} else if first.Code || first.inComment || !numberedItem.MatchString(first.Text) {
			continue
		}

		start := i
		for i+1 < len(lines) && first.holds(lines[i+1]) && !above[i+1].holdsCriteria() {
			i++
		}
		if slices.ContainsFunc(lines[start:i+1], line.hasBox) {
			p.add(title, lines[start:i+1])
		}
	}
}

// holds reports whether a later line is still part of a list's item.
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
	case l.box == nil:
		return false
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
