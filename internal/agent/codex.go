package agent

import (
	"regexp"
	"slices"
	"strings"

	"loopty/internal/stage"
)

var codex = cli{
	name:     "codex",
	programs: []string{"codex"},
	install:  "npm install -g @openai/codex",
	login:    "run `codex login`, or set CODEX_API_KEY",
	keys:     []string{"CODEX_API_KEY"},
	resume:   []string{"resume"},
	launch:   launchCodex,
	event:    readCodex,
}

func launchCodex(p *process) launch {
	l := launch{
		args: slices.Concat([]string{"exec", "--json", "--skip-git-repo-check"}, flag("--model", p.call.Model)),
		last: append(flag("resume", p.call.Resume), "-"),
	}
	if p.call.mayRun() {
		// Its own sandbox has no network and cannot write to build caches.
		l.args = append(l.args, "--dangerously-bypass-approvals-and-sandbox")
	} else {
		l.args = append(l.args, "--sandbox", "read-only")
	}
	if p.call.Role == stage.Wrapup {
		l.optional = []string{"--ephemeral", "-c", "features.shell_tool=false"}
	}
	return l
}

type codexEvent struct {
	Type    string
	Thread  string `json:"thread_id"`
	Message string // of an error that may pass
	Error   struct{ Message string }
	Item    codexItem
	Usage   struct {
		Input  int `json:"input_tokens"`
		Output int `json:"output_tokens"`
	}
}

// A codexItem is a message or a tool call.
type codexItem struct {
	Type    string
	Status  string
	Text    string // of a message
	Command string // for the shell
	Output  string `json:"aggregated_output"`
	Tool    string // of an MCP server
	Query   string // of a web search
	Changes []toolInput
}

func readCodex(p *process, line []byte) {
	e, _ := decode[codexEvent](line)
	p.setSession(e.Thread)

	switch e.Type {
	case "item.started":
		readCodexStart(p, e.Item)
	case "item.completed":
		readCodexItem(p, e.Item)
	case "error":
		p.trouble = classify(e.Message, 0)
		if strings.HasPrefix(e.Message, "Reconnecting") {
			p.retrying(p.trouble)
		}
	case "turn.failed":
		p.fail(classify(e.Error.Message, 0))
	case "turn.completed":
		countCodexTokens(p, e.Usage.Input+e.Usage.Output)
		p.finish()
	}
}

// codexShell matches the shell that Codex puts round a command.
var codexShell = regexp.MustCompile(`(?s)^\S+ -l?c ['"]?(.*?)['"]?$`)

func readCodexStart(p *process, item codexItem) {
	switch item.Type {
	case "command_execution":
		p.tool("Shell", toolInput{Command: codexShell.ReplaceAllString(item.Command, "$1")})
	case "mcp_tool_call":
		p.tool(item.Tool, toolInput{})
	}
}

func readCodexItem(p *process, item codexItem) {
	switch item.Type {
	case "agent_message":
		p.say(item.Text)
	case "command_execution":
		p.toolResult(item.Output)
		if item.Status == "declined" {
			p.deny("Shell")
		}
	case "file_change":
		for _, change := range item.Changes {
			p.tool("Edit", change)
		}
	case "web_search":
		p.tool("Search", toolInput{Query: item.Query})
	}
}

// countCodexTokens takes a total that covers the session's earlier calls too.
func countCodexTokens(p *process, total int) {
	earlier := p.agent.counted
	p.reply.Tokens = total
	if p.call.Resume != "" && p.call.Resume == earlier.session {
		p.reply.Tokens = max(total-earlier.tokens, 0)
	}

	if p.call.Role.Writes() {
		p.agent.counted = sessionTokens{session: p.reply.Session, tokens: total}
	}
}
