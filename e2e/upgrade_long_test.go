//go:build long

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// lastRelease is the commit of loopty 0.2.0.
const lastRelease = "7d075d7"

// A release is an earlier loopty, built from the project's history.
type release struct {
	binary   string
	testdata string // its own scripted agents, which must go on working too
}

func buildRelease(t *testing.T, commit string) release {
	t.Helper()
	source := t.TempDir()

	unpack := exec.Command("sh", "-c", `git archive -o "$0/source.tar" "$1" && tar -xf "$0/source.tar" -C "$0"`,
		source, commit)
	unpack.Dir = inSource(".")
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("this test needs a clone with the whole history: %v\n%s", err, out)
	}

	old := release{binary: filepath.Join(source, "loopty"), testdata: filepath.Join(source, "testdata")}
	if err := build(source, old.binary); err != nil {
		t.Fatal(err)
	}

	return old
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

// TestLongUpgrade has the last release leave a run in each state, and finishes it with the same command.
// It also checks that a script written against that release finds all that it could rely on.
func TestLongUpgrade(t *testing.T) {
	t.Parallel()
	old := buildRelease(t, lastRelease)

	for name, test := range map[string]func(*sandbox, release){
		"carried work":       upgradeWithCarriedWork,
		"resumed":            upgradeWithResume,
		"killed":             upgradeAfterAKill,
		"in a worktree":      upgradeInAWorktree,
		"a half-done spec":   upgradeInASpec,
		"a half-done bugfix": upgradeInABugfix,
		"an item at a gate":  upgradeAtAGate,
		"every flag":         upgradeKeepsFlags,
		"every JSON key":     upgradeKeepsKeys,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSandbox(t), old)
		})
	}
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

	mustContain(s.t, out, "the last run's checks still apply: --verify")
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

func upgradeInABugfix(s *sandbox, old release) {
	s.env = append(s.env, "TESTDATA="+old.testdata, "LOOPTY_AGENT="+old.testdata+"/tdd/agent.sh")
	s.sh(`cp -R "$TESTDATA/tdd/project/." . && git add -A && git commit -qm Project`)
	args := []string{"bugfix", "times2 gives nothing", "--test", "sh run.sh"}
	old.start(s, append(args, "-n1")...).exits(2)
	branch := s.sh("git for-each-ref --format='%(refname)' refs/heads/loop")
	worktrees := s.sh("git worktree list --porcelain | grep ^worktree")

	s.loopty(0, args...)

	mustPrint(s, "xargs <~/calls", "red green docs review")
	mustPrint(s, "git diff --name-only main "+branch, "lib.sh\ntests/times2_test.sh")
	mustPrint(s, "git worktree list --porcelain | grep ^worktree", worktrees)
}

