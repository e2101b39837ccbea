package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/ui"
)

// signalContext is cancelled by the first signal. A second has children killed without grace.
func signalContext(out *ui.Printer) context.Context {
	// With a handler in place, a write to a closed stdout fails instead of killing loopty.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if underNohup := signal.Ignored(syscall.SIGHUP); !underNohup {
		signal.Notify(signals, syscall.SIGHUP)
	}

	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		<-signals
		cancel(stage.Stopf(stage.Signalled, "interrupted"))
		slow := time.AfterFunc(time.Second, func() {
			out.Say("loopty: stopping; interrupt again to end what is running at once")
		})

		<-signals
		slow.Stop()
		proc.Hurry()
	}()
	return ctx
}

// RefuseSuspension turns Ctrl+Z off. The agent has no terminal, so it would work on with nobody to hold it
// to its budget.
func RefuseSuspension(out *ui.Printer) {
	keys := make(chan os.Signal, 1)
	signal.Notify(keys, syscall.SIGTSTP)

	go func() {
		for range keys {
			_ = syscall.Kill(0, syscall.SIGCONT) // The key has stopped the rest of the pipeline.
			out.Warn("a run cannot be suspended; Ctrl+C stops it, " +
				"and the same command with --detach goes on in the background")
		}
	}()
}
