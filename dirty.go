package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"loopty/internal/check"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// claimTheirs sorts what is uncommitted. It is carried work if the tree is still the one recorded,
// and otherwise the user's.
func (l *loop) claimTheirs(ctx context.Context, survey git.Survey) error {
	w, s := l.work, l.settings
	if len(survey.Edited)+len(survey.Untracked) > 0 {
		if carried, err := l.findCarried(survey); carried || err != nil {
			return err
		}
	}
	clear(w.Theirs)
	if s.IncludeDirty {
		w.claim(nil, survey.Ignored)
		if err := w.adoptHead(); err != nil || !w.carrying() {
			return err
		}
		return l.commitTheirs(ctx)
	}
	if w.claim(survey.Untracked, survey.Ignored); s.NoCommit {
		return w.adoptHead()
	}
	if err := refuseEdits(survey.Edited); err != nil {
		return err
	}
	return w.adoptCleanHead()
}

// findCarried reports whether what is uncommitted is the work that the journal last recorded.
func (l *loop) findCarried(survey git.Survey) (bool, error) {
	w := l.work
	last := l.journal.last(func(e *stage.Entry) bool { return e.Tree != "" && e.Outcome != stage.Reverted })
	recorded, err := w.Files(last.Tree)
	if err != nil {
		return false, nil // A fresh clone lacks that tree, and has no carried work either.
	}
	slices.Sort(recorded)
	var ours, theirs []string
	for _, path := range survey.Untracked {
		if _, found := slices.BinarySearch(recorded, path); found {
			ours = append(ours, path)
		} else {
			theirs = append(theirs, path)
		}
	}
	w.claim(theirs, survey.Ignored)
	if err := w.adoptHead(); err != nil {
		return false, err
	}
	was, _ := w.Fingerprint(last.Tree)
	now, err := w.Fingerprint(w.tree)
	switch {
	case w.noCommit:
		if now == was && last.Accepted != "" && w.Resolve(last.Accepted+"^{tree}") != "" && w.head == last.Base {
			w.base = last.Accepted
		}
		return true, err
	case now == was && w.carrying():
		return true, err
	case l.settings.Worktree && w.Unfinished() != "":
		// Only a flow starts a merge in a worktree, and it will start it again.
		_, err := w.restore(w.base, l.refFor(last.Iteration)+"-undone", false)
		return true, cmp.Or(err, w.Quit(), w.publish())
	case len(ours) > 0 && len(survey.Edited) == 0 && !l.settings.IncludeDirty:
		l.Warn("the tree has changed since iteration %d, so its new files now count as yours and will not be committed: %s", last.Iteration, text.List(ours))
	}
	return false, err
}

func (l *loop) commitTheirs(ctx context.Context) error {
	w := l.work
	change, err := w.Change(w.baseRev(), w.tree)
	if err != nil {
		return err
	}
	if v, err := check.Secrets(l.repo).Judge(ctx, change); err != nil || (v.Result != stage.Pass && !l.settings.NoSecretCheck) {
		return cmp.Or(err, error(stage.Stopf(stage.Usage, "--include-dirty would commit %s", v.Summary).Hintf("list that file in .gitignore, or pass --no-secret-check")))
	}
	err = w.commit(ctx, git.Commit{Tree: w.tree, Message: "Commit the work that was here before the loop\n", Budget: l.settings.CheckTimeout})
	if refusal, refused := errors.AsType[*git.Refusal](err); refused {
		return stage.Stopf(stage.Git, "a hook refused to commit your edits: %s", refusal.Output).Hintf("commit them yourself, or pass --worktree")
	}
	if err == nil {
		l.Say("committed your %s as %s", text.Count(len(change.Files), "changed file"), text.ShortCommit(w.head))
	}
	return err
}

func refuseEdits(edited []string) error {
	if len(edited) == 0 {
		return nil
	}
	verb := "have"
	if len(edited) == 1 {
		verb = "has"
	}
	return stage.Stopf(stage.Usage, "%s %s uncommitted edits: %s", text.Count(len(edited), "tracked file"), verb, text.List(edited)).
		Hintf("commit them, or pass --include-dirty or --worktree")
}
