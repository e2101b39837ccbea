package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"loopty/internal/agent"
	"loopty/internal/check/critic"
	"loopty/internal/check/panel"
	"loopty/internal/cli"
	"loopty/internal/command"
	"loopty/internal/config"
	"loopty/internal/journal"
	"loopty/internal/journal/prompt"
	"loopty/internal/plan/tasks"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// runCommand is the plain loop: `loopty`, with no command named.
func runCommand(host command.Host) cli.Command {
	targets, s := new(config.Goal), new(config.Loop)
	return cli.Command{
		Name:        "run",
		Operands:    "[PROMPT_FILE]",
		Summary:     "work on the goal, one time-boxed iteration after another",
		Group:       cli.GroupLoop,
		Settings:    []any{targets, s},
		ReadsFiles:  true,
		OperandSets: "prompt",
		RunName:     run.DefaultRun,
		Action:      func(ctx context.Context, in *cli.Invocation) error { return runGoal(ctx, host, in, s, targets) },
	}
}

func runGoal(ctx context.Context, host command.Host, in *cli.Invocation, s *config.Loop, targets *config.Goal) error {
	r, err := command.GoalRequest(ctx, in, s, targets)
	if err != nil {
		return err
	}

	checks, restored, err := recallChecks(in, r)
	if err != nil {
		return err
	}
	if err := command.ApplyMetric(in, s, targets); err != nil {
		return err
	}
	targets.TrustsClaim = in.Settings.Given("critic") && !s.Critic

	// The checks are on record before they first run, since that may take long enough to be interrupted.
	hasWorked := func() bool { return true }
	r.OnStart = func(run command.Session) error {
		before := run.Workspace().Live.Iteration
		hasWorked = func() bool { return run.Workspace().Live.Iteration > before }
		if len(restored) > 0 {
			run.Progress().Log("checks", "this goal keeps its checks: "+strings.Join(restored, " "))
		}
		if err := checks.Save(run.Workspace().Run.ChecksFile()); err != nil {
			return fmt.Errorf("saving the goal's checks: %w", err)
		}
		return nil
	}

	ending := host(ctx, in, r, func(ctx context.Context, run command.Session) error {
		proof, err := run.RunGoal(ctx)
		if err != nil {
			return err
		}
		return stage.Stopf(stage.Done, "done: %s", proof)
	})

	// A check that was mistyped would otherwise refuse every later start too.
	if stage.AsStop(ending).Reason == stage.Usage && !hasWorked() {
		_ = checks.Revert(in.Project.Run(s.Branch).ChecksFile()) // The mistake is what the user needs to hear of.
	}
	return ending
}

// recallChecks gives the settings the checks that the goal has had. It returns the record to save, and what came back.
func recallChecks(in *cli.Invocation, r command.Request) (next panel.Remembered, restored []string, err error) {
	run := in.Project.Run(r.Settings.Branch)
	last, err := panel.LoadRemembered(run.ChecksFile())
	if err != nil {
		return next, nil, err
	}
	past, err := readHistory(run, r.Goal, journal.Quietly) // The run gives these warnings.
	if err != nil {
		return next, nil, err
	}

	if live := run.ReadLive(); last.Goal == "" {
		last = panel.RememberVerify(live.Goal, live.Verify, in.Settings)
	}
	if journal.TitleOf(last.Goal) == past.goal.ID() {
		last.Goal = past.goal.ID() // 0.3 stored a long title whole.
	}
	return last.Apply(past.goal.ID(), in.Settings)
}

// A goal is the plain loop's one stage.
type goal struct {
	text     string
	targets  *config.Goal
	settings *config.Loop
	project  run.Project
	past     *history
	inbox    *run.Inbox
	// tasks is the goal's plan, or nil.
	tasks *tasks.List

	// standing is what the checks know of the branch. It is empty under --dry-run, which runs none.
	standing panel.Standing
	excused  []string
	// reviewsDone is set if a reviewer judges a claim, and reviewed says how that went, as the end of a sentence.
	reviewsDone bool
	reviewed    string
	// asked is the goal and the notes as they were at this invocation's latest claim.
	asked string
}

