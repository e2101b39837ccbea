package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"loopty/internal/flow/ship/forge/rest"
)

// Self returns the login that the token belongs to.
func (h *Host) Self(ctx context.Context) (string, error) {
	if h.self != "" {
		return h.self, nil
	}

	var reply struct {
		Login  string
		Viewer user
	}
	var err error
	if h.Gitea {
		err = h.API.Get(ctx, "/user", &reply)
	} else {
		// GitHub's /user refuses the tokens of apps and of Actions.
		err = h.graphQL(ctx, `query Self { viewer { login } }`, variables{}, &reply)
	}

	h.self = cmp.Or(reply.Login, reply.Viewer.Login)
	return h.self, err
}

// canWrite remembers the forge's answers, but only for a while, so that a long watch sees access withdrawn.
func (h *Host) canWrite(ctx context.Context, login string) (bool, error) {
	if time.Since(h.asked) > 10*time.Minute {
		h.writers = map[string]bool{"": false} // A deleted user has no login.
		h.asked = time.Now()
	}
	if can, known := h.writers[login]; known {
		return can, nil
	}

	var reply struct{ Permission string }
	err := h.API.Get(ctx, h.Path("/collaborators/%s/permission", url.PathEscape(login)), &reply)
	can := slices.Contains([]string{"write", "admin", "owner"}, reply.Permission)

	// This refusal is about the token: GitHub shows permissions only to writers, and Gitea only to admins.
	if rest.Status(err) == http.StatusForbidden {
		can, err = h.assignable(ctx, login)
	}
	status := rest.Status(err)
	if err != nil && status != http.StatusNotFound && status != http.StatusForbidden {
		return false, err
	}

	h.writers[login] = can
	return can, nil
}

// assignable reports whether a user can be assigned issues, which both forges tell anyone.
// On Gitea those are the writers. On GitHub they are the repository's collaborators and its organization's members.
func (h *Host) assignable(ctx context.Context, login string) (bool, error) {
	if h.Gitea {
		var writers []user
		err := h.API.Get(ctx, h.Path("/assignees"), &writers)
		return slices.Contains(writers, user{login}), err
	}

	err := h.API.Get(ctx, h.Path("/assignees/%s", url.PathEscape(login)), nil)
	return err == nil, err
}

// vouch fills in Trusted and Writer.
func (h *Host) vouch(ctx context.Context, comments []Comment) error {
	for i := range comments {
		c := &comments[i]

		self, err := h.Self(ctx)
		if err != nil {
			return err
		}

		c.Writer, err = h.canWrite(ctx, c.Author)
		if err != nil {
			return err
		}

		listed := slices.ContainsFunc(h.Trust, func(login string) bool { return strings.EqualFold(login, c.Author) })
		c.Trusted = c.Writer || listed || c.Author == self
	}
	return nil
}

// vouchAll vouches for all that has been said on a pull request.
func (h *Host) vouchAll(ctx context.Context, p Pull) error {
	streams := [][]Comment{p.Comments, p.Reviews}
	for _, t := range p.Threads {
		streams = append(streams, t.Comments)
	}

	for _, comments := range streams {
		if err := h.vouch(ctx, comments); err != nil {
			return err
		}
	}
	return nil
}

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
