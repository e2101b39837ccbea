package testrun

import (
	"cmp"
	"regexp"
	"strings"
)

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
	inYAML := t.indent != "" && strings.HasPrefix(line, t.indent)

	switch {
	case inYAML:
		t.readYAML(strings.TrimPrefix(line, t.indent))
	case tapResult.MatchString(line):
		m := tapResult.FindStringSubmatch(line)
		t.readResult(len(m[1]), m[2] == "ok", m[3])
	case tapTotal.MatchString(line):
		m := tapTotal.FindStringSubmatch(line)
		t.readTotal(m[1], number(m[2]))
	case line[0] != ' ':
		t.endDiagnostics()
	case t.failure.exists():
		t.readDiagnostic(line)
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

func (t *tapReader) readTotal(word string, n int) {
	if word == "pass" {
		t.report.count(n-t.passed, 0)
		t.passed = 0
		return
	}
	t.report.count(0, n-t.failed)
	t.failed = 0
}

// readDiagnostic reads the start of a YAML block, or else Mocha's message and stack trace.
func (t *tapReader) readDiagnostic(line string) {
	content := strings.TrimLeft(line, " ")

	switch {
	case content == "---":
		t.indent = strings.TrimSuffix(line, content)
		t.fields = nil
	case exception.MatchString(content):
		t.failure.explain(content, classify(content))
		t.endDiagnostics()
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
