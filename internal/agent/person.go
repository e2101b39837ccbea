package agent

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/ui"
)

// A Person is the user, who can be asked a question.
type Person struct {
	Progress *progress.Reporter
	Inbox    *run.Inbox
	Meter    *Meter
}

// AtTerminal reports whether the user can type an answer.
func AtTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

// Ask returns the user's answer, or "" if there is none. Without a terminal, only `loopty steer` can give one.
func (p *Person) Ask(ctx context.Context, question string) (answer string, err error) {
	if !AtTerminal() {
		return strings.Join(run.NoteTexts(p.Inbox.Notes()), "\n"), nil
	}

	p.Progress.SetPhase(progress.WaitPhase, time.Time{})
	p.Progress.ClearLine() // The live line would draw over what is typed.

	err = p.Meter.wait(func() (err error) {
		p.Progress.Events.Emit(progress.Event{Kind: progress.Waiting, Message: question})
		_, _ = fmt.Fprintf(os.Stderr, "\n%s\n> ", p.Progress.Safe(question))
		answer, err = ui.ReadAnswer(ctx, os.Stdin, p.Inbox.Stopping())
		_, _ = fmt.Fprintln(os.Stderr)
		return err
	})
	return answer, err
}
