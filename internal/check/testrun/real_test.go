//go:build real

package testrun

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "write what the runners print to testdata/")

// A project has one passing test, and a second whose body is each case's in turn.
type project struct {
	files    map[string]string
	testFile string
	template string
	bodies   map[string]string
	// commands maps a fixture's prefix to the command that makes it.
	commands map[string]string
}

func javascript(head, equal string, commands map[string]string) project {
	return project{
		files:    map[string]string{"package.json": "{}", "calc.js": "exports.add = (a, b) => a + b;\n"},
		testFile: "calc.test.js",
		template: head + "test('old', () => { same(calc.add(1, 1), 2); });\ntest('fresh', () => { BODY });\n" +
			"function same(a, b) { " + equal + " }\n",
		bodies: map[string]string{
			"pass":      "same(calc.add(1, 2), 3);",
			"assertion": "same(calc.add(1, 2), 4);",
			"quoting":   "same('fine', 'TypeError: x is not a function');",
			"crash":     "calc.none.length;",
			"import":    "}); require('./missing.js'); test('x', () => {",
			"syntax":    "same(;",
			"signature": "calc.sub(1, 2);",
		},
		commands: commands,
	}
}

var projects = []project{
	{
		files:    map[string]string{"go.mod": "module calc\n", "calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\n"},
		testFile: "calc_test.go",
		template: "package calc\n\nimport \"testing\"\n\nfunc TestOld(t *testing.T) {}\n\nfunc TestFresh(t *testing.T) { BODY }\n",
		bodies: map[string]string{
			"pass":      `t.Run("sub", func(*testing.T) {})`,
			"assertion": `t.Run("sub", func(t *testing.T) { t.Errorf("got %d", Add(1, 2)) })`,
			"quoting":   `t.Error("want\nFAIL\tcalc [build failed]\npanic: no")`,
			"crash":     `_ = 1 / Add(0, 0)`,
			"import":    `missing.Do()`,
			"syntax":    `Add(`,
			"signature": `Add(1)`,
		},
		commands: map[string]string{"go": "go test -v -trimpath ./...", "gojson": "go test -json -trimpath ./..."},
	},
	{
		files:    map[string]string{"calc.py": "def add(a, b):\n    return a + b\n"},
		testFile: "test_calc.py",
		template: "import calc\n\ndef test_old():\n    assert calc.add(1, 1) == 2\n\ndef test_fresh():\n    BODY\n",
		bodies: map[string]string{
			"pass":      "assert calc.add(1, 2) == 3",
			"assertion": "assert calc.add(1, 2) == 4",
			"quoting":   "import pytest\n    with pytest.raises(ImportError):\n        calc.add(1, 2)",
			"crash":     "assert 1 / calc.add(0, 0)",
			"import":    "pass\nimport missing",
			"syntax":    "assert (",
			"signature": "assert calc.add(1) == 1",
		},
		commands: map[string]string{
			"pytest": "pytest", "pytestshort": "pytest -q --tb=short --color=yes",
			"junitpytest": "pytest --junitxml=r.xml >/dev/null; cat r.xml",
		},
	},
	javascript("const {test} = require('node:test');\nconst calc = require('./calc.js');\n", "require('node:assert').strictEqual(a, b);",
		map[string]string{
			"nodespec": "node --test --test-reporter=spec", "nodetap": "node --test --test-reporter=tap",
			"junitnode": "node --test --test-reporter=junit",
		}),
	javascript("const calc = require('./calc.js');\n", "expect(a).toBe(b);", map[string]string{"jest": "jest"}),
	javascript("const calc = require('./calc.js');\n", "expect(a).toBe(b);", map[string]string{
		"vitest": "vitest run --globals", "junitvitest": "vitest run --globals --reporter=junit --outputFile=r.xml >/dev/null; cat r.xml",
	}),
	{
		files:    map[string]string{"Cargo.toml": "[package]\nname = \"calc\"\nedition = \"2021\"\n"},
		testFile: "src/lib.rs",
		template: "pub fn add(a: i32, b: i32) -> i32 { a + b }\n#[test]\nfn old() {}\n#[test]\nfn fresh() { BODY }\n",
		bodies: map[string]string{
			"pass":      "assert_eq!(add(1, 2), 3);",
			"assertion": "assert_eq!(add(1, 2), 4);",
			"quoting":   `assert!(add(1, 2) == 4, "could not compile");`,
			"crash":     "todo!();",
			"import":    "use missing::thing;",
			"syntax":    "add(;",
			"signature": "add(1);",
		},
		commands: map[string]string{"cargo": "cargo test --offline", "cargoquiet": "cargo test --offline -q"},
	},
}

func TestRealRunners(t *testing.T) {
	bin := filepath.Join(os.Getenv("LOOPTY_TOOLS"), "runners", "bin")
	if _, err := os.Stat(bin); err != nil {
		t.Fatalf("run scripts/tools/runners.sh first: %v", err)
	}
	for _, p := range projects {
		for runner, line := range p.commands {
			for name, body := range p.bodies {
				t.Run(runner+"-"+name, func(t *testing.T) {
					dir := t.TempDir()
					for path, content := range p.files {
						write(t, filepath.Join(dir, path), content)
					}
					write(t, filepath.Join(dir, p.testFile), strings.Replace(p.template, "BODY", body, 1))
					cmd := exec.Command("sh", "-c", line)
					cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "RUST_BACKTRACE=0")
					out, _ := cmd.CombinedOutput()
					host, _ := os.Hostname()
					output := strings.NewReplacer(dir, "/project", filepath.Dir(bin), "/tools", `"`+host+`"`, `"host"`).Replace(string(out))
					if *record {
						write(t, fmt.Sprintf("testdata/%s-%s.txt", runner, name), output)
					}
					checkCase(t, runner, name, output)
				})
			}
		}
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}
