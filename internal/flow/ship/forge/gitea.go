package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"loopty/internal/flow/ship/forge/rest"
)

// Gitea knows a draft by its title.
const draftPrefix = "WIP: "

// gitea is the Forge of a Gitea server.
type gitea struct{ host *Host }

// Find filters for itself, because Gitea ignores ?head=. An ended pull request is among the newest.
func (g gitea) Find(ctx context.Context, b Branch, head string) (int, error) {
	open, err := All[restPull](ctx, g.host, "/pulls", url.Values{"state": {"open"}})
	if err != nil {
		return 0, err
	}

	var ended []restPull
	if err := g.host.API.Get(ctx, g.host.Path("/pulls?state=closed&sort=recentupdate&limit=50"), &ended); err != nil {
		return 0, err
	}

	// An ended one may have lost its branch's name, and is known by its commit.
	isAnothers := func(p restPull) bool {
		otherBranch := p.State == "open" && p.Head.Ref != b.Name
		return otherBranch || !strings.EqualFold(p.Head.Repo.Owner.Login, b.Owner)
	}
	return pick(slices.DeleteFunc(append(open, ended...), isAnothers), head), nil
}

func (g gitea) Create(ctx context.Context, b Branch, title, body string, draft bool) (int, error) {
	pull := newPull{Title: title, Body: body, Head: b.Name, Base: b.Base}
	if draft {
		pull.Title = draftPrefix + title
	}
	if !strings.HasPrefix(g.host.Repo, b.Owner+"/") {
		pull.Head = b.Owner + ":" + b.Name
	}
	return g.host.create(ctx, pull)
}

type giteaPull struct {
	restPull
	Title     string
	Body      string
	URL       string `json:"html_url"`
	Merged    bool
	Mergeable bool
}

func (raw giteaPull) state() State {
	switch {
	case raw.Merged:
		return Merged
	case raw.State == "closed":
		return Closed
	case !raw.Mergeable:
		return Unknown // Gitea says the same of a draft, a conflict and a test still running.
	}
	return Clean
}

func (g gitea) Poll(ctx context.Context, b Branch, number int) (p Pull, err error) {
	var raw giteaPull
	if err := g.host.API.Get(ctx, g.host.Path("/pulls/%d", number), &raw); err != nil {
		return p, err
	}

	p = Pull{Branch: b, Number: number, URL: raw.URL, Body: raw.Body, Head: raw.Head.SHA, State: raw.state()}
	p.Title, p.Draft = strings.CutPrefix(raw.Title, draftPrefix)

	p.Jobs, err = g.host.statuses(ctx, p.Head)
	if err != nil {
		return p, err
	}

	p.Comments, err = g.host.Comments(ctx, number)
	if err != nil {
		return p, err
	}

	if err := g.addReviews(ctx, &p); err != nil {
		return p, err
	}
	return p, g.host.vouchAll(ctx, p)
}

func (g gitea) Ready(ctx context.Context, p Pull) error {
	edit := struct {
		Title string `json:"title"`
	}{p.Title}
	return g.host.API.Call(ctx, http.MethodPatch, g.host.Path("/pulls/%d", p.Number), edit, nil)
}

func (g gitea) Merge(ctx context.Context, p Pull, method string) error {
	merge := struct {
		Do   string `json:"Do"`
		Head string `json:"head_commit_id"`
	}{method, p.Head}

	err := g.host.API.Call(ctx, http.MethodPost, g.host.Path("/pulls/%d/merge", p.Number), merge, nil)
	if err != nil && strings.Contains(err.Error(), "behind the base") {
		return ErrBehind
	}
	return notYet(err)
}

// AutoMerge is never asked for, since no poll says Blocked: loopty retries the merge itself.
func (g gitea) AutoMerge(context.Context, Pull, string) error { return errors.ErrUnsupported }

type giteaReview struct {
	restComment
	State     string
	Commit    string `json:"commit_id"`
	Inline    int    `json:"comments_count"`
	Dismissed bool
}

