package flow

import (
	"context"
	"errors"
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

// shipSettings is what ship and watch have in common.
type shipSettings struct {
	ship      ship.Settings
	place     ship.Place
	pool      poolSettings
	loop      config.Loop
	testFirst tdd.Settings
}

type poolSettings struct {
	Jobs int `flag:"jobs,j" basic:"yes" default:"1" min:"1" help:"how many items to work on at once"`
}

func (s *shipSettings) structs() []any {
	return []any{&s.ship, &s.place, &s.pool, &s.loop, &s.testFirst}
}

type choiceSettings struct {
	All   bool `flag:"all" basic:"yes" file:"no" help:"work through all that is or becomes ready"`
	Force bool `flag:"force" file:"no" help:"take the item even if it is blocked"`
}

// queuedVariable tells `loopty ship ID` that ship --all or watch started it.
const queuedVariable = "LOOPTY_QUEUED"

// Ship takes a backlog item to a merged pull request.
func Ship(host command.Host) cli.Command {
	choice, s := new(choiceSettings), new(shipSettings)
	return cli.Command{
		Name:       "ship",
		Operands:   "[ID]",
		Summary:    "take a backlog item, by default the next, to a merged pull request",
		Group:      cli.GroupFlows,
		Settings:   append([]any{choice}, s.structs()...),
		ReadsFiles: true,
		RunName:    "ship",
		Action: func(ctx context.Context, in *cli.Invocation) error {
			if !choice.All {
				return shipOne(ctx, host, in, s, choice.Force)
			}
			if len(in.Operands) > 0 || choice.Force {
				return stage.Stopf(stage.Usage, "--all takes neither an item nor --force").Hintf("ship that item by itself")
			}

			l, err := newLane(ctx, in, s, true)
			if err != nil {
				return err
			}
			return newPool(in, s, []*lane{l}).run(ctx, false)
		},
	}
}

// open checks the settings, and opens the backlog that they name.
func (s *shipSettings) open(ctx context.Context, in *cli.Invocation) (*ship.Project, error) {
	if s.loop.NoCommit || s.loop.Branch != "" || s.loop.IncludeDirty {
		return nil, stage.Stopf(stage.Usage, "%s commits on a branch and in a worktree of its own", in.Command.Name).
			Hintf("leave out --no-commit, --branch and --include-dirty; --into names the base branch")
	}
	if err := findSkills(in, s.ship.Skills); err != nil {
		return nil, err
	}
	for _, check := range []func() error{s.ship.Check, s.testFirst.Check, s.loop.Validate} {
		if err := check(); err != nil {
			return nil, err
		}
	}

	maxWait := s.loop.MaxWait
	if s.ship.NoWatch {
		maxWait = min(maxWait, briefWait)
	}
	return openBacklog(ctx, in, s.place, maxWait)
}

// findSkills makes each path absolute. From a flag it starts where the user is, and from a file where the project is.
func findSkills(in *cli.Invocation, skills []string) error {
	for i, dir := range skills {
		if !text.Exists(dir) && !filepath.IsAbs(dir) {
			dir = filepath.Join(in.Project.Dir, dir)
		}
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return stage.Stopf(stage.Usage, "--skill: %s is not a folder", skills[i]).
				Hintf("name the folder that holds the SKILL.md")
		}
		skills[i], _ = filepath.Abs(dir)
	}
	return nil
}

func shipOne(ctx context.Context, host command.Host, in *cli.Invocation, s *shipSettings, force bool) error {
	p, err := s.open(ctx, in)
	if err != nil {
		return err
	}
	ref, err := chooseItem(ctx, in, p)
	if err != nil {
		return err
	}
	if s.loop.TrackJournal && p.MergesHere() {
		s.loop.TrackJournal = false
		in.UI.Warn("--track-journal is left out: with no remote, the merge would overwrite the run's own journal")
	}

	builder := itemBuilder{host: host, in: in, settings: s}
	queued := os.Getenv(queuedVariable) != ""
	job, err := p.Prepare(ctx, ref, ship.Options{
		Settings: s.ship,
		Force:    force,
		NewFlow:  len(in.Layers.Flags["flow"]) > 0,
		Queued:   queued,
		Warn:     in.UI.Warn,
		Host:     builder.run,
		Discard: func(branch string) error {
			kept, err := workspace.Discard(in.Project, in.Project.Run(branch))
			if kept != "" {
				in.UI.Say("the uncommitted files of its worktree are kept at %s", kept)
			}
			return err
		},
	})

	switch {
	case err != nil:
		return err
	case s.loop.DryRun:
		return builder.dryRun(ctx, job)
	case s.loop.Detach:
		return in.Detach(ctx, "")
	}

	dropForgeTokens(in, &s.loop)
	_ = os.Unsetenv(queuedVariable)
	in.Events.Begin(job.Branch)
	in.Events.Notify = s.loop.Notify
	ending := job.Ship(ctx)
	if queued {
		in.Closing = nil // Advice on one run is noise among many.
	}

	switch stop := stage.AsStop(ending); {
	case queued && errors.Is(ending, ship.ErrNotMine):
		in.Events.Mute()
		return nil
	case stop.Reason == stage.Locked:
		in.Events.Notify = "" // The worker that has the item has its own notices to give.
	case stop.Reason == stage.MaxCost || stop.Reason == stage.MaxTokens || stop.Reason == stage.MaxTime:
		ending = stop.FellShort("") // The item is not merged.
	}

	if job.URL != "" {
		printResult(in, job.URL)
	}
	return ending
}

