package main

import (
	"regexp"
	"strings"

	"loopty/internal/text"
)

var (
	firstSection = regexp.MustCompile(`(?m)^##`)
	subjectLabel = regexp.MustCompile(`(?i)^(?:#+ +)?(?:\**(?:commit )?subject(?:\**:\**|\**$))?`)
)

// splitWrapup takes a wrap-up's reply apart. Models add a fence, a label or a word of introduction, and those go.
func splitWrapup(reply string) (subject, body string) {
	at := firstSection.FindStringIndex(reply)
	if at == nil {
		return "", ""
	}
	head, body := reply[:at[0]], reply[at[0]:]
	if strings.Count(head, "```")%2 == 1 {
		body = strings.TrimSpace(strings.TrimSuffix(body, "```"))
	}
	for line := range strings.Lines(head) {
		if subject = subjectOf(line); subject != "" && !strings.HasSuffix(subject, ":") && strings.Trim(subject, "-") != "" {
			return subject, body
		}
	}
	return "", body
}

// subjectOf makes a commit subject of a reply's first line, or returns "" if that is no subject.
func subjectOf(reply string) string {
	line := text.FirstLine(reply)
	if strings.HasPrefix(line, "##") || strings.HasPrefix(line, "LOOPTY:") || strings.HasPrefix(line, "{") || strings.HasPrefix(line, "```") {
		return ""
	}
	line = strings.TrimSpace(subjectLabel.ReplaceAllString(line, ""))
	for _, mark := range []string{"**", "`", `"`} {
		if inner, ok := strings.CutPrefix(line, mark); ok && strings.Count(inner, mark) == 1 && strings.HasSuffix(inner, mark) {
			line = strings.TrimSuffix(inner, mark)
		}
	}
	return text.Line(line, 100)
}
