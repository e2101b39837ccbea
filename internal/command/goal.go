package command

// This file reads the plain loop's command line: which goal is meant, and where it is kept.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/plan/tasks"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// GoalRequest returns the run that the plain loop's arguments ask for. A goal from -g is written only once it starts.
func GoalRequest(ctx context.Context, in *cli.Invocation, s *config.Loop, targets *config.Goal) (Request, error) {
	if err := findResumed(in, s, targets); err != nil {
		return Request{}, err
	}
	file, err := chooseGoal(ctx, in, s, targets.Goal)
	if err != nil {
		return Request{}, err
	}

	if targets.Tasks != "" {
		targets.Tasks = in.PathOf("tasks", targets.Tasks)
	}

	r := Request{Settings: s, Goal: file.Goal, GoalFile: file.Path, Targets: targets}
	plan := tasks.SourceOf(r.Place(in.Project), r.Goal, targets.Tasks)
	if err := plan.Check(in.UI.Warn); err != nil {
		return Request{}, err
	}
	r.Outside = plan.Outside()
	if in.Settings.Given("goal") {
		if err := refuseOldUntil(in, file); err != nil {
			return Request{}, err
		}
		r.Prepare = func() error { return writeGoal(in, file) }
	}
	return r, nil
}

// findResumed gives --resume the goal's file and the plan with which the run was last started. A goal or a plan
// that is named now takes their place.
func findResumed(in *cli.Invocation, s *config.Loop, targets *config.Goal) error {
	if !s.Resume || in.Settings.Given("goal") || in.Settings.Given("prompt") {
		return nil
	}

	place := in.Project.Run(s.Branch)
	if s.Worktree && s.Branch == "" {
		// A worktree's branch is named after its goal, so the goal that is at hand comes first.
		runs := in.Project.RunsWithWorktrees()
		ofThisGoal := in.Project.Run(run.BranchFor(in.Layers.Prompt.Title()))
		if len(runs) == 0 || slices.Contains(runs, ofThisGoal) {
			return nil
		}
		place = run.Likeliest(runs)
	}

	last := place.ReadLive()
	if last.GoalFile != "" {
		if !text.Exists(last.GoalFile) {
			return stage.Stopf(stage.Usage, "--resume: the last goal was in %s, which is gone", text.Relative(last.GoalFile)).
				Hintf("name the file that has it now, or leave out --resume for another goal")
		}
		if err := in.LoadFiles(last.GoalFile); err != nil {
			return err
		}
	}

	if place.Name != run.DefaultRun {
		s.Branch = place.Name
	}
	if targets.Tasks == "" && text.Exists(last.TasksFile) {
		targets.Tasks = last.TasksFile
	}
	return nil
}

// chooseGoal returns the prompt file as it is to be, with what -g gave as its goal. It names a worktree's branch too.
func chooseGoal(ctx context.Context, in *cli.Invocation, s *config.Loop, given string) (config.Prompt, error) {
	replaced := in.Settings.Given("goal")
	if replaced {
		words, err := readNewGoal(ctx, in, given)
		if err != nil {
			return config.Prompt{}, err
		}
		given = words
	}
	withGiven := func() config.Prompt {
		file := in.Layers.Prompt
		if replaced {
			file.Goal = given
			file.Missing = false
		}
		return file
	}

	file := withGiven()
	if !s.Worktree {
		return file, file.Check()
	}

	// Goals that run side by side cannot share one prompt file.
	branch := cmp.Or(s.Branch, run.BranchFor(file.Title()))
	own := in.Project.Run(branch).GoalFile()
	switch isShared := file.Path == in.Project.GoalFile(); {
	case isShared && text.Exists(own):
		if err := in.LoadFiles(own); err != nil {
			return file, err
		}
		file = withGiven()
	case isShared && replaced:
		file.Path = own
	}

	s.Branch = branch
	s.Worktree = true
	return file, file.Check()
}

var oneWord = regexp.MustCompile(`^[\w-]+$`)

// readNewGoal returns the value of -g. It refuses two slips, either of which would quietly do harm.
func readNewGoal(ctx context.Context, in *cli.Invocation, given string) (goal string, err error) {
	goal = given
	if given == "-" {
		goal, err = in.ReadStdin(ctx)
		if err != nil {
			return "", err
		}
	}

	file := in.Layers.Prompt
	namesUsersFile := len(in.Operands) > 0 && !file.Missing && !git.IsOurs(file.Path)
	if namesUsersFile && oneWord.MatchString(goal) {
		return "", stage.Stopf(stage.Usage, "this would replace the text of %s with the one word %q",
			in.Operands[0], text.Line(goal, 60)).
			Hintf("put the whole goal in quotes, or if you mean it, name the file with --prompt")
	}
	if in.Layers.Known.HeadsText(goal) {
		return "", stage.Stopf(stage.Usage, "the goal given to -g starts with a header of settings").
			Hintf("if they are settings, save it and run loopty FILE; if not, leave out the first --- line")
	}
	return strings.TrimSuffix(goal, "\n") + "\n", nil
}

// refuseOldUntil keeps a command that was written for one goal from ending another.
func refuseOldUntil(in *cli.Invocation, file config.Prompt) error {
	old := in.Layers.Prompt
	isAnother := old.Title() != "" && !journal.SameGoal(old.Goal, file.Goal)
	if !isAnother || in.Settings.Source("until") != config.Header {
		return nil
	}

	return stage.Stopf(stage.Usage, "the `until` in the header of %s was written for %q, and would end this goal too",
		text.Relative(old.Path), text.Line(text.Title(old.Title()), 60)).
		Hintf("delete that line, or give this goal its own with --until")
}

// writeGoal keeps the file's header, and a copy of what it held.
func writeGoal(in *cli.Invocation, file config.Prompt) error {
	note := ""
	if old, err := os.ReadFile(file.Path); err == nil && string(old) != file.String() {
		kept := in.Project.OldGoalFile(string(old))
		if err := text.WriteFile(kept, old); err != nil {
			return fmt.Errorf("keeping the old goal: %w", err)
		}
		note = "; the old one is in " + text.Relative(kept)
	}
	if err := in.Project.HideRecord(); err != nil {
		return err
	}

	// A link stays a link. A file that is new has nothing to resolve.
	target, _ := filepath.EvalSymlinks(file.Path)
	if err := text.WriteFile(cmp.Or(target, file.Path), []byte(file.String())); err != nil {
		return fmt.Errorf("writing the goal: %w", err)
	}

	in.UI.Step(0, "goal", "written to "+text.Relative(file.Path)+note)
	return nil
}

// ApplyMetric changes the defaults that a metric changes: most attempts at a better score fail, and that is normal.
func ApplyMetric(in *cli.Invocation, s *config.Loop, targets *config.Goal) error {
	switch {
	case targets.Minimize != "" && targets.Maximize != "":
		return stage.Stopf(stage.Usage, "--minimize and --maximize are both set").Hintf("choose one number to improve")
	case targets.Minimize == "" && targets.Maximize == "":
		return nil
	}

	if !in.Settings.Given("on-fail") {
		s.OnFail = stage.Revert
	}
	if !in.Settings.Given("stall-limit") {
		s.StallLimit = 20
	}
	return nil
}
