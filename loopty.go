// Loopty runs a coding agent in a loop, and decides by its own checks what is kept.
//
// The seven files here are the whole of that loop, and each uses only those below it:
//
//	loopty.go     the commands, and one run from its lock to its last screen
//	goal.go       the plain loop's command and stage
//	loop.go       repeat a stage until it passes or a rule stops it
//	iteration.go  one try: work, snapshot, check, describe, land
//	lock.go       one run to a checkout, and taking over from one that was killed
//	journal.go    open and close entries, the wrap-up agent, and feeding journals back
//	spin.go       when a run is going nowhere
package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"slices"

	"loopty/internal/agent"
	"loopty/internal/check"
	"loopty/internal/check/panel"
	"loopty/internal/check/secret"
	"loopty/internal/cli"
	"loopty/internal/command"
	"loopty/internal/command/report"
	"loopty/internal/config"
	"loopty/internal/flow"
	"loopty/internal/journal"
	"loopty/internal/proc"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
	"loopty/internal/workspace/keep"
	"loopty/internal/workspace/redirect"
)

// version is also in the plugin's manifest. A test keeps the two equal.
var version = "0.4.0"

//go:embed prompt.md.example
var exampleGoal string

//go:embed internal/journal/prompt/*.md internal/check/*/*.md internal/flow/*/*.md internal/flow/*/prompts
var prompts embed.FS

// main lists the commands in the order of the help. Those that need the loop are handed openRun.
func main() {
	os.Exit(cli.Main(version, []cli.Command{
		runCommand(openRun),
		command.Status(),
		command.Logs(),
		command.Report(),
		command.Stop(endOrphans),
		command.Steer(),
		command.Wait(),
		command.Undo(openRun),
		command.Join(),
		command.Clean(),
		command.Init(exampleGoal),
		command.Doctor(runGoal, rehearse, flow.ProbeBacklog),
		command.Check(),
		flow.List(),
		flow.Ship(openRun),
		flow.Watch(),
		flow.Approve(),
		command.Slash(),
		cli.Help(prompts),
		cli.Manual(),
		flow.Spec(openRun),
		flow.Feature(openRun),
		flow.Bugfix(openRun),
		flow.Product(openRun),
	}))
}

// openRun opens a run, hands the loop to a flow, and closes the run however that ends.
func openRun(ctx context.Context, in *cli.Invocation, r command.Request, stages command.Flow) error {
	s := r.Settings
	if !r.BorrowOnly {
		in.Events.Begin(in.Project.Run(s.Branch).Name)
		in.Events.Notify = s.Notify
	}
	r.InferChecks(in)
	if s.DryRun {
		return dryRun(in, r)
	}

	meter := agent.NewMeter(s, r.MaxSpawns)
	meter.CapByDefault(in.Settings)
	if err := r.Preflight(ctx, in.Project); err != nil {
		return err
	}

	given := in.Settings
	if r.BorrowOnly {
		given = nil
	}
	sandbox, err := agent.Confine(ctx, in.Project, s, given)
	if err != nil {
		return err
	}
	defer sandbox.Close()
	if r.Pushes {
		sandbox.AllowForPush(in.Project.Git())
	}

	if s.Detach {
		return in.Detach(ctx, r.Goal)
	}

	w, held, err := takePlace(in, r)
	if err != nil {
		if stage.AsStop(err).Reason == stage.Locked {
			in.Events.Notify = "" // The run that holds the lock has its own notices to give.
		}
		return err
	}
	defer held.release()
	cli.RefuseSuspension(in.UI)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	l := newLoop(in, r, w, held, meter)
	l.shell.Sandbox = sandbox
	l.agent.Sandbox = sandbox
	previous := w.Run.ReadLive()
	held.clearUp(ctx, w, previous.Branch)
	if err := open(ctx, in, l, r, previous); err != nil {
		return abandon(l, previous, err)
	}
	defer w.Close()

	stopBeating, err := proc.Heartbeat(w.Run.HeartbeatFile())
	if err != nil {
		return abandon(l, previous, fmt.Errorf("starting the run's heartbeat: %w", err))
	}
	defer stopBeating()

	if err := start(ctx, cancel, in, l, r); err != nil {
		return abandon(l, previous, err)
	}

	firstHead, firstBase := w.Head(), w.Base()
	l.panel = panel.New(l.judge, l, l.shell, l.targets)
	defer l.panel.Close()

	err = stage.Contain(func() error {
		if !r.BorrowOnly {
			if err := l.panel.Start(ctx); err != nil {
				return err
			}
		}
		return stages(ctx, l)
	})
	if r.BorrowOnly {
		return abandon(l, previous, err)
	}

	stop := closeRun(ctx, l, stage.AsStop(err))
	in.Closing = slices.Concat(lastScreen(l, r, firstHead, firstBase, stop), l.panel.Closing(), in.Closing)
	if isPlainLoop := r.Targets != nil; isPlainLoop && l.journal.tally.kept > 0 {
		in.Closing = append(in.Closing, l.panel.Unchecked()...)
	}
	return stop
}

