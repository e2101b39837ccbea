package backlog

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"

	"loopty/internal/forge"
)

// Jira's markup has no hidden comments and takes two hyphens for a dash, so loopty's marker stands in brackets there.
var (
	hiddenMarker = lazy(`<!-- (loopty .*) -->\z`)
	shownMarker  = lazy(`(?m)^\((loopty .*)\)\s*\z`)
	fenceLine    = lazy("(?m)^```+$")
	codeSpan     = lazy("`([^`\n]+)`")
)

// A jiraUser has an AccountID on Cloud, and a Name on Data Center.
type jiraUser struct {
	AccountID   string
	Name        string
	DisplayName string
}

func (u jiraUser) id() string { return cmp.Or(u.AccountID, u.Name) }

type jiraComment struct {
	ID     string
	Body   string
	Author jiraUser
}

// latestComments returns them oldest first.
func (j *Jira) latestComments(ctx context.Context, item *Item) ([]jiraComment, error) {
	var reply struct{ Comments []jiraComment }
	err := j.API.Get(ctx, "/issue/"+item.Name+"/comment?orderBy=-created&maxResults=100", &reply)

	slices.Reverse(reply.Comments)
	return reply.Comments, err
}

// Discussion returns the latest comments, if the source is set to pass them on.
func (j *Jira) Discussion(ctx context.Context, item *Item) (said []string, err error) {
	if !j.PassComments {
		return nil, nil
	}

	comments, err := j.latestComments(ctx, item)
	for _, c := range comments {
		said = append(said, c.Author.DisplayName+": "+c.Body)
	}
	return said, err
}

// Comments counts as a writer anyone who could be assigned the ticket, which a customer or a visitor cannot.
func (j *Jira) Comments(ctx context.Context, item *Item) ([]forge.Comment, error) {
	latest, err := j.latestComments(ctx, item)
	if err != nil || len(latest) == 0 {
		return nil, err
	}

	var self jiraUser
	if err := j.API.Get(ctx, "/myself", &self); err != nil {
		return nil, err
	}

	var comments []forge.Comment
	writers := map[string]bool{"": false} // An anonymous author has no id.
	for _, c := range latest {
		author := c.Author.id()
		if _, asked := writers[author]; !asked {
			writers[author], err = j.assignable(ctx, item, c.Author)
			if err != nil {
				return nil, err
			}
		}

		comments = append(comments, forge.Comment{
			ID:      c.ID,
			Author:  c.Author.DisplayName,
			Body:    shownMarker().ReplaceAllString(c.Body, "<!-- $1 -->"),
			Writer:  writers[author],
			Trusted: writers[author] || (author != "" && author == self.id()),
		})
	}
	return comments, nil
}

func (j *Jira) assignable(ctx context.Context, item *Item, u jiraUser) (bool, error) {
	query := url.Values{"issueKey": {item.Name}, "username": {u.Name}}
	if u.AccountID != "" {
		query = url.Values{"issueKey": {item.Name}, "accountId": {u.AccountID}}
	}

	var found []jiraUser
	err := j.API.Get(ctx, "/user/assignable/search?"+query.Encode(), &found)
	if isRefusal(err) {
		return false, nil
	}
	return slices.ContainsFunc(found, func(other jiraUser) bool { return other.id() == u.id() }), err
}

// Comment turns the little Markdown that loopty writes into Jira's markup.
func (j *Jira) Comment(ctx context.Context, item *Item, body string) error {
	body = hiddenMarker().ReplaceAllString(body, "($1)")
	body = fenceLine().ReplaceAllString(body, "{noformat}")
	body = codeSpan().ReplaceAllString(body, "{{$1}}")

	comment := struct {
		Body string `json:"body"`
	}{body}
	return j.API.Call(ctx, http.MethodPost, "/issue/"+item.Name+"/comment", comment, nil)
}
