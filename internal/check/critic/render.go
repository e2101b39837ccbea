package critic

import (
	"fmt"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Markdown returns a review for people: the verdict, a table of the criteria, findings and questions.
func Markdown(v stage.Verdict) string {
	var b strings.Builder
	summary := text.Cell(v.Summary)
	if v.Result == stage.Ask {
		summary = "unclear"
	}
	fmt.Fprintf(&b, "Verdict: %s\n", summary)

	if len(v.Criteria) > 0 {
		b.WriteString("\n| Criterion | Verdict | Evidence | Test |\n| --- | --- | --- | --- |\n")
	}
	for _, c := range v.Criteria {
		fmt.Fprintf(&b, "| %s | %s | %s | %s |\n",
			text.Cell(c.Criterion), text.Cell(c.Verdict), text.Cell(c.Evidence), text.Cell(c.Test))
	}

	if len(v.Findings) > 0 {
		b.WriteString("\n## Findings\n\n")
	}
	for _, f := range v.Findings {
		fmt.Fprintf(&b, "- %s\n", text.Cell(describe(f)))
		if f.Fix != "" {
			fmt.Fprintf(&b, "  - Fix: %s\n", text.Cell(f.Fix))
		}
	}

	if len(v.Questions) > 0 {
		b.WriteString("\n## Questions\n\n")
	}
	for _, q := range v.Questions {
		fmt.Fprintf(&b, "- %s\n", text.Cell(q))
	}
	return b.String()
}

// Text returns a review as plain text, for a terminal.
func Text(v stage.Verdict) string {
	var b strings.Builder
	detail := func(label, value string) {
		if !blank(value) {
			fmt.Fprintf(&b, "%12s%s%s\n", "", label, text.Line(value, 2000))
		}
	}
	fmt.Fprintf(&b, "Verdict: %s\n", text.Line(v.Summary, 2000))

	if len(v.Criteria) > 0 {
		b.WriteString("\nCriteria\n")
	}
	for _, c := range v.Criteria {
		fmt.Fprintf(&b, "  %-9s %s\n", c.Verdict, text.Line(c.Criterion, 2000))
		detail("Evidence: ", c.Evidence)
		detail("Test: ", c.Test)
	}

	if len(v.Findings) > 0 {
		b.WriteString("\nFindings\n")
	}
	for _, f := range v.Findings {
		fmt.Fprintf(&b, "  %-9s %s\n", f.Severity, text.Line(stage.Locate(f), 2000))
		detail("Fix: ", f.Fix)
	}
	return b.String()
}

// fixes tells the next agent what to fix. Unlike Markdown it escapes nothing, so quoted code arrives whole.
func fixes(v stage.Verdict) string {
	var b strings.Builder
	for _, c := range v.Criteria {
		if c.Verdict != Met {
			fmt.Fprintf(&b, "- criterion (%s): %s\n  Evidence: %s\n", c.Verdict, c.Criterion, c.Evidence)
		}
	}

	for _, f := range v.Findings {
		fmt.Fprintf(&b, "- %s\n", describe(f))
		if f.Fix != "" {
			fmt.Fprintf(&b, "  Fix: %s\n", f.Fix)
		}
	}
	return text.Clean(b.String())
}

// describe returns a finding's severity, place and evidence.
func describe(f stage.Finding) string {
	if f.File == "" {
		return f.Severity + ": " + f.Evidence
	}
	return f.Severity + ", " + stage.Locate(f)
}
