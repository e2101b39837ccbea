package plan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const stories = `{"project": "Shop", "userStories": [
  {"id": "US-1", "title": "Cart", "criteria": ["adds \"passes\": false"], "passes": true},
  {"id": 2, "description": "Pay", "steps": ["card"], "passes" : false, "notes": ""}
]}`

// listed writes a plan as "x Done, o Open(2) | criteria | uncounted", with each task's number of steps.
func listed(p Plan) string {
	var tasks, criteria, uncounted []string
	for _, task := range p.Tasks {
		shown := "o " + task.Title
		if task.Done() {
			shown = "x " + task.Title
		}
		if steps := len(task.Steps()); steps > 0 {
			shown += fmt.Sprintf("(%d)", steps)
		}
		tasks = append(tasks, shown)
	}
	for _, b := range p.Criteria {
		criteria = append(criteria, b.Title)
	}
	for _, u := range p.Uncounted {
		uncounted = append(uncounted, u.Text)
	}

	parts := []string{strings.Join(tasks, ", "), strings.Join(criteria, ", "), strings.Join(uncounted, ", ")}
	return strings.TrimRight(strings.Join(parts, " | "), " |")
}

func readAs(t *testing.T, cases map[string]string) {
	t.Helper()
	for document, want := range cases {
		for _, saved := range []string{document, "\ufeff" + strings.ReplaceAll(document, "\n", "\r\n")} {
			if got := strings.ReplaceAll(listed(Parse(saved)), "\ufeff", ""); got != want {
				t.Errorf("in %q:\n got %q\nwant %q", saved, got, want)
			}
		}
	}
}

func TestBoxesAsPeopleWriteThem(t *testing.T) {
	readAs(t, map[string]string{
		"- [ ] a\n* [x] b\n+ [X] c\n1. [ ] d\n2) [ ] e":          "o a, x b, x c, o d, o e",
		"\t-   [ ]  b  c \n":                                     "o b c",
		"- [ ]a\n- [x]2.2 b\n- []int\n[x]y":                      "o a, x 2.2 b",
		"- [ ] a\r- [x] b\r":                                     "o a, x b",
		"> - [ ] a\n• [\u00a0]\u00a0c\n[ ] d\n - [] e\n- [ x] f": "o a, o c, o d, o e, x f",
		"- [x] a\n- [-] b\n- [~] c\n- [/] d\n- [o] e":            "x a, o b, o c, o d, o e",
		"- [ ] a\n# Notes\n- [P] means parallel\n[1] Smith":      "o a",
		"- [x](link)\n[x]: url\nwrite `- [ ] a` for a task":      "",
	})
}

func TestWhatLooksLikeABoxIsNamed(t *testing.T) {
	readAs(t, map[string]string{
		"```\n- [ ] no\n- [x] past\n```\n- [ ] a":                       "o a |  | - [ ] no",
		"<!--\n- [ ] no\n-->\n- [ ] a <!-- note\n- [ ] b":               "o a <!-- note, o b |  | - [ ] no",
		"- [ ] a\n```\nnever closed\n- [ ] b":                           "o a |  | - [ ] b",
		"- [ ] a\n```markdown\n```sh\nmake\n```\nThen\n```\n- [ ] b":    "o a, o b",
		"- [ ] a\n```md\n```\nout\n```\n```sh\nmake\n```\n```\n- [ ] b": "o a, o b",
		"- [ ] a\n```md\n# Guide\n```\n- [ ] b\n```\nout\n```\n- [ ] c": "o a, o b, o c",
		"- [ ] a\n- [WIP] b\n| [ ] | c |\n☐ d":                          "o a |  | - [WIP] b, | [ ] | c |, ☐ d",
		"- [ ] a\n- \\[ \\] b\n## Out of scope\n- [ ] c":                "o a |  | - \\[ \\] b, - [ ] c",
		"## Task 1: A\n- [ ] a\n## Task 2: B\nJust prose.":              "o Task 1: A(1) |  | Task 2: B",
	})
}

