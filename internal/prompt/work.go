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

// contextRoom leaves enough of 48 KB for the instructions.
const contextRoom = 46000

// workFields is what the work template can name.
type workFields struct {
	Iteration int
	Budget    string
	Goal      string
	Context   string
	// Task says which task of the plan is the agent's. Context starts with it.
	Task string
	// ClaimCounts is set if the done line would end the run.
	ClaimCounts bool
	// WritesJournal is set if the agent's reply is the journal.
	WritesJournal bool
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
	// Standing holds the sections on what failed before the run, and on what a clean checkout showed.
	Standing string
	// Task is the plan's part of the prompt, or "".
	Task string
	// ClaimCounts is set if the done line would end the run, and WritesJournal if no wrap-up follows.
	ClaimCounts   bool
	WritesJournal bool
	// Memory is what earlier iterations left, and Now is how things stand.
	Memory *Memory
	Now    Situation
}

// Work returns the worker's prompt.
func (t Templates) Work(b Brief) (string, error) {
	task := ""
	if b.Task != "" {
		task = "\n# Your task\n\n" + b.Task
	}

	before, after := task+describeChecks(b)+b.Standing, howToClaim(b)
	recall := b.Memory.Recall(b.Now, contextRoom-len(before)-len(after))

	return t.Render("work", workTemplate, workFields{
		Iteration:     b.Iteration,
		Budget:        text.Duration(b.Budget),
		Goal:          b.Goal,
		Context:       before + recall + after,
		Task:          b.Task,
		ClaimCounts:   b.ClaimCounts,
		WritesJournal: b.WritesJournal,
	})
}

// howToClaim answers an agent that seemed to say that the goal is met.
func howToClaim(b Brief) string {
	written := b.Now.Attempt.Last.NearClaim
	if written == "" || !b.ClaimCounts {
		return ""
	}
	return fmt.Sprintf("\n# How to say that the goal is met\n\nThe last agent wrote %q, which does not end the run. "+
		"If the goal is met, then whatever the goal asks for, make this the very last line of your reply, "+
		"with nothing around it:\n\nLOOPTY: DONE\n", text.Line(written, 100))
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
	if b.Checks.StrictTests {
		rules = append(rules, "--strict-tests is on: work that deletes, skips or loosens a test is rejected.")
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
	if took := b.Memory.checkSeconds; took != nil && len(rules) > 0 {
		rules = append(rules, "The checks run after you finish, and last took "+roughly(*took)+".")
	}
	return listing("Checks", rules, 2<<10)
}

func roughly(seconds int) string {
	if seconds < 1 {
		return "less than a second"
	}
	return text.Duration(time.Duration(seconds) * time.Second)
}
