package clis

import (
	"cmp"
	"slices"
	"strings"
)

var cursor = cli{
	name:            "cursor",
	programs:        []string{"cursor-agent", "agent"},
	install:         "see Cursor's CLI documentation",
	login:           "run `cursor-agent login`, or set CURSOR_API_KEY",
	loginCheck:      []string{"status"},
	loginIsOptional: true,
	state:           []string{"$HOME/.cursor/", "$XDG_CONFIG_HOME/cursor/"},
	resume:          []string{"--resume"},
	launch:          (*process).launchCursor,
	event:           (*process).readCursor,
}

func (p *process) launchCursor() launch {
	l := launch{
		args: slices.Concat(
			[]string{"-p", "--output-format", "stream-json"},
			flag("--model", p.call.Model),
			flag("--resume", p.call.Resume),
		),
		optional: []option{{args: []string{"--trust"}}},
	}
	if p.call.mayRun() {
		l.args = append(l.args, "--force")
	} else {
		l.args = append(l.args, "--mode", "ask")
	}

	// An argument is the documented way, but Linux holds one to 128 KiB.
	if len(p.call.Prompt) < 120<<10 && !strings.Contains(p.call.Prompt, "\x00") {
		l.last = []string{p.call.Prompt}
		l.stdin = strings.NewReader("")
	}
	return l
}

type cursorEvent struct {
	Type     string
	Subtype  string
	Session  string `json:"session_id"`
	Message  struct{ Content []claudeBlock }
	ToolCall map[string]cursorToolCall `json:"tool_call"` // keyed by the tool, as in "shellToolCall"
	Result   string
	IsError  bool `json:"is_error"`
	Usage    struct {
		InputTokens      int
		OutputTokens     int
		CacheReadTokens  int
		CacheWriteTokens int
	}
}

type cursorToolCall struct {
	Args   toolInput
	Result struct {
		Success  struct{ Stdout string }
		Rejected *struct{}
	}
}

func (p *process) readCursor(line []byte) {
	e, _ := decode[cursorEvent](line)
	p.setSession(e.Session)

	switch e.Type {
	case "assistant":
		for _, block := range e.Message.Content {
			p.say(block.Text)
		}
	case "tool_call":
		for key, call := range e.ToolCall {
			name, isTool := strings.CutSuffix(key, "ToolCall")
			switch {
			case !isTool:
			case e.Subtype == "started":
				p.tool(name, call.Args)
			case call.Result.Rejected != nil:
				p.deny(name, call.Args)
			default:
				p.toolResult(call.Result.Success.Stdout)
			}
		}
	case "result":
		p.reply.Tokens = e.Usage.InputTokens + e.Usage.OutputTokens + e.Usage.CacheReadTokens + e.Usage.CacheWriteTokens
		if e.IsError {
			p.fail(classify(e.Result, 0))
			return
		}
		p.setText(cmp.Or(p.text.String(), e.Result)) // Its result runs all the messages together.
		p.finish()
	}
}
