package e2e

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// count is the simplest agent that changes something in every iteration. More commands can follow it.
const count = `echo $LOOPTY_ITERATION >n; `

// A sandbox is a repository with one commit and a goal, for tests that need more than a script.
// File names are relative to the repository, so "../name" is in HOME.
type sandbox struct {
	t    *testing.T
	home string   // a throwaway HOME
	dir  string   // the repository, inside home
	env  []string // the whole environment of every command
}

func newSandbox(t *testing.T) *sandbox {
	t.Helper()

	s := newEmptySandbox(t)
	s.write(".loopty/prompt.md", "Improve the project.\n")
	s.write("README", "A project.\n")
	s.sh("git init -q && git add -A && git commit -q -m Start")

	return s
}

// newEmptySandbox makes a HOME in which the repository's folder does not exist yet.
func newEmptySandbox(t *testing.T) *sandbox {
	t.Helper()

	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}

	env, err := privateEnv(home)
	if err != nil {
		t.Fatal(err)
	}

	return &sandbox{t: t, home: home, dir: filepath.Join(home, "repo"), env: env}
}

// write makes a file, which is executable if it starts with #!. One under ../bin/ is on PATH.
func (s *sandbox) write(name, content string) {
	s.t.Helper()

	mode := os.FileMode(0o666)
	if strings.HasPrefix(content, "#!") {
		mode = 0o777
	}

	path := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		s.t.Fatal(err)
	}

	// A child forked while the file is open for writing would make running it fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()

	if err := os.WriteFile(path, []byte(content), mode); err != nil {
		s.t.Fatal(err)
	}
}

// read returns the content of a file, which must exist.
func (s *sandbox) read(name string) string {
	s.t.Helper()

	data, err := os.ReadFile(filepath.Join(s.dir, name))
	if err != nil {
		s.t.Fatal(err)
	}

	return string(data)
}

// remove deletes a file, if it is there.
func (s *sandbox) remove(name string) {
	s.t.Helper()

	if err := os.RemoveAll(filepath.Join(s.dir, name)); err != nil {
		s.t.Fatal(err)
	}
}

// exists reports whether a file is there.
func (s *sandbox) exists(name string) bool {
	s.t.Helper()

	_, err := os.Lstat(filepath.Join(s.dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.t.Fatal(err)
	}

	return err == nil
}

// await waits for a file to have something in it, and returns that, trimmed.
func (s *sandbox) await(name string) string {
	s.t.Helper()

	var data []byte
	written := func() bool {
		data, _ = os.ReadFile(filepath.Join(s.dir, name))
		return len(data) > 0
	}
	if !waitFor(written) {
		s.t.Fatalf("%s never appeared", name)
	}

	return strings.TrimSpace(string(data))
}

// command prepares a program to run in the repository.
func (s *sandbox) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.Env = s.env

	return cmd
}

// sh runs a command that must succeed, and returns its output, trimmed.
func (s *sandbox) sh(line string) string {
	s.t.Helper()

	out, err := s.command("sh", "-c", line).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", line, err, out)
	}

	return strings.TrimSpace(string(out))
}

// loopty runs the binary, which must exit with that code, and returns all that it printed.
func (s *sandbox) loopty(want int, args ...string) string {
	s.t.Helper()

	return s.start(args...).exits(want)
}

// start runs the binary in the background.
func (s *sandbox) start(args ...string) *started {
	s.t.Helper()

	return launch(s.t, s.command(binary, args...))
}

// A started is a loopty that is running. It is killed when the test ends.
type started struct {
	*exec.Cmd
	t      *testing.T
	stdout syncBuffer // what it has printed so far
	stderr syncBuffer // likewise
}

// launch starts a command and collects what it prints.
func launch(t *testing.T, cmd *exec.Cmd) *started {
	t.Helper()

	p := &started{Cmd: cmd, t: t}
	cmd.Stdout = &p.stdout
	cmd.Stderr = &p.stderr
	cmd.WaitDelay = time.Second // A child that outlives it may hold the pipes open.

	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })

	return p
}

// exits waits for the end, which must have that code, and returns all that was printed.
func (p *started) exits(want int) string {
	p.t.Helper()

	if code := exitCode(p.Wait()); code != want {
		p.t.Fatalf("%q: exit code %d, want %d\n%s%s", p.Args[1:], code, want, &p.stdout, &p.stderr)
	}

	return p.stdout.String() + p.stderr.String()
}

// says waits for some words on stderr.
func (p *started) says(words string) {
	p.t.Helper()

	if !waitFor(func() bool { return strings.Contains(p.stderr.String(), words) }) {
		p.t.Fatalf("no %q in:\n%s", words, &p.stderr)
	}
}

// signal sends a signal, which must arrive.
func (p *started) signal(signal syscall.Signal) {
	p.t.Helper()

	if err := p.Process.Signal(signal); err != nil {
		p.t.Fatalf("sending %v: %v\n%s", signal, err, &p.stderr)
	}
}

// A syncBuffer can be read while a program writes to it.
type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.buffer.Write(p)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()

	return s.buffer.String()
}
