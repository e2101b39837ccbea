package clis

import (
	"fmt"
	"slices"
	"strings"

	"loopty/internal/proc/sandbox"
	"loopty/internal/stage"
)

// This file holds the CLIs that need nothing but flags. To add another, write its row and name it in clis.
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
	event:    readPi,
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
	event:    readCopilot,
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
func readPi(p *process, line []byte) {
	e, _ := decode[piEvent](line)

	switch e.Type {
	case "session":
		p.setSession(e.ID)
	case "message_end":
		if e.Message.Role == "assistant" {
			readPiAnswer(p, e.Message)
		}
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

func readPiAnswer(p *process, m piMessage) {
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

func readCopilot(p *process, line []byte) {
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
