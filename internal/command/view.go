package command

import (
	"context"
	"strconv"
	"strings"

	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A view is the action of a command that looks at one run, or controls it.
type view func(context.Context, *cli.Invocation, run.Run) error

// onRun completes such a command: it gains --run, and the run is picked for it.
func onRun(c cli.Command, action view) cli.Command {
	selection := new(config.Selection)
	c.Group = cli.GroupControl
	c.Settings = append(c.Settings, selection)
	c.Action = func(ctx context.Context, in *cli.Invocation) error {
		r, err := in.Project.PickRun(selection.Run)
		if err != nil {
			return err
		}
		return action(ctx, in, r)
	}
	return c
}

// refuseToGuess refuses an order that could be for any of several live runs.
func refuseToGuess(in *cli.Invocation) error {
	var names []string
	for _, r := range in.Project.Runs() {
		if r.ReadLive().Running() {
			names = append(names, r.Name)
		}
	}

	if len(names) < 2 || in.Settings.Given("run") {
		return nil
	}
	return stage.Stopf(stage.Usage, "%d runs are live: %s", len(names), text.List(names)).
		Hintf("say which with --run NAME")
}

func notStarted() error {
	return stage.Stopf(stage.Usage, "no run has been started here").Hintf("start one with loopty -n 5")
}

// entryOf finds the iteration that a user named, which may be the one under way.
func entryOf(log *journal.Log, state run.Live, word string) (stage.Entry, error) {
	pending := state.Pending
	if pending == nil || strings.TrimPrefix(word, "#") != strconv.Itoa(pending.Entry.Iteration) {
		return log.Numbered(word)
	}

	e := pending.Entry
	e.File = pending.File
	return e, nil
}
