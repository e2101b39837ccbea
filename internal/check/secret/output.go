package secret

import (
	"context"
	"io"
	"strings"

	"loopty/internal/proc"
)

// Run is proc.Run for an agent or one of the user's commands. The user's secrets are taken out of its output as that
// comes, so whatever stores the output, or cuts it short, cannot be left with a secret or with half of one.
func Run(ctx context.Context, c proc.Cmd) (proc.Result, error) {
	stdout, stderr := &writer{to: c.Stdout}, &writer{to: c.Stderr}
	if c.Stderr == c.Stdout {
		stderr = stdout
	}
	defer stdout.flush()
	defer stderr.flush()

	c.Stdout, c.Stderr = stdout, stderr
	return proc.Run(ctx, c)
}

// A writer applies Hide to a stream, in which a secret may be split between two writes.
type writer struct {
	to io.Writer
	// held is the end of what was written, while it may be the start of a secret.
	held string
}

func (w *writer) Write(p []byte) (int, error) {
	// Output can be huge, and need not be copied if the user has no secrets.
	if spellings, _ := current(); len(spellings) == 0 {
		return w.to.Write(p)
	}

	s := Hide(w.held + string(p))

	cut := unfinished(s)
	w.held = s[cut:]
	_, err := io.WriteString(w.to, s[:cut])
	return len(p), err
}

// flush passes on what was held back, once the stream has ended.
func (w *writer) flush() {
	if w.held != "" {
		_, _ = io.WriteString(w.to, w.held) // The writes before it have met the same error.
		w.held = ""
	}
}

// unfinished returns where the longest end of s starts that could go on to be one of the user's secrets.
func unfinished(s string) int {
	spellings, _ := current()

	start := len(s)
	for _, candidate := range spellings {
		for i := max(len(s)-len(candidate.text)+1, 0); i < start && candidate.own; i++ {
			if strings.HasPrefix(candidate.text, s[i:]) {
				start = i
			}
		}
	}
	return start
}
