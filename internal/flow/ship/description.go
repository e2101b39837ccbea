package ship

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/backlog"
	journal "loopty/internal/record"
	"loopty/internal/stage"
	"loopty/internal/text"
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
	// Replies has what writers have answered, a line for each.
	Replies []string
	// Commits has the branch's subjects, oldest first.
	Commits []string
	// Head is the commit that passed the commands in Verify.
	Head   string
	Verify []string
}

// account returns what a pull request says of the work: the flow's own description, or else the journal's.
func account(description string, entries []stage.Entry) (summary, decisions string) {
	const limit = 8 << 10

	var attempts, decided []string
	for _, e := range entries {
		if e.Outcome != stage.Kept && e.Outcome != stage.Carried {
			continue
		}

		attempts = append(attempts, agentsSummary(e))
		if section, _ := journal.Section(e.Body, "Decisions"); !isNone(section) {
			decided = append(decided, section)
		}
	}

	// The pull request has the title already.
	if strings.HasPrefix(description, "# ") {
		_, description, _ = strings.Cut(description, "\n")
	}

	summary = cmp.Or(strings.TrimSpace(description), paragraphs(attempts))
	return text.Clip(summary, limit), text.Clip(paragraphs(decided), limit)
}

// agentsSummary is the wrap-up's account of an entry, or else the words that the journal quotes from the agent.
func agentsSummary(e stage.Entry) string {
	e.Body = agentsWords(e)
	summary := journal.SummaryOf(e)
	if _, wrappedUp := journal.Section(e.Body, "Decisions"); wrappedUp {
		return summary
	}

	var quoted strings.Builder
	for line := range strings.Lines(summary) {
		if words, isQuoted := strings.CutPrefix(line, "> "); isQuoted {
			quoted.WriteString(words)
		}
	}
	return cmp.Or(strings.TrimSpace(quoted.String()), summary)
}

func isNone(section string) bool {
	return slices.Contains([]string{"", "none", "nothing", "n/a"}, strings.ToLower(strings.Trim(section, " .-*_()\n")))
}

func paragraphs(texts []string) string {
	return strings.Join(slices.Compact(slices.DeleteFunc(texts, isNone)), "\n\n")
}

// closingWords matches what would have the forge close an issue. Its second group is the issue.
var closingWords = regexp.MustCompile(`(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+)(\S*#\d+|https?://\S+\d)`)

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
	facts := pullFacts{
		ID:        item.ID(),
		Title:     titleOf(item),
		Link:      closingLine(l.project, item),
		Summary:   defuse(r.Summary),
		Decisions: defuse(r.Decisions),
		Head:      text.ShortCommit(head),
	}

	for _, said := range r.Replies {
		facts.Replies = append(facts.Replies, defuse(text.Cell(said.note())))
	}
	for _, subject := range subjects {
		facts.Commits = append(facts.Commits, defuse(text.Cell(subject)))
	}
	for _, command := range l.verifier.commands {
		facts.Verify = append(facts.Verify, text.Line(l.project.login.Redact(l.branch.safe(command)), 500))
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
