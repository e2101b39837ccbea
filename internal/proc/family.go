package proc

import (
	"context"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A process is one row of the system's process table.
type process struct {
	pid     int
	parent  int    // the parent's pid
	group   int    // the pid of the process group's leader
	session int    // the pid of the session's leader
	started uint64 // tells the process from a later one with the same pid
	zombie  bool   // it has exited, and nobody has collected its status
}

func (p process) id() ID { return ID{PID: p.pid, Started: p.started} }

// spareMark is in the environment of what a loopty starts and never ends, such as git's daemons.
func spareMark(loopty int) string { return fmt.Sprintf("LOOPTY_SPARE=%d", loopty) }

// running holds the pids that os/exec is waiting for, which nothing else may reap.
var running struct {
	sync.Mutex
	pids []int
}

// start starts the child and returns a channel that is closed once it has exited.
func start(cmd *exec.Cmd) (<-chan struct{}, error) {
	running.Lock()
	defer running.Unlock()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	running.pids = append(running.pids, cmd.Process.Pid)

	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState says how it ended.
		running.Lock()
		defer running.Unlock()
		running.pids = slices.DeleteFunc(running.pids, func(pid int) bool { return pid == cmd.Process.Pid })
		close(exited)
	}()
	return exited, nil
}

func isRunning(pid int) bool {
	running.Lock()
	defer running.Unlock()
	return slices.Contains(running.pids, pid)
}

// A family is one child and all that descends from it.
type family struct {
	cmd  *exec.Cmd // the child
	mark string    // a variable that its descendants inherit
	// elders were there before the child, like the reader in `loopty > >(tee log)`.
	elders map[int]bool
	// seen holds the descendants that tend has met, on a system that cannot adopt orphans.
	seen map[ID]bool
}

// adopt makes loopty the parent of the child's orphans, where the system can, so that neither
// setsid nor a double fork hides them. Elsewhere they are known by their session or their mark.
func adopt(cmd *exec.Cmd) *family {
	f := &family{
		cmd:    cmd,
		mark:   fmt.Sprintf("LOOPTY_CALL=%d.%d", os.Getpid(), time.Now().UnixNano()),
		elders: map[int]bool{},
		seen:   map[ID]bool{},
	}
	if hasChildren() {
		for _, p := range processes() {
			f.elders[p.pid] = true
		}
	}

	cmd.Env = append(cmd.Env, f.mark)
	interruptWithParent(cmd.SysProcAttr)
	setSubreaper(true)
	return f
}

func (f *family) owns(p process) bool {
	switch {
	case f.elders[p.pid]:
		return false
	case p.session == f.cmd.Process.Pid, f.seen[p.id()]:
		return true
	case !canAdopt:
		return slices.Contains(environ(p.pid), f.mark)
	case p.parent != os.Getpid():
		return false
	}
	return !isRunning(p.pid) && !slices.Contains(environ(p.pid), spareMark(os.Getpid()))
}

// tend is called at every tick while the child runs.
//
// Where orphans cannot be adopted, it notes the descendants while their parents live. macOS hides the environment of
// its own programs, such as bash and sleep, so the mark would not find one that has left the session.
func (f *family) tend() {
	if canAdopt {
		f.reap()
		return
	}

	isKnown := func(p process) bool { return p.session == f.cmd.Process.Pid || f.seen[p.id()] }
	for _, p := range descend(processes(), isKnown) {
		f.seen[p.id()] = true
	}
}

// reap collects orphans that have exited, which their starter would otherwise take for alive.
func (f *family) reap() {
	if !hasZombies() {
		return
	}
	for _, p := range processes() {
		if p.zombie && p.parent == os.Getpid() && !isRunning(p.pid) {
			_, _ = syscall.Wait4(p.pid, nil, syscall.WNOHANG, nil)
		}
	}
}

// sweep ends what is left of the family once the child has exited.
func (f *family) sweep() {
	defer setSubreaper(false)
	if f.cmd.Process == nil || !hasChildren() {
		return
	}

	grace := terminateGrace / 2
	select {
	case <-hurry:
		grace = 0
	default:
	}
	endAll(f.owns, grace)
	f.reap()
}

