package agent

import (
	"fmt"
	"slices"
	"time"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/workspace"
	"loopty/internal/workspace/redirect"
)

// An Env builds the environment of every command that loopty runs for the user. As in proc.Cmd,
// NAME=value sets a variable and a bare NAME removes one.
type Env struct {
	// Hide holds the changes that every command gets.
	Hide []string
	// Mark is in the environment of agents and checks, so that they can be found later.
	Mark     string
	GoalFile string
	// Checkouts points a command in a worktree or a clone at the code that is there.
	Checkouts redirect.Checkouts
}

// ForSetup has no mark, since what --setup starts, such as a database, is left running.
func (e Env) ForSetup() []string { return slices.Concat(git.Unset, e.Hide) }

func (e Env) forAgent(role stage.Role, iteration int, deadline time.Time) []string {
	return append(e.marked(iteration, deadline),
		"LOOPTY_ROLE="+string(role),
		"GIT_COMMITTER_NAME="+workspace.AgentCommitter)
}

func (e Env) ForCheck(base string, iteration int, deadline time.Time) []string {
	return append(e.marked(iteration, deadline),
		"LOOPTY_BASE="+base,
		"LOOPTY_GOAL_FILE="+e.GoalFile)
}

func (e Env) marked(iteration int, deadline time.Time) []string {
	return append(e.ForSetup(),
		e.Mark,
		fmt.Sprint("LOOPTY_ITERATION=", iteration),
		fmt.Sprint("LOOPTY_DEADLINE=", deadline.Unix()))
}
