package forge

import (
	"context"
	"net/http"
	"strings"
)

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
