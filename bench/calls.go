package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A tally is how a scenario went.
type tally struct {
	calls  int
	missed string // loopty's exit code and messages if it missed the right end, and otherwise ""
}

// countCalls prints, for each scenario, how many agent calls loopty made beyond the least possible.
func countCalls(b bench) {
	header("Scenario", "Calls", "Least possible", "Wasted")

	for _, s := range scenarios {
		result := s.play(b)

		// Few calls are no merit in a run that missed its end.
		wasted := strconv.Itoa(result.calls - s.least)
		if result.missed != "" {
			wasted = "did not reach its end"
			log.Print(result.missed)
		}

		row(s.name, strconv.Itoa(result.calls), strconv.Itoa(s.least), wasted)
	}
}

// play runs loopty in a HOME of the scenario's own.
func (s scenario) play(shared bench) tally {
	b, repo := s.prepare(shared)

	command := "loopty " + s.args + " --agent agent >~/messages 2>&1; echo $?"
	if s.flaky {
		forge := serveFlakyForge(b, repo)
		defer forge.close()
		command = forgeToken + " " + command
	}

	code := b.sh(repo, command)
	result := tally{calls: len(strings.Fields(b.sh(repo, "cat ~/calls")))}

	reached := code == strconv.Itoa(s.exit) && b.command(repo, "sh", "-c", s.reached).Run() == nil
	if !reached {
		result.missed = fmt.Sprintf("exit %s:\n%s", code, b.sh(repo, "cat ~/messages"))
	}

	return result
}

// prepare makes a HOME with the agent and a repository in it.
func (s scenario) prepare(shared bench) (b bench, repo string) {
	home, err := os.MkdirTemp(shared.home, "scenario-")
	must(err)
	b = newBench(home, shared.loopty)
	repo = filepath.Join(home, "repo")

	write(filepath.Join(home, "agent"), scriptedAgent+cmp.Or(s.work, finishInOneGo)+"\n")
	write(filepath.Join(home, "calls"), "")

	write(filepath.Join(repo, ".loopty", "prompt.md"), "Do the work.\n")
	write(filepath.Join(repo, "work.txt"), "")
	for name, content := range s.files {
		write(filepath.Join(repo, name), content)
	}

	b.sh(repo, "git init -q -b main && git add -A && git commit -q -m 'chore: start'")
	b.sh(repo, "if [ -d ~/hooks ]; then cp -R ~/hooks .git/; fi\n"+s.setUp)

	return b, repo
}
