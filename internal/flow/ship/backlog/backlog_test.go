package backlog

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"loopty/internal/git"
	"loopty/internal/text"
)

func refs(needs []Need) string {
	var list []string
	for _, n := range needs {
		list = append(list, n.Ref)
	}
	return strings.Join(list, "|")
}

var dependsCases = map[string]string{
	"depends on: a, b.md; #3 and PROJ-7":                  "a|b.md|#3|PROJ-7",
	"- **Depends On:** `a.md` (the schema), o/r#4.":       "a.md|o/r#4",
	"Depends on #1 #2":                                    "#1|#2",
	"Depends\u00a0on:\u00a0#1":                            "#1",
	"Depends on the weather":                              "",
	"This depends on: nothing much":                       "",
	"Depends on: none":                                    "",
	"depends_on: my item.md, user auth - comes first":     "my item.md|user auth",
	"Depends on: #12 auth":                                "#12|auth",
	"## Depends on\n\n- [ ] #1\n* b\n\nText\n- c":         "#1|b",
	"```\ndepends on: a\n```\n```x```\ndepends on: b":     "b",
	"{code}\ndepends on: a\n{code}\nh2. Depends on: AB-1": "AB-1",

	"Blocked by #4":                                 "#4",
	"Blocked by the weather":                        "",
	"**Blocked by:** [[a, b - c|x]] and [[d#Plan]]": "a, b - c|d",
	"Depends on [[auth]]":                           "auth",

	"Depends on: [the schema](https://example.com/o/r/issues/1)":    "https://example.com/o/r/issues/1",
	"Depends on: [AB-2|https://example.com/browse/AB-2|smart-link]": "https://example.com/browse/AB-2",
}

func TestDependsOn(t *testing.T) {
	for body, want := range dependsCases {
		if got := refs(dependsOn(body)); got != want {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
	}
}

func FuzzDependsOn(f *testing.F) {
	for body := range dependsCases {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, need := range dependsOn(body) {
			if strings.TrimSpace(need.Ref) == "" || strings.Contains(need.Ref, "\n") {
				t.Errorf("the reference %q", need.Ref)
			}
		}
		if got := dependsOn("Depends on: #77\n" + body); len(got) == 0 || got[0].Ref != "#77" {
			t.Errorf("later text hid a dependency: %v", got)
		}
	})
}

var headerCases = map[string]string{
	"---\ntitle: Fix #12 again\ndepends_on: #12\n---\n":              "Fix #12 again false #12",
	"---\nDepends-On: [#1,#2, b]\nSTATUS: Done\n---\n# Heading":      "Heading true #1|#2|b",
	"---\ndepends on:\n  - #1\n  - PROJ-7 # why\n---\nDepends on: c": " false #1|PROJ-7|c",
	"---\n#1 is a comment\nstatus:open\nverify: [a: b]\n---":         " false ",
	"---\n\n# Only a rule":            " false ",
	"---\ndepend_on: a\n---\n":        "line 2: depend_on: did you mean depends_on?",
	"---\nstatus: someday\n---\n":     `line 2: status: "someday" is not open, draft or closed`,
	"---\ncreated: 01/02/2026\n---\n": `line 2: created: "01/02/2026" is not a date such as 2026-01-31`,
	"\n":                              "the file is empty",
	"---\ntitle: a\nBody":             "the header has no closing --- line",
}

func TestParse(t *testing.T) {
	for source, want := range headerCases {
		f, err := parseFile(source)
		got := fmt.Sprint(f.item.Title, " ", f.item.Closed, " ", refs(f.item.Needs))
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", source, got, want)
		}
	}
}

func noOthers() []string { return nil }

func TestCloseKeepsTheRest(t *testing.T) {
	utf16 := func(s string) string {
		s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		return s
	}

	for _, c := range []struct{ before, want string }{
		{
			"\n---\n# why\nz: 1\nStatus: 'open'  # mine\na: [#1]\n---\nstatus: open",
			"\n---\n# why\nz: 1\nStatus: closed  # mine\na: [#1]\n---\nstatus: open",
		},
		{"\ufeff---\r\ntitle: a\r\n---\r\nBody\r\n", "\ufeff---\r\ntitle: a\r\nstatus: closed\r\n---\r\nBody\r\n"},
		{"---\n  title: a\n---", "---\n  title: a\n  status: closed\n---"},
		{"---\nstatus:\n---\n", "---\nstatus: closed\n---\n"},
		{"# No header\n", "---\nstatus: closed\n---\n# No header\n"},
		{"---\nstatus: done\n---\n", "---\nstatus: done\n---\n"},
		{utf16("---\r\nstatus: open\r\n---\r\né"), utf16("---\r\nstatus: closed\r\n---\r\né")},
		{"---\nstatus:\n  open\n---\n", ""},
	} {
		if got, err := closeText([]byte(c.before), noOthers); string(got) != c.want {
			t.Errorf("%q: got %q, %v; want %q", c.before, got, err, c.want)
		}
	}
}

