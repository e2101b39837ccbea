package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"loopty/internal/proc"
)

// These tests need processes, signals or terminals, which a script cannot handle.

const count = `echo $LOOPTY_ITERATION >n; `

func (s *sandbox) mustBeGone(pidFiles ...string) {
	s.t.Helper()
	for _, file := range pidFiles {
		if pid, _ := strconv.Atoi(s.await(file)); proc.Arguments(pid) != nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			s.t.Errorf("the process in %s is still running", file)
		}
	}
}

func (s *sandbox) mustEndAs(status, outcome string) {
	s.t.Helper()
	if e := s.latest(); e.Status != status || e.Outcome != outcome {
		s.t.Errorf("iteration %d is %s and %s, want %s and %s", e.Iteration, e.Status, e.Outcome, status, outcome)
	}
}

func TestAgentThatIgnoresSignalsIsKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.loopty(0, "-n1", "-i2s", "--no-wrapup", "--verify", "test -f n", "--agent",
		`trap 'echo INT >>../signals' INT; trap 'echo TERM >>../signals' TERM; echo $$ >../pid; `+count+`while :; do sleep 0.1; done`)
	s.mustBeGone("../pid")
	s.mustEndAs("completed", "kept")
	if exit, signals := *s.latest().Exit, s.read("../signals"); exit != 124 || signals != "INT\nTERM\n" {
		t.Errorf("exit %d after the signals %q", exit, signals)
	}
}

func TestChildrenAreEndedAndNoOthers(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can find every descendant")
	}
	s := newSandbox(t)
	s.write("../bin/spawn", `#!/bin/sh
sleep 300 & echo $! >../$1-stdout
nohup sleep 300 >/dev/null 2>&1 & echo $! >../$1-nohup
env -i /bin/sh -c "setsid sh -c 'trap \"\" TERM; sleep 300 & echo \$! >../$1-setsid' </dev/null >/dev/null 2>&1"
`)
	s.write(".git/hooks/post-commit", "#!/bin/sh\nsetsid sleep 300 >/dev/null 2>&1 & echo $! >>../spared\n")
	// The shell's own child becomes loopty's, as the reader of a process substitution does.
	out, err := s.command("sh", "-c", `sleep 300 >/dev/null 2>&1 & echo $! >>../spared; exec loopty -n2 --no-wrapup --verify 'spawn check' --agent '`+count+`spawn agent'`).CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	s.mustBeGone("../agent-stdout", "../agent-nohup", "../agent-setsid", "../check-stdout", "../check-nohup", "../check-setsid")
	s.loopty(0, "-n1", "--no-wrapup", "--worktree", "--setup", `setsid sleep 300 >/dev/null 2>&1 & echo $! >>"$HOME/spared"`, "--agent", "true")
	spared := strings.Fields(s.read("../spared"))
	for _, word := range spared {
		pid, _ := strconv.Atoi(word)
		if proc.Arguments(pid) == nil {
			t.Errorf("process %d was not an agent's, and was ended", pid)
		} else {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	if len(spared) != 4 {
		t.Errorf("%d processes to spare, want 4", len(spared))
	}
}

func TestNothingReadsTheTerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	cmd := s.command(binary, "-n1", "-q", "--no-wrapup", "--agent", count+"read x </dev/tty || echo no >../agent",
		"--verify", "read x || (read x </dev/tty) || echo no >../check")
	terminal, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), terminal.Close() }()
	s.await("../check")
	if err := cmd.Wait(); err != nil || s.read("../agent") == "" {
		t.Errorf("%v; the agent said %q", err, s.read("../agent"))
	}
}

func TestFloodOfOutputTakesBoundedMemoryAndDisk(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const flood = `yes "a line of output" | head -c 500000000; head -c 70000000 /dev/zero | tr '\0' x >&2; head -c 70000000 /dev/zero | tr '\0' x; echo; `
	s.write("../bin/claude", "#!/bin/sh\n"+flood+`echo '{"type":"result","subtype":"success","result":"LOOPTY: DONE","total_cost_usd":1}'`)
	for _, agent := range []string{flood + "echo LOOPTY: DONE", "claude"} {
		// The check runs after the flood, and reads loopty's own high-water mark.
		out := s.loopty(0, "-n2", "--no-wrapup", "--agent", agent, "--verify", "grep VmHWM /proc/$PPID/status >../peak; true")
		mustContain(t, out, "the goal is met")
		var peak int
		if _, err := fmt.Sscanf(s.read("../peak"), "VmHWM: %d kB", &peak); runtime.GOOS == "linux" && (err != nil || peak > 64<<10) {
			t.Errorf("a peak of %d kB: %v", peak, err)
		}
	}
	if large := s.sh("find .git/loopty -size +65536k"); large != "" {
		t.Errorf("logs over 64 MiB: %s", large)
	}
	mustContain(t, s.sh("tail -c 100 .git/loopty/runs/default/logs/*_000002*work.out"), "total_cost_usd")
}