func TestTheUnitOfWorkIsThePlansOwn(t *testing.T) {
	readAs(t, map[string]string{
		// Nested boxes, and boxes that are only numbered as if they were.
		"- [ ] 1. A\n  - [ ] a\n    - note\n\n  - [ ] b\n- [ ] 2. B": "o 1. A(2), o 2. B",
		"- [ ] 1. A\n- [ ] 1.1 a\n  text\n- [ ] 1.2 b\n- [ ] 2.1 B":  "o 1. A(2), o 2.1 B",
		"- Back end\n  - [ ] a\n- Front end\n  - [ ] b":              "o a, o b",
		"- [x] A\n  - [ ] a\n- [x] B\n  - [ ]* optional":             "o A(1), x B(1)",
		"- [x] A\n- [ ] Commit\n- [ ] Commit messages are linted":    "x A(1), o Commit messages are linted",
		"1. A\n   - [ ] a\n   - [ ] b\n2. Prose\n- [ ] c":            "o 1. A(2), o c",

		// Steps that only commit.
		"- [x] A\n- [ ] T9 [P] Stage and commit\n- [ ] `git add . && git commit`": "x A(2)",
		"- [x] A\n- [ ] **Step 5** — Commit\n- [ ] Commit \"fix: a\"":             "x A(2)",
		"- [x] A\n- [ ] Commit rows\n- [ ] Make a commit view":                    "x A, o Commit rows, o Make a commit view",

		// Headings that are written in other ways.
		"Plan\n====\n\nTask 1\n---\n- [ ] a\n\n2. B\n---\n- [ ] b":          "o Task 1(1), o 2. B(1)",
		"---\nphase: 1\n---\n- [ ] a\n\n- [ ] b\n---":                       "o a, o b",
		"**Task 1: A**\n**Files:**\n- [ ] a\n- [ ] b\n**Task 2**\n- [ ] c":  "o Task 1: A(2), o Task 2(1)",
		"## Week 1 : A\n- [ ] a\n## Week 2\n- [ ] b\n## Last step\n- [ ] c": "o Week 1 : A(1), o Week 2(1), o Last step(1)",

		// Headings that only look like tasks.
		"## Login\n- [ ] a\n## 404 page\n- [ ] b\n## OAuth2: Keys\n- [ ] c": "o a, o b, o c",
		"## iOS 17\n- [ ] a\n## iOS 18\n- [ ] b":                            "o a, o b",
		"## 1. Build\n- [ ] a\n## Afterwards\n- [ ] b":                      "o 1. Build(1) | b",
		"## 4. Tasks\n- [ ] a\n- [ ] b\n## 5. Rollout\n- [ ] c":             "o 4. Tasks(2), o 5. Rollout(1)",

		// Headings.
		"## Phase 1: A\n### Tests\n- [ ] a\n### Code\n- [ ] b\n## Notes\n- [ ] c": "o Phase 1: A(2) | c",
		"## 1. A\n- [x] 1.1 a\n## 2) B\n- [ ] b\n## US-003: C\n- [ ] c":           "x 1. A(1), o 2) B(1), o US-003: C(1)",
		"## Phase 1\n### Task 1.1\n- [ ] a\n### **Task 1.2**\n- [ ] b":            "o Task 1.1(1), o **Task 1.2**(1)",
		"## Task 1\n### Step 1\n- [ ] a\n### Step 2\n- [ ] b":                     "o Task 1(2)",
		"### [ ] A\n- [ ] a\n### [x] B":                                           "o A(1), x B",
		"# Task 3: A\n- [ ] a\n- [ ] b":                                           "o Task 3: A(2)",
		"# Task\n- [ ] a\n- [ ] b":                                                "o a, o b",
		"# Issue 42: A\n## Task list\n- [ ] a\n## 4. Tasks\n- [ ] b":              "o a, o b",

		// Criteria.
		"## Acceptance Criteria\n- [ ] a\n## Definition of Done\n- [x] b":         " | a, b",
		"- [ ] a\n\n**Success criteria:**\n- [ ] b\n\nLater:\n- [ ] c":            "o a, o c | b",
		"## Success criteria\n- [ ] a\n### Task 1\n- [ ] b":                       "o Task 1(1) | a",
		"## Task 5: Verify acceptance criteria\n- [ ] a":                          "o Task 5: Verify acceptance criteria(1)",
		"## Testing & acceptance criteria\n- [ ] a\n## Criteria for 2.0\n- [ ] b": " | a, b",
		"## Search criteria\n- [ ] a":                                             "o a",
		"## US-1: A\n### Acceptance criteria\n- [ ] a\n- [ ] b":                   "o US-1: A(2)",
		"## Task 1\n- [ ] a\n### Exit criteria\n- [ ] b\n## 2. Criteria\n- [ ] c": "o Task 1(1) | b, c",
	})
}

