package flow

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"loopty/internal/agent"
	"loopty/internal/cli"
	"loopty/internal/command"
	"loopty/internal/command/report"
	"loopty/internal/config"
	"loopty/internal/config/infer"
	"loopty/internal/flow/ship"
	"loopty/internal/flow/tdd"
	"loopty/internal/journal/prompt"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Feature plans a feature and builds it test-first.
func Feature(host command.Host) cli.Command {
	return testFirstCommand(host, tdd.Feature, "plan a feature and build it test-first, on a branch")
}

// Bugfix reproduces a bug and fixes it.
func Bugfix(host command.Host) cli.Command {
	return testFirstCommand(host, tdd.Bugfix, "reproduce a bug in a test and fix it, on a branch")
}

// Product plans a new product and builds it test-first.
func Product(host command.Host) cli.Command {
	return testFirstCommand(host, tdd.Product, "plan a new product and build it test-first, on a branch")
}

type deliverySettings struct {
	Ship string `flag:"ship" basic:"yes" group:"Test-first" default:"none" oneof:"none|pr" help:"pr opens a pull request"`

	ship.PullSettings `group:"Test-first"`
}

// A testFirst is one use of feature, bugfix or product.
type testFirst struct {
	host     command.Host
	kind     tdd.Kind
	own      tdd.Settings
	planning planSettings
	delivery deliverySettings
	loop     config.Loop
}

func testFirstCommand(host command.Host, kind tdd.Kind, summary string) cli.Command {
	t := &testFirst{host: host, kind: kind}
	unused := append([]string{"on-fail", "stall-limit", "worktree"}, goalFlowOnly...)
	if kind == tdd.Bugfix {
		unused = append(unused, "plan-only")
	}

	return cli.Command{
		Name:         string(kind),
		Operands:     "TEXT|FILE...",
		Summary:      summary,
		Group:        cli.GroupFlows,
		Settings:     []any{&t.own, &t.planning, &t.delivery, &t.loop},
		ReadsFiles:   true,
		InSubproject: true,
		Unused:       unused,
		RunName:      string(kind),
		Action:       t.run,
	}
}

func (t *testFirst) run(ctx context.Context, in *cli.Invocation) error {
	s := &t.loop
	o := tddOptions(in, t.kind, t.own, s)
	o.PlanOnly = t.planning.PlanOnly
	asked, err := t.check(ctx, in, o)
	if err != nil {
		return err
	}

	s.Branch, err = branchFor(in.Project, asked, t.kind, s.Branch)
	if err != nil {
		return err
	}
	useOuterWorktree(s)
	if t.kind == tdd.Product {
		s.Setup = "" // There is nothing to set up yet. The flow hands it back after the plan.
	}

	if s.DryRun {
		return printFirstPrompt(in, s, func() (string, error) {
			in.UI.Say("estimate: %s", o.Estimate(0))
			return tdd.FirstPrompt(prompt.Of(in.Project).Render, asked.text, o)
		})
	}
	return t.build(ctx, in, asked, o)
}

// check refuses what cannot work, and returns what is asked for.
func (t *testFirst) check(ctx context.Context, in *cli.Invocation, o tdd.Options) (wish, error) {
	if t.loop.NoCommit {
		return wish{}, stage.Stopf(stage.Usage, "%s makes a commit of each slice, so --no-commit cannot apply", t.kind).
			Hintf("leave it out; your checkout is untouched anyway")
	}
	if o.PlanOnly && t.kind == tdd.Bugfix {
		return wish{}, stage.Stopf(stage.Usage, "a bug has no plan, so --plan-only cannot apply").
			Hintf("leave it out; --dry-run shows the first prompt")
	}
	if in.Project.Repo == nil && t.kind != tdd.Product {
		return wish{}, stage.Stopf(stage.Usage, "this folder is not in a git repository").
			Hintf("commit the project first, or start a new one with loopty product")
	}

	asked, err := readWish(ctx, in)
	if err != nil {
		return wish{}, err
	}
	if err := t.own.Check(); err != nil {
		return wish{}, err
	}

	if t.kind == tdd.Bugfix {
		_, err = o.BugsTests()
	}
	return asked, err
}

func (t *testFirst) build(ctx context.Context, in *cli.Invocation, asked wish, o tdd.Options) error {
	s := &t.loop
	pulls, err := t.pullHost(ctx, in)
	if err != nil {
		return err
	}

	r := in.Project.Run(s.Branch)
	o.Run = r
	request := command.Request{
		Settings:     s,
		Goal:         asked.text,
		MaxSpawns:    t.own.MaxSpawns,
		RunsOwnTests: true,
		Pushes:       pulls != nil,
		Prepare:      func() error { return text.WriteFile(r.RequestFile(), []byte(asked.id(t.kind))) },
	}

	// A detached run still needs the tokens, and hides them itself.
	if usesForge := pulls != nil || asked.isItem(); usesForge && !s.Detach {
		request.Hide = hideGHLogin(r)
		dropForgeTokens(in, s)
	}

	return t.host(ctx, in, request, func(ctx context.Context, run command.Session) error {
		err := runTDD(ctx, run, asked.text, o)
		if o.PlanOnly && err == nil {
			return showPlan(in, o.PlanFile())
		}

		for _, file := range slices.Compact([]string{o.ReportFile(), o.Description()}) {
			if text.Exists(file) {
				in.Closing = append(in.Closing, "  Written: "+text.Relative(file))
			}
		}
		if err != nil {
			return err
		}
		return deliver(ctx, in, pulls, t.proposal(in, asked), o)
	})
}

