package cli

import (
	"time"

	"loopty/internal/project"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// recordRefusal leaves a trace of a run that never began, since under cron nobody reads what it printed.
func recordRefusal(in *Invocation, stop *stage.Stop) {
	wasToRun := in.Events.Run() != "" && in.line.command.RunName != "" && in.Layers.Flags["dry-run"] == nil
	wasRefused := stop.Code != stage.ExitOK && stop.Reason != stage.Signalled && !in.Events.Started()
	if !wasToRun || !wasRefused {
		return
	}

	// A wrong command line is refused before the project is looked for. With -C, that may be any folder's.
	p := in.Project
	if p.Dir == "" && len(in.line.dirs) == 0 {
		p, _ = project.Find()
	}

	// The refusal has been printed, which is all that can be done if this fails too.
	_ = p.RecordRefusal(in.Events.Run(), project.Refusal{
		Time:    time.Now().Truncate(time.Second),
		Reason:  stop.Reason,
		Code:    stop.Code,
		Message: text.Clip(ui.Safe(stop.Message), 2000),
		Hint:    ui.Safe(stop.Hint),
	})
}