func TestSignalEndsTheRunAndKeepsTheWork(t *testing.T) {
	t.Parallel()
	const hang = "echo $$ >../pid; exec sleep 300"
	for name, c := range map[string]struct {
		signal  syscall.Signal
		args    []string
		outcome string
	}{
		"work":         {syscall.SIGINT, []string{"--agent", count + hang}, "kept"},
		"checked work": {syscall.SIGHUP, []string{"--agent", count + hang, "--verify", "true"}, "carried"},
		"verify":       {syscall.SIGTERM, []string{"--agent", count, "--verify", hang}, "carried"},
		"quit key":     {syscall.SIGQUIT, []string{"--agent", count + hang}, "kept"},
		"wrap-up":      {syscall.SIGINT, []string{"--agent", count + "test $LOOPTY_ROLE = work || { " + hang + "; }"}, "kept"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			p := s.start(c.args...)
			s.await("../pid")
			_ = p.Process.Signal(c.signal)
			p.exits(130)
			s.mustBeGone("../pid")
			s.mustEndAs("interrupted", c.outcome)
			s.loopty(0, "-n1", "--agent", "true", "--no-wrapup", "--verify", "true")
			mustContain(t, s.sh("git show HEAD:n"), "1")
		})
	}
	t.Run("a commit hook may finish", func(t *testing.T) {
		t.Parallel()
		s := newSandbox(t)
		s.write(".git/hooks/pre-commit", "#!/bin/sh\necho $$ >../pid; until [ -f ../go ]; do sleep 0.05; done\n")
		p := s.start("--agent", count, "--no-wrapup")
		s.await("../pid")
		_ = p.Process.Signal(syscall.SIGINT)
		p.says("interrupt again")
		s.write("../go", "")
		p.exits(130)
		s.mustEndAs("interrupted", "kept")
	})
	t.Run("Ctrl+Z is refused", func(t *testing.T) {
		t.Parallel()
		s := newSandbox(t)
		p := s.start("-n1", "--no-wrapup", "--agent", count+"echo $$ >../pid; until [ -f ../go ]; do sleep 0.05; done")
		s.await("../pid")
		_ = p.Process.Signal(syscall.SIGTSTP)
		p.says("cannot be suspended")
		s.write("../go", "")
		p.exits(0)
	})
	t.Run("while the goal is read", func(t *testing.T) {
		t.Parallel()
		cmd := newSandbox(t).command(binary, "-g", "-")
		stdin, err := cmd.StdinPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("cannot start", err)
		}
		_, _ = stdin.Write(make([]byte, 200<<10)) // More than a pipe holds, so loopty is reading.
		_ = cmd.Process.Signal(syscall.SIGINT)
		if code := exitCode(cmd.Wait()); code != 130 {
			t.Errorf("exit code %d", code)
		}
	})
	t.Run("a second signal skips the grace", func(t *testing.T) {
		t.Parallel()
		s := newSandbox(t)
		p := s.start("--agent", `trap 'echo x >../asked' INT; trap 'sleep 0.5; echo x >../graced' TERM; `+count+`echo $$ >../pid; while :; do sleep 0.05; done`)
		s.await("../pid")
		_ = p.Process.Signal(syscall.SIGINT)
		s.await("../asked")
		_ = p.Process.Signal(syscall.SIGINT)
		p.exits(130)
		s.mustEndAs("interrupted", "kept")
		if s.read("../graced") != "" {
			t.Error("the agent had its grace")
		}
	})
}

func TestClosedOutputDoesNotStopTheRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	_ = r.Close()
	cmd := s.command(binary, "-n2", "--no-wrapup", "--format=json", "--agent", count)
	cmd.Stdout, cmd.Stderr = w, w
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	s.sh("loopty -n2 --no-wrapup --format=json --agent '" + count + "' >&- 2>&-")
	if commits, st := s.sh("git rev-list --count HEAD"), s.status(); commits != "5" || st.Completed != 4 {
		t.Errorf("%s commits and %d journals", commits, st.Completed)
	}
}

