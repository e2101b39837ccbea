package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"loopty/internal/agent"
	"loopty/internal/check"
	"loopty/internal/config"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// runOptions is what a flow adds to the user's settings. The flow sets Branch and Worktree in those.
type runOptions struct {
	// goal is what the run is for. goalFile holds it; if empty, a private copy is made.
	goal, goalFile string
	// from is where a new branch starts; "" is HEAD.
	from string
	// outside lists paths, from the repository's root, that are no part of the tree. A folder ends in a slash.
	outside []string
	// hide names variables that no agent, check or --setup may see.
	hide []string
	// logFile gets a copy of the progress lines.
	logFile   string
	maxSpawns int
	// prepare runs once the lock is held and the start is sure, before the goal is guarded.
	prepare func() error
	// aside is for a command that borrows a run without being one: it has no agent, summary or events.
	aside bool
}

// runFlow opens the run, hands the loop to a flow, and closes the run however that ends.
func (in *invocation) runFlow(ctx context.Context, s *config.Loop, o runOptions, flow func(context.Context, *loop) error) error {
	l := &loop{invocation: in, runOptions: o, settings: s, began: time.Now(), warned: map[string]bool{},
		agent: agent.New(agent.Options{Name: s.Name, Path: s.Path, Args: s.Args, Allow: s.Allow})}
	if !o.aside {
		in.runName, in.notify = cmp.Or(s.Branch, defaultRun), s.Notify
	}
	in.project.anchor(s.Protect)
	if err := cmp.Or(s.Validate(), check.ValidGlobs("protect", s.Protect)); err != nil {
		return err
	}
	if s.DryRun {
		in.runName = ""
		return in.printSettings("")
	}
	if err := l.preflight(); err != nil {
		return err
	}
	if s.Detach {
		return in.detach(ctx, o.goal)
	}
	if err := l.takePlace(); err != nil {
		if stage.AsStop(err).Reason == stage.Locked {
			in.notify = "" // The run that holds the lock has its own to give.
		}
		return err
	}
	defer l.lock.release()
	refuseSuspension(in.ui)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	previous := l.run.readLive()
	if err := l.open(ctx, cancel, previous); err != nil {
		return l.abandon(previous, err)
	}
	err := stage.Contain(func() error { return flow(ctx, l) })
	if o.aside {
		return l.abandon(previous, err)
	}
	return l.close(ctx, stage.AsStop(err))
}

// preflight finds what would stop the run, before anything is started or changed.
func (l *loop) preflight() error {
	if !l.aside {
		if err := l.agent.Find(l.project.dir); err != nil {
			return err
		}
		if err := findChecks(l.settings); err != nil {
			return err
		}
		if err := l.project.checkPrompts(); err != nil {
			return err
		}
	}
	return l.checkPlace()
}

// open finishes what a killed invocation left, and reads the tree and the journal.
func (l *loop) open(ctx context.Context, cancel context.CancelCauseFunc, previous live) (err error) {
	if pid := l.lock.killed; pid != 0 {
		if n := proc.EndMarked(l.lock.mark()); n > 0 {
			l.Warn("a loopty that was killed left processes running; ended %d", n)
		}
		proc.AwaitSpared(pid, 30*time.Second)
		l.repo.ClearLocks(l.lock.killedSince, previous.Branch)
		stale, _ := filepath.Glob(filepath.Join(os.TempDir(), l.scratchPrefix()+"*"))
		for _, dir := range stale {
			_ = os.RemoveAll(dir)
		}
	}
	if err := cmp.Or(l.project.hideRecord(), os.MkdirAll(l.run.private("scratch"), 0o700)); err != nil {
		return err
	}
	l.logs = newLogs(l.run)
	l.control = l.run.newControl()
	if err := l.recoverFrom(ctx, previous); err != nil {
		return err
	}
	if err := l.openTree(ctx); err != nil {
		return err
	}
	if w := l.work; w.carrying() {
		carried, err := w.Change(w.base, w.tree)
		if err = cmp.Or(err, l.notePrivate(carried)); err != nil {
			return err
		}
	}
	if l.prepare != nil {
		if err := l.prepare(); err != nil {
			return err
		}
	}
	if err := l.startGuard(); err != nil {
		return err
	}
	if err := l.copyProgress(); err != nil {
		return err
	}
	l.control.start(ctx, cancel)
	go l.run.beat(ctx)
	l.firstHead = l.work.head
	l.state = live{Process: proc.Self(), Phase: "start", Iteration: l.journal.highest, Dir: l.dir, Branch: l.work.branch,
		Goal: text.Line(l.safe(config.Prompt{Goal: l.goal}.Title()), 200), Verify: l.settings.Verify}
	if named := l.layers.Prompt.Path; named == l.goalFile && named != l.project.file("prompt.md") {
		l.state.GoalFile = named
	}
	if !l.aside {
		l.announceStart()
	}
	return l.saveLive()
}

