// Package agent makes one call to a coding agent: a known CLI, read by its events, or any shell command.
package agent

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
)

// Options are the user's --agent, --agent-path, --agent-arg and --allow.
type Options struct {
	Name, Path  string
	Args, Allow []string
}

// A Call is one request. A limit of zero is no limit.
type Call struct {
	Role                       stage.Role
	Prompt, Dir, Model, Resume string
	// MayRun lets a reviewer in a throwaway checkout run commands.
	MayRun       bool
	MaxTurns     int
	MaxCost      float64
	Budget, Idle time.Duration
	// Env is as proc.Cmd.Env.
	Env []string
	// Log gets both raw streams, from two goroutines.
	Log io.Writer
	// Notes are messages for the running agent. Only Claude Code can take them.
	Notes <-chan string
	// OnTool gets a line for each tool call, and OnState the session and this call's cost as they change.
	OnTool  func(line string)
	OnState func(session string, cost *float64)
}

// A Reply is how a call went.
type Reply struct {
	// Text is the final reply, and Transcript the readable end of all that happened.
	Text, Transcript string
	Session          string
	Resumed          bool
	// Exit is 124 when time ran out, and 0 for a CLI that gave its result and then had to be ended.
	Exit                     int
	TimedOut, Idle, Canceled bool
	// Cost is of this call alone, and nil if the agent reports none.
	Cost   *float64
	Tokens int
	// Denied names the tools whose calls were refused.
	Denied []string
	// Failure is nil on success, on running out of time, turns or money, and on cancel.
	Failure *Failure
}

// A cli is all that differs from one agent to the next.
type cli struct {
	name string
	// programs are the names it goes by on PATH.
	programs []string
	// install and login are the cures for a missing program and a missing login.
	install, login string
	// loginCheck are arguments that exit 0 when there is a login, without calling a model.
	loginCheck []string
	// keys are variables that win over a subscription's login.
	keys []string
	// resume are the arguments that reopen a session on a terminal, less its id.
	resume []string
	// launch says how to start a call, and event reads a line of its stdout.
	launch func(r *run) launch
	event  func(r *run, line []byte)
	// complaint, if set, reads a line of its stderr.
	complaint func(r *run, line []byte)
	// diagnose, if set, explains an exit status better than the words alone, or returns nil.
	diagnose func(exit int, words string) *Failure
}

var clis = []cli{claude, codex, gemini, opencode, cursor}

// Names lists the agents known by name.
func Names() []string {
	var names []string
	for _, c := range clis {
		names = append(names, c.name)
	}
	return names
}

// An Agent makes one call at a time.
type Agent struct {
	options Options
	cli     cli
	// counted is the latest running total of a CLI that counts tokens over a whole session.
	counted struct {
		session string
		tokens  int
	}
}

// New returns the agent that the options name. No name is Claude Code.
func New(o Options) *Agent {
	if o.Name = strings.TrimSpace(o.Name); o.Name == "" {
		o.Name = claude.name
	}
	if strings.Contains(o.Path, "/") {
		// Calls run in worktrees and checkouts, where a relative path would mean something else.
		if abs, err := filepath.Abs(o.Path); err == nil {
			o.Path = abs
		}
	}
	a := &Agent{options: o, cli: cli{name: commandName}}
	if i := slices.Index(Names(), o.Name); i >= 0 {
		a.cli = clis[i]
	}
	return a
}

// Name is one of Names, or "command".
func (a *Agent) Name() string { return a.cli.name }

// program returns the CLI's executable, which may not exist.
func (a *Agent) program() string {
	if a.options.Path != "" {
		return a.options.Path
	}
	for _, name := range a.cli.programs {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return a.cli.programs[0]
}

// Find returns a *stage.Stop if the agent could not be started in dir.
func (a *Agent) Find(dir string) error {
	if a.Name() == commandName {
		return a.findCommand(dir)
	}
	if len(a.options.Allow) > 0 && a.Name() != claude.name {
		return stage.Stopf(stage.Usage, "--allow holds rules for Claude Code, and %s would ignore them", a.Name()).
			Hintf("drop --allow, and limit %s in its own settings or run it in a container", a.Name())
	}
	if stop := missing(a.program()); stop != nil {
		return stop.Hintf("install it (%s), add its folder to PATH, or pass --agent-path or another --agent", a.cli.install)
	}
	return nil
}

func missing(program string) *stage.Stop {
	if _, err := exec.LookPath(program); err == nil {
		return nil
	}
	if !strings.Contains(program, "/") {
		return stage.Stopf(stage.Usage, "the agent %s was not found on PATH (%s)", program, os.Getenv("PATH"))
	}
	if _, err := os.Stat(program); err != nil {
		return stage.Stopf(stage.Usage, "the agent %s was not found", program)
	}
	return stage.Stopf(stage.Usage, "the agent %s is not executable", program)
}

// Notices returns what the user should hear once, before the first call.
func (a *Agent) Notices() []string {
	var notices []string
	switch allow := a.options.Allow; {
	case a.Name() == commandName && len(allow) > 0:
		notices = append(notices, "--allow holds rules for Claude Code, and does not limit a shell command")
	case len(allow) > 0:
		notices = append(notices, "claude may use, beyond what its own settings allow: "+strings.Join(allow, ", "))
	case a.Name() == claude.name:
		notices = append(notices, "claude may edit files and run any command without asking; --allow narrows that")
	case a.Name() != commandName:
		notices = append(notices, a.Name()+" may edit files and run any command without asking")
	}
	if name := filepath.Base(proc.Program(a.options.Name)); a.Name() == commandName && slices.Contains(Names(), name) {
		notices = append(notices, "this runs as a plain shell command, with no cost, progress or waits; for those, use --agent "+name+" with --agent-arg and --agent-path")
	}
	for _, key := range a.cli.keys {
		if os.Getenv(key) != "" {
			notices = append(notices, fmt.Sprintf("%s is set, so %s may bill that key and not a subscription", key, a.Name()))
		}
	}
	return notices
}

// A session's id comes from an agent or a journal, and goes into arguments and file names.
var sessionID = regexp.MustCompile(`^\w[\w-]{0,127}$`)

// Join returns the command that reopens a conversation on a terminal, or nil if there is none.
func (a *Agent) Join(session string) []string {
	if a.cli.resume == nil || !sessionID.MatchString(session) {
		return nil
	}
	return slices.Concat([]string{a.program()}, a.cli.resume, []string{session})
}

// Probes returns the commands that print the CLI's version and test its login. Either may be nil.
func (a *Agent) Probes() (version, login []string) {
	if a.Name() == commandName {
		return nil, nil
	}
	if a.cli.loginCheck != nil {
		login = append([]string{a.program()}, a.cli.loginCheck...)
	}
	return []string{a.program(), "--version"}, login
}

// LoginHint says how to log in, or is empty for a shell command.
func (a *Agent) LoginHint() string { return a.cli.login }

var outerClaude = regexp.MustCompile(`^(CLAUDECODE|CLAUDE_(PID|EFFORT)|CLAUDE_CODE_(SESSION_ID|ENTRYPOINT|CHILD_SESSION|EXECPATH|SSE_PORT|MESSAGING_\w+))=`)

// OuterVariables names the variables that tie a process to the Claude Code that started loopty.
func OuterVariables() []string {
	var names []string
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "CLAUDE") {
			if m := outerClaude.FindStringSubmatch(variable); m != nil {
				names = append(names, m[1])
			}
		}
	}
	return names
}
