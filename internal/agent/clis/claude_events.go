package clis

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A claudeBlock is a part of a message. Cursor's messages have the same shape.
type claudeBlock struct {
	Type    string
	Text    string
	Name    string          // of a tool
	Input   toolInput       // of a tool call
	Content json.RawMessage // of a tool's result: a string, or blocks
}

type claudeUsage struct {
	InputTokens              int
	OutputTokens             int
	CacheReadInputTokens     int
	CacheCreationInputTokens int
	CostUSD                  float64
}

type claudeEvent struct {
	Type    string
	Subtype string
	Session string `json:"session_id"`
	Parent  string `json:"parent_tool_use_id"` // set in a subagent's messages
	Message struct {
		Model   string
		Content []claudeBlock
	}

	Error       string   // the kind of an API error
	Errors      []string // why a result has no text
	IsError     bool     `json:"is_error"`
	RetryStatus int      `json:"error_status"`
	Status      int      `json:"api_error_status"`

	Result     string
	TotalCost  *float64               `json:"total_cost_usd"`
	ModelUsage map[string]claudeUsage // over the whole session
	NewUsage   map[string]claudeUsage `json:"model_usage_since_last_result"`
	Denials    []struct {
		Tool  string    `json:"tool_name"`
		Input toolInput `json:"tool_input"`
	} `json:"permission_denials"`

	RateLimit claudeRateLimit `json:"rate_limit_info"`
}

func (p *process) readClaude(line []byte) {
	e, ok := decode[claudeEvent](line)
	if !ok {
		return
	}

	p.setSession(e.Session)
	switch {
	case e.Subtype == "api_retry" && e.RetryStatus == 0:
		p.retrying(classify("cannot connect to the API ("+e.Error+")", 0))
	case e.Subtype == "api_retry" && e.RetryStatus == 401:
		p.retrying(classify(e.Error+" (HTTP 401): invalid API key or expired login", 0))
	case e.Subtype == "api_retry":
		p.retrying(classify(fmt.Sprintf("%s (HTTP %d)", e.Error, e.RetryStatus), 0))
	case e.Type == "rate_limit_event":
		p.readClaudePlan(e.RateLimit)
	case e.Type == "assistant" || e.Type == "user":
		p.readClaudeMessage(e)
	case e.Type == "result":
		p.readClaudeResult(e)
	}
}

func (p *process) readClaudeMessage(e claudeEvent) {
	for _, block := range e.Message.Content {
		switch {
		case block.Type == "tool_use":
			p.tool(block.Name, block.Input)
		case block.Type == "tool_result":
			output, _ := decode[string](block.Content)
			if blocks, _ := decode[[]claudeBlock](block.Content); len(blocks) > 0 {
				output = blocks[0].Text
			}
			p.toolResult(output)
		case block.Type != "text" || e.Parent != "":
			// Only the main agent's own words are its reply.
		case e.Type == "user":
			if strings.HasPrefix(block.Text, "Stop hook feedback") {
				p.beforeHook = joinReplies(p.beforeHook, p.text.String())
			}
		case e.Error != "":
			p.trouble = p.claudeFailure(block.Text, e.Error, e.Status)
		case e.Message.Model != "<synthetic>":
			p.say(block.Text)
		}
	}
}

// signalLine matches a last line such as LOOPTY: DONE, which may be in bold or in backticks.
var signalLine = regexp.MustCompile("(?:^|\n)[ *`]*LOOPTY: (DONE|BLOCKED).*\\s*$")

// joinReplies adds what the model told a Stop hook to the reply before it. The last line of that reply stays last
// if it is a signal, unless the later reply ends in one of its own.
func joinReplies(earlier, later string) string {
	if earlier == "" {
		return later
	}

	signal := signalLine.FindString(earlier)
	unsigned := strings.TrimSpace(strings.TrimSuffix(earlier, signal))
	joined := strings.TrimSpace(unsigned + "\n\n" + later)
	if signal == "" || signalLine.MatchString(later) {
		return joined
	}
	return joined + "\n\n" + strings.TrimSpace(signal)
}

func (p *process) claudeFailure(message, code string, status int) *Failure {
	f := classify(message, status)
	if f.Kind == Unknown {
		f.Kind = classify(code, 0).Kind
	}
	if p.trouble != nil && p.trouble.Kind == Limit && !p.resetAt.IsZero() {
		f.Kind = Limit
		f.ResetAt = p.resetAt
	}
	return f
}

