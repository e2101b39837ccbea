package clis

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/proc"
	"loopty/internal/proc/sandbox"
	"loopty/internal/text"
)

// This file says how an agent is set up: what it may do, how it logs in, and what it needs of a sandbox.

// Notices returns what the user should hear once, before the first call.
func (a *Agent) Notices() []string {
	if !a.IsCommand() {
		return []string{a.reach()}
	}

	var notices []string
	if len(a.options.Allow) > 0 {
		notices = append(notices, "--allow holds rules for Claude Code, and does not limit a shell command")
	}
	if wrapped, ok := a.wrappedCLI(); ok {
		notices = append(notices, "this runs as a plain shell command, with no cost, progress or waits; "+
			"for those, use --agent "+wrapped.name+" with --agent-arg and --agent-path")
	}
	return notices
}

// reach says what a CLI's worker may do.
func (a *Agent) reach() string {
	rules, narrowed := allowRules(a.options.Allow)
	switch {
	case narrowed:
		return "claude may use, beyond what its own settings allow: " + strings.Join(rules, ", ")
	case a.options.Sandboxed:
		return a.Name() + " may use all its tools without asking, inside the sandbox"
	}
	return a.Name() + " may edit files and run any command without asking"
}

// wrappedCLI returns the known CLI that a shell command starts with, or else the agent's own.
func (a *Agent) wrappedCLI() (_ cli, isKnown bool) {
	if !a.IsCommand() {
		return a.cli, true
	}

	program := filepath.Base(proc.Program(a.options.Name))
	i := slices.IndexFunc(clis, func(c cli) bool { return c.programs[0] == program })
	if i < 0 {
		return cli{}, false
	}
	return clis[i], true
}

// ForgeToken names the variable with the forge's token that the CLI logs in with. It is empty if there is none.
func (a *Agent) ForgeToken() string {
	known, _ := a.wrappedCLI()
	if i := slices.IndexFunc(known.tokens, isSet); i >= 0 {
		return known.tokens[i]
	}
	return ""
}

// token returns that variable as NAME=value, or nil.
func (a *Agent) token() []string {
	if name := a.ForgeToken(); name != "" {
		return []string{name + "=" + os.Getenv(name)}
	}
	return nil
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
	known, _ := a.wrappedCLI()

	evidence := slices.Clone(words)
	for _, variable := range os.Environ() {
		if cloudSwitch.MatchString(variable) {
			evidence = append(evidence, variable)
		}
	}
	for _, file := range settingsFiles(known, inProject) {
		content, _ := text.ReadFile(file, text.MaxFile)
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

// settingsFiles returns the paths of a CLI's settings, which may be missing.
func settingsFiles(known cli, inProject func(name string) string) []string {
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
	return files
}
