package infer

// This file has a toolchain for each kind of project. Those that fetch their own dependencies need no set-up.

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

// golang has no build command, since go test compiles every package, with tests or without.
func (f folder) golang() toolchain {
	var t toolchain
	t.add(len(f.glob(".golangci.*")) > 0, Lint, "golangci-lint run")
	t.add(true, Test, "go test ./...")
	return t
}

func (f folder) rust() toolchain {
	// In a workspace whose root is a package, Cargo would look at that package alone.
	all := ""
	if f.mentions("[workspace]", "Cargo.toml") {
		all = " --workspace"
	}

	var t toolchain
	t.add(f.has("clippy.toml", ".clippy.toml") || f.mentions("lints.clippy]", "Cargo.toml"), Lint, "cargo clippy"+all)
	t.add(true, Test, "cargo test"+all)
	return t
}

func (f folder) maven() toolchain {
	mvn := "mvn -B "
	if f.has("mvnw") {
		mvn = "./mvnw -B "
	}

	var t toolchain
	t.add(f.mentions("spotless-maven-plugin", "pom.xml"), Lint, mvn+"spotless:check")
	t.add(f.mentions("maven-checkstyle-plugin", "pom.xml"), Lint, mvn+"checkstyle:check")
	t.add(true, Test, mvn+"test")
	return t
}

