package clis

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

var codex = cli{
	name:            "codex",
	programs:        []string{"codex"},
	install:         "npm install -g @openai/codex",
	login:           "run `codex login`, or set CODEX_API_KEY",
	loginCheck:      []string{"login", "status"},
	loginIsOptional: true,
	keys:            []string{"CODEX_API_KEY"},
	resume:          []string{"resume"},
	state:           []string{"$CODEX_HOME/"},
	settings:        []string{"$CODEX_HOME/config.toml"},
	launch:          (*process).launchCodex,
	event:           (*process).readCodex,
}

func (p *process) launchCodex() launch {
	c := p.call
	l := launch{
		args: append([]string{"exec", "--json", "--skip-git-repo-check"}, flag("--model", c.Model)...),
		last: append(flag("resume", c.Resume), "-"),
	}

	const unconfined = "--dangerously-bypass-approvals-and-sandbox"
	switch {
	case c.mayRun():
		// Its own sandbox has no network and cannot write to build caches.
		l.args = append(l.args, unconfined)
	case proc.Confining():
		// Its own sandbox may not start inside loopty's, and a reviewer could then read nothing.
		l.args = append(l.args, unconfined)
		l.readOnly = true
	default:
		l.args = append(l.args, "--sandbox", "read-only")
	}

	// It reads a project's .codex/config.toml only in a folder that it trusts.
	if c.Role.Writes() && text.Exists(filepath.Join(c.Dir, ".codex", "config.toml")) {
		folder, _ := json.Marshal(c.Dir) // TOML quotes a string as JSON does.
		l.args = append(l.args, "-c", fmt.Sprintf(`projects={%s={trust_level="trusted"}}`, folder))
	}
	if c.Role == stage.Wrapup {
		l.args = append(l.args, "-c", "features.shell_tool=false")
		l.optional = []option{{args: []string{"--ephemeral"}}}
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

func (p *process) readCodex(line []byte) {
	e, _ := decode[codexEvent](line)
	p.setSession(e.Thread)

	item := e.Item
	switch strings.TrimSpace(e.Type + " " + item.Type) {
	case "item.started command_execution":
		p.tool("Shell", toolInput{Command: codexShell.ReplaceAllString(item.Command, "$1")})
	case "item.started mcp_tool_call":
		p.tool(item.Tool, toolInput{})
	case "item.completed agent_message":
		p.say(item.Text)
	case "item.completed command_execution":
		p.toolResult(item.Output)
		if item.Status == "declined" {
			p.deny("Shell", toolInput{Command: item.Command})
		}
	case "item.completed file_change":
		for _, change := range item.Changes {
			p.tool("Edit", change)
		}
	case "item.completed web_search":
		p.tool("Search", toolInput{Query: item.Query})
	case "error":
		p.readCodexError(e.Message)
	case "turn.failed":
		p.fail(classify(e.Error.Message, 0))
	case "turn.completed":
		// The total covers the session's earlier calls too.
		total := e.Usage.Input + e.Usage.Output
		p.reply.Tokens = max(total-p.agent.counted[p.call.Resume], 0)
		if session := p.reply.Session; session != "" && p.call.Role.Writes() {
			p.agent.counted = map[string]int{session: total}
		}
		p.finish()
	}
}

var (
	codexCountedRetry = regexp.MustCompile(`^Reconnecting\W+\d+/\d+`)
	codexOverHTTP     = regexp.MustCompile(`url\W+https?://`)
)

// readCodexError lets the tries over WebSockets run their course, since Codex falls back to HTTPS
// only after the last of them. They are counted, so they do end.
func (p *process) readCodexError(message string) {
	failure := classify(message, 0)
	mayBeWebSocket := codexCountedRetry.MatchString(message) && !codexOverHTTP.MatchString(message)

	switch {
	case mayBeWebSocket:
		p.trouble = &Failure{Kind: Transient, Message: failure.Message}
	case strings.HasPrefix(message, "Reconnecting"):
		p.retrying(failure)
	default:
		p.trouble = failure
	}
}

// codexShell matches the shell that Codex puts round a command.
var codexShell = regexp.MustCompile(`(?s)^\S+ -l?c ['"]?(.*?)['"]?$`)
