// Package agent makes one call to a coding agent: a known CLI, read by its events, or any shell command.
package agent

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/proc"
	"loopty/internal/stage"
)

// Options are the user's --agent, --agent-path, --agent-arg and --allow.
type Options struct {
	Name  string   // a known CLI, or a shell command
	Path  string   // another binary for the CLI
	Args  []string // extra arguments for every call
	Allow []string // Claude Code's approved tools
}

// An Agent makes one call at a time.
type Agent struct {
	options Options
	cli     cli
	counted sessionTokens // the latest total of a CLI that counts tokens over a whole session
}

type sessionTokens struct {
	session string
	tokens  int
}

// New returns the agent that the options name. No name is Claude Code.
func New(o Options) *Agent {
	o.Name = cmp.Or(strings.TrimSpace(o.Name), claude.name)

	// Calls run in worktrees and checkouts, where a relative path would mean something else.
	if strings.Contains(o.Path, "/") {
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

var outerClaude = regexp.MustCompile(
	`^(CLAUDECODE|CLAUDE_(PID|EFFORT)|CLAUDE_CODE_(SESSION_ID|ENTRYPOINT|CHILD_SESSION|EXECPATH|SSE_PORT|MESSAGING_\w+))$`)

// OuterVariables names the variables that tie a process to the Claude Code that started loopty.
func OuterVariables() []string {
	var names []string
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if outerClaude.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}
