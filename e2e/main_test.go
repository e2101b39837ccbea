// Package e2e tests loopty from outside: it builds the binary and runs it in real git repositories.
//
// Most behaviour is shown by a script (see TestScripts). A test that needs signals, a terminal or a server is written
// in Go, around a sandbox. Slow tests have the build tag long, and those that need other tools the tag real.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// binary is the real loopty, built once for all tests.
var binary string

// patient is how long a test waits for something that should happen at once, on a machine under load.
const patient = 90 * time.Second

// gitConfig is the git configuration of every throwaway HOME.
const gitConfig = `[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[advice]
detachedHead = false
`

func TestMain(m *testing.M) {
	stopIgnoringSignals()

	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// stopIgnoringSignals lets the tests run under nohup or in the background. A child inherits an ignored signal, so
// those that the tests send would never arrive. It does not inherit a handler.
func stopIgnoringSignals() {
	for _, sent := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sent) {
			signal.Notify(make(chan os.Signal, 1), sent)
		}
	}
}

// buildAndRun builds the binary in a temporary folder and runs the tests. The testing package keeps their exit code.
func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "loopty-test-")
	if err != nil {
		return fmt.Errorf("making a folder for the binary: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	// Some tests run the binary as another user.
	if err := os.Chmod(dir, 0o755); err != nil {
		return fmt.Errorf("opening the binary's folder to all users: %w", err)
	}

	binary = filepath.Join(dir, "loopty")
	if err := build(inSource("."), binary); err != nil {
		return err
	}

	m.Run()

	return nil
}

// build compiles the loopty whose source is in a folder.
func build(source, output string) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", output, ".")
	cmd.Dir = source

	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", source, err, out)
	}

	return nil
}

// inSource returns the absolute path of a file of the project.
func inSource(name string) string {
	path, err := filepath.Abs(filepath.Join("..", name))
	if err != nil {
		panic(err)
	}

	return path
}

// privateEnv prepares a throwaway HOME, in which git has an identity, and returns a whole environment for it.
func privateEnv(home string) ([]string, error) {
	programs := filepath.Join(home, "bin")
	if err := os.MkdirAll(programs, 0o777); err != nil {
		return nil, fmt.Errorf("preparing HOME: %w", err)
	}
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(gitConfig), 0o666); err != nil {
		return nil, fmt.Errorf("preparing HOME: %w", err)
	}

	return []string{
		"HOME=" + home,
		"PATH=" + programs + ":" + filepath.Dir(binary) + ":" + os.Getenv("PATH"),
		"GIT_CONFIG_NOSYSTEM=1",
		"LOOPTY_SANDBOX=false", // Stand-in agents take notes in HOME, on machines with bubblewrap too.
		"TZ=UTC",
		"LANG=C.UTF-8",
	}, nil
}

// Two results of exitCode that no program can exit with.
const (
	killedBySignal = -1
	neverStarted   = -2
)

// exitCode turns the error of a command into its exit code.
func exitCode(err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}

	return neverStarted
}

// waitFor reports whether a condition came true in time.
func waitFor(condition func() bool) bool {
	deadline := time.Now().Add(patient)

	for !condition() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(20 * time.Millisecond)
	}

	return true
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()

	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