type watchSettings struct {
	Pick bool `flag:"pick" basic:"yes" file:"no" help:"take new items too, and keep going"`
}

// Watch drives the open pull requests of one project or several.
func Watch() cli.Command {
	own, s := new(watchSettings), new(shipSettings)
	return cli.Command{
		Name:       "watch",
		Operands:   "[DIR...]",
		Summary:    "drive the open pull requests of one project or several",
		Group:      cli.GroupFlows,
		Settings:   append([]any{own}, s.structs()...),
		ReadsFiles: true,
		RunName:    "watch",
		Action:     func(ctx context.Context, in *cli.Invocation) error { return watch(ctx, in, s, own.Pick) },
	}
}

func watch(ctx context.Context, in *cli.Invocation, s *shipSettings, pick bool) error {
	dirs := in.Operands
	if len(dirs) == 0 {
		dirs = []string{"."}
	}

	var lanes []*lane
	for _, dir := range dirs {
		// Each project has its own settings, under the same flags.
		own := new(shipSettings)
		there, err := in.Elsewhere(dir, own.structs())
		if err != nil {
			return err
		}
		l, err := newLane(ctx, there, own, pick)
		if err != nil {
			return err
		}

		if len(dirs) > 1 {
			l.prefix = filepath.Base(l.project.Dir) + " "
		}
		lanes = append(lanes, l)
	}

	forever := pick && !s.ship.NoWatch
	return newPool(in, s, lanes).run(ctx, forever)
}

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

	p := b.in.Project
	if err := p.RetireRun(job.Branch); err != nil {
		return fmt.Errorf("setting an earlier run of %s aside: %w", job.Branch, err)
	}
	kept, err := workspace.AbortKilledMerge(p, p.Run(job.Branch))
	if kept != "" {
		b.in.UI.Say("a merge that a kill cut short is taken back, and kept at %s", kept)
	}
	if err != nil {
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
		if err := linkSkills(run.Workspace().Repo().Root, links); err != nil {
			return err
		}

		ending := job.Build(ctx, run, func() error { return b.build(ctx, run, job, wish) })
		if ending == nil {
			b.settings.loop.MaxIters = 0 // -n limits the building. Fix rounds have limits of their own.
			b.adoptGates(run, job)
			ending = job.Land(ctx)
		}

		if _, err := report.Save(run.Workspace().Run, ending); err != nil {
			run.Warn("%v", err)
		}
		return ending
	})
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
	o := tdd.NewOptions(b.in, tdd.Kind(job.Flow), b.settings.testFirst, &b.settings.loop)
	o.Request = job.Request
	return o
}

// wishFor puts an item to the spec flow, whose own settings ship has no flags for.
func (b itemBuilder) wishFor(job *ship.Job) (spec.Options, error) {
	var own spec.Settings
	if err := config.Declare(&own).Load(b.in.Layers); err != nil {
		return spec.Options{}, err
	}
	return spec.NewOptions(b.in.Project, own, &b.settings.loop, job.Request, filepath.Base(job.Branch))
}

// build runs the item's flow.
func (b itemBuilder) build(ctx context.Context, run command.Session, job *ship.Job, wish spec.Options) (err error) {
	s := &b.settings.loop

	switch tdd.Kind(job.Flow) {
	case tdd.Feature, tdd.Bugfix:
		err = tdd.Run(ctx, run, b.tddOptions(job))
	case "spec":
		wish.Main = job.Base()
		_, err = spec.Run(ctx, run, wish)
	default:
		_, err = run.RunGoal(ctx)
	}

	if stage.AsStop(err).Reason == stage.MaxIters {
		err = stage.Stopf(stage.Partial, "not done after %s", text.Count(s.MaxIters, "iteration")).Hintf("-n allows more")
	}
	return err
}

// dryRun shows the settings and the first prompt of the item's flow.
func (b itemBuilder) dryRun(ctx context.Context, job *ship.Job) error {
	switch tdd.Kind(job.Flow) {
	case tdd.Feature, tdd.Bugfix:
		return printFirstPrompt(b.in, &b.settings.loop, b.tddOptions(job).FirstPrompt)
	case "spec":
		wish, err := b.wishFor(job)
		if err != nil {
			return err
		}
		return printFirstPrompt(b.in, &b.settings.loop, wish.FirstPrompt)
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
