//go:build real

package e2e

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopty/e2e/modeltest"
	"loopty/internal/text"
)

const scriptedJournal = "Add a scripted line\n\n## What was attempted\n\nA scripted wrap-up.\n"

func asksForWrapup(r modeltest.Request) bool {
	return r.Has("Concrete next steps") && len(r.Tools) == 0
}

// serveModel points the sandbox's agent CLIs at a scripted model, whose wrap-up is always the same.
func (s *sandbox) serveModel(work func(modeltest.Request) modeltest.Step) *modeltest.Server {
	server := modeltest.Start(s.t, func(r modeltest.Request) modeltest.Step {
		// Codex keeps some tools even for a wrap-up, but not its shell.
		if asksForWrapup(r) || (slices.Contains(r.Tools, "view_image") && !slices.Contains(r.Tools, "exec_command")) {
			return modeltest.Step{Text: scriptedJournal}
		}
		return work(r)
	})
	s.env = append(s.env, server.Env(s.t, s.home)...)
	return server
}

func runsThenReplies(command string) func(modeltest.Request) modeltest.Step {
	return modeltest.Steps(modeltest.Step{Shell: command}, modeltest.Step{Text: "That is all."})
}

// become returns the words that run a program as root, or as an ordinary user.
func (s *sandbox) become(root bool) []string {
	switch {
	case root == (os.Geteuid() == 0):
		return nil
	case root:
		return []string{"unshare", "--map-root-user"}
	case s.command("chown", "-R", "65534", "..").Run() != nil: // Root only in a namespace.
		return []string{"unshare", "--map-user=65534", "--map-group=65534"}
	}
	s.sh(`mkdir -m 777 ../tmp && chmod 755 ../.. && touch ../openssl.cnf`)
	// The copy of pi's Node would look for that file where the original is, which this user may not read.
	s.env = append(s.env, "OPENSSL_CONF="+s.home+"/openssl.cnf")
	s.env = append(s.env, "PATH="+s.shareTools()+":/usr/local/bin:/usr/bin:/bin", "TMPDIR="+s.home+"/tmp",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0="+s.dir)
	return []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
}

// shareTools returns a folder of the agent CLIs and bubblewrap that every user can run, since root's home is closed.
func (s *sandbox) shareTools() string {
	shared, err := os.MkdirTemp("", "loopty-tools-")
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = os.RemoveAll(shared) })

	// Hard links spare a gigabyte, where the two folders are on one file system.
	const script = `chmod 755 . && for tool in agents sandbox; do
		cp -al "$LOOPTY_TOOLS/$tool" . 2>/dev/null || cp -a "$LOOPTY_TOOLS/$tool" . || exit
	done`
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = shared
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("sharing the tools: %v\n%s", err, out)
	}
	return filepath.Join(shared, "agents", "bin") + ":" + filepath.Join(shared, "sandbox", "bin")
}

// fourIterations is work that passes, fails its check, is repaired, and then runs out of time.
const fourIterations = `case $LOOPTY_ITERATION in
1) id -u >uid ;;
2) touch broken half-done ;;
3) rm broken ;;
4) touch slow; sleep 600 ;;
esac`

func TestRealClaudeLoop(t *testing.T) {
	const verify = "test ! -e broken || { echo IT IS BROKEN | tr ' ' -; exit 1; }"

	for _, user := range []string{"root", "ordinary"} {
		t.Run(user, func(t *testing.T) {
			s := newSandbox(t)
			server := s.serveModel(runsThenReplies(fourIterations))
			args := append(s.become(user == "root"), binary, "--verify", verify)

			for _, limits := range [][]string{{"-n", "3"}, {"-n", "1", "-i", "20s"}} {
				out := launch(t, s.command(args[0], slices.Concat(args[1:], limits)...)).exits(0)
				t.Log(out)
				mustContain(t, out, "Bash case $LOOPTY_ITERATION", "ANTHROPIC_API_KEY is set")
			}

			if uid := s.sh("git show HEAD:uid"); (uid == "0") != (user == "root") {
				t.Errorf("the agent ran as uid %s", uid)
			}
			wantFourPricedEntries(t, s)
			wantThreeCommits(t, s)
			wantFeedbackAndSmallWrapups(t, server.Requests())
		})
	}
}

