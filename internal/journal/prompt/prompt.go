// Package prompt writes what agents are told, from built-in templates or the user's own, and reads a wrap-up's reply.
package prompt

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"

	"loopty/internal/config"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Templates renders the prompts of one project.
type Templates struct {
	// dir holds the user's own versions.
	dir string
}

// Of returns a project's templates.
func Of(p run.Project) Templates { return Templates{dir: p.PromptsDir()} }

// Check finds a fault in the user's versions of the plain loop's prompts.
func (t Templates) Check() error {
	if _, err := t.Render("work", workTemplate, workFields{Iteration: 1}); err != nil {
		return err
	}
	_, err := t.Render("wrapup", wrapupTemplate, wrapupFields{})
	return err
}

// Render fills in the user's template of that name if there is one, and otherwise the built-in one.
func (t Templates) Render(name, builtin string, data any) (string, error) {
	path := filepath.Join(t.dir, name+".md")

	var out strings.Builder
	parsed, err := parse(path, name, builtin)
	if err == nil {
		err = parsed.Execute(&out, data)
	}
	if err != nil {
		return "", stage.Stopf(stage.Usage, "%s: %v", text.Relative(path), err).
			Hintf("fix that prompt, or delete it to use the built-in one")
	}
	return out.String(), nil
}

// parse prefers the user's own template. Plain text would be of no use without the goal or the diff,
// so it takes the place of the built-in instructions, or else goes before them.
func parse(path, name, builtin string) (*template.Template, error) {
	own, err := text.ReadFile(path, text.MaxFile)
	isTemplate := strings.Contains(own, "{{")
	hasInstructions := strings.Contains(builtin, `{{block "instructions"`)

	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case isTemplate:
		return template.New(name).Parse(own)
	case strings.TrimSpace(own) == "":
		return template.New(name).Parse(builtin)
	case !hasInstructions:
		return template.New(name).Parse(own + "\n\n" + builtin)
	}

	parsed, err := template.New(name).Parse(builtin)
	if err != nil {
		return nil, err
	}
	_, err = parsed.New("instructions").Parse(own)
	return parsed, err
}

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
	// HasChecks is set if a command or a reviewer judges the work before it is kept.
	HasChecks bool
	// InOneGo is set if the agent should meet the whole goal, and not only take a step toward it.
	InOneGo bool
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
	// Settings and Targets say what the work must pass.
	Settings *config.Loop
	Targets  config.Goal
	// Excused lists the verify commands whose old failures may go on failing.
	Excused []string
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
		InOneGo:       b.Targets.InOneGo,
		HasChecks:     len(gates(b)) > 0,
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
	rules := gates(b)
	if len(b.Settings.Protect) > 0 {
		rules = append(rules, "These may not change: "+strings.Join(b.Settings.Protect, ", "))
	}
	if b.Settings.StrictTests {
		rules = append(rules, "--strict-tests is on: work that deletes, skips or loosens a test is rejected.")
	}
	if b.Targets.Until != "" {
		rules = append(rules, "The goal is met when this passes: "+b.Targets.Until)
	}

	if took := b.Memory.checkSeconds; took != nil && len(rules) > 0 {
		roughly := "less than a second"
		if *took >= 1 {
			roughly = text.Seconds(*took)
		}
		rules = append(rules, "The checks run after you finish, and last took "+roughly+".")
	}
	return listing("Checks", rules, 2<<10)
}

// gates describes the commands and reviewers that decide whether the work is kept.
func gates(b Brief) []string {
	var rules []string
	for _, line := range b.Settings.Verify {
		rule := "This must pass: "
		if slices.Contains(b.Excused, line) {
			rule = "This may show no new failure: "
		}
		rules = append(rules, rule+line)
	}

	const metricRule = "Work is kept only if this prints a %s number%s: %s"
	if b.Targets.Minimize != "" {
		rules = append(rules, fmt.Sprintf(metricRule, "lower", scoreToBeat(b, -1), b.Targets.Minimize))
	}
	if b.Targets.Maximize != "" {
		rules = append(rules, fmt.Sprintf(metricRule, "higher", scoreToBeat(b, +1), b.Targets.Maximize))
	}

	for _, line := range b.Settings.Review {
		rules = append(rules, "This is given your diff, and must accept it: "+line)
	}
	if b.Settings.Critic {
		rules = append(rules, "A fresh reviewer reads your diff, and must accept it.")
	}
	return rules
}

// scoreToBeat ends the words "a lower number". Direction is the sign of a gain.
func scoreToBeat(b Brief, direction float64) string {
	if b.Best == nil {
		return ""
	}

	margin := b.Targets.MinGain.Of(*b.Best)
	words := " than " + text.Number(*b.Best+direction*margin)
	if margin > 0 {
		words += fmt.Sprintf(" (the branch scores %s, and a gain must exceed %s)", text.Number(*b.Best), b.Targets.MinGain)
	}
	return words
}
