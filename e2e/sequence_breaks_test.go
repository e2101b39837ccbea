package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// This file holds the ways in which a sequence breaks a run.

// breakAndRun breaks the command once or twice, so that recoveries are broken too, and then runs it again.
func (q *sequence) breakAndRun() {
	// A refusal is the business of a plain run.
	if q.mayRefuse() {
		q.run("")
		return
	}
	q.userActed = false

	var printed string
	for range 1 + q.random.IntN(2) {
		q.planPerson(false)

		switch q.random.IntN(7) {
		case 0:
			printed += q.runOnFullDisk()
		case 1:
			printed += q.runAndInterrupt()
		default:
			printed += q.runAndKill()
		}
	}

	if q.random.IntN(10) == 0 {
		oldPlace := q.repo.dir
		q.relocate()
		printed = strings.ReplaceAll(printed, oldPlace, q.repo.dir)
	}

	q.run(printed)
}

// runOnFullDisk limits the size of files, which fails a write part-way as a full disk does.
func (q *sequence) runOnFullDisk() string {
	blocks := 1 + q.random.IntN(8)
	q.tell("the disk takes no file over %d bytes", blocks*512)

	out, _ := q.finish(q.start(fmt.Sprintf(`trap '' XFSZ; ulimit -S -f %d; exec loopty "$@"`, blocks)))

	return out
}

// runAndKill kills loopty and all its descendants at once, as a power cut does.
func (q *sequence) runAndKill() string {
	p := q.startAndHold()
	q.tell("a kill")
	killAll(q.repo)

	out, _ := q.finish(p)

	return out
}

// runAndInterrupt presses Ctrl-C, and lets whatever was held go on.
func (q *sequence) runAndInterrupt() string {
	p := q.startAndHold()
	q.tell("an interrupt")
	_ = p.Process.Signal(syscall.SIGINT) // It may have ended before the moment came.
	q.repo.write("../go-on", "")

	out, _ := q.finish(p)

	return out
}

// startAndHold starts the command, and returns when it is held at a random moment, or has ended without one.
// The moments are before and after each call of git, inside git's hooks and filters, between the agent's acts,
// and in the check.
func (q *sequence) startAndHold() *started {
	const momentsToStart, momentsPerCall = 60, 90
	moment := 1 + q.random.IntN(momentsToStart+momentsPerCall*q.calls)

	q.repo.write("../moments", "")
	q.repo.write("../held", "")
	q.repo.remove("../go-on")

	p := q.start(fmt.Sprintf(`export HOLD_AT=%d REAL_GIT="$(command -v git)" PATH=~/counting:$PATH
		exec loopty "$@"`, moment))

	waitFor(func() bool { return q.repo.read("../held") != "" || hasEnded(p.Process.Pid) })
	q.tell("held at moment %d: %s", moment, strings.TrimSpace(q.repo.read("../held")))

	return p
}

// hasEnded reports whether a child of the test has exited and not yet been waited for.
func hasEnded(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))

	return err != nil || strings.Contains(string(status), "State:\tZ")
}

// killAll ends all that a sandbox has started. They are stopped first, so that none sees another die.
func killAll(s *sandbox) {
	for len(s.processes()) > 0 {
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, pid := range s.processes() {
				_ = syscall.Kill(pid, signal)
			}
		}
	}
}
