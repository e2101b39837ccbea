package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"loopty/e2e/forgetest"
)

// askingAgent asks until it has been told the colour, and finds nothing to fix in red CI.
const askingAgent = `#!/bin/sh
cat >"$HOME/prompt"; cat "$HOME/prompt" >>"$HOME/prompts"; echo "$LOOPTY_ROLE" >>"$HOME/calls"
if [ "$LOOPTY_ROLE" = fix ]; then
	echo 'The runner lost its network.'
elif grep -q 'Make it blue' "$HOME/prompt"; then
	echo blue >code.txt; printf 'Paint it\nThis fixes #99 too.\nLOOPTY: DONE\n'
else
	printf 'Two colours are in use.\nLOOPTY: BLOCKED Which colour?\n'
fi
`

// lastComment returns the latest on an issue or a pull request.
func (h *hub) lastComment(on *forgetest.Issue) (body string) {
	h.Do(func() {
		if n := len(on.Comments); n > 0 {
			body = on.Comments[n-1].Body
		}
	})
	return body
}

// teamCases are about what a team can do with nothing but the forge.
var teamCases = hubCases{
	"a question is answered on the ticket, and another clone carries on": func(t *testing.T, h *hub) {
		h.write("../bin/agent", askingAgent)
		h.ship(1)
		mustContain(t, h.lastComment(h.issue), "Which colour?", "Two colours are in use.", "can answer or comment")

		h.comment(h.issue, forgetest.Stranger, "Make it red, says a passer-by")
		h.comment(h.issue, forgetest.Stranger, "/loopty retry")
		h.loopty(1, "watch")
		h.wantCalls("work")

		h.comment(h.issue, forgetest.Writer, "Make it blue.")
		h.cloneAgain("../other")
		h.loopty(0, "watch", "../other", "--merge=when-green")
		h.wantCalls("work work")

		mustContain(t, h.read("../prompt"), "maintainer says: Make it blue.", "Which colour?")
		mustContain(t, h.pull().Body, "## Decisions", "Make it blue.", "This fixes #&#8288;99 too.")
		if strings.Contains(h.read("../prompts"), "passer-by") {
			t.Error("a stranger's comment reached the agent")
		}
	},
	"an answer settles one question of a spec's interview, and not the next": func(t *testing.T, h *hub) {
		h.write("../bin/agent", `#!/bin/sh
grep -q 'Make it blue' && echo 'LOOPTY: BLOCKED Which shade?' || echo 'LOOPTY: BLOCKED Which colour?'
echo "$LOOPTY_ROLE" >>"$HOME/calls"
`)
		h.ship(1, "--flow=spec")
		mustContain(t, h.lastComment(h.issue), "Which colour?", "can answer")

		h.comment(h.issue, forgetest.Writer, "Make it blue.")
		h.loopty(1, "watch")
		mustContain(t, h.lastComment(h.issue), "Which shade?", "can answer")
		h.wantCalls("interview interview")
	},
	"a fix round's question is answered on the pull request": func(t *testing.T, h *hub) {
		h.write("../bin/agent", `#!/bin/sh
if [ "$LOOPTY_ROLE" = work ]; then echo bug >code.txt; echo 'LOOPTY: DONE'
elif grep -q 'maintainer says: Drop it'; then echo good >code.txt; echo Dropped.
else echo 'LOOPTY: BLOCKED Keep the old format?'; fi
`)
		h.CI = func(p *forgetest.Issue) []forgetest.Job {
			return []forgetest.Job{map[string]forgetest.Job{"bug": redJob, "good": greenJob}[h.Git("show", p.Head+":code.txt")]}
		}
		h.ship(1)
		mustContain(t, h.lastComment(h.pull()), "Keep the old format?", "can answer")

		h.comment(h.pull(), forgetest.Writer, "Drop it.")
		h.loopty(0, "watch", "--merge=when-green")
		mustContain(t, h.lastComment(h.pull()), "Dropped.")
	},
	"a question on a file gets an issue of its own": func(t *testing.T, h *hub) {
		h.write("../bin/agent", askingAgent)
		h.write(".loopty/config.yaml", shipConfig+"forge: github\n")
		h.Commit("main", "backlog/paint.md", "# Paint it\n")
		h.loopty(1, "ship")
		mustContain(t, h.lastComment(h.Issues[1]), "Which colour?")

		h.comment(h.Issues[1], forgetest.Writer, "/loopty retry Make it blue")
		h.loopty(0, "watch", "--merge=when-green")
		h.wantEffects("issue comment push open Ready merge close delete")
	},
	"a round that changes nothing parks, and a retry takes in a teammate's push": func(t *testing.T, h *hub) {
		h.write("../bin/agent", askingAgent)
		h.issue.Body = "Make it blue."
		h.showJobs(redJob)

		watch := h.start("watch", "--pick", "--merge=when-green", "--poll=200ms")
		watch.says("is parked: CI failed: test, and the agent changed nothing")
		p := h.pull()
		mustContain(t, h.lastComment(p), "The runner lost its network.", "/loopty retry")

		h.Do(func() {
			h.Commit(branchOfIssue, "theirs.txt", "a teammate's\n")
			p.Body = "A teammate's words.\r\n" + p.Body
		})
		h.showJobs(greenJob)
		h.comment(p, forgetest.Writer, "/loopty retry")
		watch.says("is merged into origin/main and closed")
		watch.signal(syscall.SIGINT)
		watch.exits(130)

		h.wantCalls("work fix")
		mustContain(t, h.Git("show", "main:theirs.txt"), "a teammate's")
		mustContain(t, p.Body, "A teammate's words.", "- Change theirs.txt", "judged "+p.Head[:7])
	},
	"talk does not resume a run that a person has taken over": func(_ *testing.T, h *hub) {
		h.ship(1, "--merge=manual", "--no-watch")
		h.Do(func() { h.Commit(branchOfIssue, "theirs.txt", "a teammate's\n") })
		h.ship(1, "--no-watch")

		h.comment(h.pull(), forgetest.Writer, "I am taking this over.")
		h.loopty(1, "watch", "--merge=when-green")
		h.wantEffects("label push open Ready comment unlabel label")
	},
	"labels come with the draft, and reviewers when it is ready": func(t *testing.T, h *hub) {
		args := []string{"--pr-label=agent", "--pr-reviewer=stranger", "--pr-reviewer=@maintainer", "--pr-reviewer=acme/core"}
		mustContain(t, h.ship(1, append(args, "--merge=manual", "--no-watch")...), "--pr-reviewer stranger: ")
		h.ship(0, args...)

		h.wantEffects("label push open label Ready invite invite merge unlabel delete")
		p := h.pull()
		if got := strings.Join(slices.Concat(p.Labels, p.Reviewers), " "); got != "agent maintainer core" {
			t.Errorf("the labels and reviewers are %q", got)
		}
	},
	"a maintainer is heard by a token that may not see permissions": func(t *testing.T, h *hub) {
		h.Forbidden = []string{"GET /collaborators/"}
		args := []string{"--fork", "--merge=manual", "--no-watch"}
		h.ship(1, args...)

		p := h.pull()
		h.Do(func() {
			p.Threads = append(p.Threads, h.thread(forgetest.Writer, "Add a note"), h.thread(forgetest.Stranger, "No"))
		})
		mustContain(t, h.ship(1, args...), "answered 1 review comment")
	},
	"labels choose the order and the flow, and a refused dependency blocks": func(t *testing.T, h *hub) {
		h.Add(forgetest.Issue{Labels: []string{"loopty", "priority: high", "loopty:spec"}})
		h.Add(forgetest.Issue{Labels: []string{"loopty"}, Body: "Blocked by #4"})
		h.Add(forgetest.Issue{Closed: true})
		h.Forbidden = []string{"GET /issues/4"}

		wantBoard(t, h.sandbox, "github:2 ready []", "github:1 ready []", "github:3 blocked [github:4]")
		mustContain(t, h.loopty(0, "list"), `depends on "#4", which cannot be read`)
		mustContain(t, h.loopty(0, "ship", "--dry-run"), "specs/github-2")
		mustContain(t, h.loopty(0, "ship", "--dry-run", "--flow=goal"), "The text above is backlog item github:2")
	},
}

