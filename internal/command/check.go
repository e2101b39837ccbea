package command

import (
	"context"
	"fmt"
	"slices"

	"loopty/internal/agent"
	"loopty/internal/check"
	"loopty/internal/check/metric"
	"loopty/internal/check/results"
	"loopty/internal/check/secret"
	"loopty/internal/check/weakened"
	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/run"
	"loopty/internal/run/progress"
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

	Setup string `flag:"setup" arg:"CMD" help:"prepares the clones in which REV and the old tests run"`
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
		Action:     s.check,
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

func (s *checkSettings) check(ctx context.Context, in *cli.Invocation) error {
	in.Project.Anchor(s.Protect)
	in.Project.Anchor(s.AllowSecret)
	switch err := check.ValidPaths(s.Checks); {
	case err != nil:
		return err
	case s.Minimize != "" && s.Maximize != "":
		return stage.Stopf(stage.Usage, "--minimize and --maximize are both set").Hintf("choose one number to hold")
	case in.Project.Repo == nil:
		return stage.Stopf(stage.Usage, "this is not a git repository").Hintf("run loopty check inside one")
	}

	rev := "HEAD"
	if len(in.Operands) > 0 {
		rev = in.Operands[0]
	}
	change, err := workspace.UncommittedSince(in.Project.Repo, rev)
	if err != nil {
		return err
	}
	var secrets progress.Secrets
	if err := secrets.Learn(change, s.AllowSecret...); err != nil {
		return err
	}

	clones := cloneStore(in.Project, standalone(in, s.Checks, change.Base), s)
	defer clones.Checkout.Close()

	// Unlike the loop, this goes on past a failure, so that one visit finds them all.
	var judged []checkResult
	var problems []string
	for _, c := range checksFor(in, s, change, clones) {
		v, err := check.One(ctx, c, change, secrets.Safe)
		if err != nil {
			return err
		}

		judged = append(judged,
			checkResult{Check: v.Check, Result: v.Result, Summary: v.Summary, Output: v.Output, Findings: v.Findings})
		if v.Result != stage.Pass || len(v.Findings) > 0 {
			problems = append(problems, c.Name)
		}
		if v.Summary != "" && !in.WantsJSON() {
			in.UI.Result(stage.Describe(v))
		}
	}

	if in.WantsJSON() {
		if err := in.UI.JSON(checkReport{Clean: len(problems) == 0, Checks: judged}); err != nil {
			return err
		}
	}
	if len(problems) > 0 {
		return stage.Stopf(stage.Partial, "not clean: %s", text.List(slices.Compact(problems)))
	}

	outcome := text.Count(len(change.Files), "file") + " changed, nothing found"
	if !in.Settings.Given("verify") {
		outcome += "; no tests ran, since no --verify is set"
	}
	return stage.Stopf(stage.Done, "clean: %s", outcome)
}

// standalone returns a shell for checks that belong to no run.
func standalone(in *cli.Invocation, s config.Checks, base string) check.Standalone {
	env := agent.Env{Hide: append(in.OwnVariables(), in.WithheldTokens()...), GoalFile: in.PromptPath()}
	return check.Standalone{Dir: in.Project.Dir, Env: env, Base: base, Timeout: s.CheckTimeout}
}

func checksFor(in *cli.Invocation, s *checkSettings, change stage.Change, clones *results.Store) []stage.Check {
	repo := in.Project.Repo
	shell := standalone(in, s.Checks, change.Base)

	var checks []stage.Check
	if head, _ := repo.Head(); head != "" && head != change.Base && !s.NoSecretCheck {
		checks = append(checks, secret.HistoryCheck(repo, head, s.AllowSecret...))
	}

	// A command that has itself reached `loopty check` must not be started again.
	s.Verify = slices.DeleteFunc(s.Verify, shell.StartedUs)
	checks = append(checks, check.Scans(repo, s.Checks)...)
	checks = append(checks, changedTests(in, s, clones))
	for _, line := range s.Verify {
		checks = append(checks, check.Command(check.VerifyName, shell, line, s.Retries))
	}

	if metric := s.Minimize + s.Maximize; metric != "" && !shell.StartedUs(metric) && len(change.Files) > 0 {
		checks = append(checks, noWorse(in.Project, shell, s, clones.Checkout))
	}
	return checks
}

// cloneStore runs commands on other trees in a clone, since a person's files are not switched under them.
func cloneStore(p run.Project, shell check.Standalone, s *checkSettings) *results.Store {
	clone := func(ctx context.Context, root, tree string) error {
		commit, err := p.Repo.CommitOf(tree)
		if err != nil {
			return err
		}
		if err := p.Repo.Clone(root, commit); err != nil || s.Setup == "" {
			return err
		}

		out, err := shell.Shell(ctx, stage.Command{Line: s.Setup, Dir: p.DirIn(root)})
		if err == nil && out.Exit != 0 {
			return fmt.Errorf("%w with exit %d: %s\n%s", stage.ErrSetup, out.Exit, s.Setup, text.Tail(out.Text, 1000))
		}
		return err
	}

	return &results.Store{
		Shell:    shell,
		Identify: func(tree string) string { return tree },
		Checkout: &results.Checkout{
			Clone:      clone,
			TempPrefix: "loopty-",
			Repo:       p.Repo,
			Within:     p.Relative(p.Dir),
			Setup:      &s.Setup,
		},
	}
}

// noWorse measures the working files, and the change's base in a checkout of its own.
// Unlike the loop it asks for no gain, since a person's change is seldom about the score.
func noWorse(p run.Project, shell check.Standalone, s *checkSettings, checkout *results.Checkout) stage.Check {
	return stage.Check{Name: "metric", Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		metric := metric.Metric{Tools: shell, Line: s.Minimize + s.Maximize, Maximize: s.Maximize != "", MinGain: s.MinGain}
		now, err := metric.Measure(ctx)
		if now.Metric == nil || p.Repo.Resolve(c.Base+"^{commit}") == "" {
			return now, err
		}

		// A clone that was set up on other files may hold their build, and so their score.
		checkout.Close()
		clone, err := checkout.Lend(ctx, c.Base)
		if err != nil {
			return now, err
		}
		shell.Dir = p.DirIn(clone)
		metric.Tools = shell
		before, err := metric.Measure(ctx)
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

// changedTests reports what the loop would ask a reviewer about.
func changedTests(in *cli.Invocation, s *checkSettings, clones *results.Store) stage.Check {
	p := in.Project

	var again []stage.Check
	for _, line := range s.Verify {
		second := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
			extras, err := results.ListExtras(p.Repo, c.Excused)
			if err != nil {
				return stage.Verdict{}, err
			}
			q := results.Query{Tree: c.Tree, Line: line, Place: results.CleanWithExtras, Extras: extras}
			old, err := clones.Result(ctx, q)
			if err != nil || !old.Failed() {
				return old.Verdict(), err
			}

			// The command may fail with the new tests too, or a clone may lack what it needs.
			q.Tree = c.Excused
			now, err := clones.Result(ctx, q)
			if err == nil && now.Failed() {
				in.UI.Warn("%s fails in a clone with the tests as they are, so loopty cannot tell what the edits to them did",
					text.Line(line, 100))
				return stage.Verdict{Result: stage.Pass}, nil
			}
			return old.Verdict(), err
		}
		again = append(again, stage.Check{Name: check.VerifyName, Command: line, Judge: second})
	}
	if metric := s.Minimize + s.Maximize; metric != "" {
		again = append(again, stage.Check{Name: "metric", Command: metric})
	}

	audit := weakened.Audit{Repo: p.Repo, Within: p.Relative(p.Dir), Strict: s.StrictTests}
	return audit.Report(again)
}
