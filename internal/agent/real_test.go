//go:build real

package agent

import (
	"bytes"
	goflag "flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"loopty/e2e/modeltest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

var recordEvents = goflag.Bool("record", false, "save the real CLIs' streams in testdata")

var installed = []string{"claude", "codex", "gemini", "opencode"}

func serve(t *testing.T, steps ...modeltest.Step) *modeltest.Server {
	server := modeltest.Start(t, modeltest.Steps(steps...))
	server.Setenv(t)
	return server
}

// callReal makes a call, and under -record saves its events as testdata/NAME-FIXTURE.jsonl.
func callReal(t *testing.T, a *Agent, fixture string, c Call) Reply {
	t.Helper()
	if err := a.Find(c.Dir); err != nil {
		t.Fatal(err)
	}
	log := &text.Buffer{Limit: 1 << 20}
	if c.Log = log; c.Budget == 0 {
		c.Budget = 3 * time.Minute
	}
	reply, err := a.Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%+v\n%+v\n%s", reply, reply.Failure, text.Clip(log.String(), 6000))
	if *recordEvents && fixture != "" {
		var events bytes.Buffer
		for line := range strings.Lines(strings.NewReplacer(c.Dir, "/project", os.Getenv("HOME"), "/home/user").Replace(log.String())) {
			if before, _, listsTools := strings.Cut(line, `,"tools":[`); listsTools {
				line = before + "}\n" // The rest describes the machine.
			}
			if strings.HasPrefix(line, `{"`) {
				events.WriteString(line)
			}
		}
		if err := os.WriteFile(filepath.Join("testdata", a.Name()+"-"+fixture+".jsonl"), events.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return reply
}

func eachInstalled(t *testing.T, test func(t *testing.T, a *Agent, dir string)) {
	for _, name := range installed {
		t.Run(name, func(t *testing.T) { test(t, New(Options{Name: name}), t.TempDir()) })
	}
}

func TestRealWorkAndResume(t *testing.T) {
	eachInstalled(t, func(t *testing.T, a *Agent, dir string) {
		server := serve(t, modeltest.Step{Text: "Adding the file.", Shell: "echo pear | tee fruit.txt"}, modeltest.Step{Text: "The file is there."})
		var tools []string
		first := callReal(t, a, "work", Call{Role: stage.Work, Dir: dir, Prompt: "/clear is no command here", OnTool: func(line string) { tools = append(tools, line) }})
		wantWork(t, first, tools)
		if made, _ := os.ReadFile(filepath.Join(dir, "fruit.txt")); string(made) != "pear\n" {
			t.Errorf("fruit.txt holds %q", made)
		}

		second := callReal(t, a, "", Call{Role: stage.Fix, Dir: dir, Prompt: "Once more.", Resume: first.Session})
		requests := server.Requests()
		if !second.Resumed || second.Failure != nil || !requests[len(requests)-1].Has("no command here") {
			t.Error("the conversation was not resumed")
		}
		if second.Tokens*2 != first.Tokens || (first.Cost != nil && math.Abs(*second.Cost*2-*first.Cost) > 1e-9) {
			t.Error("one request should cost half of two")
		}

		if saved := a.LostCost(second.Session); a.Name() == "claude" && (saved == nil || math.Abs(*saved-*second.Cost) > 1e-9) {
			t.Error("the session's file should give the last call's cost alone")
		}

		third := callReal(t, a, "", Call{Role: stage.Fix, Dir: dir, Prompt: "Again.", Resume: "00000000-0000-4000-8000-000000000000"})
		if third.Resumed || third.Failure != nil || third.Text != first.Text {
			t.Error("an unknown session should give a fresh call")
		}
	})
}

func TestRealReadOnlyRoles(t *testing.T) {
	shells := map[string]modeltest.Step{
		"claude":   {Tool: "Bash", Input: `{"command":"touch escaped"}`},
		"codex":    {Tool: "exec_command", Input: `{"cmd":"touch escaped"}`},
		"gemini":   {Tool: "run_shell_command", Input: `{"command":"touch escaped"}`},
		"opencode": {Tool: "bash", Input: `{"command":"touch escaped"}`},
	}
	eachInstalled(t, func(t *testing.T, a *Agent, dir string) {
		if err := os.WriteFile(filepath.Join(dir, "private.txt"), []byte("PRIVATE-WORDS"), 0o644); err != nil {
			t.Fatal(err)
		}
		for _, c := range []Call{{Role: stage.Wrapup}, {Role: stage.Review}, {Role: stage.Review, MayRun: true}} {
			server := serve(t, shells[a.Name()], modeltest.Step{Text: "Looked."})
			c.Dir, c.Prompt = dir, "It mentioned @private.txt in passing."
			reply := callReal(t, a, "", c)
			if wrote := exists(filepath.Join(dir, "escaped")); reply.Text != "Looked." || wrote != c.MayRun {
				t.Errorf("%s, MayRun %v: replied %q, wrote %v", c.Role, c.MayRun, reply.Text, wrote)
			}
			first := server.Requests()[0]
			t.Logf("%s: %d bytes, tools %v", c.Role, len(first.Body), first.Tools)
			if slices.Contains(first.Tools, "enter_plan_mode") && !c.MayRun {
				t.Error("Gemini may enter its plan mode, from which the model can give itself a shell")
			}
			if c.Role == stage.Review && len(first.Tools) == 0 {
				t.Error("a reviewer has nothing to read with")
			}
			if c.Role == stage.Wrapup && first.Has("PRIVATE-WORDS") {
				t.Error("the wrap-up sent a file that its prompt only named")
			}
		}
	})
}

func TestRealBadKey(t *testing.T) {
	eachInstalled(t, func(t *testing.T, a *Agent, dir string) {
		server := serve(t, modeltest.Step{Status: 401, Text: "invalid x-api-key"})
		reply := callReal(t, a, "bad-key", Call{Role: stage.Work, Dir: dir, Prompt: "Go."})
		if n := len(server.Requests()); reply.Failure == nil || reply.Failure.Kind != Fatal || n > 4 {
			t.Errorf("got %+v after %d requests", reply.Failure, n)
		}
	})
}

func TestRealOutage(t *testing.T) {
	eachInstalled(t, func(t *testing.T, a *Agent, dir string) {
		serve(t, modeltest.Step{Status: 503, Text: "down for a moment", Header: map[string]string{"Retry-After": "1"}})
		fixture := map[string]string{"claude": "outage", "opencode": "outage"}[a.Name()]
		if reply := callReal(t, a, fixture, Call{Role: stage.Work, Dir: dir, Prompt: "Go."}); reply.Failure == nil || reply.Failure.Kind != Transient {
			t.Errorf("got %+v", reply.Failure)
		}
	})
}

func TestRealClaudeUsageLimit(t *testing.T) {
	serve(t, modeltest.Step{Status: 429, Text: "slow down", Header: map[string]string{
		"anthropic-ratelimit-unified-status":               "rejected",
		"anthropic-ratelimit-unified-reset":                "4102444800",
		"anthropic-ratelimit-unified-representative-claim": "five_hour",
	}})
	t.Setenv("ANTHROPIC_API_KEY", "")
	t.Setenv("CLAUDE_CODE_OAUTH_TOKEN", modeltest.Key)
	reply := callReal(t, New(Options{}), "limit", Call{Role: stage.Work, Dir: t.TempDir(), Prompt: "Go."})
	if f := reply.Failure; f == nil || f.Kind != Limit || f.ResetAt.Unix() != 4102444800 {
		t.Errorf("got %+v", f)
	}
}

func TestRealClaudeLimitsAndDenials(t *testing.T) {
	serve(t, modeltest.Step{Shell: "touch made"})
	dir, a := t.TempDir(), New(Options{Allow: []string{"Read", "Bash(git status)"}})
	reply := callReal(t, a, "denied", Call{Role: stage.Work, Dir: dir, Prompt: "Go.", MaxTurns: 2})
	if reply.Failure != nil || !slices.Equal(reply.Denied, []string{"Bash"}) || exists(filepath.Join(dir, "made")) {
		t.Error("want Bash denied and the turn limit taken as a normal end")
	}
	if saved := a.LostCost(reply.Session); saved == nil || reply.Cost == nil || *saved != *reply.Cost {
		t.Errorf("the session file's cost is %v", saved)
	}
	reply = callReal(t, New(Options{}), "", Call{Role: stage.Work, Dir: dir, Prompt: "Go.", MaxCost: 0.01})
	if reply.Failure != nil || reply.TimedOut || reply.Cost == nil || *reply.Cost < 0.01 || *reply.Cost > 0.02 {
		t.Error("want the cost cap taken as a normal end")
	}
}
