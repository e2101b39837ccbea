package testrun

import (
	"regexp"
	"strings"
)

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
	case c.test != "":
		c.readReason(line)
	}
}

func (c *cargoReader) readReason(line string) {
	returnedError := strings.HasPrefix(line, "Error: ")

	switch {
	case returnedError, c.panicked && rustCrash.MatchString(line):
		c.report.add(c.test, line, Crash)
	case c.panicked, strings.HasPrefix(line, "note: test did not panic"):
		c.report.add(c.test, line, Assertion)
	case line != "failures:":
		c.panicked = strings.Contains(line, " panicked at ")
		return
	}
	c.test = ""
}
