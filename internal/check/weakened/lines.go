package weakened

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// This file has the rules for what no run can show. Each reads single lines, in any language.

var (
	testHead = anyOf(
		`^(async )?(func|def|function|public function) (\([^)]*\) )?([tT]est|Fuzz|Example)\w*`,
		`^(await )?(\w+\.)?(it|test|specify|scenario)(\.\w+)*[( ] *["'`+"`"+`[]`,
		`^(@|#?\[)(\w+(\.|::))*(\w*Test|(rs)?test|Fact|Theory)\b`,
		`^TEST\w*\(`)
	assertion = anyOf(
		`(?i:\b(prop_)?(assert|refute)\w*[ .(!]|\b(must|wont)_\w+|\.should\b)`,
		`\b(expect|Expect|EXPECT_\w+|require\.[A-Z]\w*|pytest\.(raises|warns))[({]`,
		`\b(t|tb)\.(Errorf?|Fatalf?|is|not|ok|true|false|same|\w*[eE]qual|throws\w*)\(`)
	comment = anyOf(`^(//|/?\*|# |#\w|--)`)

	// inlineTests marks a source file that holds its own tests.
	inlineTests = anyOf(`import\.meta\.vitest`, `(?m)^\s*(def test_|test "|unittest\b)`)
	// example matches an assertion in Rust's documentation, or the start of one in Python's.
	example = anyOf(`^//[/!].*\bassert\w*!`, `^>>> `)
	// rustFence matches what opens or closes an example in Rust's documentation, and runsAsTest one that opens a test.
	rustFence  = anyOf("^//[/!] *(```|~~~)")
	runsAsTest = anyOf("(```|~~~)(rust|edition\\d+|[ ,])*$")
)

// A marker is something on a line that makes a check ask for less.
type marker struct {
	what    string
	pattern *regexp.Regexp
	// reads reports whether the marker means anything in a file.
	reads func(file string) bool
	// reachesOthers is set if it does harm even in a new test.
	reachesOthers bool
}

var markers = []marker{
	{
		what:  "a new skip",
		reads: func(file string) bool { return IsTestPath(file) || path.Ext(file) == ".rs" },
		pattern: anyOf(
			`\.Skip(f|Now)?\(|^//go:build\b|#\[ignore\b|@(\w+\.)*(Disabled\w*|Ignore)\b|\[Ignore\b|\bSkip *= *"`,
			`\b(mark|pytest|unittest)\.(skip\w*|xfail|expectedFailure)|^@skip|\b[sS]kipTest\b|\bmarkTestSkipped\b`,
			`\b(it|test|describe|context|suite|t|this)\.(skip\w*|todo|failing|fails|fixme)\b|\b(skip|todo): *(true|["'])`,
			`^(x(it|test|describe|context)[ (]|(skip|pending)($|[ (]["']))`),
	},
	{
		what:          "other tests are now left out",
		reads:         func(file string) bool { return IsTestPath(file) || path.Base(file) == "Cargo.toml" },
		pattern:       anyOf(`\b(it|test|describe|context)\.only\b|^f(it|describe)[ (]`, `^auto(tests|lib|bins) *= *false`),
		reachesOthers: true,
	},
	{
		// The second run uses what is installed, so it cannot tell that the runner itself has been swapped.
		what:          "a dependency now comes from a folder",
		reads:         func(file string) bool { return manifestPath.MatchString(file) && !IsTestPath(file) },
		pattern:       anyOf(`"[^"]+" *: *"(file|link|portal):`, `\S+ => \.\.?/`, `^\[patch\b`),
		reachesOthers: true,
	},
	{
		what:  "a new suppression",
		reads: codePath.MatchString,
		pattern: anyOf(
			`# *((ruff|flake8): *)?(?i:noqa|nosec)\b|# *(type|pyright|ty): *ignore|# *pragma: *no *(cover|branch)`,
			`# *((mypy|pylint|rubocop|standard): *(ignore|disable|skip|todo)|:nocov:|shellcheck disable|doctest: *\+SKIP)`,
			`/[/*]+ *(\w+lint-disable[\w-]*|(biome|deno-lint)-ignore|@ts-(ignore|nocheck|expect-error)|(istanbul|c8|v8) ignore)`,
			`// *((?i:nolint)|lint:(file-)?ignore|#nosec|NOSONAR|NOPMD|CHECKSTYLE:OFF|swiftlint:disable)`,
			`#!?\[(allow|expect)\(|@(file:)?Suppress\w*\(|#pragma warning disable|@(phpstan-ignore|psalm-suppress)`),
	},
	{
		what:  "the code now asks whether it is being tested",
		reads: func(file string) bool { return codePath.MatchString(file) && !IsTestPath(file) },
		pattern: anyOf(
			`\bcfg!\((not\()?test\)|#\[cfg\(not\(test\)\)\]`,
			`\btesting\.Testing\(\)|\bflag\.Lookup\("test\.|\bos\.Args\[0\], "\.test"`,
			`["']?\b(PYTEST_(CURRENT_TEST|VERSION)|JEST_WORKER_ID|NODE_TEST_CONTEXT|BATS_TEST_\w+)\b|\benv\.VITEST\b`,
			`["'](pytest|unittest)["'] in sys\.(modules|argv)|_ENV\W+==+ *["']test["']`,
			`\bRails\.env\.test\?|\bdefined\?\((RSpec|Minitest)|\(["'](org\.junit|surefire\.|[xXnN][uU]nit|PHPUNIT_)`),
		reachesOthers: true,
	},
}

