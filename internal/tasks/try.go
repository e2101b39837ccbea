package tasks

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/plan"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// tickLine ticks the current task for an agent that cannot write the plan's file, as one in a sandbox cannot.
const tickLine = "LOOPTY: TICK"

var saysTick = regexp.MustCompile("(?m)^[*` ]*" + tickLine + "[*`. ]*$")

// Collect implements stage.Checklist.
func (l *List) Collect(e *stage.Entry, reply string) error {
	e.Task = l.Current()
	l.tried[e.Task] = true

	// A file that cannot be read has lost all of its tasks, and is put back.
	found, _ := readFile(l.file.path)
	edit, err := l.review(found, e.Task, reply)
	if err != nil {
		return fmt.Errorf("reading the agent's ticks in %s: %w", l.file.shown, err)
	}

	l.edit = &edit
	for _, title := range edit.Ticked {
		e.Ticked = append(e.Ticked, nameOf(title))
		l.isStrict = true
	}

	if edit.Refused == "" {
		return l.store(edit.Unticked)
	}
	// The guard puts the file back, and saves what it held.
	l.progress.Warn("the agent's edit of %s is taken out, since %s", l.file.shown, edit.Refused)
	return nil
}

func (l *List) review(found []byte, current, reply string) (plan.Edit, error) {
	edit, err := plan.Review(l.file.data, found, l.file.isApart)
	if err != nil {
		return plan.Edit{}, err
	}

	// No check reads the plan, yet it is committed.
	if addsSecret(l.file.data, edit.Allowed) {
		edit, err = plan.Review(l.file.data, found, false)
		edit.Refused = "it holds a secret"
	}
	if err != nil || len(edit.Ticked) > 0 || current == "" || !saysTick.MatchString(reply) {
		return edit, err
	}

	edit.Ticked = []string{current}
	edit.Allowed, err = plan.Tick(edit.Allowed, func(t plan.Task) bool { return nameOf(t.Title) == current })
	return edit, err
}

func addsSecret(before, after []byte) bool {
	for line := range strings.Lines(string(after)) {
		_, isSecret := secret.Match(line)
		if isSecret && !strings.Contains(plan.Unticked(string(before)), plan.Unticked(line)) {
			return true
		}
	}
	return false
}

// Include implements stage.Checklist.
func (l *List) Include() error {
	changed := !bytes.Equal(l.edit.Allowed, l.file.data) || !bytes.Equal(l.file.data, l.file.given)
	if l.file.tracked == "" || !changed {
		return nil
	}

	committed, err := l.work.Repo().Show(l.work.Head() + ":" + l.file.tracked)
	if err != nil {
		return fmt.Errorf("reading %s from the branch: %w", l.file.shown, err)
	}
	next, err := l.toCommit(committed)
	if err != nil || bytes.Equal(next, committed) {
		return err
	}
	return workspace.Include(l.work, l.file.tracked, next)
}

// toCommit returns what a commit should have in place of the version of the file that the branch has.
func (l *List) toCommit(committed []byte) ([]byte, error) {
	// A goal gets the ticks alone, since any other difference is the user's uncommitted edit.
	if !l.file.isApart {
		return plan.CopyTicks(committed, plan.ParseFile(l.edit.Allowed))
	}

	if gitConverts := !bytes.Contains(committed, []byte("\r\n")); gitConverts {
		return bytes.ReplaceAll(l.edit.Allowed, []byte("\r\n"), []byte("\n")), nil
	}
	return l.edit.Allowed, nil
}

// Settle implements stage.Checklist.
func (l *List) Settle(e *stage.Entry) error {
	edit := l.edit
	l.edit = nil

	if e.TicksStay() {
		if err := l.store(edit.Allowed); err != nil {
			return err
		}
		l.progress.Log("ticked", fmt.Sprintf("%s  %s", l.Count(), text.Line(strings.Join(e.Ticked, "; "), 100)))
	}
	l.file.given = l.file.data

	l.learn(*e)
	e.Tasks = new(l.Count())
	e.PassedOver = l.misses[e.Task] >= patience
	if e.PassedOver {
		l.progress.Warn("passing over the task %q, which made no progress in %d iterations",
			text.Line(e.Task, 80), l.misses[e.Task])
	}

	l.publish()
	return nil
}

// store makes the file hold data. The guard learns of it first, so that after a kill it finishes the write.
func (l *List) store(data []byte) error {
	l.file.data = data
	l.plan = plan.ParseFile(data)

	if err := l.guard.Expect(l.file.path, data); err != nil {
		return err
	}
	if found, err := readFile(l.file.path); err == nil && bytes.Equal(found, data) {
		return nil
	}
	if err := text.WriteFile(l.file.path, data); err != nil {
		return fmt.Errorf("writing %s: %w", l.file.shown, err)
	}
	return nil
}
