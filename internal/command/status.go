package command

import (
	"context"

	"loopty/internal/cli"
	"loopty/internal/command/report"
	"loopty/internal/config"
	"loopty/internal/journal"
	"loopty/internal/run"
)

type statusSettings struct {
	All bool `flag:"all" file:"no" help:"list every run, with its branch and its ending"`
}

// Status shows a run, or lists them all.
func Status() cli.Command {
	s := new(statusSettings)
	c := cli.Command{Name: "status", Summary: "show a run, live or finished; --all lists them", Settings: []any{s}}
	return onRun(c, func(_ context.Context, in *cli.Invocation, r run.Run) error {
		if s.All {
			return listRuns(in)
		}
		return showStatus(in, r)
	})
}

func listRuns(in *cli.Invocation) error {
	runs, err := report.ReadOverview(in.Project, in.UI.Warn)
	if err != nil {
		return err
	}

	if in.WantsJSON() {
		return in.UI.JSON(runs)
	}
	in.UI.Result(runs.Table())
	return nil
}

func showStatus(in *cli.Invocation, r run.Run) error {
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

func readStatus(in *cli.Invocation, r run.Run) (report.Status, error) {
	status, err := report.ReadStatus(r, in.UI.Warn)
	status.Version = in.Version
	status.Goal = journal.Known(goalTitle(in, r, status.State))
	return status, err
}

// goalTitle is the first line of the prompt file, unless the run was given its goal some other way.
func goalTitle(in *cli.Invocation, r run.Run, state run.Live) string {
	isNamed := r.Name != run.DefaultRun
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
