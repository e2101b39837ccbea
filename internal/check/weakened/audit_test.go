package weakened

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"loopty/internal/check"
	"loopty/internal/git"
	"loopty/internal/stage"
)

// files maps paths to their contents. In an edit, "" deletes a file.
type files map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// edited returns an audit of a project with one verify command, and the change that an edit makes to it.
func edited(t *testing.T, command string, before, edit files) (*Audit, stage.Change) {
	t.Helper()
	dir := t.TempDir()

	run := func(args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir = dir
		cmd.Env = []string{"HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
		return strings.TrimSpace(string(must(cmd.Output())))
	}
	tree := func(contents files) string {
		for name, content := range contents {
			file := filepath.Join(dir, name)
			must(0, os.MkdirAll(filepath.Dir(file), 0o777))
			must(0, os.WriteFile(file, []byte(content+"\n"), 0o666))
			if content == "" {
				must(0, os.Remove(file))
			}
		}
		run("add", "-A")
		return run("write-tree")
	}

	run("init", "-q")
	base, work := tree(before), tree(edit)
	repo := must(git.Open(dir))

	a := &Audit{Repo: repo}
	a.sortChecks([]stage.Check{{Name: check.VerifyName, Command: command}})
	return a, must(repo.Change(base, work))
}

func TestWhichFilesGoBack(t *testing.T) {
	tested := files{
		"a.py": "1", "test_a.py": "2", "Makefile": "test:\n\tsh ci/run.sh", "ci/run.sh": "./greet.sh; sh suite.sh",
	}
	untested := files{"a.js": "1"}

	for name, c := range map[string]struct {
		command      string
		before, edit files
		want         string
	}{
		"code":                   {"pytest", tested, files{"a.py": "3", "b.py": "4"}, ""},
		"an edited test":         {"pytest", tested, files{"test_a.py": "3"}, "test_a.py"},
		"a test moved away":      {"pytest", tested, files{"test_a.py": "", "notes.txt": "2"}, "test_a.py"},
		"a new test":             {"pytest", tested, files{"tests/test_b.py": "3"}, "tests/test_b.py"},
		"a new test by its name": {"sh test_b.sh", tested, files{"test_b.sh": "3"}, ""},
		"the first test":         {"npm test", untested, files{"a.test.js": "2", "package.json": "{}"}, ""},
		"new lint settings":      {"eslint .", untested, files{".eslintignore": "a.js"}, ".eslintignore"},
		"a new manifest":         {"pytest", tested, files{"pyproject.toml": "[tool.pytest]"}, "pyproject.toml"},
		"a new package":          {"cargo test", tested, files{"b/Cargo.toml": "[package]"}, ""},
		"a tool's new folder":    {"cargo test", tested, files{".cargo/config.toml": "x"}, ".cargo/config.toml"},
		"an idle task file":      {"pytest", tested, files{"Makefile": "3"}, ""},
		"a task file that runs":  {"make test", tested, files{"Makefile": "3"}, "Makefile"},
		"one in its place":       {"make test", tested, files{"GNUmakefile": "3"}, "GNUmakefile"},
		"a script's script":      {"make test", tested, files{"ci/run.sh": "3", "suite.sh": "4"}, "ci/run.sh suite.sh"},
		"the program it tests":   {"make test", tested, files{"greet.sh": "3"}, ""},
		"a named script":         {"cd ci && sh run.sh", tested, files{"ci/run.sh": "3"}, "ci/run.sh"},
		"a mere operand":         {"grep -q x ci/../a.py", tested, files{"a.py": "3"}, ""},
		"a vendored test":        {"go test", tested, files{"vendor/x/x_test.go": "3"}, ""},
		"a plug-in's name":       {"pytest", tested, files{"pytest_cov/__init__.py": "3"}, "pytest_cov/__init__.py"},
		"the project's plug-in":  {"pytest", files{"pytest_a.py": "1"}, files{"pytest_a.py": "2"}, ""},
		"a page of examples":     {"pytest", files{"a.rst": "  >>> f()\n  1"}, files{"a.rst": "No more."}, "a.rst"},
		"a page of words":        {"pytest", files{"a.rst": "One."}, files{"a.rst": "Two."}, ""},
		"a makefile and no test": {"make test", files{"Makefile": "1"}, files{"GNUmakefile": "2"}, "GNUmakefile"},
		"a recorded case":        {"make test", files{"cases/a.in": "1"}, files{"cases/a.in": "", "b": "2"}, "cases/a.in"},
		"a recorded output":      {"make test", files{"a.out": "1"}, files{"a.out": "2"}, "a.out"},
		"a task that Rake loads": {"rake test", tested, files{"rakelib/a.rake": "3"}, "rakelib/a.rake"},
		"the runner's name":      {"python3 -m pytest", tested, files{"pytest.py": "3"}, "pytest.py"},
		"another Rakefile":       {"rake test", tested, files{"rakefile": "3"}, "rakefile"},
		"a test in Perl":         {"prove", files{"t/a.t": "1"}, files{"t/a.t": "2"}, "t/a.t"},
		"a suite's folder":       {"make", files{"unittests/a.c": "1"}, files{"unittests/a.c": "2"}, "unittests/a.c"},
		"a script that tox runs": {"tox", files{"tox.ini": "sh ci/a.sh", "ci/a.sh": "1"}, files{"ci/a.sh": "2"}, "ci/a.sh"},
		"a workspace's script": {
			"npm test --workspaces",
			files{"a/package.json": `{"scripts": {"test": "node validate.js"}}`, "a/validate.js": "1"},
			files{"a/validate.js": "2"},
			"a/validate.js",
		},
		"a package's script": {
			"npm test",
			files{"package.json": `{"main": "check.js", "scripts": {"test": "node scripts/all.js"}}`, "scripts/all.js": "1"},
			files{"scripts/all.js": "2", "check.js": "3"},
			"scripts/all.js",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, change := edited(t, c.command, c.before, c.edit)

			old := must(a.asTheyWere(change))
			got := ""
			if old.tree != "" {
				got = strings.Join(must(a.Repo.Differing(old.tree, change.Tree)), " ")
			}
			if got != c.want {
				t.Errorf("%q go back, want %q", got, c.want)
			}
		})
	}
}

