package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"loopty/internal/text"
)

// NoPreference is the answer of a person who only pressed Enter.
const NoPreference = "You decide."

// pause is longer than the gaps within pasted text, and shorter than a person takes to begin another answer.
const pause = 100 * time.Millisecond

// ReadAnswer reads a typed line, or all the lines of pasted text. It returns "" after Ctrl+D or once stop is closed.
func ReadAnswer(ctx context.Context, terminal *os.File, stop <-chan struct{}) (string, error) {
	var answer strings.Builder
	for !strings.HasSuffix(answer.String(), "\n") {
		select {
		case <-stop:
			return "", nil
		case <-ctx.Done():
			return "", context.Cause(ctx)
		default:
		}

		line, err := readSoon(terminal)
		if errors.Is(err, io.EOF) {
			return "", nil
		}
		if err != nil {
			return "", err
		}
		if line == "" {
			continue
		}
		answer.WriteString(line)

		// Pasted text that does not end in a newline is finished by the Enter that the person then presses.
		pasted, err := readPasted(terminal)
		if err != nil {
			return "", fmt.Errorf("reading pasted text: %w", err)
		}
		answer.WriteString(pasted)
	}

	return cmp.Or(strings.TrimSpace(text.Clean(answer.String())), NoPreference), nil
}

// readPasted returns what follows a line at once. A terminal holds back an unfinished line, except in raw mode.
func readPasted(terminal *os.File) (string, error) {
	fd := int(terminal.Fd())
	usual, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, usual) }()

	var pasted strings.Builder
	for {
		part, err := readSoon(terminal)
		if part == "" || err != nil {
			// In raw mode a line ends as the keyboard sends it. A terminal that has hung up fails at the next read.
			return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(pasted.String()), nil
		}
		pasted.WriteString(part)
	}
}

// readSoon returns what arrives within a pause, if anything. It uses select, since on macOS poll fails on a terminal.
func readSoon(terminal *os.File) (string, error) {
	fd := int(terminal.Fd())
	var readable unix.FdSet
	readable.Set(fd)
	timeout := unix.NsecToTimeval(pause.Nanoseconds())

	ready, err := unix.Select(fd+1, &readable, nil, nil, &timeout)
	if errors.Is(err, unix.EINTR) {
		return readSoon(terminal)
	}
	if err != nil || ready == 0 {
		return "", err
	}

	buffer := make([]byte, 64<<10)
	n, err := terminal.Read(buffer)
	if errors.Is(err, unix.EIO) { // The terminal has hung up.
		return "", io.EOF
	}
	return string(buffer[:n]), err
}
