package command

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"loopty/internal/agent"
	"loopty/internal/agent/clis"
	"loopty/internal/check"
	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/journal/prompt"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// A PlainLoop starts the plain loop in a host.
type PlainLoop func(context.Context, Host, *cli.Invocation, *config.Loop, *config.Goal) error

// A Prober tests a part of the set-up that the plain loop does not use. It tells found of each thing that it has
// tested, with a detail or else an error.
type Prober func(ctx context.Context, in *cli.Invocation, found func(name, detail string, err error))

// Doctor tests the set-up. To learn whether a start would be refused, it makes one in a host that changes nothing.
func Doctor(start PlainLoop, rehearsal Host, others Prober) cli.Command {
	d := &doctor{others: others}
	d.rehearse = func(ctx context.Context) error { return start(ctx, rehearsal, d.in, &d.loop, &d.goal) }

	return cli.Command{
		Name:     "doctor",
		Summary:  "test git, the settings, the agent and the checks",
		Group:    cli.GroupSetup,
		Settings: []any{&d.loop, &d.goal},
		Action:   d.run,
	}
}

// A doctor goes on past a failure, so that one visit finds them all.
type doctor struct {
	in       *cli.Invocation
	loop     config.Loop
	goal     config.Goal
	rehearse func(context.Context) error
	others   Prober
	results  []diagnosis
}

type doctorReport struct {
	OK     bool        `json:"ok"`
	Checks []diagnosis `json:"checks"`
}

type diagnosis struct {
	Name string `json:"name"`
	// Status is ok, warn or fail.
	Status string `json:"status"`
	Detail string `json:"detail"`
	Hint   string `json:"hint,omitempty"`
}

const probeTimeout = time.Minute

