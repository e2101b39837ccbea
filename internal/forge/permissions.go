package forge

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"loopty/internal/rest"
)

// The permissions of a token, in the forges' own words.
const (
	WriteContents = "Contents: write"
	WritePulls    = "Pull requests: write"
	WriteIssues   = "Issues: write"
	ReadChecks    = "Checks: read"
	ReadStatuses  = "Commit statuses: read"
	ReadActions   = "Actions: read"
)

// A trial is a request that only a token with the permission gets an answer to.
type trial struct {
	permission string
	request    rest.Request
}

// Lacks returns the permissions that the token does not have, given the base branch. It changes nothing: each write
// asks for something impossible, and the forges refuse a token with 403 before they find fault with a request.
func (h *Host) Lacks(ctx context.Context, base string) (lacking []string, err error) {
	for _, t := range h.trials(base) {
		_, err := h.API.Do(ctx, t.request)
		if rest.Status(err) == http.StatusForbidden {
			lacking = append(lacking, t.permission)
		}
		if err := unlessDeclined(err); err != nil {
			return nil, err
		}
	}
	return lacking, nil
}

func (h *Host) trials(base string) []trial {
	read := func(path string) rest.Request { return rest.Request{Method: http.MethodGet, Path: h.Path("%s", path)} }
	write := func(path string, in any) rest.Request {
		return rest.Request{Method: http.MethodPost, Path: h.Path("%s", path), In: in, Repeatable: true}
	}

	trials := []trial{
		{WritePulls, write("/pulls", newPull{Title: "loopty doctor", Head: base, Base: base})},
		{WriteIssues, write("/issues", newIssue{Title: ""})},
	}
	if h.Gitea {
		return trials // There, the scope that writes pull requests also pushes and reads CI.
	}

	refToNothing := struct {
		Ref string `json:"ref"`
		SHA string `json:"sha"`
	}{"refs/heads/loopty-doctor", strings.Repeat("0", 40)}

	commit := "/commits/" + url.PathEscape(base)
	return append(trials,
		trial{WriteContents, write("/git/refs", refToNothing)},
		trial{ReadChecks, read(commit + "/check-runs?per_page=1")},
		trial{ReadStatuses, read(commit + "/status?per_page=1")},
		trial{ReadActions, read("/actions/runs?per_page=1")},
	)
}