// RunGoal runs the plain loop. If the goal is met, it returns what shows that.
func (l *loop) RunGoal(ctx context.Context) (proof string, err error) {
	g := &goal{
		text:     l.goal,
		targets:  l.targets,
		settings: l.settings,
		project:  l.work.Project,
		past:     l.journal.past,
		inbox:    l.inbox,
	}

	// A command given as --agent may be no model, so it reviews only on request.
	canReview := l.settings.Critic || !l.agent.Roster.First(stage.Review).CLI.IsCommand()
	g.reviewsDone = canReview && !g.targets.TrustsClaim && g.targets.Until == ""

	if err := g.takeOver(l); err != nil {
		return "", err
	}
	lastTry := g.past.log.Last(func(e *stage.Entry) bool { return e.Role != stage.Review })
	if err := l.panel.StartMetric(ctx, lastTry); err != nil {
		return "", err
	}

	_, err = l.Run(ctx, g.stage(ctx, l))
	if errors.Is(err, errGainedChecks) {
		_, err = l.Run(ctx, g.stage(ctx, l))
	}

	claim := "the agent says the goal is met"
	if g.tasks != nil {
		err = g.tasks.Conclude(err)
		claim = cmp.Or(g.tasks.Claim(), claim)
	}

	switch why, hint := g.shortfall(l, err == nil); {
	case why == "":
	case err == nil:
		err = stage.Stopf(stage.Partial, "%s, but %s", claim, why).Hintf("%s", hint)
	case stage.AsStop(err).Code == stage.ExitOK:
		err = stage.AsStop(err).FellShort(why).Hintf("%s", hint)
	}

	err = l.panel.Conclude(ctx, err)
	return l.panel.Proof(claim) + g.reviewed, err
}

// shortfall says why the run may not end with exit 0, and what to do about it. Why is "" if it may.
func (g *goal) shortfall(l *loop, claimStands bool) (why, hint string) {
	tally := &l.journal.tally
	achievedNothing := tally.tries > 0 && tally.kept == 0
	flag := l.work.Run.Flag()
	hint = "see what the agents wrote with loopty status" + flag

	switch {
	case !claimStands && g.objection().Result != "":
		return "the reviewer found that the goal is not met", "see what is missing with loopty report" + flag
	case tally.keptNothing():
		return "no attempt was kept", hint
	case achievedNothing && !claimStands && tally.timedOut == tally.tries:
		if l.meter.TimeCap(0) != nil {
			return "every agent ran out of time", "give the run longer with --max-time"
		}
		return "every agent ran out of time", "give each one longer with --interval"
	case achievedNothing && l.panel.StillFails():
		return "nothing was kept, and the checks still fail", hint
	case achievedNothing && !claimStands && g.tasks != nil && !g.tasks.AllowsEnd(false):
		return "nothing was kept, and tasks are open", hint
	}
	return "", ""
}

// objection returns the verdict of the latest review of done, if that found the goal unmet.
func (g *goal) objection() stage.Verdict {
	if !g.reviewsDone {
		return stage.Verdict{}
	}
	return g.past.doneReview.Failed()
}

