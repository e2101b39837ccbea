package agent

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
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

	failure       *Failure  // an error that is final
	trouble       *Failure  // an error that the CLI may yet get over
	retries       int       // the CLI's own retries in a row
	retryingSince time.Time // when the first of those began
	resetAt       time.Time // when a usage limit that refused a request will lift
}

var unknownOption = regexp.MustCompile(`(?i)unknown (option|argument)|unexpected argument`)

// Run makes a call. An error means that the agent could not start; a cancelled call still has a Reply.
func (a *Agent) Run(ctx context.Context, c Call) (Reply, error) {
	if c.Log == nil {
		c.Log = io.Discard
	}
	c.Env = append(OuterVariables(), c.Env...)
	if a.Name() == commandName {
		return a.runCommand(ctx, c)
	}
	if !sessionID.MatchString(c.Resume) {
		c.Resume = ""
	}
	// The CLIs take a leading slash for a command of their own, and a leading dash for a flag.
	if start := strings.TrimSpace(c.Prompt); strings.HasPrefix(start, "/") || strings.HasPrefix(start, "-") {
		c.Prompt = "Your task:\n\n" + c.Prompt
	}
	for plain := false; ; {
		p, began := a.newProcess(ctx, c), time.Now()
		reply, err := p.execute(ctx, plain)
		if err != nil || reply.Failure == nil || reply.Failure.Kind != Unknown || p.worked {
			return reply, err
		}
		refused := unknownOption.MatchString(reply.Failure.Message)
		switch {
		case refused && !plain:
			plain = true
		case c.Resume != "":
			c.Resume = ""
		case refused:
			reply.Failure.Kind = Fatal
			return reply, nil
		default:
			return reply, nil
		}
		if c.Budget > 0 {
			c.Budget = max(c.Budget-time.Since(began), time.Millisecond)
		}
	}
}

func (a *Agent) newProcess(ctx context.Context, c Call) *process {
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

func (p *process) execute(ctx context.Context, plain bool) (Reply, error) {
	defer p.end()
	l := p.agent.cli.launch(p)
	defer func() { _ = os.RemoveAll(l.temporary) }()
	if l.err != nil {
		return Reply{}, stage.Stopf(stage.Internal, "%v", l.err).Hintf("set TMPDIR to a folder with room in it")
	}

	if plain {
		l.optional = nil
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
		Args:   slices.Concat([]string{p.agent.program()}, l.args, l.optional, p.agent.options.Args, l.last),
		Env:    l.env,
		Stdin:  l.stdin,
		Stdout: &events,
		Stderr: io.MultiWriter(&complaints, &p.stderr),
	})
	if err != nil {
		return Reply{}, err
	}

	events.Flush()
	complaints.Flush()
	canceledByCaller := result.Canceled && ctx.Err() != nil
	return p.conclude(result, canceledByCaller), nil
}

func (p *process) readEvent(line []byte) {
	if len(line) == 0 || line[0] != '{' {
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
