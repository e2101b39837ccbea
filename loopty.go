// Loopty runs a coding agent in a loop, and decides by its own checks what is kept.
package main

import (
	"cmp"
	"os"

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
	stop := stage.AsStop(stage.Contain(func() error { return cmp.Or(in.dispatch(in.signalled), in.ui.Lost()) }))
	in.finish(stop)
	os.Exit(stop.Code)
}
