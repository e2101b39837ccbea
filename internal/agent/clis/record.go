package clis

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/text"
)

// This file holds what events amount to, whichever CLI they come from.

// decode reads an event. A field whose type has changed in a new release is left empty.
func decode[T any](line []byte) (event T, ok bool) {
	err := json.Unmarshal(line, &event)
	var mismatch *json.UnmarshalTypeError
	return event, err == nil || errors.As(err, &mismatch)
}

func (p *process) setSession(id string) {
	if id != p.reply.Session && sessionID.MatchString(id) {
		p.reply.Session = id
		p.announce()
	}
}

func (p *process) setCost(usd float64) {
	usd = max(usd, 0)
	p.reply.Cost = &usd
	p.announce()
}

func (p *process) addCost(usd float64) {
	if p.reply.Cost != nil {
		usd += *p.reply.Cost
	}
	p.setCost(usd)
}

func (p *process) announce() {
	if p.call.OnState != nil {
		p.call.OnState(p.reply.Session, p.reply.Cost)
	}
}

// progress notes that the model is answering, so that earlier errors and results are past.
func (p *process) progress() {
	p.worked = true
	p.done = false
	p.trouble = nil
	p.retries = 0
	p.stopLingering()
}

// say records a whole message. The last one is the reply.
func (p *process) say(message string) {
	if strings.TrimSpace(message) != "" {
		p.setText("")
		p.transcript.add("\n")
		p.sayMore(message)
	}
}

func (p *process) sayMore(piece string) {
	p.progress()
	_, _ = p.text.Write([]byte(piece))
	p.transcript.add(text.Clip(piece, 4000))
}

func (p *process) setText(reply string) {
	p.text = &text.Buffer{Limit: maxReply}
	_, _ = p.text.Write([]byte(reply))
}

// toolInput has the names that the CLIs give to a tool's main argument.
type toolInput struct {
	Command       string
	SnakeFilePath string `json:"file_path"`
	FilePath      string
	Pattern       string
	Path          string
	URL           string
	Query         string
	Description   string
}

// describe returns a tool call in one line.
func (p *process) describe(tool string, in toolInput) string {
	what := cmp.Or(in.Command, in.SnakeFilePath, in.FilePath, in.Pattern, in.Path, in.URL, in.Query, in.Description)
	if p.call.Dir != "" {
		what = strings.TrimPrefix(what, filepath.Clean(p.call.Dir)+"/")
	}
	return text.Line(tool+" "+text.Clip(what, 2000), 200)
}

func (p *process) tool(name string, in toolInput) {
	p.progress()

	line := p.describe(name, in)
	p.transcript.add("\n> " + line + "\n")
	if p.call.OnTool != nil {
		p.call.OnTool(line)
	}

	p.inTool = true
	p.stopAtUsageCap()
}

// stopAtUsageCap ends a call that has reached MaxUsage and wants to go on. One that is giving its last reply
// may finish, since that is paid for already.
func (p *process) stopAtUsageCap() {
	if reached := p.reply.Plan.Reached; reached != nil && p.inTool {
		p.fail(reached)
		p.end()
	}
}

func (p *process) toolResult(output string) {
	p.inTool = false
	output = strings.TrimSpace(text.Clip(output, 400))
	if output != "" {
		p.transcript.add("  " + strings.ReplaceAll(output, "\n", "\n  ") + "\n")
	}
}

func (p *process) deny(tool string, in toolInput) {
	tool = text.Line(tool, 80)
	if len(p.reply.Denied) < 100 && !slices.Contains(p.reply.Denied, tool) {
		p.reply.Denied = append(p.reply.Denied, tool)
	}

	call := text.Line(p.describe(tool, in), 80)
	if len(p.reply.Refusals) < 100 && !slices.Contains(p.reply.Refusals, call) {
		p.reply.Refusals = append(p.reply.Refusals, call)
	}
}

// finish records that the turn ended well.
func (p *process) finish() {
	p.done = true
	p.trouble = nil
	p.settle()
}

// fail records that the turn failed. The first cause is kept: later ones follow from it.
func (p *process) fail(f *Failure) {
	p.failure = cmp.Or(p.failure, f)
	p.done = false
	p.settle()
}

// settle gives a CLI that has nothing left to do a little while to exit.
func (p *process) settle() {
	closeOnce(p.settled)
	if p.lingering == nil {
		p.lingering = time.AfterFunc(linger, p.end)
	}
}

func (p *process) stopLingering() {
	if p.lingering != nil && p.failure == nil {
		p.lingering.Stop()
		p.lingering = nil
	}
}

// retrying records an error that the CLI means to retry, which it would do for minutes or for ever.
// It gets one retry for a fatal error, since that renews a login, and more once it has work to lose.
func (p *process) retrying(f *Failure) {
	p.retries++
	if p.retries == 1 {
		p.retryingSince = time.Now()
	}
	if f.Kind == Unknown {
		f.Kind = Transient
	}
	p.trouble = f

	willNotPass := f.Kind != Transient && p.retries >= 2
	nothingToLose := !p.worked && p.retries >= 3
	tooLong := time.Since(p.retryingSince) > 3*time.Minute
	if willNotPass || nothingToLose || tooLong {
		p.fail(f)
		p.end()
	}
}

// A transcript keeps the end of what is added to it.
type transcript []byte

func (t *transcript) add(s string) {
	*t = append(*t, s...)
	if len(*t) > 4*maxTranscript {
		kept := copy(*t, (*t)[len(*t)-2*maxTranscript:])
		*t = (*t)[:kept]
	}
}

func (t transcript) String() string {
	return text.Tail(strings.TrimSpace(text.Clean(string(t))), maxTranscript)
}
