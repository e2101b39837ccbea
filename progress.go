package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"loopty/internal/check"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// phase tells the terminal, scripts and other shells what the run is doing.
func (l *loop) phase(name string, deadline time.Time) {
	_ = l.enter(name, deadline) // A disk that is full is reported by the next write that matters.
}

func (l *loop) enter(name string, deadline time.Time) error {
	l.state.Phase, l.state.Deadline = name, deadline
	label, number := name, 0
	if l.state.Pending != nil {
		number = l.state.Iteration
		label = fmt.Sprintf("#%d %s", number, name)
	}
	l.ui.Phase(label, deadline)
	err := l.saveLive()
	l.emit(event{Event: "phase", Iteration: number, Phase: name, Deadline: unixOrNil(deadline)})
	return err
}

const commitPhase = "commit"

// committing records that the branch is about to move, since a kill can fall before the index follows it.
func (l *loop) committing() error { return l.enter(commitPhase, time.Time{}) }

func (l *loop) saveLive() error {
	if p := l.state.Pending; p != nil {
		p.Body = p.Entry.Body
	}
	return l.run.writeLive(l.state)
}

func (l *loop) announceWait(why string, until time.Time) {
	l.step("wait", why)
	l.state.Message = text.Line(l.safe(why), 300)
	l.phase("wait", until)
	l.state.Message = ""
	l.emit(event{Event: "wait", Message: why, Deadline: unixOrNil(until)})
}

func (l *loop) step(word, detail string) {
	number := 0
	if l.state.Pending != nil {
		number = l.state.Iteration
	}
	l.ui.Step(number, word, l.safe(detail))
}

// Say prints a line of progress.
func (l *loop) Say(format string, args ...any) { l.step("note", fmt.Sprintf(format, args...)) }

// Warn prints a warning, and puts it in the journal of the iteration under way.
func (l *loop) Warn(format string, args ...any) {
	const mostWarnings = 50
	warning := text.Line(l.safe(fmt.Sprintf(format, args...)), 1000)
	l.step("warning", warning)
	e := event{Event: "warning", Message: warning}
	if p := l.state.Pending; p != nil && len(p.Entry.Warnings) < mostWarnings {
		p.Entry.Warnings, e.Iteration = append(p.Entry.Warnings, warning), p.Entry.Iteration
	}
	l.emit(e)
}

func (l *loop) warnOnce(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !l.warned[warning] {
		l.warned[warning] = true
		l.Warn("%s", warning)
	}
}

// notePrivate learns the values of a change's .env files, for good: an agent may repeat one as it deletes the file.
func (l *loop) notePrivate(change stage.Change) error {
	values, err := check.EnvValues(change)
	l.private = slices.Compact(slices.Sorted(slices.Values(append(values, l.private...))))
	slices.SortStableFunc(l.private, func(a, b string) int { return len(b) - len(a) }) // One may hold another.
	return err
}

// safe makes text fit to store or to send.
func (l *loop) safe(s string) string { return strings.TrimSpace(redact(s, l.private)) }

// redact takes out control codes, known kinds of secret and the private values.
func redact(s string, private []string) string {
	for _, value := range private {
		s = strings.ReplaceAll(s, value, "[redacted]")
	}
	return ui.Safe(s)
}
