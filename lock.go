package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A lock keeps a working tree to one run. The kernel holds it, so it cannot go stale, and it is in
// the git folder, so an agent that deletes .loopty/ does not release it.
type lock struct {
	flock *flock.Flock
	// pidFile is loopty.sh's lock, held as well so that the two respect each other. A worktree has none.
	pidFile string
	// killed is the pid of the last holder, if that one never let go.
	killed      int
	killedSince time.Time
}

func lockFile(repo *git.Repo) string { return filepath.Join(repo.GitDir, "loopty", "lock") }

func takeLock(repo *git.Repo, pidFile string) (*lock, error) {
	path := lockFile(repo)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	l := &lock{flock: flock.New(path), pidFile: pidFile}
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if got, err := l.flock.TryLock(); err != nil {
			return nil, err
		} else if got {
			break
		}
		// The holder may not have written its pid yet.
		if pid := readPID(path); proc.Arguments(pid) != nil || time.Since(began) > 2*time.Second {
			return nil, lockedBy(pid)
		}
	}
	if pid := readPID(pidFile); pid != os.Getpid() && isLooptyScript(proc.Arguments(pid)) {
		_ = l.flock.Unlock()
		return nil, stage.Stopf(stage.Locked, "another run (pid %d) is working in this tree", pid).Hintf("it is loopty.sh; let it finish, or end it with kill %d", pid)
	}
	if info, err := os.Stat(path); err == nil {
		l.killed, l.killedSince = readPID(path), info.ModTime()
	}
	if err := os.WriteFile(path, pidLine(), 0o600); err != nil {
		return nil, err
	}
	return l, l.writePID()
}

// lockWorktrees waits its turn to add or remove a worktree, which git cannot do twice at once.
func (p project) lockWorktrees() (release func(), err error) {
	path := filepath.Join(p.repo.CommonDir, "loopty", "worktrees.lock")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	gate := flock.New(path)
	return func() { _ = gate.Unlock() }, gate.Lock()
}

func lockedBy(pid int) error {
	return stage.Stopf(stage.Locked, "another run (pid %d) is working in this tree", pid).
		Hintf("see it with loopty status, end it with loopty stop, or run beside it with --worktree")
}

// isLooptyScript tells loopty.sh, run by a shell, from whatever else now has its pid.
func isLooptyScript(args []string) bool {
	return len(args) > 0 && (strings.HasSuffix(args[0], "sh") || len(args) == 2) && slices.ContainsFunc(args[:min(len(args), 3)], func(arg string) bool {
		return filepath.Base(arg) == "loopty.sh" || (arg != args[0] && filepath.Base(arg) == "loopty" && strings.HasSuffix(args[0], "sh"))
	})
}

func readPID(path string) int {
	data, _ := os.ReadFile(path)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	return pid
}

func pidLine() []byte { return fmt.Appendln(nil, os.Getpid()) }

func (l *lock) writePID() error {
	if l.pidFile == "" || readPID(l.pidFile) == os.Getpid() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(l.pidFile), 0o777); err != nil {
		return err
	}
	return os.WriteFile(l.pidFile, pidLine(), 0o666)
}

// mark is in the environment of every agent and check, so that they can be found after a kill.
// The tree is in the name, so that a loopty within an agent adds its own mark and keeps this one.
func (l *lock) mark() string { return "LOOPTY_TREE_" + text.Hash(l.flock.Path()) + "=1" }

// endOrphans ends what a killed run left in a folder's tree, unless another run is at work there now.
func endOrphans(dir string) int {
	repo, err := git.Open(dir)
	if err != nil {
		return 0
	}
	l := &lock{flock: flock.New(lockFile(repo))}
	if free, _ := l.flock.TryLock(); !free {
		return 0
	}
	defer func() { _ = l.flock.Unlock() }()
	return proc.EndMarked(l.mark())
}

// release leaves the file in place: one that was deleted could be locked by two runs at once.
func (l *lock) release() {
	if l.pidFile != "" {
		_ = os.Remove(l.pidFile)
		_ = os.Remove(filepath.Dir(l.pidFile))
	}
	_ = os.Truncate(l.flock.Path(), 0)
	_ = l.flock.Unlock()
}
