package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

type dialect struct {
	path   string
	stream func(w io.Writer, id int, model string, step Step)
}

var dialects = []dialect{{"/messages", anthropic}, {"/responses", openAI}, {":streamGenerateContent", gemini}}

func quote(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted)
}

// shellCall picks the shell tool that is on offer. With none it calls Claude's, as a disobedient model might.
func shellCall(offered []string, command string) (tool, input string) {
	switch {
	case slices.Contains(offered, "exec_command"):
		return "exec_command", `{"cmd":` + quote(command) + `}`
	case slices.Contains(offered, "read_bash"): // Copilot CLI's wants a description.
		return "bash", `{"description":"Run it","command":` + quote(command) + `}`
	case slices.Contains(offered, "run_shell_command"):
		tool = "run_shell_command"
	case slices.Contains(offered, "bash"):
		tool = "bash"
	}
	return cmp.Or(tool, "Bash"), `{"command":` + quote(command) + `}`
}

var errorKinds = map[int]string{
	400: "invalid_request_error",
	401: "authentication_error",
	404: "not_found_error",
	429: "rate_limit_error",
	529: "overloaded_error",
}

// refuse writes an error that has the fields of all three APIs.
func refuse(w http.ResponseWriter, step Step) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(step.Status)
	_, _ = fmt.Fprintf(w, `{"type":"error","error":{"type":%q,"code":%d,"message":%s}}`,
		cmp.Or(errorKinds[step.Status], "api_error"), step.Status, quote(step.Text))
}

// send writes one server-sent event. Its fields end in a comma.
func send(w io.Writer, kind, fields string, args ...any) {
	_, _ = fmt.Fprintf(w, "event: %s\ndata: {%s\"type\":%q}\n\n", kind, fmt.Sprintf(fields, args...), kind)
}

func anthropic(w io.Writer, id int, model string, step Step) {
	send(w, "message_start", `"message":{"id":"msg_%d","type":"message","role":"assistant","model":%s,"content":[],`+
		`"usage":{"input_tokens":%d,"output_tokens":1}},`, id, quote(model), InputTokens)

	index := 0
	block := func(start, delta string) {
		send(w, "content_block_start", `"index":%d,"content_block":%s,`, index, start)
		send(w, "content_block_delta", `"index":%d,"delta":%s,`, index, delta)
		send(w, "content_block_stop", `"index":%d,`, index)
		index++
	}
	stop := "end_turn"
	if step.Text != "" {
		block(`{"type":"text","text":""}`, `{"type":"text_delta","text":`+quote(step.Text)+`}`)
	}
	if step.Tool != "" {
		stop = "tool_use"
		block(fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%q,"input":{}}`, id, step.Tool),
			`{"type":"input_json_delta","partial_json":`+quote(step.Input)+`}`)
	}

	send(w, "message_delta", `"delta":{"stop_reason":%q},"usage":{"output_tokens":%d},`, stop, OutputTokens)
	send(w, "message_stop", "")
}

func openAI(w io.Writer, id int, _ string, step Step) {
	send(w, "response.created", `"response":{"id":"resp_%d"},`, id)
	if step.Text != "" {
		send(w, "response.output_item.done", `"item":{"type":"message","id":"msg_%d","role":"assistant",`+
			`"content":[{"type":"output_text","text":%s}]},`, id, quote(step.Text))
	}
	if step.Tool != "" {
		send(w, "response.output_item.done", `"item":{"type":"function_call","call_id":"call_%d",`+
			`"name":%q,"arguments":%s},`, id, step.Tool, quote(step.Input))
	}
	send(w, "response.completed", `"response":{"id":"resp_%d",`+
		`"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}},`,
		id, InputTokens, OutputTokens, InputTokens+OutputTokens)
}

func gemini(w io.Writer, _ int, _ string, step Step) {
	var parts []string
	if step.Text != "" {
		parts = append(parts, `{"text":`+quote(step.Text)+`}`)
	}
	if step.Tool != "" {
		parts = append(parts, fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, step.Tool, step.Input))
	}

	_, _ = fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],`+
		`"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`+"\n\n",
		strings.Join(parts, ","), InputTokens, OutputTokens, InputTokens+OutputTokens)
}
