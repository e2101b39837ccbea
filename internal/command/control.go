package command

import (
	"cmp"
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
	"loopty/internal/workspace"
)

type stopSettings struct {
	Now bool `flag:"now" file:"no" help:"end the agent at once, keeping its work, and wait for that"`
}

// Stop ends a run. EndOrphans ends what a killed run left working in a folder, and counts it.
func Stop(endOrphans func(dir string) int) cli.Command {
	s := new(stopSettings)
	c := cli.Command{Name: "stop", Summary: "stop after this iteration, or --now", Settings: []any{s}}

	return onRun(c, func(ctx context.Context, in *cli.Invocation, r run.Run) error {
		if err := refuseToGuess(in); err != nil {
			return err
		}

		state := r.ReadLive()
		if state.Killed() {
			if ended := endOrphans(state.Dir); ended > 0 {
				return in.Tell(r.Name, "The run was killed, and left processes running; ended %d. "+
					"The same command picks up its work.", ended)
			}
		}
		if !state.Running() {
			return in.Tell(r.Name, "No run is live.")
		}

		if err := r.PostStop(s.Now); err != nil {
			return err
		}
		if !s.Now {
			return in.Tell(r.Name, "The run stops after this iteration. `loopty stop --now%s` does not wait for it.", r.Flag())
		}
		if _, err := r.Await(ctx, state.Process, nil); err != nil {
			return err
		}
		return in.Tell(r.Name, "The run has stopped.")
	})
}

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

	if len(list.Notes) == 0 {
		return in.Print(list, `There are no notes. Give one with loopty steer`+r.Flag()+` "...".`)
	}
	return in.Print(list, shown.String()+"\nTo change or delete a note, edit its file while no run is live. "+
		"A journal has its notes under `steering:`.")
}

type cleanSettings struct {
	DryRun bool `flag:"dry-run" file:"no" help:"list what would be removed, and remove nothing"`
}

// Clean removes the worktrees that are no longer needed.
func Clean() cli.Command {
	s := new(cleanSettings)
	return cli.Command{
		Name:     "clean",
		Summary:  "remove the worktrees of merged or deleted branches",
		Group:    cli.GroupControl,
		Settings: []any{s},
		Action:   s.clean,
	}
}

type cleaning struct {
	DryRun    bool      `json:"dry_run"`
	Worktrees []cleaned `json:"worktrees"`
}

type cleaned struct {
	Run  string `json:"run"`
	Path string `json:"path"`
	// Removed is set under --dry-run too, for one that would be.
	Removed bool   `json:"removed"`
	Why     string `json:"why"`
}

func (s *cleanSettings) clean(_ context.Context, in *cli.Invocation) error {
	verbs := map[bool]string{true: "removed", false: "kept"}
	if s.DryRun {
		verbs = map[bool]string{true: "would remove", false: "would keep"}
	}

	result, lines := cleaning{DryRun: s.DryRun}, ""
	for _, r := range in.Project.RunsWithWorktrees() {
		path := in.Project.WorktreeDir(r)
		decision, err := workspace.Clean(in.Project, r, s.DryRun)
		if err != nil {
			return fmt.Errorf("cleaning %s: %w", text.Relative(path), err)
		}

		row := cleaned{Run: r.Name, Path: path, Removed: decision.Goes, Why: decision.Why}
		result.Worktrees = append(result.Worktrees, row)
		lines += fmt.Sprintf("%s %s: %s\n", verbs[row.Removed], text.Relative(path), row.Why)
	}
	return in.Print(result, cmp.Or(lines, "There is no worktree to remove."))
}
