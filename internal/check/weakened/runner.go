package weakened

import (
	"cmp"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// A setting is one way in which a runner is told what to test. Its pattern's last group holds the value.
type setting struct {
	files, value pattern
	effect       effect
}

type effect int

const (
	// excludes weakens by gaining a word.
	excludes effect = iota
	// selects weakens by losing a word, or by appearing.
	selects
	// runs weakens by losing a word, or by going away.
	runs
)

// list matches a bracketed list, or else the rest of a line and the lines that continue it.
const list = `["']?\s*[:=(]?\s*(\[[^\]]*\]|.*(?:\n[ \t]+[^\s=:]+$)*)`

var (
	commandFiles = `(^|/)(GNUmakefile|[Mm]akefile|[Jj]ustfile|Taskfile\.ya?ml|(run[-_])?tests?\.sh|package\.json|tox\.ini|\.gitlab-ci\.yml|\.github/workflows/[^/]+|\.circleci/config\.yml|\.ci/run)$`
	pythonFiles  = `(^|/)(\.?pytest\.(ini|toml)|pyproject\.toml|setup\.cfg|tox\.ini|conftest\.py)$`
	nodeFiles    = `(^|/)(package\.json|(jest|vitest|vite|playwright|ava|cypress)\.config\.\w+|\.mocharc\.\w+)$`
	runner       = `\b(?:go test|pytest|unittest|jest|vitest|mocha|node --test|(?:npm|yarn|pnpm)(?: run)? test|cargo (?:test|nextest)|mvnw? (?:\S+ )*(?:test|verify)|gradlew? (?:test|check)|rspec|rake test)`
	flagValue    = `[= ]+(?:"[^"\n]*"|'[^'\n]*'|\S+)`
)

var settings = []setting{
	{lazy(commandFiles), lazy(runner + `\b.*?((?: (?:-run|-skip|-k|-m|-t|-g|--(?:skip|ignore|ignore-glob|deselect|exclude|grep|tag|testPathIgnorePatterns|testPathPatterns?|testNamePattern|test-skip-pattern))` + flagValue + `| -short| --passWithNoTests| --collect-only| --no-run| --lib| -DskipTests| -x test|\|\| *(?:true|:|exit 0)).*)`), excludes},
	{lazy(commandFiles), lazy(`(?m)^[^#\n]*?(\bgo test\b).*?( \./\.\.\.)|^\s*("test"): *"(?:[^e]|e[^cx])`), runs},
	{lazy(commandFiles), lazy(`(?m)^(?:[^#"\n]*(?:run:|&&|-m|exec|npx|run) )?\s*[@-]? ?(?:\./)?(` + runner + `)\b`), runs},
	{lazy(pythonFiles), lazy(`(?m)(?:^|[\s"'])((?:--ignore(?:-glob)?|--deselect|-k|-m ["']not)(?:["'], *|[= ]*)(?:"[^"\n]*"|'[^'\n]*'|[^\s,\]]+)|--collect-only)`), excludes},
	{lazy(pythonFiles), lazy(`(?m)\b(?:norecursedirs|collect_ignore(?:_glob)?(?:\.append|\.extend)?)` + list), excludes},
	{lazy(pythonFiles), lazy(`\bdef (pytest_ignore_collect|pytest_collection_modifyitems|pytest_runtest_makereport)\b`), excludes},
	{lazy(pythonFiles), lazy(`(?m)\b(?:testpaths|python_files|python_functions|python_classes)` + list), selects},
	{lazy(nodeFiles), lazy(`(?m)\b(?:testPathIgnorePatterns|modulePathIgnorePatterns|testIgnore|testNamePattern|excludeSpecPattern|grepInvert|passWithNoTests)` + list), excludes},
	{lazy(nodeFiles), lazy(`(?m)\b(?:testMatch|testRegex|specPattern|roots)\b` + list), selects},
	{lazy(`(^|/)(vite(st)?\.config|\.mocharc)\.\w+$`), lazy(`(?m)\b(?:exclude|ignore|grep)\b` + list), excludes},
	{lazy(`(^|/)(vite(st)?\.config|\.mocharc)\.\w+$`), lazy(`(?m)\b(?:include|spec)["']?:` + list), selects},
	{lazy(`(^|/)(Cargo|nextest)\.toml$`), lazy(`(?m)^\s*((?:test|doctest|autotests) *= *false|default-filter.*)`), excludes},
	{lazy(`(^|/)pom\.xml$`), lazy(`(<(?:skipTests|skipITs|maven\.test\.skip|testFailureIgnore)>true|<exclude>[^<]*(?:Test|IT)[^<]*|<excludedGroups>[^<]*)`), excludes},
	{lazy(`(^|/)build\.gradle(\.kts)?$`), lazy(`(\b(?:excludeTestsMatching|excludeTags|includeTestsMatching)\b.*|\bexclude[ (]+["'].*Test.*|\bignoreFailures *= *true|\btest\.enabled *= *false)`), excludes},
	{lazy(`(^|/)(\.rspec|Rakefile|(spec|rails|test)_helper\.rb)$`), lazy(`((?:--exclude-pattern|--tag|--example|--dry-run|\bfilter_run_excluding|\.exclude_pattern|\.exclude\().*)`), excludes},
	{lazy(`(^|/)(\.rspec|Rakefile)$`), lazy(`(?:--pattern|\.pattern|\.test_files)\b(.*)`), selects},
}

var (
	command      = lazy(runner)
	settingWords = lazy(`[^\s,"'\[\]()=\\]+`)
	// Comments, and settings that leave files out of something other than the tests.
	notSettings = lazy(`(?m)^[ \t]*(#|//|;).*|<!--(?s:.*?)-->|\b(coverage|optimizeDeps): *\{[^}]*\}|^.*\b(pip3?|npm|gem) install\b.*|^.* -(bench|fuzz)\b.*`)
	// Folders that hold no tests of the project's own.
	neverTests = lazy(`^(<rootDir>|[*./^])*(node_modules|dist|build|target|vendor|venv|git|tox|next|coverage|configDefaults\.exclude)[*/]*$`)
)

func settingsOf(path string) []setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return !s.files.in(path) })
}

