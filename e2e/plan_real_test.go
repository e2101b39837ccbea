//go:build real

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"loopty/e2e/modeltest"
)

var namedTask = regexp.MustCompile(`Do this one, and no other:\s+> Write (part-\d)`)

// doesTheNamedTask breaks part 3 on its first try, and hangs on its first try at part 6, having ticked both.
func doesTheNamedTask(r modeltest.Request) modeltest.Step {
	match := namedTask.FindStringSubmatch(r.Text)
	if match == nil || r.Turn > 0 {
		// The closing message is as long as a wrap-up reads whole.
		details := strings.Repeat("- a detail of what was done and why it was\n", 138)
		return modeltest.Step{Text: "CAUSE-AT-THE-TOP\n" + details}
	}

	return modeltest.Step{Shell: fmt.Sprintf(`task=%s
echo done >$task
sed "s/\[ \] Write $task/[x] Write $task/" plan.md >ticked && mv ticked plan.md
case $task in
part-3) if test -e broken; then rm broken; else touch broken; fi ;;
part-6) test -e ../asleep || { echo $$ >../asleep; exec sleep 600; } ;;
esac`, match[1])}
}

func TestRealClaudeFinishesAPlan(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serveModel(doesTheNamedTask)
	s.sh(`{ echo '# Eight parts'; for n in 1 2 3 4 5 6 7 8; do echo "- [ ] Write part-$n"; done; } >plan.md`)
	s.sh("git add plan.md && git commit -q -m Plan")
	args := []string{"plan.md", "--verify", "test ! -e broken"}

	killed := s.start(args...)
	if !waitFor(func() bool { return s.status().Iterations >= 3 }) {
		t.Fatal("the run did not get to its third iteration")
	}
	s.await("../asleep")
	_ = killed.Process.Kill()
	killed.exits(-1)
	mustContain(t, s.loopty(0, args...), "every task is ticked")

	var outcomes []string
	for _, e := range s.journal() {
		outcomes = append(outcomes, e.Outcome)
	}

	// The last entry is the review of done.
	want := strings.Fields("kept kept carried kept kept kept carried kept kept kept unchanged")
	if !slices.Equal(outcomes, want) {
		t.Errorf("the outcomes are %q, want %q", outcomes, want)
	}

	for n := 1; n <= 8; n++ {
		commit := s.sh(fmt.Sprintf("git show --format= HEAD~%d", 8-n))
		mustContain(t, commit, fmt.Sprintf("+- [x] Write part-%d", n), fmt.Sprintf("+++ b/part-%d", n))
		if strings.Count(commit, "\n+- [x]") != 1 || strings.Contains(commit, "broken") {
			t.Errorf("the commit of task %d holds more:\n%s", n, commit)
		}
	}
	if left := s.sh("git status --short"); left != "" {
		t.Errorf("the checkout is not clean:\n%s", left)
	}

	for _, r := range slices.DeleteFunc(server.Requests(), func(r modeltest.Request) bool { return !asksForWrapup(r) }) {
		t.Logf("a wrap-up of %d bytes", len(r.Body))
		if len(r.Body) > 10_000 || !r.Has("CAUSE-AT-THE-TOP") {
			t.Error("want the whole closing message, in at most 10 KB")
		}
	}
}
