package flow

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/cli"
	"loopty/internal/command"
	"loopty/internal/command/report"
	"loopty/internal/config"
	"loopty/internal/flow/ship"
	"loopty/internal/flow/ship/backlog"
	"loopty/internal/flow/tdd"
	"loopty/internal/journal"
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
	o := tdd.NewOptions(in, t.kind, t.own, s)
	o.PlanOnly = t.planning.PlanOnly
	asked, err := t.check(ctx, in, o)
	if err != nil {
		return err
	}

	o.Request = asked.text
	s.Branch, err = branchFor(in.Project, asked, t.kind, s.Branch)
	if err != nil {
		return err
	}
	useOuterWorktree(s)
	if t.kind == tdd.Product {
		s.Setup = "" // There is nothing to set up yet. The flow hands it back after the plan.
	}

	if s.DryRun {
		return printFirstPrompt(in, s, func(render stage.Render) (string, error) {
			in.UI.Say("estimate: %s", o.Estimate(0))
			return o.FirstPrompt(render)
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

func (t *testFirst) build(ctx context.Context, in *cli.Invocation, asked wish, o tdd.Options) (err error) {
	s := &t.loop

	// Where a pull request is wanted, what would refuse it is found before any agent is paid.
	var pulls *ship.Project
	if t.delivery.Ship == "pr" {
		pulls, err = configuredBacklog(ctx, in)
		if err != nil {
			return err
		}
		if err := pulls.CanOpenPull(ctx); err != nil {
			return err
		}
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
		err := tdd.Run(ctx, run, o)
		if o.PlanOnly && err == nil {
			page, err := os.ReadFile(o.PlanFile())
			if err != nil {
				return fmt.Errorf("reading the plan: %w", err)
			}
			printResult(in, strings.TrimSpace(string(page)))
			return onlyPlanned("plan", o.PlanFile())
		}

		for _, file := range slices.Compact([]string{report.File(r), o.Description()}) {
			if text.Exists(file) {
				in.Closing = append(in.Closing, "  Written: "+text.Relative(file))
			}
		}
		if err != nil {
			return err
		}
		return t.deliver(ctx, in, pulls, asked, o)
	})
}

// deliver prints a finished branch or, given a host, the address of its pull request.
func (t *testFirst) deliver(
	ctx context.Context, in *cli.Invocation, pulls *ship.Project, asked wish, o tdd.Options,
) error {
	result := t.loop.Branch
	if pulls != nil {
		body, err := os.ReadFile(o.Description())
		if err != nil {
			return fmt.Errorf("reading the pull request's description: %w", err)
		}

		p := ship.Proposal{
			Branch:      t.loop.Branch,
			Title:       tdd.Title(asked.text),
			Description: string(body),
			Settings:    t.delivery.PullSettings,
			Warn:        in.UI.Warn,
		}
		if asked.isItem() {
			p.Item = asked.source
		}
		result, err = pulls.OpenPull(ctx, p)
		if err != nil {
			return err
		}
		if err := report.NotePullRequest(o.Run, result); err != nil {
			return err
		}
	}

	printResult(in, result)
	return stage.Stopf(stage.Done, "done: %s", result)
}

// A wish is what a test-first flow is asked for.
type wish struct {
	text string
	// source is the text by which a run of it is known again: an item's reference, or else the text itself.
	source string
}

func (w wish) isItem() bool { return w.source != w.text }

func (w wish) id(kind tdd.Kind) string { return text.Hash(string(kind) + "\n" + w.source) }

var fileName = regexp.MustCompile(`^\S+\.(md|txt|rst)$`)

// readWish takes the operands as words, a file, a backlog item or a dash for stdin.
func readWish(ctx context.Context, in *cli.Invocation) (wish, error) {
	operand := strings.Join(in.Operands, " ")
	info, err := os.Stat(operand)
	isFile := (err == nil && !info.IsDir()) || fileName.MatchString(operand)

	words := operand
	switch {
	case operand == "-":
		if words, err = in.ReadStdin(ctx); err != nil {
			return wish{}, err
		}
	case isFile:
		if words, err = text.ReadFile(operand, config.MaxGoal); err != nil {
			return wish{}, stage.Stopf(stage.Usage, "%v", err).
				Hintf("give the request in words, or as a text file of at most %d KiB", config.MaxGoal>>10)
		}
	case backlog.IsReference(operand):
		item, err := itemText(ctx, in, operand)
		return wish{text: item, source: operand}, err
	}

	words = strings.TrimSpace(words)
	if words == "" {
		return wish{}, stage.Stopf(stage.Usage, "the request is empty").Hintf("say what you want, in words or in a file")
	}
	return wish{text: words, source: words}, nil
}

// branchFor returns the branch of the run that this wish began, or else a new one.
func branchFor(p run.Project, w wish, kind tdd.Kind, named string) (_ string, err error) {
	id := w.id(kind)
	if named != "" && !serves(p.Run(named), id) {
		return "", stage.Stopf(stage.Usage, "the run on %s was begun for another request", named).
			Hintf("repeat that request, or choose another --branch")
	}
	if named != "" {
		return named, nil
	}

	var branches []string
	if p.Repo != nil {
		branches, err = p.Repo.Branches(fmt.Sprintf("loop/%s-*", kind))
	}
	if err != nil {
		return "", err
	}
	for _, branch := range slices.Backward(branches) {
		if r := p.Run(branch); text.Exists(r.RequestFile()) && serves(r, id) && !isMerged(p, r, branch) {
			return branch, nil
		}
	}

	stem := fmt.Sprintf("loop/%s-%s", kind, shortName(w.source))
	for n, branch := 2, stem; ; n++ {
		r := p.Run(branch)
		isPushed := p.Repo != nil && p.Repo.Resolve("refs/remotes/origin/"+branch) != ""
		isFree := !slices.Contains(branches, branch) && !isPushed && !text.Exists(r.RequestFile())
		wasKilledAtOnce := !text.Exists(r.RequestFile()) && serves(r, id) && p.Repo != nil && text.Exists(p.WorktreeDir(r))
		if isFree || wasKilledAtOnce {
			return branch, nil
		}
		branch = fmt.Sprintf("%s-%d", stem, n)
	}
}

// shortName is the first few words of a request, since a run's name is typed in commands and stands in paths.
func shortName(request string) string {
	const room = 24

	words := strings.Split(text.Slug(secret.Hide(tdd.Title(request))), "-")
	name := words[0]
	for _, word := range words[1:] {
		if len(name+"-"+word) > room {
			break
		}
		name += "-" + word
	}
	return name
}

// isMerged reports whether a run's work is in the user's checkout. The same words, such as "CI is red", are then
// a new request.
func isMerged(p run.Project, r run.Run, branch string) bool {
	log, err := journal.Read(r.JournalDir(), journal.Quietly)
	if err != nil {
		return false // The run itself will say what is wrong.
	}

	_, current := p.Repo.Head()
	return current != branch && slices.ContainsFunc(log.Entries, stage.Entry.Landed) && p.Repo.IsAncestor(branch, "HEAD")
}

// serves reports whether a run was begun for the wish with that id.
// One that was killed before it could say whose it is has done nothing, and may be taken.
func serves(r run.Run, id string) bool {
	owner, _ := os.ReadFile(r.RequestFile())
	return string(owner) == id || (len(owner) == 0 && !r.HasJournal())
}
