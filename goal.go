package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"loopty/internal/check"
	"loopty/internal/check/critic"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

//go:embed prompts/work.md
var workTemplate string

type workFacts struct {
	Iteration             int
	Budget, Goal, Context string
}

const goalKey = "goal"

// goalFlowOnly names the loop's settings that mean nothing to a flow with a critic of its own and no wrap-up.
var goalFlowOnly = []string{"max-turns", "wrapup-timeout", "no-wrapup", "no-spin-check", "critic"}

func runCommand() command {
	s, g := new(config.Loop), new(config.Goal)
	return command{name: "run", operands: "[PROMPT_FILE]", group: groupLoop, files: true, settings: []any{g, s},
		summary: "work on the goal, one time-boxed iteration after another",
		run:     func(ctx context.Context, in *invocation) error { return in.runGoal(ctx, s, g) }}
}

func (in *invocation) runGoal(ctx context.Context, s *config.Loop, g *config.Goal) error {
	prompt, replaced, err := in.chooseGoal(ctx, s, g)
	if err != nil {
		return err
	}
	if err := in.applyMetric(s, g); err != nil {
		return err
	}
	o := runOptions{goal: prompt.Goal, goalFile: prompt.Path}
	if replaced {
		o.prepare = func() error { return in.writeGoal(prompt) }
	}
	if s.DryRun {
		return in.dryRun(s, g, o)
	}
	return in.runFlow(ctx, s, o, func(ctx context.Context, l *loop) error {
		st, err := l.goalStage(ctx, g)
		if err == nil {
			_, err = l.Run(ctx, st)
		}
		if err == nil {
			return stage.Stopf(stage.Done, "done: the goal is met")
		}
		return err
	})
}

// chooseGoal returns the prompt, and whether -g has replaced its goal. It names a worktree's branch too.
func (in *invocation) chooseGoal(ctx context.Context, s *config.Loop, g *config.Goal) (prompt config.Prompt, replaced bool, err error) {
	goal, replaced := g.Goal, in.settings.Given("goal")
	if goal == "-" {
		if goal, err = in.readStdin(ctx); err != nil {
			return prompt, false, err
		}
	}
	if replaced {
		if err := in.checkNewGoal(goal); err != nil {
			return prompt, false, err
		}
	}
	withGoal := func() config.Prompt {
		p := in.layers.Prompt
		if replaced {
			p.Goal, p.Missing = strings.TrimSuffix(goal, "\n")+"\n", false
		}
		return p
	}
	if prompt = withGoal(); s.Worktree {
		branch := cmp.Or(s.Branch, "loop/"+text.Slug(prompt.Title()))
		// Goals that run side by side cannot share one prompt file.
		if own := filepath.Join(in.project.run(branch).record, "prompt.md"); prompt.Path == in.project.file("prompt.md") {
			if _, missing := os.Stat(own); missing == nil {
				err = in.loadPrompt(own)
				prompt = withGoal()
			} else if replaced {
				prompt.Path = own
			}
		}
		s.Branch, s.Worktree = branch, true
	}
	return prompt, replaced, cmp.Or(err, prompt.Check())
}

var oneWord = regexp.MustCompile(`^[\w-]+$`)

// checkNewGoal refuses two slips with -g, either of which would quietly do harm.
func (in *invocation) checkNewGoal(goal string) error {
	file := in.layers.Prompt
	if len(in.operands) > 0 && !file.Missing && !git.IsOurs(file.Path) && oneWord.MatchString(goal) {
		return stage.Stopf(stage.Usage, "this would replace the text of %s with the one word %q", in.operands[0], text.Line(goal, 60)).
			Hintf(`put the whole goal in quotes, or if you mean it, name the file with --prompt`)
	}
	if in.layers.Known.HeadsText(goal) {
		return stage.Stopf(stage.Usage, "the goal given to -g starts with a header of settings").Hintf("if they are settings, save it and run loopty FILE; if not, leave out the first --- line")
	}
	return nil
}

// writeGoal keeps the file's header, and a copy of what it held.
func (in *invocation) writeGoal(p config.Prompt) error {
	note := ""
	if old, err := os.ReadFile(p.Path); err == nil && string(old) != p.String() {
		kept := in.project.file("old-goals", time.Now().Format(timeLayout)+"-"+text.Hash(string(old))+".md")
		if err := text.WriteFile(kept, old); err != nil {
			return err
		}
		note = "; the old one is in " + text.Relative(kept)
	}
	path, err := filepath.EvalSymlinks(p.Path)
	if err != nil {
		path = p.Path
	}
	if err := cmp.Or(in.project.hideRecord(), text.WriteFile(path, []byte(p.String()))); err != nil {
		return err
	}
	in.ui.Step(0, "goal", "written to "+text.Relative(p.Path)+note)
	return nil
}

