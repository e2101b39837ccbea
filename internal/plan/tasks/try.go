package tasks

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/plan"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// tickLine ticks the current task for an agent that cannot write the plan's file, as one in a sandbox cannot.
const tickLine = "LOOPTY: TICK"

var saysTick = regexp.MustCompile("(?m)^[*` ]*" + tickLine + "[*`. ]*$")

// Collect implements stage.Checklist.
func (l *List) Collect(e *stage.Entry, reply string) error {
	if l.file.isGone {
		return nil
	}

	task, _ := l.current()
	e.Task = nameOf(task.Title)

	// A file that cannot be read has lost all of its tasks, and is put back.
	movedTo := l.movedTo()
	found, _ := readFile(cmp.Or(movedTo, l.file.path))

	// What a person has pulled meanwhile is no edit of the agent's.
	if _, err := l.catchUp(l.work.PersonsTip); err != nil {
		return err
	}

	var claimed []plan.Box
	same := slices.IndexFunc(l.plan.Open(), func(t plan.Task) bool { return t.Title == task.Title })
	if saysTick.MatchString(reply) && same >= 0 {
		claimed = l.plan.Open()[same].Boxes
	}
	edit, err := plan.Review(l.file.data, found, l.file.isApart, claimed)
	if err == nil && addsSecret(l.file.data, edit.Allowed) {
		// No check reads the plan, yet it is committed.
		edit, err = plan.Review(l.file.data, found, false, claimed)
		edit.Refused = "it holds a secret"
	}
	if err != nil {
		return fmt.Errorf("reading the agent's ticks in %s: %w", l.file.shown, err)
	}
	l.edit = &edit

	// The entry records what the agent ticked, so that the ticks can be made after a kill, or undone.
	var boxes []string
	for _, b := range edit.Ticked {
		boxes = append(boxes, nameOfBox(b))
	}
	e.Ticked = namesOf(edit.Finished)
	if !slices.Equal(boxes, e.Ticked) {
		e.TickedBoxes = boxes
	}
	if len(boxes) > 0 {
		e.Plan = l.file.shown
	}

	if movedTo != "" {
		if err := l.followMove(movedTo); err != nil {
			return err
		}
	}
	if edit.Refused != "" {
		l.progress.Warn("the agent's edit of %s is taken out, since %s", l.file.shown, edit.Refused)
	}

	// After an edit that is refused, the guard puts the file back, and saves what it held.
	if edit.Refused != "" && !l.isFiledAway {
		return nil
	}
	return l.store(edit.Unticked)
}

// Follow takes up what a person's commit or pull has changed in the plan, and writes the file if anything has.
func (l *List) Follow() error {
	hasChanged, err := l.catchUp(l.work.Head)
	if err != nil || !hasChanged {
		return err
	}
	return l.store(l.file.data)
}