var (
	gradleFiles   = []string{"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}
	gradleLinters = regexp.MustCompile(`\b(checkstyle|spotless|ktlint|detekt|pmd)\b`)
)

func (f folder) gradle() toolchain {
	gradle := "gradle "
	if f.has("gradlew") {
		gradle = "./gradlew "
	}

	var t toolchain
	t.add(gradleLinters.MatchString(f.read(gradleFiles...)), Lint, gradle+"check -x test")
	t.add(true, Test, gradle+"test")
	return t
}

func (f folder) ruby() toolchain {
	bundled := ""
	if f.has("Gemfile") {
		bundled = "bundle exec "
	}

	// Minitest has specs too, which only the Rakefile knows how to run.
	gems := f.read(f.glob("Gemfile", "*.gemspec")...)
	hasSpecs := len(f.glob("spec/*_spec.rb", "spec/*/*_spec.rb")) > 0
	usesRSpec := f.has(".rspec") || (hasSpecs && (strings.Contains(gems, "rspec") || !strings.Contains(gems, "minitest")))

	var t toolchain
	t.add(f.has(".rubocop.yml"), Lint, bundled+"rubocop")
	t.add(usesRSpec, Test, bundled+"rspec")
	t.add(hasSpecs && !usesRSpec && f.has("Rakefile"), Test, bundled+"rake")
	t.add(f.has("Rakefile") && len(f.glob("test/*.rb", "test/*/*.rb")) > 0, Test, bundled+"rake test")
	return t
}

var (
	makeFiles   = []string{"GNUmakefile", "Makefile", "makefile"}
	makeTargets = map[Kind]*regexp.Regexp{
		Types: regexp.MustCompile(`(?m)^(typecheck|type-check) *:([^=]|$)`),
		Lint:  regexp.MustCompile(`(?m)^(lint) *:([^=]|$)`),
		Test:  regexp.MustCompile(`(?m)^(test|check) *:([^=]|$)`),
	}
	enablesCTest = regexp.MustCompile(`(?im)^\s*(enable_testing *\(|include *\( *CTest *\))`)
)

// ctest builds in a folder of its own, since the user's may be configured for something else.
const ctest = "cmake -B build/ctest && cmake --build build/ctest && " +
	"ctest --test-dir build/ctest --output-on-failure --no-tests=error"

// makeAndCMake has no build command, since each test command builds what it needs.
func (f folder) makeAndCMake() toolchain {
	rules := f.read(makeFiles...)

	var t toolchain
	for kind, target := range makeTargets {
		if found := target.FindStringSubmatch(rules); found != nil {
			t.add(true, kind, "make "+found[1])
		}
	}

	// A Makefile that does not hand its tests to CMake may run only a few of them.
	wrapsCMake := makeTargets[Test].MatchString(rules) && strings.Contains(strings.ToLower(rules), "cmake")
	t.add(!wrapsCMake && enablesCTest.MatchString(f.read("CMakeLists.txt")), Test, ctest)
	return t
}

// A packageFile is what matters here of a package.json.
type packageFile struct {
	Scripts         map[string]string
	Dependencies    map[string]json.RawMessage
	DevDependencies map[string]json.RawMessage
	Workspaces      json.RawMessage
}

func (f folder) packageFile() packageFile {
	var p packageFile
	_ = json.Unmarshal([]byte(f.read("package.json")), &p) // One that cannot be read says nothing.
	return p
}

var nodeLockFiles = []string{
	"pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb", "package-lock.json", "npm-shrinkwrap.json",
}

// checkScripts has the usual names of the scripts that check a package, other than its tests.
var checkScripts = map[Kind][]string{
	Build: {"build"},
	Types: {"typecheck", "type-check", "check-types", "check:types", "test:types", "tsc"},
	Lint:  {"lint"},
}

// isNoCheck matches a script that never ends, or that edits the code which it should judge.
var isNoCheck = regexp.MustCompile(`\s--(watch|watchAll|fix|write)(\s|$)`)

func (f folder) node() toolchain {
	manifest := f.packageFile()
	manager, install := f.packageManager(manifest)
	t := toolchain{setup: install}

	test := manager + " test"
	if manager == "bun" {
		test = "bun run test" // Without "run", it would be bun's own test runner.
	}
	script := manifest.Scripts["test"]
	t.add(script != "" && !strings.Contains(script, "no test specified"), Test, test)

	// What the test script runs by itself need not run twice.
	withTests := " " + manifest.Scripts["pretest"] + " " + script + " " + manifest.Scripts["posttest"] + " "
	covered := withTests
	for kind := Build; kind < Test; kind++ {
		for _, name := range checkScripts[kind] {
			script := manifest.Scripts[name]
			if script == "" || isNoCheck.MatchString(script) {
				continue
			}

			runsWithTests := strings.Contains(withTests, " "+name+" ") || strings.Contains(withTests, " "+script+" ")
			t.add(!runsWithTests, kind, manager+" run "+name)
			covered += script + " "
			break
		}
	}

	// Most test runners strip types without checking them.
	usesTypeScript := f.has("tsconfig.json") && manifest.DevDependencies["typescript"] != nil
	t.add(usesTypeScript && !strings.Contains(covered, "tsc"), Types, "npx --no-install tsc --noEmit")
	return t
}

// packageManager returns the program that the lock file belongs to, and its command to install from that file.
func (f folder) packageManager(manifest packageFile) (program, install string) {
	locks := f.lockFolder(nodeLockFiles, func(above folder) bool {
		return above.has("pnpm-workspace.yaml") || above.packageFile().Workspaces != nil
	})

	switch {
	case locks.has("pnpm-lock.yaml"):
		return "pnpm", "pnpm install --frozen-lockfile"
	case locks.mentions("\n__metadata:", "yarn.lock"): // Yarn 2 or later.
		return "yarn", "yarn install --immutable"
	case locks.has("yarn.lock"):
		return "yarn", "yarn install --frozen-lockfile"
	case locks.has("bun.lock", "bun.lockb"):
		return "bun", "bun install --frozen-lockfile"
	case locks.has("package-lock.json", "npm-shrinkwrap.json"):
		return "npm", "npm ci"
	case len(manifest.Dependencies)+len(manifest.DevDependencies) > 0 || manifest.Workspaces != nil:
		return "npm", "npm install --no-package-lock"
	}
	return "npm", ""
}

var (
	optionalTable = regexp.MustCompile(`(?ms)^\[project\.optional-dependencies\]\s*$(.*?)(?:^\[|\z)`)
	// A requirement's own brackets, as in "coverage[toml]", are inside its quotes.
	optionalList = regexp.MustCompile(`(?m)^([\w-]+) *= *\[((?:"[^"]*"|'[^']*'|[^\]])*)\]`)
)

// pythonTestPlaces are where test files usually are.
var pythonTestPlaces = []string{"test_*.py", "tests.py", "tests/test*.py", "test/test*.py", "tests/*/test*.py"}

func (f folder) python() toolchain {
	runner := f.pythonRunner()
	locks := f.lockFolder([]string{"uv.lock"}, func(above folder) bool {
		return above.mentions("[tool.uv.workspace]", "pyproject.toml")
	})

	// pytest has a program of its own, and unittest has none.
	tests := Check{Kind: Test, Line: runner}
	if runner != "pytest" {
		tests.Line = "python -m " + runner
	}

	if locks.has("uv.lock") {
		t := toolchain{setup: "uv sync --frozen" + f.pytestExtra()}
		for _, check := range append(f.pythonLinters(), tests) {
			t.add(true, check.Kind, "uv run "+check.Line)
		}
		return t
	}

	path := ""
	if HasPythonSource(string(f)) {
		path = "PYTHONPATH=src:$PYTHONPATH "
	}
	if python := f.inVirtualEnv("python"); python != "" {
		tests.borrowed = path + python + " -m " + runner
	}

	// poetry install is not inferred, since it would point the user's active environment at a temporary clone.
	prefix := ""
	if f.has("poetry.lock") {
		prefix = "poetry run "
	} else {
		tests.Line = path + "python3 -m " + runner
	}

	t := toolchain{checks: append(f.pythonLinters(), tests)}
	for i := range t.checks {
		check := &t.checks[i]
		program, arguments, _ := strings.Cut(check.Line, " ")
		if installed := f.inVirtualEnv(program); installed != "" && check.Kind != Test {
			check.borrowed = strings.TrimSpace(installed + " " + arguments)
		}
		check.Line = prefix + check.Line
	}
	return t
}

var mypyTargets = regexp.MustCompile(`(?m)^\[(tool\.)?mypy\]\s*\n([^\[\n].*\n|\n)*?(files|packages|modules) *=`)

// pythonLinters returns the type checkers and linters for which the project has settings.
func (f folder) pythonLinters() []Check {
	settings := f.read("pyproject.toml", "setup.cfg", "tox.ini", "mypy.ini", ".mypy.ini")
	has := func(section string) bool { return strings.Contains(settings, section) }

	// A folder on mypy's command line would take the place of the files that its settings name.
	mypy := "mypy ."
	if mypyTargets.MatchString(settings) {
		mypy = "mypy"
	}

	var t toolchain
	t.add(has("[tool.mypy]") || has("[mypy]"), Types, mypy)
	t.add(has("[tool.pyright]") || f.has("pyrightconfig.json"), Types, "pyright")
	t.add(has("[tool.ruff") || f.has("ruff.toml", ".ruff.toml"), Lint, "ruff check --no-fix .")
	t.add(has("[flake8]") || f.has(".flake8"), Lint, "flake8")
	return t.checks
}

// inVirtualEnv returns the quoted path of a program in the project's virtual environment, or "" if it has none.
func (f folder) inVirtualEnv(program string) string {
	for _, name := range []string{".venv", "venv"} {
		if file := filepath.Join(name, "bin", program); f.has(file) {
			return text.Quote(filepath.Join(string(f), file))
		}
	}
	return ""
}

// pytestExtra returns the flag that has uv install pytest, where that is among the optional dependencies.
func (f folder) pytestExtra() string {
	table := optionalTable.FindStringSubmatch(f.read("pyproject.toml"))
	if table == nil {
		return ""
	}

	for _, list := range optionalList.FindAllStringSubmatch(table[1], -1) {
		if strings.Contains(list[2], "pytest") {
			return " --extra " + list[1]
		}
	}
	return ""
}

// pythonRunner chooses unittest only for a project that shows no sign of pytest, which may then not be installed.
func (f folder) pythonRunner() string {
	settings := f.read("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt", "requirements-dev.txt")
	tests := f.glob(pythonTestPlaces...)
	needsPytest := func(file string) bool {
		source := f.read(file)
		return strings.Contains(source, "pytest") || !strings.Contains(source, "unittest")
	}

	configured := strings.Contains(settings, "pytest") || f.has("pytest.ini", "conftest.py", "tests/conftest.py")
	if configured || len(tests) == 0 || slices.ContainsFunc(tests, needsPytest) {
		return "pytest"
	}

	// By itself, unittest looks only into folders that are packages.
	if dir, _, nested := strings.Cut(tests[0], "/"); nested && !f.has(dir+"/__init__.py") {
		return "unittest discover -s " + dir
	}
	return "unittest"
}

// HasPythonSource reports whether the project in dir keeps its Python modules in src/, where Python does not look.
func HasPythonSource(dir string) bool {
	f := folder(dir)
	isPython := f.has("pyproject.toml", "setup.py", "setup.cfg") || len(f.glob(pythonTestPlaces...)) > 0
	return isPython && !f.has("src/__init__.py") && len(f.glob("src/*.py", "src/*/*.py")) > 0
}
