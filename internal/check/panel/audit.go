package panel

import (
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/weakened"
	"loopty/internal/stage"
)

// Audit returns what keeps the checks of a stage that is about to begin the user's.
// Notes returns what the user has added to the goal.
func (p *GoalChecks) Audit(tools stage.Tools, goal string, notes func() string) *weakened.Audit {
	j, w := p.judge, p.judge.Work

	wanted := func() string {
		words := strings.TrimSpace(goal + "\n" + notes())
		if task := w.Live.Task; task != "" {
			words += "\n\nThe task at hand: " + task
		}
		return words
	}

	var red []stage.Check
	for _, line := range p.suite.red {
		red = append(red, check.Verify(p.shell, line))
	}

	return &weakened.Audit{
		Repo:    w.Repo(),
		Within:  w.Project.Relative(w.Project.Dir),
		Trees:   j,
		Red:     red,
		Tools:   tools,
		Goal:    wanted,
		Strict:  w.Settings.StrictTests,
		Start:   w.BaseRev(),
		Carried: w.Tree(),
	}
}
