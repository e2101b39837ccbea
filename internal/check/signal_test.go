package check

import "testing"

func TestSignal(t *testing.T) {
	type signal struct {
		done     bool
		question string
	}
	for reply, want := range map[string]signal{
		"Fixed.\nLOOPTY: DONE\n\n":        {done: true},
		"`LOOPTY: DONE`":                  {},
		"**LOOPTY: DONE**":                {done: true},
		"**LOOPTY: BLOCKED** Which `db`?": {question: "Which `db`?"},
		"`LOOPTY: BLOCKED Which port?`":   {question: "Which port?"},
		"`LOOPTY: DONE` is not true yet":  {},
		"I would say LOOPTY: DONE":        {},
		"LOOPTY: DONE\nNot quite.":        {},
	} {
		if done, question := Signal(reply); (signal{done, question}) != want {
			t.Errorf("%q: got %v and %q", reply, done, question)
		}
	}
}