// dryRun prints the settings and the first prompt. It writes nothing but a goal given with -g.
func dryRun(in *cli.Invocation, r command.Request) error {
	in.Events.Mute()
	if err := r.Validate(in.Project); err != nil {
		return err
	}
	words, outline, err := firstPrompt(in, r)
	if err != nil {
		return err
	}

	if r.Prepare != nil {
		if state := in.Project.Run(r.Settings.Branch).ReadLive(); state.Running() {
			return run.LockedBy(state.Process.PID)
		}
		if err := r.Prepare(); err != nil {
			return err
		}
	}
	return in.PrintDryRun(words, outline...)
}

// rehearse is the plain loop's start, up to the first step that would change anything. It is what doctor asks.
func rehearse(ctx context.Context, in *cli.Invocation, r command.Request, _ command.Flow) error {
	r.InferChecks(in)
	past, err := readHistory(in.Project.Run(r.Settings.Branch), r.Goal, journal.Quietly)
	if err != nil {
		return err
	}

	if err := workspace.Foresee(r.Place(in.Project), past.lastInTree()); err != nil {
		return err
	}
	if err := r.Preflight(ctx, in.Project); err != nil {
		return err
	}
	_, _, err = firstPrompt(in, r)
	return err
}

// takePlace locks the checkout that the run works in.
func takePlace(in *cli.Invocation, r command.Request) (*workspace.Workspace, *lock, error) {
	w, release, err := r.MakePlace(in)
	if err != nil {
		return nil, nil, err
	}
	defer release()

	held, err := takeLock(w)
	return w, held, err
}

// newLoop puts the parts of a run together. The journal is added when the run is opened.
func newLoop(in *cli.Invocation, r command.Request, w *workspace.Workspace, held *lock, meter *agent.Meter) *loop {
	s, reporter := r.Settings, w.Progress
	box := run.NewInbox(w.Run)
	logs := agent.NewTranscripts(w.Run)
	env := agent.Env{
		Hide:      slices.Concat(r.Hide, in.OwnVariables(), in.WithheldTokens()),
		Mark:      held.mark(),
		GoalFile:  cmp.Or(r.GoalFile, w.Run.GoalCopy()),
		Checkouts: redirect.Checkouts{User: w.Project.Repo.Root, Run: w.Repo().Root, RunGitDir: w.Repo().GitDir},
	}
	w.HookEnv = env.Hide

	return &loop{
		goal:     r.Goal,
		settings: s,
		targets:  cmp.Or(r.Targets, new(config.Goal)),
		work:     w,
		meter:    meter,
		inbox:    box,
		progress: reporter,
		shell:    &check.Shell{Settings: s, Env: env, Work: w, Progress: reporter, Logs: logs, Subproject: in.Subproject},
		agent: &agent.Agent{
			Roster:   agent.NewRoster(s),
			Settings: s,
			Work:     w,
			Env:      env,
			Meter:    meter,
			Progress: reporter,
			Inbox:    box,
			Logs:     logs,
		},
		judge: &check.Judge{
			Work:      w,
			Guard:     w.Ledger,
			RepoWatch: workspace.NewRepoWatch(w),
			Progress:  reporter,
			Verbose:   in.Output.Verbose,
		},
	}
}

