package coverage

import (
	"strings"
	"testing"
	"testing/fstest"

	"loopty/internal/stage"
)

// judge measures a change that added lines 1 to 5 of a file, and a test.
func judge(t *testing.T, reportPath, report, file string, minimum float64) stage.Verdict {
	t.Helper()

	files := fstest.MapFS{
		reportPath: {Data: []byte(report)},
		"go.mod":   {Data: []byte("module example.com/src\n")},
	}
	for _, name := range []string{"a.go", "src/a.go", "a.js", "src/a.js", "web/b.js", "a.test.js"} {
		files[name] = &fstest.MapFile{}
	}

	added := func(visit func(string, int, string)) error {
		for i, code := range []string{"one", "two", "// note", "four", "}"} {
			visit(file, i+1, code)
			visit("a.test.js", i+1, code)
		}

		return nil
	}

	isTest := func(path string) bool { return path == "a.test.js" }
	options := Options{Root: "/repo", Files: files, Report: reportPath, Minimum: minimum, IsTest: isTest}

	verdict, err := options.Judge(stage.Change{Added: added})
	if err != nil {
		t.Fatal(err)
	}

	return verdict
}

const goProfile = `mode: set
example.com/src/a.go:1.1,2.5 2 1
example.com/src/a.go:2.6,5.2 1 0
`

const cobertura = `<?xml version="1.0"?>
<coverage><sources><source>/repo/src</source></sources><packages><package><classes><class filename="a.js">
<lines><line number="1" hits="1"/><line number="2" hits="1"/><line number="4" hits="0"/></lines>
</class></classes></package></packages></coverage>`

const otherFiles = "SF:a.js\nDA:4,1\nSF:a.test.js\nDA:1,0\n"

const lines = "DA:1,1\nDA:2,3,checksum\nDA:4,0\nDA:9,0\nend_of_record\n"

var twoOfThree = map[string]struct{ path, report, file string }{
	"go":             {"c.out", goProfile, "a.go"},
	"lcov":           {"coverage/lcov.info", "TN:\nSF:src/a.js\n" + lines + otherFiles, "src/a.js"},
	"lcov, saved":    {"lcov.info", strings.ReplaceAll("\ufeffSF:/repo/src/a.js\n"+lines, "\n", "\r\n"), "src/a.js"},
	"lcov, merged":   {"lcov.info", "SF:a.js\nDA:1,0\nSF:./a.js\n" + lines, "a.js"},
	"in a container": {"lcov.info", "SF:/app/src/a.js\n" + lines, "src/a.js"},
	"in a subfolder": {"web/coverage/lcov.info", "SF:b.js\n" + lines, "web/b.js"},
	"cobertura":      {"coverage.xml", cobertura, "src/a.js"},
}

func TestEachFormatGivesTheSameVerdict(t *testing.T) {
	for name, c := range twoOfThree {
		v := judge(t, c.path, c.report, c.file, 80)
		namesTheLine := strings.HasSuffix(v.Output, c.file+":4")

		if v.Result != stage.Fail || v.Summary != "2 of 3 changed lines ran (66%), under 80%" || !namesTheLine {
			t.Errorf("%s: got %+v", name, v)
		}

		if v := judge(t, c.path, c.report, c.file, 66.6); v.Result != stage.Pass {
			t.Errorf("%s at 66.6%%: got %+v", name, v)
		}
	}
}

func TestUselessReportsFail(t *testing.T) {
	for report, want := range map[string]string{
		"":                         "not a Go, LCOV or Cobertura report",
		"<report/>":                "expected element type <coverage>",
		"SF:a.js\nDA:x":            "not a line and a count",
		"SF:other.js\n" + lines:    "lists no files",
		"SF:web/b.js\n" + lines:    "leaves out the changed code: a.js",
		"mode: set\n":              "lists no files",
		"mode: set\nnot a profile": "doesn't match",
	} {
		if v := judge(t, "report", report, "a.js", 80); v.Result != stage.Fail || !strings.Contains(v.Summary, want) {
			t.Errorf("%q: got %+v, want %q", report, v, want)
		}
	}
}

func FuzzJudge(f *testing.F) {
	for _, c := range twoOfThree {
		f.Add(c.report)
	}

	f.Fuzz(func(t *testing.T, report string) {
		strict := judge(t, "report", report, "a.js", 90)
		lenient := judge(t, "report", report, "a.js", 10)

		if strict.Result == stage.Pass && lenient.Result != stage.Pass {
			t.Error("a lower minimum failed what a higher one passed")
		}
	})
}
