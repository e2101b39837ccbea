// Package clis makes one call to a coding agent: a known CLI, read by its events, or any shell command.
package clis

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// Options are the user's --agent, --agent-path, --agent-arg and --allow.
type Options struct {
	Name  string   // a known CLI, or a shell command
	Path  string   // another binary for the CLI
	Args  []string // extra arguments for every call
	Allow []string // Claude Code's approved tools; a rule that starts with + adds to the default

	// Sandboxed says that the user asked for the sandbox, which gives Claude Code all its tools. A sandbox that is
	// only on by default does not, since it cannot hold back what a tool such as an MCP server does elsewhere.
	Sandboxed bool
}

// An Agent makes one call at a time.
type Agent struct {
	options Options
	cli     cli
	counted sessionTokens // the latest total of a CLI that counts tokens over a whole session
	lacks   []string      // the optional flags that the installed release has refused
	version string        // of that release, once it has been asked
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

// Line is the agent as the user named it: a CLI's name, or a whole command.
func (a *Agent) Line() string { return a.options.Name }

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
	if a.IsCommand() {
		return a.findCommand(dir)
	}
	if len(a.options.Allow) > 0 && !a.IsClaude() {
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

// IsClaude reports whether the agent is Claude Code, whose models the flows know by name.
func (a *Agent) IsClaude() bool { return a.Name() == claude.name }

// IsCommand reports whether the agent is a shell command, which reports neither cost nor tokens.
func (a *Agent) IsCommand() bool { return a.Name() == commandName }

// ReportsCost reports whether the agent says what a call cost.
func (a *Agent) ReportsCost() bool { return a.cli.priced }

// LosesCost reports whether a call that is cut off may end without its cost.
func (a *Agent) LosesCost() bool { return a.cli.savedCost != nil }

// LostCost returns the cost of a session's last call from the CLI's own files, or nil if it is unknown.
func (a *Agent) LostCost(session string) *float64 {
	if !a.LosesCost() || !sessionID.MatchString(session) {
		return nil
	}
	return a.cli.savedCost(session)
}

// LostCost is for a session whose CLI is not known, as after a kill. Only Claude Code saves its costs.
func LostCost(session string) *float64 { return New(Options{Name: claude.name}).LostCost(session) }

// A session's id comes from an agent or a journal, and goes into arguments and file names.
var sessionID = regexp.MustCompile(`^\w[\w-]{0,127}$`)

// Join returns the command that reopens a conversation on a terminal, or nil if there is none.
func (a *Agent) Join(session string) []string {
	if a.cli.resume == nil || !sessionID.MatchString(session) {
		return nil
	}
	return slices.Concat([]string{a.program()}, a.cli.resume, []string{session})
}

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
