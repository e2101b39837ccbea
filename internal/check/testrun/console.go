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

	if event, ok := readGoEvent(line); ok {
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

// A goEvent is a line of go test -json.
type goEvent struct {
	Action  string
	Package string
	Output  string
}

func readGoEvent(line string) (goEvent, bool) {
	var event goEvent
	ok := strings.HasPrefix(line, `{"`) && json.Unmarshal([]byte(line), &event) == nil
	return event, ok && event.Action != ""
}
