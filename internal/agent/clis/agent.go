// Package clis makes one call to a coding agent: a known CLI, read by its events, or any shell command.
package clis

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
	"loopty/internal/proc/sandbox"
	"loopty/internal/stage"
	"loopty/internal/text"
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
	counted map[string]int // the latest session's tokens, for a CLI that reports only their total
	lacks   []string       // the optional flags that the installed release has refused
	version string         // of that release, once it has been asked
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

// The rest of this file says how an agent is set up: what it may do, how it logs in, and what it needs of a sandbox.

// Notices returns what the user should hear once, before the first call.
func (a *Agent) Notices() []string {
	rules, narrowed := allowRules(a.options.Allow)
	switch {
	case a.IsCommand() && len(rules) > 0:
		return []string{"--allow holds rules for Claude Code, and does not limit a shell command"}
	case a.IsCommand() && a.knownCLI().name != "":
		return []string{"this runs as a plain shell command, with no cost, progress or waits; " +
			"for those, use --agent " + a.knownCLI().name + " with --agent-arg and --agent-path"}
	case a.IsCommand():
		return nil
	case narrowed:
		return []string{"claude may use, beyond what its own settings allow: " + strings.Join(rules, ", ")}
	case a.options.Sandboxed:
		return []string{a.Name() + " may use all its tools without asking, inside the sandbox"}
	}
	return []string{a.Name() + " may edit files and run any command without asking"}
}

// knownCLI returns the agent's own CLI, or the one that its shell command starts with, or else the zero cli.
func (a *Agent) knownCLI() cli {
	if !a.IsCommand() {
		return a.cli
	}

	program := filepath.Base(proc.Program(a.options.Name))
	if i := slices.IndexFunc(clis, func(c cli) bool { return c.programs[0] == program }); i >= 0 {
		return clis[i]
	}
	return cli{}
}

// ForgeToken names the variable with the forge's token that the CLI logs in with. It is empty if there is none.
func (a *Agent) ForgeToken() string {
	known := a.knownCLI()
	if i := slices.IndexFunc(known.tokens, isSet); i >= 0 {
		return known.tokens[i]
	}
	return ""
}

func isSet(variable string) bool { return os.Getenv(variable) != "" }

// KeyWarnings names each API key in the environment that could move the billing off a subscription.
func (a *Agent) KeyWarnings() []string {
	var warnings []string
	for _, key := range a.cli.keys {
		if isSet(key) {
			warnings = append(warnings, fmt.Sprintf("%s is set, so %s may bill that key and not a subscription", key, a.Name()))
		}
	}
	return warnings
}

// Probes returns the commands that print the CLI's version and test its login. Either may be nil.
func (a *Agent) Probes() (version, login []string) {
	if a.IsCommand() {
		return nil, nil
	}
	if a.cli.loginCheck != nil {
		login = append([]string{a.program()}, a.cli.loginCheck...)
	}
	return []string{a.program(), "--version"}, login
}

// LoginHint says how to log in, or is empty for a shell command.
func (a *Agent) LoginHint() string { return a.cli.login }

// A Login is what the login probe showed.
type Login int

// The probe calls no model, so a login that it finds may still be refused.
const (
	LoginFound    Login = iota
	LoginMissing        // The agent cannot run.
	LoginNotFound       // None was found, but the CLI may have another way in.
	LoginAtCloud        // A cloud's own credentials are used, which the probe does not look at.
)

// ReadLogin reads the output and the exit status of the login probe.
func (a *Agent) ReadLogin(output string, exit int) Login {
	status, _ := decode[struct{ AuthMethod string }]([]byte(output))
	switch {
	case status.AuthMethod == "third_party":
		return LoginAtCloud
	case exit == 0, a.cli.loginIsOptional && len(a.KeyWarnings()) > 0:
		return LoginFound
	case a.cli.loginIsOptional:
		return LoginNotFound
	}
	return LoginMissing
}

// loginWords are how the CLIs' variables, settings and models name each login that the sandbox would hide.
var loginWords = []struct {
	login sandbox.Login
	words *regexp.Regexp
}{
	{sandbox.AWS, anyOf(`bedrock`)},
	{sandbox.Google, anyOf(`vertex`)},
	{sandbox.Azure, anyOf(`foundry`, `azure`)},
	{sandbox.Keyring, anyOf(`auth_credentials_store\W+(keyring|auto)`)},
}

var cloudSwitch = regexp.MustCompile(`^(CLAUDE_CODE|GOOGLE_GENAI)_USE_\w+=(?i:1|true|yes|on)$`)

// Needs returns what the agent needs of a sandbox: where it keeps its state, and the logins that lead to its models.
// A shell command needs what the CLI that it starts with needs.
//
// The logins are told from the CLI's settings, and from the words with which the user chose agents and models.
// inProject returns the path of one of the project's files, or "" if that file has no say.
func (a *Agent) Needs(inProject func(name string) string, words ...string) (state []string, logins []sandbox.Login) {
	known := a.knownCLI()

	evidence := slices.Clone(words)
	for _, variable := range os.Environ() {
		if cloudSwitch.MatchString(variable) {
			evidence = append(evidence, variable)
		}
	}

	var files []string
	for _, name := range known.settings {
		switch {
		case strings.HasPrefix(name, "$"):
			files = append(files, sandbox.Expand(name)...)
		case filepath.IsAbs(name):
			matches, _ := filepath.Glob(name)
			files = append(files, matches...)
		default:
			files = append(files, inProject(name))
		}
	}
	for _, file := range files {
		content, _ := text.ReadFile(file, text.MaxFile) // Most of them are missing.
		evidence = append(evidence, content)
	}

	for _, candidate := range loginWords {
		if slices.ContainsFunc(evidence, candidate.words.MatchString) {
			logins = append(logins, candidate.login)
		}
	}
	if !slices.ContainsFunc(slices.Concat(known.keys, known.tokens), isSet) {
		logins = append(logins, known.stores...)
	}
	return sandbox.Expand(known.state...), logins
}
