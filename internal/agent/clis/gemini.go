package clis

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/proc/sandbox"
	"loopty/internal/stage"
)

var gemini = cli{
	name:     "gemini",
	programs: []string{"gemini"},
	install:  "npm install -g @google/gemini-cli",
	login:    "set GEMINI_API_KEY, or run `gemini` and sign in with an organisation's account",
	keys:     []string{"GEMINI_API_KEY"},
	stores:   []sandbox.Login{sandbox.Keyring},
	resume:   []string{"--resume"},
	state:    []string{"$GEMINI_CLI_HOME/.gemini/"},
	settings: []string{"$GEMINI_CLI_HOME/.gemini/settings.json", "$GEMINI_CLI_HOME/.gemini/.env",
		".gemini/settings.json"},
	launch:    (*process).launchGemini,
	event:     (*process).readGemini,
	complaint: (*process).readGeminiComplaint,
	diagnose:  diagnoseGemini,
}

func (p *process) launchGemini() launch {
	c := p.call
	l := launch{
		args: slices.Concat(
			[]string{"--output-format", "stream-json"},
			flag("--model", c.Model),
			flag("--resume", c.Resume),
		),
		optional: []option{{args: []string{"--skip-trust"}}},
		stdin:    strings.NewReader(withoutMentions(c.Prompt)),
	}
	if c.Role.Writes() {
		l.env = []string{"GEMINI_CLI_TRUST_WORKSPACE=true"} // The flag alone leaves .gemini/settings.json unread.
	}
	if c.mayRun() {
		l.args = append(l.args, "--yolo")
		return l
	}

	// The default mode has no tool that writes, but the model can get them by way of the plan mode.
	policy := geminiNoTools
	if c.Role != stage.Wrapup {
		policy += geminiMayRead
	}
	l.temporary, l.err = os.MkdirTemp("", "loopty-policy-")
	if l.err == nil {
		l.err = os.WriteFile(filepath.Join(l.temporary, "loopty.toml"), []byte(policy), 0o600)
	}

	l.args = append(l.args, "--approval-mode", "default")
	l.optional = append(l.optional, option{
		args: []string{"--policy", l.temporary},
		loss: "a reviewer or the wrap-up could give itself a shell",
	})
	return l
}

// withoutMentions keeps Gemini CLI from replacing an @word with the files whose names resemble it.
// It has no switch for that, and it passes the backslash on, so the model is told what that means.
func withoutMentions(prompt string) string {
	if !strings.Contains(prompt, "@") {
		return prompt
	}
	const note = "\n\n(A backslash was put before each at sign in this message. Read it as if they were not there.)\n"
	return strings.ReplaceAll(prompt, "@", `\@`) + note
}

const (
	geminiNoTools = `[[rule]]
toolName = '*'
decision = 'deny'
priority = 998
`
	geminiMayRead = `[[rule]]
toolName = ['read_file', 'list_directory', 'grep_search', 'glob']
decision = 'allow'
priority = 999
`
)

type geminiEvent struct {
	Type       string
	Session    string `json:"session_id"`
	Role       string // of a message
	Content    string // a piece of a message
	Tool       string `json:"tool_name"`
	Parameters toolInput
	Output     string // of a tool
	Status     string // of the result
	Severity   string // of an error event
	Message    string // of an error event
	Error      struct {
		Type    string
		Message string
	}
	Stats struct {
		Tokens int `json:"total_tokens"`
	}
}

func (p *process) readGemini(line []byte) {
	e, _ := decode[geminiEvent](line)
	p.setSession(e.Session)

	switch {
	case e.Type == "message" && e.Role == "assistant":
		p.sayMore(e.Content)
	case e.Type == "tool_use":
		p.setText("") // The reply is what follows the last tool call.
		p.tool(e.Tool, e.Parameters)
	case e.Type == "tool_result":
		p.toolResult(e.Output)
	case e.Type == "error" && e.Severity != "warning":
		p.trouble = classify(e.Message, 0)
	case e.Type == "result":
		p.reply.Tokens = e.Stats.Tokens
		switch {
		case e.Status == "success" || e.Error.Type == "FatalTurnLimitedError":
			p.finish()
		case e.Error.Message != "":
			p.fail(classify(e.Error.Type+": "+e.Error.Message, 0))
		case p.trouble != nil:
			p.fail(p.trouble) // An earlier event gave the reason.
		default:
			p.fail(classify("gemini ended with "+cmp.Or(e.Error.Type, "an error")+", and gave no reason", 0))
		}
	}
}

// readGeminiComplaint finds the retries, which have no event.
func (p *process) readGeminiComplaint(line []byte) {
	if bytes.HasPrefix(line, []byte("Attempt ")) && bytes.Contains(line, []byte(" failed")) {
		f := classify(string(line), 0)
		f.Kind = Transient
		p.retrying(f)
	}
}

// diagnoseGemini reads the exit status, which for an API error is the HTTP status modulo 256.
func diagnoseGemini(exit int, words string) *Failure {
	const noLogin, badSettings, untrustedFolder = 41, 52, 55
	if exit == noLogin || exit == badSettings || exit == untrustedFolder {
		return &Failure{Kind: Fatal, Message: words}
	}

	for _, status := range []int{401, 403, 404, 429, 500, 502, 503, 504} {
		if exit == status%256 {
			return classify(words, status)
		}
	}
	return nil
}
