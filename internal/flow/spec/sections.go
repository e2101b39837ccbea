package spec

import (
	"regexp"
	"strings"

	"loopty/internal/text"
)

var (
	heading      = regexp.MustCompile(`^(#{1,6})\s+(.*)`)
	numberedItem = regexp.MustCompile(`(?m)^(?:#+ |[-*] (?:\[.\] )?)?\**(?:AC-?)?\d+[.):]\**\s+\S`)
)

// section returns what stands under the first heading that holds title, or "". Code blocks stay only if asked for.
func section(markdown, title string, code bool) string {
	var b strings.Builder
	level, fenced := 0, false
	for line := range strings.Lines(markdown) {
		fence := strings.HasPrefix(strings.TrimSpace(line), "```")
		fenced = fenced != fence
		m := heading.FindStringSubmatch(line)
		switch isHeading := m != nil && !fenced; {
		case level == 0:
			if isHeading && strings.Contains(strings.ToLower(m[2]), title) {
				level = len(m[1])
			}
		case isHeading && len(m[1]) <= level:
			return b.String()
		case code || !fenced && !fence:
			b.WriteString(line)
		}
	}
	return b.String()
}

// criteria counts a spec's numbered acceptance criteria. Without their heading there is no telling
// them from other numbered lists, so all that is known is that there is at least one.
func criteria(spec string) int {
	if n := len(numberedItem.FindAllString(section(spec, "acceptance criteria", false), -1)); n > 0 {
		return n
	}
	return len(numberedItem.FindAllString(spec, 1))
}

// usage takes the lines on how to use the work from the actor's reply, or else the reply's end.
func usage(reply string) string {
	const maxLines, maxBytes = 15, 2000
	reply = strings.TrimSuffix(strings.TrimSpace(text.Clean(reply)), "LOOPTY: DONE")
	lines := strings.Split(strings.TrimSpace(reply), "\n")
	lines = lines[max(0, len(lines)-maxLines):]
	if s := strings.TrimSpace(section(reply, "how to use", true)); s != "" {
		lines = []string{s}
	}
	return text.Clip(strings.Join(lines, "\n"), maxBytes)
}
