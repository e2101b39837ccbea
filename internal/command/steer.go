package command

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"loopty/internal/cli"
	"loopty/internal/journal"
	"loopty/internal/journal/prompt"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Steer gives a run's agents a note, or lists the notes that they have.
func Steer() cli.Command {
	c := cli.Command{Name: "steer", Operands: "[TEXT...]", Summary: "give the agents a note, or list their notes"}
	return onRun(c, steer)
}

func steer(_ context.Context, in *cli.Invocation, r run.Run) error {
	const longest = 6 << 10

	if len(in.Operands) == 0 {
		return listNotes(in, r)
	}

	note := strings.TrimSpace(text.Clean(strings.Join(in.Operands, " ")))
	if note == "" || len(note) > longest {
		return stage.Stopf(stage.Usage, "a note must be between 1 and %d bytes long", longest).
			Hintf("put anything longer in a file, and name that")
	}
	if err := refuseToGuess(in); err != nil {
		return err
	}

	if err := r.PostNote(note); err != nil {
		return err
	}
	if r.ReadLive().Running() {
		return in.Tell(r.Name, "The run has your note.")
	}
	return in.Tell(r.Name, "No run is live; the run %s gets your note when it goes on.", r.Name)
}

// A noteList is the JSON of `loopty steer` with no text.
type noteList struct {
	Run   string       `json:"run"`
	Notes []listedNote `json:"notes"`
}

type listedNote struct {
	Text  string    `json:"text"`
	Given time.Time `json:"given"`
	File  string    `json:"file"`
}

// listNotes shows the notes that the next prompt of the run's latest goal would have, and the file of each.
func listNotes(in *cli.Invocation, r run.Run) error {
	log, err := journal.Read(r.JournalDir(), in.UI.Warn)
	if err != nil {
		return err
	}

	goal := journal.LatestGoal(r.ReadLive(), log.Entries)
	goal.Hash = log.Latest().Goal // A flow's entries name no goal.
	if latest := log.Latest(); latest.GoalTitle != "" && !goal.Owns(latest) {
		goal.Hash = ""
	}
	past := prompt.NewMemory(goal)
	for _, e := range log.Entries {
		past.Add(e)
	}

	list := noteList{Run: r.Name}
	var shown strings.Builder
	for _, note := range past.UserNotes(run.NewInbox(r).Notes()) {
		if note.Iteration != 0 {
			note.File = filepath.Join(log.Dir, note.File)
		}
		list.Notes = append(list.Notes, listedNote{Text: note.Text, Given: note.Given, File: note.File})
		fmt.Fprintf(&shown, "%s\n  %s; in %s\n", note.Text, note.When(), text.Relative(note.File))
	}

	switch {
	case in.WantsJSON():
		return in.UI.JSON(list)
	case len(list.Notes) == 0:
		in.UI.Result(`There are no notes. Give one with loopty steer` + r.Flag() + ` "...".`)
	default:
		in.UI.Result(shown.String() + "\nTo change or delete a note, edit its file while no run is live. " +
			"A journal has its notes under `steering:`.")
	}
	return nil
}
