package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"loopty/e2e/forgetest"
)

// The long suite plays every case.
func TestShipGitHubThroughRedCIAReviewAndAConflict(t *testing.T) {
	t.Parallel()
	githubCases["red CI, a review comment and a conflict"](t, newHub(t))
}

func playGitHub(t *testing.T) {
	t.Parallel()
	for _, cases := range []hubCases{githubCases, ciCases, teamCases} {
		for name, play := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				play(t, newHub(t))
			})
		}
	}
}

type hubCases map[string]func(*testing.T, *hub)

var githubCases = hubCases{
	"red CI, a review comment and a conflict": func(t *testing.T, h *hub) {
		h.playHard()
		h.comment(h.issue, forgetest.Stranger, "Words of a passer-by")
		h.write(".git/hooks/pre-commit", "#!/bin/sh\nenv >>\"$HOME/env\"\n")
		mustContain(t, h.ship(0), "/pull/2", "github:1 is merged into origin/main and closed")
		h.wantHardShipped()
		h.wantCalls("work fix fix fix")
		mustContain(t, h.pull().Body, "Closes #1\n", "## Summary\n\nWrite the code.\n", "- Address review comments",
			"judged "+h.pull().Head[:7], "Result: in a clean checkout, ")
		if leaks := h.sh(`grep -rlE 'passer-by|` + forgetest.Token + `' "$HOME" || true`); leaks != "" {
			t.Errorf("the token or a stranger's comment reached:\n%s", leaks)
		}
	},
	"killed after every effect": func(t *testing.T, h *hub) {
		h.playHard()
		if kills := h.killAtEachEffect(true, func() {}); kills < 24 {
			t.Errorf("only %d kills", kills)
		}
		h.wantHardShipped()
		h.wantCalls("work fix fix fix")
	},
	"killed after every effect, and the clone lost": func(t *testing.T, h *hub) {
		h.playHard()
		origin, n := h.sh("git remote get-url origin"), 0
		h.killAtEachEffect(false, func() {
			n++
			h.sh(fmt.Sprintf("git clone -q %s ../%d && git -C ../%[2]d remote set-url origin %s", h.Dir(), n, origin))
			h.dir = fmt.Sprintf("%s/%d", h.home, n)
		}, "--lease=1s")
		h.wantHardShipped()
		h.wantCalls("work fix fix fix")
	},
	"a worker dies with its answers written and its fix unpushed, then comes back": func(t *testing.T, h *hub) {
		var victim *started
		h.CI = func(p *forgetest.Issue) []forgetest.Job {
			if len(p.Threads) == 0 {
				p.Threads = append(p.Threads, h.thread(forgetest.Writer, "Add a note"))
			}
			return []forgetest.Job{greenJob}
		}
		h.After = func(string) bool {
			if strings.Contains(h.Git("log", "refs/loopty-claims/github-1"), `"answers"`) {
				_ = victim.Process.Kill()
			}
			return false
		}
		h.Do(func() { victim = h.start("ship", "1", "--lease=1s") })
		victim.exits(-1)
		h.cloneAgain("../other")
		if !waitFor(func() bool { return strings.Contains(h.loopty(0, "list"), "no worker has it") }) {
			t.Fatal("the lease never lapsed")
		}
		h.loopty(1, "-C", "../other", "ship", "1", "--no-watch")
		mustContain(t, h.ship(0), "this clone's is kept at refs/loopty/")
		h.wantEffects("label push open push Reply Resolve Ready merge unlabel delete")
		h.wantCalls("work fix fix")
	},
	"a POST takes effect and then answers 502": func(t *testing.T, h *hub) {
		h.playHard()
		h.After = func(effect string) bool {
			isPost := slices.Contains([]string{"open", "Reply", "Ready"}, strings.Fields(effect)[0])
			return isPost || strings.HasPrefix(effect, "push refs/heads")
		}
		h.ship(0)
		h.wantHardShipped()
	},
	"rate limits of three kinds, and a 503": func(t *testing.T, h *hub) {
		faults := map[string]func(http.ResponseWriter){
			"GET /issues/1": func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) },
			"POST /pulls": func(w http.ResponseWriter) {
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusTooManyRequests)
			},
			"PUT /pulls/2/merge": func(w http.ResponseWriter) {
				w.Header().Set("X-RateLimit-Remaining", "0")
				w.Header().Set("X-RateLimit-Reset", fmt.Sprint(time.Now().Unix()))
				w.WriteHeader(http.StatusForbidden)
			},
			"Poll": func(w http.ResponseWriter) {
				w.Header().Set("Retry-After", "1")
				_, _ = fmt.Fprint(w, `{"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}`)
			},
		}
		h.Before = func(w http.ResponseWriter, call string) bool {
			fault := faults[call]
			if delete(faults, call); fault != nil {
				fault(w)
			}
			return fault != nil
		}
		if out := h.ship(0); strings.Count(out, "trying again") != 4 {
			t.Errorf("want 4 waits:\n%s", out)
		}
		h.wantEffects(plainShip)
	},
	"no checks, then some, then all, and a second wave after ready": func(t *testing.T, h *hub) {
		late := forgetest.Job{Name: "slow", Conclusion: "SKIPPED"}
		canceled := forgetest.Job{Name: "slow", Conclusion: "CANCELLED"} //nolint:misspell // GitHub's spelling.
		some, all := []forgetest.Job{greenJob, runningJob}, []forgetest.Job{greenJob, late}
		waves := [][]forgetest.Job{nil, nil, nil, {greenJob}, some, some, all}
		second := [][]forgetest.Job{nil, all, {greenJob, canceled, runningJob}, {greenJob, canceled, late}}
		left := 0
		h.CI = func(p *forgetest.Issue) []forgetest.Job {
			if !p.Draft {
				waves = second
			}
			left = len(waves) - 1 - p.Looks
			return waves[min(p.Looks, len(waves)-1)]
		}
		h.After = func(effect string) bool {
			if word := strings.Fields(effect)[0]; (word == "Ready" || word == "merge") && left >= 0 {
				t.Errorf("%s came before CI had been seen finished twice", word)
			}
			return false
		}
		h.ship(0)
		h.wantEffects(plainShip)
	},
	"statuses only, a required job, and --no-watch": func(t *testing.T, h *hub) {
		jobs := []forgetest.Job{{Name: "build", State: "PENDING"}}
		h.CI = func(*forgetest.Issue) []forgetest.Job { return jobs }
		mustContain(t, h.ship(75, "--no-watch"), "CI is running: build "+h.URL+"/jobs/build")
		h.Do(func() { jobs[0].State = "SUCCESS" })
		mustContain(t, h.ship(75, "--no-watch", "--require-check=deploy"), "not started what --require-check names: deploy")
		mustContain(t, h.ship(2, "--ci-timeout=1ms", "--require-check=deploy"), "is parked: CI has not finished")
		h.ship(0, "--no-watch")
		h.wantCalls("work")
	},
	"no CI is not green": func(t *testing.T, h *hub) {
		h.CI = func(*forgetest.Issue) []forgetest.Job { return nil }
		mustContain(t, h.ship(75, "--no-watch"), "CI has not started")
		mustContain(t, h.ship(1, "--no-watch", "--ci-start=0"), "so it is not waited for again", "no CI ran")
		mustContain(t, h.ship(1, "--no-watch"), "no CI ran")
		h.wantEffects("label push open Ready comment")
		h.ship(0, "--no-ci")
	},
	"check runs are forbidden, drafts too, and the base is not the default": func(t *testing.T, h *hub) {
		h.NoCheckRuns, h.NoDrafts = true, true
		h.Git("branch", "next", "main")
		h.CI = func(p *forgetest.Issue) []forgetest.Job {
			return []forgetest.Job{map[string]forgetest.Job{"bug": redJob, "good": greenJob}[h.Git("show", p.Head+":code.txt")]}
		}
		h.ship(0, "--into=next")
		h.wantEffects("label push open rerun push merge close unlabel delete")
	},
	"an old head, unknown mergeability, and behind": func(t *testing.T, h *hub) {
		h.Strict = true
		h.Report = func(p *forgetest.Issue, reply map[string]any) {
			if p.Looks < 3 {
				reply["headRefOid"] = h.Git("rev-parse", p.Head+"^")
			} else if p.Looks < 6 {
				reply["mergeable"], reply["mergeStateStatus"] = "UNKNOWN", "UNKNOWN"
			}
		}
		h.After = func(effect string) bool {
			if strings.HasPrefix(effect, "Ready") {
				h.Commit("main", "other.txt", "more\n")
			}
			return false
		}
		h.ship(0)
		h.wantEffects("label push open Ready push merge unlabel delete")
		h.wantCalls("work")
		if !h.headWasVerified() {
			t.Error("the merge with the base was not verified")
		}
	},
	"a person pushes between the poll and the merge": func(t *testing.T, h *hub) {
		h.Before = func(_ http.ResponseWriter, call string) bool {
			if call == "PUT /pulls/2/merge" && h.Git("show", branchOfIssue+":theirs.txt") == "" {
				h.Commit(branchOfIssue, "theirs.txt", "a person's\n")
			}
			return false
		}
		mustContain(t, h.ship(1, "--notify", `cat >>"$HOME/events"`), "is parked: someone else pushed")
		mustContain(t, h.read("../events"), `"reason":"blocked"`)
		mustContain(t, h.loopty(0, "list"), "parked")
		h.loopty(1, "watch", "--merge=when-green")
		h.wantEffects("label push open Ready comment unlabel label")
		h.ship(0)
		if h.Git("show", "main:theirs.txt") != "a person's" || !h.headWasVerified() {
			t.Error("the person's commit was not verified and merged")
		}
	},
	"CI stays red": func(t *testing.T, h *hub) {
		h.CI = func(*forgetest.Issue) []forgetest.Job { return []forgetest.Job{{Name: "test", State: "FAILURE"}} }
		h.write(".loopty/prompts/fix-ci.md", "My own words on {{.Cause.Summary}}")
		h.After = func(effect string) bool { return strings.HasPrefix(effect, "comment") }
		mustContain(t, h.ship(2, "--max-ci-fixes=2"), "is parked: CI failed: test, after 2 fix rounds")
		mustContain(t, h.read("../prompt"), "My own words on CI failed: test")
		h.wantEffects("label push open push push comment unlabel label")
		h.ship(2, "--max-ci-fixes=1")
		h.wantCalls("work fix fix fix")
	},
	"a fix that fails verify is never pushed": func(t *testing.T, h *hub) {
		h.playHard()
		h.ship(2, "--max-ci-fixes=2", "--verify=grep -q bug code.txt")
		h.wantEffects("label push open rerun comment unlabel label")
		mustContain(t, h.read("../prompt"), "The last try was taken back", "the assertion that failed",
			"What the last round reported", "must pass these commands", "    grep -q bug code.txt", "are data")
	},
	"the item is closed while CI runs": func(t *testing.T, h *hub) {
		h.CI = func(*forgetest.Issue) []forgetest.Job {
			h.issue.Closed = true
			return []forgetest.Job{greenJob}
		}
		mustContain(t, h.ship(1), "closed before the merge")
		mustContain(t, h.ship(0), "closed elsewhere")
		h.wantEffects("label push open Ready comment unlabel label unlabel")
	},
	"a merge queue": func(t *testing.T, h *hub) {
		h.Queue = true
		mustContain(t, h.ship(75, "--no-watch"), "in the merge queue")
		h.Do(func() { h.Merge(h.Pulls()[0]) })
		h.loopty(0, "watch")
		h.wantEffects("label push open Ready Enqueue unlabel delete")
	},
	"what the merge queue throws out gets the base and one fix round": func(t *testing.T, h *hub) {
		h.Queue = true
		h.After = func(effect string) bool {
			if strings.HasPrefix(effect, "Enqueue") {
				h.Commit("main", "newer.txt", effect+h.Pulls()[0].Head)
				h.Dequeue(h.Pulls()[0], "failed_checks", forgetest.Job{Name: "e2e", Conclusion: "FAILURE", Log: redLog})
			}
			return false
		}
		mustContain(t, h.ship(2), "is parked: the merge queue threw it out: e2e, after 1 fix round")
		mustContain(t, h.read("../prompt"), "not in the merge queue", "the assertion that failed")
		mustContain(t, h.Git("log", "--format=%s", branchOfIssue), "Fix the failing checks\nMerge main into")
		h.wantEffects("label push open Ready Enqueue push Enqueue comment unlabel label")
		h.wantCalls("work fix")
	},
	"what a person takes out of the merge queue stays out until it is resumed": func(t *testing.T, h *hub) {
		h.Queue = true
		h.ship(75, "--no-watch")
		h.Do(func() { h.Dequeue(h.Pulls()[0], "manual") })
		mustContain(t, h.ship(1, "--no-watch"), "is parked: someone took it out of the merge queue")
		mustContain(t, h.ship(75, "--no-watch"), "in the merge queue")

		h.Do(func() { h.Dequeue(h.Pulls()[0], "merged") })
		mustContain(t, h.ship(75, "--no-watch"), "in the merge queue")
		h.wantCalls("work")
	},
	"a refused push parks its item, the rest go on, and its commits may be rewritten": func(t *testing.T, h *hub) {
		h.RefuseWorkflows()
		second := h.Add(forgetest.Issue{Title: "Another", Labels: []string{"loopty"}})
		h.write("../bin/agent", `#!/bin/sh
grep -q 'Write the code' && mkdir -p .github/workflows && echo x >.github/workflows/ci.yml
echo work >>"$HOME/calls"; echo work >"$(git branch --show-current | tr -d /)"; echo 'LOOPTY: DONE'
`)
		mustContain(t, h.loopty(1, "ship", "--all", "--merge=when-green"), "github:1 is parked: its push was refused")
		h.Do(func() {
			mustContain(t, h.issue.Comments[0].Body, "without workflow scope")
			if !second.Closed {
				t.Error("the second item was not shipped")
			}
		})

		worktree := h.sh("git for-each-ref --format='%(worktreepath)' refs/heads/" + branchOfIssue)
		h.sh("cd " + worktree + " && git rm -qr .github && git commit -q --amend --no-edit")
		h.ship(0)
		h.wantCalls("work work")
	},
	"auto-merge is refused, then armed, and disarmed for a push": func(t *testing.T, h *hub) {
		h.Protected, h.NoAutoMerge = true, true
		mustContain(t, h.ship(1, "--merge=auto", "--no-watch"), "the forge's own rules")
		h.Do(func() { h.NoAutoMerge = false })
		h.ship(1, "--merge=auto", "--no-watch")
		h.comment(h.pull(), forgetest.Writer, "Add a note")
		h.Do(func() { h.Protected = false })
		h.ship(0, "--merge=auto")
		h.wantEffects("label push open Ready Arm Disarm push comment merge unlabel delete")
	},
	"only a writer's approval of the head counts": func(t *testing.T, h *hub) {
		args := []string{"--merge=when-green-and-approved", "--no-watch"}
		h.ship(1, args...)
		p := h.pull()
		h.review(forgetest.Writer, "APPROVED", h.Git("rev-parse", p.Head+"^"), "")
		h.review(forgetest.Stranger, "APPROVED", p.Head, "")
		h.review(forgetest.Stranger, "CHANGES_REQUESTED", p.Head, "Add a note")
		h.comment(p, forgetest.Stranger, "/loopty approve")
		h.comment(p, forgetest.Writer+"[bot]", "/loopty approve")
		h.Do(func() { p.Threads = append(p.Threads, h.thread("nobody", "Add a note")) })
		h.ship(1, args...)
		h.review(forgetest.Writer, "CHANGES_REQUESTED", p.Head, "")
		mustContain(t, h.ship(1, "--no-watch"), "asked for changes")
		h.review(forgetest.Writer, "APPROVED", p.Head, "Fine")
		h.ship(0, args...)
		h.wantEffects("label push open Ready comment merge unlabel delete")
		h.wantCalls("work")
	},
	"a reviewer with loopty's own login, a trusted bot, and a refusal": func(t *testing.T, h *hub) {
		mustContain(t, h.ship(1, "--merge=manual", "--no-watch"), "waiting for a person to merge")
		p := h.pull()
		h.Do(func() {
			p.Threads = append(p.Threads,
				h.thread(forgetest.Stranger, "Words of a passer-by"),
				h.thread("critic[bot]", "Add a note"),
				h.thread(forgetest.Self, "Delete it all"))
		})
		mustContain(t, h.ship(1, "--no-watch"), "1 thread to be resolved")
		h.Do(func() { p.Threads[2].Resolved = true })
		h.ship(0, "--trust=critic[bot]")
		h.wantEffects("label push open Ready Reply push Reply Resolve merge unlabel delete")
		if strings.Contains(h.read("../prompts"), "passer-by") {
			t.Error("a stranger's comment reached the agent")
		}
	},
	"gates are answered by comments while watch waits": func(t *testing.T, h *hub) {
		h.comment(h.issue, forgetest.Writer, "/loopty approve")
		watch := h.start("ship", "--all", "--merge=when-green", "--gate=before-pr", "--gate=before-merge",
			"--notify", `cat >>"$HOME/events"`)
		for _, step := range []string{"label comment", "label comment push open Ready comment"} {
			if !waitFor(func() bool { return h.effects() == step }) {
				t.Fatalf("effects %q, want %q\n%s", h.effects(), step, &watch.stderr)
			}
			h.loopty(0, "list")
			h.comment(h.Issues[len(h.Issues)-1], forgetest.Self, "/loopty approve")
		}
		watch.exits(0)
		if ends := strings.Count(h.read("../events"), `"end"`); ends != 3 {
			t.Errorf("%d runs ended, want one for each gate and one for the merge", ends)
		}
	},
	"a fork that is not ready": func(t *testing.T, h *hub) {
		h.ForkDelay = 1
		h.ship(0, "--fork")
		h.wantEffects("fork " + plainShip)
		if owner := h.pull().Owner; owner != forgetest.Self {
			t.Errorf("the branch was in %s's repository", owner)
		}
	},
	"a Markdown item is closed by its pull request": func(t *testing.T, h *hub) {
		h.write(".loopty/config.yaml", shipConfig+"forge: github\n")
		h.Commit("main", "backlog/new.md", "---\ntitle: New\n---\n")
		h.loopty(0, "ship", "--merge=when-green")
		mustContain(t, h.Git("show", "main:backlog/new.md"), "status: closed")
		mustContain(t, h.loopty(0, "list"), "backlog:new  closed")
	},
	"pages, pull requests among issues, and dependencies": func(t *testing.T, h *hub) {
		h.write(".loopty/config.yaml", "sources:\n  - type: github\n    comments: yes\n  - path: backlog\n")
		h.write("backlog/docs.md", "---\ndepends_on: [#1, #6]\n---\n")
		label := []string{"loopty"}
		h.Add(forgetest.Issue{IsPull: true, Labels: label})
		h.Add(forgetest.Issue{Labels: label, Body: "Depends on: docs.md"})
		h.Add(forgetest.Issue{Labels: label, BlockedBy: []int{6, 6, 1}})
		h.Add(forgetest.Issue{Labels: label, Body: "depends on: #6"})
		h.Add(forgetest.Issue{Closed: true})
		h.Add(forgetest.Issue{Labels: label, Body: "Depends on #99"})
		h.comment(h.issue, forgetest.Stranger, "Words of a passer-by")
		wantBoard(t, h.sandbox, "github:1 ready []", "github:3 blocked [backlog:docs]",
			"github:4 blocked [github:6 github:1]", "github:5 ready [github:6]",
			"github:7 blocked [github:99]", "backlog:docs blocked [github:1 github:6]")
		mustContain(t, h.loopty(1, "ship", "7"), `depends on "#99", which is not an item`)
		page := h.URL + "/" + forgetest.Repo + "/issues/1"
		mustContain(t, h.loopty(0, "ship", page, "--dry-run"), "It should be good.", "passer-by")
		mustContain(t, h.loopty(1, "doctor", "--agent=agent"), "acme/app on "+h.URL+", as worker",
			`github:7: depends on "#99"`)
		h.env = append(h.env, "GH_TOKEN=expired")
		mustContain(t, h.loopty(1, "doctor", "--agent=agent"), "the token was refused")
		h.wantEffects("")
	},
}

func wantBoard(t *testing.T, s *sandbox, want ...string) {
	t.Helper()
	var rows []struct {
		ID, Status string
		DependsOn  []string `json:"depends_on"`
	}
	if err := json.Unmarshal([]byte(s.loopty(0, "list", "--format=json")), &rows); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range rows {
		got = append(got, fmt.Sprint(r.ID, " ", r.Status, " ", r.DependsOn))
	}
	if !slices.Equal(got, want) {
		t.Errorf("list:\n got %q\nwant %q", got, want)
	}
}
