package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

var claude = cli{
	name:       "claude",
	programs:   []string{"claude"},
	install:    "npm install -g @anthropic-ai/claude-code",
	login:      "run `claude auth login`, or set ANTHROPIC_API_KEY",
	loginCheck: []string{"auth", "status"},
	keys:       []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
	resume:     []string{"--resume"},
	launch:     launchClaude,
	event:      readClaude,
}

func launchClaude(r *run) launch {
	l := launch{
		args: slices.Concat([]string{"-p", "--output-format", "stream-json", "--verbose"}, flag("--model", r.Model), flag("--resume", r.Resume)),
		// Background tasks and timers would keep the process alive after its result.
		env:      []string{"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1"},
		optional: flag("--max-turns", r.MaxTurns),
	}
	if r.MaxCost > 0 {
		l.optional = append(l.optional, "--max-budget-usd", strconv.FormatFloat(max(r.MaxCost, 0.0001), 'f', 4, 64))
	}
	approve := []string{"--permission-mode", "acceptEdits", "--allowedTools", "Bash"}
	if allow := r.agent.options.Allow; len(allow) > 0 {
		approve = append([]string{"--allowedTools"}, allow...)
	}
	// Only --tools takes a tool away whatever the user's settings approve; --safe-mode drops hooks and MCP.
	switch {
	case r.Role.Writes():
		l.args = slices.Concat(l.args, approve, []string{"--disallowedTools", "ScheduleWakeup,CronCreate,Monitor,EnterWorktree"})
	case r.Role == stage.Wrapup:
		l.args = append(l.args, "--tools", "", "--system-prompt", "Reply in exactly the format that is asked for.")
		l.optional = append(l.optional, "--safe-mode", "--no-session-persistence")
		l.env = append(l.env, "CLAUDE_CODE_DISABLE_ATTACHMENTS=1") // Or "@.env" in a transcript would send that file.
	case r.MayRun:
		l.args = slices.Concat(l.args, approve, []string{"--tools", "Read,Grep,Glob,Bash"})
		l.optional = append(l.optional, "--safe-mode")
	default:
		l.args = append(l.args, "--tools", "Read,Grep,Glob")
		l.optional = append(l.optional, "--safe-mode")
	}
	if r.Notes != nil && r.Role != stage.Wrapup {
		l.args = append(l.args, "--input-format", "stream-json")
		stdin, w := io.Pipe()
		l.stdin = stdin
		go r.converse(w)
	}
	return l
}

// converse sends the prompt and then each note. Claude Code lives until its stdin is closed.
func (r *run) converse(stdin io.WriteCloser) {
	defer func() { _ = stdin.Close() }()
	send := func(content string) {
		quoted, _ := json.Marshal(content)
		_, _ = fmt.Fprintf(stdin, `{"type":"user","message":{"role":"user","content":%s}}`+"\n", quoted)
	}
	send(r.Prompt)
	select {
	case <-r.heard:
	case <-r.ctx.Done():
	case <-time.After(20 * time.Second):
		return // A wrapper that reads all its input first would wait for ever.
	}
	for notes := r.Notes; ; {
		select {
		case <-r.settled:
			return
		case <-r.ctx.Done():
			return
		case note, open := <-notes:
			if open {
				send(note)
			} else {
				notes = nil
			}
		}
	}
}

// A claudeBlock is a part of a message. Cursor's messages have the same shape.
type claudeBlock struct {
	Type, Text, Name string
	Input            toolInput
	Content          json.RawMessage
}

type claudeUsage struct {
	InputTokens, OutputTokens, CacheReadInputTokens, CacheCreationInputTokens int
	CostUSD                                                                   float64
}

type claudeEvent struct {
	Type, Subtype, Error, Result string
	Errors                       []string
	Session                      string `json:"session_id"`
	Parent                       string `json:"parent_tool_use_id"`
	Message                      struct {
		Model   string
		Content []claudeBlock
	}
	IsError     bool     `json:"is_error"`
	RetryStatus int      `json:"error_status"`
	Status      int      `json:"api_error_status"`
	TotalCost   *float64 `json:"total_cost_usd"`
	ModelUsage  map[string]claudeUsage
	NewUsage    map[string]claudeUsage `json:"model_usage_since_last_result"`
	Denials     []struct {
		Tool string `json:"tool_name"`
	} `json:"permission_denials"`
	RateLimit struct {
		Status         string
		ResetsAt       int64
		IsUsingOverage bool
	} `json:"rate_limit_info"`
}

