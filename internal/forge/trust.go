package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"loopty/internal/rest"
)

// Self returns the login that the token belongs to.
func (h *Host) Self(ctx context.Context) (string, error) {
	if h.self != "" {
		return h.self, nil
	}
	var reply struct {
		user
		Viewer user
	}
	var err error
	if h.Gitea {
		err = h.API.Get(ctx, "/user", &reply)
	} else { // REST's /user refuses the tokens of apps and of Actions.
		err = github{h}.graphQL(ctx, `query Self { viewer { login } }`, variables{}, &reply)
	}
	h.self = cmp.Or(reply.Login, reply.Viewer.Login)
	return h.self, err
}

// canWrite asks the forge, and forgets after a while so that a long watch sees access withdrawn.
func (h *Host) canWrite(ctx context.Context, login string) (bool, error) {
	if time.Since(h.asked) > 10*time.Minute {
		h.writers, h.asked = map[string]bool{"": false}, time.Now()
	}
	if can, known := h.writers[login]; known {
		return can, nil
	}
	var reply struct{ Permission string }
	err := h.API.Get(ctx, h.Path("/collaborators/%s/permission", url.PathEscape(login)), &reply)
	if rest.Status(err) == http.StatusForbidden && h.Gitea {
		// Gitea shows permissions to admins only, but tells anyone who may be assigned: those with write access.
		var writers []user
		if err = h.API.Get(ctx, h.Path("/assignees"), &writers); slices.Contains(writers, user{login}) {
			reply.Permission = "write"
		}
	}
	if status := rest.Status(err); err != nil && status != http.StatusNotFound && status != http.StatusForbidden {
		return false, err
	}
	h.writers[login] = slices.Contains([]string{"write", "admin", "owner"}, reply.Permission)
	return h.writers[login], nil
}

// vouch fills in Trusted and Writer.
func (h *Host) vouch(ctx context.Context, comments []Comment) error {
	for i := range comments {
		c := &comments[i]
		self, err := h.Self(ctx)
		if err != nil {
			return err
		}
		if c.Writer, err = h.canWrite(ctx, c.Author); err != nil {
			return err
		}
		c.Trusted = c.Writer || c.Author == self || slices.ContainsFunc(h.Trust, func(login string) bool { return strings.EqualFold(login, c.Author) })
	}
	return nil
}

func (h *Host) vouchAll(ctx context.Context, p Pull) error {
	for _, t := range p.Threads {
		if err := h.vouch(ctx, t.Comments); err != nil {
			return err
		}
	}
	return cmp.Or(h.vouch(ctx, p.Comments), h.vouch(ctx, p.Reviews))
}
