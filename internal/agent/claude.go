package agent

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"loopty/internal/stage"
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

func launchClaude(p *process) launch {
	l := launch{
		args: slices.Concat([]string{"-p", "--output-format", "stream-json", "--verbose"}, flag("--model", p.call.Model), flag("--resume", p.call.Resume)),
		// Background tasks and timers would keep the process alive after its result.
		env:      []string{"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1"},
		optional: flag("--max-turns", p.call.MaxTurns),
	}
	if p.call.MaxCost > 0 {
		l.optional = append(l.optional, "--max-budget-usd", strconv.FormatFloat(max(p.call.MaxCost, 0.0001), 'f', 4, 64))
	}
	approve := []string{"--permission-mode", "acceptEdits", "--allowedTools", "Bash"}
	if allow := p.agent.options.Allow; len(allow) > 0 {
		approve = append([]string{"--allowedTools"}, allow...)
	}
	// Only --tools takes a tool away whatever the user's settings approve; --safe-mode drops hooks and MCP.
	switch {
	case p.call.Role.Writes():
		l.args = slices.Concat(l.args, approve, []string{"--disallowedTools", "ScheduleWakeup,CronCreate,Monitor,EnterWorktree"})
	case p.call.Role == stage.Wrapup:
		l.args = append(l.args, "--tools", "", "--system-prompt", "Reply in exactly the format that is asked for.")
		l.optional = append(l.optional, "--safe-mode", "--no-session-persistence")
		l.env = append(l.env, "CLAUDE_CODE_DISABLE_ATTACHMENTS=1") // Or "@.env" in a transcript would send that file.
	case p.call.MayRun:
		l.args = slices.Concat(l.args, approve, []string{"--tools", "Read,Grep,Glob,Bash"})
		l.optional = append(l.optional, "--safe-mode")
	default:
		l.args = append(l.args, "--tools", "Read,Grep,Glob")
		l.optional = append(l.optional, "--safe-mode")
	}
	if p.call.Notes != nil && p.call.Role != stage.Wrapup {
		l.args = append(l.args, "--input-format", "stream-json")
		stdin, w := io.Pipe()
		l.stdin = stdin
		go p.converse(w)
	}
	return l
}

// converse sends the prompt and then each note. Claude Code lives until its stdin is closed.
func (p *process) converse(stdin io.WriteCloser) {
	defer func() { _ = stdin.Close() }()
	send := func(content string) {
		quoted, _ := json.Marshal(content)
		_, _ = fmt.Fprintf(stdin, `{"type":"user","message":{"role":"user","content":%s}}`+"\n", quoted)
	}

	send(p.call.Prompt)
	select {
	case <-p.heard:
	case <-p.ctx.Done():
	case <-time.After(20 * time.Second):
		return // A wrapper that reads all its input first would wait for ever.
	}

	notes := p.call.Notes
	for {
		select {
		case <-p.settled:
			return
		case <-p.ctx.Done():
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
