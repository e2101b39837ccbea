package clis

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"loopty/internal/proc/sandbox"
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
	priced:     true,
	state:      []string{"$CLAUDE_CONFIG_DIR/", "$HOME/.claude.json", macKeychains},
	settings: []string{"$CLAUDE_CONFIG_DIR/settings.json", ".claude/settings.json", ".claude/settings.local.json",
		"/etc/claude-code/managed-settings.json", "/etc/claude-code/managed-settings.d/*.json",
		"/Library/Application Support/ClaudeCode/managed-settings.json",
		"/Library/Application Support/ClaudeCode/managed-settings.d/*.json"},
	savedCost: savedClaudeCost,
	launch:    (*process).launchClaude,
	event:     (*process).readClaude,
}

// On macOS the login is in the keychain. A renewal that could not be saved there would log the user out.
const macKeychains = "$HOME/Library/Keychains"

func (p *process) launchClaude() launch {
	c := p.call
	l := launch{
		args: slices.Concat(
			[]string{"-p", "--output-format", "stream-json", "--verbose"},
			flag("--model", c.Model),
			flag("--resume", c.Resume),
		),
		// Background tasks and timers would keep the process alive after its result.
		env:      []string{"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1"},
		optional: []option{{args: flag("--max-turns", c.MaxTurns), loss: "a call has no limit on its turns"}},
	}
	if c.MaxCost > 0 {
		l.optional = append(l.optional, option{
			args: []string{"--max-budget-usd", strconv.FormatFloat(max(c.MaxCost, 0.0001), 'f', 4, 64)},
			loss: "--max-cost is checked only between calls",
		})
	}

	if c.mayRun() {
		approveClaudeTools(&l, p.agent.options)
	}
	if folders := foldersBeyond(c.Dir); len(folders) > 0 && c.Role != stage.Wrapup {
		l.optional = append(l.optional, option{
			args: append([]string{"--add-dir"}, folders...),
			loss: "its file tools are denied the rest of the repository",
		})
	}

	// Only --tools takes a tool away whatever the user's settings approve.
	switch {
	case c.Role.Writes():
		l.args = append(l.args, "--disallowedTools", "ScheduleWakeup,CronCreate,Monitor,EnterWorktree")
	case c.Role == stage.Wrapup:
		l.args = append(l.args, "--tools", "", "--system-prompt", "Reply in exactly the format that is asked for.")
	case c.MayRun:
		l.args = append(l.args, "--tools", "Read,Grep,Glob,Bash")
	default:
		l.args = append(l.args, "--tools", "Read,Grep,Glob")
	}
	if !c.Role.Writes() {
		l.env = append(l.env, "CLAUDE_CODE_DISABLE_ATTACHMENTS=1") // Or "@.env" in a prompt would send that file.
		l.optional = append(l.optional, option{
			args: []string{"--safe-mode"},
			loss: "reviewers and the wrap-up run your hooks and MCP servers",
		})
	}
	if c.Role == stage.Wrapup {
		l.optional = append(l.optional, option{args: []string{"--no-session-persistence"}})
	}

	takesNotes := c.Notes != nil && c.Role != stage.Wrapup
	if takesNotes || (c.Role.Writes() && strings.Contains(c.Prompt, "@")) {
		l.args = append(l.args, "--input-format", "stream-json")
		stdin, w := io.Pipe()
		l.stdin = stdin
		go p.converse(w)
	}
	return l
}

// allowRules returns the rules of --allow, and whether they replace the default instead of adding to it.
func allowRules(allow []string) (rules []string, narrowed bool) {
	for _, rule := range allow {
		rule, adds := strings.CutPrefix(strings.TrimSpace(rule), "+")
		rules = append(rules, rule)
		narrowed = narrowed || !adds
	}
	return rules, narrowed
}

// approveClaudeTools says what needs no permission. Nobody is there to give one, so all else is denied.
func approveClaudeTools(l *launch, o Options) {
	rules, narrowed := allowRules(o.Allow)
	switch {
	case narrowed:
	case o.Sandboxed:
		l.args = append(l.args, "--dangerously-skip-permissions")
		l.env = append(l.env, "IS_SANDBOX=1") // Or it would refuse to run as root.
		// These still count where an administrator has turned that flag off.
		rules = append([]string{"Bash", "Edit", "Write"}, rules...)
	default:
		l.args = append(l.args, "--permission-mode", "acceptEdits")
		rules = append([]string{"Bash"}, rules...)
	}
	l.args = slices.Concat(l.args, []string{"--allowedTools"}, rules)
}

// foldersBeyond lists what belongs to the work but lies outside dir: the rest of its repository, and linked skills.
func foldersBeyond(dir string) []string {
	if !filepath.IsAbs(dir) {
		return nil
	}

	var folders []string
	for parent := dir; parent != "/"; parent = filepath.Dir(parent) {
		if text.Exists(filepath.Join(parent, ".git")) {
			if parent != dir {
				folders = append(folders, parent)
			}
			break
		}
	}

	skills := filepath.Join(dir, ".claude", "skills")
	entries, _ := os.ReadDir(skills)
	for _, entry := range entries {
		target, err := filepath.EvalSymlinks(filepath.Join(skills, entry.Name()))
		if err == nil && entry.Type()&os.ModeSymlink != 0 && text.Exists(filepath.Join(target, "SKILL.md")) {
			folders = append(folders, target)
		}
	}
	return folders
}

// claudeMessage returns a line of input. Claude Code attaches each file that an @word names, but looks only in
// a message's last block. Turning attachments off would cost a worker its skills and nested CLAUDE.md files.
func claudeMessage(words string) string {
	content, _ := json.Marshal(words)
	if strings.Contains(words, "@") {
		const blocks = `[{"type":"text","text":%s},{"type":"text","text":"(End of the message.)"}]`
		content = fmt.Appendf(nil, blocks, content)
	}
	return fmt.Sprintf(`{"type":"user","message":{"role":"user","content":%s}}`+"\n", content)
}

// converse sends the prompt and then each note. Claude Code lives until its stdin is closed.
func (p *process) converse(stdin io.WriteCloser) {
	defer func() { _ = stdin.Close() }()
	send := func(words string) { _, _ = io.WriteString(stdin, claudeMessage(words)) }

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

// A claudeSavedLine is one line of a session's file.
type claudeSavedLine struct {
	Type         string
	TotalCostUSD float64
}

// savedClaudeCost reads a session's file. Each process saves the session's total as it exits,
// so the last call's share is the rise since its last answer.
func savedClaudeCost(session string) *float64 {
	var cost *float64
	var total, earlier float64
	lines := text.Lines{Limit: maxEvent, Each: func(line []byte) {
		saved, _ := decode[claudeSavedLine](line)
		switch saved.Type {
		case "assistant":
			cost = nil
			earlier = total
		case "cost-state":
			total = saved.TotalCostUSD
			cost = new(max(total-earlier, 0))
		}
	}}

	projects := strings.Join(sandbox.Expand("$CLAUDE_CONFIG_DIR/projects"), "")
	folders, _ := os.ReadDir(projects)
	for _, folder := range folders {
		file, err := os.Open(filepath.Join(projects, folder.Name(), session+".jsonl"))
		if err != nil {
			continue
		}
		_, _ = io.Copy(&lines, file)
		_ = file.Close()
		lines.Flush()
	}
	return cost
}
