// Bench measures loopty against a floor taken in the same run, and prints a Markdown table.
//
//	go run ./bench [WORD...]
//
// Words choose the measures: iteration, status, long, memory, binary, list.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	home, err := os.MkdirTemp("", "loopty-bench-")
	must(err)
	defer func() { _ = os.RemoveAll(home) }()
	b := bench{home: home, loopty: filepath.Join(home, "loopty")}
	build(".", b.loopty)
	write(filepath.Join(home, ".gitconfig"), "[user]\nname = Bench\nemail = bench@example.com\n")
	fmt.Printf("%s/%s, %d cores, %s, %s\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), b.sh(home, "git --version"))
	fmt.Println("| Measure | Result | Target | Behind it |\n| --- | --- | --- | --- |")
	for _, m := range []struct {
		word    string
		measure func()
	}{{"iteration", b.iteration}, {"status", b.status}, {"long", b.longRun}, {"memory", b.memory}, {"binary", b.binary}, {"list", b.list}} {
		if len(os.Args) == 1 || slices.Contains(os.Args[1:], m.word) {
			m.measure()
		}
	}
}

type bench struct{ home, loopty string }

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func write(path, content string) {
	must(os.MkdirAll(filepath.Dir(path), 0o777))
	must(os.WriteFile(path, []byte(content), 0o666))
}

// build builds as the release does.
func build(source, to string) {
	cmd := exec.Command("go", "build", "-trimpath", "-tags=nethttpomithttp2", "-ldflags=-s -w", "-o", to, source)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	must(cmd.Run())
}

func (b bench) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	cmd.Env = []string{"HOME=" + b.home, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + b.home + ":" + os.Getenv("PATH")}
	return cmd
}

func (b bench) sh(dir, line string) string {
	out, err := b.command(dir, "sh", "-c", line).Output()
	must(err)
	return strings.TrimSpace(string(out))
}

// project makes a repository with a goal and so many tracked files.
func (b bench) project(files int) string {
	dir, err := os.MkdirTemp(b.home, "project-")
	must(err)
	write(filepath.Join(dir, ".loopty", "prompt.md"), "Count up.\n")
	for i := range files {
		write(filepath.Join(dir, fmt.Sprint("dir", i/50), fmt.Sprint("file", i)), strings.Repeat(fmt.Sprintln("line of file", i), 40))
	}
	// Git reads a file again if it is as new as the index.
	time.Sleep(1100 * time.Millisecond)
	b.sh(dir, "git init -q -b main && git add -A && git -c gc.auto=0 commit -q -m Start && git gc -q && sync")
	return dir
}

// inTurn times each command in every round, so that a change in the machine's load falls on all alike,
// and returns the medians.
func inTurn(rounds int, commands ...func() *exec.Cmd) []time.Duration {
	times := make([][]time.Duration, len(commands))
	for range rounds {
		for i, command := range commands {
			cmd, began := command(), time.Now()
			must(cmd.Run())
			times[i] = append(times[i], time.Since(began))
		}
	}
	medians := make([]time.Duration, len(commands))
	for i := range times {
		medians[i] = median(times[i])
	}
	return medians
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func row(measure, result, target, behind string) {
	fmt.Printf("| %s | %s | %s | %s |\n", measure, result, target, behind)
}

func ratioRow(measure, target string, took, floor time.Duration) {
	row(measure, fmt.Sprintf("%.2f x", float64(took)/float64(floor)), target, fmt.Sprintf("%.1f ms against %.1f ms", took.Seconds()*1000, floor.Seconds()*1000))
}
