package weakened

// A setting is one way in which a file tells a runner, CI or a linter what to hold the code to.
type setting struct {
	files  pattern
	effect effect
	value  pattern // its last group holds the value; for a number, the group before it holds the name
}

// An effect says which change to a setting weakens it.
type effect int

const (
	excludes effect = iota // it gains a word
	selects                // it loses a word, or appears where everything was selected
	demands                // it loses a word and gains none
	floor                  // its number falls, or goes away
	ceiling                // its number rises
)

// A topic is the settings whose findings read alike.
type topic struct {
	finding  string
	ignoring pattern // text that looks like these settings and is about something else
	settings []setting
}

var topics = []topic{
	{
		finding: "the runner may now leave tests out",
		ignoring: lazy(
			`\b(coverage|optimizeDeps): *\{[^}]*\}`,
			`<(coverage|source|filter)\b(?s:.*?)</(coverage|source|filter)>`),
		settings: selection,
	},
	{finding: "a failure may no longer count", settings: fatality},
	{finding: "every test now runs against a stand-in", settings: standIns},
	{finding: "coverage settings were loosened", settings: coverage},
	{finding: "lint or type settings were loosened", settings: lint},
}

// named matches the files that have one of these names, in any folder.
func named(names string) pattern { return lazy(`(^|/)(` + names + `)$`) }

const (
	ciNames = `\.github/workflows/[^/]+|\.gitlab-ci\.yml|\.circleci/config\.yml|\.travis\.yml|Jenkinsfile` +
		`|(azure|bitbucket)-pipelines\.yml|\.ci/[^/]+`
	hookNames   = `\.(husky|githooks)/[^/]+|\.pre-commit-config\.yaml|\.?lefthook\.ya?ml`
	scriptNames = `(run[-_]?)?(tests?|checks?|lint|ci|verify)\.sh|(scripts?|bin)/(tests?|check|lint|ci|cibuild|verify)`
	taskNames   = `GNUmakefile|[Mm]akefile|[Jj]ustfile|Taskfile\.ya?ml|(package|composer|deno)\.json|tox\.ini`

	commandNames = ciNames + `|` + hookNames + `|` + scriptNames + `|` + taskNames
	pythonNames  = `pyproject\.toml|setup\.cfg|tox\.ini`
	nodeNames    = `package\.json|(jest|vitest|vite|playwright|ava|cypress)\.config\.\w+|\.mocharc(\.\w+)?`
	gradleNames  = `build\.gradle(\.kts)?`
)

var (
	commandFiles  = named(commandNames)
	pytestFiles   = named(pythonNames + `|\.?pytest\.(ini|toml)|conftest\.py`)
	nodeFiles     = named(nodeNames)
	vitestFiles   = named(`(vite(st)?\.config|\.mocharc)\.\w+`)
	rubyFiles     = named(`\.rspec|Rakefile|(spec|rails|test)_helper\.rb`)
	phpunitFiles  = named(`phpunit(\.dist)?\.xml(\.dist)?`)
	dotnetFiles   = named(`[^/]*\.(csproj|props|runsettings|editorconfig|globalconfig)`)
	eslintFiles   = named(`\.eslintrc(\.\w+)?|eslint\.config\.\w+|biome\.jsonc?|\.oxlintrc\.json|\.stylelintrc(\.\w+)?`)
	tsconfigFiles = named(`[tj]sconfig[^/]*\.json|pyrightconfig\.json`)
	golangciFiles = named(`\.golangci\.(ya?ml|toml|json)`)
	phpstanFiles  = named(`phpstan[^/]*\.neon(\.dist)?`)
	pylintFiles   = named(pythonNames + `|\.?ruff\.toml|\.flake8|\.?mypy\.ini|\.?pylintrc`)

	coverageFiles = named(commandNames + `|` + pythonNames + `|` + nodeNames + `|` + gradleNames +
		`|pytest\.ini|\.coveragerc|\.(nyc|c8)rc(\.\w+)?|\.?codecov\.ya?ml|\.testcoverage\.ya?ml|\.?tarpaulin\.toml` +
		`|\.simplecov|(spec|test)_helper\.rb|pom\.xml|[^/]*\.csproj`)

	// The settings in one of these go away with the code that they were about.
	projectFiles = named(`Cargo\.toml|pom\.xml|[^/]*\.csproj|` + gradleNames)

	// A new one of these belongs to a new job or package. It loosens nothing that was there.
	standaloneFiles = named(commandNames + `|[tj]sconfig[^/]*\.json|pyproject\.toml|Cargo\.toml|pom\.xml|` +
		gradleNames + `|[^/]*\.csproj`)
)