func wantFourPricedEntries(t *testing.T, s *sandbox) {
	t.Helper()
	st := s.status()

	var outcomes []string
	var sum float64
	for _, e := range slices.Backward(st.Entries) {
		if e.Cost == nil || *e.Cost <= 0 {
			t.Fatalf("iteration %d has no cost", e.Iteration)
		}
		outcomes = append(outcomes, fmt.Sprint(e.Status, " ", e.Outcome))
		sum += *e.Cost
	}

	want := []string{"completed kept", "completed carried", "completed kept", "completed kept"}
	if !slices.Equal(outcomes, want) {
		t.Fatalf("got %q, want %q", outcomes, want)
	}
	if math.Abs(sum-*st.Cumulative.Cost) > 1e-6 {
		t.Errorf("the iterations cost %v, and the run %v", sum, *st.Cumulative.Cost)
	}

	// The call that was cut off made one request of the usual two, so it lacks less than half.
	if cut, whole := *st.Entries[0].Cost, *st.Entries[3].Cost; cut <= whole/2 || cut >= whole {
		t.Errorf("the cut iteration cost %v, a whole one %v", cut, whole)
	}
	mustContain(t, s.sh("cat $(ls .loopty/journal/*.md | tail -n 1)"), "work_agent_exit: 124")
}

func wantThreeCommits(t *testing.T, s *sandbox) {
	t.Helper()

	log := s.sh("git log --format=%s --name-only")
	if strings.Contains(log, "broken") || strings.Count(log, "Add a scripted line") != 3 {
		t.Errorf("history:\n%s", log)
	}
	mustContain(t, s.sh("git ls-files"), "half-done", "slow")
}

func wantFeedbackAndSmallWrapups(t *testing.T, requests []modeltest.Request) {
	t.Helper()

	hasFeedback := func(r modeltest.Request) bool {
		return !asksForWrapup(r) && r.Has("IT-IS-BROKEN") && r.Has("A scripted wrap-up.")
	}
	if !slices.ContainsFunc(requests, hasFeedback) {
		t.Error("no worker was shown the failure and the journal")
	}

	wrapups := slices.DeleteFunc(requests, func(r modeltest.Request) bool { return !asksForWrapup(r) })
	for _, r := range wrapups {
		if len(r.Body) > 10_000 || !strings.Contains(r.Model, "haiku") {
			t.Errorf("a wrap-up of %d bytes on %s; want at most 10 KB, on haiku", len(r.Body), r.Model)
		}
	}
	if len(wrapups) != 4 {
		t.Errorf("%d wrap-up requests for 4 iterations", len(wrapups))
	}
}

func TestRealClaudeWrapsUpWithoutHaiku(t *testing.T) {
	for _, status := range []int{403, 503} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			s := newSandbox(t)
			work := runsThenReplies("echo line >>lines")
			server := modeltest.Start(t, func(r modeltest.Request) modeltest.Step {
				switch {
				case strings.Contains(r.Model, "haiku"):
					return modeltest.Step{Status: status, Text: "no such channel"}
				case asksForWrapup(r):
					return modeltest.Step{Text: scriptedJournal}
				}
				return work(r)
			})
			s.env = append(s.env, server.Env(t, s.home)...)

			mustContain(t, s.loopty(0, "-n", "2", "--max-wait", "0"), "haiku is not available")
			if st := s.status(); st.Completed != 2 {
				t.Errorf("%d wrap-ups were usable", st.Completed)
			}
		})
	}
}

func TestRealClaudeHearsSteerAndSoftLanding(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serveModel(func(r modeltest.Request) modeltest.Step {
		if r.Has("of your time is left") {
			return modeltest.Step{Text: "Landed."}
		}
		return modeltest.Step{Shell: fmt.Sprintf("echo %d >>steps; sleep 1", r.Turn)}
	})
	running := s.start("-n", "1", "-i", "45s")
	s.await("steps")
	s.loopty(0, "steer", "Prefer \"pears\" to $(apples).")
	t.Log(running.exits(0))
	if !slices.ContainsFunc(server.Requests(), func(r modeltest.Request) bool {
		return r.Turn > 0 && r.Has(`Prefer "pears" to $(apples).`) && !r.Has("of your time is left")
	}) {
		t.Error("the note did not reach the running agent")
	}
	mustContain(t, s.sh("cat .loopty/journal/*.md"), "work_agent_exit: 0", "pears")
}

func TestRealClaudeSpendSurvivesAKill(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serveModel(modeltest.Steps(
		modeltest.Step{Shell: "echo line >>lines"},
		modeltest.Step{Shell: "test -e ../asleep || { echo $$ >../asleep; exec sleep 600; }"},
		modeltest.Step{Text: "That is all."}))

	killed := s.start("-n", "1")
	orphan := s.await("../asleep")
	_ = killed.Process.Kill()
	killed.exits(-1)
	s.loopty(0, "-n", "1")
	if st := s.status(); st.Interrupted != 1 || st.Entries[1].Cost == nil || *st.Entries[1].Cost <= 0 {
		t.Errorf("the killed iteration's cost is lost: %+v", st.Entries)
	}
	if state := s.sh("ps -o stat= -p " + orphan + " || true"); state != "" && state[0] != 'Z' {
		t.Error("the agent's command is still running")
	}
}

func TestRealBadKeyStopsTheRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serveModel(modeltest.Steps(modeltest.Step{Status: 401, Text: "invalid x-api-key"}))
	out := s.loopty(1, "-n", "3")
	mustContain(t, out, "authentication_failed", "claude auth login")
	// Left alone, Claude Code makes eleven requests in three minutes.
	n, commits := len(server.Requests()), s.sh("git rev-list --count HEAD")
	if n > 4 || commits != "1" || strings.Contains(out, modeltest.Key) {
		t.Errorf("%d requests, %s commits:\n%s", n, commits, out)
	}
}

func TestRealDoctorKnowsALogin(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serveModel(runsThenReplies("true"))
	mustContain(t, s.loopty(0, "doctor"), "(Claude Code)", "has a login")
	s.env = append(s.env, "ANTHROPIC_API_KEY=")
	mustContain(t, s.loopty(1, "doctor"), "not logged in")
	mustContain(t, s.loopty(1, "-n", "1"), "Not logged in")
}

func TestRealOtherAgentsLoop(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"codex", "gemini", "opencode"} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			s.serveModel(runsThenReplies("echo line >>lines"))
			mustContain(t, s.loopty(0, "--agent", name, "-n", "2", "--verify", "test -s lines"), "echo line >>lines")

			const want = "Add a scripted line\nAdd a scripted line\nStart\nline\nline\n.loopty/prompt.md\nREADME\nlines"
			if got := s.sh("git log --format=%s; git show HEAD:lines; git ls-files"); got != want {
				t.Errorf("got:\n%s", got)
			}
			if st := s.status(); st.Completed != 2 {
				t.Errorf("%d wrap-ups were usable", st.Completed)
			}
		})
	}
}

// typeInClaude gives Claude Code a prompt, as a user would type it.
func (s *sandbox) typeInClaude(prompt string) string {
	s.write("../typed", prompt)
	return s.sh("claude -p <../typed")
}

func TestRealSlashCommand(t *testing.T) {
	t.Parallel()
	source := inSource(".")
	goEnv, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	caches := strings.Split(string(goEnv), "\n")

	installPlugin := fmt.Sprintf(`for p in %[1]s %[1]s/plugin; do claude plugin validate --strict "$p" || exit; done
		claude plugin marketplace add %[1]s && claude plugin install loopty@loopty`, text.Quote(source))
	installProject := text.Quote(source) + "/install.sh . && git add .claude && git commit -q -m 'Add /loopty'"
	const trust = `printf '{"projects":{"%s":{"hasTrustDialogAccepted":true}}}' "$PWD" >~/.claude.json`

	for name, install := range map[string]string{
		"plugin":    installPlugin, // No loopty is on PATH, so the plugin builds its own.
		"project":   installProject + " && " + trust,
		"untrusted": installProject,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			t.Cleanup(func() { _ = s.command(binary, "stop", "--now").Run() })
			words, worker := `"`+awkwardGoal+`" 10m 2x`, runsThenReplies("echo line >>lines")

			// With no hook, the scripted model does as SKILL.md asks.
			save := fmt.Sprintf(`{"file_path":%q,"content":%q}`, filepath.Join(s.dir, savedWords), words)
			relay := modeltest.Steps(
				modeltest.Step{Tool: "Write", Input: save},
				modeltest.Step{Shell: fmt.Sprintf(`sh "%s/.claude/skills/loopty/slash.sh" --saved`, s.dir)},
				modeltest.Step{Text: "It runs in the background."})
			server := s.serveModel(func(r modeltest.Request) modeltest.Step {
				if r.Has("A hook normally answers") {
					return relay(r)
				}
				return worker(r)
			})
			s.env = append(s.env, "GOCACHE="+caches[0], "GOMODCACHE="+caches[1], "GOPROXY=off", "GOTELEMETRY=off")
			s.sh(install)

			mustContain(t, s.typeInClaude("/loopty "+words), "in the background")
			s.loopty(0, "wait")

			goal, lines := s.read(".loopty/prompt.md"), s.sh("git show HEAD:lines")
			if strings.TrimSuffix(goal, "\n") != awkwardGoal || lines != "line\nline" {
				t.Errorf("the goal is %q, and the work %q", goal, lines)
			}
			s.sh("test ! -e spliced")
			if relayed := server.Requests()[0].Has("A hook normally answers"); relayed != (name == "untrusted") {
				t.Errorf("the model was asked to relay: %v", relayed)
			} else if !relayed {
				mustContain(t, s.typeInClaude("/loopty status"), "Add a scripted line")
			}
		})
	}
}