// addBacklog gives a sandbox one item to ship, and an agent that does it.
func addBacklog(s *sandbox) {
	s.write("../bin/agent", "#!/bin/sh\necho $LOOPTY_ROLE >>~/calls; echo built >>app.txt; echo 'LOOPTY: DONE'\n")
	s.write(".loopty/config.yaml", "agent: agent\nno-wrapup: yes\nmerge: when-green\npoll: 100ms\n")
	s.write("backlog/a.md", "Build it.\n")
	s.sh("git add -A && git commit -qm Backlog")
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

// flagsInHelp lists the long flags of a page of help, and each short flag with the long one that it stands for.
func flagsInHelp(help string) []string {
	var flags []string
	for _, row := range helpFlag.FindAllStringSubmatch(help, -1) {
		short, long := row[1], row[2]

		flags = append(flags, long)
		if short != "" {
			flags = append(flags, short+" for "+long)
		}
	}

	return flags
}

func upgradeKeepsFlags(s *sandbox, old release) {
	for _, command := range commandsInHelp(old.start(s, "--help").exits(0)) {
		had := flagsInHelp(old.start(s, command, "--help").exits(0))
		has := flagsInHelp(s.loopty(0, "help", command, "all"))
		if len(had) == 0 {
			s.t.Errorf("found no flags in the old help of %s", command)
		}

		for _, flag := range had {
			if !slices.Contains(has, flag) {
				s.t.Errorf("%s has lost %s", command, flag)
			}
		}
	}
}

// scoringClaude stands in for Claude Code. Its first try is kept with a warning, and its second fails the check.
const scoringClaude = `#!/bin/sh
case " $* " in
*" --version "*) echo "2.1.358 (Claude Code)"; exit ;;
*" auth status "*) echo '{"loggedIn":true}'; exit ;;
esac
if [ "$LOOPTY_ROLE" = work ]; then
	loopty status --format json >~/live.json
	echo $((10 - LOOPTY_ITERATION)) >score
	case $LOOPTY_ITERATION in 1) rm test_a.py ;; 2) touch broken ;; esac
fi
printf '{"type":"result","subtype":"success","total_cost_usd":0.1,"usage":{"input_tokens":5,"output_tokens":5},'
printf '"result":"Try\\n## What was attempted\\nA lower score."}\n'
`

// jsonCommands are run in order, and between them print every kind of JSON.
var jsonCommands = []string{
	"loopty init --format json",
	"loopty doctor --format json --agent claude",
	"loopty --format json --dry-run",
	"loopty --format json --no-such-flag",
	"loopty steer Hurry --format json",
	"loopty --format json -n2 --cooldown 10ms --agent claude --verify 'test ! -f broken' --minimize 'cat score'",
	"cat ~/live.json",
	"loopty status --format json",
	"loopty report --format json",
	"loopty logs 1 --format json",
	"loopty wait --format json",
	"loopty check HEAD~1 --format json --strict-tests --verify 'echo failed; false'",
	"loopty undo 1 --format json",
	"loopty list --format json",
	"loopty ship a --format json --no-watch --gate before-merge",
	"loopty list --format json",
	"loopty approve a --format json",
	"loopty bugfix 'It is wrong' --format json -n1 --test 'echo \"--- PASS: TestA (0.00s)\"'",
	"loopty --format json -n1 --detach --agent 'sleep 300'",
	"loopty stop --now --format json",
}

func upgradeKeepsKeys(after *sandbox, old release) {
	t := after.t
	before := newSandbox(t)
	before.sh("ln -s '" + old.binary + "' ../bin/loopty")

	for _, s := range []*sandbox{before, after} {
		s.write("../bin/claude", scoringClaude)
		s.write("score", "10\n")
		s.write("test_a.py", "def test_a():\n    assert a() == 1\n")
		s.write("backlog/b.md", "---\ndepends_on: a\n---\nBuild on it.\n")
		addBacklog(s)
		t.Cleanup(func() { killAll(s) })
	}

	for _, line := range jsonCommands {
		oldOut, oldErr := before.command("sh", "-c", line).Output()
		newOut, newErr := after.command("sh", "-c", line).Output()
		if exitCode(oldErr) != exitCode(newErr) {
			t.Errorf("%s: exit %d has become %d\n%s", line, exitCode(oldErr), exitCode(newErr), newOut)
		}

		had, has := keysOf(t, oldOut), keysOf(t, newOut)
		if len(had) == 0 {
			t.Errorf("%s: the release printed no JSON: %v", line, oldErr)
		}

		for _, key := range slices.Sorted(maps.Keys(had)) {
			if !has[key] {
				t.Errorf("%s: %s is gone from\n%s", line, key, newOut)
			}
		}
	}
}

// keysOf finds the path of every value in a stream of JSON, such as ".entries[].cost_usd", and the kind of each.
// The keys of an event start with its name.
func keysOf(t *testing.T, stream []byte) map[string]bool {
	t.Helper()
	keys := map[string]bool{}

	decoder := json.NewDecoder(bytes.NewReader(stream))
	for {
		var value json.RawMessage

		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return keys
		}
		if err != nil {
			t.Fatalf("%v in\n%s", err, stream)
		}

		// A list has no name, and leaves this empty.
		var named struct{ Event string }
		_ = json.Unmarshal(value, &named)

		addKeys(keys, named.Event, value)
	}
}

func addKeys(keys map[string]bool, path string, value json.RawMessage) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	var number float64
	keys[path] = true

	switch {
	case string(value) == "null":
		// An unknown value may be of any kind once it is known.
	case json.Unmarshal(value, &object) == nil:
		for key, inner := range object {
			addKeys(keys, path+"."+key, inner)
		}
	case json.Unmarshal(value, &list) == nil:
		for _, inner := range list {
			addKeys(keys, path+"[]", inner)
		}
	case json.Unmarshal(value, &number) == nil:
		keys[path+" as a number"] = true
	case value[0] == '"':
		keys[path+" as a string"] = true
	default:
		keys[path+" as true or false"] = true
	}
}
