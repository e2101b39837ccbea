package e2e

// This file has what the tests of ship on GitHub share.

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"loopty/e2e/forgetest"
)

// shipAgent writes a fault first, then fixes whatever its prompt is about.
const shipAgent = `#!/bin/sh
cat >"$HOME/prompt"; cat "$HOME/prompt" >>"$HOME/prompts"; env >>"$HOME/env"; echo "$LOOPTY_ROLE" >>"$HOME/calls"
if [ "$LOOPTY_ROLE" = work ]; then
	echo bug >code.txt; echo ours >README; printf 'Write the code\nLOOPTY: DONE\n'
elif grep -q 'the assertion that failed' "$HOME/prompt"; then
	echo good >code.txt
elif grep -q 'conflicts with newer work' "$HOME/prompt"; then
	echo both >README
elif grep -q 'Delete it all' "$HOME/prompt"; then
	echo '{"answers": [{"id": 1, "reply": "It is needed.", "done": false}]}'
elif grep -q 'Add a note' "$HOME/prompt"; then
	echo note >>note.txt; echo Noted.; echo '{"answers": [{"id": 1, "reply": "Added the note.", "done": true}]}'
else
	echo again >>tries.txt
fi
`

const shipConfig = `agent: agent
no-wrapup: yes
verify: env >>"$HOME/env"; git rev-parse HEAD^{tree} >>"$HOME/verified"
poll: 20ms
settle: 0
`

const branchOfIssue = "loop/github-1"

// A hub is a clone of a repository on the fake GitHub, which has one issue to ship.
type hub struct {
	*sandbox
	*forgetest.GitHub
	issue *forgetest.Issue
}

func newHub(t *testing.T) *hub {
	h := &hub{sandbox: newSandbox(t), GitHub: forgetest.NewGitHub(t)}
	h.env = append(h.env, "GH_TOKEN="+forgetest.Token)
	h.write("../bin/agent", shipAgent)
	h.write(".loopty/config.yaml", shipConfig+"sources:\n  - type: github\n")
	h.sh("git add -A && git commit -qm Settings && git push -q " + h.Dir() + " main")
	h.sh("git remote add origin " + h.URL + "/" + forgetest.Repo + ".git")
	h.issue = h.Add(forgetest.Issue{Title: "Write the code", Body: "It should be good.", Labels: []string{"loopty"}})
	return h
}

func (h *hub) ship(want int, args ...string) string {
	h.t.Helper()
	return h.loopty(want, append([]string{"ship", "#1", "--merge=when-green"}, args...)...)
}

// cloneAgain makes another worker's clone.
func (h *hub) cloneAgain(dir string) {
	h.sh("git clone -q " + h.Dir() + " " + dir)
	h.sh("git -C " + dir + " remote set-url origin $(git remote get-url origin)")
}

func (h *hub) pull() (p *forgetest.Issue) {
	h.Do(func() { p = h.Pulls()[0] })
	return p
}

// effects returns the first word of each, leaving out the claim's bookkeeping and the edits to a description.
func (h *hub) effects() string {
	var words []string
	h.Do(func() {
		for _, effect := range h.Effects {
			if !strings.Contains(effect, "refs/loopty-claims/") && !strings.HasPrefix(effect, "describe") {
				words = append(words, strings.Fields(effect)[0])
			}
		}
	})
	return strings.Join(words, " ")
}

func (h *hub) wantEffects(want string) {
	h.t.Helper()
	if got := h.effects(); got != want {
		h.t.Errorf("effects:\n got %s\nwant %s", got, want)
	}
}

func (h *hub) wantCalls(want string) {
	h.t.Helper()
	if got := strings.Join(strings.Fields(h.read("../calls")), " "); got != want {
		h.t.Errorf("the agent was called for %q, want %q", got, want)
	}
}

func (h *hub) thread(author, body string) *forgetest.Thread {
	return &forgetest.Thread{Path: "code.txt", Comments: []forgetest.Comment{h.Say(author, body)}}
}

