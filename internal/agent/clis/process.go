package clis

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const (
	maxReply      = 1<<20 - 64 // Leaves room for the mark of the cut.
	maxTranscript = 16_000
	maxEvent      = 4 << 20 // Longer lines are tool output, such as images, and are passed over.
	maxComplaint  = 8 << 10
	linger        = 5 * time.Second
)

// A process is one start of a CLI, and what its events have said so far.
type process struct {
	call  Call
	agent *Agent
	ctx   context.Context    // lasts as long as the process
	end   context.CancelFunc // stops it

	required []string // loopty's own arguments that it cannot do without
	optional []string // the optional flags that it was given

	heard     chan struct{} // closed at the first event
	settled   chan struct{} // closed at the first result
	lingering *time.Timer   // ends a CLI that stays on after its result
	stray     text.Buffer   // the stdout that was no event
	stderr    text.Buffer

	// mu is held while a line is read, and guards the rest.
	mu         sync.Mutex
	reply      Reply        // as far as it is known
	text       *text.Buffer // the latest message
	transcript transcript
	worked     bool // the model has answered at all
	done       bool // its last turn ended well
	inTool     bool // a tool call is under way
	// beforeHook is the reply that a Stop hook answered, which made the model take another turn.
	beforeHook string

	failure       *Failure  // an error that is final
	trouble       *Failure  // an error that the CLI may yet get over
	retries       int       // the CLI's own retries in a row
	retryingSince time.Time // when the first of those began
	resetAt       time.Time // when a usage limit that refused a request will lift
}

func newProcess(ctx context.Context, a *Agent, c Call) *process {
	p := &process{
		call:    c,
		agent:   a,
		heard:   make(chan struct{}),
		settled: make(chan struct{}),
		stray:   text.Buffer{Limit: maxReply},
		stderr:  text.Buffer{Limit: maxComplaint},
		text:    &text.Buffer{Limit: maxReply},
	}
	p.ctx, p.end = context.WithCancel(ctx)
	return p
}

// execute runs the CLI to its end.
func (p *process) execute(ctx context.Context) (Reply, error) {
	defer p.end()
	l := p.agent.cli.launch(p)
	defer func() { _ = os.RemoveAll(l.temporary) }()
	if l.err != nil {
		return Reply{}, stage.Stopf(stage.Internal, "%v", l.err).Hintf("set TMPDIR to a folder with room in it")
	}

	if l.stdin == nil {
		l.stdin = strings.NewReader(p.call.Prompt)
	}
	if pipe, ok := l.stdin.(io.Closer); ok {
		defer func() { _ = pipe.Close() }()
	}

	events := text.Lines{Limit: maxEvent, Each: p.readEvent}
	complaints := text.Lines{Limit: maxComplaint, Each: p.readComplaint}
	result, err := p.call.spawn(p.ctx, proc.Cmd{
		Args:   p.arguments(l),
		Env:    l.env,
		Stdin:  l.stdin,
		Stdout: &events,
		Stderr: io.MultiWriter(&complaints, &p.stderr),

		ReadOnly: l.readOnly,
	})
	if err != nil {
		return Reply{}, err
	}

	events.Flush()
	complaints.Flush()
	canceledByCaller := result.Canceled && ctx.Err() != nil
	return p.conclude(result, canceledByCaller), nil
}

// arguments puts the command together, less the flags that the release is known to lack.
func (p *process) arguments(l launch) []string {
	args := append([]string{p.agent.program()}, l.args...)
	for _, o := range l.optional {
		switch {
		case len(o.args) == 0:
		case !slices.Contains(p.agent.lacks, o.args[0]):
			args = append(args, o.args...)
			p.optional = append(p.optional, o.args[0])
		case o.loss != "":
			p.reply.Warnings = append(p.reply.Warnings, p.agent.lossWarning(o))
		}
	}

	p.required = l.args
	return slices.Concat(args, p.agent.options.Args, l.last)
}

func (p *process) readEvent(line []byte) {
	if p.agent.cli.event == nil || len(line) == 0 || line[0] != '{' {
		_, _ = p.stray.Write(append(line, '\n'))
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	closeOnce(p.heard)
	p.agent.cli.event(p, line)
}

func (p *process) readComplaint(line []byte) {
	if read := p.agent.cli.complaint; read != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		read(p, line)
	}
}

// conclude weighs the events against the way the process ended.
func (p *process) conclude(result proc.Result, canceledByCaller bool) Reply {
	p.stopLingering()
	reply := p.reply
	reply.Text = p.text.String()
	reply.Transcript = p.transcript.String()
	reply.Exit = result.Exit
	reply.Resumed = p.call.Resume != ""
	if reply.Cost == nil && p.worked {
		reply.Cost = p.agent.LostCost(reply.Session)
	}

	outOfTime := result.TimedOut || result.Idle
	endedByLoopty := outOfTime || result.Canceled
	neverGotThrough := !p.worked && p.trouble != nil && p.trouble.Kind != Unknown
	switch {
	case canceledByCaller:
		reply.Canceled = true
	case p.failure != nil:
		reply.Failure = p.failure
	case p.done && endedByLoopty:
		reply.Exit = 0
	case p.done:
	case outOfTime && !neverGotThrough:
		reply.TimedOut = result.TimedOut
		reply.Idle = result.Idle
	case p.trouble != nil:
		reply.Failure = p.trouble
	case result.Exit != 0:
		reply.Failure = exitFailure(result.Exit, p.stderr.String(), p.stray.String())
	case !p.worked:
		p.takePlainText(&reply)
	}
	if reply.Failure == nil {
		return reply
	}

	if diagnose := p.agent.cli.diagnose; diagnose != nil {
		reply.Failure = cmp.Or(diagnose(result.Exit, reply.Failure.Message), reply.Failure)
	}
	if endedByLoopty {
		reply.Exit = 1 // The status is the mark of loopty's own signal.
	}
	return reply
}

// takePlainText is for a CLI that sent no event, as a wrapper may. With no text either, it stopped short.
func (p *process) takePlainText(reply *Reply) {
	reply.Text = p.stray.String()
	reply.Transcript = text.Tail(reply.Text, maxTranscript)
	if strings.TrimSpace(reply.Text) == "" {
		words := fmt.Sprintf("%s exited without a result\n%s", p.agent.Name(), lastLines(p.stderr.String()))
		reply.Failure = classify(words, 0)
	}
}

func closeOnce(c chan struct{}) {
	select {
	case <-c:
	default:
		close(c)
	}
}
