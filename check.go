package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"loopty/internal/check"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// checkSettings shares its names with the loop's, so that one config.yaml serves both.
type checkSettings struct {
	config.Checks
	Minimize string  `flag:"minimize" rival:"maximize" arg:"CMD" help:"the last number that this prints may not be higher than at REV"`
	Maximize string  `flag:"maximize" rival:"minimize" arg:"CMD" help:"the last number that this prints may not be lower than at REV"`
	MinGain  float64 `flag:"min-gain" arg:"X" help:"the number may be worse by this much"`
	Setup    string  `flag:"setup" arg:"CMD" help:"prepares the checkout in which REV is measured"`
}

func checkCommand() command {
	s := new(checkSettings)
	return command{name: "check", operands: "[REV]", group: groupSetup, files: true, settings: []any{s},
		summary: "run the model-free checks on the changes since REV",
		run:     func(ctx context.Context, in *invocation) error { return in.runChecks(ctx, s) }}
}

// shellOnly serves the checks that need no run.
type shellOnly struct {
	stage.Tools
	dir     string
	env     []string
	timeout time.Duration
}

func (s shellOnly) Shell(ctx context.Context, c stage.Command) (stage.Output, error) {
	c.Dir = s.dir
	return runCheck(ctx, c, append(slices.Clip(s.env), runningMark(s.dir, c.Line)+"=1", fmt.Sprint("LOOPTY_DEADLINE=", time.Now().Add(s.timeout).Unix())), s.timeout)
}

func runningMark(dir, line string) string { return "LOOPTY_CHECK_" + text.Hash(dir+"\n"+line) }

type checkResult struct {
	Check    string          `json:"check"`
	Result   stage.Result    `json:"result"`
	Summary  string          `json:"summary"`
	Output   string          `json:"output"`
	Findings []stage.Finding `json:"findings"`
}

func (in *invocation) runChecks(ctx context.Context, s *checkSettings) error {
	in.project.anchor(s.Protect)
	if err := check.ValidGlobs("protect", s.Protect); err != nil {
		return err
	}
	if s.Minimize != "" && s.Maximize != "" {
		return stage.Stopf(stage.Usage, "--minimize and --maximize are both set").Hintf("choose one number to hold")
	}
	change, err := in.uncommittedSince(slices.Concat(in.operands, []string{"HEAD"})[0])
	if err != nil {
		return err
	}
	// A command may itself reach `loopty check`, as through `make ci`, and that one must not start it again.
	running := func(line string) bool { return os.Getenv(runningMark(in.project.dir, line)) != "" }
	if s.Verify = slices.DeleteFunc(s.Verify, running); running(s.Minimize + s.Maximize) {
		s.Minimize, s.Maximize = "", ""
	}
	tools := shellOnly{dir: in.project.dir, timeout: s.CheckTimeout,
		env: slices.Concat(git.Unset, in.ownVariables(), []string{"LOOPTY_ITERATION=0", "LOOPTY_BASE=" + change.Base, "LOOPTY_GOAL_FILE=" + in.layers.Prompt.Path})}
	checks := check.Configured(tools, in.project.repo, s.Checks)
	if head, _ := in.project.repo.Head(); head != "" && head != change.Base && !s.NoSecretCheck {
		checks = slices.Insert(checks, 0, check.Buried(in.project.repo, head))
	}
	if s.Minimize+s.Maximize != "" && len(change.Files) > 0 {
		checks = append(checks, in.project.noWorse(tools, s))
	}
	private, err := check.EnvValues(change)
	if err != nil {
		return err
	}
	tidy := (&loop{private: private}).tidy
	results, problems := []checkResult{}, []string{}
	for _, c := range checks {
		v, err := c.Judge(ctx, change)
		if err != nil {
			return err
		}
		v.Check = c.Name
		v = tidy(v)
		results = append(results, checkResult{v.Check, v.Result, v.Summary, v.Output, append([]stage.Finding{}, v.Findings...)})
		if v.Result != stage.Pass || len(v.Findings) > 0 {
			problems = append(problems, c.Name)
		}
		if v.Summary != "" && !in.wantsJSON() {
			in.ui.Result(check.Describe(v))
		}
	}
	if in.wantsJSON() {
		if err := in.ui.JSON(struct {
			Clean  bool          `json:"clean"`
			Checks []checkResult `json:"checks"`
		}{len(problems) == 0, results}); err != nil {
			return err
		}
	}
	if len(problems) > 0 {
		return stage.Stopf(stage.Partial, "not clean: %s", text.List(slices.Compact(problems)))
	}
	return stage.Stopf(stage.Done, "clean: %s changed, nothing found", text.Count(len(change.Files), "file"))
}

// noWorse measures the working files, and the change's base in a checkout of its own.
// Unlike the loop it asks for no gain, since a person's change is seldom about the score.
func (p project) noWorse(tools shellOnly, s *checkSettings) stage.Check {
	return stage.Check{Name: "metric", Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		metric := check.Metric{Tools: tools, Line: s.Minimize + s.Maximize, Maximize: s.Maximize != "", MinGain: s.MinGain}
		now, err := metric.Measure(ctx)
		if now.Metric == nil || p.repo.Resolve(c.Base+"^{commit}") == "" {
			return now, err
		}
		scratch, err := os.MkdirTemp("", "loopty-")
		if err != nil {
			return now, err
		}
		defer func() { _ = os.RemoveAll(scratch) }()
		if err := p.repo.Clone(scratch, c.Base); err != nil {
			return now, err
		}
		tools.dir = filepath.Join(scratch, p.relative(p.dir))
		metric.Tools = tools
		before, err := check.Verify(tools, cmp.Or(s.Setup, "true")).Judge(ctx, c)
		if err == nil && before.Result == stage.Pass {
			before, err = metric.Measure(ctx)
		}
		if before.Metric == nil {
			return now, cmp.Or(err, error(stage.Stopf(stage.Usage, "there is no baseline at %s: %s", text.ShortCommit(c.Base), before.Summary).
				Hintf("it is measured in a fresh checkout; --setup can prepare that")))
		}
		if now.Summary += ", from " + before.Summary; metric.Beats(*before.Metric, *now.Metric) {
			now.Result, now.Summary = stage.Fail, "worse: "+now.Summary
		}
		return now, nil
	}}
}

// uncommittedSince describes the working files, untracked ones included, against a commit.
func (in *invocation) uncommittedSince(rev string) (stage.Change, error) {
	repo := in.project.repo
	if repo == nil {
		return stage.Change{}, stage.Stopf(stage.Usage, "this is not a git repository").Hintf("run loopty check inside one")
	}
	base := repo.Resolve(rev + "^{commit}")
	if base == "" && rev != "HEAD" {
		return stage.Change{}, stage.Stopf(stage.Usage, "%q is not a commit", rev).Hintf("name one such as HEAD~3 or origin/main")
	}
	// What REV has gained since this branch left it is no change of this branch's.
	if fork, err := repo.MergeBase(base, "HEAD"); err == nil {
		base = fork
	}
	scratch, err := os.MkdirTemp("", "loopty-")
	if err != nil {
		return stage.Change{}, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	index, _, err := repo.NewIndex(filepath.Join(scratch, "index"))
	if err != nil {
		return stage.Change{}, err
	}
	w := &workspace{Index: index}
	if err := w.adoptHead(); err != nil {
		return stage.Change{}, err
	}
	return repo.Change(cmp.Or(base, w.headTree), w.tree)
}
