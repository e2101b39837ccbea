package command

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/agent"
	"loopty/internal/call"
	"loopty/internal/roster"
	"loopty/internal/sandbox"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// sandbox tests the sandbox. If the settings ask for it, the checks that follow run inside it until lift is called.
func (d *doctor) sandbox(ctx context.Context) (lift func()) {
	if !d.loop.Sandbox {
		if err := sandbox.Test(ctx); err != nil {
			stop := stage.AsStop(err)
			d.note("warn", "sandbox", "off, and not available: "+stop.Message, stop.Advice())
		} else {
			d.note("ok", "sandbox", "off, but it works here; --sandbox turns it on", "")
		}
		return func() {}
	}

	// The checks are tried in the project's folder, wherever a run would work.
	here := d.loop
	here.Worktree = false

	lift, err := call.Confine(ctx, d.in.Project, &here)
	if !d.expect("sandbox", "on; a write outside it failed, as it should", err) {
		return func() {}
	}
	return lift
}

func (d *doctor) agents(ctx context.Context) {
	agents := roster.New(&d.loop)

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
func (d *doctor) agent(ctx context.Context, m *roster.Member) bool {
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

func (d *doctor) login(ctx context.Context, a *agent.Agent, probe []string) {
	ifItFails := "if a run stops at once, " + a.LoginHint()
	if probe == nil {
		d.note("warn", "login", "not tested: "+a.Name()+" cannot tell without calling a model", ifItFails)
		return
	}

	switch a.ReadLogin(d.probe(ctx, probe)) {
	case agent.LoginFound:
		d.note("ok", "login", a.Name()+" has a login or a key; no model was called to try it", "")
	case agent.LoginMissing:
		d.note("fail", "login", a.Name()+" is not logged in", a.LoginHint())
	case agent.LoginNotFound:
		d.note("warn", "login", a.Name()+" is not logged in, which is fine only with another provider's key", ifItFails)
	case agent.LoginAtCloud:
		d.note("warn", "login", "not tested: "+a.Name()+" uses a cloud's own credentials",
			"if a run stops at once, log in to that cloud")
	}
}
