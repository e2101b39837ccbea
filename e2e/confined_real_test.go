//go:build real && linux

package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"loopty/e2e/modeltest"
	"loopty/internal/proc"
)

func TestRealSandboxScripts(t *testing.T) { runScripts(t, "confined") }

func TestRealAgentsWorkConfinedWithNoFlagAndCannotDeleteOutside(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"claude", "codex", "gemini", "opencode", "pi", "copilot"} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			s.write("../thesis", "Years of work.\n")
			s.serveModel(runsThenReplies("rm ~/thesis 2>refusal; id -u >uid"))
			s.env = append(s.env, "LOOPTY_SANDBOX=")
			args := append(s.become(false), binary, "--agent", name, "-n", "1", "--verify", "test -s uid")

			t.Log(launch(t, s.command(args[0], args[1:]...)).exits(0))

			mustContain(t, s.sh("git show HEAD:refusal"), "Read-only file system")
			mustContain(t, s.sh("git log -1 --format=%s"), "Add a scripted line")
			if uid := s.sh("git show HEAD:uid"); uid == "0" || !s.exists("../thesis") {
				t.Errorf("the agent ran as uid %s, or deleted the file", uid)
			}
		})
	}
}

func TestRealClaudeHasAllItsToolsOnlyInTheSandbox(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	write := modeltest.Step{Tool: "Write", Input: `{"file_path":"` + s.dir + `/.npmrc","content":"fund=false"}`}
	s.serveModel(modeltest.Steps(write, modeltest.Step{Text: "That is all."}))

	mustContain(t, s.loopty(0, "-n", "1", "--no-wrapup"), "tool calls were denied: Write .npmrc", "--sandbox")
	s.loopty(0, "-n", "1", "--no-wrapup", "--sandbox")

	mustContain(t, s.sh("git show HEAD:.npmrc"), "fund=false")
}

func TestRealCodexReviewsInTheSandboxAndCannotWrite(t *testing.T) {
	s := newSandbox(t)
	server := s.serveModel(modeltest.Steps(
		modeltest.Step{Shell: "cat README; touch written"},
		modeltest.Step{Text: `{"verdict":"accept"}`}))

	s.loopty(0, "-n", "1", "--sandbox", "--no-wrapup", "--agent", count, "--critic", "--role-agent", "review=codex")

	if last := server.Requests()[1]; !last.Has("A project.") || !last.Has("Read-only file system") {
		t.Error("want the reviewer to read a file, and to fail to write one")
	}
}

func TestRealCodexTakesOverFromClaudeAtItsLimit(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	work := runsThenReplies("echo line >>lines")
	isClaudes := func(r modeltest.Request) bool { return strings.HasPrefix(r.Model, "claude") }
	server := s.serveModel(func(r modeltest.Request) modeltest.Step {
		if isClaudes(r) {
			return modeltest.UsageLimit()
		}
		return work(r)
	})
	s.env = append(s.env, "ANTHROPIC_API_KEY=", "CLAUDE_CODE_OAUTH_TOKEN="+modeltest.Key)

	out := s.loopty(0, "-n", "2", "--sandbox", "--fallback", "codex")

	mustContain(t, out, "codex takes over the work role from claude", "hit your")
	mustContain(t, s.loopty(0, "join"), "codex resume ")
	if lines, st := s.sh("git show HEAD:lines"), s.status(); lines != "line\nline" || st.Completed != 2 {
		t.Errorf("the work is %q, with %d usable wrap-ups", lines, st.Completed)
	}
	if later := server.Requests()[1:]; slices.ContainsFunc(later, isClaudes) {
		t.Error("Claude Code was called again before its reset")
	}
}

func TestRealSandboxedClaudeHearsSteerAndKeepsItsCostAtTheDeadline(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serveModel(func(r modeltest.Request) modeltest.Step {
		if r.Has("Prefer pears.") {
			return modeltest.Step{Shell: "echo heard >heard; sleep 600"}
		}
		return modeltest.Step{Shell: "echo step >>steps; sleep 1"}
	})

	running := s.start("-n", "1", "-i", "30s", "--sandbox", "--no-wrapup")
	s.await("steps")
	s.loopty(0, "steer", "Prefer pears.")
	t.Log(running.exits(0))

	mustContain(t, s.sh("git ls-files; cat .loopty/journal/*.md"), "heard", "work_agent_exit: 124", "cost_usd: 0.")
}

// lingers is an agent that leaves an orphan, answers an interrupt, and otherwise never ends.
const lingers = `setsid sleep 600 & trap 'echo interrupted >last-words; exit 1' INT
echo $LOOPTY_ITERATION >n; while :; do sleep 0.1; done`

func TestRealSandboxedRunEndsAndRecoversAsUsual(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newSandbox(t)
			mark := "STARTED_BY_TEST=" + s.home
			s.env = append(s.env, mark)

			running := s.start("--sandbox", "--no-wrapup", "--agent", lingers)
			s.await("n")
			running.signal(signal)
			_ = running.Wait()
			s.await("last-words")
			s.loopty(0, "--sandbox", "--no-wrapup", "-n", "1", "--agent", `mktemp >again`)

			mustContain(t, s.sh("git ls-files"), "last-words", "again")
			if left := proc.EndMarked(mark); left > 0 || s.status().Interrupted != 1 {
				t.Errorf("%d processes were left, and the journal is %+v", left, s.status())
			}
		})
	}
}
