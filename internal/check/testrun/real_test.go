//go:build real

package testrun

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"loopty/internal/stage"
	"loopty/internal/text"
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

const (
	requireCalc = "const calc = require('./calc.js');\n"
	nodeHead    = "const {test} = require('node:test');\n" + requireCalc
	nodeEqual   = "require('node:assert').strictEqual(a, b);"
	jestEqual   = "expect(a).toBe(b);"
	linkAVA     = `mkdir -p node_modules && ln -sf "$RUNNERS/lib/node_modules/ava" node_modules && `
)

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

// workspace makes a project one of two packages, so that pnpm prefixes their lines.
func workspace(p project) project {
	p.files = map[string]string{
		"package.json":        "{}",
		"pnpm-workspace.yaml": "packages: [p/*]\n",
		"p/a/package.json":    `{"name": "a", "scripts": {"test": "node --test --test-reporter=tap"}}`,
		"p/a/calc.js":         p.files["calc.js"],
		"p/b/package.json":    `{"name": "b", "scripts": {"test": "echo nothing to test"}}`,
	}
	p.testFile = "p/a/" + p.testFile
	return p
}

var goProject = project{
	files: map[string]string{
		"go.mod":  "module calc\n",
		"calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\n",
	},
	testFile: "calc_test.go",
	template: "package calc\n\nimport \"testing\"\n\nfunc TestOld(t *testing.T) {}\n\n" +
		"func TestFresh(t *testing.T) { BODY }\n",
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
}

var pytestProject = project{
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
		"pytest":      "pytest",
		"pytestshort": "pytest -q --tb=short --color=yes",
		"junitpytest": "pytest --junitxml=r.xml >/dev/null; cat r.xml",
	},
}

var (
	mochaProject = javascript("const test = it;\n"+requireCalc, nodeEqual, map[string]string{
		"mocha":    "mocha calc.test.js",
		"mochatap": "mocha --reporter=tap calc.test.js",
	})
	jestProject = javascript(requireCalc, jestEqual, map[string]string{"jest": "jest"})
)

