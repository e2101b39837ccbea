package clis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"loopty/internal/check/secret"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Call is one request. A limit of zero is no limit.
type Call struct {
	Role   stage.Role
	Prompt string
	Dir    string   // the working folder
	Env    []string // as in proc.Cmd
	Model  string   // empty for the CLI's own default
	Resume string   // a session to continue
	MayRun bool     // lets a reviewer in a throwaway checkout run commands

	MaxTurns int
	MaxCost  float64       // in dollars
	MaxUsage float64       // the share of a plan's window, from 0 to 1, that counts as its limit
	Budget   time.Duration // how long the call may take
	Idle     time.Duration // how long it may print nothing

	// Log gets both raw streams, from two goroutines.
	Log io.Writer
	// Notes are messages for the running agent. Only Claude Code can take them.
	Notes <-chan string
	// OnTool gets a line for each tool call.
	OnTool func(line string)
	// OnState gets the session and this call's cost as they change.
	OnState func(session string, cost *float64)
}

// A Reply is how a call went.
type Reply struct {
	Text       string // the final reply
	Transcript string // the readable end of all that happened
	Session    string // names the conversation, if the agent keeps one
	Resumed    bool   // the conversation was an earlier one

	// Exit is 124 when time ran out, and 0 for a CLI that gave its result and then had to be ended.
	Exit     int
	TimedOut bool // the budget ran out
	Idle     bool // the agent printed nothing for too long
	Canceled bool // the caller's context was done

	Cost   *float64 // of this call alone, and nil if the agent reports none
	Tokens int      // of this call alone
	Plan   Plan     // what the CLI said of the subscription

	Denied   []string // the tools whose calls were refused
	Refusals []string // some of those calls, a line each
	Warnings []string // what an older release could not do for this call

	// Failure is nil on success, on running out of time, turns or money, and on cancel.
	Failure *Failure
}

// LastWords returns what the agent said last, or how it failed, made safe to store.
func (r Reply) LastWords(safe func(string) string) string {
	words := r.Text
	if r.Failure != nil {
		words = r.Failure.Message
	}
	return cmp.Or(safe(words), safe(r.Transcript))
}

// A Plan is how far a subscription's allowance is used up.
type Plan struct {
	// Share is that of the fullest window, from 0 to 1, and nil if the CLI reported none.
	Share *float64
	// Extra is set if the allowance was gone, and the call was billed as paid extra usage.
	Extra bool
	// Reached is set if MaxUsage was reached. The call may have finished all the same.
	Reached *Failure
}

// mayRun reports whether the agent may run commands.
func (c Call) mayRun() bool { return c.Role.Writes() || c.MayRun }

// spawn runs cmd under the call's limits and copies its output to the log.
func (c Call) spawn(ctx context.Context, cmd proc.Cmd) (proc.Result, error) {
	cmd.Dir = c.Dir
	cmd.Env = slices.Concat(c.Env, cmd.Env)
	cmd.Budget = c.Budget
	cmd.Idle = c.Idle
	cmd.Sweep = true
	cmd.Untrusted = true
	// The log comes last, since a writer that fails keeps the bytes from those after it.
	cmd.Stdout = io.MultiWriter(cmd.Stdout, c.Log)
	cmd.Stderr = io.MultiWriter(cmd.Stderr, c.Log)

	result, err := secret.Run(ctx, cmd)
	if err != nil {
		cause := cmp.Or(errors.Unwrap(err), err)
		return result, stage.Stopf(stage.AgentError, "could not start the agent %s in %s: %v", cmd.Args[0], c.Dir, cause).
			Hintf("run `loopty doctor` to test the set-up")
	}
	return result, nil
}

// Run makes a call. An error means that the agent could not start; a cancelled call still has a Reply.
func (a *Agent) Run(ctx context.Context, c Call) (Reply, error) {
	if c.Log == nil {
		c.Log = io.Discard
	}
	c.Prompt = secret.Hide(c.Prompt)
	c.Env = slices.Concat(OuterVariables(), c.Env)
	if name := a.ForgeToken(); name != "" {
		c.Env = append(c.Env, name+"="+os.Getenv(name))
	}
	if a.IsCommand() {
		return a.runCommand(ctx, c)
	}

	if !sessionID.MatchString(c.Resume) {
		c.Resume = ""
	}
	// The CLIs take a leading slash for a command of their own, and a leading dash for a flag.
	if start := strings.TrimSpace(c.Prompt); strings.HasPrefix(start, "/") || strings.HasPrefix(start, "-") {
		c.Prompt = "Your task:\n\n" + c.Prompt
	}

	// A CLI that fails before the model has answered has cost nothing, so it may be started another way.
	for {
		began := time.Now()
		p := newProcess(ctx, a, c)
		reply, err := p.execute(ctx)
		if err != nil || reply.Failure == nil || p.worked {
			return reply, err
		}

		refused := p.readRefusal()
		lacking := refused.among(p.optional)
		switch {
		case len(lacking) > 0:
			a.lacks = append(a.lacks, lacking...)
			a.askVersion(ctx, c)
		case c.Resume != "" && reply.Failure.Kind == Unknown:
			c.Resume = "" // The session may be gone.
		case refused.words != "":
			reply.Failure = a.refusedFlag(ctx, c, refused, p.required)
			return reply, nil
		default:
			return reply, nil
		}

		if c.Budget > 0 {
			c.Budget = max(c.Budget-time.Since(began), time.Millisecond)
		}
	}
}

// A refusal is a CLI's complaint about flags that it does not know.
type refusal struct {
	words  string // empty if there was no such complaint
	isHelp bool   // the words are its help, which lists the flags that it does know
}

