package clis

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"loopty/internal/stage"
)

// noFailure stands in a table for a call that ended well.
const noFailure = FailureKind(-1)

func recorded(name string) string { return `cat "$EVENTS/` + name + `.jsonl"; ` }

func forEver(script string) string { return "while :; do " + script + "\nsleep 0.05; done" }

// webSocketTries are what Codex reports before it falls back to HTTPS.
func webSocketTries(cause string) string {
	var events []string
	for n := 2; n <= 5; n++ {
		events = append(events, fmt.Sprintf(`{"type":"error","message":"Reconnecting... %d/5 (%s)"}`, n, cause))
	}
	return emit(events...) + "sleep 0.1; "
}

const hang = "exec sleep 600"

var endings = []struct {
	name, agent, script string
	kind                FailureKind
	words               string
}{
	{"a bad key, retried", "claude", `grep api_retry "$EVENTS/claude-bad-key.jsonl"; ` + hang, Fatal, "401"},
	{"a bad key, retried", "codex", `grep Reconn "$EVENTS/codex-bad-key.jsonl"; ` + hang, Fatal, "invalid x-api-key"},
	{"a bad key", "gemini", recorded("gemini-bad-key") + "exit 145", Fatal, "invalid x-api-key"},
	{"a bad key", "opencode", recorded("opencode-bad-key") + "exit 1", Fatal, "invalid x-api-key"},
	{"no login", "gemini", `echo Please set an Auth method >&2; exit 41`, Fatal, "Auth method"},
	{"no login", "cursor", `echo 'Error: Authentication required.' >&2; exit 1`, Fatal, "Authentication"},

	{"an outage", "claude", recorded("claude-outage") + hang, Transient, "503"},
	{"an outage", "opencode", recorded("opencode-outage") + "exit 1", Transient, "down for a moment"},
	{"no network", "codex", forEver(emit(`{"type":"error","message":"Reconnecting... waiting for network"}`)),
		Transient, "waiting for network"},
	{"no network", "gemini", forEver(`echo 'Attempt 1 failed. Retrying with backoff...' >&2`), Transient, "Retrying"},
	{"a refused WebSocket", "codex", webSocketTries("status 404, url: ws://127.0.0.1/v1") + recorded("codex-work"),
		noFailure, ""},
	{"a silent WebSocket", "codex", webSocketTries("request timed out") + recorded("codex-work"), noFailure, ""},

	{"a limit", "claude", recorded("claude-limit") + "exit 1", Limit, "limit"},
	{"a limit with exit 0", "claude", recorded("claude-limit"), Limit, "limit"},
	{"a limit told as a success", "claude",
		emit(`{"type":"result","subtype":"success","result":"Claude AI usage limit reached|4102444800"}`), Limit, "limit"},
	{"a limit", "codex", emit(`{"type":"turn.failed","error":{"message":"You’ve hit your usage limit."}}`) + "exit 1",
		Limit, "limit"},
	{"a reply about limits", "claude",
		emit(`{"type":"result","result":"Handled: usage limit reached, 429, Invalid API key"}`) + "echo rate limit >&2",
		noFailure, ""},
	{"a warning", "claude", planEvent(`"status":"allowed_warning","overageStatus":"rejected"`) + recorded("claude-work"),
		noFailure, ""},
	{"a retry that works", "claude", `grep -m 1 api_retry "$EVENTS/claude-bad-key.jsonl"; ` + recorded("claude-work"),
		noFailure, ""},
	{"the turn limit", "claude", recorded("claude-denied") + "exit 1", noFailure, ""},

	{"a crash", "claude", `head -n 2 "$EVENTS/claude-work.jsonl"; echo segfault >&2; exit 3`, Unknown, "segfault"},
	{"silence", "codex", `true`, Unknown, "without a result"},
	{"an error event", "gemini",
		emit(`{"type":"error","severity":"error","message":"an empty response"}`, `{"type":"result","status":"error"}`),
		Unknown, "an empty response"},
	{"a bad --agent-arg", "claude", `echo "error: unknown option '--nope'" >&2; exit 1`, Fatal, "--nope"},

	{"a failure", "", `echo usage limit reached; echo broke >&2; exit 3`, Unknown, "broke"},
	{"a limit", "", `echo 'usage limit reached|4102444800' >&2; exit 1`, Limit, "limit"},
	{"an old complaint", "", `printf 'rate limit\na\nb\nc\n' >&2; exit 1`, Unknown, "c"},
	{"a complaint with exit 0", "", `echo usage limit reached >&2`, noFailure, ""},
	{"not found", "", `true; no-such-program`, Fatal, "no-such-program"},
}