// confirm has the last word before the goal is called met. The clean checkout comes first, since it costs no call.
func (g *goal) confirm(ctx context.Context, l *loop) (stage.Verdict, error) {
	fault, err := l.panel.Confirm(ctx)
	if err != nil || fault.Result != "" || !g.reviewsDone {
		return fault, err
	}

	// A verdict holds for as long as the question is the same, so that unchanged work cannot try its luck again.
	g.reviewed = "; a fresh reviewer agrees"
	last := g.past.doneReview
	claim := critic.Claim{Goal: g.tasks.WholeGoal(g.text), Criteria: g.tasks.Criteria(), Notes: l.Notes()}
	isLatest := last.File != "" && last.File == g.past.log.Latest().File && last.Goal == g.past.goal.Hash
	asksTheSame := claim.Goal+claim.Notes == g.asked || (isLatest && len(g.inbox.Notes()) == 0)
	g.asked = claim.Goal + claim.Notes
	if asksTheSame && journal.WorkOf(last) == l.work.State().Work {
		return last.Failed(), nil
	}

	review, err := l.review(ctx, goalKey, func() ([]stage.Verdict, error) {
		whole := stage.Standing(g.start(l.work), l.work.Base(), "")
		return l.judge.Run(ctx, []stage.Check{critic.Done(l, l.work.Repo(), claim)}, whole)
	})

	// The work has passed all that loopty can run, so a reviewer who cannot answer does not hold it up.
	if stop, gaveNoVerdict := errors.AsType[*stage.Stop](err); gaveNoVerdict && ctx.Err() == nil {
		g.reviewed = "; the claim was not reviewed (" + text.Line(stop.Message, 200) + ")"
		return stage.Verdict{}, nil
	}
	return review.Failed(), err
}

// start returns the commit or tree on which the work on the goal began.
func (g *goal) start(w *workspace.Workspace) string {
	first := g.past.first
	if first.File == "" {
		return w.BaseRev()
	}

	// A new repository had no commit then, and a rebase may have taken it away since. "" stands for no files.
	return w.Repo().Resolve(first.Base + "^{commit}")
}

// takeOver clears away what another goal left unfinished, and takes up this one's plan.
func (g *goal) takeOver(l *loop) error {
	if g.past.carriesForAnother() && l.work.Carrying() {
		kept, err := l.work.DropCarried(g.past.lastInTree().Iteration)
		if err != nil {
			return err
		}
		l.Warn("this is a new goal, so the old one's unfinished work is taken out, and kept at %s", kept)
	}

	l.work.Live.Until = g.targets.Until
	err := g.readPlan(tasks.SourceOf(l.work.Options, g.text, g.targets.Tasks))
	if err != nil || g.tasks == nil {
		return err
	}
	l.tasks = g.tasks
	return g.tasks.Start(l.work, l.judge.Guard, l.progress)
}

func (g *goal) readPlan(source tasks.Source) (err error) {
	g.tasks, err = tasks.Read(tasks.Options{Source: source, Goal: g.past.goal, Patient: g.settings.NoSpinCheck})
	return err
}

func (g *goal) stage(ctx context.Context, l *loop) stage.Stage {
	st := stage.Stage{
		Key:        goalKey,
		Open:       true,
		NeedsClaim: true,
		Wrapup:     true,
		OnFail:     g.settings.OnFail,
		Checks:     append(l.panel.Checks(), g.reviews(l)...),
		Confirm:    func(ctx context.Context) (stage.Verdict, error) { return g.confirm(ctx, l) },
		Next:       func(a stage.Attempt) (stage.Try, error) { return g.next(ctx, l, a) },

		PromptIsWhole:       true,
		UntilReadsOnlyFiles: true,
		MayKeepOwnCommits:   true,
		AskingIsATry:        true,
		CanStall:            true,
	}
	if g.tasks != nil {
		st.Checklist = g.tasks
	}

	// No try will run the checks for a plan that is finished already.
	if st.PlanIsDone() {
		st.Until = slices.DeleteFunc(slices.Clone(st.Checks), func(c stage.Check) bool { return c.Name != "verify" })
	}
	st.Until = append(st.Until, l.panel.Until()...)
	return st
}

// errGainedChecks ends a stage that was built with no verify command, so that it can be built again with the new ones.
var errGainedChecks = errors.New("the project has gained checks")

