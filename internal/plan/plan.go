// Package plan reads a checklist, and decides which of an agent's edits to it may stay.
//
// A plan is Markdown with boxes, or JSON whose stories have "passes" or "status". Its boxes are grouped into tasks as
// its author grouped them, since each task costs an agent. Its file is changed only by replacing a box's mark, so
// the rest stays byte for byte as the user saved it.
package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

// A Plan is a document and what was found in it.
type Plan struct {
	// Tasks is in the order of work: the document's, or in JSON that of their priority.
	Tasks []Task
	// Criteria are the boxes that say when the whole is done, and belong to no task.
	Criteria []Box
	// Uncounted is what looks like open work, and is in neither list.
	Uncounted []Uncounted
	// Form says how tasks are written here, such as "headings".
	Form Form
	// Err says why a document that seems to be a list of stories cannot be read.
	Err error

	source string
}

// A Form is a way to write tasks.
type Form string

// The forms.
const (
	Boxes    Form = "boxes"
	Headings Form = "headings"
	Stories  Form = "stories"
)

// A Task is the work of one agent.
type Task struct {
	// Title is the task on one line.
	Title string
	// Text is the rest of it as written: its steps, prose and code.
	Text string
	// Boxes holds the task's own box, if it has one, and then its steps.
	Boxes []Box
	// Needs holds the titles of the tasks that must be done first.
	Needs []string

	// wording is Text without its marks and layout, line by line.
	wording []string
}

// A Box is anything that can be ticked: a pair of brackets, or a story's "passes" or "status".
type Box struct {
	// Title is what the box says, on one line.
	Title string
	// Of is the title of the task that this is a step of, or "".
	Of string
	// Done is set once the box is ticked.
	Done bool
	// IsCommit is set for a step that says to commit, which is loopty's to do.
	IsCommit bool

	// depth is 0 for a task's own box, and 1 or more for its steps.
	depth int
	// isOptional is set for a step that may stay open once its task's own box is ticked: one with a star, as Kiro
	// writes them, or the subtask of a story with a status, as in Task Master.
	isOptional bool

	// markAt is the offset of the mark, and mark is the mark as written.
	markAt int
	mark   string
	// ticked and open are the marks to write.
	ticked, open string
}

// An Uncounted is a line that looks like open work, and is no task, step or criterion.
type Uncounted struct {
	// Text is the line, and Why says what kept it out, as in "in a code block".
	Text string
	Why  string
}

// Parse reads a document, which may have a byte order mark and any line ends.
func Parse(document string) Plan {
	// Both changes keep every offset as it is.
	plain := strings.ReplaceAll(document, "\r\n", " \n")
	plain = strings.ReplaceAll(plain, "\r", "\n")

	p, isJSON := readStories(plain)
	if !isJSON {
		p = readMarkdown(plain)
	}
	p.source = document
	return p
}

// ParseFile is Parse for a file's bytes. Bytes that are not text hold no tasks.
func ParseFile(data []byte) Plan {
	decoded, err := text.Decode(data)
	if err != nil {
		return Plan{}
	}
	return Parse(decoded)
}

// Done reports whether nothing is left for an agent to do.
func (t Task) Done() bool { return t.isDoneIf(func(b Box) bool { return b.Done }) }

func (t Task) isDoneIf(isTicked func(Box) bool) bool {
	ownIsTicked := t.Boxes[0].depth == 0 && isTicked(t.Boxes[0])
	return !slices.ContainsFunc(t.Boxes, func(b Box) bool {
		isWaived := b.IsCommit || (b.isOptional && ownIsTicked)
		return !isTicked(b) && !isWaived
	})
}

// HowToTick tells an agent how to tick the box.
func (b Box) HowToTick() string {
	switch b.ticked {
	case "x":
		return "change its box to `[x]`"
	case "true":
		return `set its "passes" to true`
	}
	return `set its "status" to ` + b.ticked
}

// Steps returns the task's boxes other than its own.
func (t Task) Steps() []Box {
	return slices.DeleteFunc(slices.Clone(t.Boxes), func(b Box) bool { return b.depth == 0 })
}

var (
	// framing matches what a Markdown plan may hold before it has tasks.
	framing = regexp.MustCompile(`(?m)^\x{feff}?#.*$|(?s:<!--.*?-->)|\s`)
	// These two match JSON.
	emptyList  = regexp.MustCompile(`\[\s*\]|^\s*\{\s*\}`)
	filledList = regexp.MustCompile(`\[\s*[^\s\]]`)
)