func TestStoriesComeInTheOrderOfWork(t *testing.T) {
	readAs(t, map[string]string{
		stories:                                    "x US-1 Cart, o 2 Pay",
		"---\nverify: a\n---\n" + stories:          "x US-1 Cart, o 2 Pay",
		`{"passes": 3, "a": "passes"}`:             "",
		`{"app": {"name": "a", "status": "live"}}`: "",
		`[{"name": "a", "passes": false}, {"name": "b", "passes": false, "priority": 10},
		  {"name": "c", "passes": false, "priority": "P2"}, {"name": "d"}]`: "o c, o b, o a |  | d",
		`{"master": {"tasks": [{"id": 1, "title": "a", "status": "in-progress", "priority": "low"},
		  {"id": 2, "title": "b", "status": "done", "subtasks": [{"id": 1, "title": "part", "status": "pending"}]},
		  {"id": 3, "title": "c", "status": "cancelled"}]}}`: "x 2 b(1), o 1 a |  | 3 c",
		`{"phases": [{"name": "One", "status": "open", "tasks": [{"name": "a", "status": "open"}]}]}`: "o a",
	})

	waiting := Parse(`[{"id": "B", "passes": false, "dependsOn": ["A", "gone"], "dependencies": [3]},
		{"id": "A", "passes": false}, {"id": 3, "title": "c", "passes": true}]`)
	if needs := waiting.Tasks[0].Needs; !slices.Equal(needs, []string{"A", "3 c"}) {
		t.Errorf("it needs %q", needs)
	}

	phases := Parse(`[{"tasks": [{"id": 1, "title": "a", "passes": false}, {"id": "db", "passes": false}]},
		{"tasks": [{"id": 2, "passes": false, "depends_on": [1, "db"], "blockedBy": "c"},
		{"id": 1, "title": "b", "passes": false}, {"title": "c", "passes": false}]}]`)
	if needs := phases.Tasks[2].Needs; !slices.Equal(needs, []string{"1 b", "db", "c"}) {
		t.Errorf("it needs %q", needs)
	}
}

func TestAListThatCannotBeReadIsNotBlank(t *testing.T) {
	for document, want := range map[string]struct{ refused, blank bool }{
		"":                                {blank: true},
		"# To do\n<!-- later -->\n":       {blank: true},
		`{"name": "a", "tasks": []}`:      {blank: true},
		"- one\n- two\n":                  {},
		`{"items": [{"title": "a"}]}`:     {},
		"[A link](a.md) starts this":      {},
		`{"tasks": [{"title": "a"}]}`:     {refused: true},
		`{"tasks": ["a"]}`:                {refused: true},
		`[{"name": "cut", "passes": fals`: {refused: true},
	} {
		if p := Parse(document); (p.Err != nil) != want.refused || p.IsBlank() != want.blank {
			t.Errorf("%q: blank is %v, and the error %v", document, p.IsBlank(), p.Err)
		}
	}
}

