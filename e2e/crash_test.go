package e2e

import (
	"bufio"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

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
printf '{"type":"result","subtype":"success","session_id":"s","total_cost_usd":1,"result":"Step\\n## What was attempted\\nA step."}\n'
`

// crashGit counts loopty's calls of git, and kills it just before or just after the one named in $CRASH.
const crashGit = `#!/bin/sh
[ -n "$CRASH" ] && [ -z "$LOOPTY_ITERATION" ] || exec "$REAL_GIT" "$@"
echo $$ >>"$HOME/git-calls"
n=$(awk -v me=$$ '$0 == me {n = NR} END {print n}' "$HOME/git-calls") # Calls overlap, so the last line may be another's.
[ "$CRASH" != "before-$n" ] || { kill -9 $PPID; exit 1; }
"$REAL_GIT" "$@"
code=$?
[ "$CRASH" != "after-$n" ] || kill -9 $PPID
exit $code
`

type crashSite struct {
	*sandbox
	args  []string
	kills int
}

func newCrashSite(t *testing.T, args ...string) *crashSite {
	s := newSandbox(t)
	s.write("../bin/claude", crashAgent)
	s.write("mine", "the user's own\n")
	s.env = append(s.env, "REAL_GIT="+s.sh("command -v git"))
	return &crashSite{sandbox: s, args: append(args, "-n3", "--format=json", "--verify", "test ! -f broken")}
}

func (c *crashSite) ended(p *started) (killed bool) {
	c.t.Helper()
	code := exitCode(p.Wait())
	if code == -1 {
		c.kills++
	} else if code != 0 && code != 2 {
		c.t.Fatalf("exit %d after %d kills\n%s", code, c.kills, &p.stderr)
	}
	return code == -1
}

// audit runs the command once more, and then holds the repository against the agent's own ledgers.
func (c *crashSite) audit() {
	t := c.t
	t.Helper()
	c.ended(c.start(c.args...))
	entries := c.journal()
	charged := map[string]float64{}
	for _, n := range strings.Fields(c.read("../charged")) {
		charged[n]++
	}
	var commits []string
	for i, e := range entries {
		if e.Iteration != i+1 {
			t.Fatalf("journal %d is of iteration %d", i+1, e.Iteration)
		}
		// A kill between an agent's charge and its report of it is the one thing that loopty cannot know of.
		recorded, owed := 0.0, charged[strconv.Itoa(e.Iteration)]
		if e.Cost != nil {
			recorded = *e.Cost
		}
		if recorded != owed && (e.Status != "interrupted" || recorded != owed-1) {
			t.Errorf("iteration %d (%s) was charged $%v, and $%v is recorded", e.Iteration, e.Status, owed, recorded)
		}
		if e.Commit != "" {
			commits = append(commits, e.Commit)
		}
	}
	if landed := strings.Fields(c.sh("git log --reverse --format=%H --invert-grep --grep=^Loopty-Journal"))[1:]; !slices.Equal(landed, commits) {
		t.Errorf("the branch has the commits %q, and the journal %q", landed, commits)
	}
	saved, worked := strings.Fields(c.sh("git log --all --name-only --format=")), strings.Fields(c.read("../worked"))
	for i, n := range worked {
		if number, _ := strconv.Atoi(n); number > len(entries) || slices.Contains(worked[:i], n) || !slices.Contains(saved, "work-"+n) {
			t.Errorf("the work of iteration %s has no journal, was done twice or is lost", n)
		}
	}
	if slices.Contains(saved, "mine") || c.read("mine") == "" || c.sh("git log --format=%H -- broken") != "" {
		t.Error("the user's file was taken, or failing work landed")
	}
	if left := c.processes(); len(left) > 0 {
		t.Errorf("left running: %q", left)
	}
}

// processes lists what is running with this sandbox's HOME.
func (s *sandbox) processes() []string {
	var found []string
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if env, _ := os.ReadFile(path); strings.Contains("\x00"+string(env), "\x00HOME="+s.home+"\x00") {
			args, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline"))
			found = append(found, string(args))
		}
	}
	return found
}

var crashPolicies = [][]string{{"--on-fail=carry"}, {"--on-fail=revert", "--track-journal"}}

// Every phase begins or ends with a call of git or with an event, so these two sweeps cover every boundary.
func TestCrashAtEveryGitCall(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	for _, when := range []string{"before", "after"} {
		for _, policy := range crashPolicies {
			t.Run(when+policy[0], func(t *testing.T) {
				t.Parallel()
				for n, killed := 1, true; killed; n++ {
					c := newCrashSite(t, policy...)
					c.write("../bin/git", crashGit)
					calm := c.env
					c.env = append(slices.Clip(calm), fmt.Sprintf("CRASH=%s-%d", when, n))
					killed = c.ended(c.start(c.args...))
					c.env = calm
					c.sh("rm ../bin/git")
					if c.audit(); t.Failed() || (!killed && n < 30) {
						t.Fatalf("with a kill %s git call %d", when, n)
					}
				}
			})
		}
	}
}

func TestCrashAtEveryEvent(t *testing.T) {
	t.Parallel()
	for n, seen := 1, 1; seen >= n-1; n++ {
		c := newCrashSite(t)
		cmd := c.command(binary, c.args...)
		stdout, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("cannot start", err)
		}
		events := bufio.NewScanner(stdout)
		for seen = 0; seen < n && events.Scan(); {
			seen++
		}
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if c.audit(); t.Failed() || (seen < n && n < 15) {
			t.Fatalf("with a kill at event %d", n)
		}
	}
}

// The same command is killed again and again in one repository, so that recoveries are killed too.
func TestCrashAtRandomMoments(t *testing.T) {
	t.Parallel()
	const sites, killsEach = 10, 20
	for seed := range uint64(sites) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			c := newCrashSite(t, crashPolicies[seed%2]...)
			began := time.Now()
			c.ended(c.start(c.args...))
			for span := time.Since(began); c.kills < killsEach; {
				p := c.start(c.args...)
				timer := time.AfterFunc(time.Duration(random.Float64()*float64(span)), func() { _ = p.Process.Kill() })
				if !c.ended(p) {
					span = span * 3 / 4
				}
				timer.Stop()
			}
			c.audit()
		})
	}
}

func TestThousandIterationsDoNotGrow(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	s := newSandbox(t)
	s.write("../bin/agent", `#!/bin/sh
echo "$LOOPTY_ITERATION" >n
[ $((LOOPTY_ITERATION % 50)) = 0 ] || exit 0
pid=$(cat .loopty/lock.d/pid)
echo "$(awk '/^RssAnon/ {print $2}' /proc/$pid/status) $(ls /proc/$pid/fd | wc -l) $(grep -l "^PPid:.$pid$" /proc/[0-9]*/status 2>/dev/null | wc -l)" >>../samples
sleep 300 &
`)
	s.loopty(0, "-n1000", "-q", "--no-wrapup", "--agent", "agent")
	samples := strings.Split(strings.TrimSpace(s.read("../samples")), "\n")
	// The lowest of five samples is not swayed by when the collector last ran.
	lowest := func(samples []string) (memory, files, children int) {
		memory, files, children = math.MaxInt, math.MaxInt, math.MaxInt
		for _, sample := range samples {
			var m, f, c int
			if _, err := fmt.Sscan(sample, &m, &f, &c); err != nil {
				t.Fatal(err)
			}
			memory, files, children = min(memory, m), min(files, f), min(children, c)
		}
		return memory, files, children
	}
	memory, files, children := lowest(samples[1:6])
	laterMemory, laterFiles, laterChildren := lowest(samples[15:])
	t.Logf("memory %d to %d kB, files %d to %d, children %d to %d", memory, laterMemory, files, laterFiles, children, laterChildren)
	if laterMemory > memory+(3<<10) || laterFiles > files+1 || laterChildren > children || len(s.processes()) > 0 || s.status().Iterations != 1000 {
		t.Error("the run grew, or left a process behind")
	}
}
