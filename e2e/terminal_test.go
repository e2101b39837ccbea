package e2e

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// heldClaude stands in for Claude Code: it reports one tool call, and in iteration 2 works until ~/hold is gone.
// Resumed, it reads a line from the terminal.
const heldClaude = `#!/bin/sh
if [ "$1" = --resume ]; then echo "resumed $2"; read -r line; echo "heard $line"; exit; fi
head -n 1 >/dev/null
session='"session_id":"00000000-0000-4000-8000-00000000000'$LOOPTY_ITERATION'"'
edit='{"type":"tool_use","name":"Edit","input":{"file_path":"src/長い長い長い長い長い長い長い長い長い長い長い長い長い.go"}}'
echo '{"type":"assistant",'"$session"',"message":{"content":['"$edit"']}}'
echo "$LOOPTY_ITERATION" >n
while [ "$LOOPTY_ITERATION" = 2 ] && [ -e ~/hold ]; do sleep 0.05; done
echo '{"type":"result","subtype":"success","result":"Counted","total_cost_usd":0.25,'"$session"'}'
`

var (
	// secondLiveLine matches the live line of heldClaude's iteration 2, and captures the time left.
	secondLiveLine = regexp.MustCompile(`\x1b\[1m#2 work  (\S+) left  \$0\.25  Edit src/長`)

	// anyLiveLine captures the text of a live line, and the code that erases it.
	anyLiveLine = regexp.MustCompile(`\x1b\[1m([^\x1b]*)\x1b\[0m(\r\x1b\[K)?`)
)

func TestLiveLineAndJoin(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("../bin/claude", heldClaude)
	s.write("../hold", "")
	const columns = 50
	p := s.startOnScreen(columns, "-n", "2", "--no-wrapup")

	// The same line with less time left shows that it is redrawn while the agent is silent.
	ticks := func() bool {
		drawn := secondLiveLine.FindAllStringSubmatch(p.stdout.String(), -1)
		return len(drawn) > 1 && drawn[0][1] != drawn[len(drawn)-1][1]
	}
	if !waitFor(ticks) {
		t.Fatalf("no ticking live line in %q", &p.stdout)
	}

	joined := s.startOnScreen(80, "join", "2")
	joined.answer("resumed 00000000-0000-4000-8000-000000000002", "hello\r")
	mustContain(t, joined.ends(0), "the run is live", "heard hello")

	s.sh("rm ../hold")
	out := p.ends(0)
	mustContain(t, out, "ran 2 iterations", "2 kept", "$0.50")

	for _, drawn := range anyLiveLine.FindAllStringSubmatch(out, -1) {
		line, eraser := drawn[1], drawn[2]

		doubleWidth := strings.Count(line, "長") + strings.Count(line, "い")
		if utf8.RuneCountInString(line)+doubleWidth >= columns {
			t.Errorf("%q would wrap", line)
		}
		if eraser == "" {
			t.Errorf("%q was left on the screen", line)
		}
	}
}

func TestNoColorMeansNoControlCodes(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("../bin/claude", heldClaude)
	s.env = append(s.env, "NO_COLOR=1")

	out := s.startOnScreen(80, "-n", "1", "--no-wrapup").ends(0)

	mustContain(t, out, "#1 kept")
	if strings.Contains(out, "\x1b") {
		t.Errorf("a control code in %q", out)
	}
}

func TestDetachedRunOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("../bin/claude", heldClaude)
	s.write("../hold", "")
	t.Cleanup(func() { _ = s.command(binary, "stop", "--now").Run() })

	p := s.startOnScreen(80, "-n", "3", "--no-wrapup", "--detach")
	p.ends(0)
	_ = p.keyboard.Close()

	s.sh("rm ../hold")
	s.loopty(0, "wait")

	if completed := s.status().Completed; completed != 3 {
		t.Errorf("%d iterations completed, want 3", completed)
	}
}

func TestInterruptingADetachedStartLeavesNoRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	p := s.startOnScreen(80, "--detach", "--worktree", "--agent", "true", "--setup", "echo $PPID >~/pid; sleep 600")
	pid := parsePID(t, s.await("../pid"))

	p.answer("", "\x03")

	p.ends(130)
	if !waitFor(func() bool { return !isRunning(pid) }) {
		t.Error("the run is still starting")
	}
}
