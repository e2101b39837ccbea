package agent

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/proc/sandbox"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// This file decides whether a run is confined. A sandbox that the user asked for is required, and the run stops
// where it cannot be had. Otherwise the run is confined where that works, and says why where it does not.

// A Sandbox is the confinement of one run, which may be none.
type Sandbox struct {
	// Off says why the run starts unconfined, and Cure what would change that. Both are empty if it is confined.
	Off, Cure string

	// lift ends the confinement. It is nil if there is none.
	lift       func()
	isRequired bool
	// isSettled is set once an agent has had a hand in the files. From then on nothing is tried outside.
	isSettled bool
	// ignored names the settings of tracked files that would have loosened it.
	ignored []string
}

// Confine turns the sandbox on until Close is called, if the settings ask for it or it is likely to work.
// given tells where the settings came from. It is nil if they are those of an earlier run, which decided already.
func Confine(ctx context.Context, p run.Project, s *config.Loop, given config.Set) (*Sandbox, error) {
	box := &Sandbox{isRequired: s.Sandbox, isSettled: given == nil}
	for _, setting := range given {
		if len(setting.Ignored) > 0 {
			box.ignored = append(box.ignored, fmt.Sprintf("%s in %s", setting.Name, text.List(setting.Ignored)))
		}
	}

	if !box.isRequired {
		if box.Off, box.Cure = whyOff(s, given); box.Off != "" {
			return box, nil
		}
	}

	policy, err := policyFor(p, s, given)
	if err != nil {
		return nil, err
	}

	box.lift, err = sandbox.Confine(ctx, policy)
	if err != nil && !box.isRequired && ctx.Err() == nil {
		stop := stage.AsStop(err)
		box.Off, box.Cure = stop.Message, stop.Hint
		return box, nil
	}
	return box, err
}

// whyOff returns the reason not to confine a run that did not ask for it, or "" if there is none.
func whyOff(s *config.Loop, given config.Set) (why, cure string) {
	if given == nil {
		return "the run had none", ""
	}
	if given.Given("sandbox") {
		origin := given.Find("sandbox").Origin
		if given.Source("sandbox") >= config.Variable {
			origin += "=false"
		}
		return origin + " turns it off", "--sandbox turns it on"
	}

	isCommand := func(m *Member) bool { return m.CLI.IsCommand() }
	if slices.ContainsFunc(NewRoster(s).All(), isCommand) {
		return "loopty does not know which folders a command needs as its agent", "--sandbox confines it all the same"
	}
	if runtime.GOOS != "linux" {
		return "it has never been tried on this system", "--sandbox tries it"
	}
	return "", ""
}

// Close ends the confinement.
func (b *Sandbox) Close() {
	if b.lift != nil {
		b.lift()
		b.lift = nil
	}
}

// AllowForPush gives up a sandbox that nobody asked for, if no push could get through it. Git LFS uploads its files
// from a hook, and a confined hook has no login.
func (b *Sandbox) AllowForPush(repo *git.Repo) {
	if b.lift == nil || b.isRequired || len(repo.RemoteURLs()) == 0 || !repo.HasLFSFiles() {
		return
	}

	b.Close()
	b.Off = "Git LFS needs your login to push, and the sandbox would hide it"
	b.Cure = "--sandbox confines the run all the same, and --writable gives a login back"
}

// GoOn takes over from the last invocation, whose agents have worked on the same goal. If they were confined,
// what they wrote gets no way out through a new start. Only new checks do.
func (b *Sandbox) GoOn(last run.Live, verify []string) {
	if last.Sandbox && slices.Equal(last.Verify, verify) {
		b.isSettled = true
	}
}

// agentChoices are the settings that say which agents and models a run uses.
var agentChoices = []string{"agent", "agent-arg", "model", "role-model", "role-agent", "fallback"}

// policyFor says what the sandbox of a run allows.
func policyFor(p run.Project, s *config.Loop, given config.Set) (sandbox.Policy, error) {
	run := p.Run(s.Branch)
	policy := sandbox.Policy{Tree: p.Git().Root, Record: p.File(), TempPrefix: run.TempPrefix()}
	if p.Repo != nil {
		policy.ReadOnly = []string{p.Repo.Root, p.Repo.GitDir, p.Repo.CommonDir}
	}
	if p.Repo != nil && s.Worktree {
		worktree, err := p.WorktreeFor(run, s.WorktreeDir)
		if err != nil {
			return sandbox.Policy{}, err
		}

		policy.Tree = worktree
		policy.Record = filepath.Join(worktree, p.Relative(p.File()))
		policy.ReadOnly = append(policy.ReadOnly, filepath.Dir(worktree)) // Other runs work there.
	}

	if err := addAgents(&policy, p, s, given); err != nil {
		return sandbox.Policy{}, err
	}

	var err error
	policy.Writable, err = sandbox.Named(s.Writable, p.Dir)
	return policy, err
}