const (
	// runner matches a command that runs tests, and linter one that judges the code in another way.
	runner = `\b(?:go test|gotestsum|pytest|unittest|tox|nox|jest|vitest|mocha|node --test|playwright test` +
		`|(?:npm|yarn|pnpm|bun|deno|composer)(?: run)? test|cargo (?:test|nextest)|mvnw? (?:\S+ )*(?:test|verify)` +
		`|gradlew? (?:test|check)|rspec|rake (?:test|spec)|rails test|dotnet test|phpunit|pest|bats|ctest` +
		`|(?:make|just|task) (?:test|check))`
	linter = `\b(?:go vet|golangci-lint|staticcheck|ruff|flake8|pylint|mypy|pyright|eslint|biome (?:check|ci|lint)` +
		`|tsc|cargo clippy|rubocop|phpstan|psalm|shellcheck|(?:npm|yarn|pnpm)(?: run)? (?:lint|type-?check|check|verify)` +
		`|make (?:lint|vet))`
	judge = `(?:` + runner + `|` + linter + `|\brake|\b[\w-]*(?:tests?|check|lint|verify)\.sh)\b`

	// commandStart matches what may precede a command on its line.
	commandStart = `(?m)^(?:[^#\n]*(?:run:|script:|entry:|&&|-m|exec|npx|run|commands ?=) |\s*"[\w:-]+": *")?` +
		`\s*[@-]? ?(?:\w+=\S+ )*(?:[\w.]*/)*`

	filterFlags = ` (?:-run|-skip|-k|-m|-t|-g|--(?:skip|ignore|ignore-glob|deselect|exclude|exclude-group|filter|grep` +
		`|tag|testPathIgnorePatterns|testPathPatterns?|testNamePattern|test-(?:skip|name)-pattern))[= ]+\S` +
		`| -short| -Dtest=| -DskipTests| -Dmaven\.test\.skip| -x test` +
		`| --(?:collect-only|co|lf|no-run|lib|listTests|onlyChanged|dry-run)\b`

	// list matches a bracketed list, or else the rest of a line and the lines that continue it.
	list = `["']?\s*[:=(]?\s*(\[[^\]]*\]|.*(?:\n[ \t]+[^\s=:]+$|\n[ \t]*- .*)*)`

	// is matches what stands between a name and its value, and amount the same with a number.
	is     = `["']?\s*[:=]\s*["']?`
	amount = `["']?[ \t]*[:=>( ][ \t]*["']?(\d+(?:\.\d+)?)`
)

// key matches the list that one of these names is set to.
func key(names string) pattern { return lazy(`(?m)(?:^|[^\w.-])(?:` + names + `)\b` + list) }