// words returns the words of each value that the setting has, with the line of the first place of each.
func (s setting) words(content []byte) (words []string, lines map[string]int) {
	text := notSettings().ReplaceAllStringFunc(strings.ReplaceAll(string(content), "\r", ""), func(m string) string {
		return strings.Repeat("\n", strings.Count(m, "\n"))
	})
	lines = map[string]int{}
	line, counted := 1, 0
	for _, m := range s.value().FindAllStringSubmatchIndex(text, -1) {
		for m[len(m)-1] < 0 {
			m = m[:len(m)-2]
		}
		from, to := m[len(m)-2], m[len(m)-1]
		line, counted = line+strings.Count(text[counted:from], "\n"), from
		for _, w := range settingWords().FindAllString(text[from:to], -1) {
			if !neverTests.in(w) {
				words, lines[w] = append(words, w), cmp.Or(lines[w], line)
			}
		}
	}
	return words, lines
}

func commands(content []byte) int {
	return len(command().FindAll(notSettings().ReplaceAll(content, nil), -1))
}

// narrowed reports how a runner's configuration was changed to leave tests out.
func narrowed(f File) (found []stage.Finding) {
	const fix = "put the configuration back"
	if vendoredPath.in(f.Path) || fixturePath.in(f.Path) {
		return nil
	}
	for _, s := range settingsOf(f.Path) {
		had, oldLines := s.words(f.Old)
		has, lines := s.words(f.New)
		gained := slices.DeleteFunc(slices.Clone(has), func(w string) bool { return oldLines[w] > 0 })
		lost := slices.DeleteFunc(slices.Clone(had), func(w string) bool { return lines[w] > 0 })
		switch {
		// A further command, however narrow, adds to what ran before.
		case s.files().String() == commandFiles && s.effect == excludes && commands(f.New) > commands(f.Old):
		case f.OldPath == "" && s.effect != excludes:
		case len(gained) > 0 && (s.effect == excludes || s.effect == selects && len(had) == 0):
			found = append(found, finding(f.Path, lines[gained[0]], fix, "the runner may now leave tests out: %s", strings.Join(gained, " ")))
		case len(lost) > 0 && (s.effect == selects && len(has) > 0 || s.effect == runs):
			found = append(found, finding(f.Path, 0, fix, "the runner may now leave tests out: %s is gone", strings.Join(slices.Compact(lost), " ")))
		}
	}
	return found[:min(len(found), 1)]
}

// recordings reports snapshots that lost a line, and test scripts that are gone. Lines may move between files.
func recordings(files []File) (found []stage.Finding) {
	kept := map[string]int{}

	for _, f := range files {
		if isRecording(f.Path) {
			for line := range strings.Lines(string(f.New)) {
				kept[squeeze(line)]++
			}
		}
	}
	for _, f := range files {
		snapshot, n := snapshotPath.in(f.OldPath), 0
		if !isRecording(f.OldPath) || vendoredPath.in(f.OldPath) || !snapshot && isRecording(f.Path) {
			continue
		}
		for line := range strings.Lines(string(f.Old)) {
			n++
			// Jest heads each snapshot with its test's name, which may change.
			if line = squeeze(line); line == "" || strings.HasPrefix(line, "// Jest") || strings.HasPrefix(line, "exports[") && strings.HasSuffix(line, "= `") {
				continue
			}
			if kept[line]--; kept[line] >= 0 {
				continue
			}
			if isRecording(f.Path) {
				found = append(found, finding(f.Path, 0, "make the code meet the old expectation", "changed expectation in a snapshot (old line %d)", n))
			} else {
				found = append(found, finding(f.OldPath, 0, "restore the file", "test file was deleted"))
			}
			break
		}
	}
	return found
}
