package agent

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/stage"
)

var gemini = cli{
	name:      "gemini",
	programs:  []string{"gemini"},
	install:   "npm install -g @google/gemini-cli",
	login:     "run `gemini` and sign in, or set GEMINI_API_KEY",
	keys:      []string{"GEMINI_API_KEY"},
	resume:    []string{"--resume"},
	launch:    launchGemini,
	event:     readGemini,
	complaint: readGeminiComplaint,
	diagnose:  diagnoseGemini,
}

func launchGemini(p *process) launch {
	l := launch{
		args:     slices.Concat([]string{"--output-format", "stream-json"}, flag("--model", p.call.Model), flag("--resume", p.call.Resume)),
		optional: []string{"--skip-trust"},
	}
	if p.call.mayRun() {
		l.args = append(l.args, "--yolo")
		return l
	}
	// The default mode has no tool that writes, but the model can get them by way of the plan mode.
	l.args = append(l.args, "--approval-mode", "default")
	policy := geminiNoTools + geminiMayRead
	if p.call.Role == stage.Wrapup {
		policy = geminiNoTools
		l.stdin = strings.NewReader(strings.ReplaceAll(p.call.Prompt, "@", `\@`)) // Or "@.env" would send that file.
	}
	if l.temporary, l.err = os.MkdirTemp("", "loopty-policy-"); l.err == nil {
		l.err = os.WriteFile(filepath.Join(l.temporary, "loopty.toml"), []byte(policy), 0o600)
	}
	l.optional = append(l.optional, "--policy", l.temporary)
	return l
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
	Error      struct {
		Type    string
		Message string
	}
	Stats struct {
		Tokens int `json:"total_tokens"`
	}
}

func readGemini(p *process, line []byte) {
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
	case e.Type == "result":
		p.reply.Tokens = e.Stats.Tokens
		if e.Status == "success" || e.Error.Type == "FatalTurnLimitedError" {
			p.finish()
		} else {
			p.fail(classify(e.Error.Type+": "+e.Error.Message, 0))
		}
	}
}

// readGeminiComplaint finds the retries, which have no event.
func readGeminiComplaint(p *process, line []byte) {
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
