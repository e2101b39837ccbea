package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"loopty/internal/config"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// signalContext is cancelled by the first signal. A second has children killed without grace.
func signalContext(out *ui.Printer) context.Context {
	// With a handler in place, a write to a closed stdout fails instead of killing loopty.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // As it is under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	hurry := make(chan struct{})
	ctx, cancel := context.WithCancelCause(proc.WithHurry(context.Background(), hurry))
	go func() {
		<-signals
		cancel(stage.Stopf(stage.Signalled, "interrupted"))
		slow := time.AfterFunc(time.Second, func() { out.Say("loopty: stopping; interrupt again to end what is running at once") })
		<-signals
		slow.Stop()
		close(hurry)
	}()
	return ctx
}

// refuseSuspension turns Ctrl+Z off. The agent has no terminal, and would work on with nobody to hold it to its budget.
func refuseSuspension(out *ui.Printer) {
	keys := make(chan os.Signal, 1)
	signal.Notify(keys, syscall.SIGTSTP)
	go func() {
		for range keys {
			_ = syscall.Kill(0, syscall.SIGCONT) // The key has stopped the rest of the pipeline.
			out.Warn("a run cannot be suspended; Ctrl+C stops it, and the same command with --detach goes on in the background")
		}
	}()
}

// readStdin reads a goal or a request, unless a signal comes first.
func (in *invocation) readStdin(ctx context.Context) (string, error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		in.ui.Say("Type it, and end with Ctrl+D.")
	}
	var words string
	read := make(chan error, 1)
	go func() {
		var err error
		words, err = text.Read(os.Stdin, config.MaxGoal)
		read <- err
	}()
	select {
	case err := <-read:
		if err != nil {
			return "", stage.Stopf(stage.Usage, "the goal on stdin: %v", err).Hintf("have the goal name other files for the agent to read")
		}
		return words, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