func TestEndingsAreClassified(t *testing.T) {
	for _, test := range endings {
		t.Run(test.agent+" "+test.name, func(t *testing.T) {
			a := New(Options{Name: test.script})
			if test.agent != "" {
				a = fake(t, test.agent, test.script)
			}

			got := cmp.Or(call(t, a, Call{}).Failure, &Failure{Kind: noFailure})

			if got.Kind != test.kind || !strings.Contains(got.Message, test.words) {
				t.Errorf("got %+v, want kind %d with %q", got, test.kind, test.words)
			}
		})
	}
}

// olderRelease returns a CLI that answers a flag with a refusal, and notes the arguments of each call.
func olderRelease(t *testing.T, name, flag, refusal string) *Agent {
	return fake(t, name, `case " $* " in
*" --version "*) echo 1.2.3; exit ;;
*" `+flag+` "*) echo >>refusals; { `+refusal+`; } >&2; exit 1 ;;
*" --resume gone "*) echo No conversation found >&2; exit 1 ;;
esac; echo "$*" >args; `+recorded(name+"-work"))
}

func TestAnOlderReleaseLosesOnlyTheFlagThatItLacks(t *testing.T) {
	for _, test := range []struct {
		name, flag, refusal string
		role                stage.Role
		keeps, warning      string
	}{
		{"claude", "--safe-mode", `echo "error: unknown option '--safe-mode'"`, stage.Review,
			"--max-budget-usd", "claude 1.2.3 has no --safe-mode, so reviewers"},
		{"gemini", "--skip-trust", "echo Unknown arguments: skip-trust, skipTrust; seq 5000", stage.Review, "--policy", ""},
		{"opencode", "--auto", `printf 'Options:\n  -h, --help\n  --title\n'`, stage.Work, "--title", "no --auto"},
		{"codex", "--ephemeral", `echo "error: unexpected argument '--ephemeral' found"`, stage.Wrapup, "shell_tool", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			a := olderRelease(t, test.name, test.flag, test.refusal)
			c := Call{Role: test.role, Dir: t.TempDir(), MaxCost: 1, Resume: "gone"}

			call(t, a, c)
			reply := call(t, a, c)

			if reply.Failure != nil || !strings.Contains(readFile(t, c.Dir+"/args"), test.keeps) {
				t.Fatalf("got %+v with %s", reply.Failure, readFile(t, c.Dir+"/args"))
			}
			warnings := strings.Join(reply.Warnings, "")
			if !strings.Contains(warnings, test.warning) || (warnings == "") != (test.warning == "") {
				t.Errorf("warned %q", warnings)
			}
			if readFile(t, c.Dir+"/refusals") != "\n" {
				t.Error("the flag was tried more than once")
			}
		})
	}
}

func TestAReleaseThatIsTooOldIsNamed(t *testing.T) {
	a := olderRelease(t, "claude", "--tools", `echo "error: unknown option '--tools'"`)

	f := call(t, a, Call{Role: stage.Review}).Failure

	if f == nil || f.Kind != Fatal || f.Message != "claude 1.2.3 is too old: it has no --tools" {
		t.Fatalf("got %+v", f)
	}
	if cure := a.Cure(*f); !strings.Contains(cure, "npm install") {
		t.Errorf("the cure is %q", cure)
	}
}
