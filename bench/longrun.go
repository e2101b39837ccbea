package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// longRun holds a run of 10,000 iterations near its end, and lets it go on in turn with a new run,
// so that both ends are timed under the same load.
func longRun(b bench) {
	const last, window = 10000, 101

	late := startHeldRun(b, last-window+1, window)
	b.sh(late.dir, "sync")
	early := startHeldRun(b, 10, window)

	var lateTimes, earlyTimes []time.Duration
	for range window {
		lateTimes = append(lateTimes, late.step())
		earlyTimes = append(earlyTimes, early.step())
	}
	must(late.cmd.Wait())
	must(early.cmd.Wait())

	ratioRow("Iterations 9,900 to 10,000 against 10 to 110", "1.2 x", median(lateTimes), median(earlyTimes))
	row("The prompt of iteration 10,000", b.sh(late.dir, "wc -c <.git/prompt")+" bytes", "48 KB", "one-line journals")
}

// A heldRun is a run whose agent waits at a named pipe, so that it can be let through one iteration at a time.
type heldRun struct {
	dir    string
	cmd    *exec.Cmd
	events *json.Decoder
	at     int // the iteration that is waiting
}

// startHeldRun starts a run, and returns when it is held at an iteration. It ends after so many steps.
func startHeldRun(b bench, at, steps int) *heldRun {
	run := &heldRun{dir: b.project(100), at: at}
	must(syscall.Mkfifo(run.gate(), 0o600))

	agent := fmt.Sprintf(`cat >.git/prompt; echo $LOOPTY_ITERATION >count
		[ $LOOPTY_ITERATION -lt %d ] || read -r _ <.git/gate`, at)
	iterations := fmt.Sprint("-n", at+steps-1)
	run.cmd = b.command(run.dir, b.loopty, "-q", "--no-wrapup", "--format=json", iterations, "--agent", agent)

	out, err := run.cmd.StdoutPipe()
	must(err)
	must(run.cmd.Start())

	run.events = json.NewDecoder(out)
	run.catchUp()

	return run
}

func (r *heldRun) gate() string {
	return filepath.Join(r.dir, ".git", "gate")
}

// catchUp reads events until the run has reached the iteration that waits, or its end.
func (r *heldRun) catchUp() {
	var event struct {
		Event     string
		Iteration int
	}

	for event.Iteration < r.at && event.Event != "end" {
		must(r.events.Decode(&event))
	}
}

// step lets one iteration through, and returns how long it took to reach the next.
func (r *heldRun) step() time.Duration {
	gate, err := os.OpenFile(r.gate(), os.O_WRONLY, 0)
	must(err)

	began := time.Now()
	_, err = gate.WriteString("\n")
	must(err)
	must(gate.Close())

	r.at++
	r.catchUp()

	return time.Since(began)
}
