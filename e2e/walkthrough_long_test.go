//go:build long

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// transcript matches a command and what it printed.
	transcript = regexp.MustCompile("(?s)```console\n\\$ ([^\n]*)\n(.*?)```")

	// varies matches what differs from one run to the next: a time of day, a commit's name and a duration.
	varies = regexp.MustCompile(`\d\d:\d\d:\d\d|\b[0-9a-f]{7}\b|\b(\d+(ms|s|m))+\b`)
)

// steadyLines returns the lines of some output without what varies, the widths of columns among it.
func steadyLines(output string) []string {
	var lines []string
	for line := range strings.Lines(varies.ReplaceAllString(output, "_")) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

// The page leaves lines out, so those that it shows need only come in the same order.
func TestLongWalkThroughShowsWhatIsReallyPrinted(t *testing.T) {
	t.Parallel()
	page := readDoc(t, "docs/start.md")
	s := newSandbox(t)
	shareGoCaches(s)

	s.sh("set -e; cd '" + inSource(".") + "'\n" + captures(shellBlock, 1, page)[0])
	s.dir = s.home + "/slug"

	steps := transcript.FindAllStringSubmatch(page, -1)
	if len(steps) == 0 {
		t.Fatal("the page has no transcript")
	}

	for _, step := range steps {
		command, shown := step[1], step[2]
		printed := s.sh(command)

		rest := steadyLines(printed)
		for _, line := range steadyLines(shown) {
			at := slices.Index(rest, line)
			if at < 0 {
				t.Fatalf("%s did not print %q in its place:\n%s", command, line, printed)
			}
			rest = rest[at+1:]
		}
	}
}