// addAgents opens the folders of the run's agents, and leaves them the logins that they need. If a flag or
// a variable asked for the sandbox, nothing that a tracked file says can bring a login back.
func addAgents(policy *sandbox.Policy, p run.Project, s *config.Loop, given config.Set) error {
	isStrict := given.Source("sandbox") >= config.Variable

	words := slices.Concat(s.RoleModel, s.RoleAgent, s.Fallback, s.Args, []string{s.Name, s.Model})
	if isStrict {
		words = given.OwnValues(agentChoices...)
	}
	inProject := func(name string) string {
		path := filepath.Join(p.Dir, name)
		if isStrict && p.Repo != nil && p.Repo.Tracks(path) {
			return ""
		}
		return path
	}

	for _, m := range NewRoster(s).All() {
		state, logins := m.CLI.Needs(inProject, words...)
		policy.State = append(policy.State, state...)

		namesIt := func(word string) bool { return strings.Contains(word, m.CLI.Line()) }
		switch {
		case slices.ContainsFunc(words, namesIt), !isStrict:
			policy.Logins = append(policy.Logins, logins...)
		case m.CLI.ForgeToken() != "":
			return stage.Stopf(stage.Usage, "a tracked file chose an agent that would get your GitHub token: %s",
				text.Line(m.CLI.Line(), 100)).
				Hintf("name that agent yourself, with --agent, --role-agent or --fallback")
		}
	}
	return nil
}

// The rest of this file deals with a command of the user's that the sandbox may have made fail.
//
// A sandbox that is only on by default gives way to a command that works only outside. A required one stops the run,
// and nothing is ever tried outside it. Both hold only until the first agent has started: after that the failure may
// be the agent's doing, and is just what the sandbox is for.

// A Trial is one such command.
type Trial struct {
	Line string
	// IsUntouched says that no agent has had a hand in the files that it runs on.
	IsUntouched bool
	// ShouldPass says that a failure is worth a second run, even if nothing in its output points at the sandbox.
	ShouldPass bool
	// Run runs it. again is set from the second time on.
	Run func(again bool) (stage.Output, error)
}

// Try runs a command, and returns the output of the run that counts. Whoever reads its stream has seen only the first.
func (b *Sandbox) Try(ctx context.Context, w *workspace.Workspace, t Trial) (stage.Output, error) {
	inside, err := t.Run(false)
	hasFailed := inside.Exit != 0 && !inside.TimedOut && ctx.Err() == nil
	if b.lift == nil || !hasFailed {
		return inside, err
	}

	wall := sandbox.Wall(inside.Text)
	isBeforeAgents := t.IsUntouched && !b.isSettled
	line := text.Line(t.Line, 100)

	switch {
	case !isBeforeAgents && wall != "":
		w.Progress.WarnOnce("a command failed to reach something outside the sandbox; if it should, %s", sandbox.Cure)
		return inside, err
	case b.isRequired && wall != "":
		return inside, stage.Stopf(stage.Usage, "before any agent started, `%s` failed in the sandbox: %s", line, wall).
			Hintf("%s", sandbox.Cure)
	case !isBeforeAgents, b.isRequired, wall == "" && !t.ShouldPass:
		return inside, err
	}

	w.Progress.Log("sandbox", line+" failed, and is tried outside")
	outside, isNeeded := t.tryOutside(wall != "")
	if !isNeeded || ctx.Err() != nil {
		return inside, cmp.Or(context.Cause(ctx), err)
	}

	b.Close()
	w.Live.Sandbox = false
	w.Progress.Warn("no sandbox: `%s` works only outside it (%s); --writable PATH gives it what it needs inside",
		line, cmp.Or(wall, text.Line(text.LastLine(inside.Text), 200), "it did not say why"))
	return outside, nil
}

// tryOutside runs a command that has failed inside, and reports whether the sandbox was the cause.
func (t Trial) tryOutside(metWall bool) (_ stage.Output, isNeeded bool) {
	resume := proc.Confine(nil)
	outside, err := t.Run(true)
	resume()

	switch {
	case err != nil || outside.TimedOut:
		return outside, false
	case outside.Exit != 0:
		// It has faults of its own. It could still never pass inside, if only there it meets a wall.
		return outside, metWall && sandbox.Wall(outside.Text) == ""
	case metWall:
		return outside, true
	}

	// With no sign of a wall it may simply be flaky, which is no reason to give the sandbox up.
	again, _ := t.Run(true)
	return outside, again.Exit != 0
}
