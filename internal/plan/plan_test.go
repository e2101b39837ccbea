package plan

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const stories = `{"project": "Shop", "userStories": [
  {"id": "US-1", "title": "Cart", "criteria": ["adds \"passes\": false"], "passes": true},
  {"id": 2, "description": "Pay", "steps": ["card"], "passes" : false, "notes": ""}
]}`

// listed writes tasks as "x Done" and "o Open".
func listed(p Plan) string {
	var list []string
	for _, task := range p.Tasks {
		state := "o "
		if task.Done {
			state = "x "
		}
		list = append(list, state+task.Title)
	}
	return strings.Join(list, ", ")
}

func TestTasksAsPeopleWriteThem(t *testing.T) {
	for document, want := range map[string]string{
		"- [ ] a\n* [x] b\n+ [X] c\n1. [ ] d\n2) [ ] e":        "o a, x b, x c, o d, o e",
		"\ufeff- [ ] a\r\n\t-   [ ]  b  c \r\n":                "o a, o b c",
		"- [ ] a\r- [x] b\r":                                   "o a, x b",
		"> - [ ] a\n### [ ] b\n• [\u00a0]\u00a0c\n[ ] d":       "o a, o b, o c, o d",
		"```\n- [ ] no\n```\n~~~\n- [ ] no\n~~~\n- [ ] a":      "o a",
		"<!--\n- [ ] no\n-->\n- [ ] a <!-- note\n- [ ] b":      "o a <!-- note, o b",
		"- [x](link)\n- [ ]\nsee - [ ] no\n- [y] no\n[x]: url": "",
		stories:                            "x US-1 Cart, o 2 Pay",
		"---\nverify: a\n---\n" + stories:  "x US-1 Cart, o 2 Pay",
		`[{"name": "a", "passes": false}]`: "o a",
		`{"passes": 3, "a": "passes"}`:     "",
		`{"name": "cut", "passes": false`:  "",
	} {
		if got := listed(Parse(document)); got != want {
			t.Errorf("in %q: got %q, want %q", document, got, want)
		}
	}
}

func review(t *testing.T, before, after string, apart bool) Edit {
	t.Helper()

	edit, err := Review([]byte(before), []byte(after), apart)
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
	if grown.Refused != "" || !slices.Equal(grown.Ticked, []string{"b"}) {
		t.Errorf("ticked %q, refused %q", grown.Ticked, grown.Refused)
	}
	if want := "- [ ] d\n- [ ] b\n  in blue\n  a note\n- [ ] c\n"; string(grown.Unticked) != want {
		t.Errorf("without its tick it is %q", grown.Unticked)
	}

	for _, after := range []string{
		"- [x] a\n- [ ] b\n  in blue\n",
		"- [x] a\n- [ ] b\n  in blue\n- [ ] c, later\n",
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

	if edit := review(t, stories, saved, true); edit.Refused != "" || !slices.Equal(edit.Ticked, []string{"2 Pay"}) {
		t.Errorf("apart: ticked %q, refused %q", edit.Ticked, edit.Refused)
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
		if len(tasks) != 1 || tasks[0].Title != "See http://a/*b*/,]" || Unreadable(document) != nil {
			t.Errorf("%q has the tasks %+v", document, tasks)
		}

		ticked, err := Tick([]byte(document), func(Task) bool { return true })
		if want := strings.Replace(document, "false", "true", 1); err != nil || string(ticked) != want {
			t.Errorf("%q was ticked as %q: %v", document, ticked, err)
		}
	}

	if Unreadable("["+story) == nil {
		t.Error("a document that is cut short passes for JSON")
	}
}
