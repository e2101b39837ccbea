// Package ui prints. Results go to stdout, progress and errors to stderr. Text from elsewhere is
// cleaned of control codes and secrets here, and a stream that is closed is ignored.
package ui

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"loopty/internal/check/secret"
	"loopty/internal/text"
)

// A Printer is safe for concurrent use.
type Printer struct {
	Quiet bool

	mu sync.Mutex
	// styled allows colour and the live line.
	styled bool
	copies []io.Writer
	live   live
	drawn  bool
	ticker *time.Timer
	lost   error
}

// live is what the last line of a terminal shows while a phase lasts.
type live struct {
	phase, activity string
	deadline        time.Time
	spend           float64
}

// New returns a Printer for the process's own streams.
func New() *Printer {
	return &Printer{styled: term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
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
	p.write(os.Stdout, strings.TrimSuffix(text.Clean(s), "\n")+"\n")
}

// Lost returns the error of a result for which there was no room.
func (p *Printer) Lost() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lost
}

// JSON prints a value to stdout on one line.
func (p *Printer) JSON(v any) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	p.write(os.Stdout, line.String())
	return nil
}

const (
	red    = "31"
	green  = "32"
	yellow = "33"
	dim    = "2"
)

var wordColours = map[string]string{"kept": green, "carried": yellow, "reverted": yellow, "warning": yellow, "error": red, "": dim}

// Step prints a timestamped line of progress. Iteration 0 is the run itself.
func (p *Printer) Step(iteration int, word, detail string) {
	number := ""
	if iteration > 0 {
		number = fmt.Sprintf("#%d ", iteration)
	}
	line := fmt.Sprintf("%s %s%-8s %s", time.Now().Format(time.TimeOnly), number, word, strings.ReplaceAll(Safe(detail), "\n", "\n    "))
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
	if _, err := to.WriteString(s); to == os.Stdout && errors.Is(err, syscall.ENOSPC) {
		p.lost = err
	}
	p.draw()
}

// Phase starts the live line anew. An empty phase removes it, and a zero deadline is none.
func (p *Printer) Phase(phase string, deadline time.Time) {
	p.update(func(l *live) { l.phase, l.deadline, l.activity = phase, deadline, "" })
}

// Activity sets what the live line says the agent last did.
func (p *Printer) Activity(s string) {
	p.update(func(l *live) { l.activity = text.Line(Safe(s), 200) })
}

// Spend sets the live line's dollars.
func (p *Printer) Spend(usd float64) { p.update(func(l *live) { l.spend = usd }) }

func (p *Printer) update(change func(*live)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.live)
	p.erase()
	p.draw()
}

func (p *Printer) erase() {
	if p.drawn {
		p.ticker.Stop()
		_, _ = os.Stderr.WriteString("\r\x1b[K")
		p.drawn = false
	}
}

func (p *Printer) draw() {
	if !p.styled || p.Quiet || p.live.phase == "" {
		return
	}
	line := p.live.phase
	if !p.live.deadline.IsZero() {
		line += "  " + text.Duration(max(time.Until(p.live.deadline), 0).Round(time.Second)) + " left"
	}
	if p.live.spend > 0 {
		line += "  " + text.Dollars(p.live.spend)
	}
	columns, _, _ := term.GetSize(int(os.Stderr.Fd()))
	if columns <= 0 {
		columns = 80
	}
	_, _ = os.Stderr.WriteString("\x1b[1m" + fit(line+"  "+p.live.activity, columns-1) + "\x1b[0m")
	p.drawn = true
	p.ticker = time.AfterFunc(time.Second, func() { p.update(func(*live) {}) })
}

// fit cuts s to a number of columns, since a line that wraps cannot be erased.
func fit(s string, columns int) string {
	for i, r := range s {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns--
		}
		if columns--; columns < 0 {
			return s[:i]
		}
	}
	return s
}
