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
	post  func(ctx context.Context, body string) error
	login forge.Login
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
		return &conversation{comments: comments, post: post, login: p.login}, err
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
	return conversation{comments: comments, post: post, login: p.login}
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