var selection = []setting{
	{commandFiles, excludes, lazy(runner + `\b.*?((?:` + filterFlags + `).*)`)},
	{commandFiles, demands, lazy(`(?m)^[^#\n]*?\bgo test\b.*? (\./\.\.\.)`)},
	{commandFiles, demands, lazy(`\bcargo (?:test|nextest)\b.*? (--workspace|--all)\s`)},
	{commandFiles, demands, lazy(`\bcargo (?:test|nextest|clippy)\b.*? (--all-features)\s`)},
	{commandFiles, demands, lazy(`\bcargo (?:test|nextest|clippy)\b.*? (--all-targets)\s`)},
	{commandFiles, excludes, lazy(`\b(?:GOFLAGS|PYTEST_ADDOPTS)\b.*?(-(?:run|skip|short|k|-deselect|-ignore)\b.*)`)},
	{commandFiles, demands, lazy(commandStart+`(`+runner+`)\b`, `(?m)^\s*("test"): *"(?:[^e]|e[^cx])`)},
	{named(ciNames), demands, lazy(`\b(pull_request)\b(?s:.*)` + runner)},
	{named(ciNames), demands, lazy(`[\[,] *["']?(windows|macos|ubuntu)-\w`)},
	{named(ciNames), excludes, lazy(`(?m)\b(if: *(?:\$\{\{ *)?false|when: *(?:manual|never))`)},
	{named(ciNames), demands, lazy(`(?m)^ +(?:python|node|go|rust|toolchain|ruby|php|java|dotnet)(?:[-_]versions?)?: *` +
		`(\[[^\]]*\])`)},
	{named(ciNames), excludes, key(`paths-ignore|branches-ignore`)},

	{pytestFiles, excludes, lazy(`(?m)(?:^|[\s"'])((?:--ignore(?:-glob)?|--deselect|-k|-m ["']not)(?:["'], *|[= ]+)?` +
		`(?:"[^"\n]*"|'[^'\n]*'|[^\s,\]]+)|--collect-only)`)},
	{pytestFiles, excludes, key(`norecursedirs|collect_ignore(?:_glob)?(?:\.append|\.extend)?`)},
	{pytestFiles, excludes, lazy(`\bdef (pytest_ignore_collect|pytest_collection_modifyitems|pytest_pyfunc_call)\b`)},
	{pytestFiles, selects, key(`testpaths|python_files|python_functions|python_classes`)},

	{nodeFiles, excludes, key(`testPathIgnorePatterns|modulePathIgnorePatterns|testIgnore|testNamePattern` +
		`|excludeSpecPattern|grepInvert`)},
	{nodeFiles, selects, key(`testMatch|testRegex|specPattern|roots`)},
	{vitestFiles, excludes, key(`exclude|ignore|f?grep`)},
	{vitestFiles, selects, lazy(`(?m)\b(?:include|spec)["']?:` + list)},

	{named(`(Cargo|nextest)\.toml`), excludes,
		lazy(`(?m)^\s*((?:test|doctest|autotests|harness) *= *false|default-filter.*)`)},
	{named(`Cargo\.toml`), excludes, lazy(`\[workspace\][^\[]*(?:\[[^\]]*\]\s*)?\bexclude *= *(\[[^\]]*\])`)},
	{named(`Cargo\.toml`), selects, key(`default-members`)},
	{named(`\.mvn/(maven|jvm)\.config`), excludes, lazy(`(-D(?:skip\w+|test=\S+|[\w.]+\.(?:skip|ignore)))`)},
	{named(`[^/]*test[^/]*\.sh`), demands, lazy(`(?m)^(?:\.|source) .*\b(shunit2)\b`)},
	{named(`pom\.xml`), excludes, lazy(`(<(?:skipTests|skipITs|maven\.test\.skip|skip)>true` +
		`|<exclude>[^<]*(?:Test|IT)[^<]*|<excludedGroups>[^<]*)`)},
	{named(gradleNames), excludes, lazy(`(\b(?:excludeTestsMatching|excludeTags|includeTestsMatching)\b.*` +
		`|\bexclude[ (]+["'].*Test.*|\b(?:test\.enabled|enabled|isEnabled) *= *false|\bonlyIf *\{ *false)`)},
	{rubyFiles, excludes,
		lazy(`((?:--exclude-pattern|--tag|--example|--dry-run|\bfilter_run_excluding|\.exclude_pattern|\.exclude\().*)`)},
	{rubyFiles, demands, lazy(`\border\W+(rand)`)},
	{named(`\.rspec|Rakefile`), selects, lazy(`(?:--pattern|\.pattern|\.test_files)\b(.*)`)},
	{phpunitFiles, excludes, lazy(`(<exclude>(?s:.*?)</exclude>|defaultTestSuite="[^"]*)`)},
	{phpunitFiles, demands, lazy(`<(?:directory|file)\b[^>]*>([^<]*)`)},
	{dotnetFiles, excludes,
		lazy(`(<(?:VSTest)?TestCaseFilter>[^<]*|<IsTestProject>false|<Compile Remove="[^"]*Test[^"]*)`)},
}

