package journal

import (
	"regexp"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Prose is the opening of what an agent wrote of its work, in whole sentences and at most room characters.
// It is "" for a journal that loopty wrote itself, or that says no more than its subject.
func Prose(e stage.Entry, room int) string {
	if e.Status != stage.Completed || strings.HasPrefix(e.Body, FactualBody(e, "")) {
		return ""
	}

	var account strings.Builder
	for line := range text.Markdown(SummaryOf(e)) {
		words := strings.TrimSpace(line.Text)
		if line.Level > 0 || strings.Contains(words, "LOOPTY: ") {
			break
		}
		if !line.Code && strings.Trim(words, "*`\". ") != strings.TrimSuffix(e.Subject, ".") {
			account.WriteString(line.Text)
		}
	}

	prose := ""
	for _, item := range text.Items(account.String()) {
		for _, sentence := range sentences(item) {
			if prose != "" && len(prose)+len(sentence) >= room {
				return text.Line(prose, room)
			}
			prose += sentence + " "
		}
	}
	return text.Line(prose, room)
}

var sentenceEnd = regexp.MustCompile(`([.!?]) (\p{Lu})`)

// sentences divides one line. The last sentence is given a full stop if it lacks one, as an item of a list may.
func sentences(line string) []string {
	if !strings.ContainsAny(line[max(len(line)-1, 0):], ".!?:;") && !strings.HasSuffix(line, "。") {
		line += "."
	}
	return strings.Split(sentenceEnd.ReplaceAllString(line, "$1\n$2"), "\n")
}

// CommitBody is a short paragraph from the journal, wrapped as git users expect, or "".
func CommitBody(e stage.Entry) string {
	const width = 72

	var lines []string
	for word := range strings.FieldsSeq(Prose(e, 5*width)) {
		// At the start of a line, git would take the first for a comment and loopty the second for its trailer.
		mayStartLine := !strings.HasPrefix(word, "#") && !strings.HasPrefix(word, "Loopty-")
		last := len(lines) - 1

		switch {
		case last >= 0 && (len(lines[last])+len(word) < width || !mayStartLine):
			lines[last] += " " + word
		case mayStartLine:
			lines = append(lines, word)
		default:
			lines = append(lines, " "+word)
		}
	}
	return strings.Join(lines, "\n")
}
