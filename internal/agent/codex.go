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

func launchCodex(r *run) launch {
	l := launch{
		args: slices.Concat([]string{"exec", "--json", "--skip-git-repo-check"}, flag("--model", r.Model)),
		last: append(flag("resume", r.Resume), "-"),
	}
	if r.mayRun() {
		// Its own sandbox has no network and cannot write to build caches.
		l.args = append(l.args, "--dangerously-bypass-approvals-and-sandbox")
	} else {
		l.args = append(l.args, "--sandbox", "read-only")
	}
	if r.Role == stage.Wrapup {
		l.optional = []string{"--ephemeral", "-c", "features.shell_tool=false"}
	}
	return l
}

type codexEvent struct {
	Type, Message string
	Thread        string `json:"thread_id"`
	Error         struct{ Message string }
	Item          struct {
		Type, Text, Command, Tool, Query, Status string
		Output                                   string `json:"aggregated_output"`
		Changes                                  []toolInput
	}
	Usage struct {
		Input  int `json:"input_tokens"`
		Output int `json:"output_tokens"`
	}
}

var codexShell = regexp.MustCompile(`(?s)^\S+ -l?c ['"]?(.*?)['"]?$`)

func readCodex(r *run, line []byte) {
	e, _ := decode[codexEvent](line)
	r.setSession(e.Thread)
	switch e.Type + " " + e.Item.Type {
	case "item.completed agent_message":
		r.say(e.Item.Text)
	case "item.started command_execution":
		r.tool("Shell", toolInput{Command: codexShell.ReplaceAllString(e.Item.Command, "$1")})
	case "item.completed command_execution":
		if r.toolResult(e.Item.Output); e.Item.Status == "declined" {
			r.deny("Shell")
		}
	case "item.completed file_change":
		for _, change := range e.Item.Changes {
			r.tool("Edit", change)
		}
	case "item.started mcp_tool_call":
		r.tool(e.Item.Tool, toolInput{})
	case "item.completed web_search":
		r.tool("Search", toolInput{Query: e.Item.Query})
	case "error ":
		if r.trouble = classify(e.Message, 0); strings.HasPrefix(e.Message, "Reconnecting") {
			r.retrying(r.trouble)
		}
	case "turn.failed ":
		r.fail(classify(e.Error.Message, 0))
	case "turn.completed ":
		total, counted := e.Usage.Input+e.Usage.Output, &r.agent.counted
		if r.reply.Tokens = total; r.Resume != "" && r.Resume == counted.session {
			r.reply.Tokens = max(total-counted.tokens, 0)
		}
		if r.Role.Writes() {
			counted.session, counted.tokens = r.reply.Session, total
		}
		r.finish()
	}
}