// IsBlank reports whether the document has nothing in it that could be meant as a task.
func (p Plan) IsBlank() bool {
	if p.Form == Stories {
		return emptyList.MatchString(p.source) && !filledList.MatchString(p.source)
	}
	return len(p.Uncounted) == 0 && framing.ReplaceAllString(p.source, "") == ""
}

// Open returns the tasks that are not done.
func (p Plan) Open() []Task { return slices.DeleteFunc(slices.Clone(p.Tasks), Task.Done) }

// Boxes returns every box of the tasks and the criteria, in the document's order.
func (p Plan) Boxes() []Box {
	boxes := slices.Clone(p.Criteria)
	for _, task := range p.Tasks {
		boxes = append(boxes, task.Boxes...)
	}
	slices.SortFunc(boxes, func(a, b Box) int { return a.markAt - b.markAt })
	return boxes
}

// Unticked returns a document with all of its boxes open, which is the same whatever has been ticked.
func Unticked(document string) string {
	return Parse(document).rewritten(func(b Box) string { return b.open })
}

// TickedAs returns the document with every box ticked that is ticked in another version of it.
func (p Plan) TickedAs(other Plan) string {
	twins := pair(p, other)
	return p.ticking(slices.DeleteFunc(p.Boxes(), func(b Box) bool { return !twins[b.markAt].Done }))
}

// CopyTicks is TickedAs for a file's bytes.
func CopyTicks(file []byte, from Plan) ([]byte, error) {
	p := ParseFile(file)
	if len(p.Boxes()) == 0 {
		return file, nil
	}
	return text.EncodeLike(file, p.TickedAs(from))
}

// Tick returns a file's bytes with some of its boxes ticked. The boxes must come from ParseFile(file).
func Tick(file []byte, boxes []Box) ([]byte, error) {
	return text.EncodeLike(file, ParseFile(file).ticking(boxes))
}

// Untick is the reverse of Tick.
func Untick(file []byte, boxes []Box) ([]byte, error) {
	return text.EncodeLike(file, ParseFile(file).rewritten(func(b Box) string {
		if slices.Contains(boxes, b) {
			return b.open
		}
		return b.mark
	}))
}

func (p Plan) ticking(boxes []Box) string {
	return p.rewritten(func(b Box) string {
		if !b.Done && slices.Contains(boxes, b) {
			return b.ticked
		}
		return b.mark
	})
}

// rewritten returns the document with a new mark in each box.
func (p Plan) rewritten(markFor func(Box) string) string {
	var document strings.Builder
	copied := 0

	for _, b := range p.Boxes() {
		document.WriteString(p.source[copied:b.markAt])
		document.WriteString(markFor(b))
		copied = b.markAt + len(b.mark)
	}

	document.WriteString(p.source[copied:])
	return document.String()
}

// pair finds each box of one version of a plan in another, and returns those twins by the offsets of the first.
// Boxes that read the same and belong to the same task are paired in their order.
func pair(p, other Plan) map[int]Box {
	type name struct{ of, title string }
	unpaired := map[name][]Box{}
	for _, b := range other.Boxes() {
		unpaired[name{b.Of, b.Title}] = append(unpaired[name{b.Of, b.Title}], b)
	}

	twins := map[int]Box{}
	for _, b := range p.Boxes() {
		if same := unpaired[name{b.Of, b.Title}]; len(same) > 0 {
			twins[b.markAt] = same[0]
			unpaired[name{b.Of, b.Title}] = same[1:]
		}
	}
	return twins
}

func oneLine(s string) string {
	return strings.Join(strings.Fields(s), " ")
}

// An Edit is what may stay of an agent's change to a plan's file.
type Edit struct {
	// Allowed is the file as it should be if the iteration's work is kept.
	Allowed []byte
	// Unticked is the file as it should be if the work is not kept. It lacks the new ticks.
	Unticked []byte
	// Ticked holds the boxes that are newly ticked in Allowed, and Finished the tasks that are thereby done.
	Ticked   []Box
	Finished []Task
	// Refused says what was put back, or is "" if the whole change may stay.
	Refused string
}

