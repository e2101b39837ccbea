package journal

import (
	"fmt"
	"regexp"
	"strings"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Attempted is the heading that every journal has.
const Attempted = "What was attempted"

// MaxBody leaves room for the header within the size limit of a journal.
const MaxBody = 256 << 10

// Section returns the text under a heading of a journal's body, and whether the heading is there.
func Section(body, heading string) (string, bool) {
	section, found := text.Section(body, text.Titled(heading))
	return strings.TrimSpace(section), found
}

// SummaryOf is the text under "What was attempted", or the whole of a body with no such heading.
func SummaryOf(e stage.Entry) string {
	if summary, found := Section(e.Body, Attempted); found || e.Format == 0 {
		return summary
	}
	return text.Clip(e.Body, 2000)
}

// Facts is what the runner itself knows of an iteration. With detail, it holds what the checks printed.
func Facts(e stage.Entry, detail bool) string {
	var b strings.Builder
	isTry := e.Role != stage.Review

	switch {
	case e.Exit == nil || !isTry:
	case *e.Exit == proc.ExitTimeout:
		b.WriteString("The agent was stopped when its time ran out.\n")
	default:
		fmt.Fprintf(&b, "The agent exited with status %d.\n", *e.Exit)
	}

	if e.FilesChanged != nil && isTry {
		size := SizeOf(e)
		fmt.Fprintf(&b, "It changed %s (+%d -%d).\n", text.Count(size.FilesChanged, "file"), size.Insertions, size.Deletions)
	}

	for _, v := range e.Verdicts {
		if !detail {
			v.Output = ""
		}
		b.WriteString(stage.Describe(v))
	}
	return b.String()
}

// FactualBody is the journal that loopty writes when no agent has.
func FactualBody(e stage.Entry, lastWords string) string {
	body := "## " + Attempted + "\n\n" + Facts(e, false)
	if lastWords != "" {
		body += "\nIts last words:\n\n" + Quote(lastWords)
	}
	return strings.TrimSpace(body)
}

// Quote sets the end of an agent's words apart, as Markdown does.
func Quote(words string) string {
	if words == "" {
		return ""
	}
	return "> " + strings.ReplaceAll(text.Tail(words, 3000), "\n", "\n> ")
}

// Headline describes an entry in a few words, for a prompt or a summary.
func Headline(e stage.Entry) string {
	line := fmt.Sprintf("iteration %d", e.Iteration)
	if e.Outcome != "" {
		line += fmt.Sprintf(" (%s)", e.Outcome)
	}
	if e.Metric != nil {
		line += ", which scored " + text.Number(*e.Metric)
	}
	if e.Subject != "" {
		line += ": " + e.Subject
	}
	return line
}

// DescribeReview writes the words of an entry that only judged.
func DescribeReview(e *stage.Entry) {
	Measure(e, nil)
	e.Body = FactualBody(*e, "")

	e.Subject = "Review"
	switch n := len(e.Verdicts); {
	case e.Failed().Result == stage.Fail: // Whatever shows an entry gives the failure beside its subject.
		e.Subject = "Review: rejected"
	case n > 0:
		e.Subject = text.Line("Review: "+e.Verdicts[n-1].Summary, 100)
	}
}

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
