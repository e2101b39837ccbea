package main

import (
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// instantAgent changes one file and takes no time, so that only the runner is measured.
const instantAgent = `echo $$ >>count`

func checkedIteration(b bench) {
	compareWithShell(b, "An iteration, 10,000 tracked files", 10000)
	compareWithShell(b, "An iteration, 100 tracked files", 100)
}

// compareWithShell times loopty against a loop in sh that runs the same agent and the same check, and commits.
// The agent takes one second. A run's start is shared out among its iterations. Its clean checkout is left out,
// since timeCommands has that.
func compareWithShell(b bench, name string, files int) {
	const rounds, iterations = 3, 10
	const agent, verify = "sleep 1; " + instantAgent, "test -e count"

	args := []string{b.loopty, "-q", "--no-wrapup", fmt.Sprint("-n", iterations), "--agent", agent, "--verify", verify}
	args = append(args, "--clean-check", "off")
	step := fmt.Sprintf("sh -c '%s' </dev/null; sh -c '%s' </dev/null || continue", agent, verify)
	bareLoop := fmt.Sprintf("for i in $(seq %d); do %s; git add -A; git commit -q -m Step; done", iterations, step)

	ours := job{b.project(files), args}
	theirs := job{b.project(files), []string{"sh", "-c", bareLoop}}
	for _, side := range []job{ours, theirs} {
		b.sh(side.dir, "echo 0 >count && git add count && git commit -q -m Count")
	}

	took := b.inTurn(rounds, ours, theirs)

	const commits = "git rev-list --count HEAD"
	if got, want := b.sh(ours.dir, commits), b.sh(theirs.dir, commits); got != want {
		log.Panicf("loopty made %s commits, and the floor %s", got, want)
	}
	ratioRow(name+", against a bare shell loop", took[0]/iterations, took[1]/iterations)
}

// gitProcesses counts from git's own trace. A run of one iteration is taken off, which leaves out the start and end.
func gitProcesses(b bench) {
	const iterations = 10

	inRun := func(n int, flags string) int {
		command := `GIT_TRACE="$PWD/.git/trace" loopty -q --no-wrapup -n%d %s --agent '%s'; cat .git/trace`
		trace := b.sh(b.project(1), fmt.Sprintf(command, n, flags, instantAgent))

		return strings.Count(trace, "built-in: git")
	}
	inIteration := func(flags string) float64 {
		return float64(inRun(1+iterations, flags)-inRun(1, flags)) / iterations
	}

	row("Git processes in an iteration with a verify command", fmt.Sprint(inIteration("--verify true")),
		fmt.Sprint(inIteration(""), " with no check"))
}

// sandboxedCall takes what --sandbox adds to a run in which each iteration makes one call.
func sandboxedCall(b bench) {
	const name, iterations = "What `--sandbox` adds to each call of an agent or a check", 50

	if _, err := exec.LookPath("bwrap"); err != nil && runtime.GOOS == "linux" {
		row(name, "not measured", "bwrap is not on PATH")
		return
	}

	plain := []string{b.loopty, "-q", "--no-wrapup", fmt.Sprint("-n", iterations), "--agent", instantAgent}
	confined := append(slices.Clone(plain), "--sandbox")
	took := b.inTurn(5, job{b.project(100), confined}, job{b.project(100), plain})

	with, without := took[0]/iterations, took[1]/iterations
	row(name, milliseconds(with-without), "an iteration of "+milliseconds(with)+" against "+milliseconds(without))
}

// movedFiles times an iteration in which the agent renames a folder of the user's untracked files.
func movedFiles(b bench) {
	const agent = `mv data-* data-$LOOPTY_ITERATION; ` + instantAgent

	// The shell hides the warning that the files were moved.
	args := []string{"sh", "-c", `loopty -q -n1 --no-wrapup --agent "$0" 2>/dev/null`, agent}

	var jobs []job
	for _, files := range []int{10000, 1000} {
		dir := b.project(1)
		fill(filepath.Join(dir, "data-0"), files)
		jobs = append(jobs, job{dir, args})
	}

	took := b.inTurn(5, jobs...)

	for _, job := range jobs {
		if b.sh(job.dir, "git ls-files 'data-*'") != "" {
			log.Panic("loopty committed the files that were moved")
		}
	}
	ratioRow("An iteration that moves 10,000 untracked files, against 1,000", took[0], took[1])
}

// usualWrapup is as long as what a model writes.
var usualWrapup = "Count up\n\n" +
	"## What was attempted\n" + strings.Repeat("A sentence on the work. ", 15) + "\n\n" +
	"## Decisions\n" + strings.Repeat("A sentence on a choice. ", 25) + "\n\n" +
	"## Dead ends\nNone.\n\n" +
	"## Concrete next steps\nCount on.\n"

// projectWithJournals makes a project with copies of a journal that loopty wrote, with a check and a wrap-up.
func projectWithJournals(b bench, journals int) string {
	dir := b.project(1)
	write(filepath.Join(b.home, "wrapup"), usualWrapup)

	const agent = "if [ $LOOPTY_ROLE = work ]; then echo 1 >count; else cat ~/wrapup; fi"
	b.sh(dir, "loopty -q -n1 --verify true --agent '"+agent+"'")
	sample := b.sh(dir, "cat .loopty/journal/*; rm -r .loopty/journal/* .git/loopty")

	for i := 1; i <= journals; i++ {
		path := filepath.Join(dir, ".loopty", "journal", fmt.Sprintf("2026-01-01-000000_%06d.md", i))
		write(path, strings.Replace(sample, "iteration: 1\n", fmt.Sprintln("iteration:", i), 1))
	}

	return dir
}

func statusOfManyJournals(b bench) {
	small := projectWithJournals(b, 1000)
	large := projectWithJournals(b, 10000)

	files, err := filepath.Glob(filepath.Join(small, ".loopty", "journal", "*"))
	must(err)

	cat := append([]string{"cat"}, files...)
	status := []string{b.loopty, "status", "--format", "json"}
	took := b.inTurn(9, job{small, cat}, job{small, status}, job{large, status})

	ratioRow("`status --format json`, 1,000 journals, against `cat`", took[1], took[0])
	ratioRow("The same, 10,000 journals against 1,000", took[2], took[1])
}

// projectWithBacklog makes a project in which each item depends on the one before.
func projectWithBacklog(b bench, items int) string {
	dir := b.project(1)

	write(filepath.Join(dir, "backlog", "item0.md"), "---\ntitle: Item 0\n---\nThe first.\n")
	for i := 1; i < items; i++ {
		item := fmt.Sprintf("---\ntitle: Item %d\ndepends_on: item%d\n---\nOne more.\n", i, i-1)
		write(filepath.Join(dir, "backlog", fmt.Sprintf("item%d.md", i)), item)
	}
	b.sh(dir, "git add -A && git -c gc.auto=0 commit -q -m Backlog")

	return dir
}

func listOfManyItems(b bench) {
	list := []string{b.loopty, "list", "--format", "json"}
	took := b.inTurn(7, job{projectWithBacklog(b, 10000), list}, job{projectWithBacklog(b, 1000), list})

	ratioRow("`list`, 10,000 Markdown items against 1,000", took[0], took[1])
}
