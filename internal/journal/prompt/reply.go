package prompt

import (
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

var subjectLabel = regexp.MustCompile(`(?i)^(?:#+ +)?(?:\**(?:commit )?subject(?:\**:\**|\**$))?`)

// SplitWrapup takes a wrap-up's reply apart. Models add a fence, a label or a word of introduction, and those go.
func SplitWrapup(reply string) (subject, body string) {
	head, body := cutAtSection(reply)
	if body == "" {
		head, body = cutAtSection(withoutOuterFence(reply))
	}
	if body == "" {
		return "", ""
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

// cutAtSection divides a reply before its first section. A subject may be a heading too, but of the first level.
func cutAtSection(reply string) (head, sections string) {
	for line := range text.Markdown(reply) {
		if line.Level > 1 {
			return reply[:line.Start], strings.TrimSpace(reply[line.Start:])
		}
	}
	return reply, ""
}

// withoutOuterFence drops the first fence of a reply, and its last line if that is a fence too.
func withoutOuterFence(reply string) string {
	for line := range text.Markdown(reply) {
		if line.Opens {
			inside := strings.TrimSpace(reply[:line.Start] + reply[line.Start+len(line.Text):])
			if last := text.LastLine(inside); strings.Trim(last, "`~") == "" {
				return strings.TrimSuffix(inside, last)
			}
			return inside
		}
	}
	return reply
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

// HeadOf returns the subject of a reply that is written as a commit message: one short line, a blank one, and a body.
// It returns "" for any other reply.
func HeadOf(reply string) string {
	head, body, _ := strings.Cut(strings.TrimSpace(reply), "\n\n")
	isIntroduction := strings.HasSuffix(head, ":")
	if body == "" || strings.Contains(head, "\n") || len(head) > 100 || isIntroduction {
		return ""
	}
	return SubjectOf(head)
}
