package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"loopty/e2e/forgetest"
)

// Item N needs items N/2 and N/3, and its agent fails unless their files are there.
// The first agent on item 9 hangs, and says whose it is.
const workerAgent = `#!/bin/sh
n=$(git branch --show-current | sed 's/.*-//')
[ "$n" -lt 3 ] || cat "$((n / 2)).txt" "$((n / 3)).txt" >/dev/null || exit 1
if [ "$n" = 9 ] && mkdir "$HOME/victim" 2>/dev/null; then
	echo "$WORKER $PPID $$" >"$HOME/victim/pids"
	exec sleep 600
fi
echo "$n" | tee -a "$HOME/calls" >>"$n.txt"
printf 'Do it\nLOOPTY: DONE\n'
`

func TestShipClaimIsKeptByTheLivingAndLostByTheStalled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("../bin/agent", `#!/bin/sh
echo $WHO >who.txt
if [ $WHO = first ]; then echo x >"$HOME/began"; sleep 600; fi
echo 'LOOPTY: DONE'
`)
	s.write(".loopty/config.yaml", "agent: agent\nno-wrapup: yes\nmerge: when-green\npoll: 100ms\n")
	s.write("backlog/a.md", "Do it.\n")
	s.sh("git add -A && git commit -qm Backlog && git clone -q --bare . ../origin.git")
	s.sh("git remote add origin ../origin.git && git clone -q ../origin.git ../other")
	s.env = append(s.env, "WHO=first")
	first := s.start("ship", "a", "--lease=6s")
	s.await("../began")
	s.env = append(slices.Clip(s.env), "WHO=second")
	mustContain(t, s.loopty(75, "ship", "a"), "from this clone already")

	claim := func() string { return s.sh("git -C ../origin.git rev-parse refs/loopty-claims/backlog-a") }
	if was := claim(); !waitFor(func() bool { return claim() != was }) {
		t.Fatal("the lease was never renewed")
	}
	mustContain(t, s.loopty(75, "-C", "../other", "ship", "a"), "is claimed by worker")

	_ = first.Process.Signal(syscall.SIGSTOP)
	s.loopty(0, "-C", "../other", "ship", "--all")
	_ = first.Process.Signal(syscall.SIGCONT)
	mustContain(t, first.exits(75), "has passed to another worker")
	if who := s.sh("git -C ../origin.git show main:who.txt"); who != "second" {
		t.Errorf("main has the work of the %s", who)
	}
}

// jiraConfig ends in the list of sources.
func jiraConfig(jira *forgetest.Jira, done string) string {
	return "agent: agent\nno-wrapup: yes\nmerge: when-green\nsources:\n" +
		"- {type: jira, url: '" + jira.URL + "', jql: project = APP, done: '" + done + "'}\n"
}

// chainOfTickets has APP-10, APP-2 and APP-3 wait for each other, in that order, by each kind of link.
func chainOfTickets() []*forgetest.Ticket {
	first := &forgetest.Ticket{Key: "APP-10", Created: "2026-01-02T11:00:00.000+0200", Blocks: []string{"APP-2"}}
	first.Comments = []forgetest.Comment{{Author: forgetest.Writer, Body: "A remark"}}

	return []*forgetest.Ticket{
		{Key: "APP-3", Created: "2026-01-03T10:00:00.000+0000", DependsOn: []string{"APP-2"}},
		{Key: "APP-2", Created: "2026-01-02T10:00:00.000+0000", BlockedBy: []string{"APP-10"}},
		first,
	}
}

func TestShipJira(t *testing.T) {
	t.Parallel()
	for _, cloud := range []bool{true, false} {
		t.Run(fmt.Sprint("cloud=", cloud), func(t *testing.T) {
			t.Parallel()
			jira := forgetest.NewJira(t, cloud, chainOfTickets()...)
			s := newSandbox(t)
			s.write("../bin/agent", `#!/bin/sh
env >>"$HOME/seen"; cat >>"$HOME/seen"; git branch --show-current >>done.txt; echo 'LOOPTY: DONE'
`)
			s.write(".loopty/config.yaml", jiraConfig(jira, "")+"- path: backlog\n")
			s.write("backlog/last.md", "Depends on: "+jira.URL+"/browse/APP-3\n")
			if cloud {
				s.env = append(s.env, "JIRA_EMAIL="+forgetest.JiraEmail)
			}
			mustContain(t, s.loopty(1, "list"), "no token", "JIRA_TOKEN")
			s.env = append(s.env, "JIRA_TOKEN=expired")
			mustContain(t, s.loopty(1, "list"), "the token was refused")
			s.env = append(s.env, "JIRA_TOKEN="+forgetest.JiraToken)
			wantBoard(t, s, "jira:APP-10 ready []", "jira:APP-2 blocked [jira:APP-10]",
				"jira:APP-3 blocked [jira:APP-2]", "backlog:last blocked [jira:APP-3]")

			offer := func(names ...string) { jira.Lock(); jira.Transitions = names; jira.Unlock() }
			offer("Won't do")
			mustContain(t, s.loopty(1, "ship", "APP-10"), "no one transition closes it; Jira offers: Won't do")
			offer("Won't do", "Done")
			s.loopty(0, "ship", jira.URL+"/browse/APP-10")
			s.loopty(0, "ship", "--all")
			const want = "loop/jira-APP-10\nloop/jira-APP-2\nloop/jira-APP-3\nloop/backlog-last\n"
			if got := s.read("done.txt"); got != want {
				t.Errorf("shipped:\n%swant:\n%s", got, want)
			}
			mustContain(t, strings.Join(jira.Effects, ", "), "APP-2 +loopty:claimed, APP-2 Done, APP-2 -loopty:claimed, APP-3 +")
			if seen := s.read("../seen"); strings.Contains(seen, forgetest.JiraToken) || strings.Contains(seen, "A remark") {
				t.Error("the token or a comment reached the agent")
			}
		})
	}
}

