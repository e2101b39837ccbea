package command

import (
	"context"
	"strings"

	"loopty/internal/cli"
	"loopty/internal/inbox"
	"loopty/internal/project"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Steer gives a run's agents a note.
func Steer() cli.Command {
	c := cli.Command{Name: "steer", Operands: "TEXT...", Summary: "give the agent a note, now and in later prompts"}
	return onRun(c, steer)
}

func steer(_ context.Context, in *cli.Invocation, r project.Run) error {
	const longest = 6 << 10

	note := strings.TrimSpace(text.Clean(strings.Join(in.Operands, " ")))
	if note == "" || len(note) > longest {
		return stage.Stopf(stage.Usage, "a note must be between 1 and %d bytes long", longest).
			Hintf("put anything longer in a file, and name that")
	}
	if err := refuseToGuess(in); err != nil {
		return err
	}

	if err := inbox.PostNote(r, note); err != nil {
		return err
	}
	if r.ReadLive().Running() {
		return in.Tell(r.Name, "The run has your note.")
	}
	return in.Tell(r.Name, "No run is live; the run %s gets your note when it goes on.", r.Name)
}
