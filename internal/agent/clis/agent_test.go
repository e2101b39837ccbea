package clis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"loopty/internal/proc"
	"loopty/internal/proc/sandbox"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// fake returns an agent whose CLI is a shell script. $EVENTS is testdata, whose streams were recorded
// from the real CLIs by `go test -tags real -record`, except Cursor's, which follows its documentation.
func fake(t *testing.T, name, script string) *Agent {
	t.Helper()
	events, _ := filepath.Abs("testdata")
	t.Setenv("EVENTS", events)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("CLAUDE_CONFIG_DIR", "")

	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return New(Options{Name: name, Path: path})
}

func call(t *testing.T, a *Agent, c Call) Reply {
	t.Helper()
	c.Role = cmp.Or(c.Role, stage.Work)
	if c.Dir == "" {
		c.Dir = t.TempDir()
	}

	reply, err := a.Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// emit returns shell lines that print the events.
func emit(events ...string) string {
	var script strings.Builder
	for _, event := range events {
		fmt.Fprintf(&script, "printf '%%s\\n' %s\n", text.Quote(event))
	}
	return script.String()
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

const lastReply = "The file is there."

// wantWork checks the call that each NAME-work.jsonl records.
func wantWork(t *testing.T, a *Agent, reply Reply, tools []string) {
	t.Helper()
	tokens := 2080
	if a.Name() == copilot.name {
		tokens = 0 // Its events hold none.
	}
	hasFailed := reply.Failure != nil || reply.Exit != 0
	if hasFailed || reply.Text != lastReply || reply.Session == "" || reply.Tokens != tokens {
		t.Fatalf("got %+v, %+v", reply, reply.Failure)
	}
	if len(tools) != 1 || !strings.HasSuffix(tools[0], " echo pear | tee fruit.txt") {
		t.Errorf("tool lines: %q", tools)
	}
	if want := "Adding the file.\n> " + tools[0] + "\n  pear\n"; !strings.HasPrefix(reply.Transcript, want) {
		t.Errorf("transcript: %q", reply.Transcript)
	}
}

func TestReplayReadsALogThatEveryAgentWroteTo(t *testing.T) {
	var log, words strings.Builder
	for _, name := range Names() {
		New(Options{Name: name}).MarkLog(&log)
		log.WriteString("a banner\n" + readFile(t, filepath.Join("testdata", name+"-work.jsonl")))
	}

	replay := New(Options{}).Replay(&words)
	for line := range strings.SplitSeq(log.String(), "\n") {
		replay(line)
	}

	for _, name := range Names() {
		want := `\(` + name + `\)\na banner\nAdding the file.\n> .*\n  pear\n` + lastReply
		if !regexp.MustCompile(want).MatchString(words.String()) {
			t.Errorf("%s: %q", name, words.String())
		}
	}
}

func TestEachCLIsEventsGiveTheSameReply(t *testing.T) {
	for _, name := range Names() {
		t.Run(name, func(t *testing.T) {
			a := fake(t, name, `echo a banner; cat "$EVENTS/`+name+`-work.jsonl"`)
			var tools []string
			var session string

			reply := call(t, a, Call{
				OnTool:  func(line string) { tools = append(tools, line) },
				OnState: func(id string, _ *float64) { session = id },
			})

			wantWork(t, a, reply, tools)
			if priced := reply.Cost != nil && *reply.Cost > 0; priced != a.ReportsCost() {
				t.Errorf("the cost is %v", reply.Cost)
			}
			if session != reply.Session {
				t.Errorf("announced the session %q", session)
			}
		})
	}
}

func TestDeniedCallsAreNamedWithTheirCure(t *testing.T) {
	reply := call(t, fake(t, "claude", `cat "$EVENTS/claude-denied.jsonl"`), Call{})
	if !slices.Equal(reply.Denied, []string{"Bash"}) || !slices.Equal(reply.Refusals, []string{"Bash touch made"}) {
		t.Errorf("denied %q in %q", reply.Denied, reply.Refusals)
	}

	for _, test := range []struct {
		options    Options
		tool, want string
	}{
		{Options{}, "WebFetch", "--allow +WebFetch"},
		{Options{}, "Write", "pass --sandbox"},
		{Options{Allow: []string{"Read"}}, "Write", "--allow Write"},
		{Options{Sandboxed: true}, "Write", "own settings"},
		{Options{Name: "opencode"}, "bash", "opencode's own settings"},
	} {
		got := New(test.options).DenialCure([]string{test.tool})
		if !strings.Contains(strings.ReplaceAll(got, "'+WebFetch'", "+WebFetch"), test.want) {
			t.Errorf("%+v, %s: %q", test.options, test.tool, got)
		}
	}
}

func TestLingeringIsASuccess(t *testing.T) {
	reply := call(t, fake(t, "claude", `cat "$EVENTS/claude-work.jsonl"; exec sleep 600`), Call{})

	if reply.Exit != 0 || reply.Failure != nil || reply.TimedOut || reply.Canceled || reply.Text != lastReply {
		t.Errorf("got %+v", reply)
	}
}

func TestSilenceEndsACall(t *testing.T) {
	reply := call(t, fake(t, "claude", "exec sleep 600"), Call{Idle: 200 * time.Millisecond})

	if !reply.Idle || reply.Exit != proc.ExitTimeout || reply.Failure != nil {
		t.Errorf("got %+v", reply)
	}
}

func TestCancelKeepsTheCost(t *testing.T) {
	last := emit(`{"type":"result","subtype":"error_during_execution","is_error":true,"total_cost_usd":0.25}`)
	a := fake(t, "claude", "last() { "+last+`exit; }
trap last INT; head -n 3 "$EVENTS/claude-work.jsonl"; while :; do sleep 0.05; done`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	reply, err := a.Run(ctx, Call{Role: stage.Work, OnTool: func(string) { cancel() }})

	if err != nil || !reply.Canceled || reply.Failure != nil || reply.Cost == nil || *reply.Cost != 0.25 {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestHugeLinesTakeLittleMemory(t *testing.T) {
	const flood = `printf '{"a":"'; head -c 70000000 /dev/zero; echo; head -c 70000000 /dev/zero >&2; `
	agents := []*Agent{
		fake(t, "claude", flood+`cat "$EVENTS/claude-work.jsonl"`),
		New(Options{Name: flood + "printf " + text.Quote(lastReply)}),
	}
	for _, a := range agents {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		reply := call(t, a, Call{})
		runtime.ReadMemStats(&after)

		if !strings.HasSuffix(reply.Text, lastReply) || len(reply.Text) > 1<<20 || len(reply.Transcript) > 16<<10 {
			t.Errorf("%s: %d bytes of text, %d of transcript", a.Name(), len(reply.Text), len(reply.Transcript))
		}
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 48 {
			t.Errorf("%s: allocated %d MB", a.Name(), allocated)
		}
	}
}

func TestCursorGetsAnyPromptWhole(t *testing.T) {
	a := fake(t, "cursor", `for last; do :; done; { printf %s "$last"; cat; } >heard`)
	for _, prompt := range []string{"a 'short' $(one)", strings.Repeat("long ", 40_000)} {
		dir := t.TempDir()
		call(t, a, Call{Dir: dir, Prompt: prompt})

		if heard := readFile(t, dir+"/heard"); !strings.HasSuffix(heard, prompt) {
			t.Errorf("heard %d bytes of %d", len(heard), len(prompt))
		}
	}
}

func TestACommandGetsThePromptItsVariablesAndItsArguments(t *testing.T) {
	t.Setenv("CLAUDECODE", "1")
	t.Setenv("CLAUDE_CODE_USE_BEDROCK", "kept")
	a := New(Options{
		Name: `printf '%s|' "$(cat)" "$LOOPTY_ROLE" "$LOOPTY_MODEL" "$CLAUDECODE" "$CLAUDE_CODE_USE_BEDROCK"`,
		Args: []string{"a $(b)"},
	})

	reply := call(t, a, Call{Prompt: "/goal", Model: "m", Env: []string{"LOOPTY_ROLE=work"}})

	if reply.Text != "/goal|work|m||kept|a $(b)|" {
		t.Errorf("got %q", reply.Text)
	}
}

func TestUntrackedScriptRunsInACheckout(t *testing.T) {
	t.Chdir(filepath.Dir(fake(t, "codex", "echo ran").options.Path))

	if reply := call(t, New(Options{Name: "./codex --flag"}), Call{}); reply.Text != "ran\n" {
		t.Errorf("got %+v", reply.Failure)
	}
}

func TestFindSaysWhyAnAgentCannotStart(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	writeFile(t, dir+"/plain", "")

	for _, test := range []struct {
		options Options
		want    string
	}{
		{Options{}, "PATH (" + dir + ")"},
		{Options{Name: "cluade"}, "did you mean --agent claude"},
		{Options{Name: "./plain arg"}, "not executable"},
		{Options{Name: "codex", Path: "./gone"}, "not found"},
		{Options{Name: "codex", Allow: []string{"Read"}}, "would ignore"},
		{Options{Name: "true", Path: "/bin/sh"}, "--agent-path"},
		{Options{Name: "cd sub && tool"}, ""},
		{Options{Name: "A=b tool"}, ""},
		{Options{Name: "f () { :; }; f"}, ""},
		{Options{Name: "/bin/sh x"}, ""},
	} {
		got := ""
		if stop, ok := errors.AsType[*stage.Stop](New(test.options).Find(dir)); ok {
			got = stop.Message + " " + stop.Hint
		}
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%+v: got %q, want %q", test.options, got, test.want)
		}
	}
}

func TestAKeyIsNamedWithoutItsValue(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "the-value")

	got := fmt.Sprint(New(Options{}).KeyWarnings())

	if !strings.Contains(got, "ANTHROPIC_API_KEY") || strings.Contains(got, "the-value") {
		t.Error(got)
	}
}

func TestTheLoginProbeClaimsNoMoreThanItSaw(t *testing.T) {
	t.Setenv("CODEX_API_KEY", "")
	for _, test := range []struct {
		agent, output string
		exit          int
		want          Login
	}{
		{"claude", `{"loggedIn": true, "authMethod": "api_key"}`, 0, LoginFound},
		{"claude", `{"loggedIn": false}`, 1, LoginMissing},
		{"claude", `{"loggedIn": true, "authMethod": "third_party", "apiProvider": "bedrock"}`, 0, LoginAtCloud},
		{"codex", "Not logged in", 1, LoginNotFound},
	} {
		if got := New(Options{Name: test.agent}).ReadLogin(test.output, test.exit); got != test.want {
			t.Errorf("%s %s: got %d", test.agent, test.output, got)
		}
	}
}

func TestAnAgentNeedsItsStateAndTheCloudThatServesIt(t *testing.T) {
	home, dir := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	for _, name := range []string{"CODEX_HOME", "CLAUDE_CODE_USE_BEDROCK", "GOOGLE_GENAI_USE_VERTEXAI"} {
		t.Setenv(name, "")
	}
	t.Setenv("CLAUDE_CODE_USE_VERTEX", "0")
	t.Setenv("CLAUDE_CODE_USE_FOUNDRY", "0")

	inProject := func(name string) string { return filepath.Join(dir, name) }

	state, clouds := New(Options{Name: "codex exec -"}).Needs(inProject)
	if !slices.Equal(state, []string{home + "/.codex/"}) || clouds != nil {
		t.Errorf("a command that starts codex needs %q and %q", state, clouds)
	}

	writeFile(t, dir+"/.claude/settings.json", `{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}`)
	if _, clouds := New(Options{}).Needs(inProject); !slices.Contains(clouds, sandbox.AWS) {
		t.Errorf("with Bedrock in its settings: %q", clouds)
	}
	cat := New(Options{Name: "cat"})
	if _, clouds := cat.Needs(inProject, "google-vertex/x"); !slices.Contains(clouds, sandbox.Google) {
		t.Errorf("with a model on Vertex: %q", clouds)
	}
}

func TestCopilotAloneGetsTheTokenThatItLogsInWith(t *testing.T) {
	t.Setenv("COPILOT_GITHUB_TOKEN", "")
	t.Setenv("GH_TOKEN", "first")
	t.Setenv("GITHUB_TOKEN", "second")

	for name, want := range map[string]string{"copilot": "first,", "pi": ","} {
		a := fake(t, name, `printf %s "$GH_TOKEN,$GITHUB_TOKEN"`)
		if got := call(t, a, Call{Env: []string{"GH_TOKEN", "GITHUB_TOKEN"}}).Text; strings.TrimSpace(got) != want {
			t.Errorf("%s saw %q", name, got)
		}
	}
}

func TestCopilotNeedsItsStoredLoginOnlyWithoutAToken(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, name := range slices.Concat(copilot.keys, copilot.tokens) {
		t.Setenv(name, "")
	}
	a, noFile := New(Options{Name: "copilot"}), func(string) string { return "" }

	if _, logins := a.Needs(noFile); !slices.Contains(logins, sandbox.Keyring) {
		t.Errorf("without a token: %q", logins)
	}
	t.Setenv("GH_TOKEN", "made-up")
	if _, logins := a.Needs(noFile); slices.Contains(logins, sandbox.Keyring) {
		t.Errorf("with a token: %q", logins)
	}
}

func TestARowWithNoReaderRepliesWithAllThatItPrints(t *testing.T) {
	a := fake(t, "pi", `echo '{"verdict": "accept"}'`)
	a.cli.event = nil

	if got := call(t, a, Call{Role: stage.Review}).Text; got != `{"verdict": "accept"}`+"\n" {
		t.Errorf("got %q", got)
	}
}

func TestJoinTakesOnlyASessionOfACLI(t *testing.T) {
	a := New(Options{Name: "codex"})

	if got := a.Join("abc"); !slices.Equal(got, []string{"codex", "resume", "abc"}) {
		t.Errorf("got %q", got)
	}
	if a.Join("--yolo") != nil || New(Options{Name: "cat"}).Join("abc") != nil {
		t.Error("a flag is no session, and a shell command has none")
	}
}

func FuzzEvents(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.jsonl")
	for _, path := range paths {
		events, _ := os.ReadFile(path)
		f.Add(string(events))
		// Short seeds are mutated far faster.
		for line := range strings.Lines(string(events)) {
			f.Add(line[:min(len(line), 1000)])
		}
	}

	f.Setenv("CLAUDE_CONFIG_DIR", f.TempDir())
	f.Fuzz(func(t *testing.T, events string) {
		for _, name := range Names() {
			wantBoundedReply(t, name, events)
		}
	})
}

func wantBoundedReply(t *testing.T, name, events string) {
	onTool := func(line string) {
		if strings.ContainsAny(line, "\n\r\x1b") {
			t.Errorf("%s: tool line %q", name, line)
		}
	}
	p := newProcess(t.Context(), New(Options{Name: name}), Call{OnTool: onTool, MaxUsage: 0.9})
	for line := range strings.SplitSeq(events, "\n") {
		p.readEvent([]byte(line))
		if complaint := p.agent.cli.complaint; complaint != nil {
			complaint(p, []byte(line))
		}
	}

	reply := p.conclude(proc.Result{}, false)
	negativeCost := reply.Cost != nil && *reply.Cost < 0
	if len(reply.Transcript) > 16<<10 || negativeCost || strings.ContainsAny(reply.Session, "/ ") {
		t.Errorf("%s: %+v", name, reply)
	}
}
