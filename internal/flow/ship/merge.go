package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"loopty/internal/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// merge passes when the pull request is merged.
func (j *Job) merge(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	pull := j.pull
	switch open := j.disputed(); {
	case j.Merge == "manual" && !j.project.hosted():
		return j.depart(stage.Stopf(stage.Blocked, "%s is ready on %s", j.ID(), j.Branch).
			Hintf("read it with `git diff %s...%s`, and merge it with `loopty ship %s --merge when-green`", j.project.baseName(), j.Branch, text.Quote(j.ID())), j.fingerprint(nil))
	case j.Merge == "manual":
		return j.person("waiting for a person to merge "+j.URL, "merge it, then run the same command again to close the item", nil)
	case pull.Vetoed:
		return j.person("waiting for the reviewer who asked for changes on "+j.URL, "ask them to look again", nil)
	case open > 0:
		return j.person(fmt.Sprintf("waiting for %s to be resolved on %s", text.Count(open, "thread"), j.URL), "resolve or answer them", nil)
	}
	if why := j.needsApproval(); why != "" {
		if v, err := j.gate(ctx, beforeMerge, "", why); err != nil || v.Result != stage.Pass {
			return v, err
		}
	}
	var err error
	switch {
	case pull.Queued:
		return j.later("in the merge queue", "")
	case pull.State == forge.Unknown || pull.State == forge.Conflict || pull.State == forge.Behind:
		return j.soon("the forge is working out whether it can merge")
	case pull.State == forge.Blocked:
		if j.Merge == "auto" && !pull.AutoMerge {
			if err = j.forge.AutoMerge(ctx, pull, j.MergeMethod); err == nil {
				j.runner.Say("auto-merge is on")
				return j.again(time.Second), nil
			} else if !errors.Is(err, forge.ErrNotYet) {
				return passed, err
			}
		}
		return j.person("waiting for the forge's own rules to allow the merge of "+j.URL, "see what they ask for there", nil)
	}
	if err := cmp.Or(j.reread(ctx), j.note(ctx, func(*record) {})); err != nil {
		return passed, err
	}
	if j.Item.Closed { // By a merge that the next poll will show, or else by a person who no longer wants it.
		if err := j.poll(ctx); err != nil || j.pull.State == forge.Merged {
			return passed, err
		}
		return passed, stage.Stopf(stage.Blocked, "the item was closed before the merge").Hintf("reopen it, or close the pull request")
	}
	err = j.forge.Merge(ctx, pull, j.MergeMethod)
	switch {
	case errors.Is(err, forge.ErrBehind) && !j.tree.IsAncestor(j.Base(), j.head()):
		return passed, j.takeIn(j.Base())
	case errors.Is(err, forge.ErrNotYet):
		return j.refused(err)
	case err == nil && pull.Queue:
		return j.refused(errors.New("sent to the merge queue"))
	case err == nil:
		j.pull.State = forge.Merged
	}
	return passed, err
}

// refused polls again at once, which may explain a refusal. If the same head keeps being refused, a person must look.
func (j *Job) refused(err error) (stage.Verdict, error) {
	if j.refusals[j.pull.Head]++; j.refusals[j.pull.Head] <= 5 {
		return j.again(100 * time.Millisecond << j.refusals[j.pull.Head]), nil
	}
	if j.pull.Queue {
		return passed, stage.Stopf(stage.Partial, "the merge queue keeps turning it away")
	}
	return j.person(err.Error(), "see why on "+j.URL, nil)
}

func (j *Job) needsApproval() string {
	switch {
	case slices.Contains(j.Gates, beforeMerge):
		return "it is ready to merge"
	case j.Merge == "when-green-and-approved" && !j.pull.Approved:
		return "it is green but no review has approved it"
	case j.project.hosted() && len(j.pull.Jobs) == 0 && !j.NoCI && !j.pull.Approved:
		return "no CI ran on it (--no-ci would merge without)"
	}
	return ""
}
