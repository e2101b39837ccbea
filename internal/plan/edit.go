package plan

import (
	"fmt"
	"slices"
	"strings"

	"loopty/internal/text"
)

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
