package e2e

import (
	"syscall"
	"testing"
)

func TestSignalEndsTheRunAndKeepsTheWork(t *testing.T) {
	t.Parallel()
	const hang = "echo $$ >../pid; exec sleep 300"
	const hangInWrapup = "test $LOOPTY_ROLE = work || { " + hang + "; }"
	const hangAfterWork = "test ! -f n || { " + hang + "; }" // The baseline runs first, and must pass.

	cases := map[string]struct {
		signal  syscall.Signal
		args    []string
		outcome string
	}{
		"work":         {syscall.SIGINT, []string{"--agent", count + hang}, "kept"},
		"checked work": {syscall.SIGHUP, []string{"--agent", count + hang, "--verify", "true"}, "carried"},
		"verify":       {syscall.SIGTERM, []string{"--agent", count, "--verify", hangAfterWork}, "carried"},
		"quit key":     {syscall.SIGQUIT, []string{"--agent", count + hang}, "kept"},
		"wrap-up":      {syscall.SIGINT, []string{"--agent", count + hangInWrapup}, "kept"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			p := s.start(c.args...)
			s.await("../pid")

			p.signal(c.signal)

			p.exits(130)
			s.mustBeGone("../pid")
			s.mustEndAs("interrupted", c.outcome)

			s.loopty(0, "-n1", "--agent", "true", "--no-wrapup", "--verify", "true")
			mustContain(t, s.sh("git show HEAD:n"), "1")
		})
	}
}

func TestSignalLetsACommitHookFinish(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write(".git/hooks/pre-commit", "#!/bin/sh\necho $$ >../pid; "+untilGo+"\n")
	p := s.start("--agent", count, "--no-wrapup")
	s.await("../pid")

	p.signal(syscall.SIGINT)
	p.says("interrupt again")
	s.write("../go", "")

	p.exits(130)
	s.mustEndAs("interrupted", "kept")
}

func TestSignalToSuspendIsRefused(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)

	// loopty answers by waking its whole process group, where other tests keep processes that they have stopped.
	cmd := s.command(binary, "-n1", "--no-wrapup", "--agent", count+"echo $$ >../pid; "+untilGo)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p := launch(t, cmd)
	s.await("../pid")

	p.signal(syscall.SIGTSTP)
	p.says("cannot be suspended")

	s.write("../go", "")
	p.exits(0)
}

func TestSignalEndsTheReadingOfAGoal(t *testing.T) {
	t.Parallel()
	cmd := newSandbox(t).command(binary, "-g", "-")
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	p := launch(t, cmd)

	// This is more than a pipe holds, so once it is written loopty is reading.
	if _, err := stdin.Write(make([]byte, 200<<10)); err != nil {
		t.Fatal(err)
	}
	p.signal(syscall.SIGINT)

	p.exits(130)
}

func TestSignalASecondTimeSkipsTheGrace(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const slowToLeave = `trap 'echo x >../asked' INT
		trap 'sleep 0.5; echo x >../graced' TERM
		` + count + `echo $$ >../pid
		while :; do sleep 0.05; done`
	p := s.start("--agent", slowToLeave)
	s.await("../pid")

	p.signal(syscall.SIGINT)
	s.await("../asked")
	p.signal(syscall.SIGINT)

	p.exits(130)
	s.mustEndAs("interrupted", "kept")
	if s.exists("../graced") {
		t.Error("the agent had its grace")
	}
}

func TestSignalASecondTimeEndsAGitThatHangs(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write(".git/info/attributes", "README filter=hangs\n")
	s.sh("git config filter.hangs.smudge 'echo x >~/hanging; exec sleep 600'")
	p := s.start("-n1", "--no-wrapup", "--verify=false", "--on-fail=revert", "--agent", "echo RED >>README")
	s.await("../hanging")

	p.signal(syscall.SIGINT)
	p.says("interrupt again")
	p.signal(syscall.SIGINT)
	p.exits(130)

	// The next invocation finishes the revert.
	s.sh("git config --unset filter.hangs.smudge")
	s.loopty(0, "-n1", "--no-wrapup", "--verify=true", "--agent", count)
	if readme := s.read("README"); readme != "A project.\n" {
		t.Errorf("README holds %q", readme)
	}
	s.sh("git grep RED refs/loopty/default/1")
}
