package proc

import (
	"context"
	"path/filepath"
	"slices"
	"time"
)

// EndMarked ends the processes with mark (NAME=value) in their environment, their sessions and their
// descendants, and returns how many there were. It is for what a killed loopty left behind.
func EndMarked(mark string) int {
	sessions := map[int]bool{}
	return endAll(func(p process) bool {
		if slices.Contains(environ(p.pid), mark) {
			sessions[p.session] = true
		}
		return sessions[p.session]
	}, interruptGrace)
}

// AwaitSpared waits, up to limit, for the commands such as git that a killed loopty left running.
// It reports whether they have all finished.
func AwaitSpared(ctx context.Context, pid int, limit time.Duration) bool {
	busy := func(p process) bool { return leadsSession(p, spareMark(pid)) }

	for began := time.Now(); slices.ContainsFunc(processes(), busy); time.Sleep(tick / 5) {
		if time.Since(began) > limit || ctx.Err() != nil {
			return false
		}
	}
	return true
}

// EndProgram ends each run of a program with mark in its environment, and its descendants, and reports whether there
// was one. The daemons that it has started have the mark too, and are left alone.
func EndProgram(program, mark string) bool {
	chosen := func(p process) bool {
		if !leadsSession(p, mark) {
			return false
		}

		args := arguments(p.pid)
		return len(args) > 0 && filepath.Base(args[0]) == program
	}
	return endAll(chosen, interruptGrace) > 0
}

// leadsSession reports whether a live process has a mark and a session of its own, as each child of a loopty does.
func leadsSession(p process, mark string) bool {
	return !p.zombie && p.session == p.pid && slices.Contains(environ(p.pid), mark)
}
