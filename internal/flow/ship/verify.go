package ship

import (
	"context"
	"strings"

	"loopty/internal/judge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// The loop's own checks that matter here.
const (
	verifyCheck = "verify"
	hookCheck   = "commit hook"
)

// A verifier sees to it that no commit is pushed before it has passed the verify commands.
type verifier struct {
	commands []string
	runner   stage.Runner
	claim    *claim
	branch   *branch
	// verified is the proof of the last head that passed here.
	verified string
}

// proof names a commit together with the commands that it has to pass, so that a new command is run.
func (v *verifier) proof(commit string) string {
	return commit + " " + text.Hash(strings.Join(v.commands, "\x00"))
}

// judge runs the commands on a head that the loop has not judged, such as a merge of the base.
func (v *verifier) judge(ctx context.Context, change stage.Change) (stage.Verdict, error) {
	head := v.branch.head()
	proof := v.proof(head)

	proved := proof == v.verified || proof == v.claim.get().Verified
	if proved || v.branch.conflict != "" || v.judgedByLoop(head) {
		return passed, nil
	}

	for _, check := range v.runner.Checks() {
		if check.Name != verifyCheck {
			continue
		}

		verdict, err := judge.One(ctx, check, change, v.branch.safe)
		if err != nil || verdict.Result != stage.Pass {
			return verdict, err
		}
		v.runner.Say("%s", verdict.Summary)
	}

	v.verified = proof
	return passed, nil
}

// judgedByLoop reports whether the loop made the commit, having seen every command pass.
// Earlier invocations do not count, since they may have had other commands.
func (v *verifier) judgedByLoop(commit string) bool {
	for _, entry := range v.branch.recent() {
		ran := 0
		for _, verdict := range entry.Verdicts {
			if verdict.Check == verifyCheck {
				ran++
			}
		}

		if entry.Commit == commit && entry.Failed().Result == "" && ran >= len(v.commands) {
			return true
		}
	}
	return false
}
