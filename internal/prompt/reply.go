package prompt

import (
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

var (
	firstSection = regexp.MustCompile(`(?m)^##`)
	subjectLabel = regexp.MustCompile(`(?i)^(?:#+ +)?(?:\**(?:commit )?subject(?:\**:\**|\**$))?`)
)

// SplitWrapup takes a wrap-up's reply apart. Models add a fence, a label or a word of introduction, and those go.
func SplitWrapup(reply string) (subject, body string) {
	at := firstSection.FindStringIndex(reply)
	if at == nil {
		return "", ""
	}
	head, body := reply[:at[0]], reply[at[0]:]

	if isFenced := strings.Count(head, "```")%2 == 1; isFenced {
		body = strings.TrimSpace(strings.TrimSuffix(body, "```"))
	}

	for line := range strings.Lines(head) {
		subject := SubjectOf(line)
		isIntroduction := strings.HasSuffix(subject, ":")
		isBlankOrRule := strings.Trim(subject, "-") == ""
		if !isIntroduction && !isBlankOrRule {
			return subject, body
		}
	}
	return "", body
}

// SubjectOf makes a commit subject of a reply's first line, or returns "" if that is no subject.
func SubjectOf(reply string) string {
	line := text.FirstLine(reply)
	startsWith := func(mark string) bool { return strings.HasPrefix(line, mark) }
	if slices.ContainsFunc([]string{"##", "LOOPTY:", "{", "```"}, startsWith) {
		return ""
	}

	line = strings.TrimSpace(subjectLabel.ReplaceAllString(line, ""))
	for _, mark := range []string{"**", "`", `"`} {
		isWrapped := startsWith(mark) && strings.HasSuffix(line, mark) && strings.Count(line, mark) == 2
		if isWrapped {
			line = strings.TrimSuffix(strings.TrimPrefix(line, mark), mark)
		}
	}
	return text.Line(line, 100)
}
