package flow

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"loopty/internal/cli"
	"loopty/internal/command"
	"loopty/internal/command/report"
	"loopty/internal/config"
	"loopty/internal/flow/ship"
	"loopty/internal/flow/spec"
	"loopty/internal/flow/tdd"
	"loopty/internal/journal"
	"loopty/internal/journal/prompt"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// An itemBuilder joins an item to the flow that builds it.
type itemBuilder struct {
	host     command.Host
	in       *cli.Invocation
	settings *shipSettings
}

// request returns the run that an item needs.
func (b itemBuilder) request(job *ship.Job) (command.Request, error) {
	p, s := b.in.Project, &b.settings.loop
	goal, err := prompt.Of(p).Render("item", ship.Prompt("item"), job)
	if err != nil {
		return command.Request{}, err
	}

	if job.Flow == "goal" && !b.in.Settings.Given("max-iters") {
		s.MaxIters = 3
	}

	refusesReview := b.in.Settings.Given("critic") && !s.Critic
	s.Branch = job.Branch
	useOuterWorktree(s)
	return command.Request{
		Settings:     s,
		Goal:         goal,
		Targets:      &config.Goal{InOneGo: true, TrustsClaim: refusesReview},
		Hide:         hideGHLogin(p.Run(s.Branch)),
		MaxSpawns:    b.settings.testFirst.MaxSpawns,
		MergesItself: true,
		Pushes:       true,
	}, nil
}

// run opens an item's run, has the chosen flow build it, and sees the pull request through.
func (b itemBuilder) run(ctx context.Context, job *ship.Job, from string) error {
	r, err := b.request(job)
	if err != nil {
		return err
	}
	if err := b.clearEarlierRun(job.Branch); err != nil {
		return err
	}

	links := skillLinks(b.in.Project, b.settings.ship.Skills, from)
	r.From = from
	r.Outside = slices.Collect(maps.Keys(links))

	var wish spec.Options
	if job.Flow == "spec" {
		wish, err = b.wishFor(job)
		if err != nil {
			return err
		}
		r.Outside = append(r.Outside, wish.Files.Outside(wish.Dir)...)
	}

	return b.host(ctx, b.in, r, func(ctx context.Context, run command.Session) error {
		repo := run.Workspace().Repo()
		if err := linkSkills(repo.Root, links); err != nil {
			return err
		}

		open := ship.Run{
			Runner: run,
			Place:  run.Workspace().Run,
			Tree:   repo,
		}
		ending := job.Build(ctx, open, func() error { return b.build(ctx, run, job, wish) })
		if ending == nil {
			b.settings.loop.MaxIters = 0 // -n limits the building. Fix rounds have limits of their own.
			b.adoptGates(run, job)
			ending = job.Land(ctx)
		}

		if _, err := report.Save(open.Place, ending); err != nil {
			run.Warn("%v", err)
		}
		return ending
	})
}

func (b itemBuilder) clearEarlierRun(branch string) error {
	p := b.in.Project
	if err := p.RetireRun(branch); err != nil {
		return fmt.Errorf("setting an earlier run of %s aside: %w", branch, err)
	}

	kept, err := workspace.AbortKilledMerge(p, p.Run(branch))
	if kept != "" {
		b.in.UI.Say("a merge that a kill cut short is taken back, and kept at %s", kept)
	}
	return err
}

// adoptGates holds later merges and fixes to the commands that a test-first flow held its commits to.
func (b itemBuilder) adoptGates(run command.Session, job *ship.Job) {
	w, s := run.Workspace(), &b.settings.loop

	var plan stage.Entry
	for _, e := range run.Entries() {
		if e.Role == stage.Plan && e.Result != "" {
			plan, _ = journal.ReadEntry(filepath.Join(w.Run.JournalDir(), e.File))
		}
	}

	for _, line := range b.tddOptions(job).Gates(plan) {
		if !slices.Contains(s.Verify, line) {
			s.Verify = append(s.Verify, line)
		}
	}
}