// open finishes what a killed invocation left, goes to the run's branch, and reads the journal and the checkout.
func open(ctx context.Context, in *cli.Invocation, l *loop, r command.Request, previous run.Live) error {
	w := l.work
	if err := w.Project.HideRecord(); err != nil {
		return err
	}
	if err := os.MkdirAll(w.Run.ScratchDir(), 0o700); err != nil {
		return fmt.Errorf("making the run's private folder: %w", err)
	}

	if pending, midCommit := leftUndone(previous, w.Run); pending != nil || midCommit || w.Run.LostLive() {
		// That iteration was another invocation's. With a journal of its own, it counts toward none of this one's caps.
		theirs, err := openJournal(w, l.inbox, r.Goal)
		if err != nil {
			return err
		}
		if err := takeOver(ctx, previous, theirs); err != nil {
			return err
		}
	}

	if err := w.Enter(func() error { return l.shell.SetUp(ctx, w.Dir()) }); err != nil {
		return err
	}
	if err := w.FindJournal(in.Settings.Given("track-journal")); err != nil {
		return err
	}

	j, err := openJournal(w, l.inbox, r.Goal)
	if err != nil {
		return err
	}
	l.journal = j
	if j.past.log.Latest().Goal == j.past.goal.Hash {
		l.shell.Sandbox.GoOn(previous, r.Settings.Verify)
	}

	if err := w.Open(ctx, j.past.lastInTree()); err != nil {
		return err
	}
	j.noticePerson()

	// Only now is the head free of what a killed agent committed.
	secret.ForgetTracked(w.Repo(), w.Head())
	return nil
}

// start guards the goal, listens to other shells, and tells them that the run is live.
func start(ctx context.Context, cancel context.CancelCauseFunc, in *cli.Invocation, l *loop, r command.Request) error {
	w := l.work
	if r.Prepare != nil {
		if err := r.Prepare(); err != nil {
			return err
		}
	}
	if err := startGuard(l, r); err != nil {
		return err
	}
	if err := l.progress.KeepLog(r.LogFile); err != nil {
		return err
	}

	l.inbox.Start(ctx, cancel)

	*w.Live = run.Live{
		Process:    proc.Self(),
		Phase:      progress.StartPhase,
		Iteration:  l.journal.past.log.Highest,
		Dir:        w.Dir(),
		Branch:     w.Branch(),
		Goal:       l.journal.past.goal.Title,
		GoalNumber: l.journal.past.goal.Number,
		Verify:     r.Settings.Verify,
		Sandbox:    proc.Confining(),
		Writable:   r.Settings.Writable,
	}
	if isNamed := r.GoalFile == in.Layers.Prompt.Path && r.GoalFile != w.Project.GoalFile(); isNamed {
		l.work.Live.GoalFile = r.GoalFile
	}

	if isPlainLoop := r.Targets != nil; isPlainLoop {
		if err := l.journal.past.goal.SaveWording(w.Run, r.Goal); err != nil {
			return err
		}
	}
	if !r.BorrowOnly {
		w.Run.ForgetRefusal()
		announceStart(l)
	}
	if r.OnStart != nil {
		if err := r.OnStart(l); err != nil {
			return err
		}
	}
	return w.Run.SaveLive(w.Live)
}

