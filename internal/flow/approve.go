package flow

import (
	"context"

	"loopty/internal/cli"
	"loopty/internal/flow/ship"
)

// Approve opens the gate at which an item waits.
func Approve() cli.Command {
	place := new(ship.Place)
	return cli.Command{
		Name:       "approve",
		Operands:   "ID",
		Summary:    "open the gate at which an item waits",
		Group:      cli.GroupFlows,
		Settings:   []any{place},
		ReadsFiles: true,
		Action:     func(ctx context.Context, in *cli.Invocation) error { return approve(ctx, in, *place) },
	}
}

func approve(ctx context.Context, in *cli.Invocation, place ship.Place) error {
	p, err := openBacklog(ctx, in, place, briefWait)
	if err != nil {
		return err
	}

	job, gate, err := p.Approve(ctx, namedItem(in, in.Operands[0]))
	if err != nil {
		return err
	}
	return in.Tell(job.Branch, "Approved %s: %s. If no worker is waiting, run your ship or watch command again.",
		job.ID(), gate)
}
