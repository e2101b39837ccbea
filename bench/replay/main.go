// Replay gives a project's own commits to the loop as an agent's work, and prints one row of a Markdown table.
//
//	go run ./bench/replay [-n COMMITS] [-install CMD] LOOPTY REPOSITORY
//
// It works in a clone of its own, on the latest commits of HEAD's first-parent line. It passes over those that change
// only .github/, since a bot's updates there are most of a quiet project's history.
//
// The agent is a script that applies the commit and says that it is done. As a reviewer it accepts whatever it is
// asked. What loopty prints goes to the standard error. docs/performance.md has the results.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// The agent leaves a file for each role that it has played, whose time says when.
const agent = `case $LOOPTY_ROLE in
review)
	touch "$CALLS/review"
	echo '{"verdict": "accept", "criteria": [{"criterion": "1", "verdict": "pass"}]}' ;;
wrapup)
	[ -e "$CALLS/wrapup" ] || touch "$CALLS/wrapup" ;;
*)
	[ -e "$CALLS/work" ] && { echo 'LOOPTY: BLOCKED The commit was not taken.'; exit; }
	git diff --binary "$COMMIT^" "$COMMIT" | git apply && sh -c "$INSTALL" || exit
	touch "$CALLS/work"
	echo 'LOOPTY: DONE' ;;
esac`

// A tally adds up what the loop made of the commits.
type tally struct {
	unchecked, blocked, reviewed, ranTwice int
	// commands counts the checks and set-ups that loopty ran, and again those that were part of a second run.
	commands, again int
	// second is the time that the second runs took, and whole that of the loop.
	second, whole time.Duration
}

type replay struct {
	loopty, clone, install string
	tally
}

func main() {
	log.SetFlags(0)
	count := flag.Int("n", 12, "how many commits to replay")
	install := flag.String("install", "true", "installs the dependencies, before the run and after the agent's edit")
	flag.Parse()
	if flag.NArg() != 2 || *count < 1 {
		log.Fatal("usage: go run ./bench/replay [-n COMMITS] [-install CMD] LOOPTY REPOSITORY")
	}
	repository := must(filepath.Abs(flag.Arg(1)))

	r := replay{loopty: must(filepath.Abs(flag.Arg(0))), clone: must(os.MkdirTemp("", "replay-")), install: *install}
	defer func() { _ = os.RemoveAll(r.clone) }()
	r.sh(`git clone -q "$1" .`, repository)

	const latest = `git log --first-parent --min-parents=1 --format=%h -n "$1" -- . ':!.github'`
	commits := strings.Fields(r.sh(latest, fmt.Sprint(*count)))
	if len(commits) == 0 {
		log.Panicf("%s has no commit with a parent", repository)
	}
	for _, commit := range commits {
		r.run(commit)
	}

	fmt.Println("| Project | Revision | Commits | Unchecked | Blocked | Reviewed | Run twice " +
		"| Commands | In second runs | Time | In second runs |")
	fmt.Println(strings.Repeat("| --- ", 11) + "|")
	fmt.Printf("| %s | %s | %d | %d | %d | %d | %d | %d | %d | %.0f s | %.1f s |\n",
		filepath.Base(repository), commits[0], len(commits), r.unchecked, r.blocked, r.reviewed, r.ranTwice,
		r.commands, r.again, r.whole.Seconds(), r.second.Seconds())
}

// run starts the loop on a commit's parent, with the commit's message as the goal.
func (r *replay) run(commit string) {
	calls := must(os.MkdirTemp("", "replay-calls-"))
	defer func() { _ = os.RemoveAll(calls) }()

	// What git ignores stays, as it does in a developer's checkout.
	r.sh(`rm -rf .loopty .git/loopty; git checkout -qfB replay "$1^"; git clean -qfd`, commit)
	r.sh(r.install)
	log.Print(r.sh(`git log -1 --format='== %h %s' "$1"`, commit))

	cmd := exec.Command(r.loopty, "--agent", agent, "-g", r.sh(`git log -1 --format=%B "$1"`, commit))
	cmd.Dir = r.clone
	cmd.Env = append(os.Environ(), "CALLS="+calls, "COMMIT="+commit, "INSTALL="+r.install)
	lines := bufio.NewScanner(must(cmd.StderrPipe()))

	var verdicts []time.Time
	began := time.Now()
	must(0, cmd.Start())
	for lines.Scan() {
		log.Print(lines.Text())
		if strings.Contains(lines.Text(), "#1 verify") {
			verdicts = append(verdicts, time.Now())
		}
	}
	if cmd.Wait() != nil {
		r.blocked++
	}
	r.whole += time.Since(began)
	r.commands += r.countLogs("*-check.out")

	nextCall := written(filepath.Join(calls, "review"))
	if nextCall.IsZero() {
		nextCall = written(filepath.Join(calls, "wrapup"))
	} else {
		r.reviewed++
	}
	if len(verdicts) == 0 {
		r.unchecked++
		return
	}

	// The second run prints nothing. It leaves logs, and lies between the last verdict and the next call.
	if again := r.countLogs("*_000001.*-check.out") - len(verdicts); again > 0 && !nextCall.IsZero() {
		r.ranTwice++
		r.again += again
		r.second += nextCall.Sub(verdicts[len(verdicts)-1])
	}
}

func (r *replay) countLogs(pattern string) int {
	return len(must(filepath.Glob(filepath.Join(r.clone, ".git/loopty/runs/default/logs", pattern))))
}

// sh runs a shell line in the clone, and returns what it prints.
func (r *replay) sh(line string, arguments ...string) string {
	cmd := exec.Command("sh", append([]string{"-ec", line, "sh"}, arguments...)...)
	cmd.Dir = r.clone
	cmd.Stderr = os.Stderr
	return string(must(cmd.Output()))
}

// written returns the zero time for a file that is not there.
func written(file string) time.Time {
	info, err := os.Stat(file)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
