package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"loopty/e2e/forgetest"
)

// tddSandbox holds the project and the scripted agent of testdata/tdd.
func tddSandbox(t *testing.T) *sandbox {
	s := newSandbox(t)
	testdata, _ := filepath.Abs("testdata")
	s.env = append(s.env, "TESTDATA="+testdata, "SLICES=1", "LOOPTY_AGENT="+filepath.Join(testdata, "tdd", "agent.sh"))
	s.sh(`cp -R "$TESTDATA/tdd/project/." . && git add -A && git commit -qm Project`)
	return s
}

// Every agent call, command and commit hook is a step, at the end of which loopty can be killed.
func TestTDDKilledAtEachStep(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, killAt int) (branch string, steps int) {
		s := tddSandbox(t)
		s.write("../bin/step", fmt.Sprintf(`#!/bin/sh
echo step >>"$HOME/steps"
[ "$(grep -c . "$HOME/steps")" = %d ] || exit 0
until [ -s "$HOME/pid" ]; do sleep 0.1; done
kill -9 "$(cat "$HOME/pid")"
`, killAt))
		for _, role := range []string{"plan", "red", "green", "fix", "docs", "review"} {
			s.write("../agent/after-"+role, "step\n")
		}
		s.write("../agent/fix", "grep -q fixed lib.sh || echo '# fixed' >>lib.sh\n")
		s.write("../agent/review", "if asks 'Only slice' && ! grep -q fixed lib.sh; then reject; else review; fi\n")
		s.write(".git/hooks/pre-commit", "#!/bin/sh\nstep\n")
		s.write(".git/hooks/post-commit", "#!/bin/sh\nstep\n")
		args := []string{"feature", "Multiply", "--test", "step; sh run.sh", "--verify", "step"}
		if killAt > 0 {
			p := s.start(args...)
			s.write("../pid", strconv.Itoa(p.Process.Pid))
			p.exits(-1)
		}
		s.loopty(0, args...)
		return s.sh(`git branch --list 'loop/*' | grep -c . && git log --format='%s %T' --branches ^main`), strings.Count(s.read("../steps"), "\n")
	}
	want, steps := run(t, 0)
	mustContain(t, want, "1\nAnswer the review of: Add times1 ", "\nAdd times1 ")
	for step := 1; step <= steps; step++ {
		t.Run(strconv.Itoa(step), func(t *testing.T) {
			t.Parallel()
			if got, _ := run(t, step); got != want {
				t.Errorf("the branch is\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestTDDShipsAnIssueAsAPullRequest(t *testing.T) {
	t.Parallel()
	s, github := tddSandbox(t), forgetest.NewGitHub(t)
	github.Add(forgetest.Issue{Title: "Multiply", Body: "Numbers should be multiplied."})
	mustContain(t, s.loopty(1, "feature", "Multiply", "--ship", "pr"), "a pull request needs a remote")
	s.sh("git remote add origin " + github.URL + "/" + forgetest.Repo + ".git && git push -qf " + github.Dir() + " main")
	s.write(".loopty/config.yaml", "forge: github\n")
	s.write("../agent/after-red", `echo "$GH_TOKEN$GITHUB_TOKEN$GH_ENTERPRISE_TOKEN" >"$HOME/token"`)
	s.env = append(s.env, "GH_TOKEN="+forgetest.Token, "GH_ENTERPRISE_TOKEN="+forgetest.Token)

	s.loopty(0, "feature", "#1")
	mustContain(t, s.read("../prompt-1-plan"), "Numbers should be multiplied.")
	github.Do(func() {
		if len(github.Effects) > 0 {
			t.Errorf("without --ship: %q", github.Effects)
		}
	})
	for range 2 {
		mustContain(t, s.loopty(0, "feature", "#1", "--ship", "pr"), github.URL)
	}
	github.Do(func() {
		if pulls := github.Pulls(); len(pulls) != 1 || pulls[0].Merged || pulls[0].AutoMerge || !strings.Contains(pulls[0].Body, "| times1 multiplies by 1 |") {
			t.Errorf("want one open pull request with the criteria, got %+v", pulls)
		}
	})
	if token := s.read("../token"); token != "\n" {
		t.Errorf("the agent saw %q", token)
	}
}
