package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestSequences looks for the faults that no example has. From a seed it draws the shape of a repository and a command,
// and then a few steps: acts of the user, runs with a careless agent, kills and undos. After each step it holds the
// repository against its own ledger, by the rules of internal/workspace. A failure tells the whole story.
//
// Any range of seeds can be run:
//
//	SEEDS=1-2000 go test ./e2e -run 'TestSequences$' -timeout 2h
func TestSequences(t *testing.T) {
	t.Parallel()

	first, last := chosenSeeds(t, 1, 24)
	playSequences(t, first, last)
}

// chosenSeeds returns the range in $SEEDS, or else the given one.
func chosenSeeds(t *testing.T, first, last int) (int, int) {
	if seeds := os.Getenv("SEEDS"); seeds != "" {
		if _, err := fmt.Sscanf(seeds, "%d-%d", &first, &last); err != nil || last < first {
			t.Fatalf("SEEDS is %q, and must be a range such as 1-2000", seeds)
		}
	}

	return first, last
}

// gitHasHooksInSettings reports whether the git on PATH is 2.54 or later.
func gitHasHooksInSettings() bool {
	out, _ := exec.Command("git", "--version").Output()

	var major, minor int
	_, err := fmt.Sscanf(string(out), "git version %d.%d", &major, &minor)

	return err == nil && (major > 2 || minor >= 54)
}

func playSequences(t *testing.T, first, last int) {
	needLinux(t)

	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			newSequence(t, uint64(seed)).play()
		})
	}
}

// A sequence is one repository and all that happens in it.
type sequence struct {
	t      *testing.T
	repo   *sandbox
	random *rand.Rand
	ledger *ledger
	traits []string // the names of the traits that the repository and the command have
	args   []string // the command, which is the same in every run
	calls  int      // how many iterations it asks for
	marks  int      // how many marks have been handed out
	flawed bool     // whether the last call that was planned leaves a flaw
	story  []string // what has happened, for the reader of a failure

	// userActed says whether the user has touched the checkout since the last run, so that loopty may refuse it.
	userActed bool
}

func newSequence(t *testing.T, seed uint64) *sequence {
	q := &sequence{t: t, repo: newEmptySandbox(t), random: rand.New(rand.NewPCG(seed, 0))}
	q.calls = 1 + q.random.IntN(2)
	q.args = []string{fmt.Sprint("-n", q.calls), "--no-spin-check"}

	t.Cleanup(func() {
		killAll(q.repo)
		if t.Failed() {
			t.Log("\n" + strings.Join(q.story, "\n"))
		}
	})

	q.repo.write("../acts.sh", readDoc(t, "e2e/testdata/sequence/acts.sh"))
	for name, content := range startingFiles {
		q.repo.write(name, content)
	}

	q.drawTraits()
	q.ledger = newLedger(q.repo, q.traits)

	return q
}

// drawTraits chooses the shape of the repository and the flags of the command, and makes the repository.
func (q *sequence) drawTraits() {
	// Sample hooks and git's housekeeping would only cost time.
	q.repo.write("../.gitconfig", gitConfig+"[maintenance]\nauto = false\n")
	setUp := []string{"set -e", "git init -q --template=", "mkdir .git/hooks", "git add -A", "git commit -qm Start"}

	for _, trait := range traits {
		if !q.happens(trait.percent, trait.needs) || slices.ContainsFunc(trait.unless, q.has) {
			continue
		}
		if trait.newGit && !gitHasHooksInSettings() {
			continue
		}

		q.traits = append(q.traits, trait.name)
		q.args = append(q.args, trait.flags...)
		setUp = append(setUp, trait.setUp)
	}

	if !q.has(withoutTools) {
		q.args = append(q.args, "--agent", "exec agent")
	}

	q.tell("traits: %s\ncommand: loopty %q", strings.Join(q.traits, ", "), q.args)
	q.repo.sh(strings.Join(setUp, "\n"))
}

func (q *sequence) has(trait string) bool {
	return slices.Contains(q.traits, trait)
}

// happens draws whether something happens that has that chance and needs that trait, if any.
func (q *sequence) happens(percent int, needs string) bool {
	possible := needs == "" || q.has(needs)

	return possible && q.random.IntN(100) < percent
}

func (q *sequence) tell(format string, args ...any) {
	q.story = append(q.story, fmt.Sprintf(format, args...))
}

// mark returns a word that occurs nowhere else, such as agent0007, by which a line can be followed through git.
func (q *sequence) mark(kind string) string {
	q.marks++

	return fmt.Sprintf("%s%04d", kind, q.marks)
}

func (q *sequence) play() {
	for _, file := range usersFiles {
		if q.random.IntN(2) == 0 {
			q.writeUsersFile(file)
		}
	}

	for step := range 3 {
		for step > 0 && q.random.IntN(2) == 0 {
			q.userActs()
		}
		if step > 0 && q.random.IntN(8) == 0 {
			q.look()
		}

		switch roll := q.random.IntN(10); {
		case roll < 2 && step > 0:
			q.undo()
		case roll < 6:
			q.breakAndRun()
		default:
			q.run("")
		}
	}
}

