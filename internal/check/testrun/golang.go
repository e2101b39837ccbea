package testrun

import (
	"regexp"
	"strings"
)

var (
	// What a test printed without a newline stands before its result.
	goResult  = regexp.MustCompile(`^(?:\S.*)?--- (PASS|FAIL): ([^/ ]+)( |$)`)
	goSubtest = regexp.MustCompile(`^ +--- FAIL: (([^/ ]+)/\S*)`)
	goPackage = regexp.MustCompile(`^(ok  |FAIL)\t(\S+)(?: \[((?:build|setup) failed)\])?`)
	goPanic   = regexp.MustCompile(`^(panic|fatal error): `)
)

// A goReader reads go test. It counts top-level tests, and names the innermost subtests that failed.
type goReader struct {
	report *Report
	// failures is those of the current package, which is named only after them.
	failures []noted
	// test is the failed top-level test whose indented lines are being read, and latest its last failure.
	test   string
	latest noted
	// stray is a panic that no failed test came before. It may be only a line that a passing test printed.
	stray string
}

func (g *goReader) read(line string) {
	if line[0] == ' ' {
		g.readSubtest(line)
		return
	}

	justFailed := g.test != ""
	g.test = ""

	switch {
	case goResult.MatchString(line):
		m := goResult.FindStringSubmatch(line)
		g.readResult(m[2], m[1] == "PASS")
	case goPackage.MatchString(line):
		m := goPackage.FindStringSubmatch(line)
		g.endPackage(m[2], m[1] == "FAIL", m[3])
	case goPanic.MatchString(line) && justFailed:
		g.latest.explainUnloaded(line, Crash)
	case goPanic.MatchString(line):
		g.stray = line
	case strings.HasPrefix(line, "=== RUN "):
		g.report.Counted = true
	}
}

func (g *goReader) readResult(name string, passed bool) {
	g.stray = "" // The program went on, so that was no panic.

	if passed {
		g.report.count(1, 0)
		return
	}
	g.report.Failed++
	g.test = name
	g.fail(name)
}

func (g *goReader) readSubtest(line string) {
	m := goSubtest.FindStringSubmatch(line)
	if m == nil || m[2] != g.test {
		return
	}

	// A test fails with its subtest, so the subtest takes its place.
	if parent := g.latest.failure(); strings.HasPrefix(m[1], parent.Name+"/") {
		parent.Name = m[1]
		return
	}
	g.fail(m[1])
}

func (g *goReader) endPackage(name string, failed bool, buildError string) {
	g.report.Known = true

	if buildError != "" {
		g.fail(name).explainUnloaded(buildError, Broken)
	}
	if failed && g.stray != "" {
		g.fail("a Go test").explainUnloaded(g.stray, Crash)
	}

	for _, n := range g.failures {
		n.failure().Where = name
	}
	g.failures = nil
	g.stray = ""
}

func (g *goReader) fail(name string) noted {
	g.latest = g.report.add(name, "", Assertion)
	if g.latest.exists() {
		g.failures = append(g.failures, g.latest)
	}
	return g.latest
}
