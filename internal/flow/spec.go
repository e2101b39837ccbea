package flow

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"loopty/internal/agent"
	"loopty/internal/check/secret"
	"loopty/internal/cli"
	"loopty/internal/command"
	"loopty/internal/config"
	"loopty/internal/flow/spec"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

type planSettings struct {
	PlanOnly bool `flag:"plan-only" basic:"yes" file:"no" help:"stop once the spec or the plan is written"`
}

// Spec interviews the user, and builds until a critic accepts.
func Spec(host command.Host) cli.Command {
	own, planning, s := new(spec.Settings), new(planSettings), new(config.Loop)
	return cli.Command{
		Name:         "spec",
		Operands:     "TEXT...",
		Summary:      "interview, then build until an independent critic accepts",
		Group:        cli.GroupFlows,
		Settings:     []any{own, planning, s},
		ReadsFiles:   true,
		RunName:      "spec",
		InSubproject: true,
		Unused:       goalFlowOnly,
		Unprefixed:   []string{"max", "stall-limit", "spec-dir", "main-branch", "skip-interview", "model"},
		Action: func(ctx context.Context, in *cli.Invocation) error {
			return runSpec(ctx, host, in, s, *own, planning.PlanOnly)
		},
	}
}

func runSpec(
	ctx context.Context, host command.Host, in *cli.Invocation, s *config.Loop, own spec.Settings, planOnly bool,
) error {
	p := in.Project
	wish := strings.TrimSpace(strings.Join(in.Operands, " "))
	if wish == "" {
		return stage.Stopf(stage.Usage, "spec needs a few words on what to build").
			Hintf(`as in loopty spec "add a Stripe webhook handler"`)
	}

	slug := text.Slug(secret.Hide(wish))
	s.Branch = cmp.Or(s.Branch, "loop/"+slug)
	o, err := spec.NewOptions(p, own, s, wish, slug)
	if err != nil {
		return err
	}
	if s.DryRun {
		return printFirstPrompt(in, s, o.FirstPrompt)
	}

	o.PlanOnly = planOnly
	o.Confirms = agent.AtTerminal()
	o.Main, err = mainBranch(p, o.MainBranch, s.Branch)
	if err != nil {
		return err
	}

	// A spec that is not in the folder could still come with the run's branch.
	// If it cannot, a refusal now leaves no new branch checked out.
	mayCome := p.Repo != nil &&
		(p.Repo.HasBranch(s.Branch) || p.Repo.Resolve(o.Main+":"+filepath.Join(o.Dir, o.Files.Spec)) != "")
	if o.SkipInterview && !mayCome && !text.Exists(filepath.Join(p.Dir, o.Files.Spec)) {
		return spec.NoSpec(o.Files.Spec)
	}

	checkout := p.Dir
	if s.Worktree {
		worktree, err := p.WorktreeFor(p.Run(s.Branch), s.WorktreeDir)
		if err != nil {
			return err
		}
		checkout = filepath.Join(worktree, o.Dir)
	}
	r := command.Request{Settings: s, Goal: wish, From: o.Main, Outside: o.Files.Outside(o.Dir)}
	r.LogFile = filepath.Join(checkout, o.Files.Log)

	return host(ctx, in, r, func(ctx context.Context, run command.Session) error {
		result, err := spec.Run(ctx, run, o)
		if err != nil {
			return err
		}
		printResult(in, run.Progress().Safe(result))

		w := run.Workspace()
		if planOnly {
			return onlyPlanned("spec", filepath.Join(w.Dir(), o.Files.Spec))
		}
		return stage.Stopf(stage.Done, "done: the critic accepted %s; its review is in %s",
			w.Branch(), text.Relative(filepath.Join(w.Dir(), o.Files.Review)))
	})
}

// mainBranch returns what a spec's branch starts from. It is "" where there is no such branch, and the
// run's own beginning serves instead.
func mainBranch(p run.Project, given, branch string) (string, error) {
	if p.Repo == nil {
		return "", nil
	}

	// With no default to be found, git names the current branch, which may be a spec's.
	name := cmp.Or(given, p.Repo.DefaultBranch())
	isASpecs := name == branch || (given == "" && strings.HasPrefix(name, "loop/"))
	if name != "" && !isASpecs {
		for _, rev := range []string{name, "origin/" + name} {
			if p.Repo.Resolve(rev+"^{commit}") != "" {
				return rev, nil
			}
		}
	}

	head, _ := p.Repo.Head()
	switch {
	case head == "" || (given == "" && p.Run(branch).HasJournal()):
		return "", nil
	case given == "":
		return "", stage.Stopf(stage.Usage, "cannot tell which is the main branch").Hintf("name it with --main-branch")
	}
	return "", stage.Stopf(stage.Usage, "--main-branch: %q is no branch that %s can start from", given, branch).
		Hintf("see git branch")
}
