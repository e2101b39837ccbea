package ship

import (
	"context"
	"strings"

	"loopty/internal/check"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// A proof says that a commit may be pushed or merged. It is stored in the claim.
type proof struct {
	// Verified names the commit together with the commands that it has passed, so that a new command is run.
	Verified string `json:"verified,omitempty"`
	// Result is what those commands made of it.
	Result string `json:"result,omitempty"`
}

// verify holds the head to the run's commands in a clean checkout, unless this worker or another has done so.
func (l *landing) verify(ctx context.Context) (stage.Verdict, error) {
	head := l.branch.head()
	wanted := head + " clean " + text.Hash(strings.Join(l.runner.Checked().Commands, "\x00"))
	if known := l.claim.get().proof; known.Verified == wanted {
		l.proof = known
	}
	if l.proof.Verified == wanted || l.branch.conflict != "" {
		return passed, nil
	}

	tree, err := l.branch.tree.TreeOf(head)
	if err != nil {
		return passed, err
	}
	change := stage.Standing(head, tree, "")

	clean, err := check.One(ctx, l.runner.CleanCheck(), change, ui.Safe)
	if err != nil {
		return clean, err
	}

	// A clean checkout may be unable to tell, so the run's own folder has a say too.
	for _, c := range l.runner.Checks() {
		if c.Name != check.VerifyName {
			continue
		}
		if here, err := check.One(ctx, c, change, ui.Safe); err != nil || here.Result != stage.Pass {
			return here, err
		}
	}

	if clean.Result != stage.Pass {
		return clean, nil
	}

	l.proof = proof{Verified: wanted, Result: clean.Summary}
	if l.proof.Result != "" {
		l.runner.Say("%.7s is checked: %s", head, l.proof.Result)
	}
	return passed, nil
}
