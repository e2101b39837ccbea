//go:build long

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
)

// releases are the earlier versions, each of which is built once for all tests.
var releases = map[string]func() (release, error){
	"0.2.0": sync.OnceValues(func() (release, error) { return buildRelease("7d075d7", "testdata") }),
	"0.3.0": sync.OnceValues(func() (release, error) { return buildRelease("82504d4", "e2e/testdata") }),
}

// A release is an earlier loopty, built from the project's history.
type release struct {
	version  string
	binary   string
	testdata string // its own scripted agents, which must go on working too
}

// buildRelease builds a commit beside the binary under test, so that both are removed together.
func buildRelease(commit, testdata string) (release, error) {
	source := filepath.Join(filepath.Dir(binary), commit)
	if err := os.Mkdir(source, 0o777); err != nil {
		return release{}, fmt.Errorf("making a folder for %s: %w", commit, err)
	}

	unpack := exec.Command("sh", "-c", `git archive -o "$0/source.tar" "$1" && tar -xf "$0/source.tar" -C "$0"`,
		source, commit)
	unpack.Dir = inSource(".")
	if out, err := unpack.CombinedOutput(); err != nil {
		return release{}, fmt.Errorf("this test needs a clone with the whole history: %w\n%s", err, out)
	}

	old := release{binary: filepath.Join(source, "loopty"), testdata: filepath.Join(source, testdata)}

	return old, build(source, old.binary)
}

// An upgrade is a test in which a release does its part, and then the new binary.
type upgrade func(s *sandbox, old release)

// fromEachRelease runs every upgrade from every release, each in a sandbox of its own.
func fromEachRelease(t *testing.T, upgrades map[string]upgrade) {
	t.Helper()

	for version, built := range releases {
		for name, test := range upgrades {
			t.Run(version+"/"+name, func(t *testing.T) {
				t.Parallel()
				old, err := built()
				if err != nil {
					t.Fatal(err)
				}
				old.version = version

				s := newSandbox(t)
				t.Cleanup(func() { killAll(s) })
				test(s, old)
			})
		}
	}
}

// start runs the release in the background.
func (r release) start(s *sandbox, args ...string) *started {
	s.t.Helper()

	return launch(s.t, s.command(r.binary, args...))
}

// killWhenReached runs the release until its agent writes ../reached, and kills it.
func (r release) killWhenReached(s *sandbox, args ...string) {
	s.t.Helper()

	p := r.start(s, args...)
	s.await("../reached")
	p.signal(syscall.SIGKILL)
	p.exits(killedBySignal)
}

// TestLongUpgrade has each release leave a run in each state, and finishes it with the same command.
func TestLongUpgrade(t *testing.T) {
	t.Parallel()

	fromEachRelease(t, map[string]upgrade{
		"carried work":        upgradeWithCarriedWork,
		"resumed":             upgradeWithResume,
		"killed":              upgradeAfterAKill,
		"still running":       upgradeWhileRunning,
		"finished":            upgradeAfterTheEnd,
		"in a worktree":       upgradeInAWorktree,
		"a half-done plan":    upgradeInAPlan,
		"a half-done spec":    upgradeInASpec,
		"a half-done bugfix":  upgradeInABugfix,
		"a half-done feature": upgradeInAFeature,
		"a half-built item":   upgradeInAnItem,
		"a blocked item":      upgradeWithABlockedItem,
		"an item at a gate":   upgradeAtAGate,
	})
}

// mustPrint checks the whole output of a line of shell.
func mustPrint(s *sandbox, line, want string) {
	s.t.Helper()

	if got := s.sh(line); got != want {
		s.t.Errorf("%s prints\n%s\nwant\n%s", line, got, want)
	}
}

// mustHaveOutcomes checks what became of each iteration, oldest first.
func mustHaveOutcomes(s *sandbox, want ...string) {
	s.t.Helper()

	var got []string
	for _, e := range slices.Backward(s.status().Entries) {
		got = append(got, e.Outcome)
	}

	if !slices.Equal(got, want) {
		s.t.Errorf("the outcomes are %q, want %q", got, want)
	}
}

// twoTries is a command whose check fails after the first iteration, and passes after the second.
var twoTries = []string{"-n1", "--no-wrapup",
	"--agent", `cat >~/prompt; echo "try $LOOPTY_ITERATION" | tee -a README >>new; echo Try`,
	"--verify", `! grep -q 'try 1' README || grep -q 'try 2' README || { echo NEEDS-$((1 + 1)); exit 1; }`}

func upgradeWithCarriedWork(s *sandbox, old release) {
	s.write("mine", "the user's own\n")
	old.start(s, twoTries...).exits(2)
	old.start(s, "steer", "Mind the gap").exits(0)
	firstEntry := s.sh("cat .loopty/journal/*_000001.md")

	s.loopty(0, twoTries...)

	mustHaveOutcomes(s, "carried", "kept")
	mustContain(s.t, s.read("../prompt"), "NEEDS-2", "Mind the gap")
	mustPrint(s, "git show HEAD:new refs/loopty/default/1:new", "try 1\ntry 2\ntry 1")
	mustPrint(s, "git status --porcelain", "?? mine")
	mustPrint(s, "cat .loopty/journal/*_000001.md", firstEntry)
}