func TestShipJiraTicketThatDoesNotReachDone(t *testing.T) {
	t.Parallel()
	jira := forgetest.NewJira(t, false, &forgetest.Ticket{Key: "APP-1", Summary: "First"})
	jira.Transitions = []string{forgetest.ToQA, forgetest.NeedsForm}
	s := newSandbox(t)
	s.env = append(s.env, "JIRA_TOKEN="+forgetest.JiraToken)
	s.write("../bin/agent", "#!/bin/sh\necho built >>done.txt; echo 'LOOPTY: DONE'\n")
	ship := func(want int, done, operand string) string {
		s.write(".loopty/config.yaml", jiraConfig(jira, done))
		return s.loopty(want, "ship", operand)
	}
	mustContain(t, ship(1, forgetest.NeedsForm, "--all"), "is parked: it is merged, but could not be closed",
		"Approver is required")
	mustContain(t, ship(1, forgetest.ToQA, "APP-1"), "is parked: it is merged, but its source still has it open")
	mustContain(t, ship(0, "In QA", "APP-1"), "merged into main and closed")
	if got := s.read("done.txt"); got != "built\n" {
		t.Errorf("the agent wrote %q, want it called once", got)
	}
}

func TestShipJiraGivesTheResolutionThatAWorkflowDemands(t *testing.T) {
	t.Parallel()
	ticket := &forgetest.Ticket{Key: "APP-1", Summary: "First"}
	jira := forgetest.NewJira(t, false, ticket)
	jira.Transitions = []string{forgetest.Drop, forgetest.Resolve}
	s := newSandbox(t)
	s.env = append(s.env, "JIRA_TOKEN="+forgetest.JiraToken)
	s.write("../bin/agent", "#!/bin/sh\necho built >>done.txt; echo 'LOOPTY: DONE'\n")
	s.write(".loopty/config.yaml", jiraConfig(jira, ""))

	s.loopty(0, "ship", "APP-1")
	if ticket.Resolution != "Fixed" {
		t.Errorf("the resolution is %q", ticket.Resolution)
	}
}

func TestWatchSeveralProjects(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("../bin/agent", "#!/bin/sh\necho \"$1\" >\"$(git branch --show-current | tr -d /)\"; echo 'LOOPTY: DONE'\n")
	agents := map[string]string{"one": "agent first", "two": "agent second", "broken": "claude\nagent-path: /missing"}
	for name, agent := range agents {
		s.write("../"+name+"/.loopty/config.yaml", "no-wrapup: yes\npoll: 50ms\nagent: "+agent+"\n")
		s.write("../"+name+"/backlog/a.md", "Do it.\n")
		s.sh("cd ../" + name + " && git init -q && git add -A && git commit -qm Start")
	}
	mustContain(t, s.loopty(0, "watch", "../one", "../two"), "no run is open")

	watch := s.start("watch", "../one", "../broken", "../two", "--pick", "-j2", "--merge=when-green")
	if got := s.await("../one/loopbacklog-a") + " " + s.await("../two/loopbacklog-a"); got != "first second" {
		t.Errorf("the agents were %s", got)
	}
	if !waitFor(func() bool { return strings.Contains(watch.stderr.String(), "for an item to become ready") }) {
		t.Fatalf("it never said that it is idle\n%s", &watch.stderr)
	}
	s.write("../two/backlog/b.md", "And this.\n")
	s.await("../two/loopbacklog-b")
	_ = watch.Process.Signal(syscall.SIGINT)
	if out := watch.exits(130); strings.Count(out, "broken is left alone") != 1 {
		t.Errorf("want one warning about the broken project:\n%s", out)
	}
}
