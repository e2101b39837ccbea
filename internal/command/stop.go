package command

import (
	"context"

	"loopty/internal/cli"
	"loopty/internal/run"
)

type stopSettings struct {
	Now bool `flag:"now" file:"no" help:"end the agent at once, keeping its work, and wait for that"`
}

// Stop ends a run. EndOrphans ends what a killed run left working in a folder, and counts it.
func Stop(endOrphans func(dir string) int) cli.Command {
	s := new(stopSettings)
	c := cli.Command{Name: "stop", Summary: "stop after this iteration, or --now", Settings: []any{s}}

	return onRun(c, func(ctx context.Context, in *cli.Invocation, r run.Run) error {
		if err := refuseToGuess(in); err != nil {
			return err
		}

		state := r.ReadLive()
		if state.Killed() {
			if ended := endOrphans(state.Dir); ended > 0 {
				return in.Tell(r.Name, "The run was killed, and left processes running; ended %d. "+
					"The same command picks up its work.", ended)
			}
		}
		if !state.Running() {
			return in.Tell(r.Name, "No run is live.")
		}

		if err := r.PostStop(s.Now); err != nil {
			return err
		}
		if !s.Now {
			return in.Tell(r.Name, "The run stops after this iteration. `loopty stop --now%s` does not wait for it.", r.Flag())
		}
		if _, err := r.Await(ctx, state.Process, nil); err != nil {
			return err
		}
		return in.Tell(r.Name, "The run has stopped.")
	})
}
