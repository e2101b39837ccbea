// Package e2e tests loopty from outside: it builds the binary and runs it in real git repositories.
package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// binary is the real loopty, built once for all tests.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "loopty-test-")
	if err == nil {
		binary = filepath.Join(dir, "loopty")
		build := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "..")
		build.Stderr = os.Stderr
		err = errors.Join(build.Run(), os.Chmod(dir, 0o755))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// inSource returns the absolute path of a file of the project.
func inSource(name string) string {
	path, err := filepath.Abs(filepath.Join("..", name))
	if err != nil {
		panic(err)
	}

	return path
}

// patient is how long a test waits for something that should happen at once, on a machine under load.
const patient = 90 * time.Second

// privateEnv is a whole environment with a throwaway HOME, in which git has an identity.
func privateEnv(home string) ([]string, error) {
	config := "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[advice]\ndetachedHead = false\n"
	env := []string{"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "TZ=UTC", "LANG=C.UTF-8",
		"PATH=" + filepath.Join(home, "bin") + ":" + filepath.Dir(binary) + ":" + os.Getenv("PATH")}
	return env, errors.Join(os.MkdirAll(filepath.Join(home, "bin"), 0o777), os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o666))
}

// TestScripts runs testdata/script. $WORK is HOME, and files in $WORK/bin are executable and on PATH.
// Beyond testscript's own commands there are:
//
//	repo [DIR]            commit the files in DIR (default repo) as a new repository, and go there
//	exits CODE CMD ARGS   like exec, for one exit code
//	eventually SHELL      wait until a shell command succeeds
func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "script")
}

// runScripts runs each script in a folder of testdata as a parallel subtest.
func runScripts(t *testing.T, folder string) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", folder), UpdateScripts: os.Getenv("UPDATE") != "",
		Setup: func(e *testscript.Env) error {
			env, err := privateEnv(e.WorkDir)
			e.Vars = append(e.Vars, env...)
			programs, _ := filepath.Glob(filepath.Join(e.WorkDir, "bin", "*"))
			for _, program := range programs {
				err = errors.Join(err, os.Chmod(program, 0o755))
			}
			testdata, _ := filepath.Abs("testdata")
			e.Setenv("TESTDATA", testdata)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"repo": func(ts *testscript.TestScript, _ bool, args []string) {
				dir := ts.MkAbs(append(args, "repo")[0])
				ts.Check(os.MkdirAll(dir, 0o777))
				ts.Check(ts.Chdir(dir))
				ts.Check(ts.Exec("sh", "-c", "git init -q && git add -A && git commit -q --allow-empty -m 'Start'"))
			},
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if code := exitCode(ts.Exec(args[1], args[2:]...)); strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit code %d, want %s", code, args[0])
				}
			},
			"eventually": func(ts *testscript.TestScript, _ bool, args []string) {
				if !waitFor(func() bool { return ts.Exec("sh", "-c", "{ "+args[0]+"\n} >/dev/null 2>&1") == nil }) {
					ts.Fatalf("never true: %s", args[0])
				}
			},
		},
	})
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -2
	}
	return 0
}

func waitFor(condition func() bool) bool {
	for began := time.Now(); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > patient {
			return false
		}
	}
	return true
}

// A sandbox is a repository with one commit and a goal, for tests that need more than a script.
type sandbox struct {
	t         *testing.T
	home, dir string
	env       []string
}

func newSandbox(t *testing.T) *sandbox {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &sandbox{t: t, home: home, dir: filepath.Join(home, "repo")}
	if s.env, err = privateEnv(home); err != nil {
		t.Fatal(err)
	}
	s.write(".loopty/prompt.md", "Improve the project.\n")
	s.write("README", "A project.\n")
	s.sh("git init -q && git add -A && git commit -q -m Start")
	return s
}

// write makes a file in the repository. One under ../bin/ is a program on PATH.
func (s *sandbox) write(name, content string) {
	s.t.Helper()
	path, mode := filepath.Join(s.dir, name), os.FileMode(0o666)
	if strings.HasPrefix(content, "#!") {
		mode = 0o777
	}
	// A child forked while the file is open for writing would make running it fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), mode)); err != nil {
		s.t.Fatal(err)
	}
}

// read returns "" for a file that is not there.
func (s *sandbox) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(data)
}

func (s *sandbox) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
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

// A started is a loopty that is running. It is killed when the test ends.
type started struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr syncBuffer
}

func (s *sandbox) start(args ...string) *started {
	s.t.Helper()
	p := &started{Cmd: s.command(binary, args...), t: s.t}
	p.Stdout, p.Stderr, p.WaitDelay = &p.stdout, &p.stderr, time.Second
	if err := p.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = p.Process.Kill() })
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

// loopty runs the binary, which must exit with that code, and returns all that it printed.
func (s *sandbox) loopty(want int, args ...string) string {
	s.t.Helper()
	return s.start(args...).exits(want)
}

// status returns `loopty status --format json`, whose entries are newest first.
func (s *sandbox) status(args ...string) status {
	s.t.Helper()
	var st status
	out, err := s.command(binary, append([]string{"status", "--format", "json"}, args...)...).Output()
	if err = errors.Join(err, json.Unmarshal(out, &st)); err != nil {
		s.t.Fatalf("status: %v\n%s", err, out)
	}
	return st
}

// await waits for a file in the repository, or beside it, to have something in it.
func (s *sandbox) await(name string) string {
	s.t.Helper()
	if !waitFor(func() bool { return s.read(name) != "" }) {
		s.t.Fatalf("%s never appeared", name)
	}
	return strings.TrimSpace(s.read(name))
}

type syncBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(p)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.String()
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
