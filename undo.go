package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

func undoCommand() command {
	checks := new(config.Checks)
	c := viewCommand("undo", "N [REASON...]", "revert an iteration, and tell later agents why", func(ctx context.Context, in *invocation, r run) error {
		j, err := readJournal(r.journalDir(), func(string, ...any) {})
		if err != nil {
			return err
		}
		e, err := j.numbered(in.operands[0])
		if err != nil {
			return err
		}
		if e.Outcome == stage.Kept && e.Commit == "" {
			return stage.Stopf(stage.Usage, "iteration %d ran under --no-commit, so it has no commit to undo", e.Iteration).Hintf("its changes are in the working files; see git diff")
		}
		if e.Outcome != stage.Kept {
			return stage.Stopf(stage.Usage, "iteration %d has no commit to undo: it is %s", e.Iteration, cmp.Or(string(e.Outcome), "from loopty.sh")).
				Hintf("loopty status shows which iterations were kept")
		}
		s, state := new(config.Loop), r.readLive()
		if err := config.Declare(s).Defaults(); err != nil {
			return err
		}
		// The commands that the run was given as flags count as well.
		s.Checks = *checks
		s.Verify = append(slices.DeleteFunc(state.Verify, func(line string) bool { return slices.Contains(s.Verify, line) }), s.Verify...)
		if r.name != defaultRun {
			_, missing := os.Stat(in.project.file("worktrees", r.folder))
			s.Branch, s.Worktree = r.name, missing == nil
			if _, branch := cmp.Or(in.project.repo, &git.Repo{Root: in.project.dir}).Head(); !s.Worktree && branch != r.name {
				return stage.Stopf(stage.Usage, "iteration %d belongs to the branch %s, which is not checked out", e.Iteration, r.name).Hintf("run git switch %s first", text.Quote(r.name))
			}
		}
		err = in.runFlow(ctx, s, runOptions{aside: true}, func(ctx context.Context, l *loop) error {
			if err := l.undo(ctx, e, strings.Join(in.operands[1:], " ")); err != nil {
				return err
			}
			return in.tell(r, "Undid iteration %d in %s. Later agents are told not to make that change again.", e.Iteration, text.ShortCommit(l.work.head))
		})
		if stop, ok := errors.AsType[*stage.Stop](err); ok && strings.Contains(stop.Hint, "--include-dirty") {
			stop.Hint = "commit or stash them first" // Those flags are the loop's.
		}
		return err
	}, checks)
	c.files = true
	return c
}

// undo reverts an iteration in a new commit, or changes nothing.
func (l *loop) undo(ctx context.Context, e stage.Entry, reason string) error {
	w := l.work
	if w.carrying() {
		return stage.Stopf(stage.Usage, "the tree holds work that has not passed its checks; nothing was changed").Hintf("let another iteration finish it, or commit it yourself")
	}
	if !w.IsAncestor(e.Commit, w.head) {
		return stage.Stopf(stage.Git, "iteration %d's commit %s is not on this branch", e.Iteration, text.ShortCommit(e.Commit)).Hintf("switch to the branch that has it")
	}
	tree, err := l.treeWithout(e)
	if err != nil {
		return err
	}
	before := w.tree
	if err := w.Restore(before, tree); err != nil {
		return err
	}
	w.tree = tree
	reason = cmp.Or(text.Line(l.safe(reason), 2000), "no reason was given")
	if err := l.commitUndo(ctx, e, reason); err != nil {
		if failed := cmp.Or(w.scan(), w.Restore(w.tree, before)); failed != nil {
			return failed
		}
		return err
	}
	e.Outcome, e.UndoneBecause = stage.Undone, reason
	if err := l.store(e); err != nil {
		return err
	}
	return l.commitRecord(ctx, fmt.Sprintf("Record the undoing of iteration %d", e.Iteration))
}

func (l *loop) treeWithout(e stage.Entry) (string, error) {
	scratch, err := os.MkdirTemp("", l.scratchPrefix())
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	base := e.Base
	if base == "" {
		if base, err = l.work.TreeOf(""); err != nil {
			return "", err
		}
	}
	tree, conflicts, err := l.work.Reverted(scratch, l.work.head, base, e.Commit)
	if len(conflicts) > 0 {
		return "", stage.Stopf(stage.Git, "undoing iteration %d conflicts with later work in %s; nothing was changed", e.Iteration, text.List(conflicts)).
			Hintf("undo the later iterations first, or run git revert %s and resolve it", text.ShortCommit(e.Commit))
	}
	return tree, err
}

func (l *loop) commitUndo(ctx context.Context, e stage.Entry, reason string) error {
	w := l.work
	if !w.carrying() {
		return nil // Later work has taken it out already.
	}
	// Protected paths and weakened tests bind agents. An undo is the user's own choice, and may well take tests out.
	var checks []stage.Check
	if !l.settings.NoSecretCheck {
		checks = append(checks, check.Secrets(l.repo))
	}
	for _, line := range l.settings.Verify {
		checks = append(checks, check.Verify(l, line))
	}
	change, err := w.Change(w.head, w.tree)
	if err != nil {
		return err
	}
	verdicts, err := l.judge(ctx, checks, change, w.head)
	if err != nil {
		return err
	}
	if failed := (stage.Entry{Verdicts: verdicts}).Failed(); failed.Result != "" {
		return stage.Stopf(stage.Partial, "without iteration %d a check fails; nothing was changed\n%s", e.Iteration, text.Tail(check.Describe(failed), 2000)).
			Hintf("undo what depends on it first, or ask for the change with loopty steer")
	}
	message := fmt.Sprintf("Revert \"%s\"\n\nThis reverts commit %s.\nReason: %s\n\nLoopty-Undo: %d\n", e.Subject, e.Commit, reason, e.Iteration)
	err = w.commit(ctx, git.Commit{Tree: w.tree, Message: message, Budget: l.settings.CheckTimeout})
	if refusal, refused := errors.AsType[*git.Refusal](err); refused {
		return stage.Stopf(stage.Git, "a hook refused the commit; nothing was changed\n%s", refusal.Output).Hintf("mend what the hook asks for")
	}
	return err
}
