package testrun

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"loopty/internal/text"
)

// A Console builds a Report from a command's output, a line at a time. One command may run several runners.
type Console struct {
	Report
	// streams has the readers of each package of a workspace, since their lines come mixed. The rest is under "".
	streams map[string][]reader
	// pytest, if set, takes what pytest prints in place of Report.
	pytest *pytestRuns
}

// A reader knows the output of one runner. It is given every line of a stream that is not blank.
type reader interface {
	read(line string)
}

// maxStreams bounds the memory that output with ever new prefixes can take.
const maxStreams = 1000

var (
	// pnpm announces each package's script as "packages/a test$ jest", and then prefixes its lines.
	pnpmStart  = regexp.MustCompile(`^(\S+ [\w:.-]+)\$ `)
	pnpmPrefix = regexp.MustCompile(`^(\S+ [\w:.-]+):( |$)`)
	// Other tools write "name:test: ", "[name]: " or "[name] ", unannounced.
	otherPrefix = regexp.MustCompile(`^([@\w/.-]+:test[\w:-]*:|\[[@\w/.-]+\]:?)( |$)`)
)

// Line reads one line, without its newline.
func (c *Console) Line(line string) {
	stream, line := c.split(text.Clean(line))

	// go test -json wraps each line of each package in an event.
	var event struct{ Action, Package, Output string }
	if strings.HasPrefix(line, `{"`) && json.Unmarshal([]byte(line), &event) == nil && event.Action != "" {
		stream += event.Package
		line = text.Clean(event.Output)
	}

	line = strings.TrimRight(line, " \n")
	if line == "" {
		return
	}
	for _, r := range c.readers(stream) {
		r.read(line)
	}
}

// ReadOutput returns what a command's whole output says of its tests.
func ReadOutput(output string) Report {
	var c Console
	for line := range strings.SplitSeq(output, "\n") {
		c.Line(line)
	}
	return c.Report
}

// split takes a workspace's prefix off a line.
func (c *Console) split(line string) (stream, rest string) {
	if m := pnpmStart.FindStringSubmatch(line); m != nil {
		c.readers(m[1])
	}
	if m := pnpmPrefix.FindStringSubmatch(line); m != nil && c.streams[m[1]] != nil {
		return m[1], line[len(m[0]):]
	}
	if m := otherPrefix.FindStringSubmatch(line); m != nil {
		return m[1], line[len(m[0]):]
	}
	return "", line
}

func (c *Console) readers(stream string) []reader {
	if c.streams == nil {
		c.streams = map[string][]reader{}
	}
	if c.streams[stream] == nil && len(c.streams) >= maxStreams {
		stream = ""
	}

	if c.streams[stream] == nil {
		r := &c.Report
		c.streams[stream] = []reader{
			&goReader{report: r},
			&cargoReader{report: r},
			&pytestReader{runs: cmp.Or(c.pytest, &pytestRuns{report: r})},
			&unittestReader{report: r},
			&tapReader{report: r},
			&nodeReader{report: r},
			&jestReader{report: r},
			&mochaReader{report: r},
			&avaReader{report: r},
		}
	}
	return c.streams[stream]
}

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
		g.stray = "" // The program went on, so that was no panic.
		m := goResult.FindStringSubmatch(line)
		if m[1] == "PASS" {
			g.report.count(1, 0)
			return
		}
		g.report.Failed++
		g.test = m[2]
		g.fail(g.test)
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

var (
	cargoTest = regexp.MustCompile(`^---- (.+) stdout ----$`)

	// assert! may have any message, so a panic is taken for an assertion unless it is one of these.
	rustCrash = startsWith(
		`not (yet )?implemented`,
		"called `",
		`index out of`,
		`attempt to `,
		`internal error: `,
		`(byte|range \w+) index `,
		`Error: `,
	)
)

// A cargoReader reads cargo test.
type cargoReader struct {
	report *Report
	// test is the failed test whose reason is still to come.
	test string
	// panicked is set when the next line is a panic's message.
	panicked bool
}

func (c *cargoReader) read(line string) {
	switch {
	case cargoTest.MatchString(line):
		c.test = cargoTest.FindStringSubmatch(line)[1]
		c.panicked = false
	case strings.HasPrefix(line, "error: could not compile "):
		c.report.addUnloaded("cargo", line)
	case strings.HasPrefix(line, "test result: "):
		c.report.countTotals(line)
	case c.test == "":
	case strings.HasPrefix(line, "Error: "), c.panicked && rustCrash.MatchString(line):
		c.report.add(c.test, line, Crash)
		c.test = ""
	case c.panicked, strings.HasPrefix(line, "note: test did not panic"):
		c.report.add(c.test, line, Assertion)
		c.test = ""
	case line == "failures:":
		c.test = ""
	default:
		c.panicked = strings.Contains(line, " panicked at ")
	}
}
