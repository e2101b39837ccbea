package journal

import (
	"testing"

	"loopty/internal/run"
	"loopty/internal/stage"
)

func TestAnEditIsTheSameGoalAndNewTextIsNot(t *testing.T) {
	const port = "# Task\n\nPort the billing module to Rust.\n"
	const list = "# Plan\n- [ ] Parse the header\n- [ ] Quote each column\n- [ ] Stream large tables\n"

	for _, c := range []struct {
		name, a, b string
		same       bool
	}{
		{"other work under the heading", port, "# Task\n\nFix a typo in the manual.\n", false},
		{"longer other work", port, "# Task\n\nThe module list in the manual is out of date. Bring it up to date.\n", false},
		{"another first line", port, "# Job\n\nPort the billing module to Rust.\n", false},
		{"much added", port, port + "Start with invoices, keep the public names, and write no unsafe code at all.\n", true},
		{"reworded", port, "# Task\n\nPort our billing module to safe Rust.\n", true},
		{"details for a line", "Port billing\n", "Port billing\n\nStart with the invoices and their totals.\n", true},
		{"finished tasks deleted", list, "# Plan\n- [x] Stream large tables\n", true},
		{"the next plan", list, "# Plan\n- [ ] Add a login page\n- [ ] Hash each password\n", false},
		{"Chinese, sharpened", "# 任务\n把计费模块移植过去\n", "# 任务\n先把计费模块移植过去再测试\n", true},
		{"Chinese, new", "# 任务\n把计费模块移植过去\n", "# 任务\n修正手册里的错别字\n", false},
	} {
		if SameGoal(c.a, c.b) != c.same || SameGoal(c.b, c.a) != c.same {
			t.Errorf("%s: want same = %v", c.name, c.same)
		}
	}
}

func TestAGoalFindsItsEntriesAgain(t *testing.T) {
	const port, typo = "# Task\nPort the billing module to Rust.\n", "# Task\nFix a typo in the manual.\n"
	place := run.Run{StateDir: t.TempDir()}

	// The first entry is as 0.3.0 wrote it, with no wording beside it.
	entries := []stage.Entry{{GoalTitle: "# Task"}}
	for i, c := range []struct{ wording, id string }{
		{port, "# Task"}, {typo, "# Task (2)"}, {port + "Start with invoices.\n", "# Task"}, {typo, "# Task (2)"},
	} {
		g := NewGoal(place, c.wording, entries)
		if g.ID() != c.id || g.Owns(entries[0]) != (c.id == "# Task") {
			t.Fatalf("invocation %d has the goal %q", i+1, g.ID())
		}
		if err := g.SaveWording(place, c.wording); err != nil {
			t.Fatal(err)
		}
		entries = append(entries, stage.Entry{GoalNumber: g.Number})
		g.Sign(&entries[len(entries)-1])
	}

	clone := run.Run{StateDir: t.TempDir()}
	if id := NewGoal(clone, typo, entries).ID(); id != "# Task (2)" {
		t.Errorf("a clone has the goal %q", id)
	}
}
