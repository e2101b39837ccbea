package e2e

import (
	"strings"
	"testing"

	"loopty/e2e/forgetest"
)

// tddSandbox holds the project and the scripted agent of testdata/tdd.
func tddSandbox(t *testing.T) *sandbox {
	s := newSandbox(t)
	testdata := inSource("e2e/testdata")
	s.env = append(s.env, "TESTDATA="+testdata, "SLICES=1", "LOOPTY_AGENT="+testdata+"/tdd/agent.sh")
	s.sh(`cp -R "$TESTDATA/tdd/project/." . && git add -A && git commit -qm Project`)
	return s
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
		pulls := github.Pulls()
		isOneOpen := len(pulls) == 1 && !pulls[0].Merged && !pulls[0].AutoMerge
		if !isOneOpen || !strings.Contains(pulls[0].Body, "| times1 multiplies by 1 |") {
			t.Errorf("want one open pull request with the criteria, got %+v", pulls)
		}
	})
	github.Do(func() { mustContain(t, github.Pulls()[0].Body, "Closes #1\n") })
	mustContain(t, s.sh("cat .loopty/runs/*/report.md"), "The pull request is "+github.URL)
	if token := s.read("../token"); token != "\n" {
		t.Errorf("the agent saw %q", token)
	}
}
