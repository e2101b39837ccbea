package command

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"loopty/internal/call"
	"loopty/internal/check"
	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/judge"
	"loopty/internal/progress"
	"loopty/internal/project"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// checkSettings shares its names with the loop's, so that one config.yaml serves both.
type checkSettings struct {
	config.Checks

	Minimize string `flag:"minimize" rival:"maximize" arg:"CMD" help:"its last number may not be higher than at REV"`

	Maximize string `flag:"maximize" rival:"minimize" arg:"CMD" help:"its last number may not be lower than at REV"`

	MinGain config.Margin `flag:"min-gain" arg:"X" help:"the number may be worse by this much, such as 2.5 or 5%"`

	Setup string `flag:"setup" arg:"CMD" help:"prepares the checkout in which REV is measured"`
}

// Check judges a person's changes as it would an agent's.
func Check() cli.Command {
	s := new(checkSettings)
	return cli.Command{
		Name:       "check",
		Operands:   "[REV]",
		Summary:    "run the model-free checks on the changes since REV",
		Group:      cli.GroupSetup,
		Settings:   []any{s},
		ReadsFiles: true,
		Action:     func(ctx context.Context, in *cli.Invocation) error { return checkChanges(ctx, in, s) },
	}
}

type checkReport struct {
	Clean  bool          `json:"clean"`
	Checks []checkResult `json:"checks"`
}

type checkResult struct {
	Check    string          `json:"check"`
	Result   stage.Result    `json:"result"`
	Summary  string          `json:"summary"`
	Output   string          `json:"output"`
	Findings []stage.Finding `json:"findings"`
}

func checkChanges(ctx context.Context, in *cli.Invocation, s *checkSettings) error {
	change, err := changeToCheck(in, s)
	if err != nil {
		return err
	}
	var secrets progress.Secrets
	if err := secrets.Learn(change, s.AllowSecret...); err != nil {
		return err
	}

	// Unlike the loop, this goes on past a failure, so that one visit finds them all.
	results := []checkResult{}
	var problems []string
	for _, c := range checksFor(in, s, change) {
		v, err := judge.One(ctx, c, change, secrets.Safe)
		if err != nil {
			return err
		}

		findings := append([]stage.Finding{}, v.Findings...)
		results = append(results,
			checkResult{Check: v.Check, Result: v.Result, Summary: v.Summary, Output: v.Output, Findings: findings})
		if v.Result != stage.Pass || len(findings) > 0 {
			problems = append(problems, c.Name)
		}
		if v.Summary != "" && !in.WantsJSON() {
			in.UI.Result(check.Describe(v))
		}
	}

	if in.WantsJSON() {
		if err := in.UI.JSON(checkReport{Clean: len(problems) == 0, Checks: results}); err != nil {
			return err
		}
	}
	if len(problems) > 0 {
		return stage.Stopf(stage.Partial, "not clean: %s", text.List(slices.Compact(problems)))
	}
	return stage.Stopf(stage.Done, "clean: %s changed, nothing found", text.Count(len(change.Files), "file"))
}

func changeToCheck(in *cli.Invocation, s *checkSettings) (stage.Change, error) {
	in.Project.Anchor(s.Protect)
	in.Project.Anchor(s.AllowSecret)
	if err := check.ValidPaths(s.Checks); err != nil {
		return stage.Change{}, err
	}
	if s.Minimize != "" && s.Maximize != "" {
		return stage.Change{}, stage.Stopf(stage.Usage, "--minimize and --maximize are both set").
			Hintf("choose one number to hold")
	}
	if in.Project.Repo == nil {
		return stage.Change{}, stage.Stopf(stage.Usage, "this is not a git repository").
			Hintf("run loopty check inside one")
	}

	rev := "HEAD"
	if len(in.Operands) > 0 {
		rev = in.Operands[0]
	}
	return workspace.UncommittedSince(in.Project.Repo, rev)
}

// standalone returns a shell for checks that belong to no run.
func standalone(in *cli.Invocation, s config.Checks, base string) call.Standalone {
	env := call.Env{Hide: in.OwnVariables(), GoalFile: in.PromptPath()}
	return call.Standalone{Dir: in.Project.Dir, Env: env, Base: base, Timeout: s.CheckTimeout}
}

func checksFor(in *cli.Invocation, s *checkSettings, change stage.Change) []stage.Check {
	repo := in.Project.Repo
	shell := standalone(in, s.Checks, change.Base)

	var checks []stage.Check
	if head, _ := repo.Head(); head != "" && head != change.Base && !s.NoSecretCheck {
		checks = append(checks, check.Buried(repo, head, s.AllowSecret...))
	}

	// A command that has itself reached `loopty check` must not be started again.
	s.Verify = slices.DeleteFunc(s.Verify, shell.StartedUs)
	watched := check.Watched{Dir: in.Project.Relative(in.Project.Dir), Lines: []string{s.Minimize, s.Maximize}}
	checks = append(checks, check.Configured(shell, repo, s.Checks, watched)...)

	if metric := s.Minimize + s.Maximize; metric != "" && !shell.StartedUs(metric) && len(change.Files) > 0 {
		checks = append(checks, noWorse(in.Project, shell, s))
	}
	return checks
}

// noWorse measures the working files, and the change's base in a checkout of its own.
// Unlike the loop it asks for no gain, since a person's change is seldom about the score.
func noWorse(p project.Project, shell call.Standalone, s *checkSettings) stage.Check {
	return stage.Check{Name: "metric", Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		metric := check.Metric{Tools: shell, Line: s.Minimize + s.Maximize, Maximize: s.Maximize != "", MinGain: s.MinGain}
		now, err := metric.Measure(ctx)
		if now.Metric == nil || p.Repo.Resolve(c.Base+"^{commit}") == "" {
			return now, err
		}

		before, err := measureBase(ctx, p, shell, metric, s.Setup)
		if err != nil {
			return now, err
		}
		if before.Metric == nil {
			return now, stage.Stopf(stage.Usage, "there is no baseline at %s: %s", text.ShortCommit(c.Base), before.Summary).
				Hintf("it is measured in a fresh checkout; --setup can prepare that")
		}

		now.Summary += ", from " + before.Summary
		if metric.Trails(*now.Metric, *before.Metric) {
			now.Result = stage.Fail
			now.Summary = "worse: " + now.Summary
		}
		return now, nil
	}}
}

// measureBase returns the score in a fresh clone of the base, or the verdict of a set-up that failed there.
func measureBase(
	ctx context.Context, p project.Project, shell call.Standalone, metric check.Metric, setup string,
) (stage.Verdict, error) {
	clone, err := os.MkdirTemp("", "loopty-")
	if err != nil {
		return stage.Verdict{}, fmt.Errorf("making a folder for the baseline: %w", err)
	}
	defer func() { _ = os.RemoveAll(clone) }()
	if err := p.Repo.Clone(clone, shell.Base); err != nil {
		return stage.Verdict{}, err
	}

	shell.Dir = p.DirIn(clone)
	prepared, err := check.Verify(shell, cmp.Or(setup, "true")).Judge(ctx, stage.Change{})
	if err != nil || prepared.Result != stage.Pass {
		return prepared, err
	}

	metric.Tools = shell
	return metric.Measure(ctx)
}