func TestShipJiraQuestionAndAWorkflowThatMustBeStarted(t *testing.T) {
	t.Parallel()

	ticket := &forgetest.Ticket{Key: "APP-2", Summary: "Paint it", Priority: "High"}
	jira := forgetest.NewJira(t, true, &forgetest.Ticket{Key: "APP-1", Priority: "Medium"}, ticket)
	jira.Transitions = []string{forgetest.Drop, forgetest.Start}
	say := func(author, body string) {
		jira.Lock()
		defer jira.Unlock()
		ticket.Comments = append(ticket.Comments, forgetest.Comment{Author: author, Body: body})
	}

	s := newSandbox(t)
	s.env = append(s.env, "JIRA_TOKEN="+forgetest.JiraToken, "JIRA_EMAIL="+forgetest.JiraEmail)
	s.write("../bin/agent", askingAgent)
	s.write(".loopty/config.yaml", jiraConfig(jira, ""))

	mustContain(t, s.loopty(1, "ship"), "jira:APP-2 is parked")
	say(forgetest.Stranger, "Make it blue")
	mustContain(t, ticket.Comments[0].Body, "{noformat}", "Which colour?", "{{/loopty retry}}", "\n(loopty parked ")
	s.loopty(1, "watch")

	say(forgetest.Writer, "Make it blue")
	s.loopty(0, "watch")
	mustContain(t, strings.Join(jira.Effects, ", "), "APP-2 Start work, APP-2 Finish")
}

func TestShipAllFindsPathsFromWhereItWasStarted(t *testing.T) {
	t.Parallel()

	s := newSandbox(t)
	s.write(".loopty/config.yaml", "no-wrapup: yes\nmerge: when-green\n")
	s.write("backlog/a.md", "Do it.\n")
	s.sh("git add -A && git commit -qm Backlog")
	s.write("tools/agent.sh", "#!/bin/sh\necho $1 >done.txt; echo 'LOOPTY: DONE'\n")

	s.loopty(0, "-C", "tools", "ship", "--all", "--agent=./agent.sh found")
	mustContain(t, s.read("done.txt"), "found")
}
