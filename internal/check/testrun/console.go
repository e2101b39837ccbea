package testrun

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"loopty/internal/text"
)

// A Console builds a Report from a runner's output, a line at a time. One command may run several runners.
type Console struct {
	Report
	// waiting is the failed test whose reason is still to come, and explain reads the lines until then.
	waiting string
	explain func(line string) (done bool)
	// node:test and pytest list each failure twice; these say which list to read.
	nodeList, tracebacks bool
}

var (
	// What a test printed without a newline stands before its result.
	goResult   = regexp.MustCompile(`^(?:\S.*)?--- (PASS|FAIL): ([^/ ]+)( |$)`)
	goPackage  = regexp.MustCompile(`^(?:ok  |FAIL)\t(\S+)(?: \[((?:build|setup) failed)\])?`)
	rustTest   = regexp.MustCompile(`^---- (.+) stdout ----$`)
	rustCrash  = regexp.MustCompile("^(not (yet )?implemented|called `|index out of|attempt to |internal error: |(byte|range \\w+) index |Error: )")
	pySection  = regexp.MustCompile(`^_+ (.*[^_ ].*) _+$`)
	pySummary  = regexp.MustCompile(`^(FAILED|ERROR) (\S+\.py\b.*?)(?: - (.*))?$`)
	tapTest    = regexp.MustCompile(`^\s*not ok \d+ - (.*)`)
	tapField   = regexp.MustCompile(`^(failureType|error|name): '?(.*?)'?$`)
	nodeTest   = regexp.MustCompile(`^✖ (.*?)(?: \([\d.]+ms\))?$`)
	jestTest   = regexp.MustCompile(`^  ● (.*)`)
	vitestTest = regexp.MustCompile(`^ FAIL  (.*?)( \[ .* \])?$`)

	// totals matches the last lines of pytest, Jest, Vitest and cargo, and nodeTotal those of node:test.
	totals    = regexp.MustCompile(`^(=* ?\d+ \w+(, \d+ [\w ]+)* in [\d.]+s|Tests: .*\d+ total$| +Tests  .*\(\d+\)$|test result: )`)
	total     = regexp.MustCompile(`(\d+) (passed|failed)`)
	nodeTotal = regexp.MustCompile(`^[#ℹ] (pass|fail) (\d+)$`)
)

// Line reads one line, without its newline.
func (c *Console) Line(line string) {
	if strings.HasPrefix(line, `{"`) { // go test -json
		var event struct{ Action, Output string }
		if json.Unmarshal([]byte(line), &event) == nil && event.Action != "" {
			line = event.Output
		}
	}
	line = strings.TrimRight(text.Clean(line), " \n")
	if line == "" || c.opens(line) {
		return
	}
	if c.explain != nil && c.explain(line) {
		c.explain = nil
	}
	c.count(line)
}

// opens reports whether the line names a failed test, and if so says how to read its reason.
func (c *Console) opens(line string) bool {
	var m []string
	is := func(re *regexp.Regexp) bool { m = re.FindStringSubmatch(line); return m != nil }
	switch {
	case is(goResult) && m[1] == "FAIL":
		c.Failed++
		c.add(m[2], "", Assertion)
		c.explain = c.goPanic
		return true
	case is(rustTest):
		c.explain = c.rustPanic()
	case is(pySection):
		c.explain = c.pyTraceback()
	case is(tapTest) && !strings.Contains(line, " # TODO"):
		c.explain = c.tapBlock()
	case line == "✖ failing tests:":
		c.nodeList = true
		return true
	case is(jestTest) && m[1] == "Test suite failed to run", is(vitestTest) && m[2] != "":
		c.explain = func(reason string) bool { c.add(c.waiting, reason, Broken); return true }
	case c.nodeList && is(nodeTest), is(jestTest) && m[1] != "Console", is(vitestTest):
		c.explain = func(reason string) bool { c.add(c.waiting, reason, classify(reason)); return true }
	default:
		return false
	}
	c.waiting = m[1]
	return true
}

