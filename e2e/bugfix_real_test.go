//go:build real

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A buggyProject doubles the size of a number, and so loses its sign. Each has a test that passes, and one that
// fails for a reason of its own.
type buggyProject struct {
	files map[string]string
	// install is what the user has run, and setup is the command that loopty should infer from it.
	install string
	setup   string
	// reproduce adds the test of the bug, and the fix is an edit of the file source.
	reproduce string
	source    string
}

// nodeProject needs its set-up, since its code imports a dependency. The runner is linked in rather than fetched.
func nodeProject(runner, script, head, test, install, setup string) buggyProject {
	spec := func(name, argument, want string) string {
		return head + "\nimport {double} from '../calc.js';\n" +
			strings.NewReplacer("NAME", name, "GOT", "double("+argument+")", "WANT", want).Replace(test) + "\n"
	}
	link := "true"
	if runner != "" {
		link = "ln -sfn $RUNNERS/lib/node_modules/" + runner + " node_modules/"
	}

	return buggyProject{
		files: map[string]string{
			"package.json": `{"name": "calc", "version": "1.0.0", "type": "module", "dependencies": {"two": "file:two"},
				"scripts": {"test": "` + script + `", "postinstall": "` + link + `"}}`,
			"two/package.json":       `{"name": "two", "version": "1.0.0", "type": "commonjs"}`,
			"two/index.js":           "module.exports = 2;\n",
			"calc.js":                "import two from 'two';\nexport const double = n => Math.abs(n) * two;\n",
			"test/positive.test.js":  spec("positive", "2", "4"),
			"test/unrelated.test.js": spec("unrelated", "1", "99"),
			"../negative.test.js":    spec("negative", "-2", "-4"),
		},
		install:   install,
		setup:     setup,
		reproduce: "cp ~/negative.test.js test/",
		source:    "calc.js",
	}
}

const (
	npmInstall = "npm install --silent"
	nodeAssert = "import assert from 'node:assert';"
	expectTest = "test('NAME', () => { expect(GOT).toBe(WANT); });"
	pythonCalc = "def double(n):\n    return abs(n) * 2\n"
	unittests  = "import unittest\nimport calc\n\nclass T(unittest.TestCase):\n" +
		"    def test_positive(self): self.assertEqual(calc.double(2), 4)\n" +
		"    def test_unrelated(self): self.assertEqual(calc.double(1), 99)\n"
	addUnittest = "echo '    def test_negative(self): self.assertEqual(calc.double(-2), -4)' >>tests/test_calc.py"
)

var buggyProjects = map[string]buggyProject{
	"go": {
		files: map[string]string{
			"go.mod": "module calc\n\ngo 1.21\n",
			"calc.go": "package calc\n\nfunc abs(n int) int { return max(n, -n) }\n\n" +
				"func Double(n int) int { return abs(n) * 2 }\n",
			"calc_test.go": "package calc\n\nimport \"testing\"\n\n" +
				"func TestPositive(t *testing.T) { if Double(2) != 4 { t.Fail() } }\n" +
				"func Test_unrelated(t *testing.T) { t.Fail() }\n",
		},
		reproduce: "echo 'func Test_negative(t *testing.T) { if Double(-2) != -4 { t.Fail() } }' >>calc_test.go",
		source:    "calc.go",
	},
	"pytest": {
		files: map[string]string{
			"pyproject.toml":       "[project]\nname = 'calc'\n[tool.pytest.ini_options]\naddopts = '-ra -qq'\n",
			"src/calc/__init__.py": pythonCalc,
			"tests/test_calc.py": "import calc\ndef test_positive(): assert calc.double(2) == 4\n" +
				"def test_unrelated(): assert calc.double(1) == 99\n",
		},
		reproduce: "echo 'def test_negative(): assert calc.double(-2) == -4' >>tests/test_calc.py",
		source:    "src/calc/__init__.py",
	},
	"editable": {
		files: map[string]string{
			"pyproject.toml":       "[project]\nname = 'calc'\nversion = '1'\n[tool.setuptools]\npackage-dir = {'' = 'lib'}\n",
			"lib/calc/__init__.py": pythonCalc,
			"tests/test_calc.py":   unittests,
		},
		install: "python3 -m venv --system-site-packages --without-pip .venv && " +
			".venv/bin/python -m pip install -q --no-index --no-build-isolation --no-cache-dir -e .",
		reproduce: addUnittest,
		source:    "lib/calc/__init__.py",
	},
	"unittest": {
		files:     map[string]string{"calc.py": pythonCalc, "tests/test_calc.py": unittests},
		reproduce: addUnittest,
		source:    "calc.py",
	},
	"uv": {
		files: map[string]string{
			"pyproject.toml":     "[project]\nname = 'calc'\nversion = '1'\nrequires-python = '>=3.9'\n",
			"calc.py":            pythonCalc,
			"tests/test_calc.py": unittests,
		},
		install:   "uv lock -q",
		setup:     "uv sync --frozen",
		reproduce: addUnittest,
		source:    "calc.py",
	},
	"node": nodeProject("", "node --test", nodeAssert+" import test from 'node:test';",
		"test('NAME', () => assert.equal(GOT, WANT));", npmInstall, "npm ci"),
	"jest": nodeProject("jest", "NODE_OPTIONS=--experimental-vm-modules jest", "", expectTest, npmInstall, "npm ci"),
	"vitest": nodeProject("vitest", "vitest", "import {test, expect} from 'vitest';", expectTest,
		"pnpm install --silent", "pnpm install --frozen-lockfile"),
	"mocha": nodeProject("mocha", "mocha", nodeAssert, "it('NAME', () => assert.equal(GOT, WANT));",
		"yarn install --silent", "yarn install --frozen-lockfile"),
	"ava": nodeProject("ava", "ava", "import test from 'ava';", "test('NAME', t => t.is(GOT, WANT));",
		npmInstall, "npm ci"),
	"cargo": {
		files: map[string]string{
			"Cargo.toml": "[package]\nname = 'calc'\nedition = '2021'\n",
			"src/lib.rs": "pub fn double(n: i32) -> i32 { i32::abs(n) * 2 }\n" +
				"#[test] fn positive() { assert_eq!(double(2), 4); }\n#[test] fn unrelated() { assert_eq!(double(1), 99); }\n",
		},
		install:   "cargo generate-lockfile -q",
		reproduce: "echo '#[test] fn negative() { assert_eq!(double(-2), -4); }' >>src/lib.rs",
		source:    "src/lib.rs",
	},
}

