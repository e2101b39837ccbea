package ship

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/flow/ship/backlog"
	"loopty/internal/flow/ship/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// A marker ends each of loopty's comments, and says which one it is. Comments cannot be told by their author,
// since loopty may share a person's login. Markers stay on the forge, so their words are a stored format.
func marker(words ...any) string {
	return markerStart + strings.TrimSpace(fmt.Sprintln(words...)) + " -->"
}

const markerStart = "<!-- loopty "

// parkedMarker names the note about the record's present parking.
func parkedMarker(r record) string {
	if r.Began == 0 {
		return marker("parked", text.Hash(r.Head), r.Parks)
	}
	return marker("parked", text.Hash(r.Head), r.Parks, r.Began)
}

// markerOf ignores strangers, who could otherwise silence a note or pass off a comment as answered.
func markerOf(c forge.Comment) string {
	last := text.LastLine(c.Body)
	if !c.Trusted || !strings.HasPrefix(last, markerStart) {
		return ""
	}
	return last
}

// The commands that a writer can give in a comment.
const (
	approveCommand = "/loopty approve"
	retryCommand   = "/loopty retry"
)

// retryPattern allows for words after the command, which are passed on to the agent.
var retryPattern = regexp.MustCompile(`(?i)^\s*/loopty\s+retry\b[\s.,:!]*`)

func isApproval(c forge.Comment) bool {
	return strings.EqualFold(strings.Join(strings.Fields(text.FirstLine(c.Body)), " "), approveCommand)
}

func isRetry(c forge.Comment) bool { return retryPattern.MatchString(c.Body) }

func isByBot(c forge.Comment) bool { return strings.HasSuffix(c.Author, "[bot]") }

// A conversation is a place where loopty talks with people: a ticket, a pull request or a thread.
type conversation struct {
	// comments is what has been said, oldest first.
	comments []forge.Comment
	// post adds a comment.
	post func(ctx context.Context, body string) error
}

// ticketConversation is where people answer while there is no pull request to talk on. It may be nil.
func ticketConversation(ctx context.Context, p *Project, item *backlog.Item, r record) (*conversation, error) {
	if r.Pull != 0 && p.hosted() {
		return nil, nil
	}
	return conversationOf(ctx, p, item, r)
}

// conversationOf reads the place where people talk about a run: its pull request, or else its ticket. It may be nil.
func conversationOf(ctx context.Context, p *Project, item *backlog.Item, r record) (*conversation, error) {
	hasPull := r.Pull != 0 && p.hosted()
	if tracker, isTicket := item.Source.(backlog.Tracker); isTicket && !hasPull {
		comments, err := tracker.Comments(ctx, item)
		post := func(ctx context.Context, body string) error { return tracker.Comment(ctx, item, body) }
		return &conversation{comments: comments, post: post}, err
	}

	number := cmp.Or(r.Pull, r.Issue)
	if number == 0 || !p.hosted() {
		return nil, nil
	}
	comments, err := p.host.Comments(ctx, number)
	return new(conversationOn(p, number, comments)), err
}

// conversationOn is the comments on one of the forge's issues or pull requests.
func conversationOn(p *Project, number int, comments []forge.Comment) conversation {
	post := func(ctx context.Context, body string) error { return p.host.Comment(ctx, number, body) }
	return conversation{comments: comments, post: post}
}

// find returns the place of loopty's comment with this marker, or -1.
func (c conversation) find(mark string) int {
	return slices.IndexFunc(c.comments, func(said forge.Comment) bool { return markerOf(said) == mark })
}

// below returns what was said after loopty's comment with this marker. Only that can be about the comment.
func (c conversation) below(mark string) []forge.Comment {
	i := c.find(mark)
	if i < 0 {
		return nil
	}
	return c.comments[i+1:]
}

// sayOnce posts a comment, unless one with its marker is there.
func (c conversation) sayOnce(ctx context.Context, mark, body string) error {
	if c.find(mark) >= 0 {
		return nil
	}
	return c.post(ctx, text.Clip(ui.Safe(body), maxPost)+"\n\n"+mark)
}

// gateToken names exactly what is approved.
func gateToken(name, commit, step string) string {
	return strings.TrimSpace(fmt.Sprintf("%s at %.12s %s", name, commit, step))
}

const gateNote = `loopty is waiting at the %s gate, on commit %.7s: %s.

Anyone with write access can comment ` + "`/loopty approve`" + `, or run %s.`

// gate passes once a person has approved this commit for this step, by `loopty approve` or by a comment.
func (l *landing) gate(ctx context.Context, name, step, why string) (stage.Verdict, error) {
	head := l.branch.head()
	token := gateToken(name, head, step)

	if err := l.claim.reload(ctx); err != nil || l.claim.get().Approved == token {
		return passed, err
	}
	if l.claim.get().Gate != token {
		if err := l.claim.note(ctx, func(r *record) { r.Gate = token }); err != nil {
			return passed, err
		}
	}

	onTicket, err := ticketConversation(ctx, l.project, l.latest, l.claim.get())
	if err != nil {
		return passed, err
	}

	talk := l.pull.conversation()
	var ticketComments []forge.Comment
	if onTicket != nil {
		talk = *onTicket
		ticketComments = onTicket.comments
	}

	mark := marker("gate", token)
	if slices.ContainsFunc(talk.below(mark), approves) {
		return passed, l.claim.note(ctx, func(r *record) { r.Approved = token })
	}

	command := "`loopty approve " + text.Quote(l.claim.id) + "`"
	if onTicket != nil || (l.project.hosted() && l.pull.state.Number != 0) {
		err := talk.sayOnce(ctx, mark, fmt.Sprintf(gateNote, name, head, text.Cell(why), command))
		if err := l.optional.excuse("the gate's note was not posted", err); err != nil {
			return passed, err
		}
	}
	return l.wait.forPerson("waiting at the "+name+" gate: "+why, "approve it with "+command, ticketComments)
}

func approves(c forge.Comment) bool { return c.Writer && markerOf(c) == "" && isApproval(c) }

// carryApproval extends an approval to merge over a clean merge of the base, which adds no work of the agent's.
// Without it, each item that merged would void the approvals of all the others.
func carryApproval(ctx context.Context, c *claim, from, to string) error {
	was := gateToken(beforeMerge, from, "")
	if r := c.get(); r.Gate != was && r.Approved != was {
		return nil
	}

	return c.noteThroughOutage(ctx, func(r *record) {
		if r.Approved == was {
			r.Approved = gateToken(beforeMerge, to, "")
		}
	})
}

// Approve opens the gate at which an item waits, for the commit that waits there, and names the gate.
func (p *Project) Approve(ctx context.Context, ref string) (job *Job, gate string, err error) {
	job, err = p.Prepare(ctx, ref, Options{})
	if err != nil {
		return nil, "", err
	}

	claim, err := openClaim(p, job.ID())
	if err != nil {
		return nil, "", err
	}

	gate = claim.get().Gate
	err = claim.update(ctx, func(r *record) error {
		if gate == "" || r.Gate != gate {
			return stage.Stopf(stage.Usage, "%s is not waiting at a gate", job.ID()).
				Hintf("`loopty list` shows what each item waits for")
		}

		r.Approved = gate
		if !r.live() {
			r.Waiting = "approved, and no worker has it"
			r.Seen = ""
		}
		return nil
	})
	return job, gate, err
}
