package report

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/memory"
	"loopty/internal/text"
)

const (
	// budget is the bytes for each section, since GitHub refuses a body of more than 64 KB.
	budget = 12 << 10
	seeAll = "`loopty report --format html` has them all"
)

// A forge would take these for a mention, a reference, an entity or emphasis.
var forgeEscapes = strings.NewReplacer(
	"@", "@&#8288;",
	"#", "#&#8288;",
	"&lt;", "&lt;",
	"&", "&amp;",
	"_", `\_`,
	"~", `\~`,
)

func plain(s string) string { return forgeEscapes.Replace(text.Cell(s)) }

// blockStart matches what would make a paragraph a list, a quotation or a rule.
var blockStart = regexp.MustCompile(`^(\d*)([-+>=.)])`)

func asParagraph(s string) string { return blockStart.ReplaceAllString(withCode(s), `$1\$2`) }

var codeSpan = regexp.MustCompile("(^|[ (])`([^`]+)`([ ).,:;]|$)")

// withCode is plain, except that a word in backticks stays code. A forge finds no markup or mention in that.
func withCode(s string) string {
	at := codeSpan.FindStringSubmatchIndex(s)
	if at == nil {
		return plain(s)
	}

	before, opening, inside, closing, after := s[:at[0]], s[at[2]:at[3]], s[at[4]:at[5]], s[at[6]:at[7]], s[at[1]:]
	if strings.HasSuffix(before, " ") {
		opening = " " + opening
	}
	if strings.HasPrefix(after, " ") {
		closing += " "
	}
	return plain(before) + opening + "`" + text.Line(inside, 300) + "`" + closing + withCode(after)
}

func code(s string) string {
	if s == "" {
		return ""
	}
	return "`" + strings.NewReplacer("`", "'", "|", `\|`).Replace(text.Line(s, 300)) + "`"
}

// Markdown is fit for the body of a pull request.
func (r Report) Markdown() string {
	iterations := text.Count(r.Iterations, "iteration")
	counts := fmt.Sprintf("%s: %d landed, %d rejected.", iterations, len(r.Landed), len(r.Rejected))
	if r.Metric != nil {
		counts += fmt.Sprintf(" Metric: %s.", r.Metric)
	}

	paragraphs := []string{"# " + plain(r.Title()), asParagraph(r.Summary), counts, plain(r.Progress()), r.Sections()}
	document := strings.Join(slices.DeleteFunc(paragraphs, func(p string) bool { return p == "" }), "\n\n")
	if len(r.EarlierGoals) > 0 {
		document += "\n## Earlier goals\n\n" + goalsTable(r.EarlierGoals)
	}
	return document
}

// Sections is the Markdown below the title and summary, for a document that has its own.
func (r Report) Sections() string { return r.Outcome() + "## Spend\n\n" + r.Spend() + "\n" }

// Outcome is Sections without the spend.
func (r Report) Outcome() string {
	return section("For you", noteList(r.ForTheUser)) +
		section("Open problems", problemList(r.Problems)) +
		section("What landed", landedTable(r.Landed, r.Metric != nil)) +
		section("What was rejected", rejectedTable(r.Rejected)) +
		section("Checks", checksTable(r.Checks))
}

// section puts a heading over a body. An empty body gets no section.
func section(heading, body string) string {
	if body == "" {
		return ""
	}
	return "## " + heading + "\n\n" + body + "\n"
}

// noteList keeps to the latest notes that fit.
func noteList(notes []memory.Note) string {
	list := ""
	for i, note := range slices.Backward(notes) {
		if len(list) > budget/3 {
			list = fmt.Sprintf("- %s left out; %s.\n", text.Count(i+1, "earlier note"), seeAll) + list
			break
		}
		list = fmt.Sprintf("- Iteration %d: %s\n", note.Iteration, withCode(note.Text)) + list
	}
	return list
}

func goalsTable(goals []EarlierGoal) string {
	const mostShown = 20

	var rows [][]string
	for _, g := range goals[max(len(goals)-mostShown, 0):] {
		rows = append(rows, []string{plain(text.Line(strings.TrimLeft(g.Goal, "# "), 80)), g.Span(), strconv.Itoa(g.Landed)})
	}
	return markdownTable([]string{"Goal", "Iterations", "Landed"}, rows)
}

func problemList(problems []Problem) string {
	var list strings.Builder
	for i, p := range problems {
		if list.Len() > budget {
			fmt.Fprintf(&list, "- And %d more; %s.\n", len(problems)-i, seeAll)
			break
		}

		list.WriteString("- ")
		if p.Iteration != nil {
			fmt.Fprintf(&list, "Iteration %d: ", *p.Iteration)
		}
		list.WriteString(plain(p.Text) + "\n")

		if p.Output != "" {
			list.WriteString("\n  " + strings.ReplaceAll(text.Fence(p.Output), "\n", "\n  ") + "\n\n")
		}
	}
	return list.String()
}

func landedTable(landed []Row, withMetric bool) string {
	columns := []string{"Iteration", "Subject", "Commit", "Size"}
	if withMetric {
		columns = append(columns, "Metric")
	}

	var rows [][]string
	for _, row := range landed {
		cells := []string{strconv.Itoa(row.Iteration), plain(row.Subject), plain(short(row.Commit)), row.Size(), row.Score()}
		rows = append(rows, cells[:len(columns)])
	}
	return markdownTable(columns, rows)
}

func rejectedTable(rejected []Row) string {
	var rows [][]string
	for _, row := range rejected {
		rows = append(rows, []string{strconv.Itoa(row.Iteration), plain(row.Subject), plain(row.Why), code(row.Recover)})
	}
	return markdownTable([]string{"Iteration", "Subject", "Why", "To get it back"}, rows)
}

func checksTable(checks []Tally) string {
	var rows [][]string
	for _, t := range checks {
		rows = append(rows, []string{plain(t.Check), strconv.Itoa(t.Passed), strconv.Itoa(t.Failed), plain(t.Last)})
	}
	return markdownTable([]string{"Check", "Passed", "Failed", "Last result"}, rows)
}

// markdownTable keeps to the latest rows that fit. With no rows, there is no table.
func markdownTable(columns []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}

	body := ""
	leftOut := len(rows)
	for leftOut > 0 && len(body) < budget {
		leftOut--
		body = markdownRow(rows[leftOut]) + body
	}

	table := markdownRow(columns) + "|" + strings.Repeat(" --- |", len(columns)) + "\n" + body
	if leftOut > 0 {
		table += fmt.Sprintf("\n%s left out; %s.\n", text.Count(leftOut, "earlier row"), seeAll)
	}
	return table
}

func markdownRow(cells []string) string {
	return "| " + strings.Join(cells, " | ") + " |\n"
}
