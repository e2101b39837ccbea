package agent

import (
	"cmp"
	"slices"
	"strings"
)

var cursor = cli{
	name:     "cursor",
	programs: []string{"cursor-agent", "agent"},
	install:  "see Cursor's CLI documentation",
	login:    "run `cursor-agent login`, or set CURSOR_API_KEY",
	resume:   []string{"--resume"},
	launch:   launchCursor,
	event:    readCursor,
}

func launchCursor(r *run) launch {
	l := launch{
		args:     slices.Concat([]string{"-p", "--output-format", "stream-json"}, flag("--model", r.Model), flag("--resume", r.Resume)),
		optional: []string{"--trust"},
	}
	if r.mayRun() {
		l.args = append(l.args, "--force")
	} else {
		l.args = append(l.args, "--mode", "ask")
	}
	// An argument is the documented way, but Linux holds one to 128 KiB.
	if len(r.Prompt) < 120<<10 && !strings.Contains(r.Prompt, "\x00") {
		l.last, l.stdin = []string{r.Prompt}, strings.NewReader("")
	}
	return l
}

type cursorEvent struct {
	Type, Subtype, Result string
	Session               string `json:"session_id"`
	IsError               bool   `json:"is_error"`
	Message               struct{ Content []claudeBlock }
	// ToolCall is keyed by the tool, as in "shellToolCall".
	ToolCall map[string]struct {
		Args   toolInput
		Result struct {
			Success  struct{ Stdout string }
			Rejected *struct{}
		}
	} `json:"tool_call"`
	Usage struct{ InputTokens, OutputTokens, CacheReadTokens, CacheWriteTokens int }
}

func readCursor(r *run, line []byte) {
	e, _ := decode[cursorEvent](line)
	r.setSession(e.Session)
	switch e.Type {
	case "assistant":
		for _, block := range e.Message.Content {
			r.say(block.Text)
		}
	case "tool_call":
		for key, call := range e.ToolCall {
			switch name, isTool := strings.CutSuffix(key, "ToolCall"); {
			case !isTool:
			case e.Subtype == "started":
				r.tool(name, call.Args)
			case call.Result.Rejected != nil:
				r.deny(name)
			default:
				r.toolResult(call.Result.Success.Stdout)
			}
		}
	case "result":
		r.reply.Tokens = e.Usage.InputTokens + e.Usage.OutputTokens + e.Usage.CacheReadTokens + e.Usage.CacheWriteTokens
		if e.IsError {
			r.fail(classify(e.Result, 0))
			return
		}
		r.setText(cmp.Or(r.text.String(), e.Result)) // Its result runs all the messages together.
		r.finish()
	}
}
