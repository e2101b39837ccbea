package weakened

var (
	testPath = lazy(
		`(^|/)(tests?|testdata|testutils?|test[-_]?helpers?|testFixtures|src/\w+Test|e2e|cypress|fixtures)/`,
		`(^|/)__(tests|mocks|snapshots|fixtures)__/`,
		`(^|/)spec/(.*\.(rb|[cm]?[jt]sx?)$|support/)`,
		`_test\.go$`,
		`(^|/)(test_[^/]*|[^/]*_test|tests?|conftest)\.(py|rb)$`,
		`_spec\.rb$`,
		`([._-](test|spec)|\.cy|(^|/)test)\.[cm]?[jt]sx?$`,
		`(^|/|_)tests?\.rs$`,
		`(Tests?|[a-z]IT)\.(java|kt|cs|php)$`,
		`(^|/|\.|[a-z])Tests?/.*\.(cs|php)$`,
		`(^|/)(test[_-][^/]*|[^/]*[_.-]test)\.(sh|bash)$`,
		`\.(snap|golden|ambr|bats)$`)

	snapshotPath = lazy(
		`\.(snap|golden|ambr|out|stdout|stderr)$`,
		`/(__snapshots__|snapshots|goldens?|expected)/`,
		`[/._-](expected|want|approved)([._-][^/]*)?$`)

	scriptPath   = lazy(`\.(txtar|feature|phpt)$`)
	fixturePath  = lazy(`(^|/)(testdata|(__)?fixtures(__)?)/`)
	dataPath     = lazy(`(^|/)(testdata|_*fixtures_*|data|resources)/.*\.(jsonl?|ya?ml|[ct]sv|txt|xml|sql)$`)
	manifestPath = lazy(`(?i)(package|composer|lock|config|requirements|pom|readme|license|logback|log4j)[^/]*$`)
	vendoredPath = lazy(`(^|/)(vendor|node_modules|site-packages)/`)
)

// IsTestPath reports whether a path holds tests, or their fixtures, helpers or snapshots.
func IsTestPath(path string) bool { return testPath.in(path) }

// Relevant reports whether Find needs a file's content.
func Relevant(path string) bool {
	return MayHoldChecks(path) || (sourcePath.in(path) && !vendoredPath.in(path))
}

// MayHoldChecks reports whether a path can hold tests, their data or the settings of a check.
// A change to none such weakens nothing, unless it adds a line that Silences.
func MayHoldChecks(path string) bool {
	if vendoredPath.in(path) {
		return false
	}
	return languageOf(path) != nil || isRecording(path) || isData(path) || holdsSettings(path)
}

// isRecording reports whether a path is a snapshot or a test script, which is compared by its lines.
func isRecording(path string) bool {
	return IsTestPath(path) && languageOf(path) == nil && (snapshotPath.in(path) || scriptPath.in(path))
}

// isData reports whether a path holds values that tests read.
func isData(path string) bool {
	return dataPath.in(path) && IsTestPath(path) && !isRecording(path) && !manifestPath.in(path)
}
