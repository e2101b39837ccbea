// Package ui prints. Results go to stdout, progress and errors to stderr. Text from elsewhere is
// cleaned of control codes and secrets here, and a stream that is closed is ignored.
package ui

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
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

// live is what the last line of a terminal shows while a phase lasts.
type live struct {
	// phase is what loopty is doing. With none, there is no live line.
	phase string
	// activity is what the agent or the check last did.
	activity string
	// deadline is when the phase's time is up, or zero.
	deadline time.Time
	// spend is the invocation's cost so far, in dollars.
	spend float64
}

func (l live) String() string {
	line := l.phase

	if !l.deadline.IsZero() {
		left := max(time.Until(l.deadline), 0).Round(time.Second)
		line += "  " + text.Duration(left) + " left"
	}

	if l.spend > 0 {
		line += "  " + text.Dollars(l.spend)
	}

	return line + "  " + l.activity
}

// Phase starts the live line anew. An empty phase removes it, and a zero deadline is none.
func (p *Printer) Phase(phase string, deadline time.Time) {
	p.update(func(l *live) {
		l.phase = phase
		l.deadline = deadline
		l.activity = ""
	})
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

// erase takes the live line off the screen. The caller holds the lock.
func (p *Printer) erase() {
	if p.redraw == nil {
		return
	}

	p.redraw.Stop()
	p.redraw = nil

	_, _ = os.Stderr.WriteString("\r\x1b[K")
}

// draw puts the live line on the screen, in bold. The caller holds the lock.
func (p *Printer) draw() {
	if !p.styled || p.Quiet || p.live.phase == "" {
		return
	}

	columns, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || columns <= 0 {
		columns = 80
	}

	_, _ = os.Stderr.WriteString("\x1b[1m" + fit(p.live.String(), columns-1) + "\x1b[0m")

	p.redraw = time.AfterFunc(time.Second, func() { p.update(func(*live) {}) })
}

// fit cuts s to a number of columns, since a line that wraps cannot be erased.
func fit(s string, columns int) string {
	for i, r := range s {
		columns--
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns--
		}
		if columns < 0 {
			return s[:i]
		}
	}

	return s
}

// JSON prints a value to stdout on one line.
func (p *Printer) JSON(v any) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)

	if err := encoder.Encode(withLists(reflect.ValueOf(v)).Interface()); err != nil {
		return err
	}

	p.write(os.Stdout, secret.Hide(line.String()))
	return nil
}

// withLists returns a copy of v in which no slice is nil.
//
// encoding/json writes a nil slice as null, on which a script's `jq '.problems[]'` fails. Go code makes such
// slices without meaning to, as slices.Concat does of empty ones, so the rule is kept here for all output.
func withLists(v reflect.Value) reflect.Value {
	filled := reflect.New(v.Type()).Elem()
	filled.Set(v)

	switch v.Kind() {
	case reflect.Slice:
		filled.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			filled.Index(i).Set(withLists(v.Index(i)))
		}
	case reflect.Pointer:
		if !v.IsNil() {
			filled.Set(withLists(v.Elem()).Addr())
		}
	case reflect.Struct:
		for field, value := range filled.Fields() {
			if value.CanSet() && field.Tag.Get("json") != "-" {
				value.Set(withLists(value))
			}
		}
	}
	return filled
}
