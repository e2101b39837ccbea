package command

import (
	"slices"

	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// FindResumed gives --resume the goal's file and the plan with which the run was last started. A goal or a plan
// that is named now takes their place.
func FindResumed(in *cli.Invocation, s *config.Loop, targets *config.Goal) error {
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
