package ship

import (
	"loopty/internal/backlog"
	"loopty/internal/text"
)

// pullFacts is the data of the `pull-request` template.
type pullFacts struct {
	// ID and Title are the item's.
	ID    string
	Title string
	// Link is the line that names the item, and closes it where the forge can.
	Link string
	// Commits has the branch's subjects, oldest first.
	Commits []string
}

// description is the text of a new pull request.
func (l *landing) description() (string, error) {
	subjects, err := l.branch.tree.Log("%s", "--reverse", "--no-merges", l.project.base()+"..HEAD")
	if err != nil {
		return "", err
	}

	item := l.ticket.item
	facts := pullFacts{ID: item.ID(), Title: titleOf(item), Link: closingLine(l.project, item)}
	for _, subject := range subjects {
		facts.Commits = append(facts.Commits, text.Cell(subject))
	}
	return l.runner.Template("pull-request", Prompt("pull-request"), facts)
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
