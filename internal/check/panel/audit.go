package panel

import (
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/weakened"
	"loopty/internal/stage"
)

// Audit returns what keeps the checks of a stage that is about to begin the user's.
// Notes returns what the user has added to the goal.
func Audit(j *check.Judge, tools stage.Tools, goal string, notes func() string) *weakened.Audit {
	w := j.Work

	wanted := func() string {
		words := strings.TrimSpace(goal + "\n" + notes())
		if task := w.Live.Task; task != "" {
			words += "\n\nThe task at hand: " + task
		}
		return words
	}

	return &weakened.Audit{
		Repo:    w.Repo(),
		Within:  w.Project.Relative(w.Project.Dir),
		Trees:   j,
		Tools:   tools,
		Goal:    wanted,
		Strict:  w.Settings.StrictTests,
		Start:   w.BaseRev(),
		Carried: w.Tree(),
	}
}
