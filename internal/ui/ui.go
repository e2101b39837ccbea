// Package ui prints. Results go to stdout, progress and errors to stderr. Text from elsewhere is
// cleaned of control codes and secrets here, and a stream that is closed is ignored.
package ui

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"loopty/internal/check/secret"
	"loopty/internal/text"
)

// A Printer is safe for concurrent use.
type Printer struct {
	// Quiet leaves out progress and the live line.
	Quiet bool

	// styled allows colour and the live line.
	styled bool

	// mu guards the fields below, and keeps lines whole.
	mu sync.Mutex
	// copies also get every line of progress.
	copies []io.Writer
	// live is what the live line says.
	live live
	// redraw is set while the live line is on the screen. It keeps the time left up to date.
	redraw *time.Timer
	// lost is the error of a result that did not fit on the disk.
	lost error
}

// New returns a Printer for the process's own streams.
func New() *Printer {
	onTerminal := term.IsTerminal(int(os.Stderr.Fd()))
	wantsPlain := os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb"

	return &Printer{styled: onTerminal && !wantsPlain}
}

// Safe makes text fit to print or to store.
func Safe(s string) string { return secret.Redact(text.Clean(s)) }

// CopyTo sends every later line of progress to these writers as well, even when quiet.
func (p *Printer) CopyTo(copies ...io.Writer) {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.copies = copies
}

// Result prints to stdout.
func (p *Printer) Result(s string) {
	p.write(os.Stdout, strings.TrimSuffix(secret.Hide(text.Clean(s)), "\n")+"\n")
}

// Write prints to stdout for a library that wants an io.Writer. It is only for loopty's own words, and cleans nothing.
func (p *Printer) Write(words []byte) (int, error) {
	p.write(os.Stdout, string(words))
	return len(words), nil
}

// Lost returns the error of a result for which there was no room.
func (p *Printer) Lost() error {
	p.mu.Lock()
	defer p.mu.Unlock()

	return p.lost
}

// The terminal's codes for colours.
const (
	red    = "31"
	green  = "32"
	yellow = "33"
	dim    = "2"
)

var wordColours = map[string]string{
	"kept":     green,
	"carried":  yellow,
	"reverted": yellow,
	"warning":  yellow,
	"error":    red,
	"":         dim,
}

// Step prints a timestamped line of progress. Iteration 0 is the run itself.
func (p *Printer) Step(iteration int, word, detail string) {
	number := ""
	if iteration > 0 {
		number = fmt.Sprintf("#%d ", iteration)
	}

	indented := strings.ReplaceAll(Safe(detail), "\n", "\n    ")
	line := fmt.Sprintf("%s %s%-8s %s", time.Now().Format(time.TimeOnly), number, word, indented)

	p.say(line, wordColours[word], word == "warning")
}

// Say prints a line with no timestamp.
func (p *Printer) Say(format string, args ...any) {
	p.say(Safe(fmt.Sprintf(format, args...)), "", false)
}

// Warn prints a warning, even when quiet.
func (p *Printer) Warn(format string, args ...any) {
	p.say("loopty: warning: "+Safe(fmt.Sprintf(format, args...)), yellow, true)
}

// Error prints what failed, and what to do about it.
func (p *Printer) Error(message, hint string) {
	p.say("loopty: "+Safe(message), red, true)

	if hint != "" {
		p.say("hint: "+Safe(hint), "", true)
	}
}

func (p *Printer) say(line, colour string, always bool) {
	p.mu.Lock()
	for _, w := range p.copies {
		_, _ = io.WriteString(w, line+"\n")
	}
	p.mu.Unlock()

	if p.styled && colour != "" {
		line = "\x1b[" + colour + "m" + line + "\x1b[0m"
	}

	if always || !p.Quiet {
		p.write(os.Stderr, line+"\n")
	}
}

func (p *Printer) write(to *os.File, s string) {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.erase()

	_, err := to.WriteString(s)
	if to == os.Stdout && errors.Is(err, syscall.ENOSPC) {
		p.lost = err
	}

	p.draw()
}
