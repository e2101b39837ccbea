package clis

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"loopty/internal/proc/sandbox"
	"loopty/internal/stage"
)

// A cli is all that differs from one agent to the next.
type cli struct {
	name     string
	programs []string // the names it goes by on PATH
	install  string   // the cure for a missing or an old program
	resume   []string // the arguments that reopen a session on a terminal, less its id
	priced   bool     // it reports what a call costs

	login      string   // the cure for a missing login
	loginCheck []string // arguments that exit 0 when there is a login, without calling a model
	// loginIsOptional is set where loginCheck fails for some set-ups that work, such as another provider's.
	loginIsOptional bool
	keys            []string // variables that win over a subscription's login
	// tokens are the forge's variables that it logs in with. It gets the first that is set, which no other child does.
	tokens []string
	// stores are where its login may be kept, beyond its own folder, if no key or token is set.
	stores []sandbox.Login

	// state lists where it writes, and settings the files that may name a cloud. A folder ends in a slash.
	state    []string
	settings []string

	// savedCost is set for a CLI that reports its cost only at the end, and so loses it when cut off.
	// It looks for that cost in the CLI's own files, and returns nil if it is not there.
	savedCost func(session string) *float64

	// launch says how to start a call.
	launch func(p *process) launch
	// event, if set, reads a line of its stdout.
	event func(p *process, line []byte)
	// complaint, if set, reads a line of its stderr.
	complaint func(p *process, line []byte)
	// diagnose, if set, explains an exit status better than the words alone, or returns nil.
	diagnose func(exit int, words string) *Failure
}

var clis = []cli{claude, codex, gemini, opencode, pi, copilot, cursor}

// Names lists the agents known by name.
func Names() []string {
	var names []string
	for _, c := range clis {
		names = append(names, c.name)
	}
	return names
}

// A launch is a CLI's own part of a command.
type launch struct {
	args      []string  // the first arguments
	optional  []option  // left out for a release that does not know them
	last      []string  // these follow the user's arguments
	env       []string  // as in proc.Cmd
	stdin     io.Reader // the prompt when nil
	readOnly  bool      // as in proc.Cmd
	temporary string    // a folder to remove after the call
	err       error     // why that folder could not be filled
}

// An option is a flag that older releases lack, and that a call can do without.
type option struct {
	args []string // the flag and its values
	loss string   // what happens without it, if the user should know
}

// flag returns a flag with its value, or nothing if the value is unset.
func flag[T comparable](name string, value T) []string {
	var unset T
	if value == unset {
		return nil
	}
	return []string{name, fmt.Sprint(value)}
}

// The CLIs below need nothing but flags. To add another, write its row and name it in clis.
// A row needs no reader of events: without one, all that the CLI prints is its reply.

var pi = cli{
	name:     "pi",
	programs: []string{"pi"},
	install:  "npm install -g @earendil-works/pi-coding-agent",
	login:    "run `pi` and type /login, or set your provider's key",
	resume:   []string{"--session"},
	priced:   true,
	state:    []string{"$PI_CODING_AGENT_DIR/", "$PI_CODING_AGENT_SESSION_DIR/"},
	settings: []string{"$PI_CODING_AGENT_DIR/settings.json", ".pi/settings.json"},
	event:    (*process).readPi,
	launch: flags{
		always:    []string{"-p", "--mode", "json"},
		worker:    []string{"--approve"},
		readTools: []string{"--tools", "read,grep,find,ls", "--no-mcp"},
		noTools:   []string{"--no-tools", "--no-mcp", "--no-skills", "--no-context-files", "--no-session"},
	}.launch,
}

