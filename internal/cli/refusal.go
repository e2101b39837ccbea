package cli

import (
	"slices"
	"time"

	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// refusals are the reasons for which a run cannot begin.
var refusals = []stage.Reason{stage.Usage, stage.AgentError, stage.Git, stage.Locked, stage.Internal}

// recordRefusal leaves a trace of a run that never began, since under cron nobody reads what it printed.
func recordRefusal(in *Invocation, stop *stage.Stop) {
	startsRuns := in.line.command.RunName != "" || in.line.command.ReadsFiles
	wasToRun := startsRuns && in.Events.Run() != "" && in.Layers.Flags["dry-run"] == nil
	wasRefused := slices.Contains(refusals, stop.Reason) && !in.Events.Started()
	if !wasToRun || !wasRefused {
		return
	}

	// A wrong command line is refused before the project is looked for. With -C, that may be any folder's.
	p := in.Project
	if p.Dir == "" && len(in.line.dirs) == 0 {
		p, _ = run.Find()
	}

	// The refusal has been printed, which is all that can be done if this fails too.
	_ = p.RecordRefusal(in.Events.Run(), run.Refusal{
		Time:    time.Now().Truncate(time.Second),
		Reason:  stop.Reason,
		Code:    stop.Code,
		Message: text.Clip(ui.Safe(stop.Message), 2000),
		Hint:    ui.Safe(stop.Advice()),
	})
}