// readRecord loads the journal, and keeps only its latest entries whole.
func (l *loop) readRecord() (err error) {
	if l.journal, err = readJournal(l.run.journalDir(), l.warnOnce); err != nil {
		return err
	}
	l.memory = newMemory(l.goal, l.journal.entries)
	l.guard = &guard{run: l.run, files: map[string]original{}}
	l.forgetOlder()
	return nil
}

func (l *loop) startGuard() (err error) {
	if l.goalFile == "" {
		l.goalFile = l.Scratch("goal.md")
		if err := os.WriteFile(l.goalFile, []byte(l.goal), 0o600); err != nil {
			return err
		}
	}
	var files, folders, recent []string
	// A run in a worktree shares the project's files with other runs, and with their user.
	if !l.settings.Worktree {
		files = []string{l.goalFile, l.project.file("prompt.md"), l.project.file("config.yaml"), l.project.file(".gitignore"), l.run.summaryFile()}
		folders = []string{l.project.file("prompts")}
	} else if filepath.Dir(l.goalFile) == l.run.record {
		files = []string{l.goalFile}
	}
	for _, e := range l.journal.entries[max(len(l.journal.entries)-recalled, 0):] {
		recent = append(recent, filepath.Join(l.journal.dir, e.File))
	}
	l.guard, err = newGuard(l.run, files, folders, recent)
	for _, other := range l.project.runs() {
		if _, missing := os.Stat(other.journalDir()); missing == nil && err == nil && !l.settings.Worktree {
			l.guard.others = append(l.guard.others, other)
		}
	}
	return err
}

// copyProgress keeps the progress lines for `loopty logs`. The files stay open until loopty exits.
func (l *loop) copyProgress() error {
	var copies []io.Writer
	for _, path := range slices.DeleteFunc([]string{l.run.progressLog(), l.logFile}, func(p string) bool { return p == "" }) {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		copies = append(copies, f)
	}
	l.ui.CopyTo(copies...)
	return nil
}

func (l *loop) announceStart() {
	l.emit(event{Event: "start", PID: os.Getpid()})
	l.step("start", fmt.Sprintf("%s on %s: %s", l.agent.Name(), cmp.Or(l.work.branch, "a detached HEAD"), text.Line(l.state.Goal, 100)))
	if last := l.journal.last(anyEntry); l.settings.Resume && last.File != "" {
		l.Say("resuming from %s", headline(last))
	} else if l.settings.Resume {
		l.Say("there is nothing to resume; starting at iteration 1")
	}
	for _, notice := range l.agent.Notices() {
		l.Say("%s", notice)
	}
	if globs := l.settings.Protect; len(globs) > 0 {
		files, _ := l.work.Files(l.work.tree)
		for _, glob := range check.Unmatched(globs, files) {
			l.Warn("--protect %s matches no tracked file; a glob with a slash starts at the repository's root", glob)
		}
	}
	if theirs := slices.Sorted(maps.Keys(l.work.stamps)); len(theirs) > 0 {
		l.Say("your untracked files are never committed or removed, but the checks do see them: %s", text.List(theirs))
	}
}

// abandon lets go of a run that did not start, or was only borrowed, leaving its last ending as it was.
func (l *loop) abandon(previous live, err error) error {
	l.ui.Phase("", time.Time{})
	if l.state.Process.PID != 0 && l.state.Pending == nil {
		if previous.Pending = nil; previous.Reason == "" {
			previous.Reason, previous.Code = stage.Signalled, stage.ExitInterrupted
		}
		err = cmp.Or(err, l.run.writeLive(previous))
	}
	return err
}

// close writes the summary and the last screen. A failure here outranks an ending that was no fault.
func (l *loop) close(ctx context.Context, stop *stage.Stop) error {
	l.ui.Phase("", time.Time{})
	stop.Message = cmp.Or(stop.Message, "done")
	warning, err := l.guard.checkAll()
	if warning != "" {
		l.Warn("%s", warning)
	}
	err = errors.Join(err, l.writeSummary(stop))
	if err == nil && l.state.Pending == nil && l.totals.Iterations > 0 {
		l.trackLater(l.run.summaryFile())
		err = l.commitRecord(ctx, "Record the end of the run")
	}
	if err != nil && stop.Code != stage.ExitInternal {
		stop = stage.AsStop(err)
	}
	l.ui.Phase("", time.Time{})
	l.closing = append(l.lastScreen(stop), l.closing...)
	l.state.Reason, l.state.Code, l.state.Message = stop.Reason, stop.Code, text.Line(l.safe(stop.Message), 300)
	_ = l.saveLive() // Without it the run looks killed, and the next invocation copes with that.
	return stop
}
