package agent

import (
	"context"
	"errors"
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

// A launch is a CLI's own part of a command.
type launch struct {
	args, env []string
	// optional arguments are left out for a release that does not know them.
	optional []string
	// last arguments follow the user's.
	last []string
	// stdin is the prompt when nil.
	stdin io.Reader
	// temporary is a folder to remove after the call, and err why it could not be filled.
	temporary string
	err       error
}

// A run is one process of a CLI, and what its events have said so far.
type run struct {
	Call
	agent *Agent
	// ctx lasts as long as the process, and end stops it.
	ctx context.Context
	end context.CancelFunc

	mu sync.Mutex // Held while a line is read.
	record
	// heard is closed at the first event, and settled at the first result.
	heard, settled chan struct{}
	lingering      *time.Timer
	// stray is the stdout that was no event.
	stray, stderr text.Buffer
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
		r, began := a.newRun(ctx, c), time.Now()
		reply, err := r.execute(ctx, plain)
		if err != nil || reply.Failure == nil || reply.Failure.Kind != Unknown || r.worked {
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

func (a *Agent) newRun(ctx context.Context, c Call) *run {
	r := &run{Call: c, agent: a, heard: make(chan struct{}), settled: make(chan struct{})}
	r.ctx, r.end = context.WithCancel(ctx)
	r.text, r.stray.Limit, r.stderr.Limit = &text.Buffer{Limit: maxReply}, maxReply, maxComplaint
	return r
}

func (r *run) execute(ctx context.Context, plain bool) (Reply, error) {
	defer r.end()
	l := r.agent.cli.launch(r)
	defer func() { _ = os.RemoveAll(l.temporary) }()
	if l.err != nil {
		return Reply{}, stage.Stopf(stage.Internal, "%v", l.err).Hintf("set TMPDIR to a folder with room in it")
	}
	if plain {
		l.optional = nil
	}
	if l.stdin == nil {
		l.stdin = strings.NewReader(r.Prompt)
	}
	if pipe, ok := l.stdin.(io.Closer); ok {
		defer func() { _ = pipe.Close() }()
	}
	events, complaints := text.Lines{Limit: maxEvent, Each: r.readEvent}, text.Lines{Limit: maxComplaint, Each: r.readComplaint}
	result, err := r.spawn(r.ctx, proc.Cmd{
		Args:   slices.Concat([]string{r.agent.program()}, l.args, l.optional, r.agent.options.Args, l.last),
		Env:    l.env,
		Stdin:  l.stdin,
		Stdout: &events,
		Stderr: io.MultiWriter(&complaints, &r.stderr),
	})
	if err != nil {
		return Reply{}, err
	}
	events.Flush()
	complaints.Flush()
	return r.conclude(result, result.Canceled && ctx.Err() != nil), nil
}

// spawn runs cmd under the call's limits and copies its output to the log.
func (c Call) spawn(ctx context.Context, cmd proc.Cmd) (proc.Result, error) {
	cmd.Dir, cmd.Budget, cmd.Idle, cmd.Sweep = c.Dir, c.Budget, c.Idle, true
	cmd.Env = slices.Concat(c.Env, cmd.Env)
	// The log comes last, since a writer that fails keeps the bytes from those after it.
	cmd.Stdout, cmd.Stderr = io.MultiWriter(cmd.Stdout, c.Log), io.MultiWriter(cmd.Stderr, c.Log)
	result, err := proc.Run(ctx, cmd)
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		return result, stage.Stopf(stage.AgentError, "could not start the agent %s in %s: %v", cmd.Args[0], c.Dir, err).
			Hintf("run `loopty doctor` to test the set-up")
	}
	return result, nil
}

func (r *run) readEvent(line []byte) {
	if len(line) == 0 || line[0] != '{' {
		_, _ = r.stray.Write(append(line, '\n'))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	closeOnce(r.heard)
	r.agent.cli.event(r, line)
}

func (r *run) readComplaint(line []byte) {
	if read := r.agent.cli.complaint; read != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		read(r, line)
	}
}

// conclude weighs the events against the way the process ended.
func (r *run) conclude(result proc.Result, canceled bool) Reply {
	r.stopLingering()
	reply := r.reply
	reply.Text, reply.Transcript = r.text.String(), r.transcript.String()
	reply.Exit, reply.Resumed = result.Exit, r.Resume != ""
	if reply.Cost == nil && r.worked {
		reply.Cost = r.agent.LostCost(reply.Session)
	}
	outOfTime := result.TimedOut || result.Idle
	switch {
	case canceled:
		reply.Canceled = true
	case r.failure != nil:
		reply.Failure = r.failure
	case r.done && (outOfTime || result.Canceled):
		reply.Exit = 0
	case r.done:
	case outOfTime && (r.worked || r.trouble == nil || r.trouble.Kind == Unknown):
		reply.TimedOut, reply.Idle = result.TimedOut, result.Idle
	case r.trouble != nil:
		reply.Failure = r.trouble
	case result.Exit != 0:
		reply.Failure = exitFailure(result.Exit, r.stderr.String(), r.stray.String())
	case !r.worked:
		// A wrapper may print plain text. With none, the CLI stopped short.
		if reply.Text = r.stray.String(); strings.TrimSpace(reply.Text) == "" {
			reply.Failure = classify(fmt.Sprintf("%s exited without a result\n%s", r.agent.Name(), lastLines(r.stderr.String())), 0)
		}
		reply.Transcript = text.Tail(reply.Text, maxTranscript)
	}
	if diagnose := r.agent.cli.diagnose; diagnose != nil && reply.Failure != nil {
		if better := diagnose(result.Exit, reply.Failure.Message); better != nil {
			reply.Failure = better
		}
	}
	if reply.Failure != nil && (result.Canceled || outOfTime) {
		reply.Exit = 1 // The status is the mark of loopty's own signal.
	}
	return reply
}

func closeOnce(c chan struct{}) {
	select {
	case <-c:
	default:
		close(c)
	}
}

// mayRun reports whether the agent may run commands.
func (c Call) mayRun() bool { return c.Role.Writes() || c.MayRun }

// flag returns a flag with its value, or nothing if the value is unset.
func flag[T comparable](name string, value T) []string {
	var unset T
	if value == unset {
		return nil
	}
	return []string{name, fmt.Sprint(value)}
}
