package tasks

// This file has what is said of a plan: to the agent, and to the user at the start.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/plan"
	"loopty/internal/text"
)

// Ticked returns the goal's wording with the ticks that the plan has now.
func (l *List) Ticked(wording string) string {
	if l.file.isApart {
		return wording
	}
	return plan.Parse(wording).TickedAs(l.plan)
}

// mostText is how much of a task, or of a plan apart from the goal, goes into a prompt.
const mostText = 24 << 10

// WholeGoal returns the goal as the reviewer of done needs it: with its ticks, and with a plan that is apart from it.
// A nil List adds nothing.
func (l *List) WholeGoal(wording string) string {
	switch {
	case l == nil:
		return wording
	case !l.file.isApart:
		return l.Ticked(wording)
	}

	written, _ := text.Decode(l.file.data) // It has been read as a plan.
	return fmt.Sprintf("%s\nThe goal's tasks are in %s:\n\n%s\n",
		wording, l.file.shown, text.Fence(text.Clip(written, mostText)))
}

// AtHand tells a reviewer of one try which task that was for. A nil List has none.
func (l *List) AtHand() string {
	if l == nil {
		return ""
	}

	task, isLeft := l.current()
	switch {
	case !isLeft:
		return ""
	case !l.file.isApart:
		task.Text = "" // The goal has it.
	}
	return "\n\nThe task at hand: " + task.Title + "\n" + text.Clip(task.Text, mostText)
}

// HangsOnClaim reports whether the done line would do what the ticks have not.
func (l *List) HangsOnClaim() bool { return l.AllowsEnd(true) && !l.AllowsEnd(false) }

// Instructions tells the agent which task is its own and how to tick it, and gives the criteria.
func (l *List) Instructions() string {
	criteria := ""
	if all := l.Criteria(); len(all) > 0 {
		criteria = text.Clip("- "+strings.Join(all, "\n- "), 6<<10) + "\n"
	}

	task, isLeft := l.current()
	instructions := ""
	switch {
	case isLeft:
		instructions = l.describe(task)
	case len(l.plan.Tasks) > 0:
		instructions = fmt.Sprintf("No task in %s is open. Put right what was last found wrong or missing, as told below.\n",
			l.file.shown)
	case len(l.plan.Criteria) > 0:
		return "Do the whole goal. It is met when all of these hold:\n\n" + criteria
	case l.plan.Form == plan.Stories:
		instructions = fmt.Sprintf("The plan in %s has no task yet. Add them to its list, each as "+
			"`{\"title\": \"...\", \"passes\": false}`.\n", l.file.shown)
	default:
		instructions = fmt.Sprintf("The plan in %s has no task yet. Write the tasks there, each as a line `- [ ] ...`.\n",
			l.file.shown)
	}

	if criteria == "" {
		return instructions
	}
	return instructions + "\n# Criteria\n\n" +
		"These must hold once the whole plan is done. They are no task of their own.\n\n" + criteria
}

var (
	movesThePlan = regexp.MustCompile(`(?i)\b(?:move|archive)\b.*\b(?:plan|change|this file)\b`)
	// alsoCommits matches "Run the tests and commit" and "Commit the parser".
	alsoCommits = regexp.MustCompile(`(?i)(?:^[\W\d]*|(?:and|then|git|&&|,) )commit\b`)
)