func TestNextRunTakesOverFromAKilledOne(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("mine", "untracked\n")
	p := s.start("--no-wrapup", "--verify", "true", "--agent",
		`trap '' INT TERM; echo x >committed; git add committed; git commit -qm Unchecked; `+count+`setsid sleep 300 & echo $! >../child; echo $$ >../pid; wait`)
	s.await("../pid")
	_ = p.Process.Kill()
	p.exits(-1)

	out := s.loopty(0, "-n1", "--no-wrapup", "--verify", "true", "--agent", `ps -o stat= -p $(cat ../pid) | grep -v Z >../overlap; echo Landed`)
	mustContain(t, out, "iteration 1 was cut off", "committed, n", "#1 carried", "#2 kept")
	s.mustBeGone("../pid", "../child")
	if s.read("../overlap") != "" {
		t.Error("two agents were in the tree at once")
	}
	if got := s.sh("git log --format=%s; git show refs/loopty/default/1:n; git status --porcelain"); got != "Landed\nStart\n1\n?? mine" {
		t.Errorf("after the kill:\n%s", got)
	}

	// A commit that the user made after a kill is theirs, and stays.
	s.loopty(-1, "--verify", "true", "--agent", count+"kill -9 $PPID")
	s.sh("git commit -qam Mine")
	s.loopty(0, "-n1", "--no-wrapup", "--verify", "true", "--agent", "true")
	mustContain(t, s.sh("git log -1 --format=%s"), "Mine")
}

func TestStopEndsWhatAKilledRunLeft(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	p := s.start("--agent", "trap '' INT; echo $$ >../pid; exec sleep 300")
	s.await("../pid")
	_, _ = p.Process.Kill(), p.Wait()
	mustContain(t, s.loopty(0, "stop"), "ended 1")
	s.mustBeGone("../pid")
}

func TestFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.loopty(0, "-n1", "--no-wrapup", "--agent", count)
	// A limit on the size of files fails a write part-way, as a full disk does, and needs no privilege.
	out, err := s.command("sh", "-c", `trap '' XFSZ; ulimit -f 32; exec loopty -n1 --no-wrapup --agent '`+count+`yes words | head -n 20000'`).CombinedOutput()
	if exitCode(err) != 70 || s.read("n") != "2\n" {
		t.Fatalf("%v, n is %q\n%s", err, s.read("n"), out)
	}
	mustContain(t, string(out), "free some disk space")
	if out := s.loopty(0, "-n1", "--no-wrapup", "--agent", "true"); strings.Contains(out, "unreadable") {
		t.Errorf("a torn file:\n%s", out)
	}
	if got := s.sh("git show HEAD:n; ls -A .loopty/journal | wc -l | tr -d ' '"); got != "2\n3" {
		t.Errorf("the work and the count of journals are %q", got)
	}
}

func TestOnlyOneOfTenRunsGetsTheLock(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	ended := make(chan *started)
	for range 10 {
		p := s.start("-n1", "--no-wrapup", "--agent", count+"echo $PPID >>../winner; until [ -f ../go ]; do sleep 0.05; done")
		go func() { _ = p.Wait(); ended <- p }()
	}
	winner := s.await("../winner")
	for range 9 {
		p := <-ended
		if code := p.ProcessState.ExitCode(); code != 75 || !strings.Contains(p.stderr.String(), "pid "+winner) {
			t.Errorf("exit %d: %s", code, &p.stderr)
		}
	}
	s.write("../go", "")
	if p := <-ended; p.ProcessState.ExitCode() != 0 || s.status().Iterations != 1 {
		t.Errorf("the one that ran: %s", &p.stderr)
	}
}

func TestStaleLockIsTakenAndLiveScriptLockIsRespected(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("../bin/loopty.sh", "#!/bin/sh\necho $$ >../started; read -r _\n")
	holdLock := func(cmd *exec.Cmd) {
		if _, err := cmd.StdinPipe(); err != nil || cmd.Start() != nil {
			t.Fatal("cannot start", cmd)
		}
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		s.write(".loopty/lock.d/pid", fmt.Sprintln(cmd.Process.Pid))
		s.write(".git/loopty/lock", fmt.Sprintln(cmd.Process.Pid))
	}
	stranger := s.command("cat")
	holdLock(stranger)
	s.loopty(0, "-n1", "--no-wrapup", "--agent", `test "$(cat .loopty/lock.d/pid)" = $PPID && `+count)
	if s.read("n") == "" || s.read(".loopty/lock.d/pid") != "" || proc.Arguments(stranger.Process.Pid) == nil {
		t.Error("a reused pid had an effect, or loopty.sh's lock was not held and released")
	}
	holdLock(s.command(filepath.Join(s.home, "bin", "loopty.sh")))
	pid := s.await("../started")
	mustContain(t, s.loopty(75, "-n1", "--agent", count), "pid "+pid)
}
