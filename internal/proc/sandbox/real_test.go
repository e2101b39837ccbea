//go:build real && linux

package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"loopty/internal/proc"
	"loopty/internal/text"
)

// confineTo turns the real sandbox on, for a tree in a throwaway home.
func confineTo(t *testing.T, home string, policy Policy) (tree string) {
	t.Helper()
	policy.Tree = filepath.Join(home, "my tree")
	write(t, filepath.Join(policy.Tree, ".git", "config"), "settings")

	box, err := Open(t.Context(), policy)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(box.Close)
	t.Cleanup(proc.Confine(box))
	return policy.Tree
}

func run(ctx context.Context, t *testing.T, c proc.Cmd, script string) (proc.Result, string) {
	t.Helper()
	output := &text.Buffer{Limit: 4000}
	c.Args = proc.Shell(script)
	c.Stdout, c.Stderr = output, output
	c.Untrusted = true

	result, err := proc.Run(ctx, c)
	if err != nil {
		t.Fatal(err)
	}
	return result, strings.TrimSpace(output.String())
}

func TestRealSandboxOpensOnlyWhatThePolicyNames(t *testing.T) {
	home := throwawayHome(t)
	for _, name := range []string{"thesis", ".ssh/key", ".netrc", ".aws/key", "named/file", "my tree/.loopty/journal"} {
		write(t, filepath.Join(home, name), "made up")
	}
	t.Setenv("GH_TOKEN", "made-up")
	tree := confineTo(t, home, Policy{
		Record:   home + "/my tree/.loopty",
		Writable: []string{home + "/named"},
		State:    []string{home + "/.agent/"},
		Logins:   []Login{AWS},
	})

	for script, allowed := range map[string]bool{
		"echo x >new":                     true,
		"echo x >~/named/file":            true,
		"echo x >~/.cache/entry":          true,
		"echo x >~/.agent/session":        true,
		"grep made ~/thesis ~/.aws/key":   true,
		"rm ~/thesis":                     false,
		"ln -s ~/thesis link; echo >link": false,
		"echo x >~/new":                   false,
		"echo x >.git/config":             false,
		"rm -r .git":                      false,
		"mv .git elsewhere":               false,
		"rm .loopty/journal":              false,
		"grep -r made ~/.ssh ~/.netrc":    false,
		"echo x >~/.ssh/authorized_keys":  false,
		`test -n "$GH_TOKEN"`:             false,
		`test "$TMPDIR" = /tmp && mktemp`: true,
	} {
		result, output := run(t.Context(), t, proc.Cmd{Dir: tree, Sweep: true}, script)
		if (result.Exit == 0) != allowed {
			t.Errorf("%s: exit %d: %s", script, result.Exit, output)
		}
	}
}

func TestRealSandboxOpensAGitFolderButNotItsSettings(t *testing.T) {
	tree := confineTo(t, throwawayHome(t), Policy{})
	commit := proc.Cmd{Dir: tree, GitDirs: []string{tree + "/.git"}}

	result, output := run(t.Context(), t, commit, "echo x >.git/HEAD && ! mv .git/HEAD .git/config && ! rm .git/config")

	if result.Exit != 0 {
		t.Error(output)
	}
}

func TestRealSandboxOpensAThrowawayCheckoutToItsOwnCommands(t *testing.T) {
	home := throwawayHome(t)
	checkout := filepath.Join(home, "temp", "run-1")
	write(t, filepath.Join(checkout, "sub", "file"), "")
	t.Setenv("TMPDIR", filepath.Dir(checkout))
	tree := confineTo(t, home, Policy{TempPrefix: "run-"})

	for dir, allowed := range map[string]bool{checkout + "/sub": true, tree: false} {
		result, output := run(t.Context(), t, proc.Cmd{Dir: dir}, "echo x >"+text.Quote(checkout+"/new"))
		if (result.Exit == 0) != allowed {
			t.Errorf("from %s: exit %d: %s", dir, result.Exit, output)
		}
	}
}

func TestRealSandboxLetsACommandAnswerAnInterrupt(t *testing.T) {
	tree := confineTo(t, throwawayHome(t), Policy{})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for ctx.Err() == nil && !isDir(tree+"/ready") {
			time.Sleep(10 * time.Millisecond)
		}
	}()

	result, output := run(ctx, t, proc.Cmd{Dir: tree, Sweep: true},
		"trap 'sleep 0.3; echo last words; exit 7' INT; mkdir ready; while :; do sleep 0.1; done")

	if !result.Canceled || result.Exit != 7 || output != "last words" {
		t.Errorf("got %+v, %q", result, output)
	}
}

func TestRealSandboxEndsOrphansUnlessTheyAreSpared(t *testing.T) {
	tree := confineTo(t, throwawayHome(t), Policy{})
	for _, sweep := range []bool{true, false} {
		mark := "LOOPTY_TEST_ORPHAN=" + tree
		run(t.Context(), t, proc.Cmd{Dir: tree, Sweep: sweep, Env: []string{mark}}, "setsid sleep 600 &")

		if left := proc.EndMarked(mark); (left == 0) != sweep {
			t.Errorf("with Sweep %v, %d processes were left", sweep, left)
		}
	}
}

func TestRealSandboxKeepsItsTemporaryFilesToItself(t *testing.T) {
	tree := confineTo(t, throwawayHome(t), Policy{})
	name := "loopty-test-" + text.Hash(tree)

	run(t.Context(), t, proc.Cmd{Dir: tree}, "cd /tmp && echo kept >"+name)
	_, output := run(t.Context(), t, proc.Cmd{Dir: tree}, "cat $TMPDIR/"+name)

	if _, err := os.Stat("/tmp/" + name); err == nil || output != "kept" {
		t.Errorf("the second command read %q, and outside: %v", output, err)
	}
}
