package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"loopty/internal/proc"
)

// These tests show what becomes of the processes that a run starts, and of a run whose surroundings fail.

// untilGo holds an agent or a hook until the test writes ../go.
const untilGo = "until [ -f ../go ]; do sleep 0.05; done"

// needLinux skips a test that reads /proc.
func needLinux(t *testing.T) {
	t.Helper()

	if runtime.GOOS != "linux" {
		t.Skip("it needs Linux's table of processes")
	}
}

// parsePID reads a process id that a script wrote.
func parsePID(t *testing.T, text string) int {
	t.Helper()

	pid, err := strconv.Atoi(text)
	if err != nil {
		t.Fatal(err)
	}

	return pid
}

func isRunning(pid int) bool {
	return proc.Arguments(pid) != nil
}

// mustBeGone checks that the process whose id is in each file has ended.
func (s *sandbox) mustBeGone(pidFiles ...string) {
	s.t.Helper()

	for _, file := range pidFiles {
		pid := parsePID(s.t, s.await(file))
		if isRunning(pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			s.t.Errorf("the process in %s is still running", file)
		}
	}
}

// processes lists the ids of what is running with this sandbox's HOME. It finds nothing without /proc.
func (s *sandbox) processes() []int {
	var found []int

	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		// A process may have ended since it was listed.
		env, _ := os.ReadFile(path)
		if slices.Contains(strings.Split(string(env), "\x00"), "HOME="+s.home) {
			found = append(found, parsePID(s.t, filepath.Base(filepath.Dir(path))))
		}
	}

	return found
}

func TestAgentThatIgnoresSignalsIsKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const stubborn = `trap 'echo INT >>../signals' INT
		trap 'echo TERM >>../signals' TERM
		echo $$ >../pid
		` + count + `while :; do sleep 0.1; done`

	s.loopty(0, "-n1", "-i2s", "--no-wrapup", "--verify", "test -f n", "--agent", stubborn)

	s.mustBeGone("../pid")
	s.mustEndAs("completed", "kept")
	if exit := *s.latest().Exit; exit != 124 {
		t.Errorf("the journal gives exit %d, want 124", exit)
	}
	if signals := s.read("../signals"); signals != "INT\nTERM\n" {
		t.Errorf("the agent got the signals %q", signals)
	}
}

// spawnChildren leaves three children, each harder to find than the last, and writes their ids to ../$1-*.
const spawnChildren = `#!/bin/sh
sleep 300 & echo $! >../$1-stdout
nohup sleep 300 >/dev/null 2>&1 & echo $! >../$1-nohup
env -i /bin/sh -c "setsid sh -c 'trap \"\" TERM; sleep 300 & echo \$! >../$1-setsid' </dev/null >/dev/null 2>&1"
`

func TestChildrenAreEndedAndNoOthers(t *testing.T) {
	t.Parallel()
	needLinux(t)
	s := newSandbox(t)
	const spare = `sleep 300 >/dev/null 2>&1 & echo $! >>"$HOME/spared"`
	s.write("../bin/spawn", spawnChildren)
	s.write(".git/hooks/post-commit", "#!/bin/sh\nsetsid "+spare+"\n")

	// The shell's own child becomes loopty's, as the reader of a process substitution does.
	s.sh(spare + `; exec loopty -n2 --no-wrapup --verify 'spawn check' --agent '` + count + `spawn agent'`)
	for _, parent := range []string{"../agent", "../check"} {
		s.mustBeGone(parent+"-stdout", parent+"-nohup", parent+"-setsid")
	}

	s.loopty(0, "-n1", "--no-wrapup", "--worktree", "--setup", "setsid "+spare, "--agent", "true")

	spared := strings.Fields(s.read("../spared"))
	if len(spared) != 4 {
		t.Errorf("%d processes to spare, want the shell's, two of the hook and that of --setup", len(spared))
	}
	for _, word := range spared {
		pid := parsePID(t, word)
		if !isRunning(pid) {
			t.Errorf("process %d was not an agent's, and was ended", pid)
			continue
		}
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

func TestNothingReadsTheTerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	cmd := s.command(binary, "-n1", "-q", "--no-wrapup",
		"--agent", count+"read x </dev/tty || echo refused >../agent",
		"--verify", "read x || (read x </dev/tty) || echo refused >../check")

	terminal, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = terminal.Close()
	})

	s.await("../agent")
	s.await("../check")
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}

func TestClosedOutputDoesNotStopTheRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)

	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	_ = reader.Close()

	cmd := s.command(binary, "-n2", "--no-wrapup", "--format=json", "--agent", count)
	cmd.Stdout = writer
	cmd.Stderr = writer
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}

	s.sh("loopty -n2 --no-wrapup --format=json --agent '" + count + "' >&- 2>&-")

	if commits := s.sh("git rev-list --count HEAD"); commits != "5" {
		t.Errorf("%s commits, want the first and four more", commits)
	}
	if completed := s.status().Completed; completed != 4 {
		t.Errorf("%d iterations completed, want 4", completed)
	}
}

func TestFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.loopty(0, "-n1", "--no-wrapup", "--agent", count)

	// A limit on the size of files fails a write part-way, as a full disk does, and needs no privilege.
	const onFullDisk = `trap '' XFSZ; ulimit -f 32
		exec loopty -n1 --no-wrapup --agent '` + count + `yes words | head -n 20000'`
	out := launch(t, s.command("sh", "-c", onFullDisk)).exits(70)

	mustContain(t, out, "free some disk space")
	if work := s.read("n"); work != "2\n" {
		t.Fatalf("the work in the tree is %q", work)
	}

	out = s.loopty(0, "-n1", "--no-wrapup", "--agent", "true")

	if strings.Contains(out, "unreadable") {
		t.Errorf("a torn file:\n%s", out)
	}
	if landed := s.sh("git show HEAD:n"); landed != "2" {
		t.Errorf("the work that landed is %q", landed)
	}
	if files := strings.Fields(s.sh("ls -A .loopty/journal")); len(files) != 3 {
		t.Errorf("the journal holds %q, want three entries", files)
	}
}