func (b itemBuilder) tddOptions(job *ship.Job) tdd.Options {
	return tddOptions(b.in, tdd.Kind(job.Flow), b.settings.testFirst, &b.settings.loop)
}

// wishFor puts an item to the spec flow, whose own settings ship has no flags for.
func (b itemBuilder) wishFor(job *ship.Job) (spec.Options, error) {
	p, s := b.in.Project, &b.settings.loop
	wish := spec.Options{Wish: job.Request, OnFail: s.OnFail, Verify: s.Verify, Dir: p.Relative(p.Dir)}
	if err := config.Declare(&wish.Settings).Load(b.in.Layers); err != nil {
		return wish, err
	}

	dir, err := specDir(p, wish.SpecDir)
	wish.Files = spec.FilesFor(dir, filepath.Base(job.Branch))
	return wish, err
}

// build runs the item's flow.
func (b itemBuilder) build(ctx context.Context, run command.Session, job *ship.Job, wish spec.Options) (err error) {
	s := &b.settings.loop

	switch tdd.Kind(job.Flow) {
	case tdd.Feature, tdd.Bugfix:
		err = runTDD(ctx, run, job.Request, b.tddOptions(job))
	case "spec":
		err = buildFromSpec(ctx, run, job, wish)
	default:
		_, err = run.RunGoal(ctx)
	}

	if stage.AsStop(err).Reason == stage.MaxIters {
		err = stage.Stopf(stage.Partial, "not done after %s", text.Count(s.MaxIters, "iteration")).Hintf("-n allows more")
	}
	return err
}

func buildFromSpec(ctx context.Context, run command.Session, job *ship.Job, wish spec.Options) error {
	repo := run.Workspace().Repo()
	base, err := repo.MergeBase(job.Base(), "HEAD")
	if err != nil {
		return err
	}

	wish.Base = base
	wish.Repo = repo
	wish.Person = run.AskPerson
	_, err = spec.Run(ctx, run, wish)
	return err
}

// dryRun shows the settings and the first prompt of the item's flow.
func (b itemBuilder) dryRun(ctx context.Context, job *ship.Job) error {
	p, s := b.in.Project, &b.settings.loop

	switch tdd.Kind(job.Flow) {
	case tdd.Feature, tdd.Bugfix:
		o := b.tddOptions(job)
		return printFirstPrompt(b.in, s, func() (string, error) {
			return tdd.FirstPrompt(prompt.Of(p).Render, job.Request, o)
		})
	case "spec":
		wish, err := b.wishFor(job)
		if err != nil {
			return err
		}
		return printFirstPrompt(b.in, s, func() (string, error) {
			return spec.FirstPrompt(prompt.Of(p).Render, p.Dir, wish)
		})
	}

	r, err := b.request(job)
	if err != nil {
		return err
	}
	return b.host(ctx, b.in, r, nil) // Under --dry-run the host shows the plain loop's prompt, and runs no flow.
}

// skillLinks maps each link to make, from the repository's root, to its skill.
// One that the commit has already is left alone.
func skillLinks(p run.Project, skills []string, commit string) map[string]string {
	links := map[string]string{}
	for _, skill := range skills {
		for _, folder := range []string{".claude", ".agents"} {
			link := p.Relative(filepath.Join(p.Dir, folder, "skills", filepath.Base(skill)))
			if p.Repo.Resolve(commit+":"+link) == "" {
				links[link] = skill
			}
		}
	}
	return links
}

func linkSkills(root string, links map[string]string) error {
	for link, skill := range links {
		link = filepath.Join(root, link)
		_ = os.Remove(link)
		if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
			return fmt.Errorf("linking a skill: %w", err)
		}
		if err := os.Symlink(skill, link); err != nil {
			return fmt.Errorf("linking a skill: %w", err)
		}
	}
	return nil
}