func (g *goal) next(ctx context.Context, l *loop, a stage.Attempt) (stage.Try, error) {
	if hasGained, err := l.panel.GainChecks(ctx); hasGained || err != nil {
		return stage.Try{}, cmp.Or(err, errGainedChecks)
	}
	if g.tasks != nil {
		if err := g.tasks.Follow(); err != nil {
			return stage.Try{}, err
		}
	}

	standing, err := l.panel.Prepare(ctx, a)
	if err != nil {
		return stage.Try{}, err
	}
	g.standing = standing
	g.excused = l.panel.Excused()

	words, err := g.prompt(a, l.meter.Budget(), l.work.Carrying())
	try := stage.Try{Call: stage.Call{Role: stage.Work, Prompt: words}}
	if err != nil || g.tasks == nil {
		return try, err
	}

	if stop := g.tasks.Stuck(); stop != nil {
		return try, stop
	}
	if g.settings.OnFail == stage.Carry && g.tasks.IsLastChance() {
		try.OnFail = stage.Revert
	}
	return try, nil
}

// reviews returns the checks that read the diff. They come last, since they cost the most.
func (g *goal) reviews(l *loop) []stage.Check {
	checks := l.reviews()
	if !g.settings.Critic {
		return checks
	}

	const brief = "This change is one step toward the goal below. Judge the step: it need not meet the whole goal.\n\n"
	return append(checks, critic.New(critic.Options{
		Tools: l,
		Repo:  l.work.Repo(),
		Brief: func(stage.Change) (string, error) { return brief + g.text, nil },
	}))
}

// prompt is the only place where the worker's prompt is made, so that --dry-run shows the real one.
func (g *goal) prompt(a stage.Attempt, budget time.Duration, carrying bool) (string, error) {
	brief := prompt.Brief{
		Iteration:     a.Iteration,
		Budget:        budget,
		Goal:          g.text,
		Settings:      g.settings,
		Targets:       *g.targets,
		Excused:       g.excused,
		Best:          g.standing.Best,
		Standing:      g.standing.Sections,
		ClaimCounts:   g.targets.Until == "",
		WritesJournal: g.settings.NoWrapup,
		Memory:        g.past.memory,
		Now:           g.past.situation(a, g.project.Repo, g.inbox.Notes(), carrying),
	}
	if objection := g.objection(); objection.Result != "" && a.Unmet.Check != objection.Check {
		brief.Standing += "\n# What the reviewer found missing, when the goal was last called met\n\n" +
			text.Clip(stage.Describe(objection), 8<<10)
	}
	if g.tasks != nil {
		brief.Goal = g.tasks.Ticked(g.text)
		brief.Task = g.tasks.Instructions()
		brief.Now.OpenTasks = g.tasks.OpenTitles()
		brief.ClaimCounts = g.tasks.HangsOnClaim()
	}
	return prompt.Of(g.project).Work(brief)
}

// firstPrompt returns what the next worker would be told, and the plan's outline. It runs and changes nothing.
func firstPrompt(in *cli.Invocation, r command.Request) (words string, outline []string, err error) {
	place := in.Project.Run(r.Settings.Branch)
	past, err := readHistory(place, r.Goal, in.UI.Warn)
	if err != nil {
		return "", nil, err
	}
	checkout, err := workspace.Peek(r.Place(in.Project), past.lastInTree())
	if err != nil {
		return "", nil, err
	}

	r.Settings.Verify = slices.Concat(r.Settings.Verify, r.Settings.Inferred)
	g := &goal{
		text:     r.Goal,
		targets:  r.Targets,
		settings: r.Settings,
		project:  in.Project,
		past:     past,
		inbox:    run.NewInbox(place),
	}
	plan := tasks.SourceOf(r.Place(in.Project), r.Goal, r.Targets.Tasks)
	plan.IsUnwritten = r.Prepare != nil
	if err := g.readPlan(plan); err != nil {
		return "", nil, err
	}

	checkout.Carrying = checkout.Carrying && !past.carriesForAnother()
	attempt, _ := past.standing(goalKey, checkout)
	words, err = g.prompt(attempt, agent.NewMeter(r.Settings, 0).Budget(), checkout.Carrying)
	return words, g.tasks.Outline(), err
}
