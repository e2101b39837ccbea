package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"loopty/internal/flow/ship/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// merge passes when the pull request is merged.
func (l *landing) merge(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	verdict, err := l.awaitPeople(ctx)
	if err != nil || verdict.Result != stage.Pass {
		return verdict, err
	}

	pull := l.pull.state
	switch {
	case pull.Queued:
		if err := l.noteEnqueued(ctx); err != nil {
			return passed, err
		}
		return l.wait.forMachine("in the merge queue")
	case pull.State == forge.Unknown, pull.State == forge.Conflict, pull.State == forge.Behind:
		return l.wait.briefly("the forge is working out whether it can merge", pull.Head)
	case pull.State == forge.Blocked:
		return l.awaitRules(ctx)
	}

	if err := l.stillWanted(ctx); err != nil || l.pull.merged() {
		return passed, err
	}
	return l.mergeNow(ctx)
}

// awaitPeople passes when no person has anything left to do before loopty may merge.
func (l *landing) awaitPeople(ctx context.Context) (stage.Verdict, error) {
	url := l.pull.state.URL
	disputed := l.reviews.disputed()

	switch {
	case l.settings.Merge == mergeManually && !l.project.hosted():
		// The run ends with a local branch, which there is no forge to watch.
		waiting := "ready on " + l.Branch
		stop := stage.Stopf(stage.Blocked, "%s is %s", l.ID(), waiting).
			Hintf("read it with `git diff %s...%s`, and merge it with `loopty ship %s --merge when-green`",
				l.project.baseName(), l.Branch, text.Quote(l.ID()))
		return passed, l.wait.depart(stop, waiting, l.wait.fingerprint(nil))
	case l.settings.Merge == mergeManually:
		const hint = "merge it, then run the same command again to close the item"
		return l.wait.forPerson("waiting for a person to merge "+url, hint, nil)
	case l.pull.state.Vetoed:
		return l.wait.forPerson("waiting for the reviewer who asked for changes on "+url, "ask them to look again", nil)
	case disputed > 0:
		what := fmt.Sprintf("waiting for %s to be resolved on %s", text.Count(disputed, "thread"), url)
		return l.wait.forPerson(what, "resolve or answer them", nil)
	}

	if why := l.needsApproval(); why != "" {
		return l.gate(ctx, beforeMerge, "", why)
	}
	return passed, nil
}

// needsApproval says why a person must approve the merge, or returns "".
func (l *landing) needsApproval() string {
	pull := l.pull.state
	noCIRan := l.project.hosted() && len(l.ci.jobs()) == 0 && !l.settings.NoCI

	switch {
	case slices.Contains(l.settings.Gates, beforeMerge):
		return "it is ready to merge"
	case pull.Approved:
		return ""
	case l.settings.Merge == mergeWhenApproved:
		return "it is green but no review has approved it"
	case noCIRan:
		return "no CI ran on it (--no-ci would merge without)"
	}
	return ""
}

// awaitRules waits while the forge's own rules block the merge. Under --merge auto it has the forge merge afterwards.
func (l *landing) awaitRules(ctx context.Context) (stage.Verdict, error) {
	pull := l.pull.state

	// The forge would merge past a red check that no rule requires, and that this token cannot see.
	if l.settings.Merge == mergeAuto && !pull.AutoMerge && !pull.Partial {
		err := l.pull.hosted().AutoMerge(ctx, pull, l.settings.MergeMethod)
		if err == nil {
			l.runner.Say("auto-merge is on")
			return l.wait.again(time.Second), nil
		}
		if !errors.Is(err, forge.ErrNotYet) {
			return passed, err
		}
	}

	what := "waiting for the forge's own rules to allow the merge of " + pull.URL
	return l.wait.forPerson(what, "see what they ask for there", nil)
}

// stillWanted fails if, at the last moment, the claim is another's or a person has closed the item.
func (l *landing) stillWanted(ctx context.Context) error {
	if err := l.reread(ctx); err != nil {
		return err
	}
	if err := l.claim.renew(ctx); err != nil || !l.latest.Closed {
		return err
	}

	// What closed it may be a merge that the last poll was too early for.
	if err := l.pull.poll(ctx); err != nil || l.pull.merged() {
		return err
	}
	return stage.Stopf(stage.Blocked, "the item was closed before the merge").
		Hintf("reopen it, or close the pull request")
}

func (l *landing) mergeNow(ctx context.Context) (stage.Verdict, error) {
	err := l.pull.forge.Merge(ctx, l.pull.state, l.settings.MergeMethod)

	switch {
	case errors.Is(err, forge.ErrBehind) && !l.branch.has(l.project.base()):
		return passed, l.branch.leaveForBase(l.project.base())
	case errors.Is(err, forge.ErrNotYet) && l.wait.hasQuickTry("merge "+l.pull.state.Head):
		return l.wait.again(time.Second), nil // The next poll may explain why.
	case errors.Is(err, forge.ErrNotYet): // The same head keeps being refused, so a person must look.
		return l.wait.forPerson(err.Error(), "see why on "+l.pull.state.URL, nil)
	case err != nil:
		return passed, err
	case l.pull.state.Queue:
		return l.wait.again(time.Second), l.noteEnqueued(ctx)
	}

	l.pull.state.State = forge.Merged
	return passed, nil
}

// noteEnqueued records that the head is in the merge queue, whether loopty or auto-merge put it there.
func (l *landing) noteEnqueued(ctx context.Context) error {
	head := l.pull.state.Head
	if l.claim.get().Enqueued == head {
		return nil
	}
	return l.claim.note(ctx, func(r *record) { r.Enqueued = head })
}

// judgeQueue fails if the merge queue has thrown the head out.
//
// The queue tests a commit of its own, so the pull request still looks green afterwards. What it finds is most often
// a clash with the base, which is therefore merged in before an agent looks.
func (l *landing) judgeQueue(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	pull, r := l.pull.state, l.claim.get()
	hasLeft := r.Enqueued != "" && r.Enqueued == pull.Head && !pull.Queued
	if !hasLeft || l.branch.conflict != "" {
		return passed, nil
	}

	// It also looks so just after it went in, and just before it shows as merged.
	switch {
	case l.wait.hasQuickTry(fmt.Sprint("queue ", pull.Head, r.Rounds)):
		return l.wait.again(time.Second), nil
	case pull.Removal.Reason == forge.RemovedByMerge:
		return l.wait.forMachine("in the merge queue")
	case pull.Removal.Reason == forge.RemovedByPerson:
		return passed, stage.Stopf(stage.Blocked, "someone took it out of the merge queue")
	}

	base, err := l.project.upstream.Latest(ctx, l.project.Into)
	if err != nil {
		return passed, err
	}
	if l.branch.head() == pull.Head && !l.branch.has(base) {
		return passed, l.branch.leaveForBase(base)
	}

	var jobs []forge.Job
	if pull.Removal.Commit != "" {
		jobs, err = l.project.host.JobsOf(ctx, pull.Removal.Commit)
		if err != nil {
			return passed, err
		}
	}

	failed := slices.Concat(having(jobs, forge.Failed), having(jobs, forge.Canceled))
	verdict := l.ci.red(ctx, failed)
	verdict.Summary = "the merge queue threw it out: " + cmp.Or(names(failed), pull.Removal.Reason, "no reason is given")
	return verdict, nil
}