// catchUp merges the branch's changes to a tracked plan into what the run holds, and keeps the ticks of the try under
// way. Without that, the next commit would take a teammate's new task out again. It writes no file.
func (l *List) catchUp(tip func() string) (hasChanged bool, err error) {
	f, repo := &l.file, l.work.Repo()
	if f.tracked == "" || f.isGone {
		return false, nil
	}
	from, to := f.asOf, tip()
	if f.asOf = to; from == to {
		return false, nil
	}

	switch repo.Resolve(to + ":" + f.tracked) {
	case repo.Resolve(from + ":" + f.tracked):
		return false, nil
	case "":
		f.tracked = "" // The run goes on with a file that git no longer has.
		return false, nil
	}

	merged, err := repo.Merged(f.tracked, f.data, from, to)
	if err != nil {
		return false, err
	}
	if bytes.Equal(f.given, f.data) {
		f.given = merged
	}
	l.hold(merged)

	if l.edit != nil {
		var ticked []plan.Box
		for _, box := range l.edit.Ticked {
			isTaken := func(b plan.Box) bool { return b.Done || slices.Contains(ticked, b) }
			if same := slices.DeleteFunc(boxesNamed(l.plan, nameOfBox(box)), isTaken); len(same) > 0 {
				ticked = append(ticked, same[0])
			}
		}
		if l.edit.Allowed, err = plan.Tick(merged, ticked); err != nil {
			return false, err
		}
	}
	return true, l.guard.Expect(f.path, merged)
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
	if l.file.isGone {
		return nil
	}
	if err := l.Follow(); err != nil {
		return err
	}
	if l.isFiledAway && l.file.tracked != "" {
		return l.work.IncludeDeletion(l.file.tracked)
	}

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
	return l.work.Include(l.file.tracked, next)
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
	edit, isFiledAway := l.edit, l.isFiledAway
	if e.Outcome == stage.Kept {
		l.file.asOf = l.work.Head() // The try's own commit has what Include gave it.
	} else if err := l.Follow(); err != nil {
		return err
	}
	l.edit, l.isFiledAway = nil, false

	if e.TicksStay() {
		if err := l.store(edit.Allowed); err != nil {
			return err
		}

		what := text.Line(strings.Join(e.Ticked, "; "), 100)
		if len(e.Ticked) == 0 {
			what = fmt.Sprintf("%d of the boxes; no task is finished by that", len(e.TickedBoxes))
		}
		if len(l.plan.Tasks) > 0 {
			l.progress.Log("ticked", fmt.Sprintf("%s  %s", l.Count(), what))
		}
	}
	if isFiledAway && e.Outcome == stage.Kept {
		if err := l.removeOldFile(); err != nil {
			return err
		}
	}
	l.file.given = l.file.data

	l.learn(*e)
	e.Tasks = new(l.Count())
	l.passOverIfStuck(e)
	l.showIn(l.work.Live)
	return nil
}

// passOverIfStuck gives up on the entry's task for the rest of this invocation, if it has used up its tries.
//
// A later invocation gives it one more try to get any work kept. A task whose work is kept may just be a large one,
// so that gets its full number of tries again.
func (l *List) passOverIfStuck(e *stage.Entry) {
	f := l.history[e.Task]
	why := ""
	switch {
	case l.options.Patient:
	case f.misses >= mostMisses:
		why = fmt.Sprintf("made no progress in %d iterations", f.misses)
	case e.Outcome == stage.Kept && f.unticked > 0 && f.unticked%mostUnticked == 0:
		why = fmt.Sprintf("got work in %d iterations and no tick", f.unticked)
	}
	if why == "" {
		return
	}

	f.isGivenUp = true
	l.history[e.Task] = f
	e.PassedOver = true
	l.progress.Warn("passing over the task %q, which %s", text.Line(e.Task, 80), why)
}

// store makes the file hold data. The guard learns of it first, so that after a kill it finishes the write.
func (l *List) store(data []byte) error {
	l.hold(data)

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

// movedTo returns the path of the new file with the same tasks to which the agent has moved the plan, or "".
func (l *List) movedTo() string {
	if text.Exists(l.file.path) || len(l.plan.Tasks) == 0 {
		return ""
	}

	return findMoved(l.work.Repo(), l.file.path, l.work.Head(), func(name string, p plan.Plan) bool {
		return !slices.Contains(l.work.UsersFiles(), name) && slices.Equal(namesOf(p.Tasks), namesOf(l.plan.Tasks))
	})
}

// followMove deals with a plan that the agent has moved. Many plans end with a step that files them away.
//
// A finished plan may go. Its new file is part of the agent's work, and the old one stays until that work is kept.
// A plan with open tasks comes back, since the next agent needs it.
func (l *List) followMove(to string) error {
	l.isFiledAway = l.AllowsEnd(false)
	if l.isFiledAway {
		return text.WriteFile(to, l.edit.Allowed)
	}

	l.progress.Warn("the agent moved %s while it had open tasks, so it is moved back", l.file.shown)
	if err := os.MkdirAll(filepath.Dir(l.file.path), 0o777); err != nil {
		return fmt.Errorf("moving the plan back: %w", err)
	}
	return os.Rename(to, l.file.path)
}

// removeOldFile ends a move whose work was kept.
func (l *List) removeOldFile() error {
	if err := l.guard.ExpectGone(l.file.path); err != nil {
		return err
	}
	if err := os.Remove(l.file.path); err != nil {
		return fmt.Errorf("removing the plan's old file: %w", err)
	}

	_ = os.Remove(filepath.Dir(l.file.path)) // A folder that was moved with the plan is empty by now.
	l.file.isGone = true
	return nil
}
