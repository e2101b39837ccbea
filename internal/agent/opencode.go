package agent

import (
	"slices"
	"strings"

	"loopty/internal/stage"
)

var opencode = cli{
	name:     "opencode",
	programs: []string{"opencode"},
	install:  "npm install -g opencode-ai",
	login:    "run `opencode auth login`, or set your provider's key",
	keys:     []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY"},
	resume:   []string{"--session"},
	launch:   launchOpenCode,
	event:    readOpenCode,
}

func launchOpenCode(r *run) launch {
	l := launch{
		args:     slices.Concat([]string{"run", "--format", "json"}, flag("--model", r.Model), flag("--session", r.Resume)),
		optional: []string{"--title", "loopty " + string(r.Role)}, // Saves a request for a title.
	}
	// Its own plan agent can still write through the shell.
	switch {
	case r.mayRun():
		l.optional = append(l.optional, "--auto")
	case r.Role == stage.Wrapup:
		l.env = []string{`OPENCODE_PERMISSION={"*":"deny","bash":"deny","edit":"deny"}`}
	default:
		l.env = []string{`OPENCODE_PERMISSION={"*":"deny","bash":"deny","edit":"deny","read":"allow","grep":"allow","glob":"allow"}`}
	}
	return l
}

type openCodeEvent struct {
	Type, SessionID string
	Part            struct {
		Text, Tool, Reason string
		Cost               *float64
		Tokens             struct{ Total int }
		State              struct {
			Input         toolInput
			Output, Error string
		}
	}
	Error struct {
		Name string
		Data struct {
			Message     string
			StatusCode  int
			IsRetryable bool
		}
	}
}

func readOpenCode(r *run, line []byte) {
	e, _ := decode[openCodeEvent](line)
	r.setSession(e.SessionID)
	switch state := e.Part.State; e.Type {
	case "step_start":
		r.progress()
	case "text":
		r.say(e.Part.Text)
	case "tool_use":
		r.tool(e.Part.Tool, state.Input)
		r.toolResult(state.Output + state.Error)
		if strings.Contains(state.Error, "rejected permission") || strings.Contains(state.Error, "prevents you from using") {
			r.deny(e.Part.Tool)
		}
	case "step_finish":
		r.reply.Tokens += e.Part.Tokens.Total
		if e.Part.Cost != nil {
			r.addCost(*e.Part.Cost)
		}
		if e.Part.Reason == "stop" {
			r.finish()
		}
	case "error":
		// It can recover from some errors, such as a full context.
		r.trouble, r.done = classify(e.Error.Name+": "+e.Error.Data.Message, e.Error.Data.StatusCode), false
		if r.trouble.Kind == Unknown && e.Error.Data.IsRetryable {
			r.trouble.Kind = Transient
		}
	}
}
