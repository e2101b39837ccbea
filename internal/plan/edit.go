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
	// Ticked names the tasks that the agent ticked.
	Ticked []string
	// Refused says what was put back, or is "" if the whole change may stay.
	Refused string
}

// Review compares a plan's file before and after an agent's call. Ticks may always stay. In a goal nothing
// else may. A plan that is apart from the goal may change in any way that keeps its open tasks as they are worded.
func Review(before, after []byte, apart bool) (Edit, error) {
	old, now := ParseFile(before), ParseFile(after)
	found := matchOpen(old, now)

	if apart && len(found.lost) == 0 {
		unticked, err := encodeLike(after, now.marked(found.doneAfter, false))
		if err != nil {
			return Edit{}, err
		}
		return Edit{Allowed: after, Unticked: unticked, Ticked: titles(found.doneAfter)}, nil
	}

	ticked := old.marked(found.doneBefore, true)
	allowed, err := encodeLike(before, ticked)
	if err != nil {
		return Edit{}, err
	}

	edit := Edit{Allowed: allowed, Unticked: before, Ticked: titles(found.doneBefore)}
	switch {
	case apart:
		edit.Refused = fmt.Sprintf("the open task %q was deleted or reworded", text.Line(found.lost[0].Title, 80))
	case !readsTheSame(ticked, now.source):
		edit.Refused = "only ticks may be added to a goal"
	}
	return edit, nil
}

// A match says what became of the tasks that were open.
type match struct {
	// lost are gone or reworded.
	lost []Task
	// doneBefore are now ticked, as they stand in the old document.
	doneBefore []Task
	// doneAfter are the same tasks as they stand in the new one.
	doneAfter []Task
}

func matchOpen(old, now Plan) match {
	// Tasks with one title are paired in their order.
	unpaired := map[string][]Task{}
	for _, task := range now.Tasks {
		unpaired[task.Title] = append(unpaired[task.Title], task)
	}
	isNew := func(task Task) bool {
		return !slices.ContainsFunc(old.Tasks, func(o Task) bool { return o.Title == task.Title })
	}

	var m match
	for _, task := range old.Tasks {
		twins := unpaired[task.Title]
		if len(twins) > 0 {
			unpaired[task.Title] = twins[1:]
		}

		switch {
		case task.Done:
		case len(twins) > 0:
			m.pair(task, twins[0])
		default:
			m.lost = append(m.lost, task)
			// Agents often add a remark to the task that they tick. The tick counts, though the remark goes.
			if slices.ContainsFunc(now.Tasks, func(n Task) bool { return ticksWithRemark(n, task) && isNew(n) }) {
				m.doneBefore = append(m.doneBefore, task)
			}
		}
	}

	slices.SortFunc(m.doneAfter, func(a, b Task) int { return a.markAt - b.markAt })
	return m
}

func (m *match) pair(open, twin Task) {
	isMissing := func(line string) bool { return !slices.Contains(twin.detail, line) }
	if slices.ContainsFunc(open.detail, isMissing) {
		m.lost = append(m.lost, open)
	}

	if twin.Done {
		m.doneBefore = append(m.doneBefore, open)
		m.doneAfter = append(m.doneAfter, twin)
	}
}

func ticksWithRemark(task, open Task) bool {
	title := strings.ReplaceAll(task.Title, "~~", "")
	return task.Done && (title == open.Title || strings.HasPrefix(title, open.Title+" "))
}

// readsTheSame ignores the spacing and the case of a tick, which an agent's tools change without meaning to.
func readsTheSame(a, b string) bool {
	plain := func(s string) string {
		s = strings.ReplaceAll(strings.TrimPrefix(s, "\ufeff"), "[X]", "[x]")
		return strings.Join(strings.Fields(s), "")
	}
	return plain(a) == plain(b)
}

// encodeLike encodes a document as the original file is encoded.
func encodeLike(original []byte, document string) ([]byte, error) {
	data, err := text.Encoding(original).NewEncoder().Bytes([]byte(document))
	if err != nil {
		return nil, fmt.Errorf("encoding the plan: %w", err)
	}
	return data, nil
}
