package git

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"loopty/internal/proc"
)

// A markingSandbox confines nothing, and only lets a command tell that it was wrapped.
type markingSandbox struct{}

func (markingSandbox) Supervises() bool { return false }

func (markingSandbox) Wrap(c proc.Cmd) proc.Cmd {
	c.Env = append(c.Env, "WRAPPED=yes")
	return c
}

func TestAPushRunsItsHookInTheSandboxWithoutTheToken(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	repo, commit := repoToPushFrom(t, home)

	// The hook has no #! line, which git allows.
	const hook = `echo "$WRAPPED,$LOOPTY_GIT_TOKEN,$(git config core.hooksPath),$1,$(cut -d' ' -f3)" >"$HOME/seen"`
	if err := proc.WriteProgram(filepath.Join(repo.HooksDir(), "pre-push"), hook); err != nil {
		t.Fatal(err)
	}
	defer proc.Confine(markingSandbox{})()

	remote := Remote{Repo: repo, Name: "../origin", Env: []string{"LOOPTY_GIT_TOKEN=made-up"}}
	if err := remote.Push(t.Context(), commit, "work"); err != nil {
		t.Fatal(err)
	}

	seen, _ := os.ReadFile(filepath.Join(home, "seen"))
	if got, want := strings.TrimSpace(string(seen)), "yes,,,../origin,refs/heads/work"; got != want {
		t.Errorf("the hook saw %q, want %q", got, want)
	}
	if left, _ := filepath.Glob(filepath.Join(repo.GitDir, "loopty", "hooks-*")); left != nil {
		t.Errorf("the stand-ins were left in %s", left)
	}
}

// repoToPushFrom makes a repository with a commit, and an empty one named origin beside it.
func repoToPushFrom(t *testing.T, home string) (repo *Repo, commit string) {
	t.Helper()
	for _, name := range []string{"origin", "repo"} {
		if _, err := at(home).run("init", "--quiet", name); err != nil {
			t.Fatal(err)
		}
	}

	repo, err := Open(filepath.Join(home, "repo"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = repo.run("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-mStart")
	if err != nil {
		t.Fatal(err)
	}
	return repo, repo.Resolve("HEAD")
}
