package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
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
	if c.Role == "" {
		c.Role = stage.Work
	}
	if c.Dir == "" {
		c.Dir = t.TempDir()
	}
	reply, err := a.Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// wantWork checks the call that each NAME-work.jsonl records.
func wantWork(t *testing.T, reply Reply, tools []string) {
	t.Helper()
	if reply.Failure != nil || reply.Exit != 0 || reply.Text != "The file is there." || reply.Session == "" || reply.Tokens != 2080 {
		t.Fatalf("got %+v, %+v", reply, reply.Failure)
	}
	if len(tools) != 1 || !strings.HasSuffix(tools[0], " echo pear | tee fruit.txt") {
		t.Errorf("tool lines: %q", tools)
	}
	if want := "Adding the file.\n> " + tools[0] + "\n  pear\n"; !strings.HasPrefix(reply.Transcript, want) {
		t.Errorf("transcript: %q", reply.Transcript)
	}
}

func TestReplay(t *testing.T) {
	for _, name := range Names() {
		events, err := os.ReadFile(filepath.Join("testdata", name+"-work.jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		var words strings.Builder
		replay := New(Options{Name: name}).Replay(&words)
		for _, line := range strings.Split(strings.TrimSpace("a banner\n"+string(events)), "\n") {
			replay(line)
		}
		if got := words.String(); !strings.HasPrefix(got, "a banner\nAdding the file.\n> ") || !strings.HasSuffix(got, "  pear\nThe file is there.") {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestWork(t *testing.T) {
	for _, name := range Names() {
		t.Run(name, func(t *testing.T) {
			var tools []string
			var session string
			reply := call(t, fake(t, name, `echo a banner; cat "$EVENTS/`+name+`-work.jsonl"`), Call{
				OnTool:  func(line string) { tools = append(tools, line) },
				OnState: func(id string, _ *float64) { session = id },
			})
			wantWork(t, reply, tools)
			if priced := name == "claude" || name == "opencode"; priced != (reply.Cost != nil && *reply.Cost > 0) || session != reply.Session {
				t.Errorf("cost %v, announced session %q", reply.Cost, session)
			}
		})
	}
}

func TestEndings(t *testing.T) {
	const none = FailureKind(-1)
	for _, test := range []struct {
		name, agent, script string
		kind                FailureKind
		words               string
	}{
		{"a bad key, retried for ever", "claude", `grep api_retry "$EVENTS/claude-bad-key.jsonl"; exec sleep 600`, Fatal, "401"},
		{"a bad key, retried for ever", "codex", `grep Reconn "$EVENTS/codex-bad-key.jsonl"; exec sleep 600`, Fatal, "invalid x-api-key"},
		{"a bad key", "gemini", `cat "$EVENTS/gemini-bad-key.jsonl"; exit 145`, Fatal, "invalid x-api-key"},
		{"a bad key", "opencode", `cat "$EVENTS/opencode-bad-key.jsonl"; exit 1`, Fatal, "invalid x-api-key"},
		{"no login", "gemini", `echo Please set an Auth method >&2; exit 41`, Fatal, "Auth method"},
		{"no login", "cursor", `echo 'Error: Authentication required.' >&2; exit 1`, Fatal, "Authentication"},
		{"an outage", "claude", `cat "$EVENTS/claude-outage.jsonl"; exec sleep 600`, Transient, "503"},
		{"an outage", "opencode", `cat "$EVENTS/opencode-outage.jsonl"; exit 1`, Transient, "down for a moment"},
		{"no network", "codex", `while :; do echo '{"type":"error","message":"Reconnecting... waiting for network"}'; sleep 0.05; done`, Transient, "waiting for network"},
		{"no network", "gemini", `while :; do echo 'Attempt 1 failed. Retrying with backoff...' >&2; sleep 0.05; done`, Transient, "Retrying"},
		{"a limit", "claude", `cat "$EVENTS/claude-limit.jsonl"; exit 1`, Limit, "limit"},
		{"a limit with exit 0", "claude", `cat "$EVENTS/claude-limit.jsonl"`, Limit, "limit"},
		{"a limit told as a success", "claude", `echo '{"type":"result","subtype":"success","result":"Claude AI usage limit reached|4102444800"}'`, Limit, "limit"},
		{"a limit", "codex", `echo '{"type":"turn.failed","error":{"message":"You’ve hit your usage limit."}}'; exit 1`, Limit, "limit"},
		{"a reply about limits", "claude", `echo '{"type":"result","subtype":"success","result":"Handled: usage limit reached, 429, Invalid API key"}'; echo rate limit >&2`, none, ""},
		{"a warning", "claude", `echo '{"type":"rate_limit_event","rate_limit_info":{"status":"allowed_warning","overageStatus":"rejected"}}'; cat "$EVENTS/claude-work.jsonl"`, none, ""},
		{"a retry that works", "claude", `grep -m 1 api_retry "$EVENTS/claude-bad-key.jsonl"; cat "$EVENTS/claude-work.jsonl"`, none, ""},
		{"the turn limit", "claude", `cat "$EVENTS/claude-denied.jsonl"; exit 1`, none, ""},
		{"a crash", "claude", `head -n 2 "$EVENTS/claude-work.jsonl"; echo segfault >&2; exit 3`, Unknown, "segfault"},
		{"silence", "codex", `true`, Unknown, "without a result"},
		{"a bad --agent-arg", "claude", `echo "error: unknown option '--nope'" >&2; exit 1`, Fatal, "--nope"},
		{"a failure", "", `echo usage limit reached; echo broke >&2; exit 3`, Unknown, "broke"},
		{"a limit", "", `echo 'usage limit reached|4102444800' >&2; exit 1`, Limit, "limit"},
		{"an old complaint", "", `printf 'rate limit\na\nb\nc\n' >&2; exit 1`, Unknown, "c"},
		{"a complaint with exit 0", "", `echo usage limit reached >&2`, none, ""},
		{"not found", "", `true; no-such-program`, Fatal, "no-such-program"},
	} {
		t.Run(test.agent+" "+test.name, func(t *testing.T) {
			a := New(Options{Name: test.script})
			if test.agent != "" {
				a = fake(t, test.agent, test.script)
			}
			got := Failure{Kind: none}
			if reply := call(t, a, Call{}); reply.Failure != nil {
				got = *reply.Failure
			}
			if got.Kind != test.kind || !strings.Contains(got.Message, test.words) {
				t.Errorf("got %+v, want kind %d with %q", got, test.kind, test.words)
			}
		})
	}
}

func TestDeniedToolsAreNamed(t *testing.T) {
	if reply := call(t, fake(t, "claude", `cat "$EVENTS/claude-denied.jsonl"`), Call{}); !slices.Equal(reply.Denied, []string{"Bash"}) {
		t.Errorf("denied: %q", reply.Denied)
	}
}

func TestLingeringIsASuccess(t *testing.T) {
	reply := call(t, fake(t, "claude", `cat "$EVENTS/claude-work.jsonl"; exec sleep 600`), Call{})
	if reply.Exit != 0 || reply.Failure != nil || reply.TimedOut || reply.Canceled || reply.Text != "The file is there." {
		t.Errorf("got %+v", reply)
	}
}

func TestSilenceEnds(t *testing.T) {
	if reply := call(t, fake(t, "claude", "exec sleep 600"), Call{Idle: 200 * time.Millisecond}); !reply.Idle || reply.Exit != 124 || reply.Failure != nil {
		t.Errorf("got %+v", reply)
	}
}

func TestCancelKeepsTheCost(t *testing.T) {
	a := fake(t, "claude", `last() { echo '{"type":"result","subtype":"error_during_execution","is_error":true,"total_cost_usd":0.25}'; exit; }
trap last INT; head -n 3 "$EVENTS/claude-work.jsonl"; while :; do sleep 0.05; done`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reply, err := a.Run(ctx, Call{Role: stage.Work, OnTool: func(string) { cancel() }})
	if err != nil || !reply.Canceled || reply.Failure != nil || reply.Cost == nil || *reply.Cost != 0.25 {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestHugeLines(t *testing.T) {
	const flood = `printf '{"a":"'; head -c 70000000 /dev/zero; echo; head -c 70000000 /dev/zero >&2; `
	for _, a := range []*Agent{fake(t, "claude", flood+`cat "$EVENTS/claude-work.jsonl"`), New(Options{Name: flood + "printf 'The file is there.'"})} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		reply := call(t, a, Call{})
		runtime.ReadMemStats(&after)
		if !strings.HasSuffix(reply.Text, "The file is there.") || len(reply.Text) > 1<<20 || len(reply.Transcript) > 16<<10 {
			t.Errorf("%s: %d bytes of text, %d of transcript", a.Name(), len(reply.Text), len(reply.Transcript))
		}
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 48 {
			t.Errorf("%s: allocated %d MB", a.Name(), allocated)
		}
	}
}

func TestSecondCalls(t *testing.T) {
	a := fake(t, "claude", `case "$*" in
*--safe-mode*) echo "error: unknown option '--safe-mode'" >&2; exit 1 ;;
*--resume*) echo No conversation found >&2; exit 1 ;;
*"--tools Read,Grep,Glob"*) cat "$EVENTS/claude-work.jsonl" ;;
esac`)
	if reply := call(t, a, Call{Role: stage.Review, Resume: "gone"}); reply.Failure != nil || reply.Resumed || reply.Text == "" {
		t.Errorf("got %+v, %+v", reply, reply.Failure)
	}
}

func TestNotesReachClaude(t *testing.T) {
	a := fake(t, "claude", `read -r prompt; head -n 1 "$EVENTS/claude-work.jsonl"; read -r note
printf '%s\n' "$prompt" "$note" >heard; tail -n 1 "$EVENTS/claude-work.jsonl"; cat && touch closed`)
	notes, dir := make(chan string, 1), t.TempDir()
	notes <- "a \"note\"\n"
	call(t, a, Call{Dir: dir, Prompt: "goal", Notes: notes})
	heard, _ := os.ReadFile(filepath.Join(dir, "heard"))
	if !strings.Contains(string(heard), `"goal"`) || !strings.Contains(string(heard), `"a \"note\"\n"`) || !exists(filepath.Join(dir, "closed")) {
		t.Errorf("heard %s", heard)
	}
}

func TestCursorGetsAnyPromptWhole(t *testing.T) {
	a := fake(t, "cursor", `for last; do :; done; { printf %s "$last"; cat; } >heard`)
	for _, prompt := range []string{"a 'short' $(one)", strings.Repeat("long ", 40_000)} {
		dir := t.TempDir()
		call(t, a, Call{Dir: dir, Prompt: prompt})
		if heard, _ := os.ReadFile(filepath.Join(dir, "heard")); !strings.HasSuffix(string(heard), prompt) {
			t.Errorf("heard %d bytes of %d", len(heard), len(prompt))
		}
	}
}

func TestCommandProtocol(t *testing.T) {
	t.Setenv("CLAUDECODE", "1")
	t.Setenv("CLAUDE_CODE_USE_BEDROCK", "kept")
	a := New(Options{Name: `printf '%s|' "$(cat)" "$LOOPTY_ROLE" "$LOOPTY_MODEL" "$CLAUDECODE" "$CLAUDE_CODE_USE_BEDROCK"`, Args: []string{"a $(b)"}})
	if reply := call(t, a, Call{Prompt: "/goal", Model: "m", Env: []string{"LOOPTY_ROLE=work"}}); reply.Text != "/goal|work|m||kept|a $(b)|" {
		t.Errorf("got %q", reply.Text)
	}
}

func TestUntrackedScriptRunsInACheckout(t *testing.T) {
	t.Chdir(filepath.Dir(fake(t, "codex", "echo ran").options.Path))
	if reply := call(t, New(Options{Name: "./codex --flag"}), Call{}); reply.Text != "ran\n" {
		t.Errorf("got %+v", reply.Failure)
	}
}

func TestFind(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if err := os.WriteFile(filepath.Join(dir, "plain"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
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

func TestNoticesNameAKeyWithoutItsValue(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "the-value")
	if got := fmt.Sprint(New(Options{}).Notices()); !strings.Contains(got, "ANTHROPIC_API_KEY") || !strings.Contains(got, "any command") || strings.Contains(got, "the-value") {
		t.Error(got)
	}
}

func TestLostCostIsTheLastCallsAlone(t *testing.T) {
	config := t.TempDir()
	t.Setenv("CLAUDE_CONFIG_DIR", config)
	if err := os.MkdirAll(filepath.Join(config, "projects", "p"), 0o755); err != nil {
		t.Fatal(err)
	}
	const answer = `{"type":"assistant"}` + "\n"
	const first = answer + `{"type":"cost-state","totalCostUSD":2}` + "\n" + `{"type":"user"}` + "\n"
	for saved, want := range map[string]float64{first: 2, first + answer: -1, first + answer + `{"type":"cost-state","totalCostUSD":2.5}`: 0.5} {
		if err := os.WriteFile(filepath.Join(config, "projects", "p", "id.jsonl"), []byte(saved), 0o644); err != nil {
			t.Fatal(err)
		}
		if got := cmp.Or(New(Options{}).LostCost("id"), new(-1.0)); *got != want {
			t.Errorf("%s: got %v, want %v", saved, *got, want)
		}
	}
}

func TestJoin(t *testing.T) {
	a := New(Options{Name: "codex"})
	if got := a.Join("abc"); !slices.Equal(got, []string{"codex", "resume", "abc"}) || a.Join("--yolo") != nil || New(Options{Name: "cat"}).Join("abc") != nil {
		t.Errorf("got %q", got)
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
			p := New(Options{Name: name}).newProcess(t.Context(), Call{OnTool: func(line string) {
				if strings.ContainsAny(line, "\n\r\x1b") {
					t.Errorf("%s: tool line %q", name, line)
				}
			}})
			for line := range strings.SplitSeq(events, "\n") {
				p.readEvent([]byte(line))
				p.readComplaint([]byte(line))
			}
			reply := p.conclude(proc.Result{}, false)
			if len(reply.Transcript) > 16<<10 || (reply.Cost != nil && *reply.Cost < 0) || strings.ContainsAny(reply.Session, "/ ") {
				t.Errorf("%s: %+v", name, reply)
			}
		}
	})
}
