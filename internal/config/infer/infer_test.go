package infer

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopty/internal/text"
)

type files map[string]string

// create writes the files into a new repository's folder.
func create(t *testing.T, contents files) string {
	t.Helper()
	dir := t.TempDir()
	contents[".git"] = ""

	for name, content := range contents {
		if err := text.WriteFile(filepath.Join(dir, name), []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const (
	jest     = `{"scripts":{"test":"jest"}}`
	unitTest = "import unittest"
	extras   = "[project.optional-dependencies]\r\ndocs = [\"x\"]\r\ndev = [\r\n  \"a[b]\",\r\n  \"pytest>=8\",\r\n]\r\n"
)

func TestAProjectsCommandsAreInferred(t *testing.T) {
	for _, c := range []struct {
		test  string
		setup string
		files files
	}{
		{"", "", files{}},
		{"go test ./...; cargo test", "", files{"go.mod": "", "Cargo.toml": "", "Makefile": "test:\n"}},
		{"make check", "", files{"package.json": "{", "Makefile": "all:\r\ncheck: all\r\n"}},
		{"", "", files{"Makefile": "test := 1\n"}},
		{ctest, "", files{"CMakeLists.txt": "include(CTest)"}},
		{"make test; " + ctest, "", files{"CMakeLists.txt": "if(T)\n  ENABLE_TESTING()", "Makefile": "test:\n"}},
		{"make test", "", files{"CMakeLists.txt": "enable_testing()", "Makefile": "test:\n\tcmake -B build"}},
		{"cargo test", "", files{"CMakeLists.txt": "enable_testing()", "Cargo.toml": ""}},
		{"", "", files{"CMakeLists.txt": "# enable_testing()"}},

		{"npm test", "", files{"package.json": "\ufeff" + jest}},
		{"npm test", "npm ci", files{"package.json": jest, "package-lock.json": ""}},
		{"", "npm install --no-package-lock", files{"package.json": `{"devDependencies":{"ava":"*"}}`}},
		{"pnpm test", "pnpm install --frozen-lockfile", files{"package.json": jest, "pnpm-lock.yaml": ""}},
		{"yarn test", "yarn install --frozen-lockfile", files{"package.json": jest, "yarn.lock": ""}},
		{"yarn test", "yarn install --immutable", files{"package.json": jest, "yarn.lock": "#\n__metadata:\n"}},
		{"", "", files{"package.json": `{"scripts":{"test":"echo Error: no test specified"}}`}},

		{"python3 -m pytest", "", files{"pyproject.toml": ""}},
		{"uv run pytest", "uv sync --frozen", files{"pyproject.toml": "", "uv.lock": "", "src/a.py": ""}},
		{"uv run pytest", "uv sync --frozen --extra dev", files{"pyproject.toml": extras, "uv.lock": ""}},
		{"poetry run pytest", "", files{"pyproject.toml": "", "poetry.lock": ""}},
		{"PYTHONPATH=src:$PYTHONPATH python3 -m pytest", "", files{"pyproject.toml": "", "src/a/b.py": ""}},
		{"python3 -m pytest", "", files{"setup.py": "", "tests/test_a.py": "def test_a(): pass"}},
		{"python3 -m pytest", "", files{"tox.ini": "deps = pytest", "test_a.py": unitTest}},
		{"python3 -m unittest", "", files{"test_a.py": unitTest}},
		{"python3 -m unittest", "", files{"tests/test_a.py": unitTest, "tests/__init__.py": ""}},
		{"python3 -m unittest discover -s tests", "", files{"tests/test_a.py": unitTest}},
		{"make test", "", files{"test_a.py": unitTest, "Makefile": "test:\n"}},

		{"golangci-lint run; go test ./...", "", files{"go.mod": "", ".golangci.yml": "", "Makefile": "lint:\n"}},
		{"make lint; go test ./...", "", files{"go.mod": "", "Makefile": "lint:\ntest:\n"}},
		{"npm run build; npm run type-check; npm run lint; npm test", "", files{
			"package.json": `{"scripts":{"test":"vitest","lint":"eslint .","type-check":"tsc","build":"vite build"}}`,
		}},
		{"npm test", "", files{
			"package.json": `{"scripts":{"pretest":"npm run build","test":"run-s lint","lint":"xo","build":"tsc"}}`,
		}},
		{"", "", files{"package.json": `{"scripts":{"lint":"eslint --fix .","build":"tsc --watch"}}`}},
		{"npx --no-install tsc --noEmit", "npm ci", files{
			"package.json": `{"devDependencies":{"typescript":"5"}}`, "tsconfig.json": "{}", "package-lock.json": "",
		}},
		{"uv run mypy; uv run ruff check --no-fix .; uv run pytest", "uv sync --frozen", files{
			"pyproject.toml": "[tool.ruff.lint]\n[tool.mypy]\nstrict = true\nfiles = ['src']\n", "uv.lock": "",
		}},
		{"mypy .; flake8; python3 -m unittest", "", files{"setup.cfg": "[mypy]\n[flake8]\n", "test_a.py": unitTest}},
		{"cargo clippy --workspace; cargo test --workspace", "", files{"Cargo.toml": "[workspace]", "clippy.toml": ""}},
		{"mvn -B spotless:check; mvn -B test", "", files{"pom.xml": "spotless-maven-plugin"}},
		{"./mvnw -B test", "", files{"pom.xml": "", "mvnw": ""}},
		{"./gradlew check -x test; ./gradlew test", "", files{"build.gradle.kts": `id("checkstyle")`, "gradlew": ""}},
		{"bundle exec rubocop; bundle exec rspec", "", files{"Gemfile": "", ".rubocop.yml": "", "spec/a_spec.rb": ""}},
		{"rake", "", files{"Rakefile": "", "a.gemspec": "add_development_dependency 'minitest'", "spec/a_spec.rb": ""}},
		{"rake test", "", files{"Rakefile": "", "test/a_test.rb": ""}},
		{"", "", files{"Gemfile": "gem 'jekyll'"}},
	} {
		dir := create(t, c.files)
		test, setup := strings.Join(Propose(dir).Lines(), "; "), Propose(dir).Setup
		if test != c.test || setup != c.setup {
			t.Errorf("%q: got %q and %q, want %q and %q", c.files, test, setup, c.test, c.setup)
		}
	}
}

func TestAPackageUsesItsWorkspacesLockFile(t *testing.T) {
	const pnpm, uv = "pnpm install --frozen-lockfile", "uv sync --frozen"
	for want, contents := range map[string]files{
		pnpm:     {"pnpm-lock.yaml": "", "pnpm-workspace.yaml": "", "p/a/package.json": jest},
		"npm ci": {"package-lock.json": "", "package.json": `{"workspaces":["p/*"]}`, "p/a/package.json": jest},
		uv:       {"uv.lock": "", "pyproject.toml": "[tool.uv.workspace]", "p/a/pyproject.toml": ""},
		"":       {"package-lock.json": "", "package.json": "{}", "p/a/package.json": jest},
	} {
		if got := Propose(filepath.Join(create(t, contents), "p", "a")).Setup; got != want {
			t.Errorf("%q: got %q, want %q", contents, got, want)
		}
	}
}

func TestSubproject(t *testing.T) {
	root := create(t, files{"go.mod": "", "svc/package.json": "{}", "svc/src/a.js": "", "docs/a.md": ""})

	for from, want := range map[string]string{"svc/src": root + "/svc", "svc": root + "/svc", "docs": "", ".": ""} {
		if got := Subproject(filepath.Join(root, from), root); got != want {
			t.Errorf("from %s: got %q, want %q", from, got, want)
		}
	}
}

func TestOtherCheckoutsBorrowTheProjectsPython(t *testing.T) {
	dir := t.TempDir()
	python := filepath.Join(dir, "my api", ".venv", "bin", "python")
	for _, file := range []string{python, filepath.Join(dir, "my api", "pyproject.toml")} {
		if err := text.WriteFile(file, nil); err != nil {
			t.Fatal(err)
		}
	}

	want := []string{"cd 'my api' && '" + python + "' -m pytest"}
	if got := Infer(dir, "my api").Lines(); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	// A settings file is shared with other machines, so it gets no path of this one.
	if got := Propose(filepath.Join(dir, "my api")).Lines(); !slices.Equal(got, []string{"python3 -m pytest"}) {
		t.Errorf("init would propose %q", got)
	}
}
