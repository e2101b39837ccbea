package tasks

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/plan"
	"loopty/internal/text"
)

// findMoved returns the path to which the agent has moved the plan's file, or "". That is a new file of the
// checkout with the same tasks, whose name may have gained a date at its start.
func (l *List) findMoved() string {
	if text.Exists(l.file.path) || len(l.plan.Tasks) == 0 {
		return ""
	}

	repo := l.work.Repo()
	files, _ := repo.WorkingFiles() // If git cannot list them, the plan is put back as if it had been deleted.
	for _, name := range files {
		if !strings.HasSuffix(name, filepath.Base(l.file.path)) || repo.Resolve(l.work.Head()+":"+name) != "" {
			continue
		}

		path := filepath.Join(repo.Root, name)
		data, _ := readFile(path)
		isUsers := slices.Contains(l.work.UsersFiles(), name)
		if !isUsers && slices.Equal(namesOf(plan.ParseFile(data).Tasks), namesOf(l.plan.Tasks)) {
			return path
		}
	}
	return ""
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
