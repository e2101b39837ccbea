package clis

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"loopty/internal/text"
)

// Replay returns a function that takes the lines of one call's log, and writes what they say as a transcript.
// A line that is no event, such as a complaint on stderr, is written as it is.
func (a *Agent) Replay(to io.Writer) func(line string) {
	r := &replay{to: to, process: newProcess(context.Background(), a, Call{})}
	return r.line
}

const logMark = "loopty: the agent is "

// MarkLog says in a log that the lines after it are this agent's, for a run that has several.
func (a *Agent) MarkLog(log io.Writer) { _, _ = fmt.Fprintf(log, "%s%s\n", logMark, a.Name()) }

// A replay reads a log with the code that read it live.
type replay struct {
	to      io.Writer
	process *process   // gathers what each line says
	written transcript // the end of what has been written
	told    *Failure   // the last failure written
	ended   bool       // the last line left the turn finished
	midLine bool       // what has been written lacks its newline
}

func (r *replay) line(line string) {
	if name, ok := strings.CutPrefix(line, logMark); ok {
		r.process = newProcess(context.Background(), New(Options{Name: name}), Call{})
		r.write("\n(" + name + ")\n")
		return
	}

	p := r.process
	isEvent := p.agent.cli.event != nil && strings.HasPrefix(line, "{") && json.Valid([]byte(line))
	if isEvent {
		p.readEvent([]byte(line))
	} else {
		p.transcript.add("\n" + line + "\n")
	}

	if f := cmp.Or(p.failure, p.trouble); f != nil && f != r.told {
		r.told = f
		p.transcript.add(fmt.Sprintf("\n! %s\n", f.Message))
	}

	// A reply may be in the result alone.
	justEnded := p.done && !r.ended && len(p.transcript) == 0
	if justEnded && !strings.Contains(r.written.String(), text.LastLine(text.Clean(p.text.String()))) {
		p.transcript.add("\n" + p.text.String() + "\n")
	}
	r.ended = p.done

	r.write(string(p.transcript))
	p.transcript = nil
}

func (r *replay) write(news string) {
	r.written.add(news)
	if !r.midLine {
		news = strings.TrimPrefix(news, "\n")
	}
	if news != "" {
		r.midLine = !strings.HasSuffix(news, "\n")
		_, _ = io.WriteString(r.to, news)
	}
}
