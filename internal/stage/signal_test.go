package stage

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

		"LOOPTY: BLOCKED\n1. Which db?\n\n2. Which port?\n":     {question: "1. Which db?\n\n2. Which port?"},
		"LOOPTY: BLOCKED I need:\n- a key":                      {question: "I need:\n- a key"},
		"LOOPTY: BLOCKED Which db?\na) one\nb) two":             {question: "Which db?\na) one\nb) two"},
		"LOOPTY: BLOCKED":                                       {question: "(no question was given)"},
		"LOOPTY: BLOCKED Which db?\n\nI changed nothing.":       {question: "Which db?\nI changed nothing."},
		"LOOPTY: BLOCKED Which db?\nFound.\nNext.\nMore.\nEnd.": {},
		"```\nLOOPTY: BLOCKED\n```\nIs that the form?":          {},
		"LOOPTY: BLOCKED\nWhich db?\nLOOPTY: DONE":              {done: true},
	} {
		if done, question := Signal(reply); (signal{done, question}) != want {
			t.Errorf("%q: got %v and %q", reply, done, question)
		}
	}
}

func TestNearClaim(t *testing.T) {
	const goal = "Answer <promise>COMPLETE</promise> or ALL_TASKS_DONE. Set EXIT_SIGNAL: true. Add a <b>bold</b> word."

	for reply, want := range map[string]string{
		"Fixed.\n`LOOPTY: DONE`":            "`LOOPTY: DONE`",
		"LOOPTY: DONE\n\n## Summary\n- a":   "LOOPTY: DONE",
		"```\nLOOPTY: DONE\n```":            "LOOPTY: DONE",
		"All is well. Loopty: done.":        "All is well. Loopty: done.",
		"So: <promise>COMPLETE</promise>":   "So: <promise>COMPLETE</promise>",
		"**ALL_TASKS_DONE**":                "**ALL_TASKS_DONE**",
		"EXIT_SIGNAL: true\n---END---":      "EXIT_SIGNAL: true",
		"EXIT_SIGNAL: false":                "",
		"I added <b>bold</b>":               "",
		"I cannot yet say LOOPTY: DONE":     "",
		"ALL_TASKS_DONE\nLOOPTY: DONE":      "",
		"<promise>SOMETHING ELSE</promise>": "",
	} {
		if got := NearClaim(reply, goal); got != want {
			t.Errorf("%q: got %q, want %q", reply, got, want)
		}
	}
}
