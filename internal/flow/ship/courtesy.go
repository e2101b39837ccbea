package ship

import (
	"context"

	"loopty/internal/forge"
	"loopty/internal/stage"
)

// courtesies are the calls that keep people informed. The work can merge without them, so a refusal is only a warning.
type courtesies struct {
	host *forge.Host
	warn func(format string, args ...any)
	// refused has what has been warned of.
	refused map[string]bool
}

func newCourtesies(p *Project, warn func(format string, args ...any)) courtesies {
	return courtesies{host: p.host, warn: warn, refused: map[string]bool{}}
}

// optional turns a refusal into a warning. It returns any other error, such as an outage.
func (c courtesies) optional(what string, err error) error {
	if !isReason(err, stage.Usage) {
		return err
	}

	if !c.refused[what] {
		c.refused[what] = true
		c.warn("%s: %v", what, err)
	}
	return nil
}

// describe replaces loopty's part of a description.
func (c courtesies) describe(ctx context.Context, pull forge.Pull, part string) error {
	const what = "the description was not brought up to date"
	if c.refused[what] {
		return nil
	}
	return c.optional(what, c.host.Describe(ctx, pull.Number, ownPart.ReplaceAllLiteralString(pull.Body, part)))
}

func (c courtesies) label(ctx context.Context, number int, labels []string) error {
	for _, label := range labels {
		if err := c.optional("--pr-label "+label, c.host.AddLabel(ctx, number, label)); err != nil {
			return err
		}
	}
	return nil
}

// invite asks one reviewer at a time, since the forge refuses them all for one that it does not accept.
func (c courtesies) invite(ctx context.Context, number int, reviewers []string) error {
	for _, reviewer := range reviewers {
		if err := c.optional("--pr-reviewer "+reviewer, c.host.RequestReview(ctx, number, reviewer)); err != nil {
			return err
		}
	}
	return nil
}
