package testrun

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	nodeTest  = regexp.MustCompile(`^✖ (.*?)(?: \([\d.]+ms\))?$`)
	nodeTotal = regexp.MustCompile(`^ℹ (pass|fail) (\d+)$`)
)

// A nodeReader reads node:test's spec reporter.
type nodeReader struct {
	report *Report
	// inList is set in the closing list of failures, which repeats those before it.
	inList bool
	// test is the failed test whose reason is the next line.
	test string
}

func (n *nodeReader) read(line string) {
	switch {
	case line == "✖ failing tests:":
		n.inList = true
	case nodeTotal.MatchString(line):
		m := nodeTotal.FindStringSubmatch(line)
		n.report.countTotals(m[2] + " " + m[1] + "ed")
		n.inList = false
	case n.inList && nodeTest.MatchString(line):
		n.test = nodeTest.FindStringSubmatch(line)[1]
	case n.test != "":
		n.report.add(n.test, line, classify(line))
		n.test = ""
	}
}

var (
	jestFile   = regexp.MustCompile(`^ ?FAIL +(\S+)`)
	jestTest   = regexp.MustCompile(`^  ● (\S.*)`)
	vitestTest = regexp.MustCompile(`^ FAIL  (.*?)( \[ .* \])?$`)
	jestTotals = regexp.MustCompile(`^(Tests: .*\d+ total| +Tests  .*\(\d+\))$`)
	// A test of a type can fail only by not compiling: at an unused @ts-expect-error, or a constraint such as Expect<T>.
	typeAssertion = regexp.MustCompile(`^ +(\S+):\d+:\d+ - error TS(2578|2344): `)
)

// A jestReader reads Jest and Vitest. Both give a failure's reason on the line after its name.
type jestReader struct {
	report *Report
	// file is the one whose failures Jest is listing.
	file string
	// waiting is the failures whose reason is the next line. Vitest lists together those that share one.
	waiting []noted
	// repeating is set in Jest's summary, which lists the failures a second time.
	repeating bool
}

func (j *jestReader) read(line string) {
	if m := jestFile.FindStringSubmatch(line); m != nil {
		j.file = m[1]
	}

	switch {
	case jestTotals.MatchString(line):
		j.report.countTotals(line)
		j.repeating = false
	case line == "Summary of all failing tests":
		j.repeating = true
	case j.repeating, line == "  ● Console":
	case line == "  ● Test suite failed to run":
		j.wait(j.file, "", Broken)
	case jestTest.MatchString(line):
		j.wait(jestTest.FindStringSubmatch(line)[1], j.file, Crash)
	case vitestTest.MatchString(line):
		// Jest in colour starts the heading of a file in the same way, but without a test's name.
		if m := vitestTest.FindStringSubmatch(line); m[2] != "" {
			j.wait(m[1], "", Broken)
		} else if strings.Contains(m[1], " > ") {
			j.wait(m[1], "", Crash)
		}
	default:
		for _, n := range j.waiting {
			kind := n.failure().Kind
			if kind != Broken {
				kind = classify(line)
			} else if m := typeAssertion.FindStringSubmatch(line); m != nil && m[1] == j.file {
				kind = Assertion
			}
			n.explain(line, kind)
		}
		j.waiting = nil
	}
}

func (j *jestReader) wait(name, file string, kind Kind) {
	n := j.report.add(name, "", kind)
	if n.exists() {
		n.failure().Where = file
		n.failure().Unloaded = kind == Broken
		j.waiting = append(j.waiting, n)
	}
}

var (
	mochaPassing = regexp.MustCompile(`^  (\d+) passing \(\d+\w+\)$`)
	mochaFailing = regexp.MustCompile(`^  (\d+) failing$`)
	mochaTest    = regexp.MustCompile(`^  \d+\) (.*)`)
)

// A mochaReader reads the list with which Mocha's reporters for people end. Run asks Mocha for TAP instead, but a
// reporter that is named on its command line wins.
type mochaReader struct {
	report *Report
	// left counts the failures that are still to be listed.
	left int
	// title is the current one's so far. It takes a line for each level, and ends in a colon.
	title string
}

