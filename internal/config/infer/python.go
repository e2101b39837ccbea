package infer

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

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