func TestTicksThatFollowFromTheAgents(t *testing.T) {
	for _, c := range []struct{ name, before, after, want string }{
		{"a parent", "- [ ] A\n  - [-] a\n", "- [ ] A\n  - [x] a\n", "- [x] A\n  - [x] a\n"},
		{"a commit", "## 1. A\n- [ ] a\n- [ ] **Step 2: Commit it all**\n",
			"## 1. A\n- [x] a\n- [ ] **Step 2: Commit it all**\n",
			"## 1. A\n- [x] a\n- [x] **Step 2: Commit it all**\n"},
		{"none from a commit", "- [ ] A\n  - [ ] Commit\n", "- [ ] A\n  - [x] Commit\n", "- [ ] A\n  - [x] Commit\n"},
		{"none from a part", "- [ ] A\n  - [ ] a\n  - [ ] b\n",
			"- [-] A\n  - [x] a\n  - [ ] b\n", "- [ ] A\n  - [x] a\n  - [ ] b\n"},
		{"only in its own task", "## 1. A\n- [ ] test\n## 2. B\n- [ ] test\n", "## 1. A\n- [ ] test\n## 2. B\n- [x] test\n",
			"## 1. A\n- [ ] test\n## 2. B\n- [x] test\n"},
		{"in the document's word", `[{"name":"a","status":"completed"},{"name":"b","status":"todo"}]`,
			`[{"name":"a","status":"completed"},{"name":"b","status":"done"}]`,
			`[{"name":"a","status":"completed"},{"name":"b","status":"completed"}]`},
	} {
		if edit := review(t, c.before, c.after, false); string(edit.Allowed) != c.want || edit.Refused != "" {
			t.Errorf("%s: got %q, refused %q", c.name, edit.Allowed, edit.Refused)
		}
	}
}

func finished(edit Edit) string { return listed(Plan{Tasks: edit.Finished}) }

func review(t *testing.T, before, after string, apart bool) Edit {
	t.Helper()

	edit, err := Review([]byte(before), []byte(after), apart, nil)
	if err != nil {
		t.Fatal(err)
	}
	return edit
}

func TestOnlyTicksStayInAGoal(t *testing.T) {
	const before = "# Plan\n- [x] a\n- [ ] b\n- [ ] b 2\n"
	const ticked = "# Plan\n- [x] a\n- [x] b\n- [ ] b 2\n"

	for _, c := range []struct {
		name, after, want string
		refused           bool
	}{
		{"nothing", before, before, false},
		{"a tick", ticked, ticked, false},
		{"saved with other line ends", "# Plan\r\n- [x] a\r\n- [X] b\r\n- [ ] b 2", ticked, false},
		{"a tick with a remark", "# Plan\n- [x] a\n- [x] ~~b~~ (done)\n- [ ] b 2\n", ticked, true},
		{"a tick and a new task", ticked + "- [ ] c\n", ticked, true},
		{"a longer task is not the deleted one", "- [x] b 2\n", "# Plan\n- [x] a\n- [ ] b\n- [x] b 2\n", true},
		{"a tick taken away", "# Plan\n- [ ] a\n- [ ] b\n- [ ] b 2\n", before, true},
		{"emptied", "", before, true},
	} {
		edit := review(t, before, c.after, false)
		if string(edit.Allowed) != c.want || string(edit.Unticked) != before || (edit.Refused != "") != c.refused {
			t.Errorf("%s: got %q, refused %q", c.name, edit.Allowed, edit.Refused)
		}
	}
}

