package setup

import (
	"io/fs"
	"os"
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

func (f folder) python() toolchain {
	runner := f.pythonRunner()
	locks := f.lockFolder([]string{"uv.lock"}, func(above folder) bool {
		return strings.Contains(above.read("pyproject.toml"), "[tool.uv.workspace]")
	})

	// pytest has a program of its own, and unittest has none.
	program := runner
	if runner != "pytest" {
		program = "python -m " + runner
	}

	if locks.has("uv.lock") {
		return toolchain{setup: "uv sync --frozen" + f.pytestExtra(), test: "uv run " + program}
	}

	path := ""
	if HasPythonSource(string(f)) {
		path = "PYTHONPATH=src:$PYTHONPATH "
	}
	t := toolchain{test: path + "python3 -m " + runner}

	// poetry install is not inferred, since it would point the user's active environment at a temporary clone.
	if f.has("poetry.lock") {
		t.test = "poetry run " + program
	}
	if python := f.ownPython(); python != "" {
		t.borrowed = path + text.Quote(python) + " -m " + runner
	}
	return t
}

// ownPython returns the interpreter of the project's virtual environment, if it has one.
func (f folder) ownPython() string {
	for _, name := range []string{".venv", "venv"} {
		if python := filepath.Join(name, "bin", "python"); f.has(python) {
			return filepath.Join(string(f), python)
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
	tests := f.pythonTests()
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

// pythonTests lists the test files in the usual places.
func (f folder) pythonTests() []string {
	return f.glob("test_*.py", "tests.py", "tests/test*.py", "test/test*.py", "tests/*/test*.py")
}

// HasPythonSource reports whether the project in dir keeps its Python modules in src/, where Python does not look.
func HasPythonSource(dir string) bool {
	f := folder(dir)
	isPython := f.has("pyproject.toml", "setup.py", "setup.cfg") || len(f.pythonTests()) > 0
	return isPython && !f.has("src/__init__.py") && len(f.glob("src/*.py", "src/*/*.py")) > 0
}

func (f folder) glob(patterns ...string) []string {
	var files []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(string(f)), pattern) // Only a malformed pattern is an error.
		files = append(files, matches...)
	}
	return files
}
