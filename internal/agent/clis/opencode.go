package clis

import (
	"regexp"
	"slices"

	"loopty/internal/stage"
)

var opencode = cli{
	name:     "opencode",
	programs: []string{"opencode"},
	install:  "npm install -g opencode-ai",
	login:    "run `opencode auth login`, or set your provider's key",
	keys:     []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY"},
	resume:   []string{"--session"},
	priced:   true,
	state:    []string{"$XDG_DATA_HOME/opencode/", "$XDG_STATE_HOME/opencode/", "$XDG_CONFIG_HOME/opencode/"},
	settings: []string{"$XDG_CONFIG_HOME/opencode/opencode.json", "$XDG_CONFIG_HOME/opencode/opencode.jsonc",
		"$OPENCODE_CONFIG", "opencode.json", "opencode.jsonc"},
	launch: (*process).launchOpenCode,
	event:  (*process).readOpenCode,
}

// OpenCode's own plan agent can still write through the shell, so its permissions are set instead.
const (
	openCodeNoTools = `{"*":"deny","bash":"deny","edit":"deny"}`
	openCodeMayRead = `{"*":"deny","bash":"deny","edit":"deny","read":"allow","grep":"allow","glob":"allow"}`
)

func (p *process) launchOpenCode() launch {
	c := p.call
	l := launch{
		args: slices.Concat([]string{"run", "--format", "json"}, flag("--model", c.Model), flag("--session", c.Resume)),
		// A title of ours saves the request that would make one.
		optional: []option{{args: []string{"--title", "loopty " + string(c.Role)}}},
	}

	switch {
	case c.mayRun():
		l.optional = append(l.optional, option{
			args: []string{"--auto"},
			loss: "a call stops at a tool that your settings tell it to ask about",
		})
	case c.Role == stage.Wrapup:
		l.env = []string{"OPENCODE_PERMISSION=" + openCodeNoTools}
	default:
		l.env = []string{"OPENCODE_PERMISSION=" + openCodeMayRead}
	}
	return l
}

type openCodeEvent struct {
	Type      string
	SessionID string
	Part      openCodePart
	Error     struct {
		Name string
		Data struct {
			Message     string
			StatusCode  int
			IsRetryable bool
		}
	}
}

// An openCodePart is a message, a tool call or the end of a step.
type openCodePart struct {
	Text   string
	Tool   string
	Reason string // why the step ended
	Cost   *float64
	Tokens struct{ Total int }
	State  struct {
		Input  toolInput
		Output string
		Error  string
	}
}

var openCodeDenial = regexp.MustCompile(`rejected permission|prevents you from using`)

func (p *process) readOpenCode(line []byte) {
	e, _ := decode[openCodeEvent](line)
	p.setSession(e.SessionID)

	switch e.Type {
	case "step_start":
		p.progress()
	case "text":
		p.say(e.Part.Text)
	case "tool_use":
		state := e.Part.State
		p.tool(e.Part.Tool, state.Input)
		p.toolResult(state.Output + state.Error)
		if openCodeDenial.MatchString(state.Error) {
			p.deny(e.Part.Tool, state.Input)
		}
	case "step_finish":
		p.reply.Tokens += e.Part.Tokens.Total
		if e.Part.Cost != nil {
			p.addCost(*e.Part.Cost)
		}
		if e.Part.Reason == "stop" {
			p.finish()
		}
	case "error":
		// It can recover from some errors, such as a full context.
		p.done = false
		p.trouble = classify(e.Error.Name+": "+e.Error.Data.Message, e.Error.Data.StatusCode)
		if p.trouble.Kind == Unknown && e.Error.Data.IsRetryable {
			p.trouble.Kind = Transient
		}
	}
}