func (d *doctor) run(ctx context.Context, in *cli.Invocation) error {
	d.in = in
	d.git(ctx)

	// With unreadable settings, the agent and the checks would be the defaults and not the user's.
	if d.settings() {
		refusal := d.rehearse(ctx)
		d.agents(ctx)

		lift := d.sandbox(ctx)
		d.checks(ctx)
		lift()

		if repo := in.Project.Repo; repo != nil {
			files, _ := repo.Files("HEAD")
			in.Project.Anchor(d.loop.Protect)
			for _, glob := range text.UnmatchedGlobs(d.loop.Protect, files) {
				d.note("warn", "protect", glob+" matches no tracked file", "a glob with a slash starts at the repository's root")
			}
		}

		// A refused rehearsal gets a line, unless another line has named that fault.
		message := oneLine(stage.AsStop(refusal).Message)
		isNamed := func(r diagnosis) bool { return r.Status == "fail" && r.Detail == message }
		if refusal != nil && !slices.ContainsFunc(d.results, isNamed) {
			d.expect("start", "", refusal)
		}
		d.others(ctx, in, func(name, detail string, err error) { d.expect(name, detail, err) })
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	failed := slices.DeleteFunc(slices.Clone(d.results), func(r diagnosis) bool { return r.Status != "fail" })
	if in.WantsJSON() {
		if err := in.UI.JSON(doctorReport{OK: len(failed) == 0, Checks: d.results}); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return stage.Stopf(stage.Usage, "%s to fix", text.Count(len(failed), "problem"))
	}
	return nil
}

func oneLine(detail string) string { return text.Line(ui.Safe(detail), 2000) }

func (d *doctor) note(status, name, detail, hint string) {
	detail = oneLine(detail)
	d.results = append(d.results, diagnosis{Name: name, Status: status, Detail: detail, Hint: hint})
	if d.in.WantsJSON() || (d.in.Output.Quiet && status == "ok") {
		return
	}

	d.in.UI.Result(fmt.Sprintf("%-5s %-11s %s", status, name, detail))
	if hint != "" {
		d.in.UI.Result(fmt.Sprintf("%17s hint: %s", "", hint))
	}
}

// expect notes the detail, or else the error, and reports whether all was well.
func (d *doctor) expect(name, detail string, err error) bool {
	if err != nil {
		stop := stage.AsStop(err)
		d.note("fail", name, stop.Message, stop.Advice())
		return false
	}
	d.note("ok", name, detail, "")
	return true
}

// probe returns a command's output and exit status, which is 127 if it could not start.
func (d *doctor) probe(ctx context.Context, args []string) (string, int) {
	out := &text.Buffer{Limit: 4000}
	result, err := proc.Run(ctx, proc.Cmd{
		Args:   args,
		Dir:    d.in.Project.Dir,
		Env:    clis.OuterVariables(),
		Stdout: out,
		Stderr: out,
		Budget: probeTimeout,
		Sweep:  true,
	})
	if err != nil {
		return err.Error(), 127
	}
	return out.String(), result.Exit
}

func (d *doctor) git(ctx context.Context) {
	p := d.in.Project
	if p.Repo == nil {
		d.note("warn", "git", "this folder is not in a repository", "run git init, or loopty will")
	} else {
		d.note("ok", "git", p.Repo.Version()+", in "+p.Repo.Root, "")
	}
	d.expect("identity", "git knows whom to commit as", p.Git().CheckIdentity())

	if p.Repo != nil && p.Repo.Signs() {
		d.expect("signing", "git can sign a commit; the key must stay unlocked for the whole run", p.Repo.CheckSigning(ctx))
	}
}

func (d *doctor) settings() bool {
	err := d.in.LoadFiles(d.in.PromptPath())
	if err == nil {
		err = cmp.Or(d.loop.Validate(), prompt.Of(d.in.Project).Check())
	}
	if !d.expect("settings", "valid; loopty --dry-run lists them", err) {
		return false
	}

	// A goal may yet come with -g, and the other flows need no goal file. So the rest is tested as if there were one.
	switch goal := &d.in.Layers.Prompt; {
	case d.in.Settings.Given("goal"):
	case goal.Missing:
		stop := stage.AsStop(goal.Check())
		d.note("warn", "goal", stop.Message, stop.Hint)
		goal.Missing = false
		goal.Goal = "No goal yet."
	default:
		d.expect("goal", text.Line(text.Title(goal.Title()), 80), goal.Check())
	}
	return true
}

func (d *doctor) checks(ctx context.Context) {
	// A run tries the inferred commands before it relies on them, so they refuse no start.
	inferred := d.loop.Inferred
	if len(inferred) > 0 {
		d.note("ok", "verify", "found in the project: "+strings.Join(inferred, "; "), "")
	} else if len(d.loop.Verify) == 0 {
		d.note("warn", "verify", "none is set or found, so work is kept untested",
			"add your test command under verify in .loopty/config.yaml")
	}

	for _, line := range d.loop.Verify {
		switch missing := check.FindProgram(line); {
		case slices.Contains(inferred, line):
		case missing != nil && d.loop.Setup == "":
			d.expect("verify", "", missing)
		default:
			d.check(ctx, "verify", line)
		}
	}

	// A review is not run, since it could call a model.
	for _, line := range d.loop.Review {
		if err := check.FindProgram(line); err != nil {
			d.expect("review", "", err)
		}
	}

	d.check(ctx, "until", d.goal.Until)
	d.check(ctx, "metric", cmp.Or(d.goal.Minimize, d.goal.Maximize))
}

// check runs one of the user's commands. A failing one is only a warning, since fixing it may be the goal.
func (d *doctor) check(ctx context.Context, name, line string) {
	if line == "" || ctx.Err() != nil {
		return
	}

	// The exit status tells what went wrong, so the error is not needed.
	d.in.UI.Phase(name, time.Now().Add(d.loop.CheckTimeout))
	ran, _ := standalone(d.in, d.loop.Checks, "HEAD").Shell(ctx, stage.Command{Line: line})
	d.in.UI.Phase("", time.Time{})

	_, _, scored := text.LastNumber(cmp.Or(strings.TrimSpace(ran.Stdout), ran.Text))
	line = text.Line(line, 80)
	out := text.Line(text.LastLine(ran.Text), 200)

	switch exit := ran.Exit; {
	case ctx.Err() != nil:
	case stage.CannotRun(exit):
		d.note("fail", name, line+" could not run: "+out, "fix the command, or install it on this PATH: "+os.Getenv("PATH"))
	case exit == proc.ExitTimeout:
		d.note("fail", name, line+" ran out of time", "raise --check-timeout")
	case name == "until" && exit == 0:
		d.note("warn", name, line+" passes already, so a run would end at once", "")
	case name == "until":
		d.note("ok", name, line+" does not pass yet", "")
	case name == "metric" && (exit != 0 || !scored):
		d.note("fail", name, fmt.Sprintf("%s gives no baseline (exit %d): %s", line, exit, out),
			"it must exit 0 and print a number")
	case exit != 0:
		d.note("warn", name, fmt.Sprintf("%s exits %d now: %s", line, exit, out),
			"no work is kept until it passes; run it to see why")
	default:
		d.note("ok", name, line+" passes", "")
	}
}

// sandbox says whether a run would be confined. If the settings require that, the checks that follow run inside
// the sandbox until lift is called.
func (d *doctor) sandbox(ctx context.Context) (lift func()) {
	// The checks are tried in the project's folder, wherever a run would work.
	here := d.loop
	here.Worktree = false

	box, err := agent.Confine(ctx, d.in.Project, &here, d.in.Settings)
	switch {
	case err == nil && box.Off != "":
		d.note("warn", "sandbox", "off: "+box.Off, box.Cure)
		return box.Close
	case !d.expect("sandbox", "on; a write outside it failed, as it should", err):
		return func() {}
	}

	// A run would leave the sandbox for a check that works only outside.
	if !here.Sandbox {
		box.Close()
	}
	return box.Close
}

func (d *doctor) agents(ctx context.Context) {
	agents := agent.NewRoster(&d.loop)

	allWork := true
	for _, m := range agents.All() {
		allWork = d.agent(ctx, m) && allWork
	}
	if !allWork {
		return
	}

	for _, notice := range slices.Concat(agents.Notices(), agents.Warnings()) {
		d.note("warn", "agent", notice, "")
	}
}

// agent reports whether an agent can be started.
func (d *doctor) agent(ctx context.Context, m *agent.Member) bool {
	a := m.CLI
	version, login := a.Probes()
	if err := a.Find(d.in.Project.Dir); err != nil || version == nil {
		return d.expect("agent", "the shell command "+text.Line(a.Line(), 80), err)
	}

	out, exit := d.probe(ctx, version)
	if exit != 0 {
		detail := fmt.Sprintf("%s exited %d: %s", strings.Join(version, " "), exit, out)
		d.note("fail", "agent", detail, "install it again, or pass --agent-path")
		return false
	}
	d.note("ok", "agent", a.Name()+" "+text.LastLine(out), "")

	d.login(ctx, a, login)
	return true
}

func (d *doctor) login(ctx context.Context, a *clis.Agent, probe []string) {
	ifItFails := "if a run stops at once, " + a.LoginHint()
	if probe == nil {
		d.note("warn", "login", "not tested: "+a.Name()+" cannot tell without calling a model", ifItFails)
		return
	}

	switch a.ReadLogin(d.probe(ctx, probe)) {
	case clis.LoginFound:
		d.note("ok", "login", a.Name()+" has a login or a key; no model was called to try it", "")
	case clis.LoginMissing:
		d.note("fail", "login", a.Name()+" is not logged in", a.LoginHint())
	case clis.LoginNotFound:
		d.note("warn", "login", a.Name()+" is not logged in, which is fine only with another provider's key", ifItFails)
	case clis.LoginAtCloud:
		d.note("warn", "login", "not tested: "+a.Name()+" uses a cloud's own credentials",
			"if a run stops at once, log in to that cloud")
	}
}
