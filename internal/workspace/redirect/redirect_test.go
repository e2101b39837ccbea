package redirect

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// checkouts makes a repository from a script, and a worktree inside it in which "user" has become "work".
func checkouts(t *testing.T, script string) (user string, target Target) {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	user = filepath.Join(t.TempDir(), "my repo")
	root := filepath.Join(user, ".loopty", "a")

	shell(t, filepath.Dir(user), nil, `git init -q 'my repo'; cd 'my repo'; `+script+`
		git add .; git -c user.name=T -c user.email=t@example.com commit -qm one
		git worktree add -q .loopty/a; cd .loopty/a
		for file in $(git grep -l user); do sed s/user/work/ "$file" >new; cat new >"$file"; rm new; done`)
	return user, Target{Root: root, GitDir: filepath.Join(user, ".git", "worktrees", "a"), Sources: []string{user}}
}

func shell(t *testing.T, dir string, env []string, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)

	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// inTarget runs a script as a check in the target would be run.
func inTarget(t *testing.T, target Target, script string) string {
	t.Helper()
	env, err := target.Env(target.Root)
	if err != nil {
		t.Fatal(err)
	}
	return shell(t, target.Root, env, script)
}

func TestAProgramOnPathIsTheWorktrees(t *testing.T) {
	user, target := checkouts(t, `mkdir bin; printf '#!/bin/sh\necho user\n' >bin/whose; chmod +x bin/whose`)
	t.Setenv("PATH", filepath.Join(user, "bin")+":"+os.Getenv("PATH"))

	if got := inTarget(t, target, "whose"); got != "work" {
		t.Errorf("it ran the program of %q", got)
	}
}

func TestLinkedWorkspacePackagesAreRefused(t *testing.T) {
	user, target := checkouts(t, `mkdir -p p/a; echo user >p/a/index.js; echo node_modules >.gitignore
		mkdir -p node_modules/.pnpm/b node_modules/@app; ln -s .pnpm/b node_modules/b`)
	if err := target.Check(); err != nil {
		t.Errorf("with dependencies alone: %v", err)
	}

	shell(t, user, nil, "ln -s ../../p/a node_modules/@app/a")
	if err := target.Check(); err == nil || !strings.Contains(err.Error(), "@app/a from your checkout") {
		t.Errorf("with a linked package: %v", err)
	}

	shell(t, target.Root, nil, "mkdir -p node_modules/@app; ln -s ../../p/a node_modules/@app/a")
	if err := target.Check(); err != nil {
		t.Errorf("with a link of its own: %v", err)
	}
}
