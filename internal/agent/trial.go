package agent

import (
	"cmp"
	"context"

	"loopty/internal/proc"
	"loopty/internal/proc/sandbox"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// This file deals with a command of the user's that the sandbox may have made fail.
//
// A sandbox that is only on by default gives way to a command that works only outside. A required one stops the run,
// and nothing is ever tried outside it. Both hold only until the first agent has started: after that the failure may
// be the agent's doing, and is just what the sandbox is for.

// A Trial is one such command.
type Trial struct {
	Line string
	// IsUntouched says that no agent has had a hand in the files that it runs on.
	IsUntouched bool
	// ShouldPass says that a failure is worth a second run, even if nothing in its output points at the sandbox.
	ShouldPass bool
	// Run runs it. again is set from the second time on.
	Run func(again bool) (stage.Output, error)
}

// Try runs a command, and returns the output of the run that counts. Whoever reads its stream has seen only the first.
func (b *Sandbox) Try(ctx context.Context, w *workspace.Workspace, t Trial) (stage.Output, error) {
	inside, err := t.Run(false)
	hasFailed := inside.Exit != 0 && !inside.TimedOut && ctx.Err() == nil
	if b.lift == nil || !hasFailed {
		return inside, err
	}

	wall := sandbox.Wall(inside.Text)
	isBeforeAgents := t.IsUntouched && !b.isSettled
	line := text.Line(t.Line, 100)

	switch {
	case !isBeforeAgents && wall != "":
		w.Progress.WarnOnce("a command failed to reach something outside the sandbox; if it should, %s", sandbox.Cure)
		return inside, err
	case b.isRequired && wall != "":
		return inside, stage.Stopf(stage.Usage, "before any agent started, `%s` failed in the sandbox: %s", line, wall).
			Hintf("%s", sandbox.Cure)
	case !isBeforeAgents, b.isRequired, wall == "" && !t.ShouldPass:
		return inside, err
	}

	w.Progress.Log("sandbox", line+" failed, and is tried outside")
	outside, isNeeded := t.tryOutside(wall != "")
	if !isNeeded || ctx.Err() != nil {
		return inside, cmp.Or(context.Cause(ctx), err)
	}

	b.Close()
	w.Live.Sandbox = false
	w.Progress.Warn("no sandbox: `%s` works only outside it (%s); --writable PATH gives it what it needs inside",
		line, cmp.Or(wall, text.Line(text.LastLine(inside.Text), 200), "it did not say why"))
	return outside, nil
}

// tryOutside runs a command that has failed inside, and reports whether the sandbox was the cause.
func (t Trial) tryOutside(metWall bool) (_ stage.Output, isNeeded bool) {
	resume := proc.Confine(nil)
	outside, err := t.Run(true)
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
	again, _ := t.Run(true)
	return outside, again.Exit != 0
}
