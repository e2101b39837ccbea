//go:build long

package e2e

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// These tests kill loopty alone, so that its children live on. Every phase of an iteration begins or ends with a
// call of git or with an event, so the two sweeps cover every boundary.

// crashAgent stands in for Claude Code. Each call notes in a ledger that it was charged, and each worker
// makes a file of its own. By turns the work fails its check, is committed by the agent, or leaves a child.
const crashAgent = `#!/bin/sh
n=$LOOPTY_ITERATION
if [ "$LOOPTY_ROLE" = work ]; then
	echo "$n" >"work-$n" && echo "$n" >>../worked
	rm -f broken
	case $((n % 3)) in
	0) setsid sleep 300 >/dev/null 2>&1 & ;;
	1) echo x >broken ;;
	2) git add "work-$n" && git commit -qm Unchecked ;;
	esac
fi
echo "$n" >>../charged
printf '{"type":"result","subtype":"success","session_id":"s","total_cost_usd":1,'
printf '"result":"Step\\n## What was attempted\\nA step."}\n'
`

// crashGit counts loopty's calls of git, and kills it just before or just after the one named in $CRASH.
// Most calls only ask a question, and leave the repository as the call before them did, so those are not counted.
const crashGit = `#!/bin/sh
[ -n "$CRASH" ] && [ -z "$LOOPTY_ITERATION" ] || exec "$REAL_GIT" "$@"
case " $* " in
*" rev-parse "* | *" status "* | *" ls-"* | *" diff-"* | *" log "* | *" config "* | *" cat-file "* | *" for-each-ref "*)
	exec "$REAL_GIT" "$@"
	;;
esac
echo $$ >>"$HOME/git-calls"
# Calls overlap, so the last line may be another's.
n=$(awk -v me=$$ '$0 == me {n = NR} END {print n}' "$HOME/git-calls")
[ "$CRASH" != "before-$n" ] || { kill -9 $PPID; exit 1; }
"$REAL_GIT" "$@"
code=$?
[ "$CRASH" != "after-$n" ] || kill -9 $PPID
exit $code
`

// crashPolicies are the flags under which the kills are tried.
var crashPolicies = [][]string{{"--on-fail=carry"}, {"--on-fail=revert", "--track-journal"}}

// A crashSite is a repository in which one command is killed and run again.
type crashSite struct {
	t     *testing.T
	repo  *sandbox
	args  []string // the command
	kills int      // how often it was killed
}

func newCrashSite(t *testing.T, policy ...string) *crashSite {
	s := newSandbox(t)
	s.write("../bin/claude", crashAgent)
	s.write("mine", "the user's own\n")

	args := slices.Concat(policy, []string{"-n3", "--format=json", "--verify", "test ! -f broken"})

	return &crashSite{t: t, repo: s, args: args}
}

// wasKilled waits for a run, which must be killed or end in the ordinary way.
func (c *crashSite) wasKilled(p *started) bool {
	c.t.Helper()

	code := exitCode(p.Wait())
	if code == killedBySignal {
		c.kills++
		return true
	}
	if code != 0 && code != 2 {
		c.t.Fatalf("exit %d after %d kills\n%s", code, c.kills, &p.stderr)
	}

	return false
}

// killAtGitCall runs the command with a kill at a moment such as "before-3", and reports whether that moment came.
func (c *crashSite) killAtGitCall(moment string) bool {
	c.t.Helper()

	cmd := c.repo.command(binary, c.args...)
	cmd.Env = append(slices.Clip(cmd.Env), "CRASH="+moment, "REAL_GIT="+c.repo.sh("command -v git"))

	c.repo.write("../bin/git", crashGit)
	defer c.repo.sh("rm ../bin/git")

	return c.wasKilled(launch(c.t, cmd))
}

// killAtEvent runs the command with a kill after its nth event, and reports whether there were that many.
func (c *crashSite) killAtEvent(n int) bool {
	c.t.Helper()

	cmd := c.repo.command(binary, c.args...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		c.t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}

	seen := 0
	events := bufio.NewScanner(stdout)
	for seen < n && events.Scan() {
		seen++
	}

	_ = cmd.Process.Kill()
	_ = cmd.Wait()

	return seen == n
}

// audit runs the command once more, and then holds the repository against the agent's own ledgers.
func (c *crashSite) audit() {
	c.t.Helper()
	c.wasKilled(c.repo.start(c.args...))

	entries := c.repo.journal()
	c.auditSpend(entries)
	c.auditCommits(entries)
	c.auditWork(len(entries))

	if left := c.repo.processes(); len(left) > 0 {
		c.t.Errorf("left running: %v", left)
	}
}

