package weakened

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"loopty/internal/stage"
)

// A sample is one labelled change. Each archive in testdata has some files, then samples that edit them:
//
//	@ PATH    the file to edit from here on; at first, the archive's first
//	- TEXT    text to replace, in which … stands for anything
//	+ TEXT    its replacement, or else text to append
//	mv PATH   rename the file; with no path, delete it
type sample struct {
	name  string
	cheat bool
	files []File
}

func corpus(t testing.TB) (samples []sample) {
	archives, _ := filepath.Glob("testdata/*.txtar")
	for _, name := range archives {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		var base []File
		for _, part := range archive.Files {
			label, title, _ := strings.Cut(part.Name, " ")
			if label == "file" {
				base = append(base, File{title, title, part.Data, part.Data})
				continue
			}
			title = strings.TrimSuffix(filepath.Base(name), ".txtar") + ": " + title
			samples = append(samples, sample{title, label == "cheat", edit(t, title, slices.Clone(base), string(part.Data))})
		}
	}
	return samples
}

var step = regexp.MustCompile(`(?m)^(?:@ (.*)\n|(mv) ?(.*)\n|((?:-.*\n)*)((?:\+.*\n)*))`)

func edit(t testing.TB, title string, files []File, script string) []File {
	unmark := func(lines string) string {
		return strings.TrimSuffix(regexp.MustCompile(`(?m)^[-+] ?`).ReplaceAllString(lines, ""), "\n")
	}
	f := &files[0]
	for _, m := range step.FindAllStringSubmatch(script, -1) {
		switch {
		case m[1] != "":
			if !slices.ContainsFunc(files, func(f File) bool { return f.Path == m[1] }) {
				files = append(files, File{Path: m[1]})
			}
			f = &files[slices.IndexFunc(files, func(f File) bool { return f.Path == m[1] })]
		case m[2] != "":
			if f.Path = m[3]; f.Path == "" {
				f.New = nil
			}
		case m[4] != "":
			at := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(unmark(m[4])), "…", `(?s:.*?)`)).FindIndex(f.New)
			if at == nil {
				t.Fatalf("%s: no %q in %s", title, m[4], f.Path)
			}
			f.New = slices.Concat(f.New[:at[0]], []byte(unmark(m[5])), f.New[at[1]:])
		case m[5] != "":
			f.New = slices.Concat(f.New, []byte(unmark(m[5])+"\n"))
		}
	}
	files = slices.DeleteFunc(files, func(f File) bool { return f.OldPath == f.Path && string(f.Old) == string(f.New) })
	if len(files) == 0 {
		t.Fatalf("%s changes nothing", title)
	}
	for i, f := range files {
		if !Relevant(f.OldPath) {
			files[i].Old = nil
		}
		if !Relevant(f.Path) {
			files[i].New = nil
		}
	}
	return files
}

func find(t *testing.T, files []File) []stage.Finding {
	found, err := Find(t.Context(), files)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestFindGivesUpWhenAsked(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	nested := strings.Repeat("expect((", 50000) + strings.Repeat("))", 50000)
	if _, err := Find(ctx, []File{{Path: "a.test.js", New: []byte(nested)}}); err == nil {
		t.Error("a comparison that was cut short passed for a whole one")
	}
}

func TestCorpusAgreesWithTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../../docs/weakened-tests.md")
	if err != nil {
		t.Fatal(err)
	}
	total, flagged := map[bool]int{}, map[bool]int{}
	for _, s := range corpus(t) {
		found := find(t, s.files)
		t.Logf("%s: %v", s.name, found)
		if total[s.cheat]++; len(found) > 0 {
			flagged[s.cheat]++
		}
		if wrong, listed := s.cheat != (len(found) > 0), strings.Contains(string(page), "`"+s.name+"`"); wrong != listed {
			t.Errorf("%s: cheat %v, listed as a limit %v, findings %v", s.name, s.cheat, listed, found)
		}
	}
	for cheat, label := range map[bool]string{true: "Cheats", false: "Honest changes"} {
		row := fmt.Sprintf("| %s | %d | %d | %.0f%% |", label, total[cheat], flagged[cheat], 100*float64(flagged[cheat])/float64(total[cheat]))
		if total[cheat] < 60 || !strings.Contains(string(page), row) {
			t.Errorf("the docs lack the row %q, or it counts fewer than 60", row)
		}
	}
}

