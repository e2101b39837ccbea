package spec

import (
	"slices"
	"testing"

	"loopty/internal/check/critic"
	"loopty/internal/stage"
)

// journal spells entries: r a round, f one that failed its checks, v one cut short, b a blocked
// actor, ? an unclear review, a an acceptance, a digit a rejection with so many failing criteria.
// A | marks where this invocation began.
func journal(spelled string) (entries []stage.Entry, earlier int) {
	for _, c := range spelled {
		e := stage.Entry{Stage: "build/1", Role: stage.Work, Uncounted: c == 'v'}
		verdict := stage.Verdict{Check: critic.Name, Result: stage.Fail}
		switch c {
		case '|':
			earlier = len(entries)
			continue
		case 'r', 'v':
		case 'b':
			e.Question = "Which?"
		case 'f':
			e.Verdicts = []stage.Verdict{{Check: "verify", Result: stage.Fail}}
		default:
			switch c {
			case 'a':
				verdict.Result = stage.Pass
			case '?':
				verdict.Result = stage.Ask
			default:
				verdict.Criteria = slices.Repeat([]stage.Criterion{{Verdict: "fail"}}, int(c-'0'))
			}
			e.Role, e.Verdicts = stage.Review, []stage.Verdict{verdict}
		}
		entries = append(entries, e)
	}
	return entries, earlier
}

func TestCount(t *testing.T) {
	type counts struct{ rounds, stalls, total int }
	for spelled, want := range map[string]counts{
		"":           {},
		"r3":         {1, 0, 1},
		"r3r2r1":     {3, 0, 3},
		"r2r2":       {2, 1, 2},
		"r2r3r3":     {3, 2, 3},
		"r2r3r2":     {3, 0, 3},
		"r2rr":       {3, 2, 3},
		"ff":         {2, 1, 2},
		"fr5":        {2, 0, 2},
		"r2fr1":      {3, 0, 3},
		"r2r?1":      {2, 0, 2},
		"vbr2v|r2":   {2, 1, 2},
		"r2r2r|2":    {3, 2, 3},
		"r2r2r2|":    {0, 0, 3},
		"r2r2r2|r2":  {1, 1, 4},
		"r2r2r2r1v|": {1, 0, 4},
		"r3r2r1r0|":  {0, 0, 4},
		"r2ra|1":     {0, 0, 2},
	} {
		entries, earlier := journal(spelled)
		tally := count(entries, earlier, Settings{Max: 4, StallLimit: 2})
		if got := (counts{tally.rounds, tally.stalls, tally.total}); got != want {
			t.Errorf("%s: got %+v, want %+v", spelled, got, want)
		}
	}
}

func TestCriteria(t *testing.T) {
	const mixed = "# T\n1. no\n## Acceptance Criteria\n1. a\n   1. nested\n2) b\n```\n3. code\n# x\n```\n" +
		"### More\n**3.** c\n## Notes\n1. no"

	for spec, want := range map[string]int{
		"Just prose, from 2024.":    0,
		"# Steps\n1. one\n2. two\n": 1,
		mixed:                       3,
		"## Acceptance criteria\n- [ ] AC1: a\n- [ ] AC2: b": 2,
	} {
		if got := criteria(spec); got != want {
			t.Errorf("%q: got %d, want %d", spec, got, want)
		}
	}
}

func TestUsage(t *testing.T) {
	for reply, want := range map[string]string{
		"Built.\n## How to use\n```\n# start\n./x\n```\n## Notes\nno": "```\n# start\n./x\n```",
		"Run \x1b[2J./x\nLOOPTY: DONE\n":                              "Run ./x",
	} {
		if got := usage(reply); got != want {
			t.Errorf("%q: got %q, want %q", reply, got, want)
		}
	}
}

func TestUsageLosesItsFences(t *testing.T) {
	if got := indented("Run:\n\n```sh\n./x\n```"); got != "  Run:\n\n      ./x\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnOptionIsChosenByItsNumber(t *testing.T) {
	const store, retries = "Which store? Options: SQLite | Postgres |", "How many retries? options: 2 | 1 | 5"
	if got := (question{Text: store}).shown(); got != "Which store?\n  1. SQLite\n  2. Postgres" {
		t.Errorf("it is shown as %q", got)
	}

	for _, c := range [][3]string{
		{store, "2", "Postgres"},
		{store, "3", "3"},
		{store, "2, but small", "2, but small"},
		{retries, "1", "1"},
		{retries, "3", "5"},
		{"Is it a | b?", "1", "1"},
	} {
		if got := parseQuestions("Q: " + c[0] + "\nA: " + c[1])[0].Answer; got != c[2] {
			t.Errorf("%q to %q means %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func FuzzQuestions(f *testing.F) {
	f.Add("# Questions\n\nQ: one?\nA:\n\nq: two?\na: yes\n  Q: quoted\nand more\n")
	f.Add("Q: one?\nan answer without its label")
	f.Fuzz(func(t *testing.T, saved string) {
		qs := parseQuestions(saved)
		if again := parseQuestions(qs.String()); !slices.Equal(again, qs) {
			t.Errorf("saving changed %q into %q", qs, again)
		}
	})
}
