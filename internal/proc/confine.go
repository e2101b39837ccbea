package proc

import (
	"slices"
	"sync"
	"syscall"
)

// A Sandbox limits what a child can reach.
type Sandbox interface {
	// Wrap returns a command that runs c inside the sandbox.
	Wrap(c Cmd) Cmd
	// Supervises reports whether the wrapper stays on as the parent of c, as bubblewrap does.
	// Such a wrapper dies of a signal, and does not pass it on.
	Supervises() bool
}

// confinement is the one switch. It belongs to the process and not to a context, so that no caller can lose it.
var confinement struct {
	sync.Mutex
	sandbox Sandbox
}

// Confine makes every Untrusted child run in the sandbox, until lift is called.
func Confine(sandbox Sandbox) (lift func()) {
	confinement.Lock()
	defer confinement.Unlock()
	earlier := confinement.sandbox
	confinement.sandbox = sandbox

	return func() { Confine(earlier) }
}

// Confining reports whether Untrusted children run in a sandbox.
func Confining() bool { return currentSandbox() != nil }

func currentSandbox() Sandbox {
	confinement.Lock()
	defer confinement.Unlock()
	return confinement.sandbox
}

// interruptAtEndOfLifeline runs its arguments, and sends them SIGINT when descriptor 3 reaches end-of-file.
// It stands in for the signal that the system sends a child when loopty dies, which would reach only the wrapper.
const interruptAtEndOfLifeline = `( (read -r _ <&3; kill -INT $$) >/dev/null 2>&1 & ); exec "$@" 3<&-`

// confine returns the command to start in place of c, and whether that is a wrapper which supervises c.
func confine(c Cmd) (_ Cmd, supervised bool) {
	sandbox := currentSandbox()
	if sandbox == nil || !c.Untrusted {
		return c, false
	}

	if sandbox.Supervises() && c.Sweep {
		c.Args = slices.Concat(Shell(interruptAtEndOfLifeline), []string{"sh"}, c.Args)
	}
	return sandbox.Wrap(c), sandbox.Supervises()
}

// A group is the process group of a child.
type group struct {
	leader     int  // the child's pid
	supervised bool // the child is a sandbox's wrapper
}

// signal sends a signal to the group. A wrapper gets only SIGKILL, since its death would look like the end
// of a command that is still tidying up.
func (g group) signal(signal syscall.Signal) {
	if !g.supervised || signal == syscall.SIGKILL {
		_ = syscall.Kill(-g.leader, signal)
		return
	}

	for _, p := range processes() {
		if p.group == g.leader && p.pid != g.leader {
			_ = syscall.Kill(p.pid, signal)
		}
	}
}
