package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"loopty/internal/agent/clis"
	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/proc"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
	"loopty/internal/workspace/keep"
)

// A lock keeps a checkout to one run. The kernel holds it, so it cannot go stale, and it is in
// the git folder, so an agent that deletes .loopty/ does not release it.
//
// The file holds the holder's pid, and is emptied on release. A pid in a free lock is that of a run that was killed.
type lock struct {
	file *flock.Flock
	// scriptLock is loopty.sh's lock, held as well so that the two respect each other. A worktree has none.
	scriptLock string

	// killed is the pid of the last holder if that one never let go.
	killed int
}

func lockOf(checkout *git.Repo) *lock { return &lock{file: flock.New(run.LockFile(checkout))} }

func takeLock(w *workspace.Workspace) (*lock, error) {
	l := lockOf(w.Repo())
	if !w.Settings.Worktree {
		l.scriptLock = w.Project.PIDFile()
	}
	if err := l.acquire(); err != nil {
		return nil, err
	}

	if pid := readPID(l.scriptLock); pid != os.Getpid() && isLooptyScript(proc.Arguments(pid)) {
		_ = l.file.Unlock()
		return nil, run.LockedBy(pid).Hintf("it is loopty.sh; let it finish, or end it with kill %d", pid)
	}

	path := l.file.Path()
	l.killed = readPID(path)
	if err := os.WriteFile(path, pidLine(), 0o600); err != nil {
		return nil, fmt.Errorf("taking the lock: %w", err)
	}

	// Only the lock's holder writes the ledger, so what is read now stays true.
	w.Ledger = keep.Open(w.Run, w.Repo().Root, w.Progress.Warn)
	w.Ledger.AfterCheck = l.holdScriptLock
	w.Ledger.CameFromGit = w.CameFromGit
	return l, l.holdScriptLock()
}

func (l *lock) acquire() error {
	if err := os.MkdirAll(filepath.Dir(l.file.Path()), 0o700); err != nil {
		return fmt.Errorf("taking the lock: %w", err)
	}

	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		got, err := l.file.TryLock()
		if err != nil {
			return fmt.Errorf("taking the lock: %w", err)
		}
		if got {
			return nil
		}

		// The holder may not have written its pid yet.
		pid := readPID(l.file.Path())
		if holderIsKnown := proc.Arguments(pid) != nil; holderIsKnown || time.Since(began) > 2*time.Second {
			return run.LockedBy(pid)
		}
	}
}

// holdScriptLock is called again after every agent, which may have deleted the file.
func (l *lock) holdScriptLock() error {
	if l.scriptLock == "" || readPID(l.scriptLock) == os.Getpid() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(l.scriptLock), 0o777); err != nil {
		return fmt.Errorf("taking the lock: %w", err)
	}
	return os.WriteFile(l.scriptLock, pidLine(), 0o666)
}

// release leaves the file in place, since one that was deleted could be locked by two runs at once.
func (l *lock) release() {
	if l.scriptLock != "" {
		_ = os.Remove(l.scriptLock)
		_ = os.Remove(filepath.Dir(l.scriptLock))
	}
	_ = os.Truncate(l.file.Path(), 0)
	_ = l.file.Unlock()
}

// isLooptyScript tells loopty.sh from whatever else now has its pid.
func isLooptyScript(args []string) bool {
	if len(args) == 0 {
		return false
	}
	names := func(name string) func(string) bool {
		return func(arg string) bool { return filepath.Base(arg) == name }
	}

	first := args[:min(len(args), 3)]
	if isShell := strings.HasSuffix(args[0], "sh"); isShell {
		return slices.ContainsFunc(first, names("loopty.sh")) || slices.ContainsFunc(first[1:], names("loopty"))
	}
	return len(args) == 2 && slices.ContainsFunc(first, names("loopty.sh"))
}

func readPID(path string) int {
	data, _ := os.ReadFile(path)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	return pid
}

func pidLine() []byte { return fmt.Appendln(nil, os.Getpid()) }

// mark is in the environment of every agent and check, so that they can be found after a kill.
// The checkout is in the name, so that a loopty within an agent adds its own mark and keeps this one.
func (l *lock) mark() string { return "LOOPTY_TREE_" + text.Hash(l.file.Path()) + "=1" }

// endOrphans ends what a killed run left working in a folder, unless another run is at work there now.
func endOrphans(dir string) int {
	checkout, err := git.Open(dir)
	if err != nil {
		return 0
	}

	l := lockOf(checkout)
	if free, _ := l.file.TryLock(); !free {
		return 0
	}
	defer func() { _ = l.file.Unlock() }()
	return proc.EndMarked(l.mark())
}

