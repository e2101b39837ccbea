package report

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/stage"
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
	counts := fmt.Sprintf("%s %s: %d landed, %d rejected.", r.verdict, r.totals.Rounds(), len(r.Landed), len(r.Rejected))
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

	var landed, rejected, goals [][]string
	columns := []string{"Iteration", "Subject", "Commit", "Size"}
	if r.Metric != nil {
		columns = append(columns, "Metric")
	}
	for _, row := range r.Landed {
		commit := plain(text.ShortCommit(row.Commit))
		cells := []string{strconv.Itoa(row.Iteration), plain(row.Subject), commit, row.Size, row.Score()}
		landed = append(landed, cells[:len(columns)])
	}
	for _, row := range r.Rejected {
		cells := []string{strconv.Itoa(row.Iteration), plain(row.Subject), plain(row.Why), code(row.Recover)}
		rejected = append(rejected, cells)
	}

	const mostGoals = 20
	for _, g := range r.EarlierGoals[max(len(r.EarlierGoals)-mostGoals, 0):] {
		title := plain(text.Line(strings.TrimLeft(g.Goal, "# "), 80))
		goals = append(goals, []string{title, g.Span(), strconv.Itoa(g.Landed)})
	}

	// A description may have sections, so it follows the lines that have no heading.
	return r.page([]string{r.opening(), counts, r.Unchecked, plain(r.Progress()), pull, r.details()},
		section("What landed", markdownTable(landed, columns...)),
		section("What was rejected", markdownTable(rejected, "Iteration", "Subject", "Why", "To get it back")),
		r.checksSection(),
		section("Spend", spend),
		section("Earlier goals", markdownTable(goals, "Goal", "Iterations", "Landed")))
}

// ForReviewers is Markdown less what only the run's owner needs, such as rejected tries and the spend.
func (r Report) ForReviewers() string {
	return r.page([]string{r.Story(), r.Unchecked}, r.checksSection())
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
	criteria := section("Criteria", markdownTable(rows, "Criterion", "Commit"))
	return strings.TrimSpace(text.Clip(r.Description, budget) + "\n\n" + criteria)
}

// section puts a heading over a body. An empty body gets no section.
func section(heading, body string) string {
	if body == "" {
		return ""
	}
	return "## " + heading + "\n\n" + body + "\n"
}

func (r Report) checksSection() string {
	var rows [][]string
	for _, t := range r.Checks {
		rows = append(rows, []string{plain(t.Check), strconv.Itoa(t.Passed), strconv.Itoa(t.Failed), plain(t.Last)})
	}
	return section("Checks", markdownTable(rows, "Check", "Passed", "Failed", "Last result"))
}

// markdownTable keeps to the latest rows that fit. With no rows, there is no table.
func markdownTable(rows [][]string, columns ...string) string {
	if len(rows) == 0 {
		return ""
	}
	row := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

	body := ""
	leftOut := len(rows)
	for leftOut > 0 && len(body) < budget {
		leftOut--
		body = row(rows[leftOut]) + body
	}

	table := row(columns) + "|" + strings.Repeat(" --- |", len(columns)) + "\n" + body
	if leftOut > 0 {
		table += fmt.Sprintf("\n%s left out; %s.\n", text.Count(leftOut, "earlier row"), seeAll)
	}
	return table
}

// Caveats is what a reader should know before trusting the work. Each is one item of a Markdown list.
// ship stores them in a claim, since only the clone that did some work has the journal of it.
type Caveats struct {
	Notes    []string `json:"notes,omitempty"`
	Problems []string `json:"problems,omitempty"`
	Tests    []string `json:"tests,omitempty"`
	Minor    []string `json:"minor,omitempty"`
}

// Caveats gathers them from the report.
func (r Report) Caveats() (c Caveats) {
	for _, note := range r.ForTheUser {
		c.Notes = append(c.Notes, fmt.Sprintf("Iteration %d: %s", note.Iteration, withCode(note.Text)))
	}

	for _, p := range r.Problems {
		item := plain(p.Text)
		if p.Iteration != nil {
			item = fmt.Sprintf("Iteration %d: %s", *p.Iteration, item)
		}
		if p.Output != "" {
			item += "\n\n" + text.Fence(p.Output) + "\n"
		}
		c.Problems = append(c.Problems, item)
	}

	for _, remark := range r.Tests {
		c.Tests = append(c.Tests, withCode(remark))
	}
	for _, finding := range r.MinorFindings {
		c.Minor = append(c.Minor, withCode(finding))
	}
	return c
}

// With adds those of more that are new.
func (c Caveats) With(more Caveats) Caveats {
	return Caveats{
		Notes:    withNew(c.Notes, more.Notes...),
		Problems: withNew(c.Problems, more.Problems...),
		Tests:    withNew(c.Tests, more.Tests...),
		Minor:    withNew(c.Minor, more.Minor...),
	}
}

// withNew appends the items that the list does not have yet.
func withNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Markdown has a section for each kind of which there are any.
func (c Caveats) Markdown() string {
	// Of the notes it is the latest that matter most, so they come first.
	notes := slices.Clone(c.Notes)
	slices.Reverse(notes)

	return section("For you", bullets(notes, budget/3)) +
		section("Open problems", bullets(c.Problems, budget)) +
		section("Tests", bullets(c.Tests, budget/3)) +
		section("Minor findings", bullets(c.Minor, budget/3))
}

// bullets keeps to the first items that fit in room.
func bullets(items []string, room int) string {
	var list strings.Builder
	for i, item := range items {
		if list.Len() > room {
			fmt.Fprintf(&list, "- And %d more; %s.\n", len(items)-i, seeAll)
			break
		}
		list.WriteString("- " + strings.ReplaceAll(item, "\n", "\n  ") + "\n")
	}
	return list.String()
}

// proofs says what each unusual way of showing a failure means for a reader.
var proofs = map[stage.Proof]string{
	stage.ExitStatusProof: "This has the weaker proof. The tests' output could not be read, so only their exit status " +
		"shows that they failed without the change. A reviewer confirmed that it was the right failure.",
	stage.OldFailureProof: "A test that was red already is the reproduction, as a reviewer confirmed.",
}

// testRemarks names each change to the tests that needed a reviewer, each unusual proof, and each check that was
// left out.
func testRemarks(entries []stage.Entry) (remarks []string) {
	for _, change := range stage.TestChanges(entries...) {
		remarks = withNew(remarks, line("A reviewer accepted this change: "+change))
	}

	for _, e := range entries {
		if e.Failed().Result != "" && !e.Landed() {
			continue
		}

		dropped := slices.Clone(e.DroppedChecks)
		for _, v := range e.Verdicts {
			if said := proofs[v.Proof]; said != "" {
				remarks = withNew(remarks, said)
			}
			for _, command := range v.Dropped {
				dropped = append(dropped, command+" failed before any change")
			}
		}
		for _, why := range dropped {
			remarks = withNew(remarks, line("This check was left out: "+why))
		}
	}
	return remarks
}
