package ship

import (
	"cmp"
	"context"
	"embed"
	"fmt"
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

// agentsWords is the end of what an entry's agent said, or the journal that was written of its work.
func agentsWords(e stage.Entry) string {
	var lines []string
	for line := range strings.Lines(e.Body) {
		if !strings.HasPrefix(strings.TrimLeft(line, "> "), "LOOPTY:") {
			lines = append(lines, line)
		}
	}
	return text.Clip(strings.TrimSpace(strings.Join(lines, "")), 4000)
}

// fixFacts is the data of the three fix prompts.
type fixFacts struct {
	// ID is the item's, and Request its text.
	ID      string
	Request string
	// Base names the base branch.
	Base string
	// Cause is the verdict that started the round.
	Cause stage.Verdict
	// Queue says that it was the merge queue's.
	Queue bool
	// Rejected says why the last try was taken back, if it was.
	Rejected string
	// Found is what the last round reported, if there was one.
	Found string
	// Verify has the commands that the round's work must pass.
	Verify []string
	// Files has the paths in conflict.
	Files []string
	// Comments has what reviewers wait for an answer to.
	Comments []request
	// Context is the part that all three end with.
	Context string
}

// roundFor names the kind of round that a check starts. A head that fails verify counts as red CI.
func roundFor(check string) string {
	if check == headCheck {
		return ciRound
	}
	return check
}

// lastRound returns the latest fix round's entry, or the zero Entry.
func lastRound(entries []stage.Entry) stage.Entry {
	for _, entry := range slices.Backward(entries) {
		if entry.Stage == stageKey && entry.Role == stage.Fix && !entry.Uncounted {
			return entry
		}
	}
	return stage.Entry{}
}

// gaveUp reports whether an agent has just looked at red CI on this very commit, and left the files as they were.
// Another would only be paid to find the same.
func (l *landing) gaveUp() bool {
	last := lastRound(l.branch.recent())
	ranToItsEnd := last.Exit != nil && *last.Exit == 0

	return l.claim.get().Round == ciRound && ranToItsEnd && last.Outcome == stage.Unchanged &&
		last.Base == l.branch.head()
}

// refuseRound stops a run that has had all its rounds of one kind, or whose last one was of no use.
func (l *landing) refuseRound(kind string, failed stage.Verdict) error {
	if kind == ciRound && l.gaveUp() {
		return stage.Stopf(stage.Partial, "%s, and the agent changed nothing", failed.Summary).
			Hintf("run the jobs again if they are flaky, push a fix, or tell the agent more")
	}

	limit, hint := l.settings.CIFixes, "the limit is --max-ci-fixes"
	switch kind {
	case conflictRound:
		limit, hint = l.settings.ConflictFixes, "the limit is --max-conflict-fixes"
	case reviewRound:
		limit, hint = l.settings.ReviewFixes, "the limit is --max-review-fixes"
	case queueRound: // Each further try would hold up the whole team's queue.
		limit, hint = min(limit, 1), "see what the queue found on "+l.pull.state.URL
	}

	if l.claim.get().Rounds[kind] < limit {
		return nil
	}
	return stage.Stopf(stage.Partial, "%s, after %s", failed.Summary, text.Count(limit, "fix round")).Hintf("%s", hint)
}

// beforeFix holds a failure back until its round is worth paying for, and allowed.
func (l *landing) beforeFix(ctx context.Context, kind string, failed stage.Verdict) (stage.Verdict, error) {
	if kind == ciRound {
		if err := l.branch.tryNewerBase(); err != nil {
			return failed, err
		}
	}

	// Nobody is asked to approve a round that would be refused.
	if !slices.Contains(l.settings.Gates, beforeFix) || l.refuseRound(kind, failed) != nil {
		return failed, nil
	}

	step := fmt.Sprintf("%s round %d", kind, l.claim.get().Rounds[kind]+1)
	if kind == reviewRound {
		// What is approved is these comments, and not one that comes after.
		step += " " + text.Hash(fmt.Sprint(l.reviews.requests()))[:6]
	}

	verdict, err := l.gate(ctx, beforeFix, step, failed.Summary)
	if err != nil || verdict.Result != stage.Pass {
		return verdict, err
	}
	return failed, nil
}

// nextRound starts a fix round, or goes on with one whose work was left in the tree.
func (l *landing) nextRound(ctx context.Context, a stage.Attempt) (stage.Try, error) {
	kind := roundFor(a.Unmet.Check)
	merging := l.branch.conflict
	if kind == "" {
		r := l.claim.get()
		kind = cmp.Or(r.Round, ciRound)
		merging = r.Merging
		a.Unmet.Summary = "An earlier try was cut short, and its work is in the tree"
	}

	// A round is counted once, though the loop asks again for a try that an outage or a signal cut short.
	place := fmt.Sprint(l.claim.worker, " ", l.claim.get().Parks, " ", a.Tries)
	if place == l.claim.get().Try {
		return l.describeRound(kind, merging, a)
	}
	if err := l.refuseRound(kind, a.Unmet); err != nil {
		return stage.Try{}, err
	}

	err := l.claim.noteThroughOutage(ctx, func(r *record) {
		r.Rounds = withEntry(r.Rounds, kind, r.Rounds[kind]+1)
		r.Round = kind
		r.Try = place
		r.Merging = merging
		r.Enqueued = ""
		r.Gate = ""
	})
	if err != nil {
		return stage.Try{}, err
	}
	return l.describeRound(kind, merging, a)
}

// describeRound writes the round's prompt. For a conflict it also begins the merge that the agent is to finish.
func (l *landing) describeRound(kind, merging string, a stage.Attempt) (try stage.Try, err error) {
	facts := fixFacts{
		ID:      l.claim.id,
		Request: l.Request,
		Base:    l.project.Into,
		Cause:   a.Unmet,
		Queue:   kind == queueRound,
		Verify:  l.runner.Checked().Commands,
		Files:   l.branch.conflicted,
	}
	if found := agentsWords(lastRound(l.runner.Entries())); found != "" {
		facts.Found = text.Fence(found)
	}
	if a.Failed.Result == stage.Fail && a.Failed.Check != a.Unmet.Check {
		facts.Rejected = strings.TrimSpace(stage.Detail(a.Failed))
	}

	var template string
	switch kind {
	case conflictRound:
		template = "fix-conflict"
		try.Subject = l.branch.mergeSubject(merging)
		try.Merge = merging
		facts.Files, err = l.branch.beginMerge(merging)
		if err != nil {
			return try, err
		}
	case reviewRound:
		template = "fix-review"
		try.Subject = "Address review comments"
		facts.Comments = l.reviews.ask()
	default:
		template = "fix-ci"
		try.Subject = "Fix the failing checks"
	}

	// It may be the subject that the hook will not have.
	if a.Failed.Check == stage.HookCheck {
		try.Subject = ""
		facts.Rejected += "\n\nThe first line of your reply will be the commit's subject."
	}

	facts.Context, err = l.runner.Template("fix-context", Prompt("fix-context"), facts)
	if err != nil {
		return try, err
	}

	try.Role = stage.Fix
	try.Prompt, err = l.runner.Template(template, Prompt(template), facts)
	return try, err
}