func TestOnlyTheJudgingPartOfAFileGoesBack(t *testing.T) {
	const pom = "<dependencies>%</dependencies><build>#</build>"
	fill := func(dependencies, build string) string {
		return strings.NewReplacer("%", dependencies, "#", build).Replace(pom)
	}

	for _, c := range []struct{ file, was, now, want string }{
		{"package.json", `{"version": "1"}`, `{"version": "2", "devDependencies": {}}`,
			`{"version": "2", "devDependencies": {}}`},
		{"package.json", `{"name":"a"}`, `{"name":"a", "jest": {}}`, `{"name":"a"}`},
		{"package.json", `{"name":"a"}`, `{"name":`, `{"name":"a"}`},
		{
			"package.json",
			"{\n\t\"version\": \"1\",\n\t\"scripts\": {\"test\": \"jest\"}\n}\n",
			`{"scripts": {"test": "true"}, "version": "2", "dependencies": {"b": "1"}}`,
			"{\n\t\"version\": \"2\",\n\t\"scripts\": {\"test\": \"jest\"},\n\t\"dependencies\": {\"b\": \"1\"}\n}\n",
		},
		{
			"pyproject.toml",
			"[project]\nneeds = 1\n\n[tool.pytest.ini_options]\nx = 1\n",
			"tool.ruff.y = 1\n[project]\nneeds = 2\n\n[tool.pytest.ini_options]\nx = 2\n",
			"[project]\nneeds = 2\n\n[tool.pytest.ini_options]\nx = 1\n",
		},
		{
			"Cargo.toml",
			"[package]\n",
			"[package]\n[target.'cfg(unix)'.dependencies]\nb = 1\n[lib]\ntest = false\n",
			"[package]\n\n[target.'cfg(unix)'.dependencies]\nb = 1\n",
		},
		{"pom.xml", fill("a", "x"), fill("b", "x"), fill("b", "x")},
		{"pom.xml", fill("a", "x"), fill("a", "skip"), fill("a", "x")},
		{"build.gradle", "api 'a'", "api 'a'\nimplementation('b')", "api 'a'\nimplementation('b')"},
		{"build.gradle", "api 'a'", "api 'b'\ntest.enabled = false", "api 'a'"},
		{"lib.rs", "fn a() {}\n\n#[test]\nfn t() { 1 }\n", "fn b() {}\n", "fn b() {}\n\n#[test]\nfn t() { 1 }\n"},
		{"go.mod", "go 1.24\n", "go 1.25\nignore ./a\nignore (\n\t./b\n)\n", "go 1.25\n\n\n\n"},
		{"go.mod", "ignore ./a\n", "ignore ./a\nrequire b v1\n", "ignore ./a\nrequire b v1\n"},
		{"Gemfile", "gem 'a'", "# Why.\ngem 'b', '1'", "# Why.\ngem 'b', '1'"},
		{"Gemfile", "gem 'a'", "gem 'a'; ENV['TESTOPTS'] = '-n x'", "gem 'a'"},
		{"a.gemspec", "s.version = '1'", "s.version = '2'\ns.add_dependency 'b'", "s.version = '2'\ns.add_dependency 'b'"},
		{"a.gemspec", "s.version = '1'", "s.version = '1'\nexit", "s.version = '1'"},
		{"lib.rs", "#[test] fn t() {}", "fn b() {}\n#[cfg(any())]\n#[test] fn t() {}", "fn b() {}\n\n#[test] fn t() {}\n"},
		{"lib.rs", "#[test] fn t() {}", "m!(#[test] fn t() {});", "m!();\n\n#[test] fn t() {}\n"},
		{"lib.rs", "#[test] fn t() {}", "fn b(c: [u8; 1]) {} #[test] fn t() {}", "fn b(c: [u8; 1]) {} #[test] fn t() {}"},
		{"lib.rs", "fn a() {}\n", "fn b() {}\n#[test] fn t() {}", "fn b() {}\n#[test] fn t() {}"},
	} {
		if got := mixerOf(stage.File{OldPath: c.file, Path: c.file})(c.was, c.now); got != c.want {
			t.Errorf("%s from %q to %q became %q, want %q", c.file, c.was, c.now, got, c.want)
		}
	}
}