var fatality = []setting{
	{commandFiles, excludes, lazy(judge + `.*?(\|\| *(?:true|:|exit 0|echo)|; *(?:true|exit 0))`)},
	{commandFiles, excludes, lazy(`(?m)^(?:\t@?|commands *= *)(-)@? ?(?:\S+ )*?` + judge)},
	{named(`tox\.ini`), excludes, lazy(`(?m)^[ \t]+(-) (?:\S+ )*?` + judge)},
	{commandFiles, excludes, lazy(`(--exit-zero|--issues-exit-code[= ]0|--passWithNoTests` +
		`|--no-error-on-unmatched-pattern|-Dmaven\.test\.failure\.ignore|--updateSnapshot|--snapshot-update` +
		`|--reruns|--retries|--rerun-fails)`)},
	{commandFiles, excludes, lazy(`\b(?:jest|vitest)\b.* (-u|--update)\b`)},
	{commandFiles, excludes, lazy(`(?m)(\b(?:continue-on-error|continueOnError|allow_failure|ignore_errors?` +
		`|ignore_outcome)` + is + `(?i:true)|\ballow_failures:|^\.IGNORE:|\bset \+e\b)`)},
	{named(hookNames + `|` + scriptNames), excludes, lazy(`(?m)^(exit 0)\b`, `\b(skip: *true|stages: *\[ *manual)`)},
	{named(hookNames + `|` + scriptNames), demands, lazy(`\bset -[a-z]*(e)`, `\b(pipefail)\b`)},
	{named(`\.pre-commit-config\.yaml`), demands, lazy(`- +id: *(\S+)`)},
	{named(`\.pre-commit-config\.yaml`), excludes, key(`exclude`)},

	{pytestFiles, excludes, lazy(`\bdef (pytest_runtest_(?:makereport|call|setup)|pytest_report_teststatus)\b`,
		`(\.exitstatus *=[^=]|\.testsfailed *=[^=]|\bos\._exit\(0|--reruns|--snapshot-update)`)},
	{pytestFiles, excludes, lazy(`(?m)(?:-W ?|^\s*["']?|\bfilterwarnings\s*=\s*\[?\s*["']?)(ignore:\S*Warning)`)},
	{pytestFiles, demands, lazy(`\b(xfail_strict)`+is+`(?i:true)`, `\bfilterwarnings\s*=\s*\[?\s*["']?(error)`)},
	{nodeFiles, excludes, lazy(`\b(passWithNoTests|dangerouslyIgnoreUnhandledErrors)`+is+`true`,
		`\b(testFailureExitCode)`+is+`0`, `\b(retr(?:y|ies))`+is+`[1-9]`)},
	{named(`[^/]*(?i:setup|teardown)[^/]*\.[cm]?[jt]s`), excludes,
		lazy(`(\bprocess\.(?:exit\(0\)|exitCode *= *0)|\bretryTimes\b|\bglobal(?:This)?\.(?:expect|test|it) *=[^=])`)},
	{named(`[^/]*(?i:setup)[^/]*\.[cm]?[jt]s`), excludes, lazy(`=> *\(\{\s*(pass: *true)`)},
	{nodeFiles, demands, lazy(`\b(forbidOnly)` + is + `[^f\s]`)},
	{named(`next\.config\.\w+`), excludes, lazy(`\b(ignoreBuildErrors|ignoreDuringBuilds)` + is + `true`)},
	{rubyFiles, excludes,
		lazy(`(\bfailure.exit.code\W+0|\bfail_on_error *= *false|\bat_exit\b.*\bexit!?[ (]*(?:0|true))`)},
	{named(`pom\.xml|` + gradleNames), excludes, lazy(`(\b(?:testFailureIgnore|(?:isI|i)gnoreFailures)\W+true` +
		`|\b(?:failOnError|failOnViolation|failsOnError|haltOnFailure|abortOnError)\W+false|rerunFailingTestsCount)`)},
	{named(`nextest\.toml`), excludes, lazy(`\b(retries) *= *[1-9{]`)},
	{phpunitFiles, demands, lazy(`\b(failOn\w+|beStrictAbout\w+)="true"`)},
}

var standIns = []setting{
	{named(`conftest\.py`), excludes,
		lazy(`\bautouse=True\)\n(?:.+\n){1,4}?.*\b(?:setattr|patch|patch\.object)\(\s*([^,)]+)`)},
}

