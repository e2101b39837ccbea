package command

import (
	"context"

	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/project"
	"loopty/internal/record"
	"loopty/internal/report"
)

// Status shows a run.
func Status() cli.Command {
	return onRun(cli.Command{Name: "status", Summary: "show a run, live or finished; -V adds each summary"}, showStatus)
}

func showStatus(_ context.Context, in *cli.Invocation, r project.Run) error {
	status, err := readStatus(in, r)
	if err != nil {
		return err
	}

	if in.WantsJSON() {
		return in.UI.JSON(status)
	}
	in.UI.Result(status.Table(in.Output.Verbose))
	return nil
}

func readStatus(in *cli.Invocation, r project.Run) (report.Status, error) {
	status, err := report.ReadStatus(r, in.UI.Warn)
	status.Version = in.Version
	status.Goal = record.Known(goalTitle(in, r, status.State))
	return status, err
}

// goalTitle is the first line of the prompt file, unless the run was given its goal some other way.
func goalTitle(in *cli.Invocation, r project.Run, state project.Live) string {
	isNamed := r.Name != project.DefaultRun
	if state.Goal != "" && (isNamed || state.Running() || state.GoalFile != "") {
		return state.Goal
	}

	paths := []string{in.PromptPath()}
	if isNamed {
		paths = []string{r.GoalFile(), in.PromptPath()}
	}
	for _, path := range paths {
		if prompt, err := config.ReadPrompt(path, in.KnownSettings()); err == nil && !prompt.Missing {
			return prompt.Title()
		}
	}
	return state.Goal
}