func TestAPlanApartMayGrowButNotShrink(t *testing.T) {
	const before = "- [x] a\n- [ ] b\n  in blue\n- [ ] c\n"

	grown := review(t, before, "- [ ] d\n- [x] b\n  in blue\n  a note\n- [ ] c\n", true)
	if grown.Refused != "" || finished(grown) != "o b" {
		t.Errorf("ticked %q, refused %q", finished(grown), grown.Refused)
	}
	if want := "- [ ] d\n- [ ] b\n  in blue\n  a note\n- [ ] c\n"; string(grown.Unticked) != want {
		t.Errorf("without its tick it is %q", grown.Unticked)
	}

	for _, after := range []string{
		"- [x] a\n- [ ] b\n  in blue\n",
		"- [x] a\n- [ ] b\n  in blue\n- [ ] c, later\n",
		"- [x] a\n- [ ] b\n  in blue\n## Acceptance criteria\n- [ ] c\n",
		"- [x] a\n- [ ] b\n  in red\n- [ ] c\n",
		"- [x] a\n- [ ] b\n  in blue\n```\n- [ ] c\n```\n",
	} {
		if edit := review(t, before, after, true); edit.Refused == "" || string(edit.Allowed) != before {
			t.Errorf("%q gave %q", after, edit.Allowed)
		}
	}
}

func TestAStoryIsTickedHoweverTheJSONIsSaved(t *testing.T) {
	const saved = `{"userStories":[{"passes":true,"notes":"ok","steps":[ "card" ],"description":"\u0050ay","id":2}]}`

	if edit := review(t, stories, saved, true); edit.Refused != "" || finished(edit) != "o 2 Pay" {
		t.Errorf("apart: ticked %q, refused %q", finished(edit), edit.Refused)
	}

	want := strings.Replace(stories, `"passes" : false`, `"passes" : true`, 1)
	if edit := review(t, stories, saved, false); string(edit.Allowed) != want {
		t.Errorf("as a goal: %s", edit.Allowed)
	}
}

func TestATickKeepsTheFilesEncoding(t *testing.T) {
	encode := func(s string) string {
		data, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}

	edit := review(t, encode("- [ ] é\r\n- [ ] b\r\n"), "- [x] é\n- [ ] b\n", false)
	if string(edit.Allowed) != encode("- [x] é\r\n- [ ] b\r\n") || edit.Refused != "" {
		t.Errorf("got %q, refused %q", edit.Allowed, edit.Refused)
	}
}

func FuzzAGoalGainsNothingButTicks(f *testing.F) {
	f.Add("- [ ] a\r\n- [ ] a\r\n", "- [x] a\nmore\n")
	f.Add("## Task 1\n- [-] a\n  - [ ] b\n- [ ] Commit\n", "## Task 1\n- [-] a\n  - [x] b\n")
	f.Add(stories, strings.ReplaceAll(stories, "false", "true"))

	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.ContainsAny(before, "\x00\ufffd\u00a0") {
			t.Skip("not plain UTF-8")
		}

		edit := review(t, before, after, false)
		if Unticked(string(edit.Allowed)) != Unticked(before) || !bytes.Equal(edit.Unticked, []byte(before)) {
			t.Errorf("got %q", edit.Allowed)
		}
	})
}

func TestJSONAsPeopleWriteIt(t *testing.T) {
	const story = `{"title": "See http://a/*b*/,]", "passes": false`

	for _, document := range []string{
		"[" + story + ",},]",
		"// The plan\n[" + story + "} /* \"passes\": false */ // so far\n]",
		"```json\n[" + story + "}]\n```\n",
	} {
		tasks := Parse(document).Tasks
		if len(tasks) != 1 || tasks[0].Title != "See http://a/*b*/,]" || Parse(document).Err != nil {
			t.Errorf("%q has the tasks %+v", document, tasks)
		}

		ticked, err := Tick([]byte(document), tasks[0].Boxes)
		if want := strings.Replace(document, "false", "true", 1); err != nil || string(ticked) != want {
			t.Errorf("%q was ticked as %q: %v", document, ticked, err)
		}
	}
}
