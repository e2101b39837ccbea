package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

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

// Markdown is the whole report, as `loopty report` prints it and report.md holds it.
func (r Report) Markdown() string {
	iterations := text.Count(r.Iterations, "iteration")
	counts := fmt.Sprintf("%s %s: %d landed, %d rejected.", r.verdict, iterations, len(r.Landed), len(r.Rejected))
	if r.Metric != nil {
		counts += fmt.Sprintf(" Metric: %s.", r.Metric)
	}

	pull := ""
	if r.PullRequest != nil {
		pull = "The pull request is " + *r.PullRequest
	}

	spend := r.Spend() + "\n"
	if a := r.account; a.Estimated != "" {
		spend += fmt.Sprintf("\n- Estimate: %s\n- Measured: %s\n", a.Estimated, a.Measured)
	}

	// A description may have sections, so it follows the lines that have no heading.
	return r.page([]string{r.opening(), counts, r.Unchecked, plain(r.Progress()), pull, r.details()},
		section("What landed", landedTable(r.Landed, r.Metric != nil)),
		section("What was rejected", rejectedTable(r.Rejected)),
		section("Checks", checksTable(r.Checks)),
		section("Spend", spend),
		section("Earlier goals", goalsTable(r.EarlierGoals)))
}

// ForReviewers is Markdown less what only the run's owner needs, such as rejected tries and the spend.
func (r Report) ForReviewers() string {
	return r.page([]string{r.Story(), r.Unchecked}, section("Checks", checksTable(r.Checks)))
}

// page is the title, the opening paragraphs, the caveats and further sections.
func (r Report) page(opening []string, sections ...string) string {
	page := "# " + plain(r.Title()) + "\n\n"
	for _, paragraph := range opening {
		if paragraph = strings.TrimSpace(paragraph); paragraph != "" {
			page += paragraph + "\n\n"
		}
	}
	return strings.TrimSpace(page+r.Caveats().Markdown()+strings.Join(sections, "")) + "\n"
}

// Story says in Markdown what was built.
func (r Report) Story() string { return strings.TrimSpace(r.opening() + "\n\n" + r.details()) }

// opening is the reviewer's words and then the agents' own, unless those would only repeat the flow's description.
func (r Report) opening() string {
	var paragraphs []string
	if r.Opening != "" {
		paragraphs = append(paragraphs, "**Reviewer:** "+withCode(r.Opening))
	}
	if r.Description == "" {
		paragraphs = append(paragraphs, asParagraph(r.Summary))
	}
	return strings.Join(paragraphs, "\n\n")
}

// details is the flow's description with the criteria, or "" if there is none.
func (r Report) details() string {
	var rows [][]string
	for _, c := range r.account.Criteria {
		rows = append(rows, []string{plain(line(c.Text)), plain(line(c.Commits))})
	}
	criteria := section("Criteria", markdownTable([]string{"Criterion", "Commit"}, rows))
	return strings.TrimSpace(text.Clip(r.Description, budget) + "\n\n" + criteria)
}

// section puts a heading over a body. An empty body gets no section.
func section(heading, body string) string {
	if body == "" {
		return ""
	}
	return "## " + heading + "\n\n" + body + "\n"
}

func goalsTable(goals []EarlierGoal) string {
	const mostShown = 20

	var rows [][]string
	for _, g := range goals[max(len(goals)-mostShown, 0):] {
		rows = append(rows, []string{plain(text.Line(strings.TrimLeft(g.Goal, "# "), 80)), g.Span(), strconv.Itoa(g.Landed)})
	}
	return markdownTable([]string{"Goal", "Iterations", "Landed"}, rows)
}

func landedTable(landed []Row, withMetric bool) string {
	columns := []string{"Iteration", "Subject", "Commit", "Size"}
	if withMetric {
		columns = append(columns, "Metric")
	}

	var rows [][]string
	for _, row := range landed {
		commit := plain(text.ShortCommit(row.Commit))
		cells := []string{strconv.Itoa(row.Iteration), plain(row.Subject), commit, row.Size(), row.Score()}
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
