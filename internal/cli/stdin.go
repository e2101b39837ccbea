package cli

import (
	"context"
	"os"

	"golang.org/x/term"

	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// ReadStdin reads a goal or a request, unless a signal comes first.
func (in *Invocation) ReadStdin(ctx context.Context) (string, error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		in.UI.Say("Type it, and end with Ctrl+D.")
	}

	var words string
	read := make(chan error, 1)
	go func() {
		var err error
		words, err = text.Read(os.Stdin, config.MaxGoal)
		read <- err
	}()

	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-read:
		if err != nil {
			return "", stage.Stopf(stage.Usage, "the goal on stdin: %v", err).
				Hintf("have the goal name other files for the agent to read")
		}
		return words, nil
	}
}
