package proc

import (
	"os"
	"slices"
	"strings"
	"sync/atomic"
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

// confinement is the sandbox in force, or nil. It belongs to the process and not to a context, so that no caller can
// lose it.
var confinement atomic.Pointer[Sandbox]

// Confine makes every Untrusted child run in the sandbox, until lift is called. With nil, none is confined.
func Confine(sandbox Sandbox) (lift func()) {
	var next *Sandbox
	if sandbox != nil {
		next = &sandbox
	}
	earlier := confinement.Swap(next)
	return func() { confinement.Store(earlier) }
}

// Confining reports whether Untrusted children run in a sandbox.
func Confining() bool { return confinement.Load() != nil }

// interruptAtEndOfLifeline runs its arguments, and sends them SIGINT when descriptor 3 reaches end-of-file.
// It stands in for the signal that the system sends a child when loopty dies, which would reach only the wrapper.
const interruptAtEndOfLifeline = `( (read -r _ <&3; kill -INT $$) >/dev/null 2>&1 & ); exec "$@" 3<&-`

// confine returns the command to start in place of c, and whether that is a wrapper which supervises c.
func confine(c Cmd) (_ Cmd, supervised bool) {
	current := confinement.Load()
	if current == nil || !c.Untrusted {
		return c, false
	}

	sandbox := *current
	if sandbox.Supervises() && c.Sweep {
		c.Args = slices.Concat(Shell(interruptAtEndOfLifeline), []string{"sh"}, c.Args)
	}
	return sandbox.Wrap(c), sandbox.Supervises()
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
