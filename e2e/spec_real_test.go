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

// All that the actor says, runs or is told by a tool holds the mark.
const (
	actorsMark  = "ACTOR-ONLY"
	firstReview = "FIRST-REVIEW"
)

func isCritic(r modeltest.Request) bool { return r.Has("You are an independent critic") }

func isActor(r modeltest.Request) bool { return r.Has("Build what the spec below asks for") }

func scriptedInterviewer(r modeltest.Request) modeltest.Step {
	const write = `mkdir -p specs; printf '## Acceptance criteria\n1. Prints hello.\n' >specs/greeter.md
		echo 'Use sh.' >specs/greeter-decisions.md`
	return modeltest.Steps(modeltest.Step{Shell: write}, modeltest.Step{Text: "Written."})(r)
}

// scriptedActor gets it right once it has been reviewed, with a diff too large for a prompt.
func scriptedActor(r modeltest.Request) modeltest.Step {
	work := "echo 'echo hi' >greet.sh"
	if r.Has(firstReview) {
		work = "echo 'echo hello' >greet.sh; seq 40000 >table.txt"
	}

	return modeltest.Steps(
		modeltest.Step{Text: actorsMark + " thought", Shell: work + "; echo " + actorsMark + " output"},
		modeltest.Step{Text: actorsMark + " summary\n\n## How to use\n\nRun sh greet.sh."})(r)
}

// scriptedCritic runs the program, reads all that it can find, and spoils its checkout.
func scriptedCritic(r modeltest.Request) modeltest.Step {
	switch {
	case r.Turn == 0:
		return modeltest.Step{Shell: "echo RAN-$(sh greet.sh)-END; git log; " +
			"grep -r --exclude-dir=.git --exclude=table.txt '' .; echo vandal >greet.sh"}
	case r.Has("RAN-hi-END"):
		return modeltest.Step{Text: `{"verdict":"reject","criteria":[{"criterion":"1","verdict":"fail"}],"findings":[
			{"severity":"blocker","file":"greet.sh","line":1,"evidence":"Prints hi.","fix":"` + firstReview + `"}]}`}
	case r.Turn == 1:
		diff := regexp.MustCompile(`(?m)^/.*/review\.diff$`).FindString(r.Text)
		return modeltest.Step{Tool: "Read", Input: fmt.Sprintf(`{"file_path":%q,"offset":39000,"limit":1500}`, diff)}
	}

	const acceptance = `{"verdict":"accept","criteria":[{"criterion":"1","verdict":"pass"}]}`
	return modeltest.Step{Text: "```json\n" + acceptance + "\n```"}
}

// TestRealSpec takes Claude Code, with a scripted model, through a rejection to an acceptance.
// Nothing of the actor's may reach the critic.
func TestRealSpec(t *testing.T) {
	t.Parallel()
	server := modeltest.Start(t, func(r modeltest.Request) modeltest.Step {
		switch {
		case isActor(r):
			return scriptedActor(r)
		case isCritic(r):
			return scriptedCritic(r)
		}
		return scriptedInterviewer(r)
	})
	s := newSandbox(t)
	s.env = append(server.Env(t, s.home), "GIT_CONFIG_NOSYSTEM=1")

	out := s.loopty(0, "spec", "greeter", "--track-journal", "--verify", "sh greet.sh")
	mustContain(t, out, "rejected: 0 of 1", "Verdict: accepted", "Run sh greet.sh.")
	if got := s.sh("sh greet.sh; git status --porcelain"); got != "hello" {
		t.Errorf("the critic changed the tree: %s", got)
	}

	requests := server.Requests()
	isMarked := func(r modeltest.Request) bool { return isActor(r) && r.Has(actorsMark+" thought") }
	if !slices.ContainsFunc(requests, isMarked) {
		t.Fatal("the actor's conversation was not marked, so its absence would show nothing")
	}

	reviews := slices.DeleteFunc(requests, func(r modeltest.Request) bool { return !isCritic(r) })
	if len(reviews) != 5 {
		t.Fatalf("the critic made %d requests, want 5", len(reviews))
	}
	for i, r := range reviews {
		if strings.Contains(r.Body, actorsMark) || strings.Contains(r.Body, firstReview) || isActor(r) {
			t.Errorf("the critic's request %d holds the actor's conversation or an earlier review:\n%s", i+1, r.Text)
		}
	}
	mustContain(t, reviews[0].Text, "1. Prints hello.", "Use sh.", "+echo hi")
	mustContain(t, reviews[4].Text, "RAN-hello-END", "+40000")
}
