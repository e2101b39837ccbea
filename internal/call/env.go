// Package call runs an agent or one of the user's commands for a run, with its environment, its log, its waits
// and its cost.
package call

import (
	"fmt"
	"slices"
	"time"

	"loopty/internal/git"
	"loopty/internal/redirect"
	"loopty/internal/stage"
	"loopty/internal/workspace"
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

// forSetup has no mark, since what --setup starts, such as a database, is left running.
func (e Env) forSetup() []string { return slices.Concat(git.Unset, e.Hide) }

func (e Env) forAgent(role stage.Role, iteration int, deadline time.Time) []string {
	return append(e.marked(iteration, deadline),
		"LOOPTY_ROLE="+string(role),
		"GIT_COMMITTER_NAME="+workspace.AgentCommitter)
}

func (e Env) forCheck(base string, iteration int, deadline time.Time) []string {
	return append(e.marked(iteration, deadline),
		"LOOPTY_BASE="+base,
		"LOOPTY_GOAL_FILE="+e.GoalFile)
}

func (e Env) marked(iteration int, deadline time.Time) []string {
	return append(e.forSetup(),
		e.Mark,
		fmt.Sprint("LOOPTY_ITERATION=", iteration),
		fmt.Sprint("LOOPTY_DEADLINE=", deadline.Unix()))
}
