package journal

import (
	"fmt"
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
		fmt.Fprintf(&b, "It changed %s (+%d -%d).\n", text.Count(*e.FilesChanged, "file"), *e.Insertions, *e.Deletions)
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
	if n := len(e.Verdicts); n > 0 {
		e.Subject = text.Line("Review: "+e.Verdicts[n-1].Summary, 100)
	}
}
