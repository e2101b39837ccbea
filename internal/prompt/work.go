package prompt

import (
	_ "embed"
	"fmt"
	"strings"
	"time"

	"loopty/internal/check"
	"loopty/internal/config"
	"loopty/internal/text"
)

//go:embed work.md
var workTemplate string

// workFields is what the work template can name.
type workFields struct {
	Iteration int
	Budget    string
	Goal      string
	Context   string
}

// A Brief is all that the worker of the plain loop is told.
type Brief struct {
	Iteration int
	Budget    time.Duration
	Goal      string
	// Checks and Targets say what the work must pass.
	Checks  config.Checks
	Targets config.Goal
	// Best is the score to beat, where there is one.
	Best *float64
	// Recall is what earlier iterations left.
	Recall string
}

// Work returns the worker's prompt.
func (t Templates) Work(b Brief) (string, error) {
	return t.Render("work", workTemplate, workFields{
		Iteration: b.Iteration,
		Budget:    text.Duration(b.Budget),
		Goal:      b.Goal,
		Context:   describeChecks(b) + b.Recall,
	})
}

// describeChecks tells the agent what its work will have to pass.
func describeChecks(b Brief) string {
	var rules []string
	for _, line := range b.Checks.Verify {
		rules = append(rules, "This must pass: "+line)
	}
	if len(b.Checks.Protect) > 0 {
		rules = append(rules, "These may not change: "+strings.Join(b.Checks.Protect, ", "))
	}

	score := ""
	if b.Best != nil {
		score = " than " + check.Number(*b.Best)
	}
	const metricRule = "Work is kept only if this prints a %s number%s: %s"
	if b.Targets.Minimize != "" {
		rules = append(rules, fmt.Sprintf(metricRule, "lower", score, b.Targets.Minimize))
	}
	if b.Targets.Maximize != "" {
		rules = append(rules, fmt.Sprintf(metricRule, "higher", score, b.Targets.Maximize))
	}

	if b.Targets.Until != "" {
		rules = append(rules, "The goal is met when this passes: "+b.Targets.Until)
	}
	return listing("Checks", rules, 1<<10)
}