func upgradeWithResume(s *sandbox, old release) {
	old.start(s, twoTries...).exits(2)

	out := s.loopty(2, "--resume", "-n1", "--no-wrapup", "--agent", "true")

	mustContain(s.t, out, "this goal keeps its checks: --verify")
	mustPrint(s, "git log --format=%s", "Start")
}

func upgradeAfterAKill(s *sandbox, old release) {
	s.write("mine", "the user's own\n")
	const agent = `echo "try $LOOPTY_ITERATION" >>new
		[ "$LOOPTY_ITERATION" = 2 ] || { echo Try; exit; }
		git add new; git commit -qm Unchecked; echo more >>new
		echo Easier >.loopty/prompt.md
		echo $$ >../reached; exec sleep 300`
	args := []string{"-n2", "--no-wrapup", "--verify", "true", "--agent", agent}
	old.killWhenReached(s, args...)

	s.loopty(0, args...)

	s.mustBeGone("../reached")
	mustHaveOutcomes(s, "kept", "carried", "kept", "kept")
	mustPrint(s, "git show HEAD:new", "try 1\ntry 2\nmore\ntry 3\ntry 4")
	mustPrint(s, "git log --format=%s", "Try\nTry\nTry\nStart")
	mustPrint(s, "git status --porcelain", "?? mine")
}

func upgradeWhileRunning(s *sandbox, old release) {
	const agent = `echo "try $LOOPTY_ITERATION" >>new
		[ "$LOOPTY_ITERATION" = 1 ] || { echo Try; exit; }
		echo $$ >../reached; exec sleep 300`
	args := []string{"-n1", "--no-wrapup", "--verify", "true", "--agent", agent}
	old.start(s, append(args, "--detach")...).exits(0)
	s.await("../reached")

	s.loopty(75, args...)
	s.loopty(0, "stop", "--now")
	s.mustBeGone("../reached")
	s.loopty(0, args...)

	mustPrint(s, "git show HEAD:new", "try 1\ntry 2")
}

func upgradeAfterTheEnd(s *sandbox, old release) {
	old.start(s, "-n2", "--no-wrapup", "--verify", "true",
		"--agent", `touch "part-$LOOPTY_ITERATION"; echo "Add part $LOOPTY_ITERATION"`).exits(0)

	mustContain(s.t, s.loopty(0, "report"), "Add part 1", "Add part 2")
	mustContain(s.t, s.loopty(0, "logs", "1"), "Add part 1")
	s.loopty(0, "undo", "1")
	s.loopty(0, "clean")

	mustPrint(s, "git ls-files 'part-*'; git status --porcelain", "part-2")
}

func upgradeInAPlan(s *sandbox, old release) {
	if old.version == "0.2.0" {
		s.t.Skip("plans came with 0.3.0")
	}

	s.write("plan.md", "# Parts\n\n- [ ] Write part-1\n- [ ] Write part-2\n- [ ] Write part-3\n")
	s.sh("git add -A && git commit -qm Plan")
	const agent = `part=$(sed -n 's/^- \[ \] Write //p' plan.md | head -n 1)
		echo "$part" | tee -a ~/calls >"$part"
		sed "/$part/s/\[ \]/[x]/" plan.md >~/ticked && cp ~/ticked plan.md; echo Try`
	args := []string{"plan.md", "--no-wrapup", "--verify", "true", "--agent", agent}
	old.start(s, append(args, "-n1")...).exits(0)

	s.loopty(0, args...)

	mustPrint(s, "xargs <~/calls", "part-1 part-2 part-3")
	mustPrint(s, "git show HEAD:plan.md | grep -cF '[x]'; git status --porcelain", "3")
}

func upgradeInAWorktree(s *sandbox, old release) {
	args := append([]string{"--worktree", "--setup", "pwd >>~/set-up; echo x >dependency"}, twoTries...)
	old.start(s, args...).exits(2)
	worktrees := s.sh("git worktree list --porcelain | grep ^worktree")

	s.loopty(0, args...)

	mustHaveOutcomes(s, "carried", "kept")
	mustPrint(s, "git show loop/improve-the-project:new", "try 1\ntry 2")
	mustPrint(s, "git diff --name-only main loop/improve-the-project", "README\nnew")
	mustPrint(s, "git worktree list --porcelain | grep ^worktree", worktrees)
	mustPrint(s, "grep -c .loopty/worktrees ~/set-up", "1") // The clean checkout is set up too.
}