var (
	unknownFlag = regexp.MustCompile(`(?im)^.*(unknown (option|argument)|unexpected argument).*$`)
	helpPage    = regexp.MustCompile(`(?s)Options:\s.*--help`)
)

// readRefusal looks for a refusal in all that a CLI printed. OpenCode's is its help, and no word besides.
func (p *process) readRefusal() refusal {
	select {
	case <-p.heard:
		return refusal{} // It got past its arguments.
	default:
	}

	output := text.Clean(p.stderr.String() + "\n" + p.stray.String())
	if line := unknownFlag.FindString(output); line != "" {
		return refusal{words: line}
	}
	if helpPage.MatchString(output) {
		return refusal{words: output, isHelp: true}
	}
	return refusal{}
}

// among returns the arguments that are refused flags.
func (r refusal) among(args []string) []string {
	words := strings.FieldsFunc(r.words, func(c rune) bool { return strings.ContainsRune(" \t\n,'\"`=", c) })

	var refused []string
	for _, arg := range args {
		if !strings.HasPrefix(arg, "--") {
			continue
		}
		name, _, _ := strings.Cut(arg, "=")
		listed := slices.Contains(words, name)
		named := listed || slices.Contains(words, strings.TrimPrefix(name, "--"))
		if (r.isHelp && !listed) || (!r.isHelp && named) {
			refused = append(refused, name)
		}
	}
	return refused
}

// refusedFlag explains a refusal that no other way of starting the CLI can get round.
func (a *Agent) refusedFlag(ctx context.Context, c Call, r refusal, required []string) *Failure {
	a.askVersion(ctx, c)
	if flags := r.among(required); len(flags) > 0 {
		message := fmt.Sprintf("%s is too old: it has no %s", a.release(), strings.Join(flags, " or "))
		return &Failure{Kind: Fatal, Message: message, cure: "update it: " + a.cli.install}
	}

	words := text.Line(r.words, 300)
	if r.isHelp {
		words = cmp.Or(strings.Join(r.among(a.options.Args), " "), "it printed only its help")
	}
	message := fmt.Sprintf("%s refused its arguments: %s", a.release(), words)
	return &Failure{Kind: Fatal, Message: message, cure: "check --agent-arg, or update it: " + a.cli.install}
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)

func (a *Agent) askVersion(ctx context.Context, c Call) {
	if a.version != "" {
		return
	}

	output := &text.Buffer{Limit: 1000}
	probe := Call{Dir: c.Dir, Env: c.Env, Budget: time.Minute, Log: io.Discard}
	args, _ := a.Probes()
	_, _ = probe.spawn(ctx, proc.Cmd{Args: args, Stdout: output, Stderr: io.Discard}) // The name alone will do.
	a.version = versionNumber.FindString(output.String())
}

// release names the installed CLI, with its version if that is known.
func (a *Agent) release() string { return strings.TrimSpace(a.Name() + " " + a.version) }

const commandName = "command"

// commandLine returns the line to run in dir, and the program that it starts with, if that is plain.
func (a *Agent) commandLine(dir string) (line, program string) {
	line = a.options.Name
	program = proc.Program(line)
	if filepath.IsAbs(program) || !strings.Contains(program, "/") {
		return line, program
	}

	if inside, err := filepath.Abs(filepath.Join(dir, program)); err == nil && text.Exists(inside) {
		return line, inside
	}
	// An untracked script is missing from worktrees and checkouts, so it runs from where the user named it.
	if outside, err := filepath.Abs(program); err == nil && text.Exists(outside) {
		return text.Quote(outside) + line[len(program):], outside
	}
	return line, program
}

func (a *Agent) findCommand(dir string) error {
	names := strings.Join(Names(), ", ")
	if a.options.Path != "" {
		line := text.Line(a.options.Name, 60)
		return stage.Stopf(stage.Usage, "--agent-path does not apply to the shell command %s", line).
			Hintf("drop it, or set --agent to one of %s", names)
	}

	_, program := a.commandLine(dir)
	if program == "" {
		return nil
	}
	stop := missing(program)
	if stop == nil {
		return nil
	}

	if near := text.Nearest(strings.ToLower(program), Names()); near != "" && near != program {
		return stop.Hintf("did you mean --agent %s?", near)
	}
	return stop.Hintf("--agent takes one of %s, or a shell command that can be run from here", names)
}

func (a *Agent) runCommand(ctx context.Context, c Call) (Reply, error) {
	stdout := text.Buffer{Limit: maxReply}
	stderr := text.Buffer{Limit: maxComplaint}
	line, _ := a.commandLine(c.Dir)
	cmd := proc.Cmd{Args: proc.Shell(line), Stdin: strings.NewReader(c.Prompt), Stdout: &stdout, Stderr: &stderr}
	if len(a.options.Args) > 0 {
		cmd.Args = slices.Concat(proc.Shell(line+` "$@"`), []string{"sh"}, a.options.Args)
	}
	if c.Model != "" {
		cmd.Env = []string{"LOOPTY_MODEL=" + c.Model}
	}

	result, err := c.spawn(ctx, cmd)
	if err != nil {
		return Reply{}, err
	}

	reply := Reply{
		Text:     stdout.String(),
		Exit:     result.Exit,
		TimedOut: result.TimedOut,
		Idle:     result.Idle,
		Canceled: result.Canceled,
	}
	reply.Transcript = transcript(text.Tail(stderr.String(), 2000) + text.Tail(reply.Text, maxTranscript)).String()

	endedByLoopty := result.TimedOut || result.Idle || result.Canceled
	if result.Exit != 0 && !endedByLoopty {
		reply.Failure = exitFailure(result.Exit, stderr.String(), reply.Text)
	}
	return reply, nil
}