// clearUp ends the processes of a holder that was killed, and removes the locks and folders that they left.
func (l *lock) clearUp(ctx context.Context, w *workspace.Workspace, branch string) {
	if l.killed == 0 {
		return
	}

	if ended := proc.EndMarked(l.mark()); ended > 0 {
		w.Progress.Warn("a loopty that was killed left processes running; ended %d", ended)
	}
	l.settleGit(ctx, w)
	w.Repo().ClearLocks(branch)

	stale, _ := filepath.Glob(filepath.Join(os.TempDir(), w.Run.TempPrefix()+"*"))
	for _, dir := range stale {
		_ = os.RemoveAll(dir)
	}
}

// settleGit gives a killed holder's git time to finish, and then ends it if it works in loopty's index.
// A commit reads that index again after its hooks, and would land whatever this run had put there.
func (l *lock) settleGit(ctx context.Context, w *workspace.Workspace) {
	const patience = 30 * time.Second

	if !proc.AwaitSpared(ctx, l.killed, time.Second) {
		w.Progress.Say("waiting up to %s for a command that the killed loopty left running, such as a hook", patience)
		proc.AwaitSpared(ctx, l.killed, patience)
	}

	if proc.EndProgram("git", "GIT_INDEX_FILE="+run.IndexFile(w.Repo())) {
		w.Progress.Warn("a git command of the killed loopty had not finished, so it was ended")
	}
}

// takeOver finishes the iteration that the previous invocation left pending.
// It can itself be killed at any point, and run again.
func takeOver(ctx context.Context, previous run.Live, j *runJournal) error {
	if j.work.Run.LostLive() {
		previous = rebuildLive(j)
	}

	pending, midCommit := leftUndone(previous, j.work.Run)
	if pending != nil {
		if err := j.work.AfterKill(); err != nil {
			return err
		}
	}

	recovery, err := j.work.Reopen(pending, previous.Branch, midCommit)
	if err != nil || pending == nil {
		return err
	}

	*j.work.Live = previous
	j.work.Live.Process = proc.Self()
	j.work.Live.Reason = ""

	e := &pending.Entry
	e.File = pending.File
	e.Body = pending.Body
	if pending.Unbilled != "" {
		e.Cost = journal.AddCost(e.Cost, clis.LostCost(pending.Unbilled))
		pending.Unbilled = ""
	}

	if commit := recovery.Landed(); commit != "" && e.Outcome == stage.Kept {
		e.Commit = commit
	} else if err := salvage(recovery, pending, j.work.Run); err != nil {
		return err
	}
	return j.end(ctx)
}

// rebuildLive stands in for a run's state that a power cut has emptied. If the branch ends in commits of the agent's
// that no entry has kept, an iteration was under way.
func rebuildLive(j *runJournal) run.Live {
	kept := j.past.log.Last(func(e *stage.Entry) bool { return e.Commit != "" })
	base, tree := j.work.UnjudgedCommits(kept.Commit)
	if base == "" {
		return run.Live{}
	}

	pending := j.begin(goalKey, stage.Work)
	pending.Entry.Base = base
	pending.Before = tree
	pending.Gated = true

	_, branch := j.work.Repo().Head()
	return run.Live{Iteration: pending.Entry.Iteration, Branch: branch, Pending: pending}
}

// leftUndone returns the iteration whose entry was never written, and whether the branch was moving at the end.
func leftUndone(previous run.Live, r run.Run) (pending *run.Pending, midCommit bool) {
	pending = previous.Pending
	endedInOrder := previous.Reason != "" && pending == nil
	midCommit = previous.Phase == progress.CommitPhase && !endedInOrder

	if pending != nil && text.Exists(filepath.Join(r.JournalDir(), pending.File)) {
		return nil, midCommit
	}
	return pending, midCommit
}

// salvage turns a killed iteration into one that was interrupted. Its work is pinned, and stays in the tree.
func salvage(recovery *workspace.Recovery, pending *run.Pending, r run.Run) error {
	e := &pending.Entry
	e.Status = stage.Interrupted
	e.Uncounted = true
	e.Result = ""
	e.Verdicts = nil
	if e.Seconds == nil {
		e.Seconds = seconds(max(r.LastAlive().Sub(pending.Began), 0))
	}

	if err := recovery.Salvage(); err != nil {
		return err
	}

	e.Subject = cmp.Or(e.Subject, "Interrupted")
	e.Body = cmp.Or(e.Body, journal.FactualBody(*e, ""))
	return nil
}

func seconds(d time.Duration) *int { return new(int(d / time.Second)) }