func (h *hub) comment(on *forgetest.Issue, author, body string) {
	h.Do(func() { on.Comments = append(on.Comments, h.Say(author, body)) })
}

func (h *hub) review(author, state, commit, body string) {
	p := h.pull()
	h.Do(func() {
		p.Reviews = append(p.Reviews, forgetest.Review{Comment: h.Say(author, body), State: state, Commit: commit})
	})
}

var (
	greenJob   = forgetest.Job{Name: "test", Conclusion: "SUCCESS"}
	runningJob = forgetest.Job{Name: "slow"}
	redJob     = forgetest.Job{Name: "test", Conclusion: "FAILURE", Log: redLog}
)

const redLog = "\x1b[31mthe assertion that failed, under " + forgetest.Token

const plainShip = "label push open Ready merge unlabel delete"

// hardShip is red CI, then a review comment, then a conflict.
const hardShip = "label push open rerun push push Reply Resolve push Ready merge unlabel delete"

func (h *hub) playHard() {
	h.CI = func(p *forgetest.Issue) []forgetest.Job {
		switch {
		case h.Git("show", p.Head+":code.txt") == "bug":
			return []forgetest.Job{redJob}
		case len(p.Threads) == 0:
			p.Threads = append(p.Threads, h.thread(forgetest.Writer, "Add a note"))
		case p.Threads[0].Resolved && h.Git("show", "main:README") != "theirs":
			h.Commit("main", "README", "theirs\n")
		}
		return []forgetest.Job{greenJob}
	}
}

func (h *hub) wantHardShipped() {
	h.t.Helper()

	// A worker that is killed before it has noted a rerun asks for another, which costs only CI's time.
	if got := strings.Replace(h.effects(), "rerun rerun", "rerun", 1); got != hardShip {
		h.t.Errorf("effects:\n got %s\nwant %s", got, hardShip)
	}
	h.Do(func() {
		got := h.Git("show", "main:code.txt", "main:note.txt", "main:README")
		if got != "good\nnote\nboth" || !h.issue.Closed {
			h.t.Errorf("main has %q, and the issue is closed: %t", got, h.issue.Closed)
		}
		if refs := h.Git("for-each-ref", "--format=%(refname)"); refs != "refs/heads/main" {
			h.t.Errorf("left on the remote:\n%s", refs)
		}
		mustContain(h.t, h.Pulls()[0].Threads[0].Comments[1].Body, "Added the note.")
	})
}

// timeInClaim matches what a renewal of the lease changes.
var timeInClaim = regexp.MustCompile(`"\d{4}-\d\d-\d\dT[^"]*"`)

// killAtEachEffect kills the worker after each effect, before it hears so. between may replace the clone.
func (h *hub) killAtEachEffect(claims bool, between func(), args ...string) (kills int) {
	var victim *started
	var record string
	h.After = func(effect string) bool {
		if words := strings.Fields(effect); strings.Contains(effect, "push refs/loopty-claims/") {
			// A write that only renews the lease is repeated by every worker, and rightly.
			was := record
			record = timeInClaim.ReplaceAllString(h.Git("log", "--format=%b", words[2]), "")
			if !claims || record == was {
				return false
			}
		}
		if strings.HasPrefix(effect, "rerun") && h.Reruns > 1 {
			return false
		}

		kills++
		_ = victim.Process.Kill()
		return false
	}
	for range 200 {
		h.Do(func() { victim = h.start(append([]string{"ship", "github:1", "--merge=when-green"}, args...)...) })
		switch code := exitCode(victim.Wait()); code {
		case 0:
			return kills
		case -1:
			between()
		case 75: // The dead worker's lease has not lapsed.
			time.Sleep(200 * time.Millisecond)
		default:
			h.t.Fatalf("exit %d after %s\n%s", code, h.effects(), &victim.stderr)
		}
	}
	h.t.Fatalf("no end after %s", h.effects())
	return kills
}

// headWasVerified reports whether the verify command has run on the files of the pull request's head.
func (h *hub) headWasVerified() bool {
	return strings.Contains(h.read("../verified"), h.Git("rev-parse", h.pull().Head+"^{tree}"))
}
