package report

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"loopty/internal/stage"
)

// minimized is the journal of a run that lowers a score from 1000.
func minimized(scores ...float64) (entries []stage.Entry) {
	best := 1000.0
	for i, score := range scores {
		e := stage.Entry{
			Iteration:    i + 1,
			Subject:      fmt.Sprint("Try ", score),
			Metric:       &score,
			Baseline:     new(best),
			Cost:         new(0.25),
			Seconds:      new(60),
			CheckSeconds: new(5),
			FilesChanged: new(1),
			Insertions:   new(2),
			Deletions:    new(3),
			Outcome:      stage.Reverted,
			Ref:          fmt.Sprint("refs/loopty/default/", i+1),
			Verdicts: []stage.Verdict{
				{Check: "verify", Result: stage.Pass, Summary: "make test passed (4s)"},
				{Check: "metric", Result: stage.Fail, Summary: "no gain"},
			},
		}

		if score < best {
			best = score
			e.Outcome = stage.Kept
			e.Ref = ""
			e.Commit = "a1b2c3d4e5"
			e.Verdicts[1].Result = stage.Pass
		}
		entries = append(entries, e)
	}
	return entries
}

func html(t *testing.T, r Report) string {
	t.Helper()
	page, err := r.HTML()
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func TestMarkdownInOrder(t *testing.T) {
	rest := New("default", "Lower it", "", minimized(900, 950, 990, 1100, 800, 1200)).Markdown()
	for _, want := range []string{
		"# Lower it", "6 iterations: 2 landed, 4 rejected. Metric: 1000 → 800 (-20%).",
		"## What landed", "| 5 | Try 800 | a1b2c3d | 1 file +2 -3 | 800 |",
		"## What was rejected", "| 2 | Try 950 | metric: no gain | `git merge --squash refs/loopty/default/2` |",
		"## Checks", "| verify: make test | 6 | 0 | passed (4s) |", "| metric | 2 | 4 |",
		"## Spend", "6 iterations, 6m of agent time and 30s of checks, $1.50.",
	} {
		_, after, found := strings.Cut(rest, want)
		if !found {
			t.Fatalf("no %q in what remains:\n%s", want, rest)
		}
		rest = after
	}
}

func TestEmptySectionsAreLeftOut(t *testing.T) {
	r := New("default", "Idle", "", []stage.Entry{{Outcome: stage.Unchanged}})
	for _, heading := range []string{"For you", "Open problems", "What landed", "What was rejected", "Checks"} {
		if strings.Contains(r.Markdown()+html(t, r), heading) {
			t.Errorf("the report has the section %q", heading)
		}
	}
}

func TestAnUndoneGainIsTakenBack(t *testing.T) {
	entries := minimized(900, 800, 850)
	entries[1].Outcome = stage.Undone
	if got := metricOf(entries).String(); got != "1000 → 900 (-10%)" {
		t.Error(got)
	}
}

func TestOnlyOpenProblemsAreListed(t *testing.T) {
	failure := []stage.Verdict{{Check: "verify", Result: stage.Fail, Summary: "broken"}}
	carried := stage.Entry{Outcome: stage.Carried, Ref: "r", Verdicts: failure}
	failing := stage.Entry{Outcome: stage.Kept, Commit: "c", Verdicts: failure}
	kept := stage.Entry{Outcome: stage.Kept, Commit: "c"}
	idle := stage.Entry{Outcome: stage.Unchanged}
	asked := stage.Entry{Outcome: stage.Unchanged, Question: "which?"}
	const inTree = "its work is in the working tree, not on the branch: verify: broken"

	for name, c := range map[string]struct {
		entries []stage.Entry
		want    string
	}{
		"carried":          {[]stage.Entry{carried, carried, idle}, inTree},
		"repaired":         {[]stage.Entry{carried, kept}, ""},
		"landed failing":   {[]stage.Entry{failing, idle}, "it landed, but verify: broken"},
		"fixed":            {[]stage.Entry{failing, kept}, ""},
		"uncommitted":      {[]stage.Entry{{Outcome: stage.Kept}}, uncommitted},
		"asked":            {[]stage.Entry{asked}, "a question waits for an answer: which?"},
		"answered":         {[]stage.Entry{asked, kept}, ""},
		"warning landed":   {[]stage.Entry{{Outcome: stage.Kept, Warnings: []string{"skip"}}, kept}, "skip"},
		"warning reverted": {[]stage.Entry{{Outcome: stage.Reverted, Warnings: []string{"skip"}}}, ""},
	} {
		got := ""
		for _, p := range New("default", "", "", c.entries).Problems {
			got += p.Text
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	token := "gh" + "p_" + strings.Repeat("a1", 18)
	odd := "<script>x</script> | ![a](b) @team #12 \x1b[31m\n# Heading " + token
	entries := minimized(900, 950)
	for i := range entries {
		entries[i].Subject = odd
		entries[i].Warnings = []string{odd}
		entries[i].Verdicts = []stage.Verdict{{Check: odd, Result: stage.Fail, Summary: odd}}
	}

	r := New("default", odd, odd, entries)
	for _, bad := range []string{"<script", "> | !", "![a]", "@team", "#12", "\x1b", "\n# Heading", token} {
		if strings.Contains(r.Markdown(), bad) {
			t.Errorf("the Markdown holds %q", bad)
		}
	}

	page := html(t, r)
	if strings.Contains(page, "<script") || strings.Contains(page, token) || !strings.Contains(page, "&lt;script&gt;") {
		t.Errorf("the page does not show it as text:\n%s", page)
	}
}

func TestChartsDrawEveryIteration(t *testing.T) {
	for _, scores := range [][]float64{{900, 950, 800}, {1000}, {0, -5}, {1e-9, 1e300}, {999.9999999, 999.9999998}} {
		page := html(t, New("default", "", "", minimized(scores...)))
		if strings.Count(page, "<circle") != len(scores) || strings.Count(page, "<rect") != len(scores) {
			t.Errorf("%v: want a dot and a bar for each", scores)
		}
		for _, bad := range []string{"NaN", "Inf", "ZgotmplZ", "src=", "href=", "url("} {
			if strings.Contains(page, bad) {
				t.Errorf("%v: the page holds %q", scores, bad)
			}
		}
	}
}

func TestUnknownIsNotZero(t *testing.T) {
	r := New("default", "", "", []stage.Entry{{Iteration: 1, Cost: new(math.NaN())}})
	data, err := json.Marshal(r)

	showsZero := strings.Contains(r.Markdown()+html(t, r), "$0")
	if err != nil || !strings.Contains(string(data), `"cost_usd":null`) || showsZero {
		t.Errorf("%s, %v\n%s", data, err, r.Markdown())
	}
}

func TestLongRunFitsAPullRequest(t *testing.T) {
	var scores []float64
	for i := range 3000 {
		scores = append(scores, float64(i%2*5000-i))
	}
	entries := minimized(scores...)
	for i := range entries {
		entries[i].Warnings = []string{"a new skip"}
	}

	got := New("default", "", "", entries).Markdown()
	if len(got) > 60<<10 || !strings.Contains(got, "| 3000 |") || !strings.Contains(got, "earlier rows left out") {
		t.Errorf("%d bytes, ending %s", len(got), got[len(got)-500:])
	}
}

func TestTheOpeningKeepsCodeAndNoOtherMarkup(t *testing.T) {
	for said, want := range map[string]string{
		"Call `a_b` (`@c`), `d`.": "Call `a_b` (`@c`), `d`.",
		"- Ask @team about `<b>x": "\\- Ask @&#8288;team about \\`&lt;b>x",
		"1. A ``` fence":          "1\\. A \\`\\`\\` fence",
	} {
		if got := asParagraph(said); got != want {
			t.Errorf("%q: got %q, want %q", said, got, want)
		}
	}
}

func TestReviewersAreToldWhatTheChecksDidNotShow(t *testing.T) {
	accepted := func(change string) []stage.Verdict {
		return []stage.Verdict{{Check: "tests", Result: stage.Pass, TestChanges: []string{change}}}
	}
	review := stage.Verdict{Check: "critic", Result: stage.Pass, Findings: []stage.Finding{
		{Severity: stage.Minor, File: "calc.js", Line: 1, Evidence: "not documented", Fix: "say so"},
	}}
	dropped := []string{"npm run lint was not found"}

	r := New("default", "Round up", "", []stage.Entry{
		{Iteration: 1, Outcome: stage.Reverted, Verdicts: accepted("taken out again"), DroppedChecks: dropped},
		{Iteration: 2, Outcome: stage.Kept, Commit: "c", Verdicts: accepted("expects 3"), DroppedChecks: dropped},
		{Iteration: 3, Outcome: stage.Unchanged, Role: stage.Review, Verdicts: []stage.Verdict{review}},
	})

	const want = "## Tests\n\n- A reviewer accepted this change: expects 3\n" +
		"- This check was left out: npm run lint was not found\n\n" +
		"## Minor findings\n\n- calc.js:1: not documented (say so)\n"
	for _, page := range []string{r.Markdown(), r.ForReviewers()} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in:\n%s", want, page)
		}
	}
}

func TestTheReportOpensWithAReviewThatStillStands(t *testing.T) {
	work := stage.Entry{Outcome: stage.Kept, Subject: "Add a decoder"}
	undone := stage.Entry{Outcome: stage.Undone}
	review := stage.Entry{Role: stage.Review, Verdicts: []stage.Verdict{
		{Check: "critic", Result: stage.Pass, Opening: "It decodes.\nAsk @ann about `utf_16`."},
	}}

	r := New("default", "Decode", "", []stage.Entry{work, review})
	const words = "**Reviewer:** It decodes. Ask @&#8288;ann about `utf_16`.\n\nAdd a decoder."
	for _, page := range []string{r.Markdown(), r.ForReviewers(), "# Decode\n\n" + r.Story()} {
		if !strings.HasPrefix(page, "# Decode\n\n"+words) {
			t.Errorf("it opens otherwise:\n%s", page)
		}
	}
	if !strings.Contains(html(t, r), "It decodes.") {
		t.Error("the web page lacks the review")
	}

	for name, entries := range map[string][]stage.Entry{
		"more work landed":    {work, review, work},
		"the work was undone": {undone, review},
	} {
		if got := New("default", "Decode", "", entries).Opening; got != "" {
			t.Errorf("%s, but it opens with %q", name, got)
		}
	}
}

func TestTheReportSaysWhenNoCommandTestedTheWork(t *testing.T) {
	for check, want := range map[string]string{
		"secrets": "Nothing checked this work",
		"critic":  "only a reviewer judged it",
		"verify":  "",
	} {
		work := stage.Entry{Outcome: stage.Kept, Verdicts: []stage.Verdict{{Check: check, Result: stage.Pass}}}
		r := New("default", "Decode", "", []stage.Entry{work})
		if (want == "") != (r.Unchecked == "") || !strings.Contains(r.Markdown(), want) {
			t.Errorf("after %s it says %q, want %q", check, r.Unchecked, want)
		}
	}
}
