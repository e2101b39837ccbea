package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/proc"
	"loopty/internal/sandbox"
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
	return a.Name() + " may edit files and run any command without asking; --sandbox confines it"
}

// wrappedCLI returns the known CLI that a shell command starts with.
func (a *Agent) wrappedCLI() (cli, bool) {
	program := filepath.Base(proc.Program(a.options.Name))
	i := slices.IndexFunc(clis, func(c cli) bool { return c.programs[0] == program })
	if i < 0 {
		return cli{}, false
	}
	return clis[i], true
}

// KeyWarnings names each API key in the environment that could move the billing off a subscription.
func (a *Agent) KeyWarnings() []string {
	var warnings []string
	for _, key := range a.cli.keys {
		if os.Getenv(key) != "" {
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

// cloudWords are how the CLIs' variables, settings and models name each cloud.
var cloudWords = []struct {
	cloud sandbox.Cloud
	words *regexp.Regexp
}{
	{sandbox.AWS, anyOf(`bedrock`)},
	{sandbox.Google, anyOf(`vertex`)},
	{sandbox.Azure, anyOf(`foundry`, `azure`)},
}

var cloudSwitch = regexp.MustCompile(`^(CLAUDE_CODE|GOOGLE_GENAI)_USE_\w+=(?i:1|true|yes|on)$`)

// Needs returns what the agent needs of a sandbox: where it keeps its state, and the clouds that serve its models.
// A shell command needs what the CLI that it starts with needs.
func (a *Agent) Needs(dir string, models ...string) (state []string, clouds []sandbox.Cloud) {
	known := a.cli
	if a.IsCommand() {
		known, _ = a.wrappedCLI()
	}

	evidence := slices.Concat(models, a.options.Args, []string{a.options.Name})
	for _, variable := range os.Environ() {
		if cloudSwitch.MatchString(variable) {
			evidence = append(evidence, variable)
		}
	}
	for _, file := range known.settings {
		if filepath.IsLocal(file) && !strings.HasPrefix(file, "$") {
			file = filepath.Join(dir, file)
		}
		for _, path := range sandbox.Expand(file) {
			content, _ := text.ReadFile(path, text.MaxFile)
			evidence = append(evidence, content)
		}
	}

	for _, c := range cloudWords {
		if slices.ContainsFunc(evidence, c.words.MatchString) {
			clouds = append(clouds, c.cloud)
		}
	}
	return sandbox.Expand(known.state...), clouds
}
