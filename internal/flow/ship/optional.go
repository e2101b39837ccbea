package ship

import (
	"context"

	"loopty/internal/forge"
	"loopty/internal/stage"
)

// optionalCalls keep people informed. The work can merge without them, so a refusal is only a warning.
type optionalCalls struct {
	host *forge.Host
	warn func(format string, args ...any)
	// refused has what has been warned of.
	refused map[string]bool
}

func newOptionalCalls(p *Project, warn func(format string, args ...any)) optionalCalls {
	return optionalCalls{host: p.host, warn: warn, refused: map[string]bool{}}
}

// excuse turns a refusal into a warning. It returns any other error, such as an outage.
func (c optionalCalls) excuse(what string, err error) error {
	if !isReason(err, stage.Usage) {
		return err
	}

	if !c.refused[what] {
		c.refused[what] = true
		c.warn("%s: %v", what, err)
	}
	return nil
}

// present gives an open pull request its labels and reviewers.
// If loopty's part of the description is about an older commit, describe writes it anew.
func (c optionalCalls) present(
	ctx context.Context, pull forge.Pull, describe func() (string, error), s PullSettings,
) error {
	const outdated = "the description was not brought up to date"
	if isOutdated(pull.Body, pull.Head) && !c.refused[outdated] {
		part, err := describe()
		if err != nil {
			return err
		}

		err = c.host.Describe(ctx, pull.Number, ownPart.ReplaceAllLiteralString(pull.Body, part))
		if err := c.excuse(outdated, err); err != nil {
			return err
		}
	}

	for _, label := range s.Labels {
		if err := c.excuse("--pr-label "+label, c.host.AddLabel(ctx, pull.Number, label)); err != nil {
			return err
		}
	}

	// One at a time, since the forge refuses them all for one that it does not accept.
	for _, reviewer := range s.Reviewers {
		if err := c.excuse("--pr-reviewer "+reviewer, c.host.RequestReview(ctx, pull.Number, reviewer)); err != nil {
			return err
		}
	}
	return nil
}
