package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/secret"
	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/plan/tasks"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Undo reverts an iteration in a new commit, or changes nothing.
func Undo(host Host) cli.Command {
	checks := new(config.Checks)
	c := cli.Command{
		Name:       "undo",
		Operands:   "N [REASON...]",
		Summary:    "revert an iteration, and tell later agents why",
		Settings:   []any{checks},
		ReadsFiles: true,
	}

	return onRun(c, func(ctx context.Context, in *cli.Invocation, r run.Run) error {
		e, err := keptEntry(r, in.Operands[0])
		if err != nil {
			return err
		}
		s, err := undoSettings(in.Project, r, *checks, e)
		if err != nil {
			return err
		}

		ticks := tasks.NewReopening(in.Project, r, s.Worktree, e)
		request := Request{Settings: s, Outside: ticks.Outside(), BorrowOnly: true}
		wasVerified := slices.ContainsFunc(e.Verdicts, func(v stage.Verdict) bool { return v.Check == check.VerifyName })
		if wasVerified && len(s.Verify) == 0 && !in.Settings.Given("verify") {
			s.Inferred = request.usualChecks(in)
		}

		in.Events.TellSteps()
		return host(ctx, in, request, func(ctx context.Context, run Session) error {
			if err := undo(ctx, run, e, ticks, strings.Join(in.Operands[1:], " ")); err != nil {
				return err
			}

			effect := "Later agents are told not to make that change again."
			if ticks.Opens() {
				effect = "Its task is open again, and the next agent is told why."
			}
			return in.Tell(r.Name, "Undid iteration %d in %s. %s", e.Iteration, text.ShortCommit(run.Workspace().Head()), effect)
		})
	})
}

// keptEntry returns the iteration that the user named, if it has a commit to undo.
func keptEntry(r run.Run, word string) (stage.Entry, error) {
	log, err := journal.Read(r.JournalDir(), journal.Quietly)
	if err != nil {
		return stage.Entry{}, err
	}
	e, err := log.Numbered(word)

	switch {
	case err != nil:
		return e, err
	case e.Outcome != stage.Kept:
		return e, stage.Stopf(stage.Usage, "iteration %d has no commit to undo: it is %s",
			e.Iteration, cmp.Or(string(e.Outcome), "from loopty.sh")).
			Hintf("loopty status shows which iterations were kept")
	case e.Commit == "":
		return e, stage.Stopf(stage.Usage, "iteration %d ran under --no-commit, so it has no commit to undo", e.Iteration).
			Hintf("its changes are in the working files; see git diff")
	}
	return e, nil
}

// undoSettings returns settings that lead to the run's checkout, with the checks that its commits passed.
func undoSettings(p run.Project, r run.Run, checks config.Checks, e stage.Entry) (*config.Loop, error) {
	s := new(config.Loop)
	if err := config.Declare(s).Defaults(); err != nil {
		return nil, err
	}

	// The commands that the run was given as flags count as well.
	last := r.ReadLive()
	s.Checks = checks
	s.Sandbox = last.Sandbox
	s.Writable = last.Writable
	asFlags := slices.DeleteFunc(last.Verify, func(line string) bool { return slices.Contains(s.Verify, line) })
	s.Verify = append(asFlags, s.Verify...)
	if r.Name == run.DefaultRun {
		return s, nil
	}

	s.Branch = r.Name
	s.Worktree = text.Exists(p.WorktreeDir(r))
	if _, branch := p.Git().Head(); !s.Worktree && branch != r.Name {
		return nil, stage.Stopf(stage.Usage, "iteration %d belongs to the branch %s, which is not checked out",
			e.Iteration, r.Name).
			Hintf("run git switch %s first", text.Quote(r.Name))
	}
	return s, nil
}

func undo(ctx context.Context, run Session, e stage.Entry, ticks tasks.Reopening, reason string) error {
	w := run.Workspace()
	if w.Carrying() {
		return stage.Stopf(stage.Usage, "the tree holds work that has not passed its checks; nothing was changed").
			Hintf("let another iteration finish it, or commit it yourself")
	}
	if !w.Repo().IsAncestor(e.Commit, w.Head()) {
		return stage.Stopf(stage.Git, "iteration %d's commit %s is not on this branch",
			e.Iteration, text.ShortCommit(e.Commit)).
			Hintf("switch to the branch that has it")
	}

	tree, err := w.TreeWithout(e)
	if err != nil {
		return err
	}

	checks, err := undoChecks(ctx, run, e)
	if err != nil {
		return err
	}

	e.Outcome = stage.Undone
	e.UndoneBecause = cmp.Or(text.Line(run.Progress().Safe(reason), 2000), "no reason was given")
	if err := w.TryOut(tree, func() error { return commitUndo(ctx, run, e, ticks, checks) }); err != nil {
		return err
	}
	if err := ticks.Write(run.Judge().Guard, run.Workspace().Live); err != nil {
		return err
	}
	return run.Revise(ctx, e, fmt.Sprintf("Record the undoing of iteration %d", e.Iteration))
}

func commitUndo(ctx context.Context, run Session, e stage.Entry, ticks tasks.Reopening, checks []stage.Check) error {
	w := run.Workspace()
	if w.Carrying() {
		if err := judgeUndo(ctx, run, e, checks); err != nil {
			return err
		}
	}

	defer w.Exclude()
	if err := ticks.Include(w); err != nil {
		return err
	}
	if !w.Carrying() {
		return nil // Later work has taken it out already.
	}

	message := fmt.Sprintf("Revert \"%s\"\n\nThis reverts commit %s.\nReason: %s\n\nLoopty-Undo: %d\n",
		e.Subject, e.Commit, e.UndoneBecause, e.Iteration)
	err := w.CommitOwn(message, func(message string) error {
		if err := run.Progress().Committing(); err != nil {
			return err
		}
		return w.Commit(ctx, message, "")
	})
	if refusal, refused := errors.AsType[*git.Refusal](err); refused {
		return stage.Stopf(stage.Git, "a hook refused the commit; nothing was changed\n%s", refusal.Output).
			Hintf("fix what the hook asks for")
	}
	return err
}

// undoChecks leaves out protected paths and weakened tests, which bind agents.
// An undo is the user's own choice, and may well take tests out.
func undoChecks(ctx context.Context, run Session, e stage.Entry) ([]stage.Check, error) {
	w := run.Workspace()
	var checks []stage.Check
	if !w.Settings.NoSecretCheck {
		checks = append(checks, secret.Check(w.Repo(), w.Settings.AllowSecret...))
	}
	for _, line := range w.Settings.Verify {
		checks = append(checks, check.Command(check.VerifyName, run, line, 0))
	}

	// An inferred command may fail as it does now, or as it did before the iteration.
	inferred, err := run.Panel().NoWorseThan(ctx, w.Head(), e.Base)
	return append(checks, inferred...), err
}

func judgeUndo(ctx context.Context, run Session, e stage.Entry, checks []stage.Check) error {
	change, err := run.Workspace().ChangeSince(run.Workspace().Head())
	if err != nil {
		return err
	}
	verdicts, err := run.Judge().Run(ctx, checks, change)
	if err != nil {
		return err
	}

	if failed := stage.FirstFailed(verdicts); failed.Result != "" {
		return stage.Stopf(stage.Partial, "without iteration %d a check fails; nothing was changed\n%s",
			e.Iteration, text.Tail(stage.Describe(failed), 2000)).
			Hintf("undo what depends on it first, or ask for the change with loopty steer")
	}
	return nil
}
