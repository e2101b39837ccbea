package testrun

import (
	"regexp"
	"strings"
)

var (
	pytestSection = regexp.MustCompile(`^_+ (.*[^_ ].*) _+$`)
	pytestSummary = regexp.MustCompile(`^(FAILED|ERROR) (\S+\.py\b.*?)(?: - (.*))?$`)
	pytestTotals  = regexp.MustCompile(`^=* ?\d+ \w+(, \d+ [\w ]+)* in [\d.]+s`)
)

// pytestRuns is what pytest printed, however often it ran.
type pytestRuns struct {
	report *Report
	// finished counts the runs that gave their totals.
	finished int
}

// A pytestReader reads pytest.
type pytestReader struct {
	runs *pytestRuns
	// test is the one whose traceback is being read, and failure what is noted of it so far.
	test    string
	failure noted
	// inError is set within a block of lines that start with E.
	inError bool
	// sawTracebacks is set once the summary would only repeat them.
	sawTracebacks bool
}

func (p *pytestReader) read(line string) {
	switch {
	case pytestSection.MatchString(line):
		p.test = pytestSection.FindStringSubmatch(line)[1]
		p.failure = noted{}
		p.inError = false
	case pytestTotals.MatchString(line):
		p.runs.report.countTotals(line)
		p.runs.finished++
		p.test = ""
		p.sawTracebacks = false
	case strings.HasPrefix(line, "---"), strings.HasPrefix(line, "==="):
		p.test = ""
	case p.test != "":
		p.readTraceback(line)
	case !p.sawTracebacks:
		p.readSummary(line)
	}
}

// readTraceback reads the first E line of each block. Of chained exceptions, the last is the one that failed the test.
func (p *pytestReader) readTraceback(line string) {
	reason, marked := strings.CutPrefix(line+" ", "E ")
	startsError := marked && !p.inError
	p.inError = marked
	if !startsError {
		return
	}

	kind := classify(reason)
	if strings.HasPrefix(p.test, "ERROR ") {
		kind = Broken
	}

	if !p.failure.exists() {
		p.failure = p.runs.report.add(p.test, "", kind)
	}
	p.failure.explain(reason, kind)
	p.failure.failure().Unloaded = strings.HasPrefix(p.test, "ERROR collecting ")
	p.sawTracebacks = true
}

func (p *pytestReader) readSummary(line string) {
	m := pytestSummary.FindStringSubmatch(line)
	if m == nil {
		return
	}

	word, name, reason := m[1], m[2], m[3]
	switch {
	case word == "FAILED":
		p.runs.report.add(name, reason, classify(reason))
	case strings.Contains(name, "::"):
		p.runs.report.add(name, reason, Broken)
	default:
		p.runs.report.addUnloaded(name, reason)
	}
}

var (
	// A subtest's parameters follow its test's name.
	unittestHeading = regexp.MustCompile(`^(FAIL|ERROR): ((\S+) \([^)]+\))(.*)`)
	unittestRan     = regexp.MustCompile(`^Ran (\d+) tests? in [\d.]+s$`)
	unittestEnding  = regexp.MustCompile(`^(OK|FAILED)( \(.*\))?$`)
	unittestNotRun  = regexp.MustCompile(`(?:skipped|expected failures|unexpected successes)=(\d+)`)
	unittestFixture = regexp.MustCompile(`^(setUp|tearDown)(Class|Module)$`)
)

// A unittestReader reads Python's unittest, which has no other form of report.
type unittestReader struct {
	report *Report
	// previous is the line before this one.
	previous string
	// erred is the test whose traceback is being read for its exception.
	erred noted
	// failed names each failed test once, though each of its subtests has a heading.
	failed map[string]bool
}

func (u *unittestReader) read(line string) {
	afterRule := strings.HasPrefix(u.previous, "======")
	afterFrames := strings.HasPrefix(u.previous, "  ") && line[0] != ' '

	switch {
	case afterRule && unittestHeading.MatchString(line):
		u.readHeading(unittestHeading.FindStringSubmatch(line))
	case unittestRan.MatchString(u.previous) && unittestEnding.MatchString(line):
		u.readTotals(number(unittestRan.FindStringSubmatch(u.previous)[1]), line)
	case afterFrames && exception.MatchString(line):
		u.erred.explain(line, max(classify(line), Crash))
	}
	u.previous = line
}

func (u *unittestReader) readHeading(m []string) {
	word, test, method, parameters := m[1], m[2], m[3], m[4]
	u.erred = noted{}

	switch {
	case word == "FAIL":
		u.report.add(test+parameters, "", Assertion)
	case strings.Contains(test, "unittest.loader._FailedTest"):
		u.report.addUnloaded(method, "the test module could not be imported")
	default:
		u.erred = u.report.add(test+parameters, "", Crash)
	}

	if u.failed == nil {
		u.failed = map[string]bool{}
	}
	if !unittestFixture.MatchString(method) {
		u.failed[test] = true
	}
}

func (u *unittestReader) readTotals(ran int, ending string) {
	passed := ran - len(u.failed)
	for _, m := range unittestNotRun.FindAllStringSubmatch(ending, -1) {
		passed -= number(m[1])
	}

	if ran > 0 {
		u.report.count(max(passed, 0), len(u.failed))
	}
	u.failed = nil
	u.erred = noted{}
}
