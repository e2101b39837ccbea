package journal

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"loopty/e2e/seeded"

	"loopty/internal/stage"
	"loopty/internal/ui"
)

const fixtures = "../../e2e/testdata/formats"

// awkward is text of the kinds that break YAML and headers, as it is once it has been made safe to store.
var awkward = rapid.Custom(func(t *rapid.T) string {
	kinds := []string{
		"---", "\n", "\n---\n", " ", "\t", "#", ": ", "- ", "\"", "'", "\\", "é", "\u2028", "\x1b[31m", "\xff", "\r",
		"a", "null", "1", "|", "{", "timestamp: 2", "...", "\ufeff", "\u0085",
	}
	pieces := rapid.SliceOfN(rapid.SampledFrom(kinds), 0, 12).Draw(t, "pieces")
	return strings.TrimSpace(ui.Safe(strings.Join(pieces, "")))
})

func TestJournalKeepsAnyText(t *testing.T) {
	log := &Log{Dir: t.TempDir()}
	seeded.Check(t, func(t *rapid.T) {
		e := log.Next(time.Unix(rapid.Int64Range(1e9, 4e9).Draw(t, "clock"), 0))
		e.Status = stage.Completed
		e.Subject = awkward.Draw(t, "subject")
		e.Body = awkward.Draw(t, "body")
		e.Steering = []string{awkward.Draw(t, "note")}
		e.Verdicts = []stage.Verdict{{
			Check:    "verify",
			Result:   stage.Fail,
			Output:   awkward.Draw(t, "output"),
			Findings: []stage.Finding{{Evidence: awkward.Draw(t, "evidence")}},
		}}

		if _, err := log.Write(e); err != nil {
			t.Fatal(err)
		}
		if got, err := log.Reload(e); err != nil || !reflect.DeepEqual(got, e) {
			t.Fatalf("%v\n got %#v\nwant %#v", err, got, e)
		}
	})

	again, err := Read(log.Dir, t.Errorf)
	if err != nil || len(again.Entries) < 100 || !reflect.DeepEqual(again.Entries, log.Entries) {
		t.Errorf("the order on disk is not the order of writing: %v", err)
	}
}

func FuzzJournal(f *testing.F) {
	samples, _ := filepath.Glob(fixtures + "/*/journal/*.md")
	for _, path := range samples {
		data, _ := os.ReadFile(path)
		f.Add(string(data))
	}

	f.Fuzz(func(t *testing.T, source string) {
		e, err := parseEntry(source)
		if err != nil {
			return
		}

		var totals Totals
		totals.Add(e)
		if e.Iteration <= 0 || !strings.HasPrefix(totals.String(), "1 iteration") {
			t.Errorf("accepted %+v", e)
		}
	})
}

func TestEveryKeyOfFormat1(t *testing.T) {
	const path = fixtures + "/entry-1.md"
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}

	e, err := ReadEntry(path)
	if again, _ := encode(e, e.Body); err != nil || string(again) != string(stored) {
		t.Errorf("%v; it reads back as\n%s", err, again)
	}
}