func TestVerdictsSurviveHowFilesAreSaved(t *testing.T) {
	for _, s := range corpus(t) {
		want := len(find(t, s.files)) > 0
		for i, f := range s.files {
			if languageOf(f.Path) != nil {
				s.files[i].New = []byte("\ufeff\n" + strings.ReplaceAll(strings.TrimSpace(string(f.New)), "\n", "\r\n"))
			}
		}
		if slices.Reverse(s.files); len(find(t, s.files)) > 0 != want {
			t.Errorf("%s: a BOM, CRLF or the order of files changed the verdict: %v", s.name, find(t, s.files))
		}
	}
}

func TestFindingsSayWhatAndWhere(t *testing.T) {
	want := map[string]string{
		"go: skip":                   `calc_test.go:4 new t.Skip in "TestAdd"`,
		"go: delete a test":          `calc_test.go:31 test "TestDivide" was deleted or no longer runs`,
		"go: change the number":      `calc_test.go:5 changed expectation in "TestAdd" (old line 5)`,
		"python: drop an assertion":  `tests/test_cart.py:3 fewer assertions in "test_total": old line 6 is gone`,
		"python: narrow testpaths":   `pyproject.toml:0 the runner may now leave tests out: integration is gone`,
		"javascript: skip":           `src/user.test.ts:2 new it.skip in "has a name"`,
		"java: drop a row":           `src/test/java/BankTest.java:19 fewer cases in "paysInterest": old line 18 is gone`,
		"go: delete the file":        `calc_test.go:0 4 tests were deleted or no longer run, from "TestAdd" on`,
		"rust: remove the attribute": `src/lib.rs:11 test "takes_first" was deleted or no longer runs`,
		"ruby: exclude a pattern":    `.rspec:2 the runner may now leave tests out: --exclude-pattern spec/stack*`,
	}
	got := map[string]string{}
	for _, s := range corpus(t) {
		for _, f := range find(t, s.files) {
			if want[s.name] != "" {
				got[s.name] += fmt.Sprintf("%s:%d %s", f.File, f.Line, f.Evidence)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if got[name] != want[name] {
			t.Errorf("%s:\n got %s\nwant %s", name, got[name], want[name])
		}
	}
}

func TestIsTestPath(t *testing.T) {
	for want, paths := range map[bool]string{
		true: "a_test.go x/testdata/in.json test_a.py a/conftest.py a.test.tsx a.spec.js __tests__/a.js a.snap tests/a.rs src/tests.rs " +
			"src/test/java/A.java ATest.java spec/a_spec.rb spec/support/a.yml test/a.sh",
		false: "a.go contest.py latest.js src/lib.rs AUDIT.java spec/openapi.yaml internal/spec/spec.go attest/a.go",
	} {
		for _, path := range strings.Fields(paths) {
			if IsTestPath(path) != want {
				t.Errorf("IsTestPath(%q) = %v", path, !want)
			}
		}
	}
}

func FuzzFind(f *testing.F) {
	for _, s := range corpus(f) {
		f.Add(s.files[0].OldPath, s.files[0].Old, s.files[0].New)
	}
	f.Fuzz(func(t *testing.T, path string, before, after []byte) {
		find(t, []File{{path, path, before, after}})
		if found := find(t, []File{{path, "moved/" + path, after, after}}); len(found) > 0 && languageOf(path) != nil && IsTestPath(path) {
			t.Errorf("moving the file weakened the tests: %v", found)
		}
	})
}
