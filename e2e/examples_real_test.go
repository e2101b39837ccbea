//go:build real

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestRealExampleWorkflowsPassActionlint(t *testing.T) {
	workflows, _ := filepath.Glob(inSource("examples/*.yml"))
	if out, err := exec.Command("actionlint", workflows...).CombinedOutput(); err != nil || len(workflows) == 0 {
		t.Errorf("%q: %v\n%s", workflows, err, out)
	}
}

func TestRealScheduledExamplesRun(t *testing.T) {
	command := regexp.MustCompile(`(?m)(?:\* |env |run: )(loopty -.*)$`)
	for _, name := range []string{"crontab", "loopty.service", "github-nightly.yml"} {
		example, _ := os.ReadFile(inSource("examples/" + name))
		s := newSandbox(t)
		s.serveModel(runsThenReplies("echo line >>lines"))
		s.sh("ln -s repo ../project && " + filepath.Dir(binary) + "/" + string(command.FindSubmatch(example)[1]))
		if n := s.status().Completed; n != 5 {
			t.Errorf("%s: %d iterations", name, n)
		}
	}
}

func TestRealCompletions(t *testing.T) {
	s := newSandbox(t)
	s.write("../complete", `#!/bin/sh
loopty manual "$1" >../completions
case $1 in
bash) bash -c '. ../completions; COMP_WORDS=($0); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _loopty; echo "${COMPREPLY[@]}"' "$2" ;;
fish) fish -c 'source ../completions; complete -C $argv[1]' "$2" ;;
# zsh completes only on a terminal, so compadd is stood in for.
zsh) zsh -c 'words=(${=0}); CURRENT=$#words; PREFIX=$words[-1]; compadd() { print -- ${(M)@:#$PREFIX*} }; . ../completions' "$2" ;;
esac
`)
	for _, shell := range []string{"bash", "zsh", "fish"} {
		for typed, want := range map[string]string{"loopty doc": "doctor", "loopty --max-i": "--max-iters", "loopty stop --n": "--now"} {
			if got := s.sh("../complete " + shell + " '" + typed + "' | head -n 1 | cut -f 1"); got != want {
				t.Errorf("%s completes %q as %q, want %q", shell, typed, got, want)
			}
		}
	}
}