func (l *List) describe(task plan.Task) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s tasks are done. Do this one, and no other:\n\n> %s\n", l.Count(), task.Title)
	if task.Text != "" {
		b.WriteString(">\n")
	}
	for line := range strings.Lines(text.Clip(task.Text, mostText)) {
		b.WriteString(strings.TrimRight("> "+line, " \n") + "\n")
	}
	if len(task.Text) > mostText {
		fmt.Fprintf(&b, "\nThe task is too long for this prompt. Read all of it in %s.\n", l.file.shown)
	}

	if tries := l.history[nameOf(task.Title)].unticked; tries > 0 {
		fmt.Fprintf(&b, "\nWork on this task was kept in %s that ticked nothing. See first whether it is finished "+
			"already, and if so just tick it.\n", text.Count(tries, "earlier iteration"))
	}

	steps := task.Steps()
	switch {
	case l.plan.Form == plan.Stories && len(steps) > 0:
		fmt.Fprintf(&b, "\nIn %s, %s, and likewise for each part of it that you finish. ",
			l.file.shown, task.Boxes[0].HowToTick())
	case len(steps) > 0:
		fmt.Fprintf(&b, "\nDo all of its open steps. For each that you finish, change its box to `[x]` in %s. ", l.file.shown)
	default:
		fmt.Fprintf(&b, "\nWhen it is finished, %s in %s. ", task.Boxes[0].HowToTick(), l.file.shown)
	}
	if len(steps) > 0 {
		b.WriteString("The next agent goes on from those that you leave open. ")
	}
	if l.file.mayBeReadOnly {
		fmt.Fprintf(&b, "If you cannot write that file, put the line `%s` in your reply once the whole task is finished. ",
			tickLine)
	}
	b.WriteString("A tick stays only if your work is kept. If your work also finishes another task, tick that too. ")

	if l.file.isApart {
		b.WriteString("You may add tasks to that file, but may not delete or reword an open one.\n")
	} else {
		b.WriteString("Change nothing else in that file.\n")
	}

	commits := func(box plan.Box) bool { return !box.Done && (box.IsCommit || alsoCommits.MatchString(box.Title)) }
	if slices.ContainsFunc(task.Boxes, commits) {
		b.WriteString("\nWhere a step says to commit your work, leave the commit to loopty, and tick the step once the " +
			"rest of it is done.\n")
	}
	isMove := func(box plan.Box) bool { return !box.Done && movesThePlan.MatchString(box.Title) }
	if len(l.plan.Open()) == 1 && slices.ContainsFunc(task.Boxes, isMove) {
		b.WriteString("\nYou may move the plan's file as the task says. Tick every step first, that one included.\n")
	}
	return b.String()
}

// Reading says in one line how the plan was read.
func (l *List) Reading() string {
	criteria := fmt.Sprintf("%d criteria", len(l.Criteria()))
	if len(l.Criteria()) == 1 {
		criteria = "1 criterion"
	}

	count := l.Count()
	switch {
	case count.Total == 0 && len(l.plan.Criteria) > 0:
		return "no tasks, but " + criteria + " for the whole goal"
	case count.Total == 0:
		return "no tasks yet in " + l.file.shown
	}

	forms := map[plan.Form]string{plan.Boxes: "top-level box", plan.Headings: "heading", plan.Stories: "story"}
	reading := fmt.Sprintf("%s in %s, one for each %s", text.Count(count.Total, "task"), l.file.shown, forms[l.plan.Form])

	steps := 0
	for _, task := range l.plan.Tasks {
		steps += len(task.Steps())
	}
	if steps > 0 {
		reading += ", with " + text.Count(steps, "step")
	}
	reading += fmt.Sprintf("; %d to do", count.Total-count.Done)
	if len(l.Criteria()) > 0 {
		reading += "; " + criteria
	}
	return reading
}

// Outline lists the tasks in the order of work, and then the criteria. It is for --dry-run, and a nil List has none.
func (l *List) Outline() []string {
	if l == nil {
		return nil
	}

	lines := []string{l.Reading()}
	for _, task := range l.plan.Tasks {
		line := "open       " + text.Line(nameOf(task.Title), 100)
		if task.Done() {
			line = "done       " + text.Line(nameOf(task.Title), 100)
		}
		if steps := len(task.Steps()); steps > 0 {
			line += " (" + text.Count(steps, "step") + ")"
		}
		if len(task.Needs) > 0 {
			line += ", after " + quoted(task.Needs)
		}
		lines = append(lines, line)
	}
	for _, criterion := range l.Criteria() {
		lines = append(lines, "criterion  "+text.Line(criterion, 100))
	}
	return lines
}

// leftOut names what looks like open work and was not counted, or returns "".
func leftOut(p plan.Plan) string {
	var named []string
	for _, u := range p.Uncounted {
		named = append(named, fmt.Sprintf("%s (%s)", quoted([]string{u.Text}), u.Why))
	}
	return text.List(named)
}

func quoted(titles []string) string {
	var names []string
	for _, title := range titles {
		names = append(names, `"`+text.Line(nameOf(title), 80)+`"`)
	}
	return text.List(names)
}
