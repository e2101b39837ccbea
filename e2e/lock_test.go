package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestNextRunTakesOverFromAKilledOne(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("mine", "untracked\n")
	const commitsAndStays = `trap '' INT TERM
		echo x >committed; git add committed; git commit -qm Unchecked
		` + count + `setsid sleep 300 & echo $! >../child
		echo $$ >../pid; wait`
	p := s.start("--no-wrapup", "--verify", "true", "--agent", commitsAndStays)
	s.await("../pid")
	p.signal(syscall.SIGKILL)
	p.exits(killedBySignal)

	const looksForTheLast = `ps -o stat= -p $(cat ../pid) | grep -v Z >../overlap; echo Landed`
	out := s.loopty(0, "-n1", "--no-wrapup", "--verify", "true", "--agent", looksForTheLast)

	mustContain(t, out, "iteration 1 was cut off", "committed, n", "#1 carried", "#2 kept")
	s.mustBeGone("../pid", "../child")
	if s.read("../overlap") != "" {
		t.Error("two agents were in the tree at once")
	}

	state := s.sh("git log --format=%s; git show refs/loopty/default/1:n; git status --porcelain")
	if state != "Landed\nStart\n1\n?? mine" {
		t.Errorf("after the kill:\n%s", state)
	}

	// A commit that the user made after a kill is theirs, and stays.
	s.loopty(killedBySignal, "--verify", "true", "--agent", count+"kill -9 $PPID")
	s.sh("git commit -qam Mine")
	s.loopty(0, "-n1", "--no-wrapup", "--verify", "true", "--agent", "true")
	mustContain(t, s.sh("git log -1 --format=%s"), "Mine")
}

// killDuringHook kills a run, and leaves its `git commit` in a hook that waits for ../go.
func killDuringHook(s *sandbox) {
	s.t.Helper()
	s.write(".git/hooks/pre-commit", "#!/bin/sh\n[ -f ../hook ] && exit\necho $$ >../hook\n"+untilGo)

	p := s.start("--no-wrapup", "--agent", count)
	s.await("../hook")
	p.signal(syscall.SIGKILL)
	p.exits(killedBySignal)
}

func TestNextRunWaitsForAKilledRunsCommit(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	killDuringHook(s)

	p := s.start("-n1", "--no-wrapup", "--agent", count)
	p.says("waiting up to 30s")
	s.write("../go", "")

	mustContain(t, p.exits(0), "#1 kept", "#2 kept")
}

func TestKilledRunsCommitIsEndedWhenTheWaitIsCutShort(t *testing.T) {
	t.Parallel()

	for signal, exit := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: killedBySignal} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			killDuringHook(s)

			p := s.start("--no-wrapup", "--agent", count)
			p.says("waiting up to 30s")
			p.signal(signal)
			p.exits(exit)

			s.loopty(0, "-n1", "--no-wrapup", "--agent", count)
			s.mustBeGone("../hook")
			if work := s.sh("git show refs/loopty/default/1:n HEAD:n"); work != "1\n2" {
				t.Errorf("the pin and the branch hold %q, want the work of iterations 1 and 2", work)
			}
		})
	}
}

func TestStopEndsWhatAKilledRunLeft(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	p := s.start("--agent", "trap '' INT; echo $$ >../pid; exec sleep 300")
	s.await("../pid")
	p.signal(syscall.SIGKILL)
	p.exits(killedBySignal)

	mustContain(t, s.loopty(0, "stop"), "ended 1")
	s.mustBeGone("../pid")
}

func TestOnlyOneOfTenRunsGetsTheLock(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)

	ended := make(chan *started, 10)
	for range 10 {
		p := s.start("-n1", "--no-wrapup", "--agent", count+"echo $PPID >>../winner; "+untilGo)
		go func() {
			_ = p.Wait()
			ended <- p
		}()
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

// nameInLocks starts a program that waits for input, and writes its id into loopty's lock and that of loopty.sh.
func nameInLocks(s *sandbox, program string) (pid int) {
	s.t.Helper()

	cmd := s.command(program)
	if _, err := cmd.StdinPipe(); err != nil {
		s.t.Fatal(err)
	}
	p := launch(s.t, cmd)
	s.t.Cleanup(func() {
		_ = p.Process.Kill()
		_ = p.Wait()
	})

	s.write(".loopty/lock.d/pid", fmt.Sprintln(p.Process.Pid))
	s.write(".git/loopty/lock", fmt.Sprintln(p.Process.Pid))

	return p.Process.Pid
}

func TestStaleLockWithAReusedIDHasNoEffect(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	stranger := nameInLocks(s, "cat")

	s.loopty(0, "-n1", "--no-wrapup", "--agent", `test "$(cat .loopty/lock.d/pid)" = $PPID && `+count)

	if !s.exists("n") {
		t.Error("the lock of loopty.sh was not held during the run")
	}
	if s.exists(".loopty/lock.d/pid") {
		t.Error("the lock of loopty.sh was not released")
	}
	if !isRunning(stranger) {
		t.Error("the process that had the stale id was ended")
	}
}

func TestLockOfALiveLooptyShIsRespected(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("../bin/loopty.sh", "#!/bin/sh\necho $$ >../started; read -r _\n")
	nameInLocks(s, filepath.Join(s.home, "bin", "loopty.sh"))
	pid := s.await("../started")

	mustContain(t, s.loopty(75, "-n1", "--agent", count), "pid "+pid)
}

func TestAnAgentThatOutlivesAKillIsEndedAndNotTakenForTheUser(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("plan.md", "- [ ] one\n- [ ] two\n")
	s.sh("git add plan.md; git commit -qm Plan")

	// It would tick a task again and again, long after the kill.
	const ticksOn = `trap '' INT TERM; sleep 0.2; echo $$ >../pid
		while sleep 1; do printf -- '- [x] one\n- [ ] two\n' >plan.md; done`
	p := s.start("plan.md", "--agent", ticksOn)
	s.await("../pid")
	p.signal(syscall.SIGKILL)
	p.exits(killedBySignal)

	mustContain(t, s.loopty(0, "plan.md", "--dry-run"), "restored plan.md")
	s.mustBeGone("../pid")
	mustContain(t, s.read("plan.md"), "[ ] one")
}
