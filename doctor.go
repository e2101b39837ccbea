package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"loopty/internal/agent"
	"loopty/internal/check"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// A doctor tests the set-up, and goes on past a failure so that one visit finds them all.
type doctor struct {
	in      *invocation
	loop    config.Loop
	goal    config.Goal
	results []diagnosis
}

type diagnosis struct {
	Name string `json:"name"`
	// Status is ok, warn or fail.
	Status string `json:"status"`
	Detail string `json:"detail"`
	Hint   string `json:"hint,omitempty"`
}

const probeTimeout = time.Minute

func doctorCommand() command {
	d := new(doctor)
	return command{name: "doctor", group: groupSetup, summary: "test git, the settings, the agent and the checks",
		settings: []any{&d.loop, &d.goal}, run: d.run}
}

func (d *doctor) run(ctx context.Context, in *invocation) error {
	d.in = in
	d.git()
	// With unreadable settings, the agent and the checks would be the defaults and not the user's.
	if d.settings() {
		d.agent(ctx)
		d.checks(ctx)
		d.tree()
		for _, probe := range in.backlogDoctor(ctx) {
			d.expect(probe.Name, probe.Detail, probe.Err)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	failed := slices.DeleteFunc(slices.Clone(d.results), func(r diagnosis) bool { return r.Status != "fail" })
	if in.wantsJSON() {
		if err := in.ui.JSON(struct {
			OK     bool        `json:"ok"`
			Checks []diagnosis `json:"checks"`
		}{len(failed) == 0, d.results}); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return stage.Stopf(stage.Usage, "%s to mend", text.Count(len(failed), "problem"))
	}
	return nil
}

func (d *doctor) note(status, name, detail, hint string) {
	r := diagnosis{name, status, text.Line(ui.Safe(detail), 2000), hint}
	if d.results = append(d.results, r); d.in.wantsJSON() || (d.in.Quiet && status == "ok") {
		return
	}
	d.in.ui.Result(fmt.Sprintf("%-5s %-11s %s", status, name, r.Detail))
	if hint != "" {
		d.in.ui.Result(fmt.Sprintf("%17s hint: %s", "", hint))
	}
}

// expect notes the detail, or else the error, and reports whether all was well.
func (d *doctor) expect(name, detail string, err error) bool {
	if err == nil {
		d.note("ok", name, detail, "")
	} else {
		stop := stage.AsStop(err)
		d.note("fail", name, stop.Message, stop.Hint)
	}
	return err == nil
}

// probe returns a command's output and exit status, which is 127 if it could not start.
func (d *doctor) probe(ctx context.Context, args []string) (string, int) {
	out := &text.Buffer{Limit: 4000}
	result, err := proc.Run(ctx, proc.Cmd{Args: args, Dir: d.in.project.dir, Env: agent.OuterVariables(),
		Stdout: out, Stderr: out, Budget: probeTimeout, Sweep: true})
	if err != nil {
		return err.Error(), 127
	}
	return out.String(), result.Exit
}

func (d *doctor) git() {
	repo := d.in.project.repo
	if repo == nil {
		d.note("warn", "git", "this folder is not in a repository", "run git init, or loopty will")
		repo = &git.Repo{Root: d.in.project.dir}
	} else {
		d.note("ok", "git", repo.Version()+", in "+repo.Root, "")
	}
	d.expect("identity", "git knows whom to commit as", repo.CheckIdentity())
}

func (d *doctor) settings() bool {
	in := d.in
	in.layers.Config, in.layers.Known = in.project.file("config.yaml"), knownSettings()
	err := in.loadPrompt(in.promptPath())
	if err == nil {
		err = cmp.Or(d.loop.Validate(), in.project.checkPrompts())
	}
	if !d.expect("settings", "valid; loopty --dry-run lists them", err) {
		return false
	}
	if prompt := in.layers.Prompt; prompt.Missing {
		// Only the plain loop needs a goal file.
		stop := stage.AsStop(prompt.Check())
		d.note("warn", "goal", stop.Message, stop.Hint)
	} else {
		d.expect("goal", text.Line(prompt.Title(), 80), prompt.Check())
	}
	return true
}

func (d *doctor) agent(ctx context.Context) {
	a := agent.New(agent.Options{Name: d.loop.Name, Path: d.loop.Path, Args: d.loop.Args, Allow: d.loop.Allow})
	version, login := a.Probes()
	if err := a.Find(d.in.project.dir); err != nil || version == nil {
		d.expect("agent", "the shell command "+text.Line(d.loop.Name, 80), err)
		return
	}
	out, exit := d.probe(ctx, version)
	if exit != 0 {
		d.note("fail", "agent", fmt.Sprintf("%s exited %d: %s", strings.Join(version, " "), exit, out), "install it again, or pass --agent-path")
		return
	}
	d.note("ok", "agent", a.Name()+" "+text.LastLine(out), "")
	if login == nil {
		d.note("warn", "login", "not tested: "+a.Name()+" cannot tell without calling a model", "if a run stops at once, "+a.LoginHint())
	} else if _, exit := d.probe(ctx, login); exit != 0 {
		d.note("fail", "login", a.Name()+" is not logged in", a.LoginHint())
	} else {
		d.note("ok", "login", a.Name()+" has a login or a key; no model was called to try it", "")
	}
	for _, notice := range a.Notices() {
		d.note("warn", "agent", notice, "")
	}
}

func (d *doctor) checks(ctx context.Context) {
	if len(d.loop.Verify) == 0 {
		d.note("warn", "verify", "none is set, so work is kept untested", "add your test command under verify in .loopty/config.yaml")
	}
	for _, line := range d.loop.Verify {
		d.check(ctx, "verify", line)
	}
	for _, line := range d.loop.Review {
		if proc.OffPath(line) { // Running it could call a model.
			d.expect("review", "", cannotRun(line, proc.Program(line)+": not found"))
		}
	}
	d.check(ctx, "until", d.goal.Until)
	d.check(ctx, "metric", cmp.Or(d.goal.Minimize, d.goal.Maximize))
}

func (d *doctor) tree() {
	s, repo := d.loop, d.in.project.repo
	if repo == nil {
		return
	}
	if head, _ := repo.Head(); head != "" && !s.Worktree && !s.IncludeDirty && !s.NoCommit && repo.Edited() {
		d.note("warn", "tree", "tracked files have uncommitted edits; unless loopty carried them, they refuse a start", "commit them, or pass --include-dirty or --worktree")
	}
	files, _ := repo.Files("HEAD")
	d.in.project.anchor(s.Protect)
	for _, glob := range check.Unmatched(s.Protect, files) {
		d.note("warn", "protect", glob+" matches no tracked file", "a glob with a slash starts at the repository's root")
	}
}

// check runs one of the user's commands. A failing one is only a warning: mending it may be the goal.
func (d *doctor) check(ctx context.Context, name, line string) {
	if line == "" || ctx.Err() != nil {
		return
	}
	d.in.ui.Phase(name, time.Now().Add(d.loop.CheckTimeout))
	ran, _ := shellOnly{dir: d.in.project.dir, timeout: d.loop.CheckTimeout, env: append(d.in.ownVariables(), "LOOPTY_ITERATION=0", "LOOPTY_BASE=HEAD",
		"LOOPTY_GOAL_FILE="+d.in.promptPath())}.Shell(ctx, stage.Command{Line: line}) // Its exit status tells what went wrong.
	d.in.ui.Phase("", time.Time{})
	_, _, scored := check.LastNumber(cmp.Or(strings.TrimSpace(ran.Stdout), ran.Text))
	line = text.Line(line, 80)
	out, exit := text.Line(text.LastLine(ran.Text), 200), ran.Exit
	switch {
	case ctx.Err() != nil:
	case stage.CannotRun(exit):
		d.note("fail", name, line+" could not run: "+out, "mend the command, or install it on this PATH: "+os.Getenv("PATH"))
	case exit == proc.ExitTimeout:
		d.note("fail", name, line+" ran out of time", "raise --check-timeout")
	case name == "until" && exit == 0:
		d.note("warn", name, line+" passes already, so a run would end at once", "")
	case name == "until":
		d.note("ok", name, line+" does not pass yet", "")
	case name == "metric" && (exit != 0 || !scored):
		d.note("fail", name, fmt.Sprintf("%s gives no baseline (exit %d): %s", line, exit, out), "it must exit 0 and print a number")
	case exit != 0:
		d.note("warn", name, fmt.Sprintf("%s exits %d now: %s", line, exit, out), "no work is kept until it passes; run it to see why")
	default:
		d.note("ok", name, line+" passes", "")
	}
}
