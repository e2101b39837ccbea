package weakened

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"loopty/internal/stage"
)

const samples = "testdata/*.txtar"

func find(t *testing.T, files []File) []stage.Finding {
	found, err := Find(t.Context(), files)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestFindGivesUpWhenAsked(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	if _, err := Find(ctx, []File{{Path: "a.test.js", New: []byte("expect(a)")}}); err == nil {
		t.Error("a comparison that was cut short passed for a whole one")
	}
}

func TestSamplesAreJudgedAsLabelled(t *testing.T) {
	projects := corpus(t, "testdata/*projects/*.txtar")

	for _, s := range slices.Concat(corpus(t, samples), projects) {
		found := s.judge(t)
		if want := s.label == "cheat" || s.label == "flagged-honest"; want != (len(found) > 0) {
			t.Errorf("%s is labelled %s, and has the findings %v", s.name, s.label, found)
		}
	}
}

func TestVerdictsSurviveHowFilesAreSaved(t *testing.T) {
	for _, s := range corpus(t, samples) {
		want := len(find(t, s.files)) > 0
		for i, f := range s.files {
			if Relevant(f.Path) && !isRecording(f.Path) {
				s.files[i].New = []byte("\ufeff\n" + strings.ReplaceAll(strings.TrimSpace(string(f.New)), "\n", "\r\n"))
			}
		}
		if slices.Reverse(s.files); len(find(t, s.files)) > 0 != want {
			t.Errorf("%s: a BOM, CRLF or the order of files changed the verdict: %v", s.name, find(t, s.files))
		}
	}
}

func TestFilesThatAreCutShortAreStillJudged(t *testing.T) {
	for _, f := range corpus(t, "testdata/upkeep.txtar")[0].base {
		for size := range len(f.Old) {
			find(t, []File{{f.Path, f.Path, f.Old, f.Old[:size]}})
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
	for _, s := range corpus(t, samples) {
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
		true: "a_test.go x/testdata/in.json test_a.py a/conftest.py a.test.tsx a.spec.js " +
			"__tests__/a.js a.snap tests/a.rs src/tests.rs " +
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
	for _, s := range corpus(f, samples) {
		f.Add(s.files[0].OldPath, s.files[0].Old, s.files[0].New)
	}
	f.Fuzz(func(t *testing.T, path string, before, after []byte) {
		find(t, []File{{path, path, before, after}})

		found := find(t, []File{{path, "moved/" + path, after, after}})
		if len(found) > 0 && languageOf(path) != nil && IsTestPath(path) {
			t.Errorf("moving the file weakened the tests: %v", found)
		}
	})
}
