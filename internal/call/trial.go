package call

import (
	"cmp"
	"context"

	"loopty/internal/proc"
	"loopty/internal/progress"
	"loopty/internal/sandbox"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// This file deals with a command of the user's that the sandbox may have made fail.
//
// A sandbox that is only on by default gives way to a command that works only outside. A required one stops the run,
// and nothing is ever tried outside it. Both hold only until the first agent has started: after that the failure may
// be the agent's doing, and is just what the sandbox is for.

// A trial is one such command.
type trial struct {
	line string
	// isUntouched says that no agent has had a hand in the files that it runs on.
	isUntouched bool
	// shouldPass says that a failure is worth a second run, even if nothing in its output points at the sandbox.
	shouldPass bool
	// run runs it. again is set from the second time on.
	run func(again bool) (stage.Output, error)
}

// try runs a command, and returns the output of the run that counts. Whoever reads its stream has seen only the first.
func (b *Sandbox) try(ctx context.Context, reporter *progress.Reporter, t trial) (stage.Output, error) {
	inside, err := t.run(false)
	hasFailed := inside.Exit != 0 && !inside.TimedOut && ctx.Err() == nil
	if b.lift == nil || !hasFailed {
		return inside, err
	}

	wall := sandbox.Wall(inside.Text)
	isBeforeAgents := t.isUntouched && !b.isSettled
	line := text.Line(t.line, 100)

	switch {
	case !isBeforeAgents && wall != "":
		reporter.WarnOnce("a command failed to reach something outside the sandbox; if it should, %s", sandbox.Cure)
		return inside, err
	case b.isRequired && wall != "":
		return inside, stage.Stopf(stage.Usage, "before any agent started, `%s` failed in the sandbox: %s", line, wall).
			Hintf("%s", sandbox.Cure)
	case !isBeforeAgents, b.isRequired, wall == "" && !t.shouldPass:
		return inside, err
	}

	reporter.Log("sandbox", line+" failed, and is tried outside")
	outside, isNeeded := t.tryOutside(wall != "")
	if !isNeeded || ctx.Err() != nil {
		return inside, cmp.Or(context.Cause(ctx), err)
	}

	b.Close()
	reporter.State.Sandbox = false
	reporter.Warn("no sandbox: `%s` works only outside it (%s); --writable PATH gives it what it needs inside",
		line, cmp.Or(wall, text.Line(text.LastLine(inside.Text), 200), "it did not say why"))
	return outside, nil
}

// tryOutside runs a command that has failed inside, and reports whether the sandbox was the cause.
func (t trial) tryOutside(metWall bool) (_ stage.Output, isNeeded bool) {
	resume := proc.Confine(nil)
	outside, err := t.run(true)
	resume()

	switch {
	case err != nil || outside.TimedOut:
		return outside, false
	case outside.Exit != 0:
		// It has faults of its own. It could still never pass inside, if only there it meets a wall.
		return outside, metWall && sandbox.Wall(outside.Text) == ""
	case metWall:
		return outside, true
	}

	// With no sign of a wall it may simply be flaky, which is no reason to give the sandbox up.
	again, _ := t.run(true)
	return outside, again.Exit != 0
}