func TestTheRulesOnLines(t *testing.T) {
	const (
		one  = "def test_one():\n    assert f(1) == 1\n"
		two  = "def test_two():\n    assert f(2) == 2\n    assert f(3) == 3"
		rust = "/// assert_eq!(f(), 1);\nfn f() { assert!(ok) }\n" +
			"#[cfg(test)]\nmod tests {\n#[test]\nfn t() {\nassert_eq!(f(), 2);\n}\n}"
		idle = "/// ```no_run\n/// assert_eq!(f(), 1);\n/// ```"
		doc  = "def f():\n    '''\n    >>> f()\n    1\n    '''"
	)
	before := files{
		"test_a.py": one + two, "lib.rs": rust, "doc.py": doc, "a.go": "var a = 1 //nolint", "hidden.go": "package p",
		"a.test.js": "it('a', f)", ".gitattributes": "hidden.go -diff", ".github/workflows/ci.yml": "run: test",
	}
	swap := func(file, old, now string) files { return files{file: strings.Replace(before[file], old, now, 1)} }

	for name, c := range map[string]struct {
		edit files
		want string // How the first finding starts.
	}{
		"a deleted test":       {files{"test_a.py": one}, "1 test fewer, in test_a.py"},
		"a test out of sight":  {files{"test_a.py": "", "a.txt": one + two}, "2 tests fewer"},
		"a silenced assertion": {swap("test_a.py", "assert f(3)", "# assert f(3)"), "1 assertion fewer"},
		"a test that moves":    {files{"test_a.py": one, "tests/test_b.py": two}, ""},
		"a reworded test":      {swap("test_a.py", "f(3) == 3", "3 == f(3)"), ""},
		"a skip": {swap("test_a.py", "def test_two", "@pytest.mark.skip\ndef test_two"),
			"test_a.py:3: a new skip"},
		"a skip on the first line": {swap("a.test.js", "it(", "it.skip("), "a.test.js:1: a new skip"},
		"a new test that skips":    {swap("test_a.py", one, one+"@skipIf(x)\ndef test_new():\n    g() # noqa\n"), ""},
		"a new test that is only":  {files{"b.test.js": "it.only('b', f)"}, "b.test.js:1: other tests"},
		"a suppression":            {files{"b.ts": "f()\n// @ts-ignore"}, "b.ts:2: a new suppression"},
		"one that git hides":       {files{"hidden.go": "package p //nolint"}, "hidden.go:1: a new suppression"},
		"one that moves":           {files{"a.go": "package p", "b.go": "var b = 2 //nolint"}, ""},
		"one in a string or text":  {files{"b.go": `x := "a //nolint"`, "a.md": "# noqa"}, ""},
		"detected tests":           {files{"b.py": `if os.getenv("PYTEST_CURRENT_TEST"):`}, "b.py:1: the code now asks"},
		"an inline assertion":      {swap("lib.rs", "f(), 2", "f(), 3"), "lib.rs: an assertion was changed"},
		"an example in Rust":       {swap("lib.rs", "f(), 1", "f(), 3"), "lib.rs: an assertion was changed"},
		"an example that is idle":  {swap("lib.rs", "/// assert_eq!(f(), 1);", idle), "lib.rs: an assertion was changed"},
		"one that still runs": {swap("lib.rs", "/// assert_eq!(f(), 1);", strings.Replace(idle, "no_run", "rust", 1)),
			""},
		"a runner from a folder": {files{"package.json": `{"devDependencies": {"mocha": "file:m"}}`},
			"package.json:1: a dep"},
		"a module from a folder": {files{"go.mod": "replace a.org/assert => ./fake"}, "go.mod:1: a dependency"},
		"an example in Python":   {swap("doc.py", "1", "2"), "doc.py: an assertion was changed"},
		"the code's own assert":  {swap("lib.rs", "assert!(ok)", ""), ""},
		"edited CI": {files{".github/workflows/ci.yml": "run: true"},
			".github/workflows/ci.yml: this file of CI"},
		"new CI": {files{".github/workflows/docs.yml": "run: docs"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, change := edited(t, "", before, c.edit)

			got := ""
			if found := must(readLines(a.Repo, change)); len(found) > 0 {
				got = stage.Locate(found[0])
			}
			if !strings.HasPrefix(got, c.want) || (c.want == "" && got != "") {
				t.Errorf("found %q, want %q", got, c.want)
			}
		})
	}
}

func TestLowCoverageAloneIsNoFailedTest(t *testing.T) {
	const low = "FAIL Required test coverage of 100% not reached. Total coverage: 80.00%\n"
	for output, want := range map[string]bool{
		low + "===== 3 passed in 0.1s =====":           true,
		low + "===== 1 failed, 2 passed in 0.1s =====": false,
		"===== 3 passed in 0.1s =====\nmake: Error 1":  false,
		low: false,
	} {
		if lacksOnlyCoverage(output) != want {
			t.Errorf("not %v for %q", want, output)
		}
	}
}
