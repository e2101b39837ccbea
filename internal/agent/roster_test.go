package agent

import (
	"testing"
	"time"

	"loopty/internal/agent/clis"
	"loopty/internal/config"
	"loopty/internal/stage"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func rosterOf(a config.Agent) *Roster {
	a.Name = "claude"
	return NewRoster(&config.Loop{Basics: config.Basics{Model: "opus"}, Agent: a})
}

func wantPick(t *testing.T, r *Roster, role stage.Role, after time.Duration, want string) {
	t.Helper()
	if got := r.Pick(role, noon.Add(after)).Name(); got != want {
		t.Errorf("after %s, %s goes to %s, want %s", after, role, got, want)
	}
}

func limitFor(d time.Duration) clis.Failure {
	return clis.Failure{Kind: clis.Limit, ResetAt: noon.Add(d)}
}

func TestALimitHoldsUntilItsResetWhateverIsKept(t *testing.T) {
	r := rosterOf(config.Agent{Fallback: []string{"codex"}})

	r.main.Failed(limitFor(time.Hour), noon, 0)
	r.Kept()

	wantPick(t, r, stage.Work, 59*time.Minute, "codex")
	wantPick(t, r, stage.Wrapup, 59*time.Minute, "codex")
	wantPick(t, r, stage.Work, 61*time.Minute, "claude")
}

func TestWhenAllAreLimitedTheSoonestIsWaitedFor(t *testing.T) {
	r := rosterOf(config.Agent{Fallback: []string{"codex", "gemini"}})

	for i, hours := range []time.Duration{3, 1, 2} {
		r.All()[i].Failed(limitFor(hours*time.Hour), noon, 0)
	}

	wantPick(t, r, stage.Work, 0, "codex")
	if pause := r.Pick(stage.Work, noon).retryAt.Sub(noon); pause != time.Hour+time.Second {
		t.Errorf("waits %s", pause)
	}
}

func TestOnlyALastingOutageHandsOverUntilWorkIsKept(t *testing.T) {
	r := rosterOf(config.Agent{Fallback: []string{"codex"}})
	outage := clis.Failure{Kind: clis.Transient}

	for range lastingOutage {
		wantPick(t, r, stage.Work, 0, "claude")
		r.main.Failed(outage, noon, time.Hour)
	}
	wantPick(t, r, stage.Work, time.Minute, "codex")

	r.Kept()
	wantPick(t, r, stage.Work, time.Minute, "claude")
}

func TestAStallGoesDownTheLineOncePastThoseThatAreAway(t *testing.T) {
	r := rosterOf(config.Agent{Fallback: []string{"codex", "gemini", "opencode"}})
	r.All()[2].Failed(limitFor(time.Hour), noon, 0)

	for _, want := range []string{"codex", "opencode"} {
		if next := r.HandOver(stage.Work, noon); next == nil || next.Name() != want {
			t.Fatalf("handed over to %v, want %s", next, want)
		}
		wantPick(t, r, stage.Work, 0, want)
		wantPick(t, r, stage.Review, 0, "claude")
	}
	if next := r.HandOver(stage.Work, noon); next != nil {
		t.Errorf("handed over again, to %s", next.Name())
	}

	r.Kept()
	wantPick(t, r, stage.Work, 0, "claude")
}

func TestEachAgentGetsOnlyTheModelsThatAreMeantForIt(t *testing.T) {
	r := rosterOf(config.Agent{
		Fallback:  []string{"codex", "claude:sonnet", "opencode:local/small:8b", "ask --url http://localhost:1"},
		RoleAgent: []string{"review=gemini"},
		RoleModel: []string{"review=pro"},
	})

	for i, want := range [][3]string{
		{"opus", "pro", "haiku"},
		{"", "", ""},
		{"sonnet", "sonnet", "haiku"},
		{"local/small:8b", "local/small:8b", "local/small:8b"},
		{"", "", ""},
		{"", "pro", ""},
	} {
		var got [3]string
		for j, c := range []stage.Call{{Role: stage.Work}, {Role: stage.Review}, {Role: stage.Wrapup, Model: "haiku"}} {
			got[j], _ = r.Model(r.All()[i], c)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", r.All()[i].Name(), got, want)
		}
	}
}

func TestTheCheapModelIsGivenUpAfterARefusalOrTwoOutages(t *testing.T) {
	for kind, misses := range map[clis.FailureKind]int{clis.Fatal: 1, clis.Transient: 2} {
		r := rosterOf(config.Agent{})
		wrapup := stage.Call{Role: stage.Wrapup, Model: CheapModel}

		for range misses {
			if model, byDefault := r.Model(r.main, wrapup); model != CheapModel || !byDefault {
				t.Fatalf("gave up early, for %q", model)
			}
			r.main.missedCheapModel(clis.Failure{Kind: kind})
		}

		if model, _ := r.Model(r.main, wrapup); model != "opus" {
			t.Errorf("got %q, want the work model", model)
		}
	}
}
