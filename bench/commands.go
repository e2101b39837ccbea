package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// instantSettings make the agent, the check and the install take no time, so that a real project's own are not timed.
// The agent leaves its number in a stamp, whose time parts a run's start from its end.
const instantSettings = `agent: echo $$ >>count; echo $LOOPTY_ITERATION >~/stamp
verify: test -d .
setup: "true"
no-wrapup: yes
`

// The two halves of a run of one iteration, which are timed apart.
const (
	runStart = "A run's start, up to the agent"
	runEnd   = "A run's end: check, commit and clean checkout"
)

// timedCommands follow each run, in this order. The last two are floors.
var timedCommands = []string{
	"loopty status",
	"loopty report",
	"loopty logs",
	"loopty list",
	"loopty check HEAD~1",
	"loopty undo $(cat ~/stamp)",
	"loopty clean",
	"loopty doctor",
	"git status",
	"git clone -s . ~/copy && rm -rf ~/copy",
}

// timeCommands prints how long a person waits for each command, with a column for each repository.
func timeCommands(b bench, repositories []string) {
	const rounds = 5

	titles := []string{"Command"}
	var clones []string
	for _, repository := range repositories {
		dir := b.cloneOf(repository)
		titles = append(titles, fmt.Sprintf("%s, %s files", filepath.Base(dir), b.sh(dir, "git ls-files | wc -l")))
		clones = append(clones, dir)
	}

	type cell struct{ command, dir string }
	times := map[cell][]time.Duration{}
	for range rounds {
		for _, dir := range clones {
			for command, took := range b.timeRound(dir) {
				times[cell{command, dir}] = append(times[cell{command, dir}], took)
			}
		}
	}

	header(titles...)
	for _, command := range append([]string{runStart, runEnd}, timedCommands...) {
		cells := []string{command}
		for _, dir := range clones {
			cells = append(cells, milliseconds(median(times[cell{command, dir}])))
		}
		row(cells...)
	}
}

// cloneOf makes a clone to work in, with a goal, a backlog and a history of five iterations.
func (b bench) cloneOf(repository string) string {
	source, err := filepath.Abs(repository)
	must(err)
	parent, err := os.MkdirTemp(b.home, "clone-")
	must(err)

	dir := filepath.Join(parent, filepath.Base(source))
	must(b.command(parent, "git", "clone", "-q", source, dir).Run())

	write(filepath.Join(dir, ".loopty", "prompt.md"), "Count up.\n")
	write(filepath.Join(dir, ".loopty", "config.yaml"), instantSettings)
	for item := range 20 {
		write(filepath.Join(dir, "backlog", strconv.Itoa(item)+".md"), "Count further.\n")
	}
	b.sh(dir, "git remote remove origin && git add -f .loopty backlog && git commit -q -m Goal && loopty -q -n5 && sync")

	return dir
}

// timeRound runs one iteration and then each command once.
func (b bench) timeRound(dir string) map[string]time.Duration {
	began := time.Now()
	whole := b.timeLine(dir, "loopty -n1")

	stamp, err := os.Stat(filepath.Join(b.home, "stamp"))
	must(err)
	start := stamp.ModTime().Sub(began)

	times := map[string]time.Duration{runStart: start, runEnd: whole - start}
	for _, line := range timedCommands {
		times[line] = b.timeLine(dir, line)
	}

	return times
}

// timeLine times a line of shell, whose messages are shown only if it fails.
func (b bench) timeLine(dir, line string) time.Duration {
	cmd := b.command(dir, "sh", "-c", line)
	cmd.Stderr = nil

	began := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		log.Panicf("%s: %v\n%s", line, err, out)
	}

	return time.Since(began)
}
