package proc

import (
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"loopty/internal/text"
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

// Script returns a shell script that runs c as Run would start it, with the script's own arguments added.
// It is for a child that another program starts, as git starts a hook.
func Script(c Cmd) string {
	c, _ = confine(c)

	var script strings.Builder
	script.WriteString("#!/bin/sh\n")
	for _, change := range c.Env {
		verb := "unset "
		if strings.Contains(change, "=") {
			verb = "export "
		}
		script.WriteString(verb + text.Quote(change) + "\n")
	}

	script.WriteString("exec")
	for _, arg := range c.Args {
		script.WriteString(" " + text.Quote(arg))
	}
	script.WriteString(` "$@"` + "\n")
	return script.String()
}

// WriteProgram writes an executable file. A child that was forked while the file was open for writing
// would make running it fail with ETXTBSY.
func WriteProgram(path, content string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(content), 0o700)
}
