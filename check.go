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
	"loopty/internal/ui"
)

func checkCommand() command {
	s := new(config.Checks)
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
	return runCheck(ctx, c, append(slices.Clip(s.env), fmt.Sprint("LOOPTY_DEADLINE=", time.Now().Add(s.timeout).Unix())), s.timeout)
}

type checkResult struct {
	Check    string          `json:"check"`
	Result   stage.Result    `json:"result"`
	Summary  string          `json:"summary"`
	Findings []stage.Finding `json:"findings"`
}

func (in *invocation) runChecks(ctx context.Context, s *config.Checks) error {
	if err := check.ValidGlobs("protect", s.Protect); err != nil {
		return err
	}
	change, err := in.uncommittedSince(slices.Concat(in.operands, []string{"HEAD"})[0])
	if err != nil {
		return err
	}
	tools := shellOnly{dir: in.project.dir, timeout: s.CheckTimeout,
		env: slices.Concat(git.Unset, []string{"LOOPTY_ITERATION=0", "LOOPTY_BASE=" + change.Base, "LOOPTY_GOAL_FILE=" + in.layers.Prompt.Path})}
	results, problems := []checkResult{}, 0
	for _, c := range check.Configured(tools, in.project.repo, *s) {
		v, err := c.Judge(ctx, change)
		if err != nil {
			return err
		}
		v.Check, v.Output = c.Name, text.Clip(v.Output, 8<<10)
		for i, f := range v.Findings {
			v.Findings[i].Evidence = ui.Safe(f.Evidence)
		}
		results = append(results, checkResult{v.Check, v.Result, ui.Safe(v.Summary), append([]stage.Finding{}, v.Findings...)})
		if v.Result != stage.Pass || len(v.Findings) > 0 {
			problems++
		}
		if v.Summary != "" && !in.wantsJSON() {
			in.ui.Result(ui.Safe(check.Describe(v)))
		}
	}
	if in.wantsJSON() {
		if err := in.ui.JSON(struct {
			Clean  bool          `json:"clean"`
			Checks []checkResult `json:"checks"`
		}{problems == 0, results}); err != nil {
			return err
		}
	}
	if problems > 0 {
		return stage.Stopf(stage.Partial, "%s found something", text.Count(problems, "check"))
	}
	return stage.Stopf(stage.Done, "clean: %s changed, nothing found", text.Count(len(change.Files), "file"))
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
