package stage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/text"
)

// Describe writes a verdict out for an agent or a person.
func Describe(v Verdict) string { return v.Check + ": " + Detail(v) }

// Detail is Describe without the check's name.
func Detail(v Verdict) string {
	var b strings.Builder

	b.WriteString(v.Summary + "\n")

	for _, f := range v.Findings {
		if strings.Contains(v.Output, f.Evidence) {
			continue // A reviewer's output lists its findings already.
		}

		fmt.Fprintf(&b, "- %s", Locate(f))
		if f.Fix != "" {
			fmt.Fprintf(&b, " (fix: %s)", f.Fix)
		}

		b.WriteString("\n")
	}

	if strings.TrimSpace(v.Output) != "" {
		b.WriteString(text.Fence(v.Output) + "\n")
	}

	return b.String()
}

// Locate writes a finding as file:line: evidence.
func Locate(f Finding) string {
	switch {
	case f.File == "":
		return f.Evidence
	case f.Line == 0:
		return f.File + ": " + f.Evidence
	}

	return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Evidence)
}

// Veto is the verdict on findings that must never land.
func Veto(what string, findings []Finding) Verdict {
	if len(findings) == 0 {
		return Verdict{Result: Pass}
	}
	return Verdict{Result: Fail, Veto: true, Findings: findings, Summary: what + " in " + filesOf(findings)}
}

// filesOf lists where the findings are. Only one in a commit's message has no file.
func filesOf(findings []Finding) string {
	var names []string
	for _, finding := range findings {
		names = append(names, cmp.Or(finding.File, "a commit's message"))
	}

	slices.Sort(names)
	return text.List(slices.Compact(names))
}