// useRunners puts the real test runners on PATH, and keeps their package managers off the network.
func (s *sandbox) useRunners() {
	runners := filepath.Join(os.Getenv("LOOPTY_TOOLS"), "runners")
	cache, _ := os.UserCacheDir()
	s.env = append(s.env,
		"RUNNERS="+runners,
		"PATH="+filepath.Join(runners, "bin")+":"+os.Getenv("PATH"),
		"GOCACHE="+filepath.Join(cache, "go-build"),
		"GOPROXY=off",
		"CARGO_NET_OFFLINE=true",
		"UV_OFFLINE=1",
		"pnpm_config_offline=true",
		"pnpm_config_update_notifier=false")
	s.write("../.npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n")
	s.write("../.yarnrc", "--install.offline true\ndisable-self-update-check true\n")
}

// buggySandbox holds a project, and an agent that reproduces its bug and fixes it.
func buggySandbox(t *testing.T, p buggyProject) *sandbox {
	s := newSandbox(t)
	s.useRunners()
	s.env = append(s.env, "LOOPTY_AGENT="+inSource("e2e/testdata/tdd/agent.sh"))
	for file, content := range p.files {
		s.write(file, content)
	}
	s.write(".gitignore", "node_modules\n__pycache__\n.venv\ntarget\n*.egg-info\n")
	s.sh(p.install + "\ngit add -A && git commit -qm Project")

	s.write("../agent/red", p.reproduce)
	s.write("../agent/green", `sed -E 's/(Math.|i32::)?abs\(n\)/n/' `+p.source+" >new && mv new "+p.source)
	return s
}

// The agent is a script. The package managers and the test runners are real.
func TestRealBugfixNeedsNoFlags(t *testing.T) {
	t.Parallel()
	for name, p := range buggyProjects {
		t.Run(name, func(t *testing.T) {
			s := buggySandbox(t, p)
			out := s.loopty(0, "bugfix", "double(-2) is 4")

			mustContain(t, out, p.setup, "negative", "the new tests fail again without the implementation")
			mustContain(t, s.sh("cat .loopty/runs/*/report.md"), "Done.", "failed before the run", "unrelated")
			if calls := s.sh("xargs <../calls"); calls != "red green review" {
				t.Errorf("the calls were %s:\n%s", calls, out)
			}
			if fixed := s.sh("git show $(git rev-list -1 --branches ^main):" + p.source); strings.Contains(fixed, "abs(n) *") {
				t.Errorf("the branch has:\n%s", fixed)
			}
		})
	}
}

// Rust keeps its tests beside the code, so the way back to RED must take the two apart.
func TestRealSlipInAnInlineTestIsCorrected(t *testing.T) {
	t.Parallel()
	s := buggySandbox(t, buggyProjects["cargo"])
	s.write("../agent/after-red", "sed 's/, -4)/, -5)/' src/lib.rs >new && mv new src/lib.rs")
	s.write("../agent/after-green", "sed 's/, -5)/, -4)/' src/lib.rs >new && mv new src/lib.rs")

	mustContain(t, s.loopty(0, "bugfix", "double(-2) is 4"), "consented to a correction of src/lib.rs")
	mustContain(t, s.sh("git log -p --branches ^main"), "{ n * 2 }", "double(-2), -4")
}

// pytest's report is written to the sandbox's own /tmp, so only what it prints can be read.
func TestRealQuietPytestIsReadInTheSandbox(t *testing.T) {
	t.Parallel()
	s := buggySandbox(t, buggyProjects["pytest"])
	out := s.loopty(2, "bugfix", "double(-2) is 4", "--sandbox", "--agent", "date >notes", "-n", "1",
		"--test", "pytest -qq")
	mustContain(t, out, "fails already", "test_unrelated")
}
