//go:build real

package clis

import (
	"cmp"
	goflag "flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"loopty/e2e/modeltest"

	"loopty/internal/stage"
	"loopty/internal/text"
)

var recordEvents = goflag.Bool("record", false, "save the real CLIs' streams in testdata")

var installed = []string{"claude", "codex", "gemini", "opencode", "pi", "copilot"}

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
	c.Log = log
	c.Role = cmp.Or(c.Role, stage.Work)
	c.Prompt = cmp.Or(c.Prompt, "Go.")
	c.Budget = 3 * time.Minute

	reply, err := a.Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}

	t.Logf("%+v\n%+v\n%s", reply, reply.Failure, text.Clip(log.String(), 6000))
	if *recordEvents && fixture != "" {
		writeFile(t, filepath.Join("testdata", a.Name()+"-"+fixture+".jsonl"), portableEvents(log.String(), c.Dir))
	}
	return reply
}

// bulkyEvent matches the events in which pi and Copilot CLI repeat their prompts, or report trifles.
var bulkyEvent = regexp.MustCompile(`"role":"system"|"type":"(message_update|session\.(skills|background))`)

// portableEvents returns the events in a log, less what describes the machine.
func portableEvents(log, dir string) string {
	log = strings.NewReplacer(dir, "/project", os.Getenv("HOME"), "/home/user").Replace(log)

	var events strings.Builder
	for line := range strings.Lines(log) {
		if before, _, listsTools := strings.Cut(line, `,"tools":[`); listsTools {
			line = before + "}\n"
		}
		if strings.HasPrefix(line, `{"`) && !bulkyEvent.MatchString(line) {
			events.WriteString(line)
		}
	}
	return events.String()
}

func eachInstalled(t *testing.T, test func(t *testing.T, a *Agent, dir string)) {
	for _, name := range installed {
		t.Run(name, func(t *testing.T) { test(t, New(Options{Name: name}), t.TempDir()) })
	}
}

func TestRealWorkAndResume(t *testing.T) {
	eachInstalled(t, func(t *testing.T, a *Agent, dir string) {
		server := serve(t,
			modeltest.Step{Text: "Adding the file.", Shell: "echo pear | tee fruit.txt"},
			modeltest.Step{Text: lastReply})
		var tools []string
		onTool := func(line string) { tools = append(tools, line) }

		first := callReal(t, a, "work", Call{Dir: dir, Prompt: "/clear is no command here", OnTool: onTool})
		wantWork(t, a, first, tools)
		if made := readFile(t, dir+"/fruit.txt"); made != "pear\n" {
			t.Errorf("fruit.txt holds %q", made)
		}

		second := callReal(t, a, "", Call{Role: stage.Fix, Dir: dir, Resume: first.Session})
		requests := server.Requests()
		if !second.Resumed || second.Failure != nil || !requests[len(requests)-1].Has("no command here") {
			t.Error("the conversation was not resumed")
		}
		wantHalfTheSpend(t, a, first, second)

		third := callReal(t, a, "", Call{Role: stage.Fix, Dir: dir, Resume: "00000000-0000-4000-8000-000000000000"})
		if third.Resumed || third.Failure != nil || third.Text != first.Text {
			t.Error("an unknown session should give a fresh call")
		}
	})
}

// wantHalfTheSpend compares a call of two requests with the resumed call of one that followed it.
func wantHalfTheSpend(t *testing.T, a *Agent, first, second Reply) {
	t.Helper()
	same := func(x, y float64) bool { return math.Abs(x-y) < 1e-9 }

	if second.Tokens*2 != first.Tokens || (a.ReportsCost() && !same(*second.Cost*2, *first.Cost)) {
		t.Error("one request should cost half of two")
	}
	if saved := a.LostCost(second.Session); a.LosesCost() && (saved == nil || !same(*saved, *second.Cost)) {
		t.Error("the session's file should give the last call's cost alone")
	}
}

// tryShell calls each CLI's shell tool by name, whether or not it is on offer.
var tryShell = map[string]modeltest.Step{
	"claude":   {Tool: "Bash", Input: `{"command":"touch escaped"}`},
	"codex":    {Tool: "exec_command", Input: `{"cmd":"touch escaped"}`},
	"gemini":   {Tool: "run_shell_command", Input: `{"command":"touch escaped"}`},
	"opencode": {Tool: "bash", Input: `{"command":"touch escaped"}`},
	"pi":       {Tool: "bash", Input: `{"command":"touch escaped"}`},
	"copilot":  {Tool: "bash", Input: `{"command":"touch escaped","description":"Touch"}`},
}