func (m *mochaReader) read(line string) {
	switch {
	case strings.HasPrefix(line, " Exception during run: "):
		m.report.addUnloaded("mocha", line)
	case mochaPassing.MatchString(line):
		m.report.count(number(mochaPassing.FindStringSubmatch(line)[1]), 0)
	case mochaFailing.MatchString(line):
		m.left = number(mochaFailing.FindStringSubmatch(line)[1])
		m.report.count(0, m.left)
	case m.left > 0 && mochaTest.MatchString(line):
		m.title = mochaTest.FindStringSubmatch(line)[1]
		m.left--
	case strings.HasSuffix(m.title, ":"):
		m.report.add(strings.TrimSuffix(m.title, ":"), line, classify(line))
		m.title = ""
	case m.title != "":
		m.title += " " + strings.TrimSpace(line)
	}
}

var (
	avaFailed = regexp.MustCompile(`^  ✘ \[fail\]: (.*)`)
	avaExited = regexp.MustCompile(`^(?:  ✘ )?(\S+) exited with a non-zero exit code: \d+$`)
	avaTotal  = regexp.MustCompile(`^  (\d+) tests? (passed|failed)$`)
)

// An avaReader reads AVA. Its TAP can be had only with a flag, which cannot be passed into a project's test script.
type avaReader struct {
	report *Report
	// ticks counts the tests that passed, which AVA's totals leave out if any failed.
	ticks int
	// announced has the line of each failure whose details are still to come: its title, and perhaps a message.
	announced []string
	// failure is the one whose details are being read.
	failure noted
	thrown  thrown
}

func (a *avaReader) read(line string) {
	title := strings.TrimPrefix(line, "  ")
	startsDetails := len(a.announced) > 0 && strings.HasPrefix(a.announced[0]+" ", title+" ")

	switch {
	case strings.HasPrefix(line, "  ✔ [expected fail] "):
		// AVA ticks a test that is marked as failing, and leaves it out of the tests that passed.
	case strings.HasPrefix(line, "  ✔ "):
		a.ticks++
	case avaFailed.MatchString(line) && len(a.announced) < maxFailures:
		a.announced = append(a.announced, avaFailed.FindStringSubmatch(line)[1])
	case strings.HasPrefix(line, "  ✘ ") && avaExited.MatchString(line):
		a.report.addUnloaded(avaExited.FindStringSubmatch(line)[1], strings.TrimPrefix(title, "✘ "))
	case line == "  ✘ Timed out while running tests":
		a.report.add("an AVA test", "it timed out", Crash)
	case avaTotal.MatchString(line):
		m := avaTotal.FindStringSubmatch(line)
		if m[2] == "passed" {
			a.report.count(number(m[1]), 0)
		} else {
			a.report.count(a.ticks, number(m[1]))
		}
		*a = avaReader{report: a.report}
	case startsDetails:
		// The file's name stands before the title only once there are several files, so it would make old tests new.
		levels := strings.Split(title, " › ")
		a.failure = a.report.add(levels[len(levels)-1], "", Assertion)
		a.announced = a.announced[1:]
		a.thrown = thrown{}
	case a.failure.exists():
		a.thrown.read(line)
		if reason := a.thrown.reason; reason != "" {
			a.failure.explain(reason, classify(reason))
		}
	}
}

var (
	avaThrew     = regexp.MustCompile(`^'?(Error thrown in test|Rejected promise returned by test\. Reason):`)
	avaErrorType = regexp.MustCompile(`^([\w.]+) (@\w+ )?\{$`)
	avaMessage   = regexp.MustCompile("^message: ['`](.*?)(['`],|␊)$")
)

// A thrown gathers the error that AVA prints as an object, such as TypeError { message: '...' }.
type thrown struct {
	// next is the part that is still to come.
	next thrownPart
	// reason is as much as is known of "Type: message", or "" if nothing was thrown.
	reason string
}

type thrownPart int

const (
	thrownHeading thrownPart = iota
	thrownType
	thrownMessage
	thrownNothingMore
)

func (t *thrown) read(line string) {
	line = strings.TrimSpace(line)

	switch {
	case t.next == thrownHeading && avaThrew.MatchString(line):
		t.reason = "the test threw"
	case t.next == thrownType && avaErrorType.MatchString(line):
		t.reason = avaErrorType.FindStringSubmatch(line)[1]
	case t.next == thrownMessage && avaMessage.MatchString(line):
		t.reason += ": " + avaMessage.FindStringSubmatch(line)[1]
	default:
		return
	}
	t.next = min(t.next+1, thrownNothingMore)
}

