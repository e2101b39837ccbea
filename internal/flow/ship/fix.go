package ship

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

//go:embed prompts
var prompts embed.FS

// Prompt returns a built-in template.
func Prompt(name string) string {
	source, _ := prompts.ReadFile("prompts/" + name + ".md")
	return string(source)
}

// The checks that can start a fix round.
const (
	ciRound       = "ci"
	conflictRound = "conflict"
	reviewRound   = "threads"
	headCheck     = "head"
)

// The loop's own checks that matter here.
const (
	verifyCheck = "verify"
	hookCheck   = "commit hook"
)

// limit stops a run that has had all its rounds of one kind.
func (j *Job) limit(kind string, failed stage.Verdict) error {
	limit, flag := j.CIFixes, "ci"
	switch kind {
	case conflictRound:
		limit, flag = j.ConflictFixes, "conflict"
	case reviewRound:
		limit, flag = j.ReviewFixes, "review"
	}
	if j.claim.get().Rounds[kind] < limit {
		return nil
	}
	return stage.Stopf(stage.Partial, "%s, after %s", failed.Summary, text.Count(limit, "fix round")).Hintf("the limit is --max-%s-fixes", flag)
}

// roundFor counts a head that fails verify as red CI.
func roundFor(check string) string { return strings.Replace(check, headCheck, ciRound, 1) }

// beforeFix holds a failure back until its round is allowed.
func (j *Job) beforeFix(ctx context.Context, check string, failed stage.Verdict) (stage.Verdict, error) {
	kind := roundFor(check)
	if !slices.Contains(j.Gates, beforeFix) || j.limit(kind, failed) != nil {
		return failed, nil
	}
	step := fmt.Sprintf("%s round %d", kind, j.claim.get().Rounds[kind]+1)
	if kind == reviewRound { // What is approved is these comments, and not one that comes after.
		step += " " + text.Hash(fmt.Sprint(j.requests()))[:6]
	}
	if v, err := j.gate(ctx, beforeFix, step, failed.Summary); err != nil || v.Result != stage.Pass {
		return v, err
	}
	return failed, nil
}

// next starts a fix round, or goes on with one whose work was left in the tree.
func (j *Job) next(ctx context.Context, a stage.Attempt) (try stage.Try, err error) {
	r := j.claim.get()
	kind, merging := roundFor(a.Unmet.Check), j.conflict
	if kind == "" {
		kind, merging, a.Unmet.Summary = cmp.Or(r.Round, ciRound), r.Merging, "An earlier try was cut short, and its work is in the tree"
	}
	// The loop asks again for a try that an outage or a signal cut short.
	if place := fmt.Sprint(j.worker, " ", r.Parks, " ", a.Tries); place != r.Try {
		if err := j.limit(kind, a.Unmet); err != nil {
			return try, err
		}
		err = j.project.persist(ctx, func() error {
			return j.note(ctx, func(r *record) {
				rounds := map[string]int{}
				maps.Copy(rounds, r.Rounds)
				rounds[kind]++
				r.Rounds, r.Round, r.Try, r.Merging, r.Gate = rounds, kind, place, merging, ""
			})
		})
	}
	if err != nil {
		return try, err
	}
	data := struct {
		ID, Request, Base string
		Cause             stage.Verdict
		Rejected          string
		Files             []string
		Comments          []request
	}{ID: j.ID(), Request: j.Request, Base: j.project.Into, Cause: a.Unmet, Files: j.conflicted}
	if a.Failed.Result == stage.Fail && a.Failed.Check != a.Unmet.Check {
		data.Rejected = text.Fence(a.Failed.Summary + "\n" + a.Failed.Output)
	}
	name := "fix-ci"
	switch try.Role, try.Subject = stage.Fix, "Fix the failing checks"; kind {
	case conflictRound:
		name, try.Subject, try.Merge, j.conflict = "fix-conflict", j.mergeSubject(merging), merging, ""
		if !j.tree.Edited() {
			data.Files, err = j.tree.BeginMerge(merging)
		}
	case reviewRound:
		j.asked, j.askedAt = j.requests(), j.head()
		name, try.Subject, data.Comments = "fix-review", "Address review comments", j.asked
	}
	if a.Failed.Check == hookCheck { // It may be the subject that the hook will not have.
		try.Subject = ""
		data.Rejected += "\n\nThe first line of your reply will be the commit's subject."
	}
	if err == nil {
		try.Prompt, err = j.runner.Template(name, Prompt(name), data)
	}
	return try, err
}
