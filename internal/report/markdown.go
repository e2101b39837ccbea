package report

import (
	"fmt"
	"strconv"
	"strings"

	"loopty/internal/text"
)

const (
	// budget is the bytes for each section, since GitHub refuses a body of more than 64 KB.
	budget = 13 << 10
	seeAll = "`loopty report --format html` has them all"
)

// A forge would take these for a mention, a reference, an entity or emphasis.
var forgeEscapes = strings.NewReplacer("@", "@&#8288;", "#", "#&#8288;", "&lt;", "&lt;", "&", "&amp;", "_", `\_`, "~", `\~`)

func plain(s string) string { return forgeEscapes.Replace(text.Cell(s)) }

func code(s string) string {
	if s == "" {
		return ""
	}
	return "`" + strings.NewReplacer("`", "'", "|", `\|`).Replace(text.Line(s, 300)) + "`"
}

// Markdown is fit for the body of a pull request.
func (r Report) Markdown() string {
	summary := fmt.Sprintf("%s: %d landed, %d rejected.", text.Count(r.Iterations, "iteration"), len(r.Landed), len(r.Rejected))
	if r.Metric != nil {
		summary += fmt.Sprintf(" Metric: %s.", r.Metric)
	}
	return fmt.Sprintf("# %s\n\n%s\n\n%s", plain(r.Title()), summary, r.Sections())
}

// Sections is the Markdown below the title and summary, for a document that has its own.
func (r Report) Sections() string {
	var b strings.Builder
	b.WriteString("## Open problems\n\n")
	for i, p := range r.Problems {
		if b.Len() > budget {
			fmt.Fprintf(&b, "- And %d more; %s.\n", len(r.Problems)-i, seeAll)
			break
		}
		if b.WriteString("- "); p.Iteration != nil {
			fmt.Fprintf(&b, "Iteration %d: ", *p.Iteration)
		}
		if b.WriteString(plain(p.Text) + "\n"); p.Output != "" {
			b.WriteString("\n  " + strings.ReplaceAll(text.Fence(p.Output), "\n", "\n  ") + "\n\n")
		}
	}
	if len(r.Problems) == 0 {
		b.WriteString("None.\n")
	}
	var landed, rejected, checks [][]string
	for _, row := range r.Landed {
		landed = append(landed, []string{strconv.Itoa(row.Iteration), plain(row.Subject), plain(short(row.Commit)), row.Size(), row.Score()})
	}
	for _, row := range r.Rejected {
		rejected = append(rejected, []string{strconv.Itoa(row.Iteration), plain(row.Subject), plain(row.Why), code(row.Recover)})
	}
	for _, t := range r.Checks {
		checks = append(checks, []string{plain(t.Check), strconv.Itoa(t.Passed), strconv.Itoa(t.Failed), plain(t.Last)})
	}
	columns := []string{"Iteration", "Subject", "Commit", "Size", "Metric"}
	if r.Metric == nil {
		columns = columns[:4]
	}
	table(&b, "What landed", "Nothing.", columns, landed)
	table(&b, "What was rejected", "Nothing.", []string{"Iteration", "Subject", "Why", "To get it back"}, rejected)
	table(&b, "Checks", "No check was recorded.", []string{"Check", "Passed", "Failed", "Last result"}, checks)
	fmt.Fprintf(&b, "\n## Spend\n\n%s\n", r.Spend())
	return b.String()
}

// table keeps to the latest rows that fit.
func table(b *strings.Builder, heading, empty string, columns []string, rows [][]string) {
	if fmt.Fprintf(b, "\n## %s\n\n", heading); len(rows) == 0 {
		b.WriteString(empty + "\n")
		return
	}
	body, left := "", len(rows)
	for ; left > 0 && len(body) < budget; left-- {
		body = "| " + strings.Join(rows[left-1][:len(columns)], " | ") + " |\n" + body
	}
	fmt.Fprintf(b, "| %s |\n|%s\n%s", strings.Join(columns, " | "), strings.Repeat(" --- |", len(columns)), body)
	if left > 0 {
		fmt.Fprintf(b, "\n%s left out; %s.\n", text.Count(left, "earlier row"), seeAll)
	}
}