var (
	tapResult    = regexp.MustCompile(`^( *)(ok|not ok) \d+(?: +-)?(?: +(.*))?$`)
	tapDirective = regexp.MustCompile(`(?i)(^| )# *(skip|todo)\b`)
	tapTotal     = regexp.MustCompile(`^# (pass|fail) +(\d+)$`)
	tapField     = regexp.MustCompile(`^(name|error|message): '?(.*?)'?$`)
)

// A tapReader reads the Test Anything Protocol, as node:test, Mocha, AVA, tape and others write it.
type tapReader struct {
	report *Report
	// passed and failed count top-level results. The runner's own totals replace them, since they count subtests.
	passed int
	failed int
	// failedDepth is the indent of a failed result whose parent's result is still to come.
	failedDepth int

	// failure is the test whose indented diagnostics are being read.
	failure noted
	// indent is that of their YAML block, if they have one, and fields holds its top-level values.
	indent string
	fields map[string]string
	// fieldIndent is how much deeper than the block's start its fields are. AVA indents them.
	fieldIndent string
	thrown      thrown
}

func (t *tapReader) read(line string) {
	content := strings.TrimLeft(line, " ")
	inYAML := t.indent != "" && strings.HasPrefix(line, t.indent)

	switch {
	case inYAML:
		t.readYAML(strings.TrimPrefix(line, t.indent))
	case tapResult.MatchString(line):
		m := tapResult.FindStringSubmatch(line)
		t.readResult(len(m[1]), m[2] == "ok", m[3])
	case tapTotal.MatchString(line):
		if m := tapTotal.FindStringSubmatch(line); m[1] == "pass" {
			t.report.count(number(m[2])-t.passed, 0)
			t.passed = 0
		} else {
			t.report.count(0, number(m[2])-t.failed)
			t.failed = 0
		}
	case line[0] != ' ':
		t.endDiagnostics()
	case t.failure.exists() && content == "---":
		t.indent = strings.TrimSuffix(line, content)
		t.fields = nil
	case t.failure.exists() && exception.MatchString(content):
		// Mocha writes no YAML, but a message and a stack trace.
		t.failure.explain(content, classify(content))
		t.endDiagnostics()
	}
}

func (t *tapReader) readResult(depth int, ok bool, name string) {
	t.endDiagnostics()
	subtestFailed := depth < t.failedDepth
	t.failedDepth = min(t.failedDepth, depth)

	switch {
	case tapDirective.MatchString(name):
		t.report.count(0, 0)
		return
	case ok && depth == 0:
		t.passed++
		t.report.count(1, 0)
	case depth == 0:
		t.failed++
		t.report.count(0, 1)
	}
	if ok {
		return
	}

	t.failedDepth = depth
	switch {
	case subtestFailed:
	case avaExited.MatchString(name):
		t.report.addUnloaded(name, name)
	default:
		t.failure = t.report.add(cmp.Or(name, "an unnamed test"), "", Assertion)
	}
}

// readYAML takes only the top-level fields. Deeper lines are the values compared, which may have a name of their own.
func (t *tapReader) readYAML(line string) {
	if line == "..." {
		t.explain()
		t.endDiagnostics()
		return
	}
	t.thrown.read(line)

	if t.fields == nil {
		t.fields = map[string]string{}
		t.fieldIndent = strings.TrimSuffix(line, strings.TrimLeft(line, " "))
	}

	if m := tapField.FindStringSubmatch(strings.TrimPrefix(line, t.fieldIndent)); m != nil {
		t.fields[m[1]] = m[2]
		return
	}
	for name, value := range t.fields {
		if startsLongText := value == "|-" || value == ">-"; startsLongText {
			t.fields[name] = strings.TrimSpace(line)
		}
	}
}

// explain leaves a failure an assertion unless its block names an error, since that is what "not ok" means.
func (t *tapReader) explain() {
	name, message := t.fields["name"], cmp.Or(t.fields["error"], t.fields["message"])

	reason := t.fields["error"]
	if name != "" {
		reason = name + ": " + message
	}

	// AVA calls every failure an AssertionError, and shows what was really thrown among the details.
	reason = cmp.Or(t.thrown.reason, reason)
	if reason != "" {
		t.failure.explain(reason, classify(reason))
	}
}

func (t *tapReader) endDiagnostics() {
	t.failure = noted{}
	t.indent = ""
	t.thrown = thrown{}
}
