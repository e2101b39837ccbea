package ship

import (
	"context"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// proof names a commit together with the commands that it has to pass, so that a new command is run.
func (j *Job) proof(commit string) string {
	return commit + " " + text.Hash(strings.Join(j.commands, "\x00"))
}

// verify runs --verify on a head that the loop has not judged, such as a merge of the base.
func (j *Job) verify(ctx context.Context, change stage.Change) (stage.Verdict, error) {
	if err := j.keepAnswers(ctx, change.Reply); err != nil {
		return passed, err
	}
	head := j.head()
	proof := j.proof(head)
	if proof == j.verified || proof == j.claim.get().Verified || j.conflict != "" || j.judged(head) {
		return passed, nil
	}
	for _, c := range j.runner.Checks() {
		if c.Name != verifyCheck {
			continue
		}
		v, err := c.Judge(ctx, change)
		if err != nil || v.Result != stage.Pass {
			return v, err
		}
		j.runner.Say("%s", v.Summary)
	}
	j.verified = proof
	return passed, nil
}

// judged reports whether this invocation's loop made the commit, having seen every command pass.
func (j *Job) judged(commit string) bool {
	for _, e := range j.runner.Entries()[j.earlier:] {
		ran := slices.DeleteFunc(slices.Clone(e.Verdicts), func(v stage.Verdict) bool { return v.Check != verifyCheck })
		if e.Commit == commit && e.Failed().Result == "" && len(ran) >= len(j.commands) {
			return true
		}
	}
	return false
}