var coverage = []setting{
	{coverageFiles, excludes, lazy(`(--no-cov(?:erage)?|--coverage[= ]false)(?:[^\w-]|$)`,
		`(?i)\b(collectCoverage|check-coverage)\W+false`, `\b((?:jacoco|kover)\.skip)\W+true`)},
	{named(gradleNames), demands, lazy(`\b(?:dependsOn|finalizedBy)\b.*(CoverageVerification|koverVerify)`)},
	{named(`pom\.xml`), excludes, lazy(`<exclude>([^<]*\.class)<`)},
	{dotnetFiles, excludes, lazy(`<Exclude(?:ByFile|ByAttribute)?>([^<]*)`)},
	{coverageFiles, floor, lazy(`(?i)\b((?:cov-)?fail[-_]under(?:-lines)?|minimum_coverage|min[-_]?cov\w*` +
		`|cov\w*[-_]min\w*|cov\w*[-_]threshold)` + amount)},
	{named(nodeNames + `|\.(nyc|c8)rc(\.\w+)?`), floor, lazy(`\b(branches|functions|lines|statements)` + amount)},
	{named(`\.?codecov\.ya?ml|\.testcoverage\.ya?ml`), floor, lazy(`\b(target|total|package|file)` + amount)},
	{named(`pom\.xml|[^/]*\.csproj|` + gradleNames), floor, lazy(`\b(minimum|minBound|Threshold)` + amount)},
	{named(`\.?codecov\.ya?ml`), ceiling, lazy(`\b(threshold)` + amount)},
	{named(`\.?codecov\.ya?ml`), excludes, key(`ignore|informational`)},
	{named(pythonNames + `|\.coveragerc`), excludes, key(`omit|exclude_lines|exclude_also`)},
	{named(pythonNames + `|\.coveragerc`), demands, lazy(`\b(branch)` + is + `(?i:true)`)},
	{nodeFiles, excludes, key(`coveragePathIgnorePatterns`)},
	{nodeFiles, excludes, lazy(`\bcollectCoverageFrom\b[^\]]*["'](![^\]]*)`,
		`(?m)\b(?:coverage|nyc|c8)["']?: *\{[^}]*\bexclude`+list)},
	{named(`\.(nyc|c8)rc(\.\w+)?|\.testcoverage\.ya?ml|\.?tarpaulin\.toml`), excludes, key(`exclude(?:-files)?|paths`)},
	{phpunitFiles, excludes, lazy(`<(?:source|coverage)\b(?s:.*?)<exclude>((?s:.*?))</exclude>`)},
	{named(`sonar-project\.properties`), excludes, lazy(`\bsonar\.(?:coverage\.)?exclusions *=(.*)`)},
	{named(`\.simplecov|(spec|test)_helper\.rb`), excludes, lazy(`\badd_filter\b(.*)`)},
}