var projects = []project{
	goProject,
	pytestProject,
	mochaProject,
	jestProject,
	{
		files:    pytestProject.files,
		testFile: "test_calc.py",
		template: "import unittest, calc\n\nclass T(unittest.TestCase):\n    def test_old(self):\n        pass\n" +
			"    @unittest.skip('no')\n    def test_skipped(self):\n        pass\n" +
			"    def test_fresh(self):\n        BODY\n",
		bodies: map[string]string{
			"pass":      "self.assertEqual(calc.add(1, 2), 3)",
			"assertion": "with self.subTest(n=1): self.assertEqual(calc.add(1, 2), 4)",
			"quoting":   `self.fail("no\n  indented\nImportError: quoted")`,
			"crash":     "1 / calc.add(0, 0)",
			"import":    "pass\nimport missing",
			"syntax":    "assert (",
			"signature": "calc.add(1)",
		},
		commands: map[string]string{"unittest": "python3 -m unittest"},
	},
	javascript(nodeHead, nodeEqual, map[string]string{
		"nodespec":  "node --test --test-reporter=spec",
		"nodetap":   "node --test --test-reporter=tap",
		"junitnode": "node --test --test-reporter=junit",
	}),
	workspace(javascript(nodeHead, nodeEqual, map[string]string{"pnpm": "pnpm -r test"})),
	javascript(requireCalc, jestEqual, map[string]string{
		"vitest":      "vitest run --globals",
		"junitvitest": "vitest run --globals --reporter=junit --outputFile=r.xml >/dev/null; cat r.xml",
	}),
	javascript("let t;\nconst test = (name, f) => require('ava').default(name, given => { t = given; f(); });\n"+
		requireCalc, "t.is(a, b);", map[string]string{"ava": linkAVA + "ava", "avatap": linkAVA + "ava --tap"}),
	{
		files:    map[string]string{"package.json": "{}"},
		testFile: "calc.test.js",
		template: "require('tape')('both', t => { t.ok(true, 'old'); BODY t.end(); });\n",
		bodies: map[string]string{
			"pass":      "t.equal(3, 3, 'fresh');",
			"assertion": "t.equal(3, 4, 'fresh');",
			"quoting":   "t.deepEqual({}, {name: 'TypeError', error: 'x is not a function'}, 'fresh');",
		},
		commands: map[string]string{"tape": `NODE_PATH="$RUNNERS/lib/node_modules" tape calc.test.js`},
	},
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

// create writes the project, with a body for its second test, and returns its folder.
func (p project) create(t *testing.T, body string) string {
	dir := t.TempDir()
	for path, content := range p.files {
		write(t, filepath.Join(dir, path), content)
	}
	write(t, filepath.Join(dir, p.testFile), strings.Replace(p.template, "BODY", body, 1))
	return dir
}

// useRunners puts the installed runners on PATH, and returns their folder.
func useRunners(t *testing.T) string {
	runners := filepath.Join(os.Getenv("LOOPTY_TOOLS"), "runners")
	if _, err := os.Stat(runners); err != nil {
		t.Fatalf("run scripts/tools/runners.sh first: %v", err)
	}

	t.Setenv("RUNNERS", runners)
	t.Setenv("PATH", filepath.Join(runners, "bin")+":"+os.Getenv("PATH"))
	t.Setenv("RUST_BACKTRACE", "0")
	return runners
}

func TestRealRunners(t *testing.T) {
	runners := useRunners(t)
	host, _ := os.Hostname()

	try := func(t *testing.T, dir, line, runner, name string) {
		cmd := exec.Command("sh", "-c", line)
		cmd.Dir = dir
		out, _ := cmd.CombinedOutput()

		output := strings.NewReplacer(dir, "/project", runners, "/tools", `"`+host+`"`, `"host"`).Replace(string(out))
		if *record {
			write(t, fmt.Sprintf("testdata/%s-%s.txt", runner, name), output)
		}
		checkCase(t, runner, name, output)
	}

	for _, p := range projects {
		for runner, line := range p.commands {
			for name, body := range p.bodies {
				t.Run(runner+"-"+name, func(t *testing.T) {
					t.Parallel()
					try(t, p.create(t, body), line, runner, name)
				})
			}
		}
	}
}

// What these commands print would mislead. Run must ask for a report, or else trust the exit status.
func TestRealRunnersThatPrintTooLittleOrTooMuch(t *testing.T) {
	useRunners(t)

	for name, c := range map[string]struct {
		project project
		line    string
		// outcome is a case's name, and body replaces that case's own.
		outcome string
		body    string
	}{
		"pytest -qq passes":          {pytestProject, "pytest -qq", "pass", ""},
		"pytest -qq fails":           {pytestProject, "pytest -qq --tb=no -rN", "assertion", ""},
		"pytest, a module is broken": {pytestProject, "pytest -qq", "import", ""},
		"pytest behind a pipe":       {pytestProject, "pytest | tail -1", "assertion", ""},
		"Mocha in a script":          {mochaProject, "sh -c 'mocha calc.test.js'", "assertion", ""},
		"Mocha's own reporter":       {mochaProject, "mocha -R dot calc.test.js", "assertion", ""},
		"go prints a panic":          {goProject, "go test -trimpath ./...", "pass", `println("panic: not really")`},
		"Jest lists an open handle": {jestProject, "jest --detectOpenHandles --forceExit", "pass",
			"require('net').createServer().listen(0, '127.0.0.1'); setInterval(() => {}, 1000);"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := c.project.create(t, cmp.Or(c.body, c.project.bodies[c.outcome]))

			r, err := Run(t.Context(), shell{}, stage.Command{Line: c.line, Dir: dir})
			if err != nil || !shows(r.Report, c.outcome) || r.Passes() != (c.outcome == "pass") {
				t.Errorf("got %+v, %v", r, err)
			}
		})
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := text.WriteFile(path, []byte(content)); err != nil {
		t.Fatal(err)
	}
}