// endAll signals the chosen processes and their descendants, and kills what outlasts the grace.
// It looks again until none is left, since one may fork as it dies.
func endAll(chosen func(process) bool, grace time.Duration) int {
	const patience = 2 * time.Second // For a process that may not be signalled, or is stuck in the kernel.
	asked := map[ID]bool{}

	began := time.Now()
	for time.Since(began) < grace+patience {
		left := descend(processes(), func(p process) bool { return asked[p.id()] || chosen(p) })
		if len(left) == 0 {
			break
		}

		for _, p := range left {
			if time.Since(began) >= grace {
				_ = syscall.Kill(p.pid, syscall.SIGKILL)
			} else if !asked[p.id()] {
				_ = syscall.Kill(p.pid, syscall.SIGTERM)
			}
			asked[p.id()] = true
		}
		time.Sleep(tick / 10)
	}
	return len(asked)
}

// descend returns the live processes that are chosen or descend from one, but never loopty's own session.
func descend(table []process, chosen func(process) bool) []process {
	own, _ := lookup(os.Getpid())
	children := map[int][]process{}
	var queue, found []process
	for _, p := range table {
		if p.session == own.session || p.zombie {
			continue
		}
		if chosen(p) {
			queue = append(queue, p)
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}

	for len(queue) > 0 {
		found = append(found, queue[0])
		queue = append(queue[1:], children[queue[0].pid]...)
	}
	return found
}

// An ID names one process, even after its pid has been reused.
type ID struct {
	PID     int    `json:"pid" yaml:"pid"`
	Started uint64 `json:"started" yaml:"started"`
}

// Self returns loopty's own ID.
func Self() ID {
	p, _ := lookup(os.Getpid())
	return ID{PID: os.Getpid(), Started: p.started}
}

// Alive reports whether the process is still running.
func (id ID) Alive() bool {
	p, ok := lookup(id.PID)
	return ok && !p.zombie && p.started == id.Started
}

// Arguments returns the command line of a live process, or nil.
func Arguments(pid int) []string {
	if p, ok := lookup(pid); !ok || p.zombie {
		return nil
	}
	return arguments(pid)
}

func splitNUL(data []byte) []string {
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 })
}

// EndMarked ends the processes with mark (NAME=value) in their environment, their sessions and their
// descendants, and returns how many there were. It is for what a killed loopty left behind.
func EndMarked(mark string) int {
	sessions := map[int]bool{}
	return endAll(func(p process) bool {
		if slices.Contains(environ(p.pid), mark) {
			sessions[p.session] = true
		}
		return sessions[p.session]
	}, interruptGrace)
}

// AwaitSpared waits, up to limit, for the commands such as git that a killed loopty left running.
// It reports whether they have all finished.
func AwaitSpared(ctx context.Context, pid int, limit time.Duration) bool {
	busy := func(p process) bool { return leadsSession(p, spareMark(pid)) }

	for began := time.Now(); slices.ContainsFunc(processes(), busy); time.Sleep(tick / 5) {
		if time.Since(began) > limit || ctx.Err() != nil {
			return false
		}
	}
	return true
}

// EndProgram ends each run of a program with mark in its environment, and its descendants, and reports whether there
// was one. The daemons that it has started have the mark too, and are left alone.
func EndProgram(program, mark string) bool {
	return endAll(func(p process) bool { return leadsSession(p, mark) && p.runs(program) }, interruptGrace) > 0
}

// Instances yields the working folder and the arguments of each of the user's processes that runs a program.
// The folder is "" on a system that does not tell it.
func Instances(program string) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for _, p := range processes() {
			if !p.runs(program) {
				continue
			}
			if dir, err := folderOf(p.pid); err == nil && !yield(dir, arguments(p.pid)) {
				return
			}
		}
	}
}

func (p process) runs(program string) bool {
	args := arguments(p.pid)
	return len(args) > 0 && filepath.Base(args[0]) == program
}

// leadsSession reports whether a live process has a mark and a session of its own, as each child of a loopty does.
func leadsSession(p process, mark string) bool {
	return !p.zombie && p.session == p.pid && slices.Contains(environ(p.pid), mark)
}
