package spec

import (
	"regexp"
	"strings"

	"loopty/internal/text"
)

var numberedItem = regexp.MustCompile(`(?m)^(?:#+ |[-*] (?:\[.\] )?)?\**(?:AC-?)?\d+[.):]\**\s+\S`)

// section returns what stands under the first heading that holds some words, or "".
func section(markdown, words string) string {
	body, _ := text.Section(markdown, func(title string) bool { return strings.Contains(strings.ToLower(title), words) })
	return body
}

// criteria counts a spec's numbered acceptance criteria. Without their heading there is no telling
// them from other numbered lists, so all that is known is that there is at least one.
func criteria(spec string) int {
	list := text.WithoutCode(section(spec, "acceptance criteria"))
	if n := len(numberedItem.FindAllString(list, -1)); n > 0 {
		return n
	}
	return len(numberedItem.FindAllString(spec, 1))
}

// usage takes the lines on how to use the work from the actor's reply, or else the reply's end.
func usage(reply string) string {
	const maxLines, maxBytes = 15, 2000
	reply = strings.TrimSuffix(strings.TrimSpace(text.Clean(reply)), "LOOPTY: DONE")

	if how := strings.TrimSpace(section(reply, "how to use")); how != "" {
		return text.Clip(how, maxBytes)
	}

	lines := strings.Split(strings.TrimSpace(reply), "\n")
	lines = lines[max(0, len(lines)-maxLines):]
	return text.Clip(strings.Join(lines, "\n"), maxBytes)
}

// indented sets Markdown in for a terminal, with a deeper indent in place of each code block's fences.
func indented(markdown string) string {
	var b strings.Builder
	for line := range text.Markdown(markdown + "\n") {
		switch {
		case line.Opens, line.Closes:
		case strings.TrimSpace(line.Text) == "":
			b.WriteString("\n")
		case line.Code:
			b.WriteString("      " + line.Text)
		default:
			b.WriteString("  " + line.Text)
		}
	}
	return b.String()
}