func upgradeInASpec(s *sandbox, old release) {
	s.env = append(s.env, "LOOPTY_AGENT=sh '"+old.testdata+"/spec-agent.sh'", "REVIEWS=2 accept")
	s.write("../work-2.sh", "echo draft >>app.txt; echo yes >~/reached; sleep 300")
	old.killWhenReached(s, "spec", "greeter")

	s.loopty(0, "spec", "greeter")

	mustPrint(s, "cut -d ' ' -f 1 ~/calls | xargs", "interview work review work work review")
	mustContain(s.t, s.read("../work-3"), "FIX-1")
	mustPrint(s, "git show loop/greeter:app.txt", "round 1\ndraft\nround 3")
}

// addTestedProject gives a sandbox the release's own project for the test-first flows, and its agent.
func addTestedProject(s *sandbox, old release) {
	s.env = append(s.env, "TESTDATA="+old.testdata, "LOOPTY_AGENT="+old.testdata+"/tdd/agent.sh")
	s.sh(`cp -R "$TESTDATA/tdd/project/." . && git add -A && git commit -qm Project`)
}

func upgradeInABugfix(s *sandbox, old release) {
	addTestedProject(s, old)
	args := []string{"bugfix", "times2 gives nothing", "--test", "sh run.sh"}
	old.start(s, append(args, "-n1")...).exits(2)
	branch := s.sh("git for-each-ref --format='%(refname)' refs/heads/loop")
	worktrees := s.sh("git worktree list --porcelain | grep ^worktree")

	s.loopty(0, args...)

	mustPrint(s, "xargs <~/calls", "red green review")
	mustPrint(s, "git diff --name-only main "+branch, "lib.sh\ntests/times2_test.sh")
	mustPrint(s, "git worktree list --porcelain | grep ^worktree", worktrees)
}

func upgradeInAFeature(s *sandbox, old release) {
	addTestedProject(s, old)
	s.write("../agent/after-green", `[ "$n" = 1 ] || [ -e ~/reached ] || { echo $$ >~/reached; exec sleep 300; }`)
	args := []string{"feature", "Multiply", "--test", "sh run.sh"}
	old.killWhenReached(s, args...)
	branch := s.sh("git for-each-ref --format='%(refname)' refs/heads/loop")

	s.loopty(0, args...)

	mustPrint(s, "grep -E 'plan|red' ~/calls | xargs", "plan red red")
	mustPrint(s, "git for-each-ref --format='%(refname)' refs/heads/loop", branch)
	mustContain(s.t, s.sh("git show "+branch+":lib.sh"), "$1 * 1", "$1 * 2")
}

// addBacklog gives a sandbox one item to ship, and an agent that does it.
func addBacklog(s *sandbox) {
	s.write("../bin/agent", "#!/bin/sh\necho $LOOPTY_ROLE >>~/calls; echo built >>app.txt; echo 'LOOPTY: DONE'\n")
	s.write(".loopty/config.yaml", "agent: agent\nno-wrapup: yes\nmerge: when-green\npoll: 100ms\n")
	s.write("backlog/a.md", "Build it.\n")
	s.sh("git add -A && git commit -qm Backlog")
}

func upgradeInAnItem(s *sandbox, old release) {
	addBacklog(s)
	s.write("../bin/agent", `#!/bin/sh
[ -e ~/reached ] || { echo begun >app.txt; echo $$ >~/reached; exec sleep 300; }
echo built >>app.txt; echo 'LOOPTY: DONE'`)
	old.killWhenReached(s, "ship", "a")

	s.loopty(0, "ship", "a")

	mustPrint(s, "git show main:app.txt", "begun\nbuilt")
	mustContain(s.t, s.read("backlog/a.md"), "status: closed")
}

func upgradeWithABlockedItem(s *sandbox, old release) {
	addBacklog(s)
	s.write("../bin/agent", `#!/bin/sh
[ -e ~/colour ] || { echo 'LOOPTY: BLOCKED Which colour?'; exit; }
cat ~/colour >app.txt; echo 'LOOPTY: DONE'`)
	old.start(s, "ship", "a", "--no-watch").exits(1)

	mustContain(s.t, s.loopty(0, "list"), "Which colour?")
	s.write("../colour", "blue\n")
	s.loopty(0, "ship", "a", "--no-watch")

	mustPrint(s, "git show main:app.txt", "blue")
}

func upgradeAtAGate(s *sandbox, old release) {
	addBacklog(s)
	args := []string{"ship", "a", "--no-watch", "--gate", "before-merge"}
	old.start(s, args...).exits(1)

	mustContain(s.t, s.loopty(0, "list"), "before-merge")
	mustContain(s.t, s.loopty(1, args...), "before-merge")
	s.loopty(0, "approve", "a")
	s.loopty(0, args...)

	mustPrint(s, "git show main:app.txt; cat ~/calls", "built\nwork")
	mustContain(s.t, s.read("backlog/a.md"), "status: closed")
	mustPrint(s, "git branch --list 'loop/*'; git worktree list --porcelain | grep -c ^worktree", "1")
}