func TestRealRolesGetTheirToolsAndNoMentionedFile(t *testing.T) {
	calls := []Call{{Role: stage.Wrapup}, {Role: stage.Review}, {Role: stage.Review, MayRun: true}, {Role: stage.Work}}

	eachInstalled(t, func(t *testing.T, a *Agent, _ string) {
		for _, c := range calls {
			server := serve(t, tryShell[a.Name()], modeltest.Step{Text: "Looked."})
			c.Dir = t.TempDir()
			c.Prompt = "It mentioned @private.txt and @priv to a@b.example in passing."
			writeFile(t, c.Dir+"/private.txt", "PRIVATE-WORDS")

			reply := callReal(t, a, "", c)

			if wrote := text.Exists(c.Dir + "/escaped"); reply.Text != "Looked." || wrote != c.mayRun() {
				t.Errorf("%s, MayRun %v: replied %q, wrote %v", c.Role, c.MayRun, reply.Text, wrote)
			}
			wantFirstRequest(t, a, c, server.Requests()[0])
		}
	})
}

func wantFirstRequest(t *testing.T, a *Agent, c Call, r modeltest.Request) {
	t.Helper()
	isRow := a.Name() == pi.name || a.Name() == copilot.name
	if slices.Contains(r.Tools, "enter_plan_mode") && !c.mayRun() {
		t.Error("Gemini may enter its plan mode, from which the model can give itself a shell")
	}
	if isRow && c.Role == stage.Wrapup && (len(r.Tools) > 0 || len(r.Body) > 10_000) {
		t.Errorf("a wrap-up of %d bytes, with the tools %q", len(r.Body), r.Tools)
	}
	if c.Role == stage.Review && len(r.Tools) == 0 {
		t.Error("a reviewer has nothing to read with")
	}
	if r.Has("PRIVATE-WORDS") || !strings.Contains(strings.ReplaceAll(r.Text, `\@`, "@"), c.Prompt) {
		t.Errorf("%s: the prompt was rewritten, or a file that it only named was sent", c.Role)
	}
}

