//go:build long

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestLongShipGitHub(t *testing.T) { playGitHub(t) }

func TestLongShipEightWorkersFiftyItems(t *testing.T) {
	t.Parallel()
	const workers, items = 8, 50
	s := newSandbox(t)
	s.write("../bin/agent", workerAgent)
	s.write(".loopty/config.yaml", "agent: agent\nno-wrapup: yes\nmerge: when-green\npoll: 1s\nlease: 20s\n")
	var want []string
	for n := 1; n <= items; n++ {
		needs := ""
		if want = append(want, strconv.Itoa(n)); n >= 3 {
			needs = fmt.Sprintf("item-%d, item-%d", n/2, n/3)
		}
		s.write(fmt.Sprintf("backlog/item-%d.md", n), fmt.Sprintf("---\ntitle: %d\ndepends_on: [%s]\n---\n", n, needs))
	}
	s.sh("git add -A && git commit -qm Backlog && git clone -q --bare . ../origin.git")
	s.sh("git -C ../origin.git config gc.auto 0")
	var running []*started
	for w := range workers {
		s.sh(fmt.Sprintf("git clone -q ../origin.git ../clone%d", w))
	}
	for w := range workers {
		s.env = append(slices.Clip(s.env), fmt.Sprint("WORKER=", w))
		running = append(running, s.start("-C", fmt.Sprint("../clone", w), "ship", "--all"))
	}

	var victim, child, agent int
	if _, err := fmt.Sscan(s.await("../victim/pids"), &victim, &child, &agent); err != nil {
		t.Fatal(err)
	}
	for _, pid := range []int{running[victim].Process.Pid, child, agent} {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	for _, worker := range slices.Delete(running, victim, victim+1) {
		worker.exits(0)
	}

	for what, command := range map[string]string{
		"built":   "cat ../calls",
		"merged":  "git -C ../origin.git log --format=%s --grep=Loopty-Merged main",
		"written": "git -C ../origin.git grep -h . main -- '*.txt'",
		"closed":  "git -C ../origin.git grep -l 'status: closed' main | tr -cd '0-9\\n'",
	} {
		if got := strings.Fields(s.sh(command + " | sort -n")); !slices.Equal(got, want) {
			t.Errorf("%s: %v, want each of %d once", what, got, items)
		}
	}
	if refs := s.sh("git -C ../origin.git for-each-ref --format='%(refname)'"); refs != "refs/heads/main" {
		t.Errorf("left on the remote:\n%s", refs)
	}
}