func FuzzClose(f *testing.F) {
	for source := range headerCases {
		f.Add([]byte(source))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if once, err := closeText(data, noOthers); err == nil {
			if twice, err := closeText(once, noOthers); err != nil || !slices.Equal(once, twice) {
				t.Errorf("%q closed is %q, which is not closed: %v", data, once, err)
			}
		}
	})
}

func list(t *testing.T, files map[string]string) []*Item {
	t.Helper()
	source := &Markdown{Title: "b", Pattern: "*.md", Repo: &git.Repo{Root: t.TempDir()}}
	for name, content := range files {
		path := filepath.Join(source.Repo.Root, name+".md")
		err := os.WriteFile(path, []byte(content), 0o666)
		if target, ok := strings.CutPrefix(content, "-> "); ok && os.Remove(path) == nil {
			err = os.Symlink(target, path)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := source.Scan(""); err != nil {
		t.Fatal(err)
	}
	items, err := Backlog{source}.List(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	return items
}

// wantList compares each item's name and the reason for which it is blocked.
func wantList(t *testing.T, files map[string]string, want ...string) {
	t.Helper()

	var got []string
	for _, item := range list(t, files) {
		got = append(got, item.Name+": "+item.Blocked())
	}

	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestOrderAndBlocking(t *testing.T) {
	files := map[string]string{
		"z":   "---\ncreated: 2026-01-01\nstatus: closed\ndepends_on: gone\n---\n",
		"n10": "Depends on: z, b:z.md",
		"n9":  "Depends on: gone",
		"p":   "Depends on: q",
		"q":   "Depends on: p.md",
		"r":   "Depends on: p",
		"s":   "Depends on: s",
		"t":   "-> z.md",
		"u":   strings.Repeat("x", text.MaxFile+1),
	}

	wantList(t, files,
		"z: ",
		`n9: depends on "gone", which is not an item of any source`,
		"n10: ",
		"p: dependency cycle: b:p, b:q; waits for b:q",
		"q: dependency cycle: b:p, b:q; waits for b:p",
		"r: waits for b:p",
		"s: dependency cycle: b:s; waits for b:s",
		"t: t.md: not a plain file",
		"u: u.md: larger than the limit of 1024 KiB",
	)
}

func reachesItself(item *Item, edges map[*Item][]*Item) bool {
	reached := slices.Clone(edges[item])
	for i := 0; i < len(reached); i++ {
		for _, next := range edges[reached[i]] {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return slices.Contains(reached, item)
}

func TestCycleIsNamedExactlyWhenAnItemReachesItself(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	source := &Markdown{}

	for range 500 {
		items := make([]*Item, 8)
		for i := range items {
			items[i] = &Item{Source: source}
		}

		edges := map[*Item][]*Item{}
		for range random.IntN(14) {
			from := items[random.IntN(8)]
			edges[from] = append(edges[from], items[random.IntN(8)])
		}

		nameCycles(items, edges)
		for _, item := range items {
			if reachesItself(item, edges) != (len(item.Problems) == 1) {
				t.Fatalf("problems %q in %v", item.Problems, edges)
			}
		}
	}
}

func TestSpecs(t *testing.T) {
	for source, want := range map[string]string{
		"":                                     "backlog backlog/{*,tasks/*}.md",
		"{Path: ./todo/}":                      "backlog todo/*.md",
		"[{type: GitHub}, {path: a/**/*.md}]":  "github , backlog a/**/*.md",
		"[{type: github, lable: x}]":           `:1: unknown key "lable": a github source takes`,
		"[{type: gitlab}]":                     `not "gitlab"`,
		"[{path: a}, {path: b}]":               "two sources are named backlog",
		"[{path: ../a}]":                       "not within the repository",
		"[{type: jira, jql: a}]":               "needs url and jql",
		"[{type: gitea, label: [a, b]}]":       "label takes one value",
		"[{type: gitea, comments: sometimes}]": "neither yes nor no",
	} {
		root, err := text.Mapping("sources: " + source)
		if err != nil {
			t.Fatal(err)
		}
		specs, err := Specs(root.Content[1])
		got := fmt.Sprint(err)
		for _, s := range specs {
			got += ", " + s.Name + " " + s.Path
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestTicketWithANULByteIsUnreadable(t *testing.T) {
	var raw ticket
	raw.Fields.Description = "a\x00b"
	fromForge, _ := new(Issues).item(t.Context(), issue{Title: "a\x00b"})

	for _, item := range []*Item{fromForge, new(Jira).item(raw)} {
		if item.Unreadable == "" || !strings.Contains(item.Blocked(), "NUL") {
			t.Errorf("got %+v", item)
		}
	}
}
