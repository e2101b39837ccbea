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

func launchGemini(r *run) launch {
	l := launch{
		args:     slices.Concat([]string{"--output-format", "stream-json"}, flag("--model", r.Model), flag("--resume", r.Resume)),
		optional: []string{"--skip-trust"},
	}
	if r.mayRun() {
		l.args = append(l.args, "--yolo")
		return l
	}
	// The default mode has no tool that writes, but the model can get them by way of the plan mode.
	l.args = append(l.args, "--approval-mode", "default")
	policy := geminiNoTools + geminiMayRead
	if r.Role == stage.Wrapup {
		policy = geminiNoTools
		l.stdin = strings.NewReader(strings.ReplaceAll(r.Prompt, "@", `\@`)) // Or "@.env" would send that file.
	}
	if l.temporary, l.err = os.MkdirTemp("", "loopty-policy-"); l.err == nil {
		l.err = os.WriteFile(filepath.Join(l.temporary, "loopty.toml"), []byte(policy), 0o600)
	}
	l.optional = append(l.optional, "--policy", l.temporary)
	return l
}

const (
	geminiNoTools = "[[rule]]\ntoolName = '*'\ndecision = 'deny'\npriority = 998\n"
	geminiMayRead = "[[rule]]\ntoolName = ['read_file', 'list_directory', 'grep_search', 'glob']\ndecision = 'allow'\npriority = 999\n"
)

type geminiEvent struct {
	Type, Role, Content, Status, Output string
	Session                             string `json:"session_id"`
	Tool                                string `json:"tool_name"`
	Parameters                          toolInput
	Error                               struct{ Type, Message string }
	Stats                               struct {
		Tokens int `json:"total_tokens"`
	}
}

func readGemini(r *run, line []byte) {
	e, _ := decode[geminiEvent](line)
	r.setSession(e.Session)
	switch {
	case e.Type == "message" && e.Role == "assistant":
		r.sayMore(e.Content)
	case e.Type == "tool_use":
		r.setText("") // The reply is what follows the last tool call.
		r.tool(e.Tool, e.Parameters)
	case e.Type == "tool_result":
		r.toolResult(e.Output)
	case e.Type == "result":
		r.reply.Tokens = e.Stats.Tokens
		if e.Status == "success" || e.Error.Type == "FatalTurnLimitedError" {
			r.finish()
		} else {
			r.fail(classify(e.Error.Type+": "+e.Error.Message, 0))
		}
	}
}

// readGeminiComplaint finds the retries, which have no event.
func readGeminiComplaint(r *run, line []byte) {
	if bytes.HasPrefix(line, []byte("Attempt ")) && bytes.Contains(line, []byte(" failed")) {
		f := classify(string(line), 0)
		f.Kind = Transient
		r.retrying(f)
	}
}

// diagnoseGemini reads the exit status, which for an API error is the HTTP status modulo 256.
func diagnoseGemini(exit int, words string) *Failure {
	if exit == 41 || exit == 52 || exit == 55 { // No login, bad settings, an untrusted folder.
		return &Failure{Kind: Fatal, Message: words}
	}
	for _, status := range []int{401, 403, 404, 429, 500, 502, 503, 504} {
		if exit == status%256 {
			return classify(words, status)
		}
	}
	return nil
}
