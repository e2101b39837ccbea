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

// longRun lets a run that has 10,000 journals go on in turn with a new one, so that both are timed under the same load.
func longRun(b bench) {
	const journals, warmUp, window = 10000, 10, 101

	late := startHeldRun(b, projectWithJournals(b, journals), journals, warmUp, window)
	early := startHeldRun(b, projectWithJournals(b, 1), 1, warmUp, window)
	b.sh(late.dir, "sync")

	var lateTimes, earlyTimes []time.Duration
	for range window {
		lateTimes = append(lateTimes, late.step())
		earlyTimes = append(earlyTimes, early.step())
	}
	must(late.cmd.Wait())
	must(early.cmd.Wait())

	ratioRow("An iteration after 10,000 journals, against one of a new run", median(lateTimes), median(earlyTimes))
	row("The prompt after 10,000 journals", b.sh(late.dir, "wc -c <.git/prompt")+" bytes", "with one-line journals")
}

// A heldRun is a run whose agent waits at a named pipe, so that it can be let through one iteration at a time.
type heldRun struct {
	dir    string
	cmd    *exec.Cmd
	events *json.Decoder
	at     int // the iteration that is waiting
}

// startHeldRun goes on from a project's journals, and returns when the run is held after its warm-up.
// It ends after so many steps.
func startHeldRun(b bench, dir string, journals, warmUp, steps int) *heldRun {
	run := &heldRun{dir: dir, at: journals + warmUp + 1}
	must(syscall.Mkfifo(run.gate(), 0o600))

	agent := fmt.Sprintf(`cat >.git/prompt; echo $LOOPTY_ITERATION >count
		[ $LOOPTY_ITERATION -lt %d ] || read -r _ <.git/gate`, run.at)
	iterations := fmt.Sprint("-n", warmUp+steps)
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
