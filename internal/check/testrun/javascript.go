package testrun

import (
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
		j.readVitest(vitestTest.FindStringSubmatch(line))
	default:
		j.readReason(line)
	}
}

func (j *jestReader) readVitest(m []string) {
	switch {
	case m[2] != "":
		j.wait(m[1], "", Broken)
	// Jest in colour starts the heading of a file in the same way.
	case strings.Contains(m[1], " > "):
		j.wait(m[1], "", Crash)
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

func (j *jestReader) readReason(line string) {
	for _, n := range j.waiting {
		kind := n.failure().Kind
		if kind != Broken {
			kind = classify(line)
		}
		n.explain(line, kind)
	}
	j.waiting = nil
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
