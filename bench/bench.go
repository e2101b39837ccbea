package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A bench is a throwaway HOME in which to make projects and run loopty.
type bench struct {
	home   string // on PATH too
	loopty string // the binary, inside home
}

// newBench prepares a HOME with the given binary or, if there is none, one built from the current folder.
func newBench(home, binary string) bench {
	b := bench{home: home, loopty: filepath.Join(home, "loopty")}
	write(filepath.Join(home, ".gitconfig"), "[user]\nname = Bench\nemail = bench@example.com\n")

	if binary == "" {
		build(".", ".", b.loopty)
		return b
	}

	binary, err := filepath.Abs(binary)
	must(err)
	must(os.Symlink(binary, b.loopty))

	return b
}

// build builds as the release does. Root is the folder of loopty's source.
func build(root, source, output string) {
	cmd := exec.Command("sh", filepath.Join(root, "scripts", "build.sh"), output, source)
	cmd.Stderr = os.Stderr

	must(cmd.Run())
}

func (b bench) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + b.home, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + b.home + ":" + os.Getenv("PATH")}
	cmd.Stderr = os.Stderr

	return cmd
}

// sh runs a line of shell that must succeed, and returns its output, trimmed.
func (b bench) sh(dir, line string) string {
	out, err := b.command(dir, "sh", "-c", line).Output()
	if err != nil {
		log.Panicf("%s: %v", line, err)
	}

	return strings.TrimSpace(string(out))
}

// project makes a repository with a goal and so many tracked files.
func (b bench) project(files int) string {
	dir, err := os.MkdirTemp(b.home, "project-")
	must(err)

	write(filepath.Join(dir, ".loopty", "prompt.md"), "Count up.\n")
	fill(dir, files)

	// Git reads a file again if it is as new as the index.
	time.Sleep(1100 * time.Millisecond)
	b.sh(dir, "git init -q -b main && git add -A && git -c gc.auto=0 commit -q -m Start && git gc -q && sync")

	return dir
}

// fill writes so many different files into a folder, fifty to a subfolder.
func fill(dir string, files int) {
	for i := range files {
		path := filepath.Join(dir, fmt.Sprint("dir", i/50), fmt.Sprint("file", i))
		write(path, strings.Repeat(fmt.Sprintln("line of file", i), 40))
	}
}

// A job is a command to be timed.
type job struct {
	dir  string
	args []string
}

// inTurn times each job in every round, so that a change in the machine's load falls on all alike,
// and returns the medians.
func (b bench) inTurn(rounds int, jobs ...job) []time.Duration {
	times := make([][]time.Duration, len(jobs))

	for range rounds {
		for i, job := range jobs {
			cmd := b.command(job.dir, job.args...)

			began := time.Now()
			must(cmd.Run())
			times[i] = append(times[i], time.Since(began))
		}
	}

	medians := make([]time.Duration, len(jobs))
	for i := range times {
		medians[i] = median(times[i])
	}

	return medians
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func ratioRow(measure string, took, floor time.Duration) {
	ratio := fmt.Sprintf("%.2f times", float64(took)/float64(floor))

	row(measure, ratio, milliseconds(took)+" against "+milliseconds(floor))
}

func milliseconds(d time.Duration) string {
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}