// auditSpend checks that the entries are numbered without a gap, and that each has the cost of its calls.
func (c *crashSite) auditSpend(entries []entry) {
	charged := map[string]float64{}
	for _, iteration := range strings.Fields(c.repo.read("../charged")) {
		charged[iteration]++
	}

	for i, e := range entries {
		if e.Iteration != i+1 {
			c.t.Fatalf("journal %d is of iteration %d", i+1, e.Iteration)
		}

		owed := charged[strconv.Itoa(e.Iteration)]
		recorded := 0.0
		if e.Cost != nil {
			recorded = *e.Cost
		}

		// A kill between an agent's charge and its report of it is the one thing that loopty cannot know of.
		unreported := e.Status == "interrupted" && recorded == owed-1
		if recorded != owed && !unreported {
			c.t.Errorf("iteration %d (%s) was charged $%v, and $%v is recorded", e.Iteration, e.Status, owed, recorded)
		}
	}
}

// auditCommits checks that the branch and the journal name the same commits, and that none holds failing work.
func (c *crashSite) auditCommits(entries []entry) {
	var recorded []string
	for _, e := range entries {
		if e.Commit != "" {
			recorded = append(recorded, e.Commit)
		}
	}

	history := strings.Fields(c.repo.sh("git log --reverse --format=%H --invert-grep --grep=^Loopty-Journal"))
	if landed := history[1:]; !slices.Equal(landed, recorded) {
		c.t.Errorf("the branch has the commits %q, and the journal %q", landed, recorded)
	}

	if c.repo.sh("git log --format=%H -- broken") != "" {
		c.t.Error("failing work landed")
	}
}

// auditWork checks that all the agent's files are in git, and that the user's file is not.
func (c *crashSite) auditWork(entries int) {
	saved := strings.Fields(c.repo.sh("git log --all --name-only --format="))
	worked := strings.Fields(c.repo.read("../worked"))

	for i, iteration := range worked {
		number, err := strconv.Atoi(iteration)

		switch {
		case err != nil || number > entries:
			c.t.Errorf("iteration %s has no journal", iteration)
		case slices.Contains(worked[:i], iteration):
			c.t.Errorf("iteration %s was done twice", iteration)
		case !slices.Contains(saved, "work-"+iteration):
			c.t.Errorf("the work of iteration %s is lost", iteration)
		}
	}

	if slices.Contains(saved, "mine") || c.repo.read("mine") == "" {
		c.t.Error("the user's file was committed or emptied")
	}
}

// sweep tries a kill at moment 1, 2, 3 and so on, each in a new repository, until a run has no such moment.
func sweep(t *testing.T, policy []string, atLeast int, kill func(c *crashSite, moment int) bool) {
	for moment := 1; ; moment++ {
		c := newCrashSite(t, policy...)
		killed := kill(c, moment)

		c.audit()
		if t.Failed() {
			t.Fatalf("with a kill at moment %d", moment)
		}

		if killed {
			continue
		}
		if moment < atLeast {
			t.Fatalf("a run has no moment %d, so the sweep is not seeing them all", moment)
		}

		return
	}
}

func TestLongCrashAtEveryGitCall(t *testing.T) {
	t.Parallel()

	// Each policy gets one side of the calls. A sweep takes minutes, and TestSequences draws from both sides.
	for i, when := range []string{"before", "after"} {
		policy := crashPolicies[i]

		t.Run(when+policy[0], func(t *testing.T) {
			t.Parallel()
			sweep(t, policy, 20, func(c *crashSite, call int) bool {
				return c.killAtGitCall(fmt.Sprintf("%s-%d", when, call))
			})
		})
	}
}

func TestLongCrashAtEveryEvent(t *testing.T) {
	t.Parallel()
	sweep(t, nil, 15, (*crashSite).killAtEvent)
}

// The same command is killed again and again in one repository, so that recoveries are killed too.
func TestLongCrashAtRandomMoments(t *testing.T) {
	t.Parallel()
	const sites, killsEach = 10, 20

	for seed := range uint64(sites) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			c := newCrashSite(t, crashPolicies[seed%2]...)

			began := time.Now()
			c.wasKilled(c.repo.start(c.args...))
			span := time.Since(began)

			for c.kills < killsEach {
				p := c.repo.start(c.args...)
				delay := time.Duration(random.Float64() * float64(span))
				timer := time.AfterFunc(delay, func() { _ = p.Process.Kill() })

				// A run that got away shows that runs have become quicker.
				if !c.wasKilled(p) {
					span = span * 3 / 4
				}
				timer.Stop()
			}

			c.audit()
		})
	}
}
