package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// decide returns what becomes of the work.
func (it *iteration) decide(judged bool) stage.Outcome {
	failed := it.entry.Failed()
	switch {
	case it.astray:
		return stage.Reverted
	case it.work.tree == it.before && it.commits == "" && it.reply.Failure != nil && (it.idle() || !judged || failed.Result != ""):
		return stage.Errored
	case it.idle():
		return stage.Unchanged
	case !judged || failed.Result == stage.Ask || (failed.Result == "" && it.stage.Hold):
		return stage.Carried
	case failed.Result == "" || (it.stage.OnFail == stage.Commit && !failed.Veto):
		return stage.Kept
	case it.stage.OnFail == stage.Revert:
		return stage.Reverted
	}
	return stage.Carried
}

// land commits the work, or else pins it and applies the stage's policy.
func (it *iteration) land(ctx context.Context) error {
	w, e := it.work, it.entry
	judged := it.judged(ctx)
	if slices.ContainsFunc(e.Verdicts, func(v stage.Verdict) bool { return len(v.Undo) > 0 }) {
		if err := it.undoPaths(); err != nil {
			return err
		}
	}
	if e.Outcome = it.decide(judged); e.Outcome == stage.Unchanged && e.Ref != "" && e.Failed().Result != "" {
		e.Outcome = stage.Reverted // All that it changed has been undone.
	}
	if it.passed() {
		e.Result = stage.Pass
	}
	if e.Outcome != stage.Kept {
		return it.setAside()
	}
	own := *e
	if e.CarriedIn {
		measure(e, it.change.Files) // A commit is one piece of work, however many tries made it.
	}
	err := it.commit(ctx)
	refusal, refused := errors.AsType[*git.Refusal](err)
	switch {
	case refused:
		v := it.tidy(stage.Verdict{Check: hookCheck, Result: stage.Fail, Veto: true, Summary: "the commit was refused", Output: refusal.Output})
		it.report(v)
		e.Verdicts = slices.Insert(e.Verdicts, 0, v)
		if err := w.scan(); err != nil { // A hook may have reformatted files.
			return err
		}
	case err != nil && e.Commit == "" && stage.AsStop(err).Reason == stage.Git:
		it.cut = stage.AsStop(err).Hintf("mend that and run the same command again; the work is in the tree")
	case err != nil || e.Commit != "" || w.noCommit:
		return err
	}
	e.FilesChanged, e.Insertions, e.Deletions = own.FilesChanged, own.Insertions, own.Deletions
	if e.Tree, e.Outcome = w.tree, it.decide(judged && it.cut == nil); e.Outcome == stage.Kept {
		e.Outcome = stage.Carried
	}
	return it.setAside()
}

func (it *iteration) undoPaths() error {
	w := it.work
	tree, err := w.tree, it.pin(it.entry, w.head)
	for _, v := range it.entry.Verdicts {
		if len(v.Undo) > 0 && err == nil {
			tree, err = w.Graft(tree, cmp.Or(v.UndoTo, w.base), v.Undo)
		}
	}
	if err == nil {
		_, err = w.restore(tree, it.entry.Ref, true)
	}
	it.entry.Tree = w.tree
	return err
}

func (it *iteration) commit(ctx context.Context) error {
	w, e := it.work, it.entry
	if it.commits != "" {
		tree, err := w.TreeOf(it.commits)
		if err != nil {
			return err
		}
		if w.head, w.headTree, e.Commit, it.commits = it.commits, tree, it.commits, ""; !w.noCommit {
			w.base = tree
		}
	}
	if w.noCommit || it.idle() {
		w.base = w.tree
		return w.publish()
	}
	message := e.Subject + "\n\n"
	if failed := e.Failed(); failed.Result != "" {
		message += fmt.Sprintf("Loopty-Failing: %s: %s\n", failed.Check, text.Line(failed.Summary, 200))
	}
	if err := it.committing(); err != nil {
		return err
	}
	parent, checked := w.head, w.tree
	err := w.commit(ctx, git.Commit{Tree: checked, Message: message + trailer(e.Iteration) + "\n", Merge: it.try.Merge, Budget: it.settings.CheckTimeout})
	if w.head == parent {
		return err
	}
	if err == nil && w.headTree != checked && e.Failed().Result == "" {
		// A hook has changed the commit, which must pass as it now is.
		reply := it.change.Reply
		if it.change, err = w.Change(it.change.Base, w.headTree); err != nil {
			return err
		}
		it.change.Reply = reply
		if it.runChecks(ctx, w.head); it.cut != nil || e.Failed().Result != "" {
			return w.takeBack(parent)
		}
	}
	e.Commit, e.Tree = w.head, w.tree
	return err
}

func trailer(iteration int) string { return fmt.Sprintf("Loopty-Iteration: %d", iteration) }

// setAside pins work that does not land, takes it off the branch, and if reverted out of the tree.
func (it *iteration) setAside() error {
	w, e := it.work, it.entry
	if e.Outcome == stage.Unchanged || (e.Outcome == stage.Errored && it.idle()) {
		return w.publish()
	}
	if err := cmp.Or(it.pin(e, cmp.Or(it.commits, w.head)), w.Quit()); err != nil {
		return err
	}
	if it.commits != "" {
		if err := w.MoveHead(w.branch, w.head); err != nil {
			return err
		}
	}
	if e.Outcome == stage.Reverted {
		back := w.base
		if it.astray {
			back = it.before
		}
		if _, err := w.restore(back, e.Ref, true); err != nil {
			return err
		}
	}
	return w.publish()
}
