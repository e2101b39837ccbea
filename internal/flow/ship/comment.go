package ship

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/backlog"
	"loopty/internal/forge"
	"loopty/internal/text"
)

// A marker ends each of loopty's comments, and says which one it is. Comments cannot be told by their author,
// since loopty may share a person's login. Markers stay on the forge, so their words are a stored format.
func marker(words ...any) string {
	return markerStart + strings.TrimSpace(fmt.Sprintln(words...)) + " -->"
}

const markerStart = "<!-- loopty "

// parkedMarker names the note about the record's present parking.
func parkedMarker(r record) string { return marker("parked", text.Hash(r.Head), r.Parks) }

// markerOf ignores strangers, who could otherwise silence a note or pass off a comment as answered.
func markerOf(c forge.Comment) string {
	last := text.LastLine(c.Body)
	if !c.Trusted || !strings.HasPrefix(last, markerStart) {
		return ""
	}
	return last
}

func isCommand(c forge.Comment) bool {
	return strings.EqualFold(strings.Join(strings.Fields(text.FirstLine(c.Body)), " "), "/loopty approve")
}

// A conversation is a place where loopty talks with people: a ticket, a pull request or a thread.
type conversation struct {
	// comments is what has been said, oldest first.
	comments []forge.Comment
	// post adds a comment.
	post  func(ctx context.Context, body string) error
	login forge.Login
}

// ticketConversation is where people answer while there is no pull request. It is nil unless the item is an issue.
func ticketConversation(ctx context.Context, p *Project, item *backlog.Item, r record) (*conversation, error) {
	issues, ok := item.Source.(*backlog.Issues)
	if !ok || r.Pull != 0 {
		return nil, nil
	}

	number, _ := strconv.Atoi(item.Name)
	comments, err := issues.Host.Comments(ctx, number)
	if err != nil {
		return nil, err
	}

	post := func(ctx context.Context, body string) error { return issues.Host.Comment(ctx, number, body) }
	return &conversation{comments: comments, post: post, login: p.login}, nil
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
	return c.post(ctx, text.Clip(c.login.Redact(body), maxPost)+"\n\n"+mark)
}