func startGuard(l *loop, r command.Request) error {
	goalFile := l.agent.Env.GoalFile
	if r.GoalFile == "" {
		if err := os.WriteFile(goalFile, []byte(r.Goal), 0o600); err != nil {
			return fmt.Errorf("saving the goal for the checks: %w", err)
		}
	}

	return l.judge.Guard.Start(keep.Scope{
		Project:    l.work.Project,
		GoalFile:   goalFile,
		InWorktree: r.Settings.Worktree,
		Recent:     l.journal.recentFiles(),
	})
}

func announceStart(l *loop) {
	w, worker := l.work, l.agent.Roster.First(stage.Work).CLI
	l.progress.Events.Emit(progress.Event{Kind: progress.Started, PID: os.Getpid()})
	title := text.Line(text.Title(l.work.Live.Goal), 100)
	l.progress.Log("start", fmt.Sprintf("%s on %s: %s", worker.Name(), workspace.Name(w.Branch()), title))

	switch last := l.journal.past.log.Latest(); {
	case l.settings.Resume && last.File != "":
		l.Say("resuming from %s", journal.Headline(last))
	case l.settings.Resume:
		l.Say("there is nothing to resume; starting at iteration 1")
	}
	l.agent.Announce()

	if globs := l.settings.Protect; len(globs) > 0 {
		files, _ := w.Repo().Files(w.Tree())
		for _, glob := range text.UnmatchedGlobs(globs, files) {
			l.Warn("--protect %s matches no tracked file; a glob with a slash starts at the repository's root", glob)
		}
	}
	w.WarnOfMissing(l.goal)
	if theirs := w.UsersFiles(); len(theirs) > 0 {
		l.Say("your untracked files are never committed or removed, but the checks do see them: %s", text.List(theirs))
	}
}

// abandon lets go of a run that did not start, or was only borrowed, and leaves its last ending as it was.
func abandon(l *loop, previous run.Live, failure error) error {
	l.progress.ClearLine()

	state := l.work.Live
	if hasOverwritten := state.Process.PID != 0; !hasOverwritten || state.Pending != nil {
		return failure
	}

	previous.Pending = nil
	if undoOpenedATask := state.Tasks != nil; undoOpenedATask {
		previous.Tasks, previous.Task = state.Tasks, state.Task
	}
	if previous.Reason == "" {
		previous.Reason = stage.Signalled
		previous.Code = stage.ExitInterrupted
	}
	err := l.work.Run.SaveLive(&previous)
	return cmp.Or(failure, err)
}

// closeRun writes the summary and the ending. A failure here outranks an ending that was no fault.
func closeRun(ctx context.Context, l *loop, stop *stage.Stop) *stage.Stop {
	l.progress.ClearLine()
	stop.Message = cmp.Or(stop.Message, "done")

	guardErr := l.judge.Guard.CheckAll()
	summaryErr := l.journal.summarize(ctx, *stop, l.meter.Elapsed())
	if err := errors.Join(guardErr, summaryErr); err != nil && stop.Code != stage.ExitInternal {
		stop = stage.AsStop(err)
	}
	l.progress.ClearLine()

	state := l.work.Live
	state.Reason = stop.Reason
	state.Code = stop.Code
	state.Message = text.Line(l.progress.Safe(stop.Message), 300)
	_ = l.work.Run.SaveLive(state) // Without it the run looks killed, and the next invocation copes with that.
	return stop
}

// lastScreen says what the invocation did, and what to type next.
func lastScreen(l *loop, r command.Request, firstHead, firstBase string, stop *stage.Stop) []string {
	screen := report.LastScreen{
		Run:     l.work.Run,
		Totals:  l.journal.totals,
		Elapsed: l.meter.Elapsed(),
		From:    firstHead,
		To:      l.work.Head(),
		Latest:  l.journal.past.log.Latest(),
		Notes:   l.journal.forTheUser,
		Tasks:   l.work.Live.Tasks,
		Changed: l.work.KeptSince(firstHead, firstBase),
		Ending:  *stop,
	}
	if l.settings.Worktree && !r.MergesItself {
		screen.ToMerge = l.work.Branch()
	}
	return screen.Lines()
}
