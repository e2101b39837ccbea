// Loopty runs a coding agent in a loop, and decides by its own checks what is kept.
package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime/debug"
	"syscall"

	"loopty/internal/stage"
	"loopty/internal/ui"
)

// version is also in the plugin's manifest; a test keeps the two equal.
var version = "0.2.0"

// commands is every command, in the order that the help lists them.
func commands() []command {
	return []command{
		runCommand(),
		statusCommand(),
		logsCommand(),
		reportCommand(),
		stopCommand(),
		steerCommand(),
		waitCommand(),
		undoCommand(),
		joinCommand(),
		initCommand(),
		doctorCommand(),
		checkCommand(),
		listCommand(),
		shipCommand(),
		watchCommand(),
		approveCommand(),
		slashCommand(),
		manualCommand(),
		specCommand(),
		featureCommand(),
		bugfixCommand(),
		productCommand(),
	}
}

func main() {
	in := &invocation{args: os.Args[1:], ui: ui.New()}
	in.signalled = signalContext(in.ui)
	stop := asStop(contain(func() error { return cmp.Or(in.dispatch(in.signalled), in.ui.Lost()) }))
	in.finish(stop)
	os.Exit(stop.Code)
}

// contain turns a panic into an error, so that the run is closed and the exit code is 70.
func contain(f func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = stage.Stopf(stage.Internal, "panic: %v\n%s", fault, debug.Stack()).Hintf("this is a bug in loopty; your work is in the tree")
		}
	}()
	return f()
}

// asStop gives every ending a reason and an exit code.
func asStop(err error) *stage.Stop {
	if stop, ok := errors.AsType[*stage.Stop](err); ok {
		return stop
	}
	switch {
	case err == nil:
		return stage.Stopf(stage.Done, "")
	case errors.Is(err, context.Canceled):
		return stage.Stopf(stage.Signalled, "interrupted")
	case errors.Is(err, stage.ErrSetup):
		return stage.Stopf(stage.Usage, "%v", err).Hintf("mend --setup, which runs in each new checkout")
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return stage.Stopf(stage.Internal, "%v", err).Hintf("free some disk space and run the same command again; the work is in the tree")
	}
	return stage.Stopf(stage.Internal, "%v", err).Hintf("mend that and run the same command again")
}