// applyMetric changes the defaults that a metric changes: most attempts at a better score fail, and that is normal.
func (in *invocation) applyMetric(s *config.Loop, g *config.Goal) error {
	switch {
	case g.Minimize != "" && g.Maximize != "":
		return stage.Stopf(stage.Usage, "--minimize and --maximize are both set").Hintf("choose one number to improve")
	case g.Minimize == "" && g.Maximize == "":
		return nil
	}
	if !in.settings.Given("on-fail") {
		s.OnFail = stage.Revert
	}
	if !in.settings.Given("stall-limit") {
		s.StallLimit = 20
	}
	return nil
}

// goalStage is the whole of the goal flow. With a metric, it measures the baseline first.
func (l *loop) goalStage(ctx context.Context, g *config.Goal) (stage.Stage, error) {
	st := stage.Stage{Key: goalKey, Open: true, NeedsClaim: true, Wrapup: true, OnFail: l.settings.OnFail,
		Checks: check.Configured(l, l.repo, l.settings.Checks)}
	if g.Until != "" {
		st.Until = []stage.Check{check.Until(l, g.Until)}
	}
	if line := g.Minimize + g.Maximize; line != "" {
		metric := &check.Metric{Tools: l, Line: line, Maximize: g.Maximize != "", MinGain: g.MinGain}
		if err := l.measureBaseline(ctx, metric); err != nil {
			return st, err
		}
		st.Checks = append(st.Checks, metric.Check(func() float64 { return *l.best }))
	}
	if st.Checks = append(st.Checks, l.reviews()...); l.settings.Critic {
		st.Checks = append(st.Checks, critic.New(critic.Options{Tools: l, Repo: l.repo, Brief: func(stage.Change) (string, error) {
			return "This change is one step toward the goal below. Judge the step: it need not meet the whole goal.\n\n" + l.goal, nil
		}}))
	}
	st.Next = func(a stage.Attempt) (stage.Try, error) {
		recall := l.memory.recall(l.journal.entries, l.control.notes(), a, l.work.carrying())
		prompt, err := l.project.workPrompt(a.Iteration, budget(l.tally, l.settings, time.Since(l.began)), l.goal, describeChecks(l.settings, g, l.best)+recall)
		return stage.Try{Call: stage.Call{Role: stage.Work, Prompt: prompt}}, err
	}
	return st, nil
}

func (p project) workPrompt(iteration int, budget time.Duration, goal, context string) (string, error) {
	return p.render("work", workTemplate, workFacts{iteration, text.Duration(budget), goal, context})
}

// describeChecks tells the agent what its work will have to pass.
func describeChecks(s *config.Loop, g *config.Goal, best *float64) string {
	var rules []string
	for _, line := range s.Verify {
		rules = append(rules, "This must pass: "+line)
	}
	if len(s.Protect) > 0 {
		rules = append(rules, "These may not change: "+strings.Join(s.Protect, ", "))
	}
	score := ""
	if best != nil {
		score = " than " + check.Number(*best)
	}
	if g.Minimize != "" {
		rules = append(rules, fmt.Sprintf("Work is kept only if this prints a lower number%s: %s", score, g.Minimize))
	}
	if g.Maximize != "" {
		rules = append(rules, fmt.Sprintf("Work is kept only if this prints a higher number%s: %s", score, g.Maximize))
	}
	if g.Until != "" {
		rules = append(rules, "The goal is met when this passes: "+g.Until)
	}
	return listing("Checks", rules, 1<<10)
}

// measureBaseline scores the branch. With carried work in the way, the score on record stands;
// if there is none, that work is set aside.
func (l *loop) measureBaseline(ctx context.Context, metric *check.Metric) error {
	w, last := l.work, l.journal.last(anyEntry)
	l.metric = metric
	recorded := last.Baseline != nil && last.Measure == text.Hash(metric.Line)
	if recorded && (w.carrying() || check.TimeUnit(last.Unit) > 0) {
		metric.Unit = &last.Unit
	}
	if recorded && w.carrying() {
		l.best = last.Baseline
		return nil
	}
	refs, err := w.restore(w.base, l.refFor(last.Iteration)+"-undone", false)
	if err != nil {
		return err
	}
	if len(refs) > 0 {
		l.Warn("the carried work is in the way of the baseline; it is taken out, and kept at %s", refs[0])
	}
	baseline := stage.Check{Name: "baseline", Judge: func(ctx context.Context, _ stage.Change) (stage.Verdict, error) { return metric.Measure(ctx) }}
	verdicts, err := l.judge(ctx, []stage.Check{baseline}, stage.Change{Tree: w.tree}, w.head)
	if err != nil {
		return err
	}
	if l.best = verdicts[0].Metric; l.best == nil {
		return stage.Stopf(stage.Usage, "there is no baseline: %s\n%s", verdicts[0].Summary, text.Tail(verdicts[0].Output, 1000)).
			Hintf("the command must exit 0 and print a number before any agent starts")
	}
	return nil
}
