package flow

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/agent"
	"loopty/internal/cli"
	"loopty/internal/command"
	"loopty/internal/config"
	"loopty/internal/flow/spec"
	"loopty/internal/git"
	"loopty/internal/journal/prompt"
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
			return runSpec(ctx, host, in, s, spec.Options{Settings: *own, PlanOnly: planning.PlanOnly})
		},
	}
}

func runSpec(ctx context.Context, host command.Host, in *cli.Invocation, s *config.Loop, o spec.Options) error {
	p := in.Project
	wish := strings.TrimSpace(strings.Join(in.Operands, " "))
	if wish == "" {
		return stage.Stopf(stage.Usage, "spec needs a few words on what to build").
			Hintf(`as in loopty spec "add a Stripe webhook handler"`)
	}

	dir, err := specDir(p, o.SpecDir)
	if err != nil {
		return err
	}
	slug := text.Slug(wish)
	o.Files = spec.FilesFor(dir, slug)
	o.Wish = wish
	o.OnFail = s.OnFail
	o.Verify = s.Verify
	s.Branch = cmp.Or(s.Branch, "loop/"+slug)

	if s.DryRun {
		return printFirstPrompt(in, s, func() (string, error) { return spec.FirstPrompt(prompt.Of(p).Render, p.Dir, o) })
	}

	main, err := mainBranch(p, o.MainBranch, s.Branch)
	if err != nil {
		return err
	}
	if p.Repo != nil {
		o.Dir = p.Relative(p.Dir)
	}
	// Refused now, it leaves no new branch checked out.
	if o.SkipInterview && !mayHaveSpec(p, o, s.Branch, main) {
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
	r := command.Request{Settings: s, Goal: wish, From: main, Outside: o.Files.Outside(o.Dir)}
	r.LogFile = filepath.Join(checkout, o.Files.Log)
	return host(ctx, in, r, func(ctx context.Context, run command.Session) error { return buildSpec(ctx, in, run, o, main) })
}

// printFirstPrompt is a flow's --dry-run.
func printFirstPrompt(in *cli.Invocation, s *config.Loop, first func() (string, error)) error {
	in.Events.Mute()
	if err := s.Validate(); err != nil {
		return err
	}

	words, err := first()
	if err != nil {
		return err
	}
	return in.PrintDryRun(words)
}

// mayHaveSpec reports whether the spec is in the folder, or could come with the run's branch.
func mayHaveSpec(p run.Project, o spec.Options, branch, main string) bool {
	if text.Exists(filepath.Join(p.Dir, o.Files.Spec)) {
		return true
	}
	return p.Repo != nil && (p.Repo.HasBranch(branch) || p.Repo.Resolve(main+":"+filepath.Join(o.Dir, o.Files.Spec)) != "")
}

func buildSpec(ctx context.Context, in *cli.Invocation, run command.Session, o spec.Options, main string) error {
	w := run.Workspace()
	base, err := specBase(run, main)
	if err != nil {
		return err
	}
	o.Base = base
	o.Repo = w.Repo()
	o.Person = run.AskPerson
	if agent.AtTerminal() {
		o.Show = func(spec string) {
			run.Progress().ClearLine()
			_, _ = fmt.Fprintf(os.Stderr, "\n%s\n", run.Progress().Safe(spec))
		}
	}

	result, err := spec.Run(ctx, run, o)
	if err != nil {
		return err
	}
	if !in.WantsJSON() {
		in.UI.Result(run.Progress().Safe(result))
	}
	if o.PlanOnly {
		return onlyPlanned("spec", filepath.Join(w.Dir(), o.Files.Spec))
	}
	return stage.Stopf(stage.Done, "done: the critic accepted %s; its review is in %s",
		w.Branch(), text.Relative(filepath.Join(w.Dir(), o.Files.Review)))
}

// specBase returns the commit from which the critic sees the work.
func specBase(run command.Session, main string) (string, error) {
	w := run.Workspace()
	if main == "" {
		if entries := run.Entries(); len(entries) > 0 {
			return entries[0].Base, nil
		}
		return w.Head(), nil
	}

	base, err := w.Repo().MergeBase(main, w.Head())
	if err != nil {
		return "", stage.Stopf(stage.Usage, "%s and %s have no commit in common", main, w.Branch()).
			Hintf("name another with --main-branch")
	}
	return base, nil
}

// specDir returns --spec-dir from the project's folder, which it may not leave.
func specDir(p run.Project, given string) (string, error) {
	dir := filepath.Clean(given)
	if filepath.IsAbs(dir) {
		dir, _ = filepath.Rel(p.Dir, dir)
	}

	if !filepath.IsLocal(dir) || git.IsOurs(dir+"/") || slices.Contains(strings.Split(dir, "/"), ".git") {
		return "", stage.Stopf(stage.Usage, "--spec-dir: %s cannot be committed with the project", given).
			Hintf("name a folder in it, such as specs")
	}

	for above := dir; above != "."; above = filepath.Dir(above) {
		if info, err := os.Stat(filepath.Join(p.Dir, above)); err == nil && !info.IsDir() {
			return "", stage.Stopf(stage.Usage, "--spec-dir: %s is a file", above).Hintf("name a folder, such as specs")
		}
	}
	return dir, nil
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