// count reads the lines that stand alone.
func (c *Console) count(line string) {
	if m := goResult.FindStringSubmatch(line); m != nil {
		c.tally("1", "pass")
	} else if strings.HasPrefix(line, "=== RUN ") {
		c.Counted = true
	} else if m := goPackage.FindStringSubmatch(line); m != nil {
		if c.Known = true; m[2] != "" {
			c.add(m[1], m[2], Broken)
		}
	} else if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
		c.add("a Go test", line, Crash)
	} else if strings.HasPrefix(line, "error: could not compile ") {
		c.add("cargo", line, Broken)
	} else if m := pySummary.FindStringSubmatch(line); m != nil && m[1] == "ERROR" && !c.tracebacks {
		c.add(m[2], m[3], Broken)
	} else if m != nil && !c.tracebacks {
		c.add(m[2], m[3], classify(m[3]))
	} else if m := nodeTotal.FindStringSubmatch(line); m != nil {
		c.tally(m[2], m[1])
	} else if totals.MatchString(line) {
		for _, m := range total.FindAllStringSubmatch(line, -1) {
			c.tally(m[1], m[2])
		}
	}
}

func (c *Console) tally(number, word string) {
	n, _ := strconv.ParseUint(number, 10, 24)
	c.Known, c.Counted = true, true
	if strings.HasPrefix(word, "pass") {
		c.Passed += int(n)
	} else {
		c.Failed += int(n)
	}
}

// goPanic takes back a failure that a panic follows, which count then adds as a crash.
func (c *Console) goPanic(line string) bool {
	if strings.HasPrefix(line, "panic: ") {
		c.Failures = c.Failures[:len(c.Failures)-1]
	}
	return line[0] != ' '
}

// rustPanic takes any panic for an assertion, since assert! may have any message, unless it is a known crash.
func (c *Console) rustPanic() func(string) bool {
	panicked := false
	return func(line string) bool {
		switch {
		case rustCrash.MatchString(line) && (panicked || strings.HasPrefix(line, "Error: ")):
			c.add(c.waiting, line, Crash)
		case panicked, strings.HasPrefix(line, "note: test did not panic"):
			c.add(c.waiting, line, Assertion)
		default:
			panicked = strings.Contains(line, " panicked at ")
			return line == "failures:"
		}
		return true
	}
}

// pyTraceback reads the first E line of each block. Of chained exceptions the last is the one that failed the test.
func (c *Console) pyTraceback() func(string) bool {
	inBlock, before := false, len(c.Failures)
	return func(line string) bool {
		reason, marked := strings.CutPrefix(line+" ", "E ")
		if marked && !inBlock {
			kind := classify(reason)
			if strings.HasPrefix(c.waiting, "ERROR ") {
				kind = Broken
			}
			c.Failures, c.tracebacks = c.Failures[:before], true
			c.add(c.waiting, reason, kind)
		}
		inBlock = marked
		return strings.HasPrefix(line, "---") || strings.HasPrefix(line, "===")
	}
}

// tapBlock reads the YAML that node:test prints under a failed test. Deeper lines are the message and the
// values compared, which may have a name or an error of their own.
func (c *Console) tapBlock() func(string) bool {
	fields, indent := map[string]string{}, ""
	return func(line string) bool {
		if indent == "" {
			indent = strings.TrimSuffix(line, strings.TrimLeft(line, " "))
		}
		line = strings.TrimPrefix(line, indent)
		if m := tapField.FindStringSubmatch(line); m != nil {
			fields[m[1]] = m[2]
		} else if fields["error"] == "|-" {
			fields["error"] = strings.TrimSpace(line)
		}
		if line != "..." {
			return false
		}
		if fields["failureType"] != "subtestsFailed" {
			reason := strings.TrimPrefix(fields["name"]+": "+fields["error"], ": ")
			c.add(c.waiting, reason, classify(reason))
		}
		return true
	}
}
