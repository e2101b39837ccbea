package ship

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/command/report"
	"loopty/internal/flow/ship/backlog"
	"loopty/internal/flow/ship/forge"
	"loopty/internal/journal"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// maxPost is under GitHub's limit on a comment or a description.
const maxPost = 60 << 10

// A pullRequest is a job's on its forge. Its number is kept in the claim.
type pullRequest struct {
	project *Project
	claim   *claim
	forge   forge.Forge
	// state is what the last poll said. Its Number is 0 while there is no pull request.
	state forge.Pull
}

func (p *pullRequest) merged() bool { return p.state.State == forge.Merged }

// hosted is for the calls that answer what no local poll reports: a draft, a thread, a job or the forge's own rules.
func (p *pullRequest) hosted() forge.Hosted { return p.project.host.Forge() }

// poll reads the pull request, if there is one. It finds even one that a worker opened as it died.
func (p *pullRequest) poll(ctx context.Context) error {
	r, branch := p.claim.get(), p.project.proposal(p.claim.id)
	if r.Pull == 0 && r.Head == "" {
		return nil
	}

	if r.Pull == 0 {
		number, err := p.forge.Find(ctx, branch, r.Head)
		if err != nil || number == 0 {
			return err
		}
		if err := p.claim.note(ctx, func(r *record) { r.Pull = number }); err != nil {
			return err
		}
	}

	state, err := p.forge.Poll(ctx, branch, p.claim.get().Pull)
	if err != nil {
		return err
	}

	p.state = state
	return nil
}

// disarm turns auto-merge off, or the forge would merge the next commit with nobody having seen it green.
func (p *pullRequest) disarm(ctx context.Context) error {
	if !p.state.AutoMerge {
		return nil
	}
	return p.hosted().AutoMerge(ctx, p.state, "")
}

// conversation is the comments on the pull request as a whole, as of the last poll.
func (p *pullRequest) conversation() conversation {
	return conversationOn(p.project, p.state.Number, p.state.Comments)
}

// optionalCalls keep people informed. The work can merge without them, so a refusal is only a warning.
type optionalCalls struct {
	host *forge.Host
	warn func(format string, args ...any)
	// refused has what has been warned of.
	refused map[string]bool
}

func newOptionalCalls(p *Project, warn func(format string, args ...any)) optionalCalls {
	return optionalCalls{host: p.host, warn: warn, refused: map[string]bool{}}
}

// excuse turns a refusal into a warning. It returns any other error, such as an outage.
func (c optionalCalls) excuse(what string, err error) error {
	if !isReason(err, stage.Usage) {
		return err
	}

	if !c.refused[what] {
		c.refused[what] = true
		c.warn("%s: %v", what, err)
	}
	return nil
}

// present gives an open pull request its labels and reviewers.
// If loopty's part of the description is about an older commit, describe writes it anew.
func (c optionalCalls) present(
	ctx context.Context, pull forge.Pull, describe func() (string, error), s PullSettings,
) error {
	const outdated = "the description was not brought up to date"
	if isOutdated(pull.Body, pull.Head) && !c.refused[outdated] {
		part, err := describe()
		if err != nil {
			return err
		}

		err = c.host.Describe(ctx, pull.Number, ownPart.ReplaceAllLiteralString(pull.Body, part))
		if err := c.excuse(outdated, err); err != nil {
			return err
		}
	}

	for _, label := range s.Labels {
		if err := c.excuse("--pr-label "+label, c.host.AddLabel(ctx, pull.Number, label)); err != nil {
			return err
		}
	}

	// One at a time, since the forge refuses them all for one that it does not accept.
	for _, reviewer := range s.Reviewers {
		if err := c.excuse("--pr-reviewer "+reviewer, c.host.RequestReview(ctx, pull.Number, reviewer)); err != nil {
			return err
		}
	}
	return nil
}

// A Proposal is a branch that another flow has finished, and wants a pull request for.
type Proposal struct {
	Branch      string
	Title       string
	Description string
	// Item refers to the backlog item that the branch was built for, or is "".
	Item     string
	Settings PullSettings
	// Warn writes a warning for the user.
	Warn func(format string, args ...any)
}

// CanOpenPull fails unless there is a forge and a token for it.
func (p *Project) CanOpenPull(ctx context.Context) error {
	if p.Forge == "local" {
		return stage.Stopf(stage.Usage, "a pull request needs a remote on GitHub or Gitea").
			Hintf("add one with `git remote add origin URL`, and set `forge:` in .loopty/config.yaml")
	}
	return p.reach(ctx, true)
}

// OpenPull pushes a finished branch and returns its pull request's URL. It neither merges nor forces.
// It comes after CanOpenPull, which also finds the fork.
func (p *Project) OpenPull(ctx context.Context, proposal Proposal) (url string, err error) {
	err = persist(ctx, p.login, func() error {
		pull, err := p.propose(ctx, proposal)
		url = pull.URL
		return err
	})
	return url, err
}

func (p *Project) propose(ctx context.Context, proposal Proposal) (forge.Pull, error) {
	description := defuse(ui.Safe(proposal.Description))
	if proposal.Item != "" {
		item, err := p.Find(ctx, proposal.Item)
		if err != nil {
			return forge.Pull{}, err
		}
		description = closingLine(p, item) + "\n\n" + description
	}

	head := p.repo.Resolve("refs/heads/" + proposal.Branch)
	if err := p.shared.Push(ctx, head, proposal.Branch); err != nil {
		return forge.Pull{}, err
	}

	pulls := p.host.Forge()
	branch := forge.Branch{Owner: p.owner, Name: proposal.Branch, Base: p.Into}
	part := markOwnPart(head, description)

	number, err := pulls.Find(ctx, branch, head)
	if err == nil && number == 0 {
		number, err = pulls.Create(ctx, branch, text.Line(proposal.Title, 200), part, false)
	}
	if err != nil {
		return forge.Pull{}, err
	}

	pull, err := pulls.Poll(ctx, branch, number)
	if err != nil {
		return pull, err
	}
	pull.Head = head // The forge may not have seen the push yet.

	describe := func() (string, error) { return part, nil }
	return pull, newOptionalCalls(p, proposal.Warn).present(ctx, pull, describe, proposal.Settings)
}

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

	item, r, head := l.latest, l.claim.get(), l.branch.head()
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
	case !isIssue || issues.Spec.URL != p.site.String():
		return "Closes " + item.URL
	case issues.Host.Repo != p.Repo:
		return "Closes " + issues.Host.Repo + "#" + item.Name
	}
	return "Closes #" + item.Name
}
