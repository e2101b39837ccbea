package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const instantAgent = `echo $$ >>count`

func (b bench) iteration() {
	const iterations = 20
	for _, c := range []struct {
		files        int
		name, target string
	}{{10000, "10,000", "1.3 x"}, {100, "100", "2.0 x"}} {
		ours, theirs := b.project(c.files), b.project(c.files)
		floor := fmt.Sprintf(`for i in $(seq %d); do sh -c '%s' </dev/null; git add -A; git commit -q -m Step; done`, iterations, instantAgent)
		took := inTurn(9,
			func() *exec.Cmd {
				return b.command(ours, b.loopty, "-q", "--no-wrapup", fmt.Sprint("-n", iterations), "--agent", instantAgent)
			},
			func() *exec.Cmd { return b.command(theirs, "sh", "-c", floor) })
		if got, want := b.sh(ours, "git rev-list --count HEAD"), b.sh(theirs, "git rev-list --count HEAD"); got != want {
			log.Panicf("loopty made %s commits, and the floor %s", got, want)
		}
		ratioRow("An iteration, "+c.name+" tracked files, against a bare shell loop", c.target, took[0]/iterations, took[1]/iterations)
	}
}

// journals makes a project with copies of a journal that loopty wrote, with a check and a wrap-up of usual length.
func (b bench) journals(n int) string {
	dir := b.project(1)
	write(filepath.Join(b.home, "wrapup"), "Count up\n\n## What was attempted\n"+strings.Repeat("A sentence on the work. ", 15)+
		"\n\n## Decisions\n"+strings.Repeat("A sentence on a choice. ", 25)+"\n\n## Dead ends\nNone.\n\n## Concrete next steps\nCount on.\n")
	b.sh(dir, `loopty -q -n1 --verify true --agent 'if [ $LOOPTY_ROLE = work ]; then echo 1 >count; else cat ~/wrapup; fi'`)
	sample := b.sh(dir, "cat .loopty/journal/*; rm .loopty/journal/*")
	for i := 1; i <= n; i++ {
		write(filepath.Join(dir, ".loopty", "journal", fmt.Sprintf("2026-01-01-000000_%06d.md", i)), strings.Replace(sample, "iteration: 1\n", fmt.Sprintln("iteration:", i), 1))
	}
	return dir
}

func (b bench) status() {
	small, large := b.journals(1000), b.journals(10000)
	files, _ := filepath.Glob(filepath.Join(small, ".loopty", "journal", "*"))
	took := inTurn(15,
		func() *exec.Cmd { return b.command(small, append([]string{"cat"}, files...)...) },
		func() *exec.Cmd { return b.command(small, b.loopty, "status", "--format", "json") },
		func() *exec.Cmd { return b.command(large, b.loopty, "status", "--format", "json") })
	ratioRow("`status --format json`, 1,000 journals, against `cat`", "10 x", took[1], took[0])
	ratioRow("The same, 10,000 journals against 1,000", "linear (10 x)", took[2], took[1])
}

// longRun stops a run of 10,000 iterations near its end, and lets it go on in turn with a new run,
// so that both ends are timed under the same load.
func (b bench) longRun() {
	const last, window = 10000, 101
	// The agent waits at a named pipe from the iteration in $1 on.
	const agent = `cat >.git/prompt; echo $LOOPTY_ITERATION >count; [ $LOOPTY_ITERATION -lt %d ] || read -r _ <.git/gate`
	start := func(gateFrom, iterations int) (dir string, step func() time.Duration, wait func() error) {
		dir = b.project(100)
		must(syscall.Mkfifo(filepath.Join(dir, ".git", "gate"), 0o600))
		cmd := b.command(dir, b.loopty, "-q", "--no-wrapup", "--format=json", fmt.Sprint("-n", iterations), "--agent", fmt.Sprintf(agent, gateFrom))
		out, err := cmd.StdoutPipe()
		must(err)
		must(cmd.Start())
		events, at := bufio.NewScanner(out), gateFrom
		reach := func(iteration int) {
			var e struct{ Iteration int }
			for e.Iteration < iteration && events.Scan() {
				must(json.Unmarshal(events.Bytes(), &e))
			}
		}
		reach(at)
		return dir, func() time.Duration {
			gate, err := os.OpenFile(filepath.Join(dir, ".git", "gate"), os.O_WRONLY, 0)
			must(err)
			began := time.Now()
			_, _ = gate.WriteString("\n")
			must(gate.Close())
			at++
			reach(at)
			return time.Since(began)
		}, cmd.Wait
	}
	dir, late, waitLate := start(last-window+1, last)
	b.sh(dir, "sync")
	_, early, waitEarly := start(10, 10+window-1)
	var lateTimes, earlyTimes []time.Duration
	for range window {
		lateTimes, earlyTimes = append(lateTimes, late()), append(earlyTimes, early())
	}
	must(waitLate())
	must(waitEarly())
	ratioRow("Iterations 9,900 to 10,000 against 10 to 110", "1.2 x", median(lateTimes), median(earlyTimes))
	row("The prompt of iteration 10,000", b.sh(dir, "wc -c <.git/prompt")+" bytes", "48 KB", "one-line journals")
}

func (b bench) memory() {
	if runtime.GOOS != "linux" {
		return
	}
	dir := b.project(100)
	// The check runs after the flood, and reads loopty's own high-water mark.
	b.sh(dir, `loopty -q -n1 --no-wrapup --agent 'echo 1 >count; yes "a line of output" | head -c 500000000' --verify 'grep VmHWM /proc/$PPID/status >.git/peak'`)
	var kB float64
	_, err := fmt.Sscanf(b.sh(dir, "cat .git/peak"), "VmHWM: %f", &kB)
	must(err)
	row("Peak memory while an agent prints 500 MB", fmt.Sprintf("%.0f MB", kB*1024/1e6), "64 MB", "resident set")
}

func (b bench) binary() {
	info, err := os.Stat(b.loopty)
	must(err)
	row("The stripped binary", fmt.Sprintf("%.1f MB", float64(info.Size())/1e6), "13 MB", "static")
	empty := filepath.Join(b.home, "empty")
	write(empty+".go", "package main\n\nfunc main() {}\n")
	build(empty+".go", empty)
	took := inTurn(201, func() *exec.Cmd { return b.command(b.home, b.loopty, "--version") }, func() *exec.Cmd { return b.command(b.home, empty) })
	ratioRow("`--version` against an empty Go program", "5 x", took[0], took[1])
}

func (b bench) list() {
	backlog := func(items int) func() *exec.Cmd {
		dir := b.project(1)
		write(filepath.Join(dir, "backlog", "item0.md"), "---\ntitle: Item 0\n---\nThe first.\n")
		for i := 1; i < items; i++ {
			write(filepath.Join(dir, "backlog", fmt.Sprintf("item%d.md", i)), fmt.Sprintf("---\ntitle: Item %d\ndepends_on: item%d\n---\nOne more.\n", i, i-1))
		}
		b.sh(dir, "git add -A && git -c gc.auto=0 commit -q -m Backlog")
		return func() *exec.Cmd { return b.command(dir, b.loopty, "list", "--format", "json") }
	}
	took := inTurn(7, backlog(10000), backlog(1000))
	ratioRow("`list`, 10,000 Markdown items against 1,000", "linear (10 x)", took[0], took[1])
}
