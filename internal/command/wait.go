package command

import (
	"cmp"
	"context"

	"loopty/internal/cli"
	"loopty/internal/run"
	"loopty/internal/stage"
)

// Wait ends as a run does.
func Wait() cli.Command {
	return onRun(cli.Command{Name: "wait", Summary: "wait for the run to end, and exit with its code"}, wait)
}

func wait(ctx context.Context, in *cli.Invocation, r run.Run) error {
	process := r.ReadLive().Process
	if process.PID == 0 {
		return notStarted()
	}

	state, err := r.Await(ctx, process, nil)
	if err != nil {
		return err
	}
	if state.Reason == "" {
		return stage.Stopf(stage.Internal, "the run was killed (pid %d)", process.PID).
			Hintf("the same command picks up its work")
	}

	in.Events.Begin(r.Name)
	return &stage.Stop{
		Reason:  state.Reason,
		Code:    state.Code,
		Message: "the run ended: " + cmp.Or(state.Message, string(state.Reason)),
		Hint:    "see loopty logs" + r.Flag(),
	}
}
