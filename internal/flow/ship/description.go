package ship

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/command/report"
	"loopty/internal/flow/ship/backlog"
	"loopty/internal/journal"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// pullFacts is the data of the `pull-request` template.
type pullFacts struct {
	// ID and Title are the item's.
	ID    string
	Title string
	// Link is the line that names the item, and closes it where the forge can.
	Link string
	// Summary and Decisions are from the run's journal.
	Summary   string
	Decisions string
	// Caveats has the report's sections on notes for the user, open problems, changed tests and minor findings.
	Caveats string
	// Replies has what writers have answered, a line for each.
	Replies []string
	// Commits has the branch's subjects, oldest first.
	Commits []string
	// Head is the commit that the commands in Verify have judged, and Result is what they made of it.
	Head   string
	Verify []string
	Result string
}

// decisionsIn gathers what the wrap-ups say was decided.
func decisionsIn(entries []stage.Entry) string {
	var decided []string
	for _, e := range entries {
		section, _ := journal.Section(e.Body, "Decisions")
		if (e.Outcome == stage.Kept || e.Outcome == stage.Carried) && !journal.IsNothing(section) {
			decided = append(decided, section)
		}
	}
	return text.Clip(strings.Join(slices.Compact(decided), "\n\n"), 8<<10)
}

// closingWords matches what would have the forge close an issue. Its second group is the issue.
var closingWords = regexp.MustCompile(
	`(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+)([\w./-]*#\d+|https?://\S+\d)`)

// defuse keeps an agent's words from closing an issue, or from hiding what follows them.
func defuse(words string) string {
	return strings.ReplaceAll(closingWords.ReplaceAllString(words, "$1`$2`"), "<!--", "&lt;!--")
}

// loopty's part of a description stands between two markers, so that people can add to it above and below.
// The first names the commit that is described.
var ownPart = regexp.MustCompile(`(?s)<!-- loopty describes (\w+) -->.*?<!-- loopty end -->`)

func markOwnPart(head, description string) string {
	description = text.Clip(strings.TrimSpace(description), maxPost/2)
	return marker("describes", head) + "\n" + description + "\n" + marker("end")
}

// isOutdated reports whether a description has a part of loopty's that is about another commit.
func isOutdated(description, head string) bool {
	found := ownPart.FindStringSubmatch(description)
	return found != nil && found[1] != head
}

// description is loopty's part of the pull request's text, for the branch's head.
func (l *landing) description() (string, error) {
	subjects, err := l.branch.tree.Log("%s", "--reverse", "--no-merges", l.project.base()+"..HEAD")
	if err != nil {
		return "", err
	}

	item, r, head := l.ticket.item, l.claim.get(), l.branch.head()
	var caveats report.Caveats
	for _, worker := range slices.Sorted(maps.Keys(r.Caveats)) {
		caveats = caveats.With(r.Caveats[worker])
	}

	facts := pullFacts{
		ID:        item.ID(),
		Title:     titleOf(item),
		Link:      closingLine(l.project, item),
		Summary:   defuse(r.Summary),
		Decisions: defuse(r.Decisions),
		Caveats:   defuse(caveats.Markdown()),
		Head:      text.ShortCommit(head),
		Result:    defuse(text.Cell(ui.Safe(l.proof.Result))),
	}

	for _, said := range r.Replies {
		facts.Replies = append(facts.Replies, defuse(text.Cell(said.note())))
	}
	for _, subject := range subjects {
		facts.Commits = append(facts.Commits, defuse(text.Cell(subject)))
	}
	for _, command := range l.runner.Checked().Commands {
		facts.Verify = append(facts.Verify, text.Line(ui.Safe(command), 500))
	}

	description, err := l.runner.Template("pull-request", Prompt("pull-request"), facts)
	return markOwnPart(head, description), err
}

// closingLine names an item in the shortest way that the project's forge understands.
func closingLine(p *Project, item *backlog.Item) string {
	issues, isIssue := item.Source.(*backlog.Issues)

	switch {
	case item.Path != "":
		return "Closes " + text.Cell(item.Path)
	case !isIssue || issues.Site != p.site.String():
		return "Closes " + item.URL
	case issues.Host.Repo != p.Repo:
		return "Closes " + issues.Host.Repo + "#" + item.Name
	}
	return "Closes #" + item.Name
}
