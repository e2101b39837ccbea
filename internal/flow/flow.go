// Package flow holds the commands that `loopty -n 5` does not need: spec, the test-first flows, and ship with its
// backlog. Each opens a run through a command.Host, and hands it to one of the packages below this one.
//
// Only loopty.go imports this package, and all of loopty's network code is below it.
package flow

import (
	"cmp"

	"loopty/internal/config"
	"loopty/internal/run"
)

// goalFlowOnly names the loop's settings that mean nothing to a flow with a critic of its own and no wrap-up.
var goalFlowOnly = []string{"max-turns", "wrapup-timeout", "no-wrapup", "no-spin-check", "critic"}

// useOuterWorktree gives a flow a worktree that is outside the user's checkout, unless they have chosen a place.
func useOuterWorktree(s *config.Loop) {
	s.Worktree = true
	s.WorktreeDir = cmp.Or(s.WorktreeDir, run.UsersWorktrees())
}