// userActs does one thing that a person does between runs.
func (q *sequence) userActs() {
	q.userActed = true

	switch q.random.IntN(8) {
	case 0:
		q.userDoes("commits " + q.mark("commit"))
	case 1:
		q.userDoes("pulls " + q.mark("commit"))
	case 2:
		q.editTrackedFile("README")
	case 3:
		if q.has(withSubmodule) {
			q.editTrackedFile("lib/users.txt")
		}
	case 4:
		q.relocate()
	case 5:
		q.userDoes("empty_state_file")
	default:
		q.writeUsersFile(usersFiles[q.random.IntN(len(usersFiles))])
	}

	// Once an agent has made git ignore this file, it is the user's to fill.
	if q.repo.sh("git ls-tree HEAD local.cfg; git ls-files local.cfg") == "" {
		q.writeUsersFile("local.cfg")
	}
}

func (q *sequence) userDoes(line string) {
	q.tell("user: %s", line)
	q.repo.sh(". ~/acts.sh; " + line)
}

func (q *sequence) writeUsersFile(file string) {
	mark := q.mark("private")
	q.userDoes(fmt.Sprintf("mkdir -p '%s'; echo %s >>'%s'", filepath.Dir(file), mark, file))
	q.ledger.private[mark] = filepath.Base(file)
}

func (q *sequence) editTrackedFile(file string) {
	mark := q.mark("edit")
	q.userDoes(fmt.Sprintf("echo %s >>%s", mark, file))
	q.ledger.edits = append(q.ledger.edits, mark)
}

// relocate moves or copies the repository, and goes on in the new place.
func (q *sequence) relocate() {
	command := []string{"mv", "cp -a"}[q.random.IntN(2)]
	name := q.mark("repo")

	q.userDoes(fmt.Sprintf(`%s "$PWD" ../%s`, command, name))
	q.repo.dir = filepath.Join(q.repo.home, name)
}

// run runs the command to its end. Earlier is what the broken runs just before it printed.
func (q *sequence) run(earlier string) {
	mayRefuse := q.mayRefuse()
	before := ""
	if mayRefuse {
		before = q.ledger.fingerprint()
	}

	out, code, mayHaveStopped := q.runBesidePerson(!mayRefuse)

	if mayHaveStopped && code == 1 {
		q.ledger.checkHistory()
		q.run(earlier + out)
		return
	}
	if mayRefuse && code == 1 && q.repo.read("../calls") == "" {
		q.ledger.mustBeUnchanged(before)
		q.tidyUp()
		q.run(earlier)
		return
	}

	if calls := strings.Count(q.repo.read("../calls"), "\n"); calls != q.calls || (code != 0 && code != 2) {
		q.t.Fatalf("rule 6: the command did not go on: exit %d after %d of %d agent calls", code, calls, q.calls)
	}

	q.userActed = false
	q.ledger.checkRun(earlier + out)
}

// mayRefuse reports whether there are edits that may be the user's.
func (q *sequence) mayRefuse() bool {
	return q.userActed && q.repo.sh("git --no-optional-locks status --porcelain --untracked-files=no") != ""
}

// look runs a command that only reads, and so must change nothing.
func (q *sequence) look() {
	commands := [][]string{{"check", "--verify", "true"}, {"report"}, append([]string{"--dry-run"}, q.args...)}
	args := commands[q.random.IntN(len(commands))]
	q.tell("user: loopty %q", args)
	before := q.ledger.fingerprint()

	q.finish(q.repo.start(args...))

	q.ledger.mustBeUnchanged(before)
}

// tidyUp does as a refusal asks: the user commits their edit and a submodule that has moved, and drops the rest,
// which is pinned.
func (q *sequence) tidyUp() {
	q.userDoes("git diff --quiet HEAD README || commit_file README")
	q.userDoes("git diff --quiet --ignore-submodules=dirty HEAD -- lib || commit_file lib")
	q.userDoes("resets reset -q --hard")
	q.userActed = false
}

// undo undoes one of the iterations so far. If it fails it must have changed nothing.
func (q *sequence) undo() {
	iteration := fmt.Sprint(1 + q.random.IntN(q.repo.status().Iterations))
	q.tell("user: loopty undo %s", iteration)
	q.repo.write("../during-check", "")
	before := q.ledger.fingerprint()

	out, code := q.finish(q.repo.start("undo", iteration))

	switch code {
	case 0:
		q.ledger.checkUndo(out)
	case 1, 2:
		q.ledger.mustBeUnchanged(before)
	default:
		q.t.Fatalf("rule 6: undo exits %d", code)
	}
}

// start plans the agent's calls, and runs a line of shell that has the command's arguments in "$@".
func (q *sequence) start(line string) *started {
	q.repo.write("../calls", "")
	for call := 1; call <= q.calls; call++ {
		plan := q.planCall()
		q.tell("plan for call %d:\n    %s", call, strings.Join(plan, "\n    "))
		q.repo.write(fmt.Sprint("../plan-", call), strings.Join(plan, "\nmoment agent\n")+"\n")
	}

	cmd := q.repo.command("sh", slices.Concat([]string{"-c", line, "sh"}, q.args)...)
	cmd.Env = append(slices.Clip(cmd.Env), "CHECKOUT="+q.repo.dir)

	return launch(q.t, cmd)
}

// finish waits for a loopty, and returns what it printed and its exit code.
func (q *sequence) finish(p *started) (string, int) {
	hung := time.AfterFunc(patient, func() { _ = p.Process.Kill() })
	defer hung.Stop()

	code := exitCode(p.Wait())
	out := p.stdout.String() + p.stderr.String()
	q.tell("loopty exits %d:\n  | %s", code, strings.ReplaceAll(strings.TrimSpace(out), "\n", "\n  | "))

	return out, code
}
