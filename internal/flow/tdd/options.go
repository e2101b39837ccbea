package tdd

import (
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/results"
	"loopty/internal/command/report"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
)

// A Kind is one of the flow's presets, and the name of its command.
type Kind string

// The presets.
const (
	Feature Kind = "feature"
	Bugfix  Kind = "bugfix"
	Product Kind = "product"
)

// Settings is the flow's own settings.
type Settings struct {
	Test string `flag:"test" basic:"yes" group:"Test-first" arg:"CMD" help:"runs all tests; by default inferred"`

	TestPaths []string `flag:"test-path" group:"Test-first" arg:"GLOB" adds:"yes" help:"more paths that hold tests"`

	Coverage string `flag:"coverage" basic:"yes" group:"Test-first" arg:"FILE" help:"the tests' coverage report"`

	MinCoverage float64 `flag:"min-coverage" group:"Test-first" arg:"PERCENT" default:"80" help:"of the changed lines"`

	MaxSpawns int `flag:"max-spawns" group:"Limits" help:"start at most this many fresh agents; 0 is no limit"`
}

// Check refuses settings that no run could meet.
func (s Settings) Check() error {
	if s.MinCoverage > 100 {
		return stage.Stopf(stage.Usage, "--min-coverage %g is over 100", s.MinCoverage).Hintf("give a percentage")
	}
	if s.Coverage != "" && !filepath.IsLocal(s.Coverage) {
		return stage.Stopf(stage.Usage, "--coverage %s is not inside the checkout", s.Coverage).
			Hintf("give a path from the project's folder, since the tests run in a worktree")
	}
	return check.ValidGlobs("test-path", s.TestPaths)
}

// Options is how to build one request.
type Options struct {
	Kind Kind
	Settings
	// Verify and Setup are the user's commands. The plan supplies those that are missing.
	Verify []string
	Setup  string
	// Within is the project's folder, from the repository's root, where those commands run.
	Within string
	// Usual is the commands that the project's files suggest. loopty runs that set-up unless there is another.
	Usual Commands
	// UsualBuild is the build that they suggest, for tests that need one.
	UsualBuild Lines
	// PlanOnly ends the run once the plan is written.
	PlanOnly bool
	// Run has the folder for plan.md, report.md, pr.md and postmortem.md.
	Run run.Run
	// Model, if set, returns the model that the user chose for a role, or "". It is for the estimate.
	Model func(stage.Role) string
	// Notes returns the user's steering notes, as a section of a prompt.
	Notes func() string
	// Carrying reports whether the checkout holds uncommitted work.
	Carrying func() bool
	// Use sets the run's set-up and verify commands.
	Use func(setup string, verify []string)
	// Results runs commands in the run's clean checkout.
	Results *results.Store
	// UsersRepo is the user's own checkout.
	UsersRepo *git.Repo
}

// BugsTests returns a bug's test commands, which no plan supplies.
func (o Options) BugsTests() (Lines, error) {
	if o.Test != "" {
		return Lines{o.Test}, nil
	}
	if len(o.Usual.Test) == 0 {
		return nil, stage.Stopf(stage.Usage, "cannot tell how this project's tests are run").Hintf("pass --test CMD")
	}
	return o.Usual.Test, nil
}

// Description names the file that describes the finished work. A product's is its report.
func (o Options) Description() string {
	return o.file(map[Kind]string{Feature: "pr.md", Bugfix: "postmortem.md", Product: "report.md"}[o.Kind])
}

// PlanFile names the file that holds the plan, for a person to read.
func (o Options) PlanFile() string { return o.file("plan.md") }

// ReportFile names the run's report.
func (o Options) ReportFile() string { return report.File(o.Run) }

func (o Options) file(name string) string { return filepath.Join(o.Run.RecordDir, name) }

// Gates returns the commands that a finished run's commits passed, given its plan's entry, if that is known.
func (o Options) Gates(plan stage.Entry) []string {
	commands := Commands{Test: o.commands().Test}
	switch o.Kind {
	case Bugfix:
		commands.Test, _ = o.BugsTests()
	case Feature, Product:
		// Without a plan, the user's own command is all there is.
		if p, err := planOf(plan, o.commands()); err == nil {
			commands = p.Commands
		}
	default:
		return nil
	}
	return slices.Concat(commands.Test, commands.Verify)
}

// commands is the user's own, which stand before any plan and win over it.
func (o Options) commands() Commands {
	return Commands{Setup: o.Setup, Test: slices.DeleteFunc(Lines{o.Test}, isBlank), Verify: o.Verify}
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }
