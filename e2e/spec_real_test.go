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

// TestRealSpec takes Claude Code, with a scripted model, through a rejection to an acceptance.
// All that the actor says, runs or is told by a tool is marked, and no mark may reach the critic.
func TestRealSpec(t *testing.T) {
	const mark, firstReview = "ACTOR-ONLY", "FIRST-REVIEW"
	isCritic := func(r modeltest.Request) bool { return r.Has("You are an independent critic") }
	isActor := func(r modeltest.Request) bool { return r.Has("Build what the spec below asks for") }
	diffFile := regexp.MustCompile(`(?m)^/.*/review\.diff$`)
	server := modeltest.Start(t, func(r modeltest.Request) modeltest.Step {
		switch {
		case isActor(r):
			work := "echo 'echo hi' >greet.sh"
			if r.Has(firstReview) {
				work = "echo 'echo hello' >greet.sh; seq 40000 >table.txt"
			}
			return modeltest.Steps(modeltest.Step{Text: mark + " thought", Shell: work + "; echo " + mark + " output"},
				modeltest.Step{Text: mark + " summary\n\n## How to use\n\nRun sh greet.sh."})(r)
		case !isCritic(r):
			return modeltest.Steps(modeltest.Step{Shell: `mkdir -p specs; printf '## Acceptance criteria\n1. Prints hello.\n' >specs/greeter.md
				echo 'Use sh.' >specs/greeter-decisions.md`}, modeltest.Step{Text: "Written."})(r)
		case r.Turn == 0:
			return modeltest.Step{Shell: "echo RAN-$(sh greet.sh)-END; git log; grep -r --exclude-dir=.git --exclude=table.txt '' .; echo vandal >greet.sh"}
		case r.Has("RAN-hi-END"):
			return modeltest.Step{Text: `{"verdict":"reject","criteria":[{"criterion":"1","verdict":"fail"}],
				"findings":[{"severity":"blocker","file":"greet.sh","line":1,"evidence":"Prints hi.","fix":"` + firstReview + `"}]}`}
		case r.Turn == 1:
			return modeltest.Step{Tool: "Read", Input: fmt.Sprintf(`{"file_path":%q,"offset":39000,"limit":1500}`, diffFile.FindString(r.Text))}
		}
		return modeltest.Step{Text: "```json\n" + `{"verdict":"accept","criteria":[{"criterion":"1","verdict":"pass"}]}` + "\n```"}
	})
	s := newSandbox(t)
	s.env = append(server.Env(t, s.home), "GIT_CONFIG_NOSYSTEM=1")
	mustContain(t, s.loopty(0, "spec", "greeter", "--track-journal", "--verify", "sh greet.sh"), "rejected: 0 of 1", "Verdict: accepted", "Run sh greet.sh.")
	if got := s.sh("sh greet.sh; git status --porcelain"); got != "hello" {
		t.Errorf("the critic changed the tree: %s", got)
	}

	requests := server.Requests()
	if !slices.ContainsFunc(requests, func(r modeltest.Request) bool { return isActor(r) && r.Has(mark+" thought") }) {
		t.Fatal("the actor's conversation was not marked, so its absence would show nothing")
	}
	reviews := slices.DeleteFunc(requests, func(r modeltest.Request) bool { return !isCritic(r) })
	if len(reviews) != 5 {
		t.Fatalf("the critic made %d requests, want 5", len(reviews))
	}
	for i, r := range reviews {
		if strings.Contains(r.Body, mark) || strings.Contains(r.Body, firstReview) || isActor(r) {
			t.Errorf("the critic's request %d holds the actor's conversation or an earlier review:\n%s", i+1, r.Text)
		}
	}
	mustContain(t, reviews[0].Text, "1. Prints hello.", "Use sh.", "+echo hi")
	mustContain(t, reviews[4].Text, "RAN-hello-END", "+40000")
}