// A giteaInline is a review's comment on one line.
type giteaInline struct {
	restComment
	Path string
	Hunk string `json:"diff_hunk"`
	// Position is its line on the new side of the diff. Where that is 0, Old is its line on the old side.
	Position int
	Old      int `json:"original_position"`
	Resolver *user
}

// addReviews fills in a pull request's reviews, its threads, and whether it is approved or vetoed.
func (g gitea) addReviews(ctx context.Context, p *Pull) error {
	reviews, err := All[giteaReview](ctx, g.host, fmt.Sprintf("/pulls/%d/reviews", p.Number), nil)
	if err != nil {
		return err
	}

	for _, r := range reviews {
		asksForSomething := r.State == "COMMENT" || r.State == "REQUEST_CHANGES"
		if asksForSomething && !r.Dismissed {
			p.Reviews = append(p.Reviews, commentOf("r", r.restComment))
		}

		if r.Inline > 0 && r.State != "PENDING" {
			if err := g.addInline(ctx, p, r.ID); err != nil {
				return err
			}
		}
	}
	return g.addOpinions(ctx, p, reviews)
}

// addOpinions goes by each writer's latest review that approved or asked for changes.
func (g gitea) addOpinions(ctx context.Context, p *Pull, reviews []giteaReview) error {
	latest := map[string]giteaReview{}
	for _, r := range reviews {
		if r.State == "APPROVED" || r.State == "REQUEST_CHANGES" {
			latest[r.User.Login] = r
		}
	}

	for login, r := range latest {
		writer, err := g.host.canWrite(ctx, login)
		switch {
		case err != nil:
			return err
		case !writer || r.Dismissed:
		case r.State == "REQUEST_CHANGES":
			p.Vetoed = true
		case r.Commit == p.Head:
			p.Approved = true
		}
	}
	return nil
}

// addInline adds a review's comments to the threads, which in Gitea are simply the comments on one line.
func (g gitea) addInline(ctx context.Context, p *Pull, review int64) error {
	var comments []giteaInline
	path := g.host.Path("/pulls/%d/reviews/%d/comments", p.Number, review)
	if err := g.host.API.Get(ctx, path, &comments); err != nil {
		return err
	}
	slices.SortFunc(comments, func(a, b giteaInline) int { return cmp.Compare(a.ID, b.ID) })

	for _, c := range comments {
		line := cmp.Or(c.Position, -c.Old)
		id := fmt.Sprintf("%s:%d", c.Path, line)

		i := slices.IndexFunc(p.Threads, func(t Thread) bool { return t.ID == id })
		if i < 0 {
			i = len(p.Threads)
			thread := Thread{ID: id, Path: c.Path, Hunk: c.Hunk, Line: line, Resolvable: true}
			thread.Resolved = c.Resolver != nil
			p.Threads = append(p.Threads, thread)
		}
		p.Threads[i].Comments = append(p.Threads[i].Comments, commentOf("c", c.restComment))
	}
	return nil
}

// Reply posts a review with one comment on the thread's line, since Gitea has no call to reply.
func (g gitea) Reply(ctx context.Context, p Pull, t Thread, body string) error {
	type inline struct {
		Path string `json:"path"`
		Body string `json:"body"`
		New  int    `json:"new_position"`
		Old  int    `json:"old_position"`
	}
	type review struct {
		Event    string   `json:"event"`
		Comments []inline `json:"comments"`
	}

	comment := inline{Path: t.Path, Body: body, New: max(t.Line, 0), Old: max(-t.Line, 0)}
	reply := review{Event: "COMMENT", Comments: []inline{comment}}
	return g.host.API.Call(ctx, http.MethodPost, g.host.Path("/pulls/%d/reviews", p.Number), reply, nil)
}

// Resolve leaves the thread to a person before Gitea 1.26, which brought the call.
func (g gitea) Resolve(ctx context.Context, t Thread) error {
	path := g.host.Path("/pulls/comments/%s/resolve", strings.TrimPrefix(t.Comments[0].ID, "c"))
	_, err := g.host.API.Do(ctx, rest.Request{Method: http.MethodPost, Path: path, Repeatable: true})
	return unlessDeclined(err)
}
