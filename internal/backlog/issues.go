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

	"loopty/internal/forge"
	"loopty/internal/rest"
)

// Issues is the issues of a GitHub or Gitea repository that have a label.
type Issues struct {
	Title, Site string
	// With no Filter, an issue can be named but none is listed.
	Filter   string
	Comments bool
	Host     *forge.Host
}

type label struct {
	ID   int64
	Name string
}

type issue struct {
	Number             int
	Title, Body, State string
	URL                string `json:"html_url"`
	Labels             []label
	Pull               *struct{} `json:"pull_request"`
	Dependencies       struct {
		Total int `json:"total_blocked_by"`
	} `json:"issue_dependencies_summary"`
}

// Name is the source's part of an id.
func (s *Issues) Name() string { return s.Title }

// Match takes #12, owner/repo#12 or the issue's URL.
func (s *Issues) Match(ref string) string {
	for _, prefix := range []string{"#", s.Host.Repo + "#", s.Site + "/" + s.Host.Repo + "/issues/"} {
		if number, ok := strings.CutPrefix(strings.ToLower(ref), strings.ToLower(prefix)); ok {
			if number = number[:strings.IndexAny(number+"/", "/#?")]; isNumber(number) {
				return strings.TrimLeft(number, "0")
			}
		}
	}
	return ""
}

// List filters by label again, because Gitea returns every issue for a label that it does not know.
func (s *Issues) List(ctx context.Context, closed bool) ([]*Item, error) {
	if s.Filter == "" {
		return nil, nil
	}
	query := url.Values{"labels": {s.Filter}, "state": {"open"}, "sort": {"created"}, "direction": {"asc"}}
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
		if raw.Pull == nil && slices.ContainsFunc(raw.Labels, named(s.Filter)) {
			item, err := s.item(ctx, raw)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
	}
	return items, nil
}

func named(name string) func(label) bool {
	return func(l label) bool { return strings.EqualFold(l.Name, name) }
}

// Get reads one issue. A pull request can be depended on, but is no work item.
func (s *Issues) Get(ctx context.Context, name string) (*Item, error) {
	var raw issue
	// A queue reads every closed dependency at every poll.
	_, err := s.Host.API.Do(ctx, rest.Request{Method: http.MethodGet, Path: s.Host.Path("/issues/%s", name), Out: &raw, Keep: true})
	if rest.Status(err) == http.StatusNotFound || rest.Status(err) == http.StatusGone {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// The reply may follow a redirect to another repository, where the number is another.
	if strconv.Itoa(raw.Number) != name {
		return &Item{Source: s, Name: name, Title: raw.Title, URL: raw.URL, Closed: raw.State == "closed", Problems: []string{"it has moved to " + raw.URL}}, nil
	}
	return s.item(ctx, raw)
}

func (s *Issues) item(ctx context.Context, raw issue) (*Item, error) {
	body := strings.ReplaceAll(raw.Body, "\r\n", "\n")
	item := &Item{Source: s, Name: strconv.Itoa(raw.Number), Title: raw.Title, Body: body, URL: raw.URL, Closed: raw.State == "closed", Needs: dependsOn(body)}
	for _, l := range raw.Labels {
		item.Labels = append(item.Labels, l.Name)
	}
	if raw.Pull != nil {
		item.Problems = []string{"it is a pull request, not an issue"}
	}
	if raw.Dependencies.Total == 0 || item.Closed {
		return item, nil
	}
	blockers, err := forge.All[issue](ctx, s.Host, fmt.Sprintf("/issues/%d/dependencies/blocked_by", raw.Number), nil)
	for _, b := range blockers {
		item.Needs = append(item.Needs, Need{b.URL, b.State == "closed"})
	}
	return item, err
}

// Discussion returns the comments.
func (s *Issues) Discussion(ctx context.Context, item *Item) (said []string, err error) {
	if !s.Comments {
		return nil, nil
	}
	number, _ := strconv.Atoi(item.Name)
	comments, err := s.Host.Comments(ctx, number)
	for _, c := range comments {
		said = append(said, c.Author+": "+c.Body)
	}
	return said, err
}

// Label adds or removes a label.
func (s *Issues) Label(ctx context.Context, item *Item, name string, on bool) (err error) {
	key := url.PathEscape(name)
	if s.Host.Gitea {
		if key, err = s.giteaLabel(ctx, name); err != nil {
			return err
		}
	}
	if on {
		_, err = s.Host.API.Do(ctx, rest.Request{Method: http.MethodPost, Path: s.Host.Path("/issues/%s/labels", item.Name), Repeatable: true, In: struct {
			Labels []string `json:"labels"`
		}{[]string{name}}})
	} else if err = s.Host.API.Call(ctx, http.MethodDelete, s.Host.Path("/issues/%s/labels/%s", item.Name, key), nil, nil); rest.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// giteaLabel returns a label's id, making it first if need be: Gitea ignores unknown names, and removes by id only.
func (s *Issues) giteaLabel(ctx context.Context, name string) (string, error) {
	labels, err := forge.All[label](ctx, s.Host, "/labels", nil)
	var found label
	if i := slices.IndexFunc(labels, named(name)); i >= 0 {
		found = labels[i]
	} else if err == nil {
		err = s.Host.API.Call(ctx, http.MethodPost, s.Host.Path("/labels"), struct {
			Name  string `json:"name"`
			Color string `json:"color"`
		}{name, "#888888"}, &found)
	}
	return strconv.FormatInt(found.ID, 10), err
}

// Close closes the issue.
func (s *Issues) Close(ctx context.Context, item *Item) error {
	return s.Host.API.Call(ctx, http.MethodPatch, s.Host.Path("/issues/%s", item.Name), struct {
		State string `json:"state"`
	}{"closed"}, nil)
}
