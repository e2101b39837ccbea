package command

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/agent"
	"loopty/internal/agent/clis"
	"loopty/internal/text"
)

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