func readClaude(r *run, line []byte) {
	e, ok := decode[claudeEvent](line)
	if !ok {
		return
	}
	r.setSession(e.Session)
	switch {
	case e.Subtype == "api_retry":
		r.retrying(claudeRetry(e))
	case e.Type == "rate_limit_event" && e.RateLimit.Status == "rejected" && !e.RateLimit.IsUsingOverage:
		if e.RateLimit.ResetsAt > 0 {
			r.resetAt = time.Unix(e.RateLimit.ResetsAt, 0)
		}
		r.trouble = &Failure{Kind: Limit, Message: "usage limit reached", ResetAt: r.resetAt}
	case e.Type == "assistant" || e.Type == "user":
		readClaudeMessage(r, e)
	case e.Type == "result":
		readClaudeResult(r, e)
	}
}

func claudeRetry(e claudeEvent) *Failure {
	switch e.RetryStatus {
	case 0:
		return classify("cannot connect to the API ("+e.Error+")", 0)
	case 401:
		return classify(e.Error+" (HTTP 401): invalid API key or expired login", 0)
	}
	return classify(fmt.Sprintf("%s (HTTP %d)", e.Error, e.RetryStatus), 0)
}

func readClaudeMessage(r *run, e claudeEvent) {
	for _, block := range e.Message.Content {
		switch {
		case block.Type == "tool_use":
			r.tool(block.Name, block.Input)
		case block.Type == "tool_result":
			output, _ := decode[string](block.Content)
			if parts, _ := decode[[]claudeBlock](block.Content); len(parts) > 0 {
				output = parts[0].Text
			}
			r.toolResult(output)
		case block.Type != "text" || e.Type == "user" || e.Parent != "":
		case e.Error != "":
			r.trouble = claudeFailure(r, block.Text, e.Error, e.Status)
		case e.Message.Model != "<synthetic>":
			r.say(block.Text)
		}
	}
}

func claudeFailure(r *run, message, code string, status int) *Failure {
	f := classify(message, status)
	if f.Kind == Unknown {
		f.Kind = classify(code, 0).Kind
	}
	if r.trouble != nil && r.trouble.Kind == Limit && !r.resetAt.IsZero() {
		f.Kind, f.ResetAt = Limit, r.resetAt
	}
	return f
}

// Some releases report a limit as a success whose whole text is the notice.
var claudeLimitNotice = regexp.MustCompile(`^(Claude AI usage limit reached\|\d+|(You.ve hit your [\w ]*limit|You.re out of extra usage|[\w-]+ limit reached) . resets [^\n]{1,50})\s*$`)

func readClaudeResult(r *run, e claudeEvent) {
	usage := e.NewUsage
	if usage == nil {
		usage, r.reply.Tokens = e.ModelUsage, 0
	}
	var spent float64
	for _, u := range usage {
		spent += u.CostUSD
		r.reply.Tokens += u.InputTokens + u.OutputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens
	}
	if r.Resume != "" && e.NewUsage != nil {
		r.addCost(spent) // The total includes the session's earlier calls.
	} else if e.TotalCost != nil {
		r.setCost(*e.TotalCost)
	}
	for _, denial := range e.Denials {
		r.deny(denial.Tool)
	}
	message := cmp.Or(e.Result, strings.Join(e.Errors, "\n"), e.Subtype)
	switch {
	case e.Subtype == "error_max_turns" || e.Subtype == "error_max_budget_usd":
		r.finish()
	case e.Subtype == "error_during_execution":
		// This is also its answer to loopty's own SIGINT, so it counts only if nothing else explains the end.
		r.trouble = cmp.Or(r.trouble, classify(message, e.Status))
		r.settle()
	case r.trouble != nil && r.retries == 0 && r.trouble.Message == strings.TrimSpace(message):
		r.fail(r.trouble)
	case e.IsError || claudeLimitNotice.MatchString(e.Result):
		r.fail(claudeFailure(r, message, "", e.Status))
	default:
		r.setText(cmp.Or(e.Result, r.text.String()))
		r.finish()
	}
}

// LostCost returns the cost of a session's last call from Claude Code's own files, or nil if it is unknown.
func (a *Agent) LostCost(session string) *float64 {
	if a.Name() != "claude" || !sessionID.MatchString(session) {
		return nil
	}
	home, _ := os.UserHomeDir()
	projects := filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")), "projects")
	folders, _ := os.ReadDir(projects)
	// Each process saves the session's total as it exits, so the last call's share is the rise since its last answer.
	var cost *float64
	var total, earlier float64
	lines := text.Lines{Limit: maxEvent, Each: func(line []byte) {
		switch saved, _ := decode[claudeCostState](line); saved.Type {
		case "assistant":
			cost, earlier = nil, total
		case "cost-state":
			total = saved.TotalCostUSD
			cost = new(max(total-earlier, 0))
		}
	}}
	for _, folder := range folders {
		if file, err := os.Open(filepath.Join(projects, folder.Name(), session+".jsonl")); err == nil {
			_, _ = io.Copy(&lines, file)
			_ = file.Close()
			lines.Flush()
		}
	}
	return cost
}

type claudeCostState struct {
	Type         string
	TotalCostUSD float64
}