var copilot = cli{
	name:     "copilot",
	programs: []string{"copilot"},
	install:  "npm install -g @github/copilot",
	login:    "run `copilot login`, or set COPILOT_GITHUB_TOKEN",
	tokens:   []string{"COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"},
	keys:     []string{"COPILOT_PROVIDER_API_KEY"},
	stores:   []sandbox.Login{sandbox.Keyring, sandbox.GitHub},
	resume:   []string{"--resume"},
	state:    []string{"$COPILOT_HOME/"},
	event:    (*process).readCopilot,
	launch: flags{
		always: []string{"--output-format", "json", "--no-ask-user",
			"--secret-env-vars=COPILOT_GITHUB_TOKEN,GH_TOKEN,GITHUB_TOKEN"},
		workerEnv: []string{"COPILOT_ALLOW_ALL=true"}, // Unlike --trust-folder, this holds for a resumed session.
		allTools:  []string{"--yolo"},
		readTools: []string{"--available-tools=view,grep,glob", "--disable-builtin-mcps"},
		noTools:   []string{"--available-tools=none", "--disable-builtin-mcps", "--no-custom-instructions"},
	}.launch,
}

// flags are the arguments of a CLI that reads its prompt from stdin, and takes --model.
type flags struct {
	always []string
	// worker and workerEnv make it read the project's own settings, which only a worker should.
	worker, workerEnv []string

	allTools  []string // for a call that may run commands
	readTools []string // for a reviewer or a planner
	noTools   []string // for the wrap-up
}

func (f flags) launch(p *process) launch {
	c := p.call

	tools := f.readTools
	switch {
	case c.mayRun():
		tools = f.allTools
	case c.Role == stage.Wrapup:
		tools = f.noTools
	}

	l := launch{args: slices.Concat(f.always, tools, flag("--model", c.Model))}
	if c.Resume != "" {
		l.args = slices.Concat(l.args, p.agent.cli.resume, []string{c.Resume})
	}
	if c.Role.Writes() {
		l.optional = []option{{args: f.worker}}
		l.env = f.workerEnv
	}
	return l
}

type piEvent struct {
	Type     string
	ID       string // of the session
	Message  piMessage
	ToolName string
	Args     toolInput
	Result   piMessage
}

type piMessage struct {
	Role         string
	Content      []struct{ Text string }
	StopReason   string
	ErrorMessage string
	Usage        struct {
		TotalTokens int
		Cost        struct{ Total float64 }
	}
}

func (m piMessage) text() string {
	var all strings.Builder
	for _, block := range m.Content {
		all.WriteString(block.Text)
	}
	return all.String()
}

// readPi takes no notice of the exit status, which is 0 even after an error.
func (p *process) readPi(line []byte) {
	e, _ := decode[piEvent](line)

	switch e.Type {
	case "session":
		p.setSession(e.ID)
	case "message_end":
		m := e.Message
		if m.Role != "assistant" {
			return
		}
		if m.Usage.TotalTokens > 0 {
			p.reply.Tokens += m.Usage.TotalTokens
			p.addCost(m.Usage.Cost.Total)
		}

		if m.StopReason == "error" {
			var status int
			_, _ = fmt.Sscan(m.ErrorMessage, &status) // The message starts with the HTTP status, if there was one.
			p.retrying(classify(m.ErrorMessage, status))
			return
		}
		p.progress()
		p.say(m.text())
	case "tool_execution_start":
		p.tool(e.ToolName, e.Args)
	case "tool_execution_end":
		p.toolResult(e.Result.text())
	case "agent_settled":
		if p.trouble == nil {
			p.finish()
		}
	}
}

type copilotEvent struct {
	Type      string
	SessionID string
	ExitCode  int
	Data      struct {
		Content      string // of a message
		ToolName     string
		Arguments    toolInput
		Result       struct{ Content string }
		Message      string // of a final error
		ErrorMessage string // of a request that it may try again
		StatusCode   int
	}
}

func (p *process) readCopilot(line []byte) {
	e, _ := decode[copilotEvent](line)

	switch e.Type {
	case "assistant.message":
		p.say(e.Data.Content)
	case "tool.execution_start":
		p.tool(e.Data.ToolName, e.Data.Arguments)
	case "tool.execution_complete":
		output, _, _ := strings.Cut(e.Data.Result.Content, "<shellId:")
		p.toolResult(output)
	case "model.call_failure":
		p.retrying(classify(e.Data.ErrorMessage, e.Data.StatusCode))
	case "session.error":
		p.trouble = classify(e.Data.Message, e.Data.StatusCode)
	case "result":
		p.setSession(e.SessionID)
		if e.ExitCode == 0 {
			p.finish()
		}
	}
}
