package clis

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"loopty/internal/text"
)

func planEvent(fields string) string {
	return emit(`{"type":"rate_limit_event","rate_limit_info":{` + fields + `}}`)
}

func TestNotesReachClaude(t *testing.T) {
	a := fake(t, "claude", `read -r prompt; head -n 1 "$EVENTS/claude-work.jsonl"; read -r note
printf '%s\n' "$prompt" "$note" >heard; tail -n 1 "$EVENTS/claude-work.jsonl"; cat && touch closed`)
	dir := t.TempDir()
	notes := make(chan string, 1)
	notes <- "a \"note\"\n"

	call(t, a, Call{Dir: dir, Prompt: "goal", Notes: notes})

	heard := readFile(t, dir+"/heard")
	if !strings.Contains(heard, `"goal"`) || !strings.Contains(heard, `"a \"note\"\n"`) || !text.Exists(dir+"/closed") {
		t.Errorf("heard %s", heard)
	}
}

func TestAllowAddsOrReplaces(t *testing.T) {
	for _, test := range []struct {
		options Options
		want    string
	}{
		{Options{}, "--permission-mode acceptEdits --allowedTools Bash"},
		{Options{Allow: []string{"+WebFetch"}}, "--permission-mode acceptEdits --allowedTools Bash WebFetch"},
		{Options{Allow: []string{"Read", "+WebFetch"}}, "--allowedTools Read WebFetch"},
		{Options{Sandboxed: true}, "--dangerously-skip-permissions --allowedTools Bash Edit Write"},
		{Options{Sandboxed: true, Allow: []string{"Read"}}, "--allowedTools Read"},
	} {
		var l launch
		approveClaudeTools(&l, test.options)

		if got := strings.Join(l.args, " "); got != test.want {
			t.Errorf("%+v: got %s", test.options, got)
		}
	}
}

func TestASignalOutlastsAStopHook(t *testing.T) {
	say := func(role, words string) string {
		return emit(fmt.Sprintf(`{"type":%q,"message":{"content":[{"type":"text","text":%q}]}}`, role, words))
	}
	hook := say("user", "Stop hook feedback:\nAre the docs current?")

	for _, test := range []struct{ first, last, want string }{
		{"Finished.\nLOOPTY: DONE\n", "Yes.", "Finished.\n\nStill looking.\n\nYes.\n\nLOOPTY: DONE"},
		{"**LOOPTY: BLOCKED Which?**", "Yes.", "Still looking.\n\nYes.\n\n**LOOPTY: BLOCKED Which?**"},
		{"LOOPTY: DONE", "LOOPTY: BLOCKED Why?", "Still looking.\n\nLOOPTY: BLOCKED Why?"},
		{"LOOPTY: DONE\nis what I may not say.", "Yes.", "LOOPTY: DONE\nis what I may not say.\n\nStill looking.\n\nYes."},
	} {
		result := emit(fmt.Sprintf(`{"type":"result","result":%q}`, test.last))
		script := say("assistant", test.first) + hook + say("assistant", "Still looking.") + hook + result

		if got := call(t, fake(t, "claude", script), Call{}).Text; got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestMaxUsageEndsOnlyACallThatWouldGoOn(t *testing.T) {
	tool := emit(`{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash"}]}}`)
	result := emit(`{"type":"result","result":"Done."}`)
	nearlyFull := planEvent(`"utilization":0.93,"resetsAt":100`)
	twoWindows := planEvent(`"utilization":0.95,"resetsAt":100,"unifiedWindows":{"w":{"utilization":0.9,"resetsAt":900}}`)
	extra := planEvent(`"status":"rejected","isUsingOverage":true,"resetsAt":100`)

	for _, test := range []struct {
		name, script string
		maxUsage     float64
		reset        int64 // zero if the cap is not reached
		cut          bool
	}{
		{"below the cap", nearlyFull + tool + result, 0.94, 0, false},
		{"before a tool", nearlyFull + tool + hang, 0.93, 100, true},
		{"during a tool", tool + nearlyFull + hang, 0.9, 100, true},
		{"in the last reply", nearlyFull + result, 0.9, 100, false},
		{"in two windows", twoWindows + result, 0.9, 900, false},
		{"extra usage", extra + tool + hang, 1, 100, true},
		{"extra usage with no cap", extra + tool + result, 0, 0, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			reply := call(t, fake(t, "claude", test.script), Call{MaxUsage: test.maxUsage})

			reached := cmp.Or(reply.Plan.Reached, &Failure{ResetAt: time.Unix(0, 0)})
			if reached.ResetAt.Unix() != test.reset || (reply.Failure == reached) != test.cut || reply.Plan.Share == nil {
				t.Errorf("got %+v, %+v", reply, reached)
			}
			if reply.Plan.Extra != strings.Contains(test.name, "extra") {
				t.Errorf("extra usage: %v", reply.Plan.Extra)
			}
		})
	}
}

func TestLostCostIsTheLastCallsAlone(t *testing.T) {
	config := t.TempDir()
	t.Setenv("CLAUDE_CONFIG_DIR", config)
	const (
		unknown = -1.0
		answer  = `{"type":"assistant"}` + "\n"
		first   = answer + `{"type":"cost-state","totalCostUSD":2}` + "\n" + `{"type":"user"}` + "\n"
		second  = answer + `{"type":"cost-state","totalCostUSD":2.5}`
	)

	for saved, want := range map[string]float64{first: 2, first + answer: unknown, first + second: 0.5} {
		writeFile(t, filepath.Join(config, "projects", "p", "id.jsonl"), saved)

		if got := cmp.Or(New(Options{}).LostCost("id"), new(unknown)); *got != want {
			t.Errorf("%s: got %v, want %v", saved, *got, want)
		}
	}
}