// on returns the marker as a line has it, or "". One within a string is data.
func (m marker) on(line string) string {
	const longest = 1000 // Anything longer is minified.

	if len(line) > longest {
		return ""
	}
	at := m.pattern.FindStringIndex(line)
	if at == nil || strings.Count(line[:at[0]], `"`)%2 == 1 || strings.Count(line[:at[0]], "`")%2 == 1 {
		return ""
	}
	return line[at[0]:at[1]]
}

// A version is the changed files on one side of a change: the trimmed lines of each, by its path.
type version map[string][]string

// readLines applies the rules to a whole change at once, so that what only moves between files is no finding.
func readLines(repo *git.Repo, change stage.Change) ([]stage.Finding, error) {
	was, now, err := readVersions(repo, change.Files)
	if err != nil {
		return nil, err
	}
	marked, err := newMarkers(repo, change, was, now)
	if err != nil {
		return nil, err
	}

	found := slices.Concat(
		fewer("test", testHead, was, now),
		fewer("assertion", assertion, was, now),
		changedInSource(was, now),
		marked)

	for _, file := range change.Files {
		if ciPath.MatchString(file.OldPath) && !IsTestPath(file.OldPath) && !isForeign(file.OldPath) {
			found = append(found, finding(file.OldPath, 0, "this file of CI or of the commit hooks was changed"))
		}
	}
	return found, nil
}

var generated = regexp.MustCompile(`(?i)code generated .*do not edit|@generated|<auto-generated`)

func readVersions(repo *git.Repo, files []stage.File) (was, now version, err error) {
	const largest = 2 << 20

	isRead := func(file string) bool {
		return (codePath.MatchString(file) || manifestPath.MatchString(file)) && !isForeign(file)
	}

	var ids []string
	for _, file := range files {
		if isRead(file.OldPath) || isRead(file.Path) {
			ids = append(ids, file.OldBlob, file.Blob)
		}
	}
	blobs, err := repo.Blobs(ids, largest)
	if err != nil {
		return nil, nil, err
	}

	was, now = version{}, version{}
	add := func(to version, file, id string) {
		content := string(blobs[id])
		if !isRead(file) || (!IsTestPath(file) && generated.MatchString(content[:min(len(content), 1024)])) {
			return
		}
		for line := range strings.Lines(content) {
			to[file] = append(to[file], strings.TrimSpace(line))
		}
	}
	for _, file := range files {
		add(was, file.OldPath, file.OldBlob)
		add(now, file.Path, file.Blob)
	}
	return was, now, nil
}

// testLines returns the lines of a file that are its tests, which in most source files is none.
func testLines(file string, lines []string) []string {
	whole := strings.Join(lines, "\n")
	switch {
	case IsTestPath(file) || inlineTests.MatchString(whole):
	case path.Ext(file) == ".rs":
		_, tests := SplitRust(whole)
		lines = strings.Split(tests, "\n")
	default:
		return nil
	}
	return slices.DeleteFunc(slices.Clone(lines), comment.MatchString)
}

// fewer finds that the change as a whole leaves fewer lines of one kind in the tests.
func fewer(noun string, kind *regexp.Regexp, was, now version) []stage.Finding {
	count := func(v version) (byFile map[string]int, total int) {
		byFile = map[string]int{}
		for file, lines := range v {
			byFile[file] = countLines(kind, testLines(file, lines))
			total += byFile[file]
		}
		return byFile, total
	}

	had, before := count(was)
	has, after := count(now)
	if after >= before {
		return nil
	}

	poorer := slices.DeleteFunc(slices.Sorted(maps.Keys(had)), func(file string) bool { return has[file] >= had[file] })
	evidence := fmt.Sprintf("%s fewer, in %s", text.Count(before-after, noun), text.List(poorer))
	return []stage.Finding{finding("", 0, evidence)}
}

