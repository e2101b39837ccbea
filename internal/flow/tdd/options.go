package tdd

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/config/infer"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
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
	Kind    Kind
	Request string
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
	// Model returns the model that the user chose for a role, or "". It is for the estimate.
	Model func(stage.Role) string
}

// NewOptions joins the user's settings to the commands that the project's files suggest.
func NewOptions(in *cli.Invocation, kind Kind, own Settings, s *config.Loop) Options {
	usual := infer.Infer(in.Project.Dir, in.Subproject)
	isInferred := func(line string) bool { return slices.Contains(s.Inferred, line) }
	return Options{
		Kind:       kind,
		Settings:   own,
		Verify:     slices.DeleteFunc(slices.Clone(s.Verify), isInferred),
		Setup:      s.Setup,
		Usual:      Commands{Setup: usual.Setup, Test: usual.Lines(infer.Test)},
		UsualBuild: usual.Lines(infer.Build),
		Model:      s.ModelFor,
	}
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

// The flow's preferences among Claude's models.
const (
	strongModel = "sonnet"
	cheapModel  = "haiku"
)

// A spend is the model of each fresh agent.
type spend []string

// String counts spawns and units. A model of no known size is one unit.
func (s spend) String() string {
	tenths := 0
	for _, model := range s {
		switch {
		case strings.Contains(model, "haiku"):
			tenths += 2
		case strings.Contains(model, "opus"):
			tenths += 50
		default:
			tenths += 10
		}
	}
	return fmt.Sprintf("%s, %g units", text.Count(len(s), "spawn"), float64(tenths)/10)
}

func (o Options) lastReviewer() string {
	if o.Kind == Bugfix {
		return cheapModel
	}
	return strongModel
}

// Estimate says what a run without rejections takes. Before the plan, slices is 0.
func (o Options) Estimate(slices int) string {
	if slices == 0 && o.Kind != Bugfix {
		usual := map[Kind]int{Feature: 3, Product: 10}[o.Kind]
		return fmt.Sprintf("%s if the plan has %d slices", o.Estimate(usual), usual)
	}

	var s spend
	spawn := func(role stage.Role, model string) { s = append(s, cmp.Or(o.Model(role), model)) }

	if o.Kind == Bugfix {
		spawn(stage.Red, strongModel)
	} else {
		spawn(stage.Plan, strongModel)
		spawn(stage.Review, cheapModel)
		for i := range slices {
			// The planner goes on to build the skeleton.
			if slice := (Slice{Number: i + 1}); !slice.isSkeleton(o.Kind) {
				spawn(stage.Red, strongModel)
			}
			spawn(stage.Review, cheapModel)
		}
		spawn(stage.Docs, cheapModel)
	}

	spawn(stage.Review, o.lastReviewer())
	return s.String()
}
