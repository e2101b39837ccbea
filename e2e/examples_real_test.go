//go:build real

package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestRealExampleWorkflowsPassActionlint(t *testing.T) {
	workflows, err := filepath.Glob(inSource("examples/*.yml"))
	if err != nil || len(workflows) == 0 {
		t.Fatalf("found no workflows: %v", err)
	}

	if out, err := exec.Command("actionlint", workflows...).CombinedOutput(); err != nil {
		t.Errorf("%q: %v\n%s", workflows, err, out)
	}
}

// scheduledCommand finds loopty's command line in a crontab, a systemd unit or a workflow.
var scheduledCommand = regexp.MustCompile(`(?m)(?:\* |env |run: )(loopty -.*)$`)

func TestRealScheduledExamplesRun(t *testing.T) {
	for _, name := range []string{"crontab", "loopty.service", "github-nightly.yml"} {
		found := scheduledCommand.FindStringSubmatch(readDoc(t, "examples/"+name))
		if found == nil {
			t.Fatalf("%s does not run loopty", name)
		}

		s := newSandbox(t)
		s.serveModel(runsThenReplies("echo line >>lines"))
		s.sh("ln -s repo ../project && PATH=" + filepath.Dir(binary) + ":$PATH " + found[1])

		if completed := s.status().Completed; completed != 5 {
			t.Errorf("%s: %d iterations", name, completed)
		}
	}
}

// completeIn prints what the shell in $1 offers for the words in $2.
const completeIn = `#!/bin/sh
loopty manual "$1" >../completions
case $1 in
bash)
	bash -c '. ../completions; COMP_WORDS=($0); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_loopty; echo "${COMPREPLY[@]}"' "$2" ;;
fish)
	fish -c 'source ../completions; complete -C $argv[1]' "$2" ;;
zsh)
	# zsh completes only on a terminal, so a function stands in for compadd.
	zsh -c 'words=(${=0}); CURRENT=$#words; PREFIX=$words[-1]
		compadd() { print -- ${(M)@:#$PREFIX*} }; . ../completions' "$2" ;;
esac
`

func TestRealCompletions(t *testing.T) {
	s := newSandbox(t)
	s.write("../complete", completeIn)
	completions := map[string]string{
		"loopty doc":      "doctor",
		"loopty --max-i":  "--max-iters",
		"loopty stop --n": "--now",
	}

	for _, shell := range []string{"bash", "zsh", "fish"} {
		for typed, want := range completions {
			got := s.sh("../complete " + shell + " '" + typed + "' | head -n 1 | cut -f 1")
			if got != want {
				t.Errorf("%s completes %q as %q, want %q", shell, typed, got, want)
			}
		}
	}
}