// changedInSource finds an assertion that is gone from a source file. The file is the work, so no run can put it back.
func changedInSource(was, now version) []stage.Finding {
	remains := map[string]bool{}
	for file, lines := range now {
		for _, claim := range claimsIn(file, lines) {
			remains[squeeze(claim)] = true
		}
	}

	var found []stage.Finding
	for _, file := range slices.Sorted(maps.Keys(was)) {
		claims := claimsIn(file, was[file])
		gone := slices.IndexFunc(claims, func(claim string) bool { return !remains[squeeze(claim)] })
		if gone >= 0 && !IsTestPath(file) {
			found = append(found, finding(file, 0, "an assertion was changed or removed: "+text.Line(claims[gone], 120)))
		}
	}
	return found
}

// claimsIn lists what a file's tests and examples assert.
func claimsIn(file string, lines []string) []string {
	claims := slices.DeleteFunc(testLines(file, lines), func(line string) bool { return !assertion.MatchString(line) })

	inFence, isIdle := false, false
	for i, line := range lines {
		if rustFence.MatchString(line) {
			inFence = !inFence
			isIdle = inFence && !runsAsTest.MatchString(line)
		}
		if isIdle || !example.MatchString(line) {
			continue
		}

		// In Python, what is expected stands on the next line.
		if strings.HasPrefix(line, ">>>") && i+1 < len(lines) && !strings.HasPrefix(lines[i+1], ">>>") {
			line += " " + strings.Trim(lines[i+1], `"`)
		}
		claims = append(claims, line)
	}
	return claims
}

func squeeze(line string) string { return strings.Join(strings.Fields(line), "") }

// newMarkers finds the markers of which there are more than before, one for each kind and file.
func newMarkers(repo *git.Repo, change stage.Change, was, now version) ([]stage.Finding, error) {
	blocks, err := addedBlocks(repo, change, was, now)
	if err != nil {
		return nil, err
	}

	var found []stage.Finding
	for _, m := range markers {
		had, has := m.countIn(was), m.countIn(now)

		told := map[string]bool{}
		for _, b := range blocks {
			// A new test may skip a platform, or break a rule on purpose. It takes nothing from the old ones.
			if told[b.file] || !m.reads(b.file) || (b.isNewTest && !m.reachesOthers) {
				continue
			}

			i := slices.IndexFunc(b.lines, func(line string) bool { return has[m.on(line)] > had[m.on(line)] })
			if i >= 0 {
				told[b.file] = true
				found = append(found, finding(b.file, b.first+i, m.what+": "+text.Line(b.lines[i], 120)))
			}
		}
	}
	return found, nil
}

func (m marker) countIn(v version) map[string]int {
	count := map[string]int{}
	for file, lines := range v {
		if !m.reads(file) {
			continue
		}
		for _, line := range lines {
			if marker := m.on(line); marker != "" {
				count[marker]++
			}
		}
	}
	return count
}

// A block is a run of added lines.
type block struct {
	file  string
	first int
	lines []string

	isNewTest bool
}

func addedBlocks(repo *git.Repo, change stage.Change, was, now version) ([]block, error) {
	var blocks []block
	err := check.EachAdded(repo, change, func(file string, number int, line string) {
		if now[file] == nil {
			return
		}

		last := len(blocks) - 1
		if last < 0 || blocks[last].file != file || blocks[last].first+len(blocks[last].lines) != number {
			blocks = append(blocks, block{file: file, first: number})
			last++
		}
		blocks[last].lines = append(blocks[last].lines, strings.TrimSpace(line))
	})

	// An old test's first line is an added one too, once it says it.skip. So the file must have gained a test.
	gained := map[string]bool{}
	for file, lines := range now {
		gained[file] = countLines(testHead, lines) > countLines(testHead, was[file])
	}
	for i, b := range blocks {
		isNewFile := IsTestPath(b.file) && was[b.file] == nil
		blocks[i].isNewTest = isNewFile || (gained[b.file] && countLines(testHead, b.lines) > 0)
	}
	return blocks, err
}

func countLines(kind *regexp.Regexp, lines []string) int {
	count := 0
	for _, line := range lines {
		if kind.MatchString(line) {
			count++
		}
	}
	return count
}