// showPlan ends a run under --plan-only.
func showPlan(in *cli.Invocation, file string) error {
	page, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("reading the plan: %w", err)
	}

	if !in.WantsJSON() {
		in.UI.Result(strings.TrimSpace(string(page)))
	}
	return onlyPlanned("plan", file)
}

// onlyPlanned is the ending of a flow under --plan-only. It is no "done", which would say that the work is built.
func onlyPlanned(what, file string) error {
	return stage.Stopf(stage.Stopped, "the %s is written, in %s", what, text.Relative(file)).
		Hintf("the same command without --plan-only builds it")
}

// pullHost returns where a pull request is to be opened, or nil if none is.
func (t *testFirst) pullHost(ctx context.Context, in *cli.Invocation) (*ship.Project, error) {
	if t.delivery.Ship != "pr" {
		return nil, nil
	}

	pulls, err := configuredBacklog(ctx, in)
	if err != nil {
		return nil, err
	}
	return pulls, pulls.CanOpenPull(ctx)
}

// proposal is the pull request for a finished run, but for its description.
func (t *testFirst) proposal(in *cli.Invocation, asked wish) ship.Proposal {
	p := ship.Proposal{
		Branch:   t.loop.Branch,
		Title:    tdd.Title(asked.text),
		Settings: t.delivery.PullSettings,
		Warn:     in.UI.Warn,
	}
	if asked.isItem() {
		p.Item = asked.source
	}
	return p
}

// hideGHLogin gives agents an empty configuration, which keeps `gh auth token` from answering them.
func hideGHLogin(r run.Run) []string { return []string{"GH_CONFIG_DIR=" + r.EmptyGHConfig()} }

// dropForgeTokens takes the tokens out of this process, so that they reach no agent, commit hook or --notify.
// One that an agent logs in with has to stay, and is withheld from each of the other commands.
func dropForgeTokens(in *cli.Invocation, s *config.Loop) {
	agents := agent.NewRoster(s).All()
	for _, name := range in.WithheldTokens() {
		if !slices.ContainsFunc(agents, func(m *agent.Member) bool { return m.CLI.ForgeToken() == name }) {
			_ = os.Unsetenv(name)
		}
	}
}

// deliver prints a finished branch or, given a host, the address of its pull request.
func deliver(ctx context.Context, in *cli.Invocation, pulls *ship.Project, p ship.Proposal, o tdd.Options) error {
	result := p.Branch
	if pulls != nil {
		body, err := os.ReadFile(o.Description())
		if err != nil {
			return fmt.Errorf("reading the pull request's description: %w", err)
		}

		p.Description = string(body)
		result, err = pulls.OpenPull(ctx, p)
		if err != nil {
			return err
		}
		if err := report.NotePullRequest(o.Run, result); err != nil {
			return err
		}
	}

	if !in.WantsJSON() {
		in.UI.Result(result)
	}
	return stage.Stopf(stage.Done, "done: %s", result)
}

func tddOptions(in *cli.Invocation, kind tdd.Kind, t tdd.Settings, s *config.Loop) tdd.Options {
	usual := infer.Infer(in.Project.Dir, in.Subproject)
	isInferred := func(line string) bool { return slices.Contains(s.Inferred, line) }
	return tdd.Options{
		Kind:       kind,
		Settings:   t,
		Verify:     slices.DeleteFunc(slices.Clone(s.Verify), isInferred),
		Setup:      s.Setup,
		Usual:      tdd.Commands{Setup: usual.Setup, Test: usual.Lines(infer.Test)},
		UsualBuild: usual.Lines(infer.Build),
		Model:      s.ModelFor,
	}
}

// runTDD runs the test-first flow in the run's checkout, with its reports beside the journal.
func runTDD(ctx context.Context, run command.Session, request string, o tdd.Options) error {
	w := run.Workspace()
	o.Run = w.Run
	o.Within = w.Project.Relative(w.Project.Dir)
	o.Notes = run.Notes
	o.Carrying = w.Carrying
	o.Results = run.Panel().Results
	o.UsersRepo = w.Project.Repo
	o.Use = func(setup string, verify []string) {
		w.Settings.Setup = setup
		w.Settings.Verify = verify
	}
	return tdd.Run(ctx, run, w.Repo(), request, o)
}
