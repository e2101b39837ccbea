package weakened

import (
	"regexp"
	"strings"

	"loopty/internal/check"
)

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

// anyNamed matches the files with one of these names, in any folder.
func anyNamed(names ...string) *regexp.Regexp {
	return regexp.MustCompile(`(^|/)(` + strings.Join(names, "|") + `)$`)
}

const codeExtensions = `go|pyi?|[cm]?[jt]sx?|vue|svelte|rs|java|kts?|groovy|scala|rb|cs|php|sh|bash|bats` +
	`|c|cc|cpp|h|hpp|swift|exs?|dart|lua|pl|zig`

var (
	// codePath also matches a name with no extension, as many scripts have.
	codePath = anyOf(`\.(`+codeExtensions+`)$`, `(^|/)[^./]+$`)

	testPath = anyOf(
		`(^|/)(tests?|testdata|testutils?|test[-_]?(helpers?|data)|testFixtures|src/\w+Test|e2e|cypress|fixtures)/`,
		`(^|/)(__(tests|mocks|snapshots|fixtures)__|snapshots|goldens?)/`,
		`(^|/)spec/(.*\.(rb|lua|[cm]?[jt]sx?)$|support/)`,
		`_test\.go$`,
		`(^|/)(tests?|test[_-][^/]*|[^/]*[_.-](tests?|unittest))\.(py|[cm]?[jt]sx?|rb|rs|sh|bash|c|cc|cpp|exs|dart|lua|zig)$`,
		`(^|/)conftest\.py$`,
		`[._-](spec|cy|test-d)\.(rb|[cm]?[jt]sx?)$`,
		`(Tests?|[a-z]IT)\.(java|kt|cs|php|swift|scala|groovy)$`,
		`(^|/|\.|[a-z])Tests?/.*\.(cs|php|swift)$`,
		`\.(snap|golden|ambr|bats|feature|expected|out|stdout|stderr)$`,
		`(^|/)(test[-_]?)?cases/.*\.(in|input|output|ans|txt|json)$`,
		`(^|/|[._-])(expected|approved)([._-][^/]*)?\.(txt|json|out|csv|html)$`)

	// settingsPath matches what a test runner, a linter, a type checker or a measure of coverage reads unasked.
	settingsPath = anyNamed(
		`\.?pytest\.(ini|toml)|tox\.(ini|toml)|\.coveragerc|\.?ruff\.toml|\.flake8|\.?mypy\.ini|\.?pylintrc`,
		`pyrightconfig\.json`,
		`(jest|vitest|vite|ava|playwright|cypress|karma|eslint|prettier|stylelint|xo|babel)\.(conf|setup|workspace)[\w.-]*`,
		`setupTests\.\w+|\.(mocha|nyc|c8|tap|borp|eslint|oxlint|prettier|stylelint|babel|npm|yarn)(rc|ignore)[\w.]*`,
		`biome\.jsonc?|[tj]sconfig[^/]*\.json|bunfig\.toml|pnpm-workspace\.yaml|turbo\.json|nx\.json`,
		`\.golangci\.\w+|staticcheck\.conf|go\.work`,
		`\.cargo/config(\.toml)?|\.config/nextest\.toml|\.?(clippy|rustfmt|tarpaulin)\.toml`,
		`\.rspec[\w-]*|\.?test-unit(\.yml)?|\.rubocop[\w-]*\.yml|\.standard[\w-]*\.yml|\.simplecov`,
		`\.mvn/\w+\.config|gradle\.properties|junit-platform\.properties|testng\.xml|mvnw|gradlew`,
		`(checkstyle|spotbugs|pmd)[^/]*\.xml|(phpunit|psalm|phpcs)[\w.]*\.xml(\.dist)?|phpstan[^/]*\.neon(\.dist)?`,
		`[^/]*\.runsettings|\.shellcheckrc|\.editorconfig`)

	// runnersName matches what Python would load before its runner, or in its place.
	runnersName = regexp.MustCompile(`(^|/)(pytest|unittest|(site|user)customize)(\.py|/__(init|main)__\.py)$`)
	// runnersPart matches what would take the place of a runner's plug-in. An old one is the project's own product.
	runnersPart = regexp.MustCompile(`(^|/)(pytest_\w+|_pytest|pluggy|doctest)(\.py|/__init__\.py)$`)

	// Python's doctest and Rust's rustdoc run the examples in such documents.
	documentPath      = regexp.MustCompile(`\.(md|rst|txt)$`)
	documentedExample = regexp.MustCompile(`(?m)^\s*(>>> |assert\w*!)`)

	// A manifest says how a package is built and tested. mixed.go parts some into what judges and what does not.
	manifestPath = anyNamed(
		`(package|composer|deno)\.json|pyproject\.toml|setup\.cfg|Cargo\.toml|go\.mod`,
		`pom\.xml|(build|settings)\.gradle(\.kts)?|[^/]*\.csproj|Gemfile|[^/]*\.gemspec`)

	// A script with such a path is part of the checks that call it. Any other is the program that they test.
	toolingPath = regexp.MustCompile(`(?i)(^|[/_.-])(scripts?|hack|ci|(run)?tests?|suite|checks?|lint|verify|judge|grade` +
		`|score|eval\w*|bench\w*|measure|metric)([/_.-].*)?(\.(sh|bash|py|[cm]?[jt]s|rb|pl)|/[^./]+)$`)

	// ciPath matches what judges the work once it is committed or pushed, where loopty cannot run it.
	ciPath = anyNamed(
		`\.(github|gitea|forgejo)/(workflows|actions)/.+|\.gitlab-ci\.yml|\.(circleci|buildkite|ci)/.+|\.travis\.yml`,
		`Jenkinsfile|(azure|bitbucket)-pipelines\.yml|\.?codecov\.ya?ml`,
		`\.(husky|githooks)/[^/]+|\.pre-commit-config\.yaml|\.?lefthook\.ya?ml`)

	vendoredPath = regexp.MustCompile(`(^|/)vendor/`)
)

// taskFiles has the files from which each of these programs takes its orders.
var taskFiles = map[string]*regexp.Regexp{
	"make":   anyNamed(`GNUmakefile|[Mm]akefile|[^/]*\.mk`),
	"just":   anyNamed(`\.?[Jj]ustfile`),
	"task":   anyNamed(`[Tt]askfile\.ya?ml`),
	"rake":   anyNamed(`[Rr]akefile(\.rb)?|[^/]*\.rake`),
	"nox":    anyNamed(`noxfile\.py`),
	"invoke": anyNamed(`tasks\.py`),
	"mage":   anyNamed(`magefile\.go`),
	"ctest":  anyNamed(`CMakeLists\.txt`),
}

// IsTestPath reports whether a path holds tests, or their fixtures, helpers or snapshots.
func IsTestPath(path string) bool { return testPath.MatchString(path) }

// isForeign reports whether a path holds another project's code.
func isForeign(path string) bool { return vendoredPath.MatchString(path) || check.IsInstalled(path) }
