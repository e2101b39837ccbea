package testrun

import (
	"regexp"
	"strings"
)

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
		a.readTotal(number(m[1]), m[2] == "passed")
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

func (a *avaReader) readTotal(n int, passed bool) {
	if passed {
		a.report.count(n, 0)
	} else {
		a.report.count(a.ticks, n)
	}
	*a = avaReader{report: a.report}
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
