package forge

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"loopty/internal/rest"
)

// These are the changes to an issue or a pull request that GitHub and Gitea make in the same way.

// A Label is one of a repository's.
type Label struct {
	ID   int64
	Name string
}

// FindLabel ignores case, as the forges do.
func FindLabel(labels []Label, name string) (Label, bool) {
	for _, label := range labels {
		if strings.EqualFold(label.Name, name) {
			return label, true
		}
	}
	return Label{}, false
}

// AddLabel puts a label on an issue or a pull request, and makes the label if it is new.
func (h *Host) AddLabel(ctx context.Context, number int, name string) error {
	if _, err := h.labelKey(ctx, name); err != nil {
		return err
	}

	add := struct {
		Labels []string `json:"labels"`
	}{[]string{name}}

	path := h.Path("/issues/%d/labels", number)
	_, err := h.API.Do(ctx, rest.Request{Method: http.MethodPost, Path: path, In: add, Repeatable: true})
	return err
}

// RemoveLabel takes a label off, if it is there.
func (h *Host) RemoveLabel(ctx context.Context, number int, name string) error {
	key, err := h.labelKey(ctx, name)
	if err != nil {
		return err
	}

	err = h.API.Call(ctx, http.MethodDelete, h.Path("/issues/%d/labels/%s", number, key), nil, nil)
	if rest.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// labelKey returns how a path names a label. Gitea wants its id, and ignores a name until the label has been made.
func (h *Host) labelKey(ctx context.Context, name string) (string, error) {
	if !h.Gitea {
		return url.PathEscape(name), nil
	}

	labels, err := All[Label](ctx, h, "/labels", nil)
	if err != nil {
		return "", err
	}

	label, exists := FindLabel(labels, name)
	if !exists {
		create := struct {
			Name  string `json:"name"`
			Color string `json:"color"`
		}{name, "#888888"}
		err = h.API.Call(ctx, http.MethodPost, h.Path("/labels"), create, &label)
	}
	return strconv.FormatInt(label.ID, 10), err
}

// Describe replaces a pull request's description.
func (h *Host) Describe(ctx context.Context, number int, description string) error {
	return h.API.Call(ctx, http.MethodPatch, h.Path("/pulls/%d", number), body{description}, nil)
}

// RequestReview asks a user, or a team named as ORG/TEAM, to review a pull request.
func (h *Host) RequestReview(ctx context.Context, number int, reviewer string) error {
	var request struct {
		Users []string `json:"reviewers,omitempty"`
		Teams []string `json:"team_reviewers,omitempty"`
	}

	reviewer = strings.TrimPrefix(reviewer, "@")
	if _, team, isTeam := strings.Cut(reviewer, "/"); isTeam {
		request.Teams = []string{team}
	} else {
		request.Users = []string{reviewer}
	}
	return h.API.Call(ctx, http.MethodPost, h.Path("/pulls/%d/requested_reviewers", number), request, nil)
}

type newIssue struct {
	Title string `json:"title"`
	Body  string `json:"body,omitempty"`
}

// OpenIssue files an issue, and returns its number.
func (h *Host) OpenIssue(ctx context.Context, title, description string) (int, error) {
	var made struct{ Number int }
	err := h.API.Call(ctx, http.MethodPost, h.Path("/issues"), newIssue{Title: title, Body: description}, &made)
	return made.Number, err
}

// CloseIssue closes one.
func (h *Host) CloseIssue(ctx context.Context, number int) error {
	edit := struct {
		State string `json:"state"`
	}{"closed"}
	return h.API.Call(ctx, http.MethodPatch, h.Path("/issues/%d", number), edit, nil)
}
