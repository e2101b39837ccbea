package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"go.yaml.in/yaml/v3"
)

// This file holds what a person does beside a run of a sequence, and how they tidy up afterwards.

// runBesidePerson runs the command to its end. With mayInterfere, the user may do what stops a run, which is reported.
// They have finished with that when it returns.
func (q *sequence) runBesidePerson(mayInterfere bool) (out string, code int, mayHaveStopped bool) {
	q.planPerson(mayInterfere)

	meetsLimit := mayInterfere && !q.has(withoutTools) && q.happens(12, "")
	if meetsLimit {
		q.repo.write("../limit", "")
	}

	p := q.start(`exec loopty "$@"`)
	if meetsLimit || (mayInterfere && q.has(withCooldown)) {
		q.actInPause(p, q.drawOwnTimeAct())
	}
	out, code = q.finish(p)
	q.repo.remove("../limit")

	return out, code, q.settle()
}

// planPerson draws what the user does during the check and during a wrap-up with no tools.
//
// The check's time is the agent's, so an edit there may be undone or carried, and must only not be lost. An edit of
// README is always made in the user's own time. No agent touches that file, so no commit of loopty's may change it.
func (q *sequence) planPerson(mayInterfere bool) {
	duringCheck, duringWrapup := "", ""

	switch {
	case q.happens(10, withCheck):
		duringCheck = "as_user commits " + q.mark("commit")
	case !mayInterfere:
	case q.happens(10, withCheck):
		duringCheck = "as_user pulls_conflict " + q.mark("commit")
	case q.happens(10, withCheck):
		duringCheck = "as_user edits_under_check " + q.mark("edit")
	}
	if mayInterfere && q.happens(50, withoutTools) {
		duringWrapup = "as_user " + q.drawOwnTimeAct()
	}

	q.tell("plan for the check: %s\nplan for the wrap-up: %s", duringCheck, duringWrapup)
	q.repo.write("../during-check", duringCheck)
	q.repo.write("../during-wrapup", duringWrapup)
}

// drawOwnTimeAct returns something that the user does while the checkout is theirs.
func (q *sequence) drawOwnTimeAct() string {
	switch q.random.IntN(5) {
	case 0:
		return "commits " + q.mark("commit")
	case 1:
		return "pulls_conflict " + q.mark("commit")
	case 2:
		return "makes " + q.mark("private")
	default:
		return "edits " + q.mark("edit")
	}
}

// actInPause waits for a run to pause, for a usage limit or a cooldown, and then does an act of the user's.
// loopty is stopped meanwhile, so that the pause cannot end under the act.
func (q *sequence) actInPause(p *started, act string) {
	waitFor(func() bool { return q.isPausing(p) || hasEnded(p.Process.Pid) })

	_ = p.Process.Signal(syscall.SIGSTOP) // It may have ended without a pause.
	defer func() { _ = p.Process.Signal(syscall.SIGCONT) }()

	if q.isPausing(p) {
		q.tell("in a pause:")
		q.userDoes(act + " || true")
	}
}

// isPausing reports whether the run is in a pause that is not about to end.
func (q *sequence) isPausing(p *started) bool {
	files, _ := filepath.Glob(filepath.Join(q.repo.dir, ".git/loopty/runs/*/live.yaml"))
	for _, file := range files {
		var live struct {
			Process  struct{ PID int }
			Phase    string
			Deadline time.Time
		}
		data, _ := os.ReadFile(file)
		isPause := yaml.Unmarshal(data, &live) == nil && (live.Phase == "wait" || live.Phase == "cooldown")
		if isPause && live.Process.PID == p.Process.Pid && time.Until(live.Deadline) > 100*time.Millisecond {
			return true
		}
	}

	return false
}

// settle has the user finish what they began beside a run, and reports whether that was something which may stop one.
func (q *sequence) settle() (mayHaveStopped bool) {
	q.ledger.noteUsersActs()
	if !q.repo.exists("../interfered") {
		return false
	}
	q.repo.remove("../interfered")

	if q.repo.exists("../merging") {
		q.ledger.checkMergeIsWhole()
		q.mustRefuseMerge()
		q.userDoes("finishes_merge")
	}
	q.userDoes("git diff --quiet HEAD README || commit_file README")

	return true
}

// mustRefuseMerge runs the command in the middle of the user's merge, where it may change nothing.
func (q *sequence) mustRefuseMerge() {
	if q.has(inWorktree) {
		return
	}
	before := q.ledger.fingerprint()

	out, code := q.finish(q.repo.start(q.args...))

	if code != 1 || !strings.Contains(out, "merge") {
		q.t.Fatalf("rule 4: in the middle of the user's merge, loopty exits %d", code)
	}
	q.ledger.mustBeUnchanged(before)
}