// Review compares a plan's file before and after an agent's call. Ticks may always stay. In a goal nothing
// else may. A plan that is apart from the goal may change in any way that keeps its open tasks as they are worded.
//
// Claimed holds boxes of the file as it was before, which the agent has ticked in its reply.
func Review(before, after []byte, apart bool, claimed []Box) (Edit, error) {
	old, now := ParseFile(before), ParseFile(after)
	twins := pair(old, now)

	// Each box that is newly ticked, as it stands in the old document.
	inFile := slices.DeleteFunc(old.Boxes(), func(b Box) bool {
		twin, found := twins[b.markAt]
		return b.Done || (found && !twin.Done) || (!found && !now.ticksWithRemark(b, old))
	})
	edit := old.finish(slices.Concat(inFile, claimed))
	edit.Unticked = before
	allowed := old.ticking(edit.Ticked)

	var err error
	switch lost := old.lostIn(now, twins); {
	case apart && lost == "":
		var ticked []Box
		was := map[int]string{}
		for _, b := range edit.Ticked {
			if twin, found := twins[b.markAt]; found {
				ticked = append(ticked, twin)
				was[twin.markAt] = b.mark
			}
		}

		unticked := now.rewritten(func(b Box) string {
			if mark, isNew := was[b.markAt]; isNew {
				return mark
			}
			return b.mark
		})
		if edit.Unticked, err = text.EncodeLike(after, unticked); err != nil {
			return Edit{}, err
		}
		edit.Allowed, err = text.EncodeLike(after, now.ticking(ticked))
		return edit, err
	case apart:
		edit.Refused = fmt.Sprintf("the open task %q was deleted or reworded", text.Line(lost, 80))
	case Parse(old.ticking(inFile)).essence() != now.essence():
		edit.Refused = "only ticks may be added to a goal"
	}

	edit.Allowed, err = text.EncodeLike(before, allowed)
	return edit, err
}

// finish adds to an agent's ticks those that follow from them, so that no agent is paid just to tick a box.
func (p Plan) finish(ticks []Box) Edit {
	isTicked := map[int]bool{}
	for _, b := range ticks {
		isTicked[b.markAt] = true
	}
	isDone := func(b Box) bool { return b.Done || isTicked[b.markAt] }
	isLeft := func(b Box) bool { return !isDone(b) && !b.IsCommit }

	var edit Edit
	for _, task := range p.Open() {
		if !slices.ContainsFunc(task.Boxes, func(b Box) bool { return isTicked[b.markAt] }) {
			continue
		}

		// A box is done when the steps nested in it are.
		for i, b := range slices.Backward(task.Boxes) {
			nested := task.Boxes[i+1:]
			if end := slices.IndexFunc(nested, func(n Box) bool { return n.depth <= b.depth }); end >= 0 {
				nested = nested[:end]
			}
			if slices.ContainsFunc(nested, func(n Box) bool { return !n.IsCommit }) && !slices.ContainsFunc(nested, isLeft) {
				isTicked[b.markAt] = true
			}
		}

		// A step that says to commit is done by the commit that takes these ticks.
		if !task.isDoneIf(isDone) {
			continue
		}
		edit.Finished = append(edit.Finished, task)
		for _, b := range task.Boxes {
			isTicked[b.markAt] = isTicked[b.markAt] || b.IsCommit
		}
	}

	edit.Ticked = slices.DeleteFunc(p.Boxes(), func(b Box) bool { return b.Done || !isTicked[b.markAt] })
	return edit
}

// lostIn names an open task or criterion that a later version lacks or words otherwise, or returns "".
func (p Plan) lostIn(now Plan, twins map[int]Box) string {
	isGone := func(b Box) bool { return !b.Done && twins[b.markAt].Title == "" }

	for _, task := range p.Open() {
		keepsWording := func(twin Task) bool {
			isMissing := func(line string) bool { return !slices.Contains(twin.wording, line) }
			return twin.Title == task.Title && !slices.ContainsFunc(task.wording, isMissing)
		}
		if slices.ContainsFunc(task.Boxes, isGone) || !slices.ContainsFunc(now.Tasks, keepsWording) {
			return task.Title
		}
	}

	if i := slices.IndexFunc(p.Criteria, isGone); i >= 0 {
		return p.Criteria[i].Title
	}
	return ""
}

// ticksWithRemark reports whether an open box of an older version is ticked here, with a remark added to it or to
// its task, as agents often do. The tick counts, though the remark goes.
func (p Plan) ticksWithRemark(open Box, old Plan) bool {
	extends := func(longer, title string) bool {
		longer = strings.ReplaceAll(longer, "~~", "")
		return longer == title || strings.HasPrefix(longer, title+" ")
	}
	known := old.Boxes()

	return slices.ContainsFunc(p.Boxes(), func(b Box) bool {
		isKnown := func(o Box) bool { return o.Title == b.Title && o.Of == b.Of }
		return b.Done && extends(b.Title, open.Title) && extends(b.Of, open.Of) && !slices.ContainsFunc(known, isKnown)
	})
}

// essence is the document without what an agent's tools change without meaning to: the spacing, and how a tick or
// an open box is spelled.
func (p Plan) essence() string {
	document := p.rewritten(func(b Box) string { return fmt.Sprint(b.Done) })
	return strings.Join(strings.Fields(strings.TrimPrefix(document, "\ufeff")), "")
}
