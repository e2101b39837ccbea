package ui

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/creack/pty"
)

func open(t *testing.T) (keys, terminal *os.File) {
	keys, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(terminal.Close(), keys.Close()) })

	go func() { _, _ = io.Copy(io.Discard, keys) }() // The echo must go somewhere.
	return keys, terminal
}

func TestAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		typed []string
		want  string
	}{
		"a line":                  {[]string{" Blue \r"}, "Blue"},
		"Enter alone":             {[]string{"\r"}, NoPreference},
		"Ctrl+D":                  {[]string{"\x04"}, ""},
		"pasted lines":            {[]string{"one\r\rtwo\rthree\r"}, "one\n\ntwo\nthree"},
		"pasted lines, and Enter": {[]string{"one\rtwo", "\r"}, "one\ntwo"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			keys, terminal := open(t)
			go func() {
				for _, part := range c.typed {
					_, _ = keys.WriteString(part)
					time.Sleep(3 * pause)
				}
			}()

			if got, err := ReadAnswer(t.Context(), terminal, nil); got != c.want || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestWaitingEndsWithTheRun(t *testing.T) {
	_, terminal := open(t)

	stop := make(chan struct{})
	time.AfterFunc(pause, func() { close(stop) })
	if got, err := ReadAnswer(t.Context(), terminal, stop); got != "" || err != nil {
		t.Errorf("after a stop: got %q, %v", got, err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), pause)
	defer cancel()
	if _, err := ReadAnswer(ctx, terminal, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("after an interrupt: got %v", err)
	}
}
