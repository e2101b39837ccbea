package ui

import (
	"os"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"loopty/internal/text"
)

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
		columns -= columnsOf(r)
		if columns < 0 {
			return s[:i]
		}
	}

	return s
}

func columnsOf(r rune) int {
	kind := width.LookupRune(r).Kind()
	if kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}

	return 1
}
