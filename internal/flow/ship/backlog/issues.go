package backlog

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/flow/ship/forge"
	"loopty/internal/flow/ship/forge/rest"
)

// Issues is the issues of a GitHub or Gitea repository that have a label.
type Issues struct {
	// Spec may have no Label. An issue can then be named, but none is listed.
	Spec Spec
	Host *forge.Host
}

type issue struct {
	Number int
	Title  string
	Body   string
	State  string
	URL    string `json:"html_url"`
	Labels []forge.Label
	// Pull is set for a pull request, which the forges list among the issues.
	Pull         *struct{} `json:"pull_request"`
	Dependencies struct {
		Total int `json:"total_blocked_by"`
	} `json:"issue_dependencies_summary"`
}

// Name is the source's part of an id.
func (s *Issues) Name() string { return s.Spec.Name }

// Match takes #12, owner/repo#12 or the issue's URL.
func (s *Issues) Match(ref string) string {
	for _, prefix := range []string{"#", s.Host.Repo + "#", s.Spec.URL + "/" + s.Host.Repo + "/issues/"} {
		rest, hasPrefix := strings.CutPrefix(strings.ToLower(ref), strings.ToLower(prefix))

		if number := firstSegment(rest); hasPrefix && isNumber(number) {
			return strings.TrimLeft(number, "0")
		}
	}
	return ""
}

// firstSegment drops what may follow a ticket's name in its URL.
func firstSegment(s string) string { return s[:strings.IndexAny(s+"/", "/#?")] }

// List returns the issues that have the label.
func (s *Issues) List(ctx context.Context, closed bool) ([]*Item, error) {
	if s.Spec.Label == "" {
		return nil, nil
	}

	query := url.Values{"labels": {s.Spec.Label}, "state": {"open"}, "sort": {"created"}, "direction": {"asc"}}
	if closed {
		query.Set("state", "all")
	}

	issues, err := forge.All[issue](ctx, s.Host, "/issues", query)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(issues, func(a, b issue) int { return cmp.Compare(a.Number, b.Number) })

	var items []*Item
	for _, raw := range issues {
		// Gitea returns every issue for a label that it does not know.
		_, labeled := forge.FindLabel(raw.Labels, s.Spec.Label)
		if !labeled || raw.Pull != nil {
			continue
		}

		item, err := s.item(ctx, raw)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}

	slices.SortStableFunc(items, func(a, b *Item) int { return cmp.Compare(a.rank, b.rank) })
	return items, nil
}

// Get reads one issue. A pull request can be depended on, but is no work item.
func (s *Issues) Get(ctx context.Context, name string) (*Item, error) {
	// The reply is kept, since a queue reads every closed dependency at every poll.
	var raw issue
	request := rest.Request{Method: http.MethodGet, Path: s.Host.Path("/issues/%s", name), Out: &raw, Keep: true}

	_, err := s.Host.API.Do(ctx, request)
	if status := rest.Status(err); status == http.StatusNotFound || status == http.StatusGone {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	// The reply may follow a redirect to another repository, where the number is another.
	if strconv.Itoa(raw.Number) != name {
		moved := &Item{Source: s, Name: name, Title: raw.Title, URL: raw.URL, Closed: raw.State == "closed"}
		moved.Problems = []string{"it has moved to " + raw.URL}
		return moved, nil
	}
	return s.item(ctx, raw)
}

func (s *Issues) item(ctx context.Context, raw issue) (*Item, error) {
	body := strings.ReplaceAll(raw.Body, "\r\n", "\n")
	item := &Item{
		Source: s,
		Name:   strconv.Itoa(raw.Number),
		Title:  raw.Title,
		Body:   body,
		URL:    raw.URL,
		Closed: raw.State == "closed",
		Needs:  dependsOn(body),
	}

	for _, label := range raw.Labels {
		item.Labels = append(item.Labels, label.Name)
	}
	item.readLabels()
	item.checkText()
	item.PassComments = s.Spec.Comments
	if raw.Pull != nil {
		item.Problems = append(item.Problems, "it is a pull request, not an issue")
	}

	if raw.Dependencies.Total == 0 || item.Closed {
		return item, nil
	}

	blockers, err := forge.All[issue](ctx, s.Host, fmt.Sprintf("/issues/%d/dependencies/blocked_by", raw.Number), nil)
	if isRefusal(err) {
		item.Problems = append(item.Problems, "the issues that block it cannot be read: "+err.Error())
		return item, nil
	}

	for _, blocker := range blockers {
		item.Needs = append(item.Needs, Need{Ref: blocker.URL, Met: blocker.State == "closed"})
	}
	return item, err
}

func numberOf(item *Item) int {
	number, _ := strconv.Atoi(item.Name) // An issue's name is nothing else.
	return number
}

// Comments returns the issue's conversation.
func (s *Issues) Comments(ctx context.Context, item *Item) ([]forge.Comment, error) {
	return s.Host.Comments(ctx, numberOf(item))
}

// Comment adds to it.
func (s *Issues) Comment(ctx context.Context, item *Item, body string) error {
	return s.Host.Comment(ctx, numberOf(item), body)
}

// Label adds or removes a label.
func (s *Issues) Label(ctx context.Context, item *Item, name string, on bool) error {
	if on {
		return s.Host.AddLabel(ctx, numberOf(item), name)
	}
	return s.Host.RemoveLabel(ctx, numberOf(item), name)
}

// Close closes the issue.
func (s *Issues) Close(ctx context.Context, item *Item) error {
	return s.Host.CloseIssue(ctx, numberOf(item))
}