// Some releases report a limit as a success whose whole text is the notice.
var claudeLimitNotice = regexp.MustCompile(`^(Claude AI usage limit reached\|\d+|` +
	`(You.ve hit your [\w ]*limit|You.re out of extra usage|[\w-]+ limit reached) . resets [^\n]{1,50})\s*$`)

func (p *process) readClaudeSpend(e claudeEvent) {
	usage := e.NewUsage
	if usage == nil {
		usage = e.ModelUsage
		p.reply.Tokens = 0
	}

	var spent float64
	for _, u := range usage {
		spent += u.CostUSD
		p.reply.Tokens += u.InputTokens + u.OutputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens
	}

	if p.call.Resume != "" && e.NewUsage != nil {
		p.addCost(spent) // The total includes the session's earlier calls.
	} else if e.TotalCost != nil {
		p.setCost(*e.TotalCost)
	}
}

func (p *process) readClaudeResult(e claudeEvent) {
	p.readClaudeSpend(e)
	for _, denial := range e.Denials {
		p.deny(denial.Tool, denial.Input)
	}

	message := cmp.Or(e.Result, strings.Join(e.Errors, "\n"), e.Subtype)
	repeatsTrouble := p.trouble != nil && p.retries == 0 && p.trouble.Message == strings.TrimSpace(message)
	switch {
	case e.Subtype == "error_max_turns" || e.Subtype == "error_max_budget_usd":
		p.finish()
	case e.Subtype == "error_during_execution":
		// This is also its answer to loopty's own SIGINT, so it counts only if nothing else explains the end.
		p.trouble = cmp.Or(p.trouble, classify(message, e.Status))
		p.settle()
	case repeatsTrouble:
		p.fail(p.trouble)
	case e.IsError || claudeLimitNotice.MatchString(e.Result):
		p.fail(p.claudeFailure(message, "", e.Status))
	default:
		p.setText(joinReplies(p.beforeHook, cmp.Or(e.Result, p.text.String())))
		p.beforeHook = ""
		p.finish()
	}
}

// A claudeWindow is one of a subscription's allowances, such as that for five hours or for a week.
type claudeWindow struct {
	Utilization *float64 // the share that is used, from 0 to 1
	ResetsAt    int64    // in Unix seconds
}

func (w claudeWindow) reset() time.Time {
	if w.ResetsAt <= 0 {
		return time.Time{}
	}
	return time.Unix(w.ResetsAt, 0)
}

// A claudeRateLimit describes the window that matters most just now, and may list the others.
type claudeRateLimit struct {
	Status         string
	IsUsingOverage bool
	Utilization    *float64
	ResetsAt       int64
	UnifiedWindows map[string]claudeWindow
}

func (p *process) readClaudePlan(limit claudeRateLimit) {
	main := claudeWindow{Utilization: limit.Utilization, ResetsAt: limit.ResetsAt}
	if limit.Status == "rejected" && !limit.IsUsingOverage {
		if reset := main.reset(); !reset.IsZero() {
			p.resetAt = reset
		}
		p.trouble = &Failure{Kind: Limit, Message: "usage limit reached", ResetAt: p.resetAt}
		return
	}

	if limit.IsUsingOverage {
		p.reply.Plan.Extra = true
		main.Utilization = new(1.0)
	}

	plan, maxUsage := &p.reply.Plan, p.call.MaxUsage
	for _, window := range append(slices.Collect(maps.Values(limit.UnifiedWindows)), main) {
		if window.Utilization == nil {
			continue
		}
		share := *window.Utilization
		if plan.Share == nil || share > *plan.Share {
			plan.Share = &share
		}

		// The run must wait for every window that has reached --max-usage, so the last to reset counts.
		const rounding = 1e-9
		isReached := maxUsage > 0 && share >= maxUsage-rounding
		if isReached && (plan.Reached == nil || window.reset().After(plan.Reached.ResetAt)) {
			message := fmt.Sprintf("%.0f%% of the plan's allowance is used, which reaches --max-usage", share*100)
			plan.Reached = &Failure{Kind: Limit, Message: message, ResetAt: window.reset()}
		}
	}
	p.stopAtUsageCap()
}