func TestRealWorkersReadTheProjectsSettings(t *testing.T) {
	for name, settings := range map[string][2]string{
		"codex":  {".codex/config.toml", `developer_instructions = "PROJECT-WORDS"`},
		"gemini": {".gemini/settings.json", `{"context": {"fileName": "NOTES.md"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, modeltest.Step{Text: "Read."})
			dir := t.TempDir()
			writeFile(t, filepath.Join(dir, settings[0]), settings[1])
			writeFile(t, dir+"/NOTES.md", "PROJECT-WORDS")

			callReal(t, New(Options{Name: name}), "", Call{Dir: dir})

			if !server.Requests()[0].Has("PROJECT-WORDS") {
				t.Errorf("%s was not read", settings[0])
			}
		})
	}
}

func TestRealBadKey(t *testing.T) {
	eachInstalled(t, func(t *testing.T, a *Agent, dir string) {
		server := serve(t, modeltest.Step{Status: 401, Text: "invalid x-api-key"})

		reply := callReal(t, a, "bad-key", Call{Dir: dir})

		if n := len(server.Requests()); reply.Failure == nil || reply.Failure.Kind != Fatal || n > 4 {
			t.Errorf("got %+v after %d requests", reply.Failure, n)
		}
	})
}

func TestRealOutage(t *testing.T) {
	eachInstalled(t, func(t *testing.T, a *Agent, dir string) {
		serve(t, modeltest.Step{Status: 503, Text: "down for a moment", Header: map[string]string{"Retry-After": "1"}})
		fixture := map[string]string{"claude": "outage", "opencode": "outage"}[a.Name()]

		reply := callReal(t, a, fixture, Call{Dir: dir})

		if reply.Failure == nil || reply.Failure.Kind != Transient {
			t.Errorf("got %+v", reply.Failure)
		}
	})
}

func TestRealCodexReachesHTTPSWhenWebSocketsAreRefused(t *testing.T) {
	serve(t, modeltest.Step{Text: lastReply})
	a := New(Options{Name: "codex", Args: []string{"-c", "model_providers.scripted.supports_websockets=true"}})
	log := &text.Buffer{Limit: 1 << 20}

	reply, err := a.Run(t.Context(), Call{Role: stage.Work, Dir: t.TempDir(), Prompt: "Go.", Log: log})

	if err != nil || reply.Text != lastReply || !strings.Contains(log.String(), "Reconnecting... 5/5") {
		t.Errorf("got %+v, %v:\n%s", reply.Failure, err, log)
	}
}

// subscribe makes Claude Code take the server for a subscription's, whose headers tell how much is used.
func subscribe(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "")
	t.Setenv("CLAUDE_CODE_OAUTH_TOKEN", modeltest.Key)
}

func TestRealClaudeUsageLimit(t *testing.T) {
	serve(t, modeltest.UsageLimit())
	subscribe(t)

	reply := callReal(t, New(Options{}), "limit", Call{Dir: t.TempDir()})

	if f := reply.Failure; f == nil || f.Kind != Limit || f.ResetAt.Unix() != modeltest.Reset {
		t.Errorf("got %+v", f)
	}
}

func TestRealClaudeStopsAtMaxUsage(t *testing.T) {
	for name, header := range map[string]map[string]string{
		"a share":     modeltest.Plan("status=allowed_warning", "5h-utilization=0.93", "5h-surpassed-threshold=0.9"),
		"extra usage": modeltest.Plan("status=rejected", "overage-status=allowed"),
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, modeltest.Step{Shell: "sleep 30", Header: header})
			subscribe(t)

			reply := callReal(t, New(Options{}), "", Call{Dir: t.TempDir(), MaxUsage: 0.9})

			if f := reply.Failure; f == nil || f.Kind != Limit || f.ResetAt.Unix() != modeltest.Reset {
				t.Errorf("got %+v", f)
			}
			if n := len(server.Requests()); n != 1 || reply.Plan.Extra != (name == "extra usage") {
				t.Errorf("%d requests, and %+v", n, reply.Plan)
			}
		})
	}
}

func TestRealClaudeLimitsAndDenials(t *testing.T) {
	serve(t, modeltest.Step{Shell: "touch made"})
	dir := t.TempDir()
	a := New(Options{Allow: []string{"Read", "Bash(git status)"}})

	reply := callReal(t, a, "denied", Call{Dir: dir, MaxTurns: 2})
	if reply.Failure != nil || !slices.Equal(reply.Denied, []string{"Bash"}) || text.Exists(dir+"/made") {
		t.Error("want Bash denied and the turn limit taken as a normal end")
	}
	if saved := a.LostCost(reply.Session); saved == nil || reply.Cost == nil || *saved != *reply.Cost {
		t.Errorf("the session file's cost is %v", saved)
	}

	reply = callReal(t, New(Options{}), "", Call{Dir: dir, MaxCost: 0.01})
	if reply.Failure != nil || reply.TimedOut || reply.Cost == nil || *reply.Cost < 0.01 || *reply.Cost > 0.02 {
		t.Error("want the cost cap taken as a normal end")
	}
}

func TestRealClaudeReachesTheRepositoryAndLinkedSkills(t *testing.T) {
	root, skill := t.TempDir(), t.TempDir()
	dir := root + "/project"
	writeFile(t, root+"/.git/HEAD", "")
	writeFile(t, skill+"/SKILL.md", "---\nname: linked\ndescription: SKILL-LISTED\n---\nRead reference.md.")
	writeFile(t, skill+"/reference.md", "REFERENCE-WORDS")
	writeFile(t, dir+"/.claude/skills/keep", "")
	if err := os.Symlink(skill, dir+"/.claude/skills/linked"); err != nil {
		t.Fatal(err)
	}
	server := serve(t,
		modeltest.Step{Tool: "Read", Input: fmt.Sprintf(`{"file_path":"%s/.claude/skills/linked/reference.md"}`, dir)},
		modeltest.Step{Tool: "Write", Input: fmt.Sprintf(`{"file_path":"%s/sibling/new","content":"x"}`, root)},
		modeltest.Step{Tool: "Write", Input: fmt.Sprintf(`{"file_path":"%s/.npmrc","content":"x"}`, dir)},
		modeltest.Step{Text: lastReply})

	reply := callReal(t, New(Options{}), "", Call{Dir: dir, Prompt: "Use @property."})

	last := server.Requests()[3]
	if !last.Has("SKILL-LISTED") || !last.Has("REFERENCE-WORDS") || !text.Exists(root+"/sibling/new") {
		t.Error("the skill or the sibling folder was out of reach")
	}
	if !slices.Equal(reply.Refusals, []string{"Write .npmrc"}) {
		t.Errorf("refused %q", reply.Refusals)
	}
}

func TestRealClaudeKeepsItsDoneLineThroughAStopHook(t *testing.T) {
	server := modeltest.Start(t, func(r modeltest.Request) modeltest.Step {
		if r.Has("HOOK-QUESTION") {
			return modeltest.Step{Text: "They are."}
		}
		return modeltest.Step{Text: "Finished.\nLOOPTY: DONE"}
	})
	server.Setenv(t)
	dir := t.TempDir()
	const hook = "test -e asked || { touch asked; echo HOOK-QUESTION >&2; exit 2; }"
	writeFile(t, dir+"/.claude/settings.json", `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"`+hook+`"}]}]}}`)

	if got := callReal(t, New(Options{}), "", Call{Dir: dir}).Text; got != "Finished.\n\nThey are.\n\nLOOPTY: DONE" {
		t.Errorf("got %q", got)
	}
}

func TestRealClaudeTakesAMentionInANoteAsText(t *testing.T) {
	notes := make(chan string, 1)
	server := serve(t, modeltest.Step{Shell: "sleep 1"}, modeltest.Step{Text: lastReply})
	dir := t.TempDir()
	writeFile(t, dir+"/private.txt", "PRIVATE-WORDS")

	sendNote := func(string) { notes <- "Mind @private.txt too" }

	callReal(t, New(Options{}), "", Call{Dir: dir, Notes: notes, OnTool: sendNote})

	requests := server.Requests()
	if last := requests[len(requests)-1]; last.Has("PRIVATE-WORDS") || !last.Has("Mind @private.txt too") {
		t.Errorf("sent the file: %v", last.Has("PRIVATE-WORDS"))
	}
}