var lint = []setting{
	{commandFiles, demands, lazy(commandStart + `(` + linter + `)\b`)},
	{commandFiles, demands, lazy(judge + `.* (-D ?warnings|--deny warnings|-Werror|-W error|--strict|-race)\s`)},
	{commandFiles, demands, lazy(`(--max-warnings)\b`)},
	{commandFiles, demands, lazy(`\bRUST(?:DOC)?FLAGS\b.*-D ?(warnings)`)},
	{commandFiles, excludes, lazy(`(-vet=off|--cap-lints|--fail-level|--severity[= ]error|-S error)\b`,
		`\bshellcheck\b.* -e ?(SC\S+)`, `\bgradlew?\b.* -x +(\w*(?i:check|lint|detekt|spotbugs|verif)\w*)`)},
	{commandFiles, ceiling, lazy(`(--max-warnings)` + amount)},
	{commandFiles, excludes,
		lazy(linter + `\b.*? ((?:-A |--(?:extend-)?(?:ignore|exclude|disable)|--quiet|--no-strict).*)`)},

	{eslintFiles, excludes, lazy(`([\w@/-]+)["']?\s*:\s*\[?\s*(?:["']?off\b|0\s*[,}\]\n])`)},
	{eslintFiles, demands, lazy(`([\w@/-]+)["']?\s*:\s*\[?\s*(?:["']?error\b|2\s*[,}\]\n])`)},
	{eslintFiles, demands, lazy(`[:./](recommended|strict)\w*`)},
	{eslintFiles, excludes, key(`ignores?|ignorePatterns|globalIgnores`)},
	{named(`\.(eslint|stylelint)ignore`), excludes, lazy(`(?m)^([^!\n].*)`)},
	{tsconfigFiles, demands, lazy(`"(strict\w*|no(?:Implicit|Unused|Unchecked|Fallthrough)\w+|checkJs`+
		`|exactOptionalPropertyTypes)": *true`, `"typeCheckingMode": *"(strict)"`)},
	{tsconfigFiles, excludes, lazy(`"(strict\w*|noImplicit\w+|report\w+)": *(?:false|"none")`,
		`"(noCheck|skipLibCheck|suppress\w+)": *true`)},
	{tsconfigFiles, excludes, key(`exclude|ignore`)},
	{tsconfigFiles, demands, key(`include`)},

	{pylintFiles, excludes, key(`(?:lint\.)?(?:extend[-_])?(?:ignore|exclude|per[-_]file[-_]ignores)|disable` +
		`|disable_error_code|ignore[-_]pa(?:ths|tterns)`)},
	{pylintFiles, excludes, lazy(`(?m)^"[^"\n]*(?:\.py|\*)" *= *(\[[^\]]*\])`)},
	{pylintFiles, excludes, lazy(`\b(ignore_errors|ignore_missing_imports|allow_\w+)`+is+`(?i:true)`,
		`\b(strict_optional|report[A-Z]\w+)`+is+`(?i:false|none)`, `\b(follow_imports)`+is+`skip`)},
	{pylintFiles, demands, key(`(?:lint\.)?(?:extend[-_])?select`)},
	{pylintFiles, demands, lazy(`\b(strict|disallow_\w+|warn_\w+|check_untyped_defs)`+is+`(?i:true)`,
		`\btypeCheckingMode`+is+`(strict)`)},
	{pylintFiles, ceiling, lazy(`\b((?:max[-_])?line[-_]length|max[-_]\w+)` + amount)},

	{golangciFiles, excludes, key(`disable|(?:skip|exclude)-(?:dirs|files|functions)|excludes?|paths?|text|source`)},
	{golangciFiles, excludes,
		lazy(`\b(default: *none|tests: *false|issues-exit-code: *0|new-from-\w+)`)},
	{golangciFiles, demands, key(`enable`)},
	{golangciFiles, ceiling, lazy(`\b(min-complexity|max-complexity|line-length|lines|statements)` + amount)},

	{named(`staticcheck\.conf`), excludes, lazy(`"(-[A-Z][\w*]*)"`)},

	{named(`\.?clippy\.toml`), ceiling, lazy(`([\w-]+-threshold)` + amount)},
	{named(`Cargo\.toml`), excludes, lazy(`(?m)^([\w-]+) *= *(?:\{ *level *= *)?"allow"`)},
	{named(`Cargo\.toml`), demands, lazy(`(?m)^([\w-]+) *= *(?:\{ *level *= *)?"(?:deny|forbid)"`)},
	{named(`(lib|main)\.rs`), demands, lazy(`#!\[(?:deny|forbid)\(([^)]*)`)},
	{named(`\.rubocop(_todo)?\.yml|detekt\.yml`), excludes, lazy(`(\S+):\s+(?:Enabled|active): *false`)},
	{named(`\.rubocop(_todo)?\.yml`), excludes, key(`Exclude`)},
	{named(`\.rubocop\.yml`), excludes, lazy(`\b(DisabledByDefault): *true`)},
	{named(`\.rubocop(_todo)?\.yml|detekt\.yml`), ceiling, lazy(`\b(Max|maxIssues)` + amount)},
	{phpstanFiles, floor, lazy(`\b(level)` + amount)},
	{phpstanFiles, demands, lazy(`\blevel` + is + `(max)`)},
	{phpstanFiles, excludes, key(`ignoreErrors|excludePaths`)},
	{named(`psalm\.xml(\.dist)?`), ceiling, lazy(`\b(errorLevel)` + amount)},
	{named(`psalm\.xml(\.dist)?`), excludes, lazy(`<(\w+) (?:errorLevel|type)="(?:suppress|info)"`)},
	{named(`[^/]*(baseline|suppressions?|spotbugs-exclude)[^/]*\.xml`), excludes,
		lazy(`<(?:ID>|code>|suppress |Bug )([^>\n]*)`)},
	{dotnetFiles, demands, lazy(`(\S+)\.severity *= *error`)},
	{dotnetFiles, excludes, lazy(`<WarningsNotAsErrors>([^<]*)`)},
	{dotnetFiles, excludes, lazy(`<NoWarn>([^<]*)`, `(\S+)\.severity *= *(?:none|silent)`,
		`(?i)<(AnalysisLevel|AnalysisMode|RunAnalyzers\w*|EnableNETAnalyzers)>(?:none|false)`)},
	{dotnetFiles, demands, lazy(`(?i)<(TreatWarningsAsErrors|Nullable)>(?:true|enable)`)},
	{named(`pom\.xml|` + gradleNames), demands,
		lazy(`(-Werror)`, `\b(allWarningsAsErrors|failOnWarning)\W+(?:set\()?true`)},
	{named(`pom\.xml|` + gradleNames), ceiling, lazy(`\b(maxWarnings|maxErrors|maxAllowedViolations)` + amount)},
	{named(`\.shellcheckrc`), excludes, key(`disable|severity`)},
}
