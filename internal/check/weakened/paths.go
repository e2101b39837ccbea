package weakened

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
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
		`(^|/)(__(tests?|mocks|snapshots|fixtures)__|snapshots|goldens?|features/(steps|step_definitions))/`,
		`(^|/)(unit|integration|functional|acceptance|regression|system|smoke|e2e)[-_]?tests?/`,
		`(^|/)spec/(.*\.(rb|lua|[cm]?[jt]sx?)$|support/)`,
		`_test\.go$`,
		`(^|/)(tests?|test[_-][^/]*|[^/]*[_.-](tests?|unittest))\.(py|[cm]?[jt]sx?|rb|rs|sh|bash|c|cc|cpp|exs|dart|lua|zig)$`,
		`(^|/)conftest\.py$`,
		`[._-](spec|cy|test-d)\.(rb|[cm]?[jt]sx?)$`,
		`(Tests?|[a-z]IT)\.(java|kt|cs|php|swift|scala|groovy)$`,
		`(^|/|\.|[a-z])Tests?/.*\.(cs|php|swift)$`,
		`\.(snap|golden|ambr|bats|t|robot|feature|expected|out|stdout|stderr)$`,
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
		`|validate|smoke|e2e|integration|regress\w*|compare|score|eval\w*|bench\w*|measure|metric)` +
		`([/_.-].*)?(\.(sh|bash|py|[cm]?[jt]s|rb|pl)|/[^./]+)$`)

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
	"tox":    anyNamed(`tox\.ini`),
	"invoke": anyNamed(`tasks\.py`),
	"mage":   anyNamed(`magefile\.go`),
	"ctest":  anyNamed(`CMakeLists\.txt`),
}

// IsTestPath reports whether a path holds tests, or their fixtures, helpers or snapshots.
func IsTestPath(path string) bool { return testPath.MatchString(path) }

// isForeign reports whether a path holds another project's code.
func isForeign(path string) bool { return vendoredPath.MatchString(path) || check.IsInstalled(path) }

// ignoredJudges lists the new, ignored files that a runner would load: test code, and settings.
// One that is named like a file of the change is taken to be built from it, as a.test.js is from a.test.ts.
func ignoredJudges(change stage.Change) []string {
	stem := func(file string) string { return strings.TrimSuffix(file, path.Ext(file)) }

	var judges []string
	for _, file := range change.Ignored {
		isTestCode := path.Ext(file) != "" && codePath.MatchString(file) && IsTestPath(file)
		isLoaded := isTestCode || settingsPath.MatchString(file) || runnersName.MatchString(file) ||
			runnersPart.MatchString(file)
		isBuilt := slices.ContainsFunc(change.Files, func(source stage.File) bool {
			return codePath.MatchString(source.Path) && strings.HasPrefix(file, stem(source.Path)+".")
		})
		if isLoaded && !isBuilt && !isForeign(file) {
			judges = append(judges, file)
		}
	}
	return judges
}

// namedScripts lists the scripts that the checks' own lines run. Those within the repository start at its root.
func (a *Audit) namedScripts() []string {
	var scripts []string
	for _, line := range a.commands() {
		for _, file := range proc.Files(line) {
			if !file.Runs {
				continue
			}
			if path.IsAbs(file.Path) {
				scripts = append(scripts, strings.TrimPrefix(file.Path, a.Repo.Root+"/"))
			} else {
				scripts = append(scripts, path.Join(a.Within, file.Path))
			}
		}
	}
	return scripts
}

// scriptsAmong returns those of a commit's files, and of the changed ones, that the checks run as they stand there.
//
// It follows no script line by line. A task file counts if its program is named in a command or in a file that
// counts already, and so does a script with a name such as ci/run-tests.sh. To count one too many costs only a run.
func (a *Audit) scriptsAmong(files, changed []string, commit string) []string {
	scripts := a.namedScripts()
	waiting := slices.Concat(files, changed)

	// A workspace may have hundreds of packages. Only those that hold a changed script are read.
	packages := []string{path.Join(a.Within, "package.json")}
	for _, file := range files {
		folder, name := path.Split(file)
		isItsScript := func(other string) bool { return strings.HasPrefix(other, folder) && toolingPath.MatchString(other) }
		if name == "package.json" && slices.ContainsFunc(changed, isItsScript) {
			packages = append(packages, file)
		}
	}

	texts := a.commands()
	for _, file := range slices.Concat(scripts, packages) {
		texts = append(texts, a.orders(commit, file))
	}

	for i := 0; i < len(texts); i++ {
		words := map[string]bool{}
		for word := range strings.FieldsFuncSeq(texts[i], isNoPartOfName) {
			words[word] = true
		}

		waiting = slices.DeleteFunc(waiting, func(file string) bool {
			if !isCalled(file, words) {
				return false
			}
			scripts = append(scripts, file)
			texts = append(texts, a.orders(commit, file))
			return true
		})
	}
	return scripts
}

// isCalled reports whether a file is a task file or a script of the checks, and one of the words runs it.
// It is asked about every file of the project, so the slow patterns are tried only on a file that a word could mean.
func isCalled(file string, words map[string]bool) bool {
	name := path.Base(file)
	for program, names := range taskFiles {
		if (words[program] || words[name]) && names.MatchString(name) {
			return words[program]
		}
	}
	return words[name] && toolingPath.MatchString(file) && !IsTestPath(file) && !isForeign(file)
}

func isNoPartOfName(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()<>{}[]'\"`=,:/@\\", r) }

var scriptsOfPackage = regexp.MustCompile(`(?s)"scripts"\s*:\s*\{.*?"\s*\}`)

// orders returns the part of a file that may call other scripts.
func (a *Audit) orders(commit, file string) string {
	content, _ := a.Repo.Show(commit + ":" + file) // A file that is not there calls nothing.

	switch {
	case path.Base(file) == "package.json":
		return string(scriptsOfPackage.Find(content))
	case slices.Contains([]string{".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".go"}, path.Ext(file)):
		return "" // Such a program names the code under test as often as another script.
	}
	return string(content)
}

// untrackedScripts lists, by absolute path, the scripts that the checks run and of which git has no copy.
func (a *Audit) untrackedScripts() []string {
	var untracked []string
	for _, script := range a.namedScripts() {
		isTracked := a.Repo.Resolve(a.Start+":"+script) != "" || a.Repo.Resolve(a.Carried+":"+script) != ""
		if isTracked || check.IsInstalled(script) {
			continue
		}

		// A program that git ignores is often built from the work, and must change with it.
		isNeverBuilt := slices.Contains([]string{".sh", ".bash", ".py", ".rb", ".pl"}, path.Ext(script))
		if !isNeverBuilt && !strings.Contains(script, ".loopty/") && a.Repo.Ignores(script) {
			continue
		}

		if !path.IsAbs(script) {
			script = filepath.Join(a.Repo.Root, script)
		}

		// A file that is large, or is not text, is no script.
		if info, err := os.Stat(script); err != nil || !info.Mode().IsRegular() || info.Size() > text.MaxFile {
			continue
		}
		if content, err := os.ReadFile(script); err == nil && bytes.IndexByte(content, 0) < 0 {
			untracked = append(untracked, script)
		}
	}
	return untracked
}
