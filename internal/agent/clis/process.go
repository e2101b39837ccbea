package clis

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
	if c.OnTool == nil {
		c.OnTool = func(string) {}
	}
	if c.OnState == nil {
		c.OnState = func(string, *float64) {}
	}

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
	complaints := text.Lines{Limit: maxComplaint, Each: func(line []byte) {
		if read := p.agent.cli.complaint; read != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			read(p, line)
		}
	}}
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
			p.reply.Warnings = append(p.reply.Warnings,
				fmt.Sprintf("%s has no %s, so %s; update it: %s", p.agent.release(), o.args[0], o.loss, p.agent.cli.install))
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
	case !p.worked && strings.TrimSpace(p.stray.String()) == "":
		reply.Failure = classify(p.agent.Name()+" exited without a result\n"+lastLines(p.stderr.String()), 0)
	case !p.worked:
		// It sent no event, as a wrapper may not, so all that it printed is the reply.
		reply.Text = p.stray.String()
		reply.Transcript = text.Tail(reply.Text, maxTranscript)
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

func closeOnce(c chan struct{}) {
	select {
	case <-c:
	default:
		close(c)
	}
}

// The functions below record what events amount to, whichever CLI they come from.

// decode reads an event. A field whose type has changed in a new release is left empty.
func decode[T any](line []byte) (event T, ok bool) {
	err := json.Unmarshal(line, &event)
	var mismatch *json.UnmarshalTypeError
	return event, err == nil || errors.As(err, &mismatch)
}

func (p *process) setSession(id string) {
	if id != p.reply.Session && sessionID.MatchString(id) {
		p.reply.Session = id
		p.call.OnState(p.reply.Session, p.reply.Cost)
	}
}

func (p *process) setCost(usd float64) {
	usd = max(usd, 0)
	p.reply.Cost = &usd
	p.call.OnState(p.reply.Session, p.reply.Cost)
}

func (p *process) addCost(usd float64) {
	if p.reply.Cost != nil {
		usd += *p.reply.Cost
	}
	p.setCost(usd)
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
	p.call.OnTool(line)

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
