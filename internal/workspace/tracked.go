package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/text"
)

// A Tracker commits the journal under --track-journal, in commits that hold nothing else.
type Tracker struct {
	work *Workspace
	// waiting lists the files that are yet to be committed.
	waiting []string
}

// Find turns --track-journal on where the journal is tracked already, unless the user has chosen.
// It brings in the files that only a worktree has.
func (t *Tracker) Find(userChose bool) error {
	w := t.work
	tracked, err := t.trackedFiles()
	if err != nil {
		return err
	}
	if len(tracked) > 0 && !userChose {
		w.Settings.TrackJournal = true
	}

	for _, rel := range tracked {
		path := filepath.Join(w.Project.Repo.Root, rel)
		if !w.Settings.Worktree || text.Exists(path) {
			continue
		}
		if err := text.CopyFile(filepath.Join(w.repo.Root, rel), path); err != nil {
			return fmt.Errorf("copying the journal from the worktree: %w", err)
		}
	}

	t.Add(run.MarkdownIn(w.Run.JournalDir())...)
	return nil
}

func (t *Tracker) trackedFiles() ([]string, error) {
	w := t.work
	head, _ := w.repo.Head()
	if head == "" {
		return nil, nil
	}
	return w.repo.Files(head, w.Project.Relative(w.Run.JournalDir()))
}

// Add notes files for the next commit.
func (t *Tracker) Add(paths ...string) {
	if s := t.work.Settings; s.TrackJournal && !s.NoCommit {
		t.waiting = append(t.waiting, paths...)
	}
}

// Commit commits the files that wait. If a hook refuses, they wait for the next time.
func (t *Tracker) Commit(ctx context.Context, subject string) error {
	if len(t.waiting) == 0 {
		return nil
	}

	err := t.commit(ctx, subject)
	if refusal, refused := errors.AsType[*git.Refusal](err); refused {
		t.work.Progress.Warn("a hook refused the journal's commit, which will be tried again: %s",
			text.Line(refusal.Output, 300))
		return nil
	}

	t.waiting = nil
	return err
}

func (t *Tracker) commit(ctx context.Context, subject string) error {
	w := t.work
	var paths []string
	for _, path := range t.waiting {
		rel := w.Project.Relative(path)
		paths = append(paths, rel)
		if !w.Settings.Worktree {
			continue
		}
		if err := text.CopyFile(path, filepath.Join(w.repo.Root, rel)); err != nil {
			return fmt.Errorf("copying the journal to the worktree: %w", err)
		}
	}

	tree, err := w.index.Add(w.headTree, paths)
	if err != nil || tree == w.headTree {
		return err
	}

	if err := w.Progress.Committing(); err != nil {
		return err
	}
	message := fmt.Sprintf("%s\n\nLoopty-Journal: %s\n", subject, w.Run.Name)
	return w.sparingFiles(func() error {
		return CommitOwn(w, message, func(message string) error {
			return w.commit(ctx, git.Commit{Tree: tree, Exact: true, Message: message})
		})
	})
}
